//! Adding units of time, and counting them between two times.

use arrow::array::Array;
use grainlog_types::calendar::{
    CivilDate, FIRST_SECOND, LAST_SECOND, NANOS_PER_SECOND, SECONDS_PER_DAY, WallClock, ticks_per_second,
};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::Moment;
use super::unit::{FIRST_MONDAY, Unit, first_of_month, month_number};
use crate::call::{Argument, ArgumentKind, Call};
use crate::cast::{Conversions, named_zone};
use crate::column::{Integers, integer_column, integer_range};
use crate::definition::{Definition, define};
use crate::function::Function;

macro_rules! shifts {
    ($($name:literal => $unit:expr),*; $($other:expr),*) => {
        &[
            $(
                define(concat!("add", $name), |call| shift(call, $unit, 1)),
                define(concat!("subtract", $name), |call| shift(call, $unit, -1)),
            )*
            $($other,)*
        ]
    };
}

pub(crate) const FUNCTIONS: &[Definition] = shifts! {
    "Nanoseconds" => Unit::NANOSECOND,
    "Microseconds" => Unit::MICROSECOND,
    "Milliseconds" => Unit::MILLISECOND,
    "Seconds" => Unit::SECOND,
    "Minutes" => Unit::MINUTE,
    "Hours" => Unit::HOUR,
    "Days" => Unit::DAY,
    "Weeks" => Unit::WEEK,
    "Months" => Unit::MONTH,
    "Quarters" => Unit::QUARTER,
    "Years" => Unit::YEAR;
    define("dateDiff", date_diff).or(&["dateDiff", "date_diff", "timestampDiff", "timestamp_diff"]),
    define("age", age).or(&["age"])
};

/// More days or months than the years 0 to 9999 have, and few enough that no product with them overflows.
const MAX_CALENDAR_STEPS: i64 = 1 << 22;

fn shift(call: Call<'_>, unit: Unit, sign: i64) -> Result<Function> {
    use ColumnType::{Date, Date32, DateTime, DateTime64};

    call.expect(&[ArgumentKind::Any, ArgumentKind::Number], &[ArgumentKind::String])?;
    let time = call.ty(0);
    let zone = call.zone(2)?.or(named_zone(time));
    let own_digits = if matches!(time, ColumnType::String | Date32) { 3 } else { time.precision() };
    let result = match (time, unit) {
        (Date | Date32, Unit::Days(_) | Unit::Months(_)) => time.clone(),
        (Date32, Unit::Seconds(_)) => DateTime64(own_digits, zone),
        (Date | DateTime(_), _) if !matches!(unit, Unit::Fraction(_)) => DateTime(zone),
        (DateTime(_) | DateTime64(..) | ColumnType::String, Unit::Fraction(digits)) => {
            DateTime64(digits.max(own_digits), zone)
        }
        (DateTime64(..) | ColumnType::String, _) => DateTime64(own_digits, zone),
        _ => return Err(call.wrong_type(0, "a date or a time that is fine enough for the unit")),
    };
    let conversion = Conversions::new([Argument { ty: time.clone(), constant: None }].iter(), &result)?;
    let (per_second, range) = (ticks_per_second(result.precision()), integer_range(&result));
    let can_fail = conversion.can_fail() || matches!(result, DateTime64(7.., _));
    let function = Function::new(result.clone(), move |operands, rows| {
        let times = Integers::of(conversion.apply(operands.iter())?[0].array())?;
        let (amounts, clock) = (Integers::of(operands[1].array())?, WallClock::new(result.zone()));
        let shifted = |row| {
            let (ticks, amount) = (times.saturated(row), amounts.saturated(row).saturating_mul(sign));
            let by = |step: i64| i128::from(ticks) + i128::from(amount) * i128::from(step);
            match unit {
                Unit::Fraction(digits) => by(per_second / ticks_per_second(digits)),
                Unit::Seconds(length) => by(per_second * length),
                _ if result.is_date() => shift_day(ticks, unit, amount).into(),
                _ => {
                    let instant = shift_on_clock(ticks.div_euclid(per_second), unit, amount, &clock);
                    i128::from(instant) * i128::from(per_second) + i128::from(ticks.rem_euclid(per_second))
                }
            }
        };
        let fit = |ticks: i128| match result {
            DateTime64(7.., _) if !range.contains(&ticks) => {
                Err(Error::new(ErrorCode::DecimalOverflow, format!("A time does not fit in {result}")))
            }
            _ => Ok(ticks.clamp(*range.start(), *range.end()) as i64),
        };
        Ok(integer_column((0..rows).map(shifted).map(fit).collect::<Result<_>>()?, &result))
    });
    Ok(function.failing_if(can_fail))
}

/// Keeps the time of day, even where the clocks change in between.
fn shift_on_clock(instant: i64, unit: Unit, amount: i64, clock: &WallClock) -> i64 {
    let local = clock.local(instant.clamp(FIRST_SECOND, LAST_SECOND));
    let day = shift_day(local.div_euclid(SECONDS_PER_DAY), unit, amount);
    clock.instant(day * SECONDS_PER_DAY + local.rem_euclid(SECONDS_PER_DAY))
}

