//! Aggregate functions: their names, arguments and types, as ClickHouse has them.
//!
//! Each prepares one column for an accumulator, and finishes what that gives. So each works with any grouping, and over a
//! window. Most use DataFusion's `count`, `sum`, `min`, `max` or `array_agg`, and those that estimate a `sketch`.

mod fold;
mod in_scan;
mod lowering;
mod quantile;
mod sketch;
mod top_k;

use grainlog_types::decimal::MAX_PRECISION;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

pub(crate) use self::in_scan::{ScanInputs, is_scan_key};
use crate::error::{argument_count, bad_arguments, not_implemented};
use crate::expr::Expr;
use crate::limits;

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
enum AggregateKind {
    Count,
    Sum,
    Avg,
    Min,
    Max,
    Any,
    AnyLast,
    ArgMin,
    ArgMax,
    Quantile {
        exact: bool,
        several: bool,
    },
    GroupArray,
    TopK,
    /// Any function but a count, of a bare NULL.
    Null,
}

/// The one count of distinct values that may estimate.
const UNIQ: &str = "uniq";

/// Each name, whether its letter case is free, what it computes, and whether over distinct values.
const FUNCTIONS: &[(&str, bool, AggregateKind, bool)] = &[
    ("count", true, AggregateKind::Count, false),
    ("sum", true, AggregateKind::Sum, false),
    ("avg", true, AggregateKind::Avg, false),
    ("min", true, AggregateKind::Min, false),
    ("max", true, AggregateKind::Max, false),
    ("any", false, AggregateKind::Any, false),
    ("any_value", true, AggregateKind::Any, false),
    ("first_value", true, AggregateKind::Any, false),
    ("anyLast", false, AggregateKind::AnyLast, false),
    ("last_value", true, AggregateKind::AnyLast, false),
    (UNIQ, false, AggregateKind::Count, true),
    ("uniqExact", false, AggregateKind::Count, true),
    ("argMin", false, AggregateKind::ArgMin, false),
    ("argMax", false, AggregateKind::ArgMax, false),
    ("quantile", false, AggregateKind::Quantile { exact: false, several: false }, false),
    ("median", false, AggregateKind::Quantile { exact: false, several: false }, false),
    ("quantiles", false, AggregateKind::Quantile { exact: false, several: true }, false),
    ("quantileExact", false, AggregateKind::Quantile { exact: true, several: false }, false),
    ("medianExact", false, AggregateKind::Quantile { exact: true, several: false }, false),
    ("quantilesExact", false, AggregateKind::Quantile { exact: true, several: true }, false),
    ("groupArray", false, AggregateKind::GroupArray, false),
    ("topK", false, AggregateKind::TopK, false),
    ("array_agg", true, AggregateKind::GroupArray, false),
];

pub(crate) fn names() -> impl Iterator<Item = &'static str> {
    FUNCTIONS.iter().map(|(name, ..)| *name)
}

/// What a name such as `sumDistinctIf` says.
#[derive(Clone, Copy, PartialEq)]
pub(crate) struct AggregateName {
    kind: AggregateKind,
    distinct: bool,
    conditional: bool,
    is_uniq: bool,
}

impl AggregateName {
    pub(crate) fn parse(mut name: &str) -> Option<Self> {
        let mut strip = |suffix| name.strip_suffix(suffix).map(|rest| name = rest).is_some();
        // `countIf(DISTINCT …)` puts the suffixes in the other order.
        let (written_distinct, conditional, named_distinct) = (strip("Distinct"), strip("If"), strip("Distinct"));
        let is_named = |known: &str, any_case: bool| known == name || (any_case && known.eq_ignore_ascii_case(name));
        let &(_, _, kind, distinct) = FUNCTIONS.iter().find(|(known, any_case, ..)| is_named(known, *any_case))?;
        Some(Self {
            kind,
            distinct: distinct || written_distinct || named_distinct,
            conditional,
            is_uniq: name == UNIQ,
        })
    }
}

/// A call of an aggregate function. It passes over each row in which an argument is NULL.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct Aggregate {
    kind: AggregateKind,
    distinct: bool,
    /// The arguments, and then the condition of -If.
    pub inputs: Vec<Expr>,
    conditional: bool,
    /// Whether it keeps a sketch of bounded size once the values are many.
    estimates: bool,
    /// Whether its state may go to disk in pieces, which are merged later.
    may_spill: bool,
    /// The levels of a quantile, or the most items of an array.
    parameters: Vec<f64>,
    pub ty: ColumnType,
}

impl Aggregate {
    pub(crate) fn bind(written: &str, name: AggregateName, parameters: &[Expr], mut inputs: Vec<Expr>) -> Result<Self> {
        let AggregateName { mut kind, distinct, conditional, is_uniq } = name;
        let count = check_inputs(written, name, &inputs)?;
        let parameters = check_parameters(written, kind, parameters)?;
        if distinct && !matches!(kind, AggregateKind::Count | AggregateKind::Sum | AggregateKind::Avg) {
            return Err(not_implemented(format!("{written}, or DISTINCT in any aggregate but count, sum and avg,")));
        }
        if kind != AggregateKind::Count && inputs[..count].iter().any(|input| *input.ty().base() == ColumnType::Nothing)
        {
            kind = AggregateKind::Null;
        }
        let ty = result_type(written, kind, &inputs[..count])?;
        limits::check_type(&ty)?;
        match kind {
            // Counting what is never NULL needs no column.
            AggregateKind::Count
                if !distinct && count == 1 && !inputs[0].ty().is_nullable() && !inputs[0].can_fail() =>
            {
                inputs.remove(0);
            }
            AggregateKind::Min | AggregateKind::Max if ty.is_nested() || *ty.base() == ColumnType::Uuid => {
                inputs.insert(0, inputs[0].clone());
                kind = if kind == AggregateKind::Min { AggregateKind::ArgMin } else { AggregateKind::ArgMax };
            }
            _ => {}
        }
        let first = inputs.first().map_or(&ColumnType::Nothing, |input| input.ty().base());
        let estimates = match kind {
            AggregateKind::Count => is_uniq && *first != ColumnType::Nothing,
            // An error that is a share of the value would be days in a time.
            AggregateKind::Quantile { exact, .. } => !exact && !first.is_temporal() && !first.is_decimal(),
            kind => kind == AggregateKind::TopK,
        };
        Ok(Self { kind, distinct, inputs, conditional, estimates, may_spill: false, parameters, ty })
    }

