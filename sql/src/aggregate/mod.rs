//! Aggregate functions, with ClickHouse's names, types and answers.
//!
//! Each prepares one column for an accumulator, and finishes what that gives. So each works with any grouping, and over a
//! window. Most use DataFusion's `count`, `sum`, `min`, `max` or `array_agg`, and the others a `sketch`. Some, such as
//! `varPop`, are a `formula` of those.

mod elements;
mod fold;
mod formula;
mod grouped;
mod in_scan;
mod lowering;
mod name;
mod quantile;
mod signature;
mod sketch;
mod top_k;

use grainlog_types::{ColumnType, PhysicalType, Result};
use serde::{Deserialize, Serialize};

pub(crate) use self::formula::bind;
pub(crate) use self::grouped::for_many_groups;
pub(crate) use self::in_scan::{ScanInputs, is_scan_key};
use self::name::{AggregateKind, Over, Stem};
pub(crate) use self::name::{AggregateName, names};
use self::signature::{argument_counts, check_inputs, check_parameters, illegal_type, result_type};
use crate::error::not_implemented;
use crate::expr::Expr;
use crate::limits;

/// A call of an aggregate function. It passes over each row in which an argument is NULL.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Aggregate {
    kind: AggregateKind,
    distinct: bool,
    over: Over,
    /// The arguments, and then the condition of -If.
    pub inputs: Vec<Expr>,
    conditional: bool,
    /// Whether its accumulator is a sketch, and not one of DataFusion's.
    has_sketch: bool,
    /// Whether its state may go to disk in pieces, which are merged later.
    may_spill: bool,
    /// The levels of a quantile, or the most items of an array.
    parameters: Vec<f64>,
    pub ty: ColumnType,
}

impl Aggregate {
    /// For a name that needs no formula. Any name that a user writes goes through [`bind`].
    pub(crate) fn bind(written: &str, name: AggregateName, parameters: &[Expr], mut inputs: Vec<Expr>) -> Result<Self> {
        let AggregateName { stem, over, conditional, .. } = name;
        let (mut kind, distinct) = kind_of(written, name)?;
        let count = check_inputs(written, argument_counts(kind, distinct), conditional, &inputs)?;
        let parameters = match (stem, parameters) {
            (Stem::Uniq { is_combined: true }, [precision]) if precision.as_f64().is_some() => Vec::new(),
            _ => check_parameters(written, kind, parameters)?,
        };
        let value_type = |input: &Expr| value_type(input.ty(), over).ok_or_else(|| illegal_type(written, input.ty()));
        let types = inputs[..count].iter().map(value_type).collect::<Result<Vec<_>>>()?;
        if kind != AggregateKind::Count && types.iter().any(|ty| *ty.base() == ColumnType::Nothing) {
            kind = AggregateKind::Null;
        }
        let mut ty = result_type(written, kind, &types)?;
        let first = types.first().map_or(&ColumnType::Nothing, ColumnType::base);
        match (over, &inputs[..count]) {
            (Over::Rows, _) | (Over::Elements, [_, ..]) => {}
            (_, [only]) if let ColumnType::Map(key, _) = only.ty() => {
                ty = ColumnType::Map(Box::new(signature::without_low_cardinality(key)), Box::new(ty));
            }
            _ => return Err(crate::error::argument_count(written, "1", count)),
        }
        limits::check_type(&ty)?;
        match kind {
            // Counting what is never NULL needs no column.
            AggregateKind::Count
                if !distinct
                    && over == Over::Rows
                    && count == 1
                    && !types[0].is_nullable()
                    && !inputs[0].can_fail() =>
            {
                inputs.remove(0);
            }
            AggregateKind::Min | AggregateKind::Max
                if first.is_nested() || matches!(first.physical(), PhysicalType::FixedBytes(_)) =>
            {
                inputs.insert(0, inputs[0].clone());
                kind = if kind == AggregateKind::Min { AggregateKind::ArgMin } else { AggregateKind::ArgMax };
            }
            _ => {}
        }
        let has_sketch = match kind {
            AggregateKind::Count => matches!(stem, Stem::Uniq { .. }) && *first != ColumnType::Nothing,
            // An error that is a share of the value would be days in a time.
            AggregateKind::Quantile { exact, .. } => {
                !exact && stem == Stem::Plain(kind) && !first.is_temporal() && !first.is_decimal()
            }
            AggregateKind::WeightedQuantile { .. }
            | AggregateKind::GroupUniqArray
            | AggregateKind::TopK
            | AggregateKind::Histogram => true,
            _ => false,
        };
        if distinct && !has_sketch && over != Over::Rows && *first != ColumnType::Nothing {
            return Err(not_implemented(format!("{written}, or DISTINCT with the suffix Array or Map,")));
        }
        Ok(Self { kind, distinct, over, inputs, conditional, has_sketch, may_spill: false, parameters, ty })
    }