/// A day that the new month lacks becomes its last.
fn shift_day(days: i64, unit: Unit, amount: i64) -> i64 {
    let amount = amount.clamp(-MAX_CALENDAR_STEPS, MAX_CALENDAR_STEPS);
    match unit {
        Unit::Months(length) => {
            let month = month_number(days) + amount * length;
            (first_of_month(month) + CivilDate::from_days(days).day).min(first_of_month(month + 1)) - 1
        }
        Unit::Days(length) => days + amount * length,
        Unit::Fraction(_) | Unit::Seconds(_) => days,
    }
}

/// `dateDiff('unit', start, end[, zone])` counts the boundaries of the unit that lie between the two.
fn date_diff(call: Call<'_>) -> Result<Function> {
    let (start, end) = (Moment::new(call, 1, 3)?, Moment::new(call, 2, 3)?);
    let unit = Unit::parse(call.constant_text(0)?)?;
    Ok(Function::new(ColumnType::Int64, move |operands, _| {
        let (start, end) = (ordinals(&start, operands[1].array(), unit)?, ordinals(&end, operands[2].array(), unit)?);
        Ok(integer_column(end.zip(&start, i64::wrapping_sub), &ColumnType::Int64))
    }))
}

/// The number of the unit that each time falls in.
pub(super) fn ordinals(moment: &Moment, column: &dyn Array, unit: Unit) -> Result<Integers> {
    let (clock, per_second) = (moment.clock(), ticks_per_second(moment.ty.precision()));
    let numbers: Vec<_> = match unit {
        Unit::Fraction(digits) => {
            let (per_unit, ticks) = (ticks_per_second(digits), Integers::of(column)?.bits);
            let number = |(instant, ticks): (i64, &i64)| {
                instant.wrapping_mul(per_unit).wrapping_add(ticks.rem_euclid(per_second) * per_unit / per_second)
            };
            moment.instants(column, &clock)?.into_iter().zip(&ticks).map(number).collect()
        }
        Unit::Seconds(length) => {
            let number = |instant: i64| (instant + clock.offset(instant).rem_euclid(length)).div_euclid(length);
            moment.instants(column, &clock)?.into_iter().map(number).collect()
        }
        Unit::Days(length) => moment.map_days(column, |days| (days - FIRST_MONDAY).div_euclid(length))?,
        Unit::Months(length) => moment.map_days(column, |days| month_number(days).div_euclid(length))?,
    };
    Ok(Integers { bits: numbers.into(), is_u64: false })
}

/// `age('unit', start, end[, zone])` counts the whole units between the two. Days and longer units go by the wall clock.
fn age(call: Call<'_>) -> Result<Function> {
    const NANOS_PER_DAY: i128 = SECONDS_PER_DAY as i128 * NANOS_PER_SECOND as i128;

    let moments = [Moment::new(call, 1, 3)?, Moment::new(call, 2, 3)?];
    let unit = Unit::parse(call.constant_text(0)?)?;
    let nanos = move |moment: &Moment, column: &dyn Array| -> Result<Vec<i128>> {
        let seconds = match unit {
            Unit::Fraction(_) | Unit::Seconds(_) => moment.instants(column, &moment.clock())?,
            Unit::Days(_) | Unit::Months(_) => moment.local_seconds(column)?,
        };
        let (per_second, ticks) = (ticks_per_second(moment.ty.precision()), Integers::of(column)?.bits);
        let fraction = |ticks: &i64| i128::from(ticks.rem_euclid(per_second) * (NANOS_PER_SECOND / per_second));
        let whole = |seconds: i64| i128::from(seconds) * i128::from(NANOS_PER_SECOND);
        Ok(seconds.into_iter().zip(&ticks).map(|(seconds, ticks)| whole(seconds) + fraction(ticks)).collect())
    };
    // A month's number, and the time since its start.
    let in_month = |nanos: i128| {
        let month = month_number(nanos.div_euclid(NANOS_PER_DAY) as i64);
        (month, nanos - i128::from(first_of_month(month)) * NANOS_PER_DAY)
    };
    let between = move |start: i128, end: i128| match unit {
        Unit::Fraction(digits) => ((end - start) / i128::from(NANOS_PER_SECOND / ticks_per_second(digits))) as i64,
        Unit::Seconds(length) => ((end - start) / i128::from(length * NANOS_PER_SECOND)) as i64,
        Unit::Days(length) => ((end - start) / NANOS_PER_DAY) as i64 / length,
        Unit::Months(length) => {
            let (earlier, later) = (in_month(start.min(end)), in_month(start.max(end)));
            (later.0 - earlier.0 - i64::from(later.1 < earlier.1)) / length * if start < end { 1 } else { -1 }
        }
    };
    Ok(Function::new(ColumnType::Int64, move |operands, rows| {
        let (starts, ends) = (nanos(&moments[0], operands[1].array())?, nanos(&moments[1], operands[2].array())?);
        let ages = (0..rows).map(|row| between(starts[operands[1].index(row)], ends[operands[2].index(row)]));
        Ok(integer_column(ages.collect(), &ColumnType::Int64))
    }))
}
