//! A spelling of times that the user gives.

use std::iter::once;
use std::str::FromStr;

use chrono::format::{Item, Numeric, Parsed, StrftimeItems, parse_and_remainder};
use chrono::{Datelike, NaiveTime, Timelike};

use super::Dialect;
use super::cursor::Cursor;
use super::stamp::{ClockReading, Stamp, TimeOfYear};
use crate::calendar::{NANOS_PER_SECOND, WallClock};

/// A `strptime` format, such as `%d/%m/%Y %H:%M:%S`.
#[derive(Clone, Debug)]
pub struct TimePattern(Vec<Item<'static>>);

impl FromStr for TimePattern {
    type Err = &'static str;

    fn from_str(text: &str) -> Result<Self, Self::Err> {
        let items = StrftimeItems::new(text).parse_to_owned().ok().filter(|_| text.contains('%'));
        items.map(Self).ok_or("it is not a strptime format, such as '%d/%m/%Y %H:%M:%S'")
    }
}

impl TimePattern {
    /// The time with which `text` starts, and its length. `zone` applies where the text gives no offset.
    pub fn read(&self, text: &str, zone: &WallClock) -> Option<(Stamp, usize)> {
        let mut parsed = Parsed::new();
        let mut rest = text;
        for item in &self.0 {
            rest = match item {
                // chrono reads `%f` as a count of nanoseconds, where everyone else means a fraction.
                Item::Numeric(Numeric::Nanosecond, _) => {
                    let mut cursor = Cursor(rest.as_bytes());
                    parsed.set_nanosecond(cursor.nanos()?.into()).ok()?;
                    &rest[rest.len() - cursor.0.len()..]
                }
                _ => parse_and_remainder(&mut parsed, rest, once(item)).ok()?,
            };
        }
        Some((stamp(&parsed, zone)?, text.len() - rest.len()))
    }
}

fn stamp(parsed: &Parsed, zone: &WallClock) -> Option<Stamp> {
    if let Some(seconds) = parsed.timestamp() {
        let nanos = seconds.checked_mul(NANOS_PER_SECOND)?.checked_add(parsed.nanosecond().unwrap_or(0).into())?;
        return Some(Stamp::Instant(nanos));
    }
    let (year, month, day) = match parsed.to_naive_date() {
        Ok(date) => (Some(date.year().into()), date.month(), date.day()),
        Err(_) => {
            let year = parsed
                .year()
                .map(i64::from)
                .or(parsed.year_mod_100().map(|short| Dialect::Log.full_year(short.into())));
            (year, parsed.month()?, parsed.day()?)
        }
    };
    let time = if parsed.hour_mod_12().is_none() { NaiveTime::MIN } else { parsed.to_naive_time().ok()? };
    let clock = ClockReading {
        second_of_day: time.num_seconds_from_midnight(),
        nanos: time.nanosecond(),
        offset: parsed.offset(),
    };
    TimeOfYear { month: month as u8, day: day as u8, clock }.stamp(year, zone)
}
