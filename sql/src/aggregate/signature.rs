//! What each aggregate function takes, and the type that it gives, as ClickHouse has them.

use std::ops::RangeInclusive;

use grainlog_types::decimal::MAX_PRECISION;
use grainlog_types::{ColumnType, Error, ErrorCode, PhysicalType, Result};

use super::name::{AggregateKind, WeightedMethod};
use super::sketch::Histogram;
use crate::error::{argument_count, bad_arguments, not_implemented};
use crate::expr::Expr;

pub(super) fn argument_counts(kind: AggregateKind, distinct: bool) -> RangeInclusive<usize> {
    match kind {
        AggregateKind::Count if distinct => 1..=usize::MAX,
        AggregateKind::Count => 0..=1,
        AggregateKind::ArgMin | AggregateKind::ArgMax | AggregateKind::WeightedQuantile { has_weights: true, .. } => {
            2..=2
        }
        _ => 1..=1,
    }
}

/// Gives the number of arguments before any condition.
pub(super) fn check_inputs(
    written: &str,
    allowed: RangeInclusive<usize>,
    conditional: bool,
    inputs: &[Expr],
) -> Result<usize> {
    let wanted = match allowed.clone().into_inner() {
        (least, usize::MAX) => format!("at least {least}"),
        (least, most) if least == most => least.to_string(),
        (least, most) => format!("{least} or {most}"),
    };
    let count = inputs.len().checked_sub(usize::from(conditional)).filter(|count| allowed.contains(count));
    let suffix = if conditional { " and then a condition" } else { "" };
    let count = count.ok_or_else(|| argument_count(written, &format!("{wanted}{suffix}"), inputs.len()))?;
    match inputs.get(count) {
        Some(condition) if !condition.is_condition() => Err(illegal_type(written, condition.ty())),
        _ => Ok(count),
    }
}

pub(super) fn check_parameters(written: &str, kind: AggregateKind, parameters: &[Expr]) -> Result<Vec<f64>> {
    let values = parameters.iter().map(Expr::as_f64).collect::<Option<Vec<_>>>();
    let is_level = |level: &f64| (0.0..=1.0).contains(level);
    let (values, wanted) = match kind {
        AggregateKind::Quantile { several, .. } | AggregateKind::WeightedQuantile { several, .. } => {
            if !several && parameters.is_empty() {
                return Ok(vec![0.5]);
            }
            let are_levels =
                |levels: &Vec<f64>| (levels.len() == 1 || (several && levels.len() > 1)) && levels.iter().all(is_level);
            (
                values.filter(are_levels),
                if several { "constant levels from 0 to 1" } else { "one constant level from 0 to 1" },
            )
        }
        AggregateKind::Histogram if parameters.is_empty() => (None, "the number of bins"),
        AggregateKind::TopK if parameters.is_empty() => return Ok(vec![10.0]),
        AggregateKind::GroupArray | AggregateKind::GroupUniqArray | AggregateKind::TopK | AggregateKind::Histogram => (
            values.filter(|sizes| sizes.len() <= 1 && sizes.iter().all(|size| *size >= 1.0 && size.fract() == 0.0)),
            "at most one constant size, above 0",
        ),
        _ => (values.filter(Vec::is_empty), "none"),
    };
    values.ok_or_else(|| wrong_parameters(written, wanted))
}

pub(super) fn wrong_parameters(written: &str, wanted: &str) -> Error {
    bad_arguments(format!("Wrong parameters for {written}: it takes {wanted}"))
}

pub(super) fn is_number(ty: &ColumnType) -> bool {
    ty.is_number() || *ty.base() == ColumnType::Bool
}

pub(super) fn result_type(written: &str, kind: AggregateKind, arguments: &[ColumnType]) -> Result<ColumnType> {
    use ColumnType::{Array, Bool, Float64, Int64, Nothing, UInt64};

    let first = &arguments.first().map_or(Nothing, |argument| without_low_cardinality(argument.base()));
    let one_or_several = |several, item| if several { Array(Box::new(item)) } else { item };
    let has_quantiles = (is_number(first) && *first != Bool) || first.is_temporal();
    let ty = match kind {
        AggregateKind::Count => return Ok(UInt64),
        AggregateKind::Null => Nothing,
        AggregateKind::Sum if first.is_float() => Float64,
        AggregateKind::Sum if first.is_decimal() => ColumnType::Decimal(MAX_PRECISION, first.scale()),
        AggregateKind::Sum if first.is_signed_integer() => Int64,
        AggregateKind::Sum if is_number(first) => UInt64,
        AggregateKind::Avg if is_number(first) => Float64,
        AggregateKind::Quantile { exact, several } if has_quantiles => one_or_several(
            several,
            if exact || first.is_temporal() || first.is_decimal() { first.clone() } else { Float64 },
        ),
        AggregateKind::WeightedQuantile { method, several, .. } if has_quantiles => {
            if let Some(weight) = arguments.get(1).filter(|weight| !weight.is_unsigned_integer()) {
                let message = format!("The weight of {written} must be an unsigned integer, not {weight}");
                return Err(Error::new(ErrorCode::IllegalTypeOfArgument, message));
            }
            one_or_several(several, weighted_quantile_type(written, method, first)?)
        }
        AggregateKind::Histogram if is_number(first) && !first.is_decimal() => Array(Box::new(Histogram::bin_type())),
        AggregateKind::Sum
        | AggregateKind::Avg
        | AggregateKind::Histogram
        | AggregateKind::Quantile { .. }
        | AggregateKind::WeightedQuantile { .. } => return Err(illegal_type(written, first)),
        AggregateKind::GroupArray | AggregateKind::GroupUniqArray | AggregateKind::TopK => {
            Array(Box::new(first.clone()))
        }
        AggregateKind::Min
        | AggregateKind::Max
        | AggregateKind::Any
        | AggregateKind::AnyLast
        | AggregateKind::ArgMin
        | AggregateKind::ArgMax => first.clone(),
    };
    let is_nullable = kind == AggregateKind::Null || arguments.iter().any(ColumnType::is_nullable);
    Ok(if is_nullable { ty.nullable() } else { ty })
}

fn weighted_quantile_type(written: &str, method: WeightedMethod, value: &ColumnType) -> Result<ColumnType> {
    match method {
        WeightedMethod::Exact if value.physical() == PhysicalType::Int128 => {
            Err(not_implemented(format!("{written} of a Decimal of more than 18 digits")))
        }
        WeightedMethod::Exact => Ok(value.clone()),
        _ if matches!(value, ColumnType::Decimal(..) | ColumnType::DateTime64(..)) => Err(illegal_type(written, value)),
        WeightedMethod::Digest if value.is_temporal() => Ok(value.clone()),
        WeightedMethod::Digest | WeightedMethod::Timing => Ok(ColumnType::Float32),
    }
}

pub(super) fn without_low_cardinality(ty: &ColumnType) -> ColumnType {
    let boxed = |inner: &ColumnType| Box::new(without_low_cardinality(inner));
    match ty {
        ColumnType::LowCardinality(inner) => (**inner).clone(),
        ColumnType::Array(item) => ColumnType::Array(boxed(item)),
        ColumnType::Map(key, value) => ColumnType::Map(boxed(key), boxed(value)),
        ColumnType::Tuple(members) => ColumnType::Tuple(members.iter().map(without_low_cardinality).collect()),
        plain => plain.clone(),
    }
}

pub(super) fn illegal_type(function: &str, ty: &ColumnType) -> Error {
    Error::new(ErrorCode::IllegalTypeOfArgument, format!("Illegal type {ty} of an argument of {function}"))
}
