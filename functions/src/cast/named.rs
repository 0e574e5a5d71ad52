//! The conversions that are called by name: `toUInt8`, `toDateTime64OrNull` and so on.

use arrow::array::Array;
use grainlog_types::calendar::WallClock;
use grainlog_types::decimal::PRECISIONS;
use grainlog_types::text::{parse_best_effort, parse_instant};
use grainlog_types::{ColumnType, Error, ErrorCode, Result, type_names};

use super::from_text::{self, ReadTime, Strictness};
use super::{Purpose, accurate, conversion, convert, inherit_zone};
use crate::call::{ArgumentKind, Call};
use crate::column::{byte_strings, pick, text_column};
use crate::definition::{Definition, define};
use crate::function::Function;

macro_rules! conversions {
    ($($name:literal => $ty:expr),*; $($other:expr),* $(,)?) => {
        &[
            $(
                define($name, |call| strict(call, $ty)),
                define(concat!($name, "OrNull"), |call| or_null(call, $ty, parse_instant)),
                define(concat!($name, "OrZero"), |call| or_zero(call, $ty, parse_instant)),
                define(concat!($name, "OrDefault"), |call| or_default(call, $ty)).seeing_nulls(),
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
    "toIPv4" => ColumnType::Ipv4,
    "toIPv6" => ColumnType::Ipv6,
    "toDate32" => ColumnType::Date32,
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
    define("toDateTime32", |call| strict(call, ColumnType::DateTime(None))),
    define("toFixedString", to_fixed_string),
    define("toStringCutToZero", cut_to_zero),
    define("accurateCast", accurate::or_error).raw(),
    define("accurateCastOrNull", |call| accurate::or_null(call, &accurate::named_type(call, 2)?)).raw(),
    define("accurateCastOrDefault", |call| {
        accurate::or_default(call, accurate::named_type(call, 3)?, (call.len() == 3).then_some(2))
    })
    .raw(),
    define("defaultValueOfTypeName", default_of_type_name).raw(),
    define("toBool", |call| strict(call, ColumnType::Bool)),
    define("toString", |call| strict(call, ColumnType::String)),
    define("toLowCardinality", to_low_cardinality).seeing_nulls(),
};

/// Whether it is `toString`, `toUInt8` or another function that does what a cast does.
pub(crate) fn is_plain_conversion(name: &str) -> bool {
    name.strip_prefix("to").is_some_and(|ty| type_names().any(|known| known.name == ty))
}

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
    let from = call.ty(0).clone();
    if !matches!(from, ColumnType::FixedString(_)) {
        call.expect_kind(0, ArgumentKind::String)?;
    }
    Ok(Function::unary(to.clone().nullable(), move |column| {
        // This takes off the zeros that pad a FixedString.
        let texts = convert(column, &from, &ColumnType::String.nullable(), Purpose::Implicit)?;
        from_text::parse(&texts, &to, read_time, Strictness::Null)
    }))
}

fn or_zero(call: Call<'_>, ty: ColumnType, read_time: ReadTime) -> Result<Function> {
    let parse = or_null(call, ty, read_time)?;
    let result = parse.result_type().base().clone();
    let fallback = accurate::fallback(&result);
    Ok(parse.wrap(result, move |parse, operands, rows| {
        let values = parse.call(operands, rows)?;
        let places: Vec<_> = (0..rows).map(|row| if values.is_null(row) { (1, 0) } else { (0, row) }).collect();
        pick(&[values, fallback.clone()], &places)
    }))
}

/// The arguments are those of the plain conversion, and then perhaps the default.
fn or_default(call: Call<'_>, ty: ColumnType) -> Result<Function> {
    call.expect_count(1..=4)?;
    let last = call.len() - 1;
    let has_default = last > 0 && call.ty(last).family() == ty.family();
    let to = target(Call { arguments: &call.arguments[..call.len() - usize::from(has_default)], ..call }, ty)?;
    accurate::or_default(call, to, has_default.then_some(last))
}

fn to_fixed_string(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    strict(Call { arguments: &call.arguments[..1], ..call }, ColumnType::fixed_string(call.constant_integer(1)?)?)
}

fn cut_to_zero(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(Function::unary(ColumnType::String, |column| {
        let texts = byte_strings(column)?;
        text_column(texts.len(), |row, out| {
            out.extend(texts.value(row).iter().take_while(|byte| **byte != 0));
            Ok(())
        })
    }))
}

fn default_of_type_name(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=1)?;
    let ty: ColumnType = call.constant_text(0)?.parse()?;
    Ok(Function::constant(ty.clone(), ty.defaults(1)))
}

fn to_low_cardinality(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Any], &[])?;
    match call.ty(0).clone() {
        ty @ ColumnType::LowCardinality(_) => Ok(Function::identity(ty)),
        ty if !ty.can_have_low_cardinality() => Err(call.wrong_type(0, "a scalar other than a Decimal or an Enum")),
        ty => Ok(Function::identity(ColumnType::LowCardinality(Box::new(ty)))),
    }
}
