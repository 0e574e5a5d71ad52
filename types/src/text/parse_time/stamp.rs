//! What a text says of a time, and the instant that this comes to.

use crate::Zone;
use crate::calendar::{CivilDate, NANOS_PER_SECOND, SECONDS_PER_DAY, WallClock};

const A_LEAP_YEAR: i64 = 2000;

/// As much of a row's time as its own text tells.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Stamp {
    /// The row states no time.
    Unknown,
    /// Nanoseconds since 1970.
    Instant(i64),
    /// The year must come from elsewhere, as in syslog.
    Yearless(TimeOfYear),
    /// So must the day.
    Dateless(TimeOfDay),
    /// The first two numbers of a date that has its day and its month in an unknown order.
    UnclearOrder(u8, u8),
    /// A date such as `01/02/03`.
    UnclearYear,
}

impl Stamp {
    /// Nanoseconds since 1970, if the text told all that they need.
    #[inline]
    pub fn instant(self) -> Option<i64> {
        match self {
            Self::Instant(nanos) => Some(nanos),
            _ => None,
        }
    }

    /// About how many nanoseconds lie between two times of one log, if both tell enough.
    pub fn distance(self, other: Self) -> Option<u64> {
        let nanos = |stamp| match stamp {
            Self::Instant(nanos) => Some(nanos),
            Self::Yearless(time) => time.in_year(A_LEAP_YEAR, &WallClock::new(Zone::UTC)),
            Self::Dateless(time) => time.on_day(0, &WallClock::new(Zone::UTC)),
            Self::Unknown | Self::UnclearOrder(..) | Self::UnclearYear => None,
        };
        Some(nanos(self)?.abs_diff(nanos(other)?))
    }

    /// Whether the text could mean several days of a year.
    #[inline]
    pub fn is_ambiguous(self) -> bool {
        matches!(self, Self::UnclearOrder(..) | Self::UnclearYear)
    }
}

/// A time less its date.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeOfDay(pub(super) ClockReading);

impl TimeOfDay {
    /// Since midnight.
    pub fn seconds(self) -> i64 {
        self.0.second_of_day.into()
    }

    /// Nanoseconds since 1970, on a day that is counted from then. `zone` applies where the text gave no offset.
    pub fn on_day(self, day: i64, zone: &WallClock) -> Option<i64> {
        let CivilDate { year, month, day } = CivilDate::from_days(day);
        TimeOfYear { month: month as u8, day: day as u8, clock: self.0 }.in_year(year, zone)
    }
}

/// A time less its year.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct TimeOfYear {
    /// From 1.
    pub month: u8,
    /// From 1.
    pub day: u8,
    pub(super) clock: ClockReading,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ClockReading {
    pub(super) second_of_day: u32,
    pub(super) nanos: u32,
    /// Seconds ahead of UTC, if stated.
    pub(super) offset: Option<i32>,
}

/// A time on a day that exists.
pub(super) struct FullTime {
    pub(super) year: i64,
    pub(super) time: TimeOfYear,
}

impl FullTime {
    pub(super) fn new(year: i64, month: u32, day: u32, clock: ClockReading) -> Option<Self> {
        let time = TimeOfYear { month: month.try_into().ok()?, day: day.try_into().ok()?, clock };
        time.exists_in(year).then_some(Self { year, time })
    }
}

impl TimeOfYear {
    /// Whether that year has such a day.
    #[inline]
    pub fn exists_in(self, year: i64) -> bool {
        let is_leap = year % 4 == 0 && (year % 100 != 0 || year % 400 == 0);
        let days = match self.month {
            2 => 28 + u8::from(is_leap),
            4 | 6 | 9 | 11 => 30,
            1..=12 => 31,
            _ => 0,
        };
        (1..=days).contains(&self.day)
    }

    /// Nanoseconds since 1970, if they fit. `zone` applies where the text gave no offset.
    #[inline]
    pub fn in_year(self, year: i64, zone: &WallClock) -> Option<i64> {
        self.seconds_since_1970(year, zone).checked_mul(NANOS_PER_SECOND)?.checked_add(self.clock.nanos.into())
    }

    /// The seconds since 1970 on the writer's own wall clock.
    #[inline]
    pub(super) fn local_seconds(self, year: i64) -> i64 {
        let days = CivilDate { year, month: self.month.into(), day: self.day.into() }.to_days();
        days * SECONDS_PER_DAY + i64::from(self.clock.second_of_day)
    }

    #[inline]
    pub(super) fn seconds_since_1970(self, year: i64, zone: &WallClock) -> i64 {
        let local = self.local_seconds(year);
        self.clock.offset.map_or_else(|| zone.instant(local), |offset| local - i64::from(offset))
    }

    /// `None` if there is no such date.
    #[inline]
    pub(super) fn stamp(self, year: Option<i64>, zone: &WallClock) -> Option<Stamp> {
        if !self.exists_in(year.unwrap_or(A_LEAP_YEAR)) {
            return None;
        }
        year.map_or(Some(Stamp::Yearless(self)), |year| self.in_year(year, zone).map(Stamp::Instant))
    }
}
