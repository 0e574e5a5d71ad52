//! What a row's time takes from the rows around it: a missing year, or all of it.

use grainlog_types::Zone;
use grainlog_types::calendar::{CivilDate, NANOS_PER_SECOND, SECONDS_PER_DAY, WallClock};
use grainlog_types::text::{Stamp, TimeOfYear};

use crate::Records;
use crate::time::TimeOptions;

/// Days are counted as if each month had 31.
const DAYS_PER_YEAR: i32 = 12 * 31;
/// A date up to this far before the last one is a line out of order. Further back, it is in the next year.
const MAX_DAYS_BACK: i32 = 93;
/// The same across New Year, where the other reading is a log that was silent for most of a year.
const MAX_DAYS_BACK_OVER_NEW_YEAR: i32 = 31;

/// Completes the times of one source's rows, which it must see in order.
pub struct Timeline {
    clock: WallClock,
    /// `None` if each row's year is judged alone.
    years: Option<YearCounter>,
    previous: Option<i64>,
}

/// Counts the New Years in a file whose dates have no year, so that the years can be reckoned back from its end.
#[derive(Default)]
pub struct YearSurvey(YearCounter);

#[derive(Clone, Copy, Default)]
struct YearCounter {
    year: i64,
    last: Option<TimeOfYear>,
}

impl YearCounter {
    fn advance(&mut self, time: TimeOfYear) -> i64 {
        let day = |time: TimeOfYear| i32::from(time.month) * 31 + i32::from(time.day);
        let step = self.last.replace(time).map_or(0, |last| day(time) - day(last));
        self.year += i64::from(step < -MAX_DAYS_BACK) - i64::from(step >= DAYS_PER_YEAR - MAX_DAYS_BACK_OVER_NEW_YEAR);
        self.year
    }
}

impl YearSurvey {
    /// Takes note of the next records of the file.
    pub fn observe(&mut self, records: &mut Records) {
        for stamp in records.stamps() {
            if let Stamp::Yearless(time) = *stamp {
                self.0.advance(time);
            }
        }
    }
}

impl Timeline {
    /// Until [`Self::reckon_years`] is called, each row's year is judged alone.
    pub fn new(options: &TimeOptions) -> Self {
        Self { clock: WallClock::new(options.zone.unwrap_or(Zone::UTC)), years: None, previous: None }
    }

    /// For the rows that `survey` saw, of a file that was last changed at `modified`, in nanoseconds since 1970.
    pub fn reckon_years(&mut self, YearSurvey(end): YearSurvey, modified: i64) {
        let first_year = end.last.map(|last| self.latest_year(last, modified) - end.year);
        self.years = first_year.map(|year| YearCounter { year, last: None });
    }

    /// Gives each date that has no year its year.
    pub fn add_years(&mut self, records: &mut Records, now: i64) {
        for stamp in records.stamps() {
            if let Stamp::Yearless(time) = *stamp {
                let counted = self.years.as_mut().map(|years| years.advance(time));
                let year = counted.unwrap_or_else(|| self.latest_year(time, now));
                *stamp = time.in_year(year, &self.clock).map_or(Stamp::Unknown, Stamp::Instant);
            }
        }
    }

    /// Gives each row that has no time that of the row before it, or else `now`. Returns how many there were.
    pub fn fill_gaps(&mut self, records: &mut Records, now: i64) -> usize {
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

    /// The latest year that puts `time` at most a day after `reference`. The day allows for clocks and zones.
    fn latest_year(&self, time: TimeOfYear, reference: i64) -> i64 {
        let limit = reference.saturating_add(SECONDS_PER_DAY * NANOS_PER_SECOND);
        let next_year = CivilDate::from_days(limit / NANOS_PER_SECOND / SECONDS_PER_DAY).year + 1;
        let fits = |&year: &i64| time.exists_in(year) && time.in_year(year, &self.clock).is_some_and(|at| at <= limit);
        // 29 February may lie eight years back.
        (next_year - 9..=next_year).rev().find(fits).unwrap_or(next_year - 1)
    }
}
