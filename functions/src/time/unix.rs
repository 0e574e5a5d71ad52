//! Unix times and time zones.

use grainlog_types::calendar::ticks_per_second;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::Moment;
use crate::call::{ArgumentKind, Call};
use crate::cast::bind_cast;
use crate::column::{Integers, integer_column, text_constant};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("toUnixTimestamp", to_seconds),
    define("toUnixTimestamp64Second", |call| to_ticks(call, 0)),
    define("toUnixTimestamp64Milli", |call| to_ticks(call, 3)),
    define("toUnixTimestamp64Micro", |call| to_ticks(call, 6)),
    define("toUnixTimestamp64Nano", |call| to_ticks(call, 9)),
    define("fromUnixTimestamp", from_seconds).or(&["from_unixtime"]),
    define("fromUnixTimestamp64Second", |call| from_ticks(call, 0)),
    define("fromUnixTimestamp64Milli", |call| from_ticks(call, 3)),
    define("fromUnixTimestamp64Micro", |call| from_ticks(call, 6)),
    define("fromUnixTimestamp64Nano", |call| from_ticks(call, 9)),
    define("toTimezone", to_zone).or(&["toTimeZone"]),
    define("timezoneOf", zone_of).or(&["timeZoneOf"]),
];

fn to_seconds(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=2)?;
    if !call.ty(0).is_temporal() {
        return Ok(bind_cast(call.ty(0), &ColumnType::DateTime(call.zone(1)?))?.typed(ColumnType::UInt32));
    }
    let moment = Moment::new(call, 0, 1)?;
    let can_fail = !matches!(moment.ty, ColumnType::DateTime(_));
    let function = Function::unary(ColumnType::UInt32, move |column| {
        let instants = moment.instants(column, &moment.clock())?;
        if instants.iter().any(|&instant| u32::try_from(instant).is_err()) {
            let message = "toUnixTimestamp covers 1970 to 2106: use toUnixTimestamp64Second beyond them";
            return Err(Error::new(ErrorCode::DecimalOverflow, message));
        }
        Ok(integer_column(instants, &ColumnType::UInt32))
    });
    Ok(function.failing_if(can_fail))
}

fn to_ticks(call: Call<'_>, digits: u8) -> Result<Function> {
    call.expect_count(1..=1)?;
    if !matches!(call.ty(0), ColumnType::DateTime64(..)) {
        return Err(call.wrong_type(0, "a DateTime64"));
    }
    let own_digits = call.ty(0).precision();
    let factor = ticks_per_second(own_digits.abs_diff(digits));
    Ok(Function::unary(ColumnType::Int64, move |column| {
        let rescale = |ticks: &i64| if digits < own_digits { ticks / factor } else { ticks.wrapping_mul(factor) };
        Ok(integer_column(Integers::of(column)?.bits.iter().map(rescale).collect(), &ColumnType::Int64))
    }))
}

/// `fromUnixTimestamp(seconds[, format[, zone]])`.
fn from_seconds(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Integer], &[ArgumentKind::String, ArgumentKind::String])?;
    let to_time = bind_cast(call.ty(0), &ColumnType::DateTime(None))?;
    if call.len() == 1 {
        return Ok(to_time);
    }
    let mut arguments = call.arguments.to_vec();
    arguments[0].ty = to_time.result_type().clone();
    let format = super::format::format_date_time(Call { arguments: &arguments, ..call })?;
    Ok(format.wrap(ColumnType::String, move |format, operands, rows| {
        format.call(&[crate::Operand::Column(to_time.call(operands, rows)?)], rows)
    }))
}

fn from_ticks(call: Call<'_>, digits: u8) -> Result<Function> {
    call.expect(&[ArgumentKind::Integer], &[ArgumentKind::String])?;
    Ok(bind_cast(call.ty(0), &ColumnType::Int64)?.typed(ColumnType::DateTime64(digits, call.zone(1)?)))
}

fn to_zone(call: Call<'_>) -> Result<Function> {
    call.expect_count(2..=2)?;
    match call.ty(0) {
        ColumnType::DateTime(_) => Ok(Function::identity(ColumnType::DateTime(call.zone(1)?))),
        ColumnType::DateTime64(digits, _) => Ok(Function::identity(ColumnType::DateTime64(*digits, call.zone(1)?))),
        _ => Err(call.wrong_type(0, "a DateTime or a DateTime64")),
    }
}

fn zone_of(call: Call<'_>) -> Result<Function> {
    call.expect_count(1..=1)?;
    Ok(Function::constant(ColumnType::String, text_constant(Moment::new(call, 0, 1)?.ty.zone().name())))
}
