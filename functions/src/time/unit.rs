//! Units of time, and the calendar arithmetic that goes with them.

use grainlog_types::calendar::CivilDate;
use grainlog_types::{Error, ErrorCode, Result};

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Unit {
    /// That many decimal places of a second.
    Fraction(u8),
    Seconds(i64),
    Days(i64),
    Months(i64),
}

impl Unit {
    pub(super) const NANOSECOND: Self = Self::Fraction(9);
    pub(super) const MICROSECOND: Self = Self::Fraction(6);
    pub(super) const MILLISECOND: Self = Self::Fraction(3);
    pub(super) const SECOND: Self = Self::Seconds(1);
    pub(super) const MINUTE: Self = Self::Seconds(60);
    pub(super) const HOUR: Self = Self::Seconds(3600);
    pub(super) const DAY: Self = Self::Days(1);
    pub(super) const WEEK: Self = Self::Days(7);
    pub(super) const MONTH: Self = Self::Months(1);
    pub(super) const QUARTER: Self = Self::Months(3);
    pub(super) const YEAR: Self = Self::Months(12);

    pub(super) fn parse(name: &str) -> Result<Self> {
        Ok(match name.to_ascii_lowercase().as_str() {
            "nanosecond" | "nanoseconds" | "ns" => Self::NANOSECOND,
            "microsecond" | "microseconds" | "us" | "u" => Self::MICROSECOND,
            "millisecond" | "milliseconds" | "ms" => Self::MILLISECOND,
            "second" | "seconds" | "ss" | "s" => Self::SECOND,
            "minute" | "minutes" | "mi" | "n" => Self::MINUTE,
            "hour" | "hours" | "hh" | "h" => Self::HOUR,
            "day" | "days" | "dd" | "d" => Self::DAY,
            "week" | "weeks" | "wk" | "ww" => Self::WEEK,
            "month" | "months" | "mm" | "m" => Self::MONTH,
            "quarter" | "quarters" | "qq" | "q" => Self::QUARTER,
            "year" | "years" | "yyyy" | "yy" => Self::YEAR,
            _ => return Err(Error::new(ErrorCode::BadArguments, format!("Unknown unit of time '{name}'"))),
        })
    }
}

/// 1970-01-05, in days since 1970.
pub(super) const FIRST_MONDAY: i64 = 4;

/// From 0 on Monday to 6 on Sunday.
pub(super) fn weekday(days: i64) -> i64 {
    (days - FIRST_MONDAY).rem_euclid(7)
}

pub(super) fn day_of_year(days: i64) -> i64 {
    days - CivilDate { month: 1, day: 1, ..CivilDate::from_days(days) }.to_days() + 1
}

/// The year and the number of an ISO week, which belongs to the year of its Thursday.
pub(super) fn iso_week(days: i64) -> (i64, i64) {
    let thursday = days - weekday(days) + 3;
    (CivilDate::from_days(thursday).year, (day_of_year(thursday) - 1) / 7 + 1)
}

/// The months since the start of the year 0.
pub(super) fn month_number(days: i64) -> i64 {
    let date = CivilDate::from_days(days);
    date.year * 12 + date.month - 1
}

pub(super) fn first_of_month(month_number: i64) -> i64 {
    CivilDate { year: month_number.div_euclid(12), month: month_number.rem_euclid(12) + 1, day: 1 }.to_days()
}

/// The greatest multiple of `step` that is not above `value`.
pub(super) fn floor_to(value: i64, step: i64) -> i64 {
    value.saturating_sub(value.rem_euclid(step))
}
