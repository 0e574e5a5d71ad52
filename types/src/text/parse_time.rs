//! Reading dates and times: ISO 8601 and its near cousins, or a Unix time. A date that does not exist is refused.

mod free_form;

use std::ops::RangeInclusive;

use crate::Zone;
use crate::calendar::{CivilDate, NANOS_PER_SECOND, SECONDS_PER_DAY, WallClock, ticks_per_second};

/// Nanoseconds since 1970. `zone` applies where the text gives no offset of its own.
pub fn parse_instant(text: &str, zone: Zone) -> Option<i128> {
    Some(Written::parse(text)?.instant(zone))
}

/// As [`parse_instant`], and also names of months and the other forms that people write.
pub fn parse_best_effort(text: &str, zone: Zone) -> Option<i128> {
    Some(Written::parse_any(text)?.instant(zone))
}

/// As [`parse_best_effort`], unless the text leaves its year open, or which of two numbers is the month.
pub fn parse_without_guessing(text: &str, zone: Zone) -> Option<i128> {
    let written = Written::parse_any(text).filter(|written| !written.is_guess);
    Some(written.or_else(|| Written::parse(text))?.instant(zone))
}

/// The ticks of a `DateTime64(precision)`, with finer digits dropped. `None` also if they do not fit.
pub fn parse_date_time(text: &str, precision: u8, zone: Zone) -> Option<i64> {
    parse_instant(text, zone)?.div_euclid((NANOS_PER_SECOND / ticks_per_second(precision)).into()).try_into().ok()
}

/// The day as written, whatever time follows it, in days since 1970.
pub fn parse_date(text: &str) -> Option<i64> {
    Some(Written::parse(text)?.local.div_euclid(SECONDS_PER_DAY))
}

#[derive(Default)]
struct Written {
    local: i64,
    nanos: i64,
    offset: Option<i64>,
    /// Whether the text could as well mean another day.
    is_guess: bool,
}

impl Written {
    fn parse(text: &str) -> Option<Self> {
        let mut cursor = Cursor(text.trim_ascii().as_bytes());
        let written = match cursor.leading_digits() {
            4 | 8 | 14 => cursor.calendar_time()?,
            0 if cursor.skip(b"-") => cursor.unix_time()?.negated(),
            _ => cursor.unix_time()?,
        };
        cursor.0.is_empty().then_some(written)
    }

    fn parse_any(text: &str) -> Option<Self> {
        let text = text.trim_ascii();
        // As a Unix time, `202603` would be in 1970, which nobody means.
        let is_short_number = text.len() < 8 && text.bytes().all(|byte| byte.is_ascii_digit());
        if is_short_number { None } else { Self::parse(text) }.or_else(|| free_form::parse(text))
    }

    fn negated(self) -> Self {
        Self {
            local: -self.local - i64::from(self.nanos > 0),
            nanos: (-self.nanos).rem_euclid(NANOS_PER_SECOND),
            ..self
        }
    }

    fn instant(self, zone: Zone) -> i128 {
        let Self { local, nanos, offset, .. } = self;
        let seconds = offset.map_or_else(|| WallClock::new(zone).instant(local), |offset| local - offset);
        i128::from(seconds) * i128::from(NANOS_PER_SECOND) + i128::from(nanos)
    }
}

/// The seconds from 1970 to the start of a day, if there is such a day.
fn midnight(date: CivilDate) -> Option<i64> {
    let days = date.to_days();
    (CivilDate::from_days(days) == date).then_some(days * SECONDS_PER_DAY)
}

struct Cursor<'a>(&'a [u8]);

