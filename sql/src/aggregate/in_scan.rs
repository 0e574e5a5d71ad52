//! The aggregates that the engine can total while it scans, on its own summaries and dictionary codes.

use std::sync::Arc;

use arrow::array::{ArrayRef, NullArray};
use grainlog_engine::{Input, Measure};
use grainlog_types::{ColumnType, PhysicalType, Result};

use super::{Aggregate, AggregateKind};
use crate::columns::default_for_null;
use crate::expr::Expr;
use crate::ordering::float_ranks;

impl Aggregate {
    pub(crate) fn runs_in_scan(&self) -> bool {
        let is_total = match self.kind {
            AggregateKind::Count => true,
            // The engine's totals have 64 bits.
            AggregateKind::Sum | AggregateKind::Avg => !self.inputs[0].ty().is_decimal(),
            AggregateKind::Min | AggregateKind::Max => {
                !matches!(self.ty.physical(), PhysicalType::String | PhysicalType::Int128)
            }
            _ => false,
        };
        let is_plain = |input: &Expr| input.is_deterministic() && is_scalar(input.ty());
        is_total && !self.distinct && self.inputs.iter().all(is_plain)
    }

    /// One for each of [`Self::accumulators`].
    pub(crate) fn measures(&self, input: impl Fn(Expr) -> Input) -> Result<Vec<Measure>> {
        let mut value = self.arguments().first().cloned();
        if let Some(condition) = self.inputs.last().filter(|_| self.conditional) {
            let null = Expr::constant(Arc::new(NullArray::new(1)), ColumnType::Nothing.nullable());
            value = Some(Expr::call("if", vec![condition.clone(), value.unwrap_or_else(Expr::zero), null])?);
        }
        let Some(value) = value.map(input) else { return Ok(vec![Measure::Rows]) };
        Ok(match self.kind {
            AggregateKind::Sum => vec![Measure::Sum(value)],
            AggregateKind::Avg => vec![Measure::Sum(value.clone()), Measure::Count(value)],
            AggregateKind::Min => vec![Measure::Min(value)],
            AggregateKind::Max => vec![Measure::Max(value)],
            _ => vec![Measure::Count(value)],
        })
    }

    pub(crate) fn count_rows() -> Self {
        let (inputs, parameters) = Default::default();
        Self {
            kind: AggregateKind::Count,
            distinct: false,
            inputs,
            conditional: false,
            parameters,
            ty: ColumnType::UInt64,
        }
    }

    /// A sum of floats would round otherwise than it does row by row.
    pub(crate) fn can_be_weighted(&self) -> bool {
        self.runs_in_scan() && matches!(self.kind, AggregateKind::Count | AggregateKind::Sum) && self.ty.is_integer()
    }

    /// The same total, over rows that each stand for `rows` of the original ones. `restate` moves an input to them.
    pub(crate) fn weighted(&self, restate: impl Fn(&Expr) -> Result<Expr>, rows: &Expr) -> Result<Self> {
        let mut inputs = self.inputs.iter().map(restate).collect::<Result<Vec<_>>>()?;
        let condition = inputs.pop_if(|_| self.conditional);
        let weight = match (self.kind, inputs.pop()) {
            (_, None) => None,
            (AggregateKind::Count, Some(value)) => Some(Expr::call("isNotNull", vec![value])?),
            (_, value) => value,
        };
        let total = match weight {
            Some(weight) => Expr::call("multiply", vec![weight.cast(&self.ty)?, rows.clone()])?.cast(&self.ty)?,
            None => rows.clone(),
        };
        Ok(Self { kind: AggregateKind::Sum, inputs: [total].into_iter().chain(condition).collect(), ..self.clone() })
    }

    /// The results of [`Self::measures`] over some rows, as the states that the accumulators would have after them.
    pub(crate) fn states_of_measures(&self, results: &[ArrayRef]) -> Result<Vec<ArrayRef>> {
        match self.kind {
            AggregateKind::Min | AggregateKind::Max if self.ty.is_float() => {
                Ok(vec![float_ranks(&results[0], self.direction())?])
            }
            _ => Ok(results.to_vec()),
        }
    }

    /// As [`Self::finish`], for the results of [`Self::measures`].
    pub(crate) fn finish_measures(&self, results: &[ArrayRef]) -> Result<ArrayRef> {
        match self.kind {
            AggregateKind::Min | AggregateKind::Max => default_for_null(results[0].clone(), &self.ty),
            _ => self.finish(results),
        }
    }
}

/// The engine tells groups apart by their bits, which would part `-0.0` from `0.0`.
pub(crate) fn is_scan_key(key: &Expr) -> bool {
    key.is_deterministic() && is_scalar(key.ty()) && !key.ty().is_float()
}

fn is_scalar(ty: &ColumnType) -> bool {
    !ty.is_nested() && *ty.base() != ColumnType::Nothing
}
