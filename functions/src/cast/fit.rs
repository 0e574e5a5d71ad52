//! Whether numbers, dates and times fit the type that they are to be stored as.
//!
//! A float may be rounded to a narrower one, and a time cut to a coarser one: that is what choosing such a type means.

use std::ops::RangeInclusive;

use arrow::array::{Array, ArrayRef};
use grainlog_types::calendar::{FIRST_DAY, LAST_DAY, LAST_SECOND, SECONDS_PER_DAY, WallClock, ticks_per_second};
use grainlog_types::{ColumnType, Result};

use super::{misfit, seconds, tick_range};
use crate::call::ArgumentKind;
use crate::column::{Floats, Integers, integer_range};

/// Fails on the first value that [`super::scalar::convert`] would wrap around, clamp, or rob of its fraction.
pub(super) fn check(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<()> {
    first_misfit(column, from, to)?.map_or(Ok(()), |row| Err(misfit(column, row, from, to)))
}

fn first_misfit(column: &ArrayRef, from: &ColumnType, to: &ColumnType) -> Result<Option<usize>> {
    let is_scalar = |ty: &ColumnType| ArgumentKind::Number.includes(ty) || ty.is_temporal();
    if !is_scalar(from) || !is_scalar(to) || *to == ColumnType::Float64 {
        return Ok(None);
    }
    if *to == ColumnType::Float32 {
        let Floats(values) = Floats::of(column)?;
        return Ok(first_row(column, |row| values[row].is_finite() && (values[row] as f32).is_infinite()));
    }
    if from.is_temporal() {
        // A Date is a number of days to an integer too.
        let counts_days = to.is_date() || (from.is_date() && !to.is_temporal());
        let clock = WallClock::new(if from.is_date() { to.zone() } else { from.zone() });
        let seconds = seconds(column, from, &clock)?;
        let range = if to.is_date() { stored_range(to) } else { number_range(to) };
        let value = |row: usize| {
            if counts_days { clock.local(seconds[row]).div_euclid(SECONDS_PER_DAY) } else { seconds[row] }
        };
        return Ok(first_row(column, |row| !range.contains(&value(row).into())));
    }
    let range = number_range(to);
    if from.is_float() {
        let Floats(values) = Floats::of(column)?;
        let fits = |value: f64| {
            value.is_finite() && (to.is_temporal() || value.fract() == 0.0) && range.contains(&(value.floor() as i128))
        };
        return Ok(first_row(column, |row| !fits(values[row])));
    }
    let own = integer_range(from);
    if range.contains(own.start()) && range.contains(own.end()) {
        return Ok(None);
    }
    let values = Integers::of(column)?;
    Ok(first_row(column, |row| !range.contains(&values.exact(row))))
}

fn first_row(column: &ArrayRef, is_misfit: impl Fn(usize) -> bool) -> Option<usize> {
    (0..column.len()).find(|&row| is_misfit(row) && column.is_valid(row))
}

/// The values of an integer, date or time type, in its own unit.
pub(super) fn stored_range(ty: &ColumnType) -> RangeInclusive<i128> {
    if *ty == ColumnType::Date32 { FIRST_DAY.into()..=LAST_DAY.into() } else { integer_range(ty) }
}

/// The numbers that stand for a value of the type. For a date or a time, they are Unix times or days.
fn number_range(ty: &ColumnType) -> RangeInclusive<i128> {
    match ty {
        ColumnType::Date => integer_range(&ColumnType::UInt32),
        ColumnType::Date32 => FIRST_DAY.into()..=LAST_SECOND.into(),
        ColumnType::DateTime64(digits, _) => {
            let ((first, last), per_second) = (tick_range(*digits), ticks_per_second(ty.precision()));
            (first / per_second).into()..=(last / per_second).into()
        }
        _ => integer_range(ty),
    }
}
