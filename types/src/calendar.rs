//! Days, months and time zones as plain integer arithmetic, cheap enough to run on every row.

use std::cell::Cell;

use chrono::{DateTime, Offset, TimeZone};

use crate::Zone;

/// Unix time has no leap seconds, so this is every day's length in UTC.
pub const SECONDS_PER_DAY: i64 = 86_400;
/// A nanosecond is the finest tick of any time.
pub const NANOS_PER_SECOND: i64 = 1_000_000_000;

/// 0000-01-01 00:00:00 and 9999-12-31 23:59:59: the times that four digits of year can show.
pub const FIRST_SECOND: i64 = -62_167_219_200;
/// See [`FIRST_SECOND`].
pub const LAST_SECOND: i64 = 253_402_300_799;
/// The days of those two times.
pub const FIRST_DAY: i64 = FIRST_SECOND / SECONDS_PER_DAY;
/// See [`FIRST_DAY`].
pub const LAST_DAY: i64 = LAST_SECOND / SECONDS_PER_DAY;

/// In English, from Monday.
pub const WEEKDAY_NAMES: [&str; 7] = ["Monday", "Tuesday", "Wednesday", "Thursday", "Friday", "Saturday", "Sunday"];
/// In English, from January.
pub const MONTH_NAMES: [&str; 12] = [
    "January",
    "February",
    "March",
    "April",
    "May",
    "June",
    "July",
    "August",
    "September",
    "October",
    "November",
    "December",
];

/// `chrono_tz` lists each change of the clocks up to the end of this year, and none after it.
const LAST_LISTED_YEAR: i64 = 2099;

/// The Gregorian calendar repeats every 400 years.
const DAYS_PER_ERA: i64 = 146_097;
/// Eras start on 1 March, which puts each leap day at the end of its year.
const DAYS_FROM_FIRST_ERA_TO_1970: i64 = 719_468;

/// The ticks in one second of a `DateTime64(precision)`.
pub fn ticks_per_second(precision: u8) -> i64 {
    10i64.pow(precision.min(9).into())
}

/// A day of the Gregorian calendar. Months and days count from 1.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct CivilDate {
    /// The year before 1 is 0.
    pub year: i64,
    /// 1 to 12.
    pub month: i64,
    /// 1 to 31.
    pub day: i64,
}

impl CivilDate {
    /// The date that is `days` after 1970-01-01.
    #[inline]
    pub fn from_days(days: i64) -> Self {
        let days = days + DAYS_FROM_FIRST_ERA_TO_1970;
        let day_of_era = days.rem_euclid(DAYS_PER_ERA) as u32;
        let year_of_era = (day_of_era - day_of_era / 1460 + day_of_era / 36_524 - day_of_era / 146_096) / 365;
        let day_of_year = day_of_era - (365 * year_of_era + year_of_era / 4 - year_of_era / 100);
        let months_since_march = (5 * day_of_year + 2) / 153;
        let month = i64::from((months_since_march + 2) % 12 + 1);
        Self {
            year: days.div_euclid(DAYS_PER_ERA) * 400 + i64::from(year_of_era) + i64::from(month <= 2),
            month,
            day: i64::from(day_of_year - (153 * months_since_march + 2) / 5 + 1),
        }
    }

    /// The inverse of [`Self::from_days`]. A day past the end of its month runs on into the next.
    #[inline]
    pub fn to_days(self) -> i64 {
        let year = self.year - i64::from(self.month <= 2);
        let year_of_era = year.rem_euclid(400);
        let day_of_year = (153 * ((self.month + 9) % 12) + 2) / 5 + self.day - 1;
        let day_of_era = 365 * year_of_era + year_of_era / 4 - year_of_era / 100 + day_of_year;
        year.div_euclid(400) * DAYS_PER_ERA + day_of_era - DAYS_FROM_FIRST_ERA_TO_1970
    }
}

/// Converts between instants and a zone's wall clock. Both are counted in seconds from 1970-01-01 00:00:00.
#[derive(Debug)]
pub struct WallClock {
    zone: Zone,
    /// Recent days, each with the offset that held all through it. Neighbouring rows are mostly of one day.
    steady_days: [Cell<Option<(i64, i64)>>; 8],
}

impl WallClock {
    /// Keep one for many rows, as it remembers the offsets that it has looked up.
    pub fn new(zone: Zone) -> Self {
        Self { zone, steady_days: Default::default() }
    }

