//! Rounding a time down to the start of its minute, day, month or any other interval.

use grainlog_types::calendar::{SECONDS_PER_DAY, WallClock, ticks_per_second};
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::Moment;
use super::unit::{FIRST_MONDAY, Unit, first_of_month, floor_to, month_number, weekday};
use crate::call::Call;
use crate::column::{Integers, integer_column, integer_range};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("toStartOfNanosecond", |call| keeping_type(call, Unit::NANOSECOND)),
    define("toStartOfMicrosecond", |call| keeping_type(call, Unit::MICROSECOND)),
    define("toStartOfMillisecond", |call| keeping_type(call, Unit::MILLISECOND)),
    define("toStartOfSecond", |call| keeping_type(call, Unit::Fraction(0))),
    define("toStartOfMinute", |call| as_date_time(call, 1, Unit::MINUTE)),
    define("toStartOfFiveMinutes", |call| as_date_time(call, 5, Unit::MINUTE)).or(&["toStartOfFiveMinute"]),
    define("toStartOfTenMinutes", |call| as_date_time(call, 10, Unit::MINUTE)),
    define("toStartOfFifteenMinutes", |call| as_date_time(call, 15, Unit::MINUTE)),
    define("timeSlot", |call| as_date_time(call, 30, Unit::MINUTE)),
    define("toStartOfHour", |call| as_date_time(call, 1, Unit::HOUR)),
    define("toStartOfDay", |call| as_date_time(call, 1, Unit::DAY)),
    define("toMonday", |call| as_date(call, Unit::WEEK)),
    define("toStartOfWeek", |call| day_in_week(call, 0)),
    define("toLastDayOfWeek", |call| day_in_week(call, 6)),
    define("toStartOfMonth", |call| as_date(call, Unit::MONTH)),
    define("toStartOfQuarter", |call| as_date(call, Unit::QUARTER)),
    define("toStartOfYear", |call| as_date(call, Unit::YEAR)),
    define("toLastDayOfMonth", last_day_of_month).or(&["last_day"]),
    define("toStartOfInterval", start_of_interval),
    define("dateTrunc", date_trunc).or(&["date_trunc"]),
];

/// Long enough for any real bucket, and short enough that no product with it overflows.
const MAX_COUNT: i64 = 1 << 40;

fn keeping_type(call: Call<'_>, unit: Unit) -> Result<Function> {
    let moment = Moment::new(call, 0, 1)?;
    let result = interval_type(&moment, unit);
    start(call, moment, 1, unit, result)
}

fn as_date_time(call: Call<'_>, count: i64, unit: Unit) -> Result<Function> {
    let moment = Moment::new(call, 0, 1)?;
    let result = ColumnType::DateTime(moment.zone);
    start(call, moment, count, unit, result)
}

fn as_date(call: Call<'_>, unit: Unit) -> Result<Function> {
    start(call, Moment::new(call, 0, 1)?, 1, unit, ColumnType::Date)
}

/// Weeks start on Sunday, or on Monday under an odd mode.
fn day_in_week(call: Call<'_>, days_after_start: i64) -> Result<Function> {
    let moment = Moment::new(call, 0, call.len().clamp(1, 2))?;
    let shift = if call.len() > 1 { 1 - (call.constant_integer(1)? & 1) } else { 1 };
    Ok(to_day(moment, ColumnType::Date, move |days| days - weekday(days + shift) + days_after_start))
}

fn last_day_of_month(call: Call<'_>) -> Result<Function> {
    Ok(to_day(Moment::new(call, 0, 1)?, ColumnType::Date, |days| first_of_month(month_number(days) + 1) - 1))
}

/// `toStartOfInterval(time, count, 'unit'[, zone])`, as the binder writes `INTERVAL count unit`.
fn start_of_interval(call: Call<'_>) -> Result<Function> {
    let moment = Moment::new(call, 0, 3)?;
    let (count, unit) = (call.constant_integer(1)?, Unit::parse(call.constant_text(2)?)?);
    if !(1..=MAX_COUNT).contains(&count) {
        let message = format!("The interval of toStartOfInterval must be 1 to {MAX_COUNT} units, not {count}");
        return Err(Error::new(ErrorCode::ArgumentOutOfBound, message));
    }
    let result = interval_type(&moment, unit);
    start(call, moment, count, unit, result)
}

/// The moment's own type, with more digits if the unit needs them.
fn interval_type(moment: &Moment, unit: Unit) -> ColumnType {
    match (&moment.ty, unit) {
        (ColumnType::DateTime64(own, _), Unit::Fraction(digits)) => {
            ColumnType::DateTime64(digits.max(*own), moment.zone)
        }
        (ColumnType::DateTime64(own, _), _) => ColumnType::DateTime64(*own, moment.zone),
        (ColumnType::DateTime(_), _) => ColumnType::DateTime(moment.zone),
        (date, _) => date.clone(),
    }
}

fn date_trunc(call: Call<'_>) -> Result<Function> {
    let moment = Moment::new(call, 1, 2)?;
    let unit = Unit::parse(call.constant_text(0)?)?;
    let result = match (unit, &moment.ty) {
        (Unit::WEEK | Unit::Months(_), ColumnType::DateTime64(..) | ColumnType::Date32) => ColumnType::Date32,
        (Unit::WEEK | Unit::Months(_), _) => ColumnType::Date,
        (Unit::Fraction(digits), _) => ColumnType::DateTime64(digits, moment.zone),
        (_, ColumnType::DateTime64(..) | ColumnType::Date32) => ColumnType::DateTime64(0, moment.zone),
        _ => ColumnType::DateTime(moment.zone),
    };
    let function = start(Call { arguments: &call.arguments[1..], ..call }, moment, 1, unit, result.clone())?;
    Ok(function.wrap(result, |function, operands, rows| function.call(&operands[1..], rows)))
}

