//! What a row's time takes from the rows around it: a missing year or day, or all of it.

use grainlog_types::Zone;
use grainlog_types::calendar::{CivilDate, NANOS_PER_SECOND, SECONDS_PER_DAY, WallClock};
use grainlog_types::text::{Stamp, TimeOfDay, TimeOfYear};

use crate::Records;
use crate::time::TimeOptions;

/// Days are counted as if each month had 31.
const DAYS_PER_YEAR: i32 = 12 * 31;
/// A date up to this far before the last one is a line out of order. Further back, it is in the next year.
const MAX_DAYS_BACK: i32 = 93;
/// The same across New Year, where the other reading is a log that was silent for most of a year. A longer step in
/// either direction may be a wrong clock.
const MAX_DAYS_OF_STEP: i32 = 31;
/// Dates that have gone on for longer than this after such a step are taken to be right.
const MAX_STRAY_DAYS: i32 = 2;
/// How far a line's time may lie after its file's last change. For a year, this allows for zones.
const SLACK_OF_YEAR: i64 = SECONDS_PER_DAY * NANOS_PER_SECOND;
const SLACK_OF_DAY: i64 = 300 * NANOS_PER_SECOND;

/// Completes the times of one source's rows, which it must see in order.
pub struct Timeline {
    clock: WallClock,
    /// `None` if each row's year is judged alone.
    years: Option<YearCounter>,
    /// `None` if a time of day alone tells nothing.
    days: Option<DayCounter>,
    previous: Option<i64>,
}

/// Counts the New Years and midnights in a file whose times lack a year or a day, so that those can be reckoned back
/// from its end.
#[derive(Default)]
pub struct DateSurvey {
    years: YearCounter,
    days: DayCounter,
}

#[derive(Clone, Copy, Default)]
struct YearCounter {
    year: i64,
    last: Option<TimeOfYear>,
    /// Set while the dates may be those of a clock that is wrong, as after a boot.
    stray: Option<Stray>,
}

#[derive(Clone, Copy)]
struct Stray {
    /// The year and the date before the step.
    left: (i64, TimeOfYear),
    first: TimeOfYear,
}

#[derive(Clone, Copy, Default)]
struct DayCounter {
    day: i64,
    last: Option<TimeOfDay>,
}

/// From one date to the next: the New Years that lie between them, and the days.
fn step(from: TimeOfYear, to: TimeOfYear) -> (i64, i32) {
    let day = |time: TimeOfYear| i32::from(time.month) * 31 + i32::from(time.day);
    let days = day(to) - day(from);
    let years = i32::from(days < -MAX_DAYS_BACK) - i32::from(days >= DAYS_PER_YEAR - MAX_DAYS_OF_STEP);
    (years.into(), (days + years * DAYS_PER_YEAR).abs())
}

impl YearCounter {
    fn advance(&mut self, time: TimeOfYear) -> i64 {
        let mut last = self.last.replace(time).unwrap_or(time);
        match self.stray {
            Some(Stray { left: (year, left), .. }) if step(left, time).1 <= MAX_DAYS_OF_STEP => {
                (self.year, last, self.stray) = (year, left, None);
            }
            Some(Stray { first, .. }) if step(first, time).1 > MAX_STRAY_DAYS => self.stray = None,
            _ => {}
        }
        let (years, days) = step(last, time);
        if days > MAX_DAYS_OF_STEP {
            self.stray = Some(Stray { left: (self.year, last), first: time });
        }
        self.year += years;
        self.year
    }
}

impl DayCounter {
    fn advance(&mut self, time: TimeOfDay) -> i64 {
        let back = self.last.replace(time).map_or(0, |last| last.seconds() - time.seconds());
        // Lines of several threads are a little out of order, and may be so around midnight too.
        self.day += i64::from(back > SECONDS_PER_DAY / 12) - i64::from(back < 60 - SECONDS_PER_DAY);
        self.day
    }
}

