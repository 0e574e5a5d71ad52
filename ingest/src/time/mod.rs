//! The ways in which logs spell a time.

mod cursor;
mod epoch;
mod layouts;
mod pattern;
mod timeline;

use grainlog_types::Zone;
use grainlog_types::calendar::{CivilDate, NANOS_PER_SECOND, SECONDS_PER_DAY, WallClock};
use serde::{Deserialize, Serialize};

pub(crate) use self::epoch::{is_remote_epoch, recent_epoch_at};
pub use self::pattern::TimePattern;
pub use self::timeline::{Timeline, YearSurvey};

/// What the input does not say about its times.
#[derive(Clone, Debug, Default)]
pub struct TimeOptions {
    /// For times with no offset. The default is UTC.
    pub zone: Option<Zone>,
    /// The key that holds the time, in place of the usual ones.
    pub field: Option<String>,
    /// How times are spelled, in place of the known ways.
    pub pattern: Option<TimePattern>,
}

/// Who hands records in, which bears on what their keys mean and on what may be refused.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Sender {
    /// Someone who imports a file, and can run the command again with other flags.
    Person,
    /// It adds a time of its own to an application's keys, and drops a batch that is refused.
    Shipper,
    /// A shipper whose own time is `@timestamp`.
    ElasticShipper,
}

/// The order of a date such as `01/02/2026`.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum DateOrder {
    DayFirst,
    MonthFirst,
}

/// As much of a row's time as its own text tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Stamp {
    Unknown,
    /// Nanoseconds since 1970.
    Instant(i64),
    Yearless(TimeOfYear),
    /// The first two numbers of a date that has its day and its month in an unknown order.
    UnclearOrder(u8, u8),
    /// A date such as `01/02/03`.
    UnclearYear,
}

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct TimeOfYear {
    month: u8,
    day: u8,
    second_of_day: u32,
    nanos: u32,
    /// Seconds ahead of UTC, if stated.
    offset: Option<i32>,
}

impl Stamp {
    #[inline]
    pub(crate) fn instant(self) -> Option<i64> {
        match self {
            Self::Instant(nanos) => Some(nanos),
            _ => None,
        }
    }

    pub(crate) fn is_ambiguous(self) -> bool {
        matches!(self, Self::UnclearOrder(..) | Self::UnclearYear)
    }
}

impl TimeOfYear {
    fn exists_in(self, year: i64) -> bool {
        let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let days = match self.month {
            2 => 28 + u8::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => 0,
        };
        (1..=days).contains(&self.day)
    }

    /// Nanoseconds since 1970, if they fit.
    fn in_year(self, year: i64, clock: &WallClock) -> Option<i64> {
        let days = CivilDate { year, month: self.month.into(), day: self.day.into() }.to_days();
        let local = days * SECONDS_PER_DAY + i64::from(self.second_of_day);
        let seconds = self.offset.map_or_else(|| clock.instant(local), |offset| local - i64::from(offset));
        seconds.checked_mul(NANOS_PER_SECOND)?.checked_add(self.nanos.into())
    }

    /// `None` if there is no such date.
    fn stamp(self, year: Option<i64>, clock: &WallClock) -> Option<Stamp> {
        const A_LEAP_YEAR: i64 = 2000;
        if !self.exists_in(year.unwrap_or(A_LEAP_YEAR)) {
            return None;
        }
        year.map_or(Some(Stamp::Yearless(self)), |year| self.in_year(year, clock).map(Stamp::Instant))
    }
}

/// As POSIX reads a year of two digits.
fn full_year(short: i64) -> i64 {
    short + if short < 69 { 2000 } else { 1900 }
}

pub(crate) struct TimeReader<'a> {
    options: &'a TimeOptions,
    order: Option<DateOrder>,
    clock: WallClock,
    pub(crate) sender: Sender,
}

impl<'a> TimeReader<'a> {
    pub(crate) fn new(options: &'a TimeOptions, order: Option<DateOrder>) -> Self {
        Self { options, order, clock: WallClock::new(options.zone.unwrap_or(Zone::UTC)), sender: Sender::Person }
    }

    pub(crate) fn for_sender(self, sender: Sender) -> Self {
        Self { sender, ..self }
    }

    #[inline]
    pub(crate) fn field(&self) -> Option<&str> {
        self.options.field.as_deref()
    }

    /// The date and time with which `text` starts, and their length.
    pub(crate) fn prefix(&self, text: &str) -> Option<(Stamp, usize)> {
        match &self.options.pattern {
            Some(pattern) => pattern.read(text, &self.clock),
            None => {
                let found = layouts::read(text, self.order).filter(|found| found.has_clock)?;
                Some((found.stamp(&self.clock)?, found.length))
            }
        }
    }

    /// A value that is a time, a date or a count since 1970, and nothing else.
    pub(crate) fn whole(&self, text: &str) -> Option<Stamp> {
        let text = text.trim_ascii();
        if let Some(pattern) = &self.options.pattern {
            return pattern.read(text, &self.clock).filter(|(_, length)| *length == text.len()).map(|(stamp, _)| stamp);
        }
        let calendar = layouts::read(text, self.order).filter(|found| {
            let rest = &text[found.length..];
            // Go and Java add the zone's name after its offset. A name such as IST alone has several meanings.
            let is_zone_name = || rest.trim_start().bytes().all(|byte| byte.is_ascii_uppercase());
            rest.is_empty()
                || (found.has_offset() && rest.starts_with([' ', '[']))
                || (self.options.zone.is_some() && is_zone_name())
        });
        calendar.and_then(|found| found.stamp(&self.clock)).or_else(|| epoch::read(text).map(Stamp::Instant))
    }
}
