//! Dates and times from their parts. As in ClickHouse, a day may run over into the next month, and a part that is far
//! out of range gives 1970-01-01.

use grainlog_types::calendar::{CivilDate, SECONDS_PER_DAY, WallClock};
use grainlog_types::{ColumnType, Result};

use crate::call::{ArgumentKind, Call};
use crate::column::{Integers, integer_column, integer_range};
use crate::definition::{Definition, define};
use crate::function::{Function, Operand};

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("makeDate", |call| date(call, ColumnType::Date)).or(&["makeDate"]),
    define("makeDate32", |call| date(call, ColumnType::Date32)).or(&["makeDate32"]),
    define("makeDateTime", date_time),
];

fn parts_of(operands: &[Operand]) -> Result<Vec<Integers>> {
    operands.iter().map(|operand| Integers::of(operand.array())).collect()
}

/// Since 1970.
fn days(year: i64, month: i64, day: i64) -> Option<i64> {
    let is_valid = (0..=9999).contains(&year) && (1..=12).contains(&month) && (1..=31).contains(&day);
    is_valid.then(|| CivilDate { year, month, day: 1 }.to_days() + day - 1)
}

/// `makeDate(year, month, day)` or `makeDate(year, day_of_year)`
fn date(call: Call<'_>, ty: ColumnType) -> Result<Function> {
    call.expect(&[ArgumentKind::Number; 2], &[ArgumentKind::Number])?;
    Ok(Function::new(ty.clone(), move |operands, rows| {
        let (parts, range) = (parts_of(operands)?, integer_range(&ty));
        let date = |row| match (parts[0].saturated(row), parts[1].saturated(row), parts.get(2)) {
            (year, month, Some(day)) => days(year, month, day.saturated(row)),
            (year, day @ 1..=365, None) => Some(days(year, 1, 1)? + day - 1),
            _ => None,
        };
        let dates = (0..rows).map(|row| date(row).filter(|days| range.contains(&(*days).into())).unwrap_or(0));
        Ok(integer_column(dates.collect(), &ty))
    }))
}

/// `makeDateTime(year, month, day, hour, minute, second[, zone])`
fn date_time(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::Number; 6], &[ArgumentKind::String])?;
    let ty = ColumnType::DateTime(call.zone(6)?);
    Ok(Function::new(ty.clone(), move |operands, rows| {
        let (parts, clock) = (parts_of(&operands[..6])?, WallClock::new(ty.zone()));
        let instant = |row| {
            let [year, month, day, hour, minute, second] = std::array::from_fn(|at| parts[at].saturated(row));
            let is_valid = [hour, minute, second].iter().all(|part| (0..=99).contains(part));
            let days = days(year.min(9999), month, day).filter(|_| is_valid)?;
            Some(clock.instant(days * SECONDS_PER_DAY + hour * 3600 + minute * 60 + second).clamp(0, u32::MAX.into()))
        };
        Ok(integer_column((0..rows).map(|row| instant(row).unwrap_or(0)).collect(), &ty))
    }))
}
