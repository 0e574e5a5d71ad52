//! The parts of a date or a time, as numbers.

use grainlog_types::ColumnType::{self, Int32, UInt8, UInt16, UInt32, UInt64};
use grainlog_types::calendar::{CivilDate, SECONDS_PER_DAY, ticks_per_second};
use grainlog_types::{Error, ErrorCode, Result};

use super::Moment;
use super::shift::ordinals;
use super::unit::{Unit, day_of_year, iso_week, month_number, weekday};
use crate::call::Call;
use crate::column::{Integers, integer_column};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("toYear", |call| of_day(call, UInt16, |days| CivilDate::from_days(days).year)).or(&["year"]),
    define("toQuarter", |call| of_day(call, UInt8, |days| (CivilDate::from_days(days).month + 2) / 3)).or(&["quarter"]),
    define("toMonth", |call| of_day(call, UInt8, |days| CivilDate::from_days(days).month)).or(&["month"]),
    define("toDayOfMonth", |call| of_day(call, UInt8, |days| CivilDate::from_days(days).day))
        .or(&["day", "dayOfMonth"]),
    define("toDayOfYear", |call| of_day(call, UInt16, day_of_year)).or(&["dayOfYear"]),
    define("toDayOfWeek", day_of_week).or(&["dayOfWeek"]),
    define("toISOYear", |call| of_day(call, UInt16, |days| iso_week(days).0)),
    define("toISOWeek", |call| of_day(call, UInt8, |days| iso_week(days).1)),
    define("toWeek", |call| week(call, false)).or(&["week"]),
    define("toYearWeek", |call| week(call, true)).or(&["yearWeek"]),
    define("toRelativeYearNum", |call| of_day(call, UInt16, |days| CivilDate::from_days(days).year)),
    define("toRelativeQuarterNum", |call| of_day(call, UInt32, |days| month_number(days) / 3)),
    define("toRelativeMonthNum", |call| of_day(call, UInt32, |days| month_number(days) + 1)),
    define("toRelativeWeekNum", |call| of_day(call, UInt32, |days| (days + 7 - weekday(days)).max(0) / 7)),
    define("toRelativeDayNum", |call| of_day(call, UInt32, |days| days.max(0))),
    define("toRelativeHourNum", |call| since_1970(call, Unit::HOUR)),
    define("toRelativeMinuteNum", |call| since_1970(call, Unit::MINUTE)),
    define("toRelativeSecondNum", |call| since_1970(call, Unit::SECOND)),
    define("toYYYYMM", |call| of_day(call, UInt32, |days| yyyymmdd(days) / 100)),
    define("toYYYYMMDD", |call| of_day(call, UInt32, yyyymmdd)),
    define("toYYYYMMDDhhmmss", yyyymmddhhmmss),
    define("toHour", |call| of_time(call, |time| time / 3600)).or(&["hour"]),
    define("toMinute", |call| of_time(call, |time| time / 60 % 60)).or(&["minute"]),
    define("toSecond", |call| of_time(call, |time| time % 60)).or(&["second"]),
    define("toMillisecond", millisecond).or(&["millisecond"]),
    define("timezoneOffset", zone_offset).or(&["timeZoneOffset"]),
];

fn yyyymmdd(days: i64) -> i64 {
    let CivilDate { year, month, day } = CivilDate::from_days(days);
    year * 10_000 + month * 100 + day
}

fn of_day(call: Call<'_>, result: ColumnType, field: fn(i64) -> i64) -> Result<Function> {
    let moment = Moment::new(call, 0, 1)?;
    Ok(Function::unary(result.clone(), move |column| Ok(integer_column(moment.map_days(column, field)?, &result))))
}

/// The mode says whether the week starts on Monday (0 and 1) or Sunday, and whether days count from 0 (1 and 2) or 1.
fn day_of_week(call: Call<'_>) -> Result<Function> {
    let moment = Moment::new(call, 0, call.len().clamp(1, 2))?;
    let (shift, first) = match if call.len() > 1 { call.constant_integer(1)? } else { 0 } {
        0 => (0, 1),
        1 => (0, 0),
        2 => (1, 0),
        3 => (1, 1),
        mode => {
            return Err(Error::new(ErrorCode::BadArguments, format!("The mode of toDayOfWeek is 0 to 3, not {mode}")));
        }
    };
    Ok(Function::unary(UInt8, move |column| {
        Ok(integer_column(moment.map_days(column, |days| weekday(days + shift) + first)?, &UInt8))
    }))
}