impl Cursor<'_> {
    fn calendar_time(&mut self) -> Option<Written> {
        let year = self.number(4..=4)?;
        let month = self.field(b"-/.").filter(|month| (1..=12).contains(month))?;
        let date = CivilDate { year, month, day: self.field(b"-/.")? };
        let mut written = Written { local: midnight(date)?, ..Written::default() };
        if !self.0.is_empty() {
            let hour = self.field(b" Tt").filter(|hour| *hour < 24)?;
            let minute = self.field(b":").filter(|minute| *minute < 60)?;
            let has_second = self.0.starts_with(b":") || self.leading_digits() > 0;
            // 60 is a leap second.
            let second = if has_second { self.field(b":").filter(|second| *second <= 60)? } else { 0 };
            written.local += hour * 3600 + minute * 60 + second;
            written.nanos = if has_second { self.fraction()? } else { 0 };
            self.skip(b" ");
            if !self.0.is_empty() {
                written.offset = Some(self.offset()?);
            }
        }
        Some(written)
    }

    /// The number of digits tells seconds from milli-, micro- and nanoseconds.
    fn unix_time(&mut self) -> Option<Written> {
        let (local, nanos) = match self.leading_digits() {
            5..=10 => (self.number(5..=10)?, self.fraction()?),
            13 | 16 | 19 => (self.number(10..=10)?, self.nanos()?),
            _ => return None,
        };
        Some(Written { local, nanos, offset: Some(0), is_guess: false })
    }

    fn offset(&mut self) -> Option<i64> {
        if matches!(self.0, b"Z" | b"z" | b"UTC" | b"GMT") {
            self.0 = &[];
            return Some(0);
        }
        let sign = if self.skip(b"-") { -1 } else { self.skip(b"+").then_some(1)? };
        let hours = self.number(2..=2).filter(|hours| *hours < 24)?;
        let minutes = if self.0.is_empty() { 0 } else { self.field(b":").filter(|minutes| *minutes < 60)? };
        Some(sign * (hours * 3600 + minutes * 60))
    }

    fn fraction(&mut self) -> Option<i64> {
        if self.skip(b".,") { self.nanos() } else { Some(0) }
    }

    /// Reads the digits after a decimal point.
    fn nanos(&mut self) -> Option<i64> {
        let digits = self.leading_digits().min(9);
        let nanos = self.number(1..=9)? * ticks_per_second(9 - digits as u8);
        self.0 = &self.0[self.leading_digits()..];
        Some(nanos)
    }

    /// One or two digits after a separator, or exactly two without one.
    fn field(&mut self, separators: &[u8]) -> Option<i64> {
        if self.skip(separators) { self.number(1..=2) } else { self.number(2..=2) }
    }

    fn number(&mut self, digits: RangeInclusive<usize>) -> Option<i64> {
        let (number, rest) = self.0.split_at(self.leading_digits().min(*digits.end()));
        self.0 = rest;
        digits.contains(&number.len()).then(|| number.iter().fold(0, |n, digit| n * 10 + i64::from(digit - b'0')))
    }

    fn leading_digits(&self) -> usize {
        self.0.iter().take_while(|byte| byte.is_ascii_digit()).count()
    }

    fn skip(&mut self, any_of: &[u8]) -> bool {
        let found = self.0.first().is_some_and(|byte| any_of.contains(byte));
        self.0 = &self.0[usize::from(found)..];
        found
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn spellings_of_one_instant_agree() {
        for text in [
            "2023-11-15 07:13:20.5",
            " 2023/11/15 7:13:20,500 ",
            "2023-11-14T22:13:20.5000009999999Z",
            "2023-11-14 22:13:20.5 UTC",
            "2023-11-14T16:43:20.5-05:30",
            "20231115T001320.5+0200",
            "1700000000.5",
            "1700000000500",
            "1700000000500000000",
        ] {
            assert_eq!(parse_date_time(text, 3, Zone::Asia__Tokyo), Some(1_700_000_000_500), "{text}");
        }
        assert_eq!(parse_date_time("1969-12-31 23:59:59.55", 1, Zone::UTC), Some(-5));
        assert_eq!(parse_date_time("-86400.25", 3, Zone::UTC), Some(-86_400_250));
    }

    #[test]
    fn what_is_no_time_is_refused() {
        for text in ["", "12", "2024", "2023-02-29", "2024-13-01", "2024-01-01 25:00", "2024-01-01 10:00 x", "é"] {
            assert_eq!(parse_instant(text, Zone::UTC), None, "{text}");
        }
        assert_eq!(parse_date_time("2400-01-01", 9, Zone::UTC), None);
    }

    #[test]
    fn a_date_is_the_day_as_written() {
        let dates = ["1970-1-2", "19700102", "1970-01-02T23:00:00-05:00", "1960-01-01", "2200-01-01"];
        assert_eq!(dates.map(|text| parse_date(text).unwrap()), [1, 1, 1, -3653, 84_006]);
    }
}
