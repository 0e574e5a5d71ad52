//! The aggregates that the engine can total while it scans, on its own summaries and dictionary codes.

use std::sync::Arc;

use arrow::array::{ArrayRef, AsArray, NullArray};
use grainlog_engine::{Choice, Input, Measure};
use grainlog_types::{ColumnType, PhysicalType, Result};

use super::fold::SketchFold;
use super::name::Over;
use super::{Aggregate, AggregateKind, quantile};
use crate::columns::default_for_null;
use crate::expr::{Expr, Projection};
use crate::ordering::float_ranks;

/// A scan, which makes what the engine needs of expressions over its table.
pub(crate) trait ScanInputs {
    fn input(&mut self, expr: Expr) -> Input;

    fn projection(&mut self, exprs: &[Expr]) -> Projection;
}

impl Aggregate {
    /// If it [`Self::depends_on_order`], that must be the order in which the rows are stored.
    pub(crate) fn runs_in_scan(&self) -> bool {
        let is_plain = |input: &Expr| input.is_deterministic() && is_scalar(input.ty());
        let is_possible = match (self.kind, self.arguments()) {
            _ if self.has_sketch => true,
            (AggregateKind::Count, [_]) => true,
            (AggregateKind::GroupArray, _) => !self.conditional && self.parameters.is_empty(),
            (AggregateKind::Quantile { exact: true, .. }, [value]) => is_word(value.ty()),
            (
                AggregateKind::Any | AggregateKind::AnyLast | AggregateKind::ArgMin | AggregateKind::ArgMax,
                [value, key @ ..],
            ) => {
                // The engine reads the value of the chosen row alone, and so must know of the others without reading them.
                let is_known = value.as_slot().is_some() || !(value.ty().is_nullable() || value.can_fail());
                is_known && key.iter().all(|key| is_word(key.ty()))
            }
            _ => self.is_total(),
        };
        is_possible && self.inputs.iter().all(is_plain)
    }

    /// Whether it is a count, a sum or an extreme, which the engine can hand on unfinished when the memory is full.
    pub(crate) fn is_total(&self) -> bool {
        match self.kind {
            _ if self.distinct || self.over != Over::Rows => false,
            AggregateKind::Count => true,
            // The engine's totals have 64 bits.
            AggregateKind::Sum | AggregateKind::Avg => !self.inputs[0].ty().is_decimal(),
            AggregateKind::Min | AggregateKind::Max => is_word(&self.ty),
            _ => false,
        }
    }

    /// Whether the engine can give it unfinished, for [`Self::states_of_measures`].
    pub(crate) fn has_states_in_scan(&self) -> bool {
        self.is_total() || self.has_sketch
    }

    /// One for each of [`Self::functions`]. With `gives_states`, a sketch is left unfinished.
    pub(crate) fn measures(&self, scan: &mut impl ScanInputs, gives_states: bool) -> Result<Vec<Measure>> {
        if self.has_sketch {
            let inputs = scan.projection(&self.inputs);
            return Ok(vec![Measure::Folded(Arc::new(SketchFold::new(self.clone(), inputs, gives_states)?))]);
        }
        let (value, key) = (self.arguments().first(), self.arguments().get(1));
        if self.kind == AggregateKind::GroupArray {
            return Ok(vec![Measure::Listed(scan.input(self.inputs[0].clone()))]);
        } else if self.depends_on_order() {
            let key = self.where_passed(key)?.map(|key| scan.input(key));
            let (is_greatest, is_last) = (self.kind == AggregateKind::ArgMax, self.kind == AggregateKind::AnyLast);
            return Ok(vec![Measure::Chosen(scan.input(self.inputs[0].clone()), Choice { key, is_greatest, is_last })]);
        }
        let Some(value) = self.where_passed(value)?.map(|value| scan.input(value)) else {
            return Ok(vec![Measure::Rows]);
        };
        Ok(match self.kind {
            AggregateKind::Sum => vec![Measure::Sum(value)],
            AggregateKind::Avg => vec![Measure::Sum(value.clone()), Measure::Count(value)],
            AggregateKind::Min => vec![Measure::Min(value)],
            AggregateKind::Max => vec![Measure::Max(value)],
            AggregateKind::Quantile { .. } => vec![Measure::Quantiles(value, self.parameters.clone())],
            _ if self.distinct => vec![Measure::Distinct(value)],
            _ => vec![Measure::Count(value)],
        })
    }

    /// The value, and NULL in the rows that fail the condition of -If. With no value, zero stands in for one there.
    fn where_passed(&self, value: Option<&Expr>) -> Result<Option<Expr>> {
        let Some(condition) = self.inputs.last().filter(|_| self.conditional) else { return Ok(value.cloned()) };
        let null = Expr::constant(Arc::new(NullArray::new(1)), ColumnType::Nothing.nullable());
        Expr::call("if", vec![condition.clone(), value.cloned().unwrap_or_else(Expr::zero), null]).map(Some)
    }

    pub(crate) fn count_rows() -> Self {
        let (inputs, parameters) = Default::default();
        Self {
            kind: AggregateKind::Count,
            distinct: false,
            inputs,
            conditional: false,
            over: Over::Rows,
            has_sketch: false,
            may_spill: false,
            parameters,
            ty: ColumnType::UInt64,
        }
    }

    /// A sum of floats would round otherwise than it does row by row.
    pub(crate) fn can_be_weighted(&self) -> bool {
        let is_additive = matches!(self.kind, AggregateKind::Count | AggregateKind::Sum) && self.ty.is_integer();
        is_additive && self.is_total() && self.runs_in_scan()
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
            _ if self.has_sketch => Ok(results[0].as_struct().columns().to_vec()),
            AggregateKind::Min | AggregateKind::Max if self.ty.is_float() => {
                Ok(vec![float_ranks(&results[0], self.direction())?])
            }
            _ => Ok(results.to_vec()),
        }
    }

    /// As [`Self::finish`], for the results of [`Self::measures`].
    pub(crate) fn finish_measures(&self, results: &[ArrayRef]) -> Result<ArrayRef> {
        match self.kind {
            kind if self.has_sketch || kind == AggregateKind::GroupArray => self.finish(results),
            AggregateKind::Quantile { .. } => {
                quantile::shape(results[0].as_fixed_size_list().values(), self.parameters.len(), true, &self.ty)
            }
            kind if self.depends_on_order() || matches!(kind, AggregateKind::Min | AggregateKind::Max) => {
                default_for_null(results[0].clone(), &self.ty)
            }
            _ => self.finish(results),
        }
    }
}

/// The engine tells groups apart by their bits, which would part `-0.0` from `0.0`.
pub(crate) fn is_scan_key(key: &Expr) -> bool {
    key.is_deterministic() && is_scalar(key.ty()) && !key.ty().is_float()
}

/// Whether the engine holds its values in 64 bits.
fn is_word(ty: &ColumnType) -> bool {
    !matches!(ty.physical(), PhysicalType::String | PhysicalType::Int128 | PhysicalType::FixedBytes(_))
}

fn is_scalar(ty: &ColumnType) -> bool {
    !ty.is_nested() && *ty.base() != ColumnType::Nothing
}
