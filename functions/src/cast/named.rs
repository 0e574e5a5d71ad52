//! The conversions that are called by name: `toUInt8`, `toDateTime64OrNull` and so on.

use grainlog_types::calendar::WallClock;
use grainlog_types::decimal::PRECISIONS;
use grainlog_types::text::{parse_best_effort, parse_instant};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::from_text::{self, ReadTime, Strictness};
use super::{Purpose, conversion, convert, inherit_zone};
use crate::call::{ArgumentKind, Call};
use crate::column::default_for_null;
use crate::definition::{Definition, define};
use crate::function::Function;

macro_rules! conversions {
    ($($name:literal => $ty:expr),*; $($other:expr),* $(,)?) => {
        &[
            $(
                define($name, |call| strict(call, $ty)),
                define(concat!($name, "OrNull"), |call| or_null(call, $ty, parse_instant)),
                define(concat!($name, "OrZero"), |call| or_zero(call, $ty, parse_instant)),
            )*
            $($other),*
        ]
    };
}

pub(crate) const FUNCTIONS: &[Definition] = conversions! {
    "toInt8" => ColumnType::Int8,
    "toInt16" => ColumnType::Int16,
    "toInt32" => ColumnType::Int32,
    "toInt64" => ColumnType::Int64,
    "toUInt8" => ColumnType::UInt8,
    "toUInt16" => ColumnType::UInt16,
    "toUInt32" => ColumnType::UInt32,
    "toUInt64" => ColumnType::UInt64,
    "toFloat32" => ColumnType::Float32,
    "toFloat64" => ColumnType::Float64,
    "toDecimal32" => ColumnType::Decimal(PRECISIONS[0], 0),
    "toDecimal64" => ColumnType::Decimal(PRECISIONS[1], 0),
    "toDecimal128" => ColumnType::Decimal(PRECISIONS[2], 0),
    "toUUID" => ColumnType::Uuid,
    "toDate" => ColumnType::Date,
    "toDateTime" => ColumnType::DateTime(None),
    "toDateTime64" => ColumnType::DateTime64(3, None);
    define("DATE", |call| strict(call, ColumnType::Date)).or(&["date"]),
    define("parseDateTimeBestEffort", |call| strict(call, ColumnType::DateTime(None))),
    define("parseDateTime64BestEffort", |call| strict(call, ColumnType::DateTime64(3, None))),
    define("parseDateTimeBestEffortOrNull", |call| or_null(call, ColumnType::DateTime(None), parse_best_effort)),
    define("parseDateTimeBestEffortOrZero", |call| or_zero(call, ColumnType::DateTime(None), parse_best_effort)),
    define("parseDateTime64BestEffortOrNull", |call| or_null(call, ColumnType::DateTime64(3, None), parse_best_effort)),
    define("parseDateTime64BestEffortOrZero", |call| or_zero(call, ColumnType::DateTime64(3, None), parse_best_effort)),
    define("toDate32", |call| strict(call, ColumnType::Date32)),
    define("toBool", |call| strict(call, ColumnType::Bool)),
    define("toString", |call| strict(call, ColumnType::String)),
    define("toLowCardinality", to_low_cardinality).seeing_nulls(),
};

/// The type that a call converts to, with the precision, scale and zone that its further arguments give.
fn target(call: Call<'_>, ty: ColumnType) -> Result<ColumnType> {
    let has_precision = call.len() > 1 && ArgumentKind::Integer.includes(call.ty(1));
    let ty = match ty {
        ColumnType::DateTime(_) | ColumnType::DateTime64(..) if has_precision => {
            call.expect_count(2..=3)?;
            match call.constant_integer(1)? {
                0 if ty == ColumnType::DateTime(None) => ColumnType::DateTime(call.zone(2)?),
                precision @ 0..=9 => ColumnType::DateTime64(precision as u8, call.zone(2)?),
                other => {
                    let message = format!("The precision of a DateTime64 is 0 to 9, not {other}");
                    return Err(Error::new(ErrorCode::ArgumentOutOfBound, message));
                }
            }
        }
        ColumnType::Decimal(precision, _) => {
            call.expect_count(2..=2)?;
            ColumnType::decimal(precision.into(), call.constant_integer(1)?)?
        }
        ColumnType::DateTime64(..) => call.expect(&[ArgumentKind::Any], &[ArgumentKind::Integer]).map(|()| ty)?,
        ColumnType::DateTime(_) => call.expect_count(1..=2).and_then(|()| call.zone(1)).map(ColumnType::DateTime)?,
        ColumnType::Date | ColumnType::Date32 | ColumnType::String => call.expect_count(1..=2).map(|()| ty)?,
        _ => call.expect_count(1..=1).map(|()| ty)?,
    };
    Ok(inherit_zone(call.ty(0), &ty))
}

fn strict(call: Call<'_>, ty: ColumnType) -> Result<Function> {
    let to = target(call, ty)?;
    let zone = if to.is_date() || to == ColumnType::String { call.zone(1)? } else { None };
    let from = match (call.ty(0).clone(), zone) {
        (from, None) => from,
        (ColumnType::DateTime(_), _) => ColumnType::DateTime(zone),
        (ColumnType::DateTime64(precision, _), _) => ColumnType::DateTime64(precision, zone),
        // A number too large to be days is a Unix time, and only then does the zone matter.
        (from, Some(zone)) if to == ColumnType::Date && ArgumentKind::Number.includes(&from) => {
            return Ok(conversion(&from, &ColumnType::DateTime(None), Purpose::Implicit)?.wrap(
                to,
                move |seconds, operands, rows| {
                    super::scalar::dates_from_numbers(&seconds.call(operands, rows)?, &WallClock::new(zone))
                },
            ));
        }
        (from @ (ColumnType::Date | ColumnType::Date32 | ColumnType::String), _) => from,
        _ => return Err(call.wrong_type(0, "a date or a time, as a time zone follows it")),
    };
    // NULLs are the caller's to put back, so none needs a default.
    let can_fail = conversion(&from, &to, Purpose::Implicit)?.can_fail();
    let nullable = to.clone().nullable();
    Ok(Function::unary(to, move |column| convert(column, &from, &nullable, Purpose::Implicit)).failing_if(can_fail))
}

fn or_null(call: Call<'_>, ty: ColumnType, read_time: ReadTime) -> Result<Function> {
    let to = target(call, ty)?;
    call.expect_kind(0, ArgumentKind::String)?;
    Ok(Function::unary(to.clone().nullable(), move |column| from_text::parse(column, &to, read_time, Strictness::Null)))
}

fn or_zero(call: Call<'_>, ty: ColumnType, read_time: ReadTime) -> Result<Function> {
    let parse = or_null(call, ty, read_time)?;
    let result = parse.result_type().base().clone();
    Ok(parse.wrap(result, |parse, operands, rows| {
        default_for_null(&parse.call(operands, rows)?, parse.result_type().base())
    }))
}

fn to_low_cardinality(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Any], &[])?;
    match call.ty(0).clone() {
        ty if ty.is_nested() || ty.is_decimal() => Err(call.wrong_type(0, "a scalar other than a Decimal")),
        ty @ ColumnType::LowCardinality(_) => Ok(Function::identity(ty)),
        ty => Ok(Function::identity(ColumnType::LowCardinality(Box::new(ty)))),
    }
}