/// `toWeek(t[, mode])`, by MySQL's modes and two more.
fn week(call: Call<'_>, with_year: bool) -> Result<Function> {
    let moment = Moment::new(call, 0, call.len().clamp(1, 2))?;
    let mode = if call.len() > 1 { call.constant_integer(1)? } else { 0 };
    // A week belongs to the year of one of its days: the first, the fourth or the last.
    let deciding = match mode {
        0 | 2 | 5 | 7 => 0,
        1 | 3 | 4 | 6 => 3,
        8 | 9 => 6,
        _ => return Err(Error::new(ErrorCode::BadArguments, format!("The mode of a week is 0 to 9, not {mode}"))),
    };
    let (starts_on_sunday, stays_in_year) = (mode % 2 == 0, !with_year && matches!(mode, 0 | 1 | 4 | 5));
    let number = move |days: i64| {
        let deciding = days - weekday(days + i64::from(starts_on_sunday)) + deciding;
        let in_year = if stays_in_year { days } else { deciding };
        let week = (deciding - in_year + day_of_year(in_year) - 1).div_euclid(7) + 1;
        if with_year { CivilDate::from_days(deciding).year * 100 + week } else { week }
    };
    let result = if with_year { UInt32 } else { UInt8 };
    Ok(Function::unary(result.clone(), move |column| Ok(integer_column(moment.map_days(column, number)?, &result))))
}

fn since_1970(call: Call<'_>, unit: Unit) -> Result<Function> {
    let moment = Moment::new(call, 0, 1)?;
    Ok(Function::unary(UInt32, move |column| {
        Ok(integer_column(
            ordinals(&moment, column, unit)?.bits.iter().map(|number| (*number).clamp(0, u32::MAX.into())).collect(),
            &UInt32,
        ))
    }))
}

fn timed_moment(call: Call<'_>) -> Result<Moment> {
    let moment = Moment::new(call, 0, 1)?;
    if moment.is_date() { Err(call.wrong_type(0, "a DateTime or a DateTime64")) } else { Ok(moment) }
}

/// `field` takes the seconds since midnight.
fn of_time(call: Call<'_>, field: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Result<Function> {
    let moment = timed_moment(call)?;
    Ok(Function::unary(UInt8, move |column| {
        let times = moment.local_seconds(column)?.into_iter().map(|local| local.rem_euclid(SECONDS_PER_DAY));
        Ok(integer_column(times.map(&field).collect(), &UInt8))
    }))
}

fn yyyymmddhhmmss(call: Call<'_>) -> Result<Function> {
    let moment = Moment::new(call, 0, 1)?;
    Ok(Function::unary(UInt64, move |column| {
        let digits = |local: i64| {
            let (days, time) = (local.div_euclid(SECONDS_PER_DAY), local.rem_euclid(SECONDS_PER_DAY));
            yyyymmdd(days) * 1_000_000 + time / 3600 * 10_000 + time / 60 % 60 * 100 + time % 60
        };
        Ok(integer_column(moment.local_seconds(column)?.into_iter().map(digits).collect(), &UInt64))
    }))
}

fn millisecond(call: Call<'_>) -> Result<Function> {
    let per_second = ticks_per_second(timed_moment(call)?.ty.precision());
    Ok(Function::unary(UInt16, move |column| {
        let milliseconds = |ticks: &i64| ticks.rem_euclid(per_second) * 1000 / per_second;
        Ok(integer_column(Integers::of(column)?.bits.iter().map(milliseconds).collect(), &UInt16))
    }))
}

/// In seconds east of UTC.
fn zone_offset(call: Call<'_>) -> Result<Function> {
    let moment = timed_moment(call)?;
    Ok(Function::unary(Int32, move |column| {
        let clock = moment.clock();
        Ok(integer_column(moment.instants(column, &clock)?.into_iter().map(|at| clock.offset(at)).collect(), &Int32))
    }))
}
