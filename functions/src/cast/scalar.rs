//! Conversions among numbers, dates and times.

use arrow::array::{Array, ArrayRef};
use grainlog_types::calendar::{
    FIRST_DAY, FIRST_SECOND, LAST_DAY, LAST_SECOND, SECONDS_PER_DAY, WallClock, ticks_per_second,
};
use grainlog_types::text::scale_float;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::cannot_convert;
use crate::call::ArgumentKind;
use crate::column::{Floats, Integers, flag_column, float_column, integer_column};
use crate::logic::truth;

/// The whole seconds since 1970 of dates or times, rounded down. A Date is its first instant on `clock`.
pub(crate) fn seconds(column: &dyn Array, ty: &ColumnType, clock: &WallClock) -> Result<Vec<i64>> {
    let ticks = Integers::of(column)?.bits;
    let ticks = ticks.iter();
    // Division by a constant is a multiplication, so the common precisions are spelled out.
    Ok(match ty.precision() {
        _ if ty.is_date() => ticks.map(|&days| clock.start_of_day(days)).collect(),
        3 => ticks.map(|ticks| ticks.div_euclid(1_000)).collect(),
        6 => ticks.map(|ticks| ticks.div_euclid(1_000_000)).collect(),
        9 => ticks.map(|ticks| ticks.div_euclid(1_000_000_000)).collect(),
        0 => ticks.copied().collect(),
        other => ticks.map(|ticks| ticks.div_euclid(ticks_per_second(other))).collect(),
    })
}

/// Pays no heed to NULLs, but never fails on what lies under one.
pub(super) fn convert(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<ArrayRef> {
    let is_scalar = |ty: &ColumnType| ArgumentKind::Number.includes(ty) || ty.is_temporal();
    if !is_scalar(from) || !is_scalar(to) {
        return Err(cannot_convert(from, to));
    }
    let per_second = ticks_per_second(from.precision());
    if to.is_float() {
        return Ok(float_column(Floats::of(column)?.0.iter().map(|value| value / per_second as f64).collect(), to));
    }
    if from.is_float() && *to == ColumnType::Bool {
        return Ok(flag_column(truth(column, from)?.values(), to));
    }
    let values = match from {
        _ if from.is_float() => from_floats(column, to)?,
        _ if from.is_temporal() && to.is_temporal() => between_times(column, from, to)?,
        _ if to.is_temporal() => {
            let (numbers, clock) = (Integers::of(column)?, WallClock::new(to.zone()));
            (0..column.len()).map(|row| time_from_number(numbers.saturated(row), to, &clock)).collect()
        }
        ColumnType::DateTime64(..) => Integers::of(column)?.bits.iter().map(|ticks| ticks / per_second).collect(),
        _ => Integers::of(column)?.bits.to_vec(),
    };
    Ok(integer_column(values, to))
}

fn from_floats(column: &ArrayRef, to: &ColumnType) -> Result<Vec<i64>> {
    let (Floats(floats), clock) = (Floats::of(column)?, WallClock::new(to.zone()));
    if floats.iter().enumerate().any(|(row, value)| !value.is_finite() && column.is_valid(row)) {
        return Err(Error::new(ErrorCode::CannotConvertType, format!("Cannot convert inf or nan to {to}")));
    }
    let convert = |&value: &f64| match to {
        ColumnType::DateTime64(precision, _) => {
            let (first, last) = tick_range(*precision);
            decimal_ticks(value, *precision).clamp(first.into(), last.into()) as i64
        }
        _ if to.is_temporal() => time_from_number(value as i64, to, &clock),
        _ => value as i128 as i64,
    };
    Ok(floats.iter().map(convert).collect())
}

/// Seconds as ticks, going by the digits that the float is written with. It saturates, and NaN gives 0.
pub(crate) fn decimal_ticks(seconds: f64, precision: u8) -> i128 {
    /// Any number of 15 digits reads back from its float.
    const EXACT_TICKS: f64 = 1e15;
    let per_second = ticks_per_second(precision) as f64;
    let nearest = (seconds * per_second).round();
    if nearest.abs() < EXACT_TICKS && nearest / per_second == seconds {
        return (nearest as i64).into();
    }
    scale_float(seconds, precision).map_or(nearest as i128, |scaled| scaled.whole)
}

/// The first and last tick of the years 0 to 9999, as far as a DateTime64 of this precision reaches.
pub(crate) fn tick_range(precision: u8) -> (i64, i64) {
    let per_second = ticks_per_second(precision);
    (FIRST_SECOND.saturating_mul(per_second), LAST_SECOND.saturating_mul(per_second).saturating_add(per_second - 1))
}

/// A number is a Unix time, or days if it is to be a Date and small enough for one.
fn time_from_number(number: i64, to: &ColumnType, clock: &WallClock) -> i64 {
    let seconds = number.clamp(0, u32::MAX.into());
    match to {
        ColumnType::DateTime64(precision, _) => {
            let (first, last) = tick_range(*precision);
            number.saturating_mul(ticks_per_second(*precision)).clamp(first, last)
        }
        ColumnType::Date if seconds > u16::MAX.into() => clock.local(seconds) / SECONDS_PER_DAY,
        ColumnType::Date32 if number > LAST_DAY => clock.local(number).min(LAST_SECOND) / SECONDS_PER_DAY,
        ColumnType::Date32 => number.max(FIRST_DAY),
        _ => seconds,
    }
}

fn between_times(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<Vec<i64>> {
    let clock = WallClock::new(if from.is_date() { to.zone() } else { from.zone() });
    let (mut values, from_precision) = match (from, to) {
        (ColumnType::DateTime64(precision, _), ColumnType::DateTime64(..)) => {
            (Integers::of(column)?.bits.to_vec(), *precision)
        }
        _ => (seconds(column, from, &clock)?, 0),
    };
    let factor = ticks_per_second(to.precision().abs_diff(from_precision));
    if to.is_date() {
        values.iter_mut().for_each(|value| *value = clock.local(*value).div_euclid(SECONDS_PER_DAY));
    } else if to.precision() < from_precision {
        values.iter_mut().for_each(|value| *value /= factor);
    } else if factor > 1 {
        for (row, value) in values.iter_mut().enumerate() {
            *value = match value.checked_mul(factor) {
                Some(ticks) => ticks,
                None if column.is_null(row) => 0,
                None => return Err(Error::new(ErrorCode::DecimalOverflow, format!("A time does not fit in {to}"))),
            };
        }
    }
    Ok(values)
}

/// `toDate(number, zone)`.
pub(super) fn dates_from_numbers(column: &ArrayRef, clock: &WallClock) -> Result<ArrayRef> {
    let days = Integers::of(column)?.bits.iter().map(|&n| time_from_number(n, &ColumnType::Date, clock)).collect();
    Ok(integer_column(days, &ColumnType::Date))
}