/// Intervals are counted from where ClickHouse counts them, so that buckets of odd lengths match too.
fn start(call: Call<'_>, moment: Moment, count: i64, unit: Unit, result: ColumnType) -> Result<Function> {
    Ok(match unit {
        Unit::Fraction(digits) if matches!(moment.ty, ColumnType::DateTime64(..)) => {
            within_second(moment.ty.precision(), count, digits, result)
        }
        Unit::Fraction(_) => return Err(call.wrong_type(0, "a DateTime64")),
        Unit::Seconds(_) if moment.is_date() => return Err(call.wrong_type(0, "a DateTime or a DateTime64")),
        Unit::HOUR if count == 1 => within_day(moment, result, start_of_hour),
        Unit::HOUR => within_day(moment, result, move |instant, clock| start_of_hours(instant, count * 3600, clock)),
        Unit::Seconds(length) => {
            let step = count * length;
            within_day(moment, result, move |instant, clock| start_of_seconds(instant, step, clock))
        }
        Unit::DAY => to_day(moment, result, move |days| floor_to(days, count)),
        Unit::Days(length) => {
            to_day(moment, result, move |days| FIRST_MONDAY + floor_to(days - FIRST_MONDAY, count * length))
        }
        Unit::Months(length) => {
            let origin = if unit == Unit::YEAR { 0 } else { 1900 * 12 };
            let first_month = move |days| origin + floor_to(month_number(days) - origin, count * length);
            to_day(moment, result, move |days| first_of_month(first_month(days)))
        }
    })
}

fn within_second(own_digits: u8, count: i64, digits: u8, result: ColumnType) -> Function {
    let finest = own_digits.max(digits);
    let (factor, step) =
        (ticks_per_second(finest - own_digits), count.saturating_mul(ticks_per_second(finest - digits)));
    let divisor = ticks_per_second(finest - result.precision());
    Function::unary(result.clone(), move |column| {
        let start = |ticks: &i64| floor_to(ticks.saturating_mul(factor), step) / divisor;
        Ok(integer_column(Integers::of(column)?.bits.iter().map(start).collect(), &result))
    })
}

/// Counts from 1970, or from midnight in a zone whose offset would put the starts on odd times.
fn start_of_seconds(instant: i64, step: i64, clock: &WallClock) -> i64 {
    let whole = if step % 60 == 0 { 60 } else { 3600 };
    if clock.offset(instant) % whole == 0 {
        return floor_to(instant, step);
    }
    instant - clock.local(instant).rem_euclid(SECONDS_PER_DAY) % step
}

/// As in ClickHouse, these are the whole hours that have passed since the day began. So once the clocks have changed
/// by half an hour, that day's hours start at half past.
fn start_of_hour(instant: i64, clock: &WallClock) -> i64 {
    let day = clock.start_of_day(clock.local(instant).div_euclid(SECONDS_PER_DAY));
    day + floor_to(instant - day, 3600)
}

/// Counts from midnight on the wall clock.
fn start_of_hours(instant: i64, step: i64, clock: &WallClock) -> i64 {
    let local = clock.local(instant);
    let since_start = local.rem_euclid(SECONDS_PER_DAY) % step;
    let start = instant - since_start;
    if clock.offset(start) == clock.offset(instant) {
        return start;
    }
    // The clocks changed within the interval, and may have skipped its start.
    let start = clock.instant(local - since_start);
    start + (local - since_start - clock.local(start))
}

/// Turns days (for a Date) or seconds into the values of `result`, or the nearest that it can hold.
fn ticks_of(result: &ColumnType) -> impl Fn(i64) -> i64 + use<> {
    let (per_second, (least, most)) = (ticks_per_second(result.precision()), integer_range(result).into_inner());
    move |whole| whole.saturating_mul(per_second).clamp(least as i64, most as i64)
}

fn within_day(
    moment: Moment,
    result: ColumnType,
    start: impl Fn(i64, &WallClock) -> i64 + Send + Sync + 'static,
) -> Function {
    let ticks = ticks_of(&result);
    Function::unary(result.clone(), move |column| {
        let clock = moment.clock();
        // Neighbouring rows are often of one second, so the last answer is reused to save the divisions.
        let mut last = (i64::MIN, 0);
        let each = |instant| {
            if instant != last.0 {
                last = (instant, ticks(start(instant, &clock)));
            }
            last.1
        };
        Ok(integer_column(moment.instants(column, &clock)?.into_iter().map(each).collect(), &result))
    })
}

/// Moves each time to another day, and gives that day or its first instant.
fn to_day(moment: Moment, result: ColumnType, change: impl Fn(i64) -> i64 + Send + Sync + 'static) -> Function {
    /// A day before the year 0, so before any real result, whose seconds still cannot overflow.
    const EARLIEST_DAY: i64 = -1 << 20;
    let ticks = ticks_of(&result);
    Function::unary(result.clone(), move |column| {
        let clock = moment.clock();
        let start = |days| match change(days).max(EARLIEST_DAY) {
            days if result.is_date() => ticks(days),
            days => ticks(clock.start_of_day(days)),
        };
        Ok(integer_column(moment.map_days(column, start)?, &result))
    })
}