impl DateSurvey {
    /// Takes note of the next records of the file.
    pub fn observe(&mut self, records: &mut Records) {
        for stamp in records.stamps() {
            match *stamp {
                Stamp::Yearless(time) => _ = self.years.advance(time),
                Stamp::Dateless(time) => _ = self.days.advance(time),
                _ => {}
            }
        }
    }
}

impl Timeline {
    /// Until [`Self::reckon_dates`] is called, each row's year is judged alone, and a time of day alone tells nothing.
    pub fn new(options: &TimeOptions) -> Self {
        Self { clock: WallClock::new(options.zone.unwrap_or(Zone::UTC)), years: None, days: None, previous: None }
    }

    /// For the rows that `survey` saw, of a file that was last changed at `modified`, in nanoseconds since 1970.
    pub fn reckon_dates(&mut self, DateSurvey { years, days }: DateSurvey, modified: i64) {
        let end = years.stray.map(|stray| stray.left).or(years.last.map(|last| (years.year, last)));
        let first_year = end.map(|(year, last)| self.latest_year(last, modified) - year);
        self.years = first_year.map(|year| YearCounter { year, ..YearCounter::default() });

        let (limit, today) = (modified.saturating_add(SLACK_OF_DAY), modified / NANOS_PER_SECOND / SECONDS_PER_DAY);
        let fits = |last: TimeOfDay, day| last.on_day(day, &self.clock).is_some_and(|at| at <= limit);
        let last_day = days.last.and_then(|last| (today - 2..=today + 1).rev().find(|&day| fits(last, day)));
        self.days = last_day.map(|day| DayCounter { day: day - days.day, last: None });
    }

    /// Gives each time that lacks a year or a day what it lacks. Returns how many were given a day.
    pub fn complete_dates(&mut self, records: &mut Records, now: i64) -> usize {
        let mut given_days = 0;
        for stamp in records.stamps() {
            let instant = match *stamp {
                Stamp::Yearless(time) => {
                    // A stray date must not become the newest row.
                    let latest = || self.latest_year(time, now);
                    let year = match self.years {
                        Some(mut years) => {
                            let counted = years.advance(time);
                            let year = if years.stray.is_some() { counted.min(latest()) } else { counted };
                            self.years = Some(years);
                            year
                        }
                        None => latest(),
                    };
                    time.in_year(year, &self.clock)
                }
                Stamp::Dateless(time) => {
                    given_days += usize::from(self.days.is_some());
                    self.days.as_mut().and_then(|days| time.on_day(days.advance(time), &self.clock))
                }
                _ => continue,
            };
            *stamp = instant.map_or(Stamp::Unknown, Stamp::Instant);
        }
        given_days
    }

    /// Gives each row that has no time that of the row before it, or else of the row after it, as for a banner, or else
    /// `now`. Returns how many there were.
    pub fn fill_gaps(&mut self, records: &mut Records, now: i64) -> usize {
        self.previous = self.previous.or_else(|| records.stamps().find_map(|stamp| stamp.instant()));
        let mut gaps = 0;
        for stamp in records.stamps() {
            if let Some(time) = stamp.instant() {
                self.previous = Some(time);
            } else {
                *stamp = Stamp::Instant(self.previous.unwrap_or(now));
                gaps += 1;
            }
        }
        gaps
    }

    /// The latest year that does not put `time` after `reference`.
    fn latest_year(&self, time: TimeOfYear, reference: i64) -> i64 {
        let limit = reference.saturating_add(SLACK_OF_YEAR);
        let next_year = CivilDate::from_days(limit / NANOS_PER_SECOND / SECONDS_PER_DAY).year + 1;
        let fits = |&year: &i64| time.exists_in(year) && time.in_year(year, &self.clock).is_some_and(|at| at <= limit);
        // 29 February may lie eight years back.
        (next_year - 9..=next_year).rev().find(fits).unwrap_or(next_year - 1)
    }
}