    /// Whether rows can neither leave its accumulators nor join them once they have given a result. Over a window,
    /// each frame is then totalled afresh.
    pub(crate) fn totals_once(&self) -> bool {
        self.over != Over::Rows
            || matches!(self.kind, AggregateKind::WeightedQuantile { .. } | AggregateKind::Histogram)
    }

    /// For a window, as no sketch can give back the rows that leave a frame.
    pub(crate) fn without_sketch(self) -> Self {
        Self { has_sketch: self.has_sketch && self.totals_once(), ..self }
    }

    /// Where the pieces are cut depends on the memory, and so must not change the answer.
    pub(crate) fn allow_spill(&mut self) {
        self.may_spill = true;
    }

    /// Such a function reads its rows as one stream, so that the number of threads cannot change its answer.
    pub(crate) fn depends_on_order(&self) -> bool {
        matches!(
            self.kind,
            AggregateKind::Any
                | AggregateKind::AnyLast
                | AggregateKind::ArgMin
                | AggregateKind::ArgMax
                | AggregateKind::GroupArray
                | AggregateKind::TopK
        )
    }

    fn arguments(&self) -> &[Expr] {
        &self.inputs[..self.inputs.len() - usize::from(self.conditional)]
    }

    /// For -Array and -Map: the same function, of rows that are the elements or the values. Its inputs have only types.
    fn of_elements(&self) -> Self {
        let types = self.arguments().iter().filter_map(|argument| value_type(argument.ty(), self.over));
        let inputs = types.map(|ty| Expr::constant(ty.defaults(1), ty)).collect();
        let ty = match (self.over, &self.ty) {
            (Over::Entries { .. }, ColumnType::Map(_, value)) => (**value).clone(),
            (_, ty) => ty.clone(),
        };
        Self { over: Over::Rows, inputs, conditional: false, ty, ..self.clone() }
    }
}

/// What it computes, and whether over distinct values.
fn kind_of(written: &str, name: AggregateName) -> Result<(AggregateKind, bool)> {
    use AggregateKind::{Avg, Count, GroupArray, GroupUniqArray, Max, Min, Quantile, Sum};

    Ok(match (name.stem, name.distinct) {
        (Stem::Uniq { .. } | Stem::UniqExact, _) => (Count, true),
        (Stem::InclusiveQuantile { several }, false) => (Quantile { exact: false, several }, false),
        (Stem::Plain(kind @ (Count | Sum | Avg)), distinct) => (kind, distinct),
        (Stem::Plain(GroupArray), true) => (GroupUniqArray, false),
        (Stem::Plain(kind @ (Min | Max | GroupUniqArray)), _) | (Stem::Plain(kind), false) => (kind, false),
        _ => return Err(not_implemented(format!("DISTINCT in {written}"))),
    })
}

/// The type of the values that a function takes from an argument. `None` if that is not the container that it needs.
fn value_type(argument: &ColumnType, over: Over) -> Option<ColumnType> {
    match (over, argument) {
        (Over::Rows, ty) => Some(ty.clone()),
        (Over::Elements, ColumnType::Array(ty)) | (Over::Entries { .. }, ColumnType::Map(_, ty)) => {
            Some((**ty).clone())
        }
        _ => None,
    }
}