    /// For a window, as no sketch can give back the rows that leave a frame.
    pub(crate) fn without_sketch(self) -> Self {
        Self { estimates: false, ..self }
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
}

/// Gives the number of arguments before any condition.
fn check_inputs(written: &str, name: AggregateName, inputs: &[Expr]) -> Result<usize> {
    let (range, wanted) = match name.kind {
        AggregateKind::Count if name.distinct => (1..=usize::MAX, "at least 1"),
        AggregateKind::Count => (0..=1, "0 or 1"),
        AggregateKind::ArgMin | AggregateKind::ArgMax => (2..=2, "2"),
        _ => (1..=1, "1"),
    };
    let count = inputs.len().checked_sub(usize::from(name.conditional)).filter(|count| range.contains(count));
    let suffix = if name.conditional { " and then a condition" } else { "" };
    let count = count.ok_or_else(|| argument_count(written, &format!("{wanted}{suffix}"), inputs.len()))?;
    match inputs.get(count) {
        Some(condition) if !condition.is_condition() => Err(illegal_type(written, condition.ty())),
        _ => Ok(count),
    }
}

fn check_parameters(written: &str, kind: AggregateKind, parameters: &[Expr]) -> Result<Vec<f64>> {
    let values = parameters.iter().map(Expr::as_f64).collect::<Option<Vec<_>>>();
    let is_level = |level: &f64| (0.0..=1.0).contains(level);
    let (values, wanted) = match kind {
        AggregateKind::Quantile { several: false, .. } if parameters.is_empty() => return Ok(vec![0.5]),
        AggregateKind::Quantile { several, .. } => (
            values.filter(|levels| (levels.len() == 1 || (several && levels.len() > 1)) && levels.iter().all(is_level)),
            if several { "constant levels from 0 to 1" } else { "one constant level from 0 to 1" },
        ),
        AggregateKind::TopK if parameters.is_empty() => return Ok(vec![10.0]),
        AggregateKind::GroupArray | AggregateKind::TopK => (
            values.filter(|sizes| sizes.len() <= 1 && sizes.iter().all(|size| *size >= 1.0 && size.fract() == 0.0)),
            "at most one constant size, above 0",
        ),
        _ => (values.filter(Vec::is_empty), "none"),
    };
    values.ok_or_else(|| bad_arguments(format!("Wrong parameters for {written}: it takes {wanted}")))
}

fn result_type(written: &str, kind: AggregateKind, arguments: &[Expr]) -> Result<ColumnType> {
    use ColumnType::{Array, Bool, Float64, Int64, Nothing, UInt64};

    let first = &arguments.first().map_or(Nothing, |argument| without_low_cardinality(argument.ty().base()));
    let is_number = first.is_number() || *first == Bool;
    let ty = match kind {
        AggregateKind::Count => return Ok(UInt64),
        AggregateKind::Null => Nothing,
        AggregateKind::Sum if first.is_float() => Float64,
        AggregateKind::Sum if first.is_decimal() => ColumnType::Decimal(MAX_PRECISION, first.scale()),
        AggregateKind::Sum if first.is_signed_integer() => Int64,
        AggregateKind::Sum if is_number => UInt64,
        AggregateKind::Avg if is_number => Float64,
        AggregateKind::Quantile { exact, several } if (is_number && *first != Bool) || first.is_temporal() => {
            let item = if exact || first.is_temporal() || first.is_decimal() { first.clone() } else { Float64 };
            if several { Array(Box::new(item)) } else { item }
        }
        AggregateKind::Sum | AggregateKind::Avg | AggregateKind::Quantile { .. } => {
            return Err(illegal_type(written, first));
        }
        AggregateKind::GroupArray | AggregateKind::TopK => Array(Box::new(first.clone())),
        AggregateKind::Min
        | AggregateKind::Max
        | AggregateKind::Any
        | AggregateKind::AnyLast
        | AggregateKind::ArgMin
        | AggregateKind::ArgMax => first.clone(),
    };
    let is_nullable = kind == AggregateKind::Null || arguments.iter().any(|argument| argument.ty().is_nullable());
    Ok(if is_nullable { ty.nullable() } else { ty })
}

fn without_low_cardinality(ty: &ColumnType) -> ColumnType {
    let boxed = |inner: &ColumnType| Box::new(without_low_cardinality(inner));
    match ty {
        ColumnType::LowCardinality(inner) => (**inner).clone(),
        ColumnType::Array(item) => ColumnType::Array(boxed(item)),
        ColumnType::Map(key, value) => ColumnType::Map(boxed(key), boxed(value)),
        ColumnType::Tuple(members) => ColumnType::Tuple(members.iter().map(without_low_cardinality).collect()),
        plain => plain.clone(),
    }
}

fn illegal_type(function: &str, ty: &ColumnType) -> Error {
    Error::new(ErrorCode::IllegalTypeOfArgument, format!("Illegal type {ty} of an argument of {function}"))
}