    /// How many seconds the wall clock is ahead of UTC at `instant`.
    #[inline]
    pub fn offset(&self, instant: i64) -> i64 {
        if self.zone == Zone::UTC { 0 } else { self.zone_offset(instant.clamp(FIRST_SECOND, LAST_SECOND)) }
    }

    /// What the wall clock shows at `instant`.
    #[inline]
    pub fn local(&self, instant: i64) -> i64 {
        instant.saturating_add(self.offset(instant))
    }

    /// When the wall clock shows `local`. As in ClickHouse, a time that comes twice is the first of the two, and one
    /// that is skipped is read with the offset that follows the gap.
    pub fn instant(&self, local: i64) -> i64 {
        let before = self.offset(local - SECONDS_PER_DAY);
        local - if self.offset(local - before) == before { before } else { self.offset(local + SECONDS_PER_DAY) }
    }

    /// The first instant of a day, which is after 00:00 where the clocks skip midnight.
    pub fn start_of_day(&self, days: i64) -> i64 {
        let midnight = days * SECONDS_PER_DAY;
        let instant = self.instant(midnight);
        instant + (midnight - self.local(instant))
    }

    fn zone_offset(&self, instant: i64) -> i64 {
        let day = instant.div_euclid(SECONDS_PER_DAY);
        let slot = &self.steady_days[day as usize % self.steady_days.len()];
        if let Some((known, offset)) = slot.get()
            && known == day
        {
            return offset;
        }
        let offset = self.look_up(day * SECONDS_PER_DAY);
        if offset != self.look_up((day + 1) * SECONDS_PER_DAY - 1) {
            return self.look_up(instant);
        }
        slot.set(Some((day, offset)));
        offset
    }

    fn look_up(&self, instant: i64) -> i64 {
        let time = DateTime::from_timestamp(within_listed_years(instant), 0).unwrap_or_default();
        self.zone.offset_from_utc_datetime(&time.naive_utc()).fix().local_minus_utc().into()
    }
}

/// Clocks change on days such as the last Sunday in March. So a year past the listed ones has the changes of a listed
/// year with the same calendar, and every calendar comes round within 28 years.
fn within_listed_years(instant: i64) -> i64 {
    let year = CivilDate::from_days(instant.div_euclid(SECONDS_PER_DAY)).year;
    if year <= LAST_LISTED_YEAR {
        return instant;
    }
    let new_year = |year| CivilDate { year, month: 1, day: 1 }.to_days();
    let calendar = |year| (new_year(year) % 7, new_year(year + 1) - new_year(year));
    let twin = (LAST_LISTED_YEAR - 27..=LAST_LISTED_YEAR).find(|twin| calendar(*twin) == calendar(year));
    instant - (new_year(year) - new_year(twin.unwrap_or(year))) * SECONDS_PER_DAY
}

#[cfg(test)]
mod tests {
    use chrono::Datelike;

    use super::*;

    #[test]
    fn dates_agree_with_chrono() {
        for days in (FIRST_SECOND / SECONDS_PER_DAY..=LAST_SECOND / SECONDS_PER_DAY).step_by(97) {
            let expected = DateTime::from_timestamp(days * SECONDS_PER_DAY, 0).unwrap();
            let date = CivilDate::from_days(days);
            assert_eq!(
                (date.year, date.month, date.day),
                (expected.year().into(), expected.month().into(), expected.day().into())
            );
            assert_eq!(date.to_days(), days);
        }
    }

    #[test]
    fn remembered_offsets_follow_every_change_of_the_clocks() {
        for zone in [Zone::America__Sao_Paulo, Zone::Australia__Lord_Howe, Zone::Pacific__Apia] {
            let clock = WallClock::new(zone);
            for instant in (1_293_840_000..1_330_000_000).step_by(1799) {
                assert_eq!(clock.offset(instant), clock.look_up(instant));
                assert_eq!(clock.local(clock.instant(clock.local(instant))), clock.local(instant));
            }
        }
    }

    #[test]
    fn a_day_without_a_midnight_starts_at_one() {
        let clock = WallClock::new(Zone::America__Sao_Paulo);
        let day = CivilDate { year: 2018, month: 11, day: 4 }.to_days();
        assert_eq!(clock.local(clock.start_of_day(day)), day * SECONDS_PER_DAY + 3600);
    }
}
