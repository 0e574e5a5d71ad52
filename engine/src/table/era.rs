//! How far a row's time is from the present, which decides whether its partition may have parts of its own.

use std::time::Duration;

use grainlog_types::calendar::SECONDS_PER_DAY;

use crate::part::{MIXED_FUTURE, MIXED_PAST};

const YEAR_2000: i64 = 946_684_800;
const RECENT_DAYS: i64 = 31;
/// A partition in the past with this many rows is real logs, loaded late.
pub(super) const SUBSTANTIAL_ROWS: usize = 1024;

/// How far a time is from the present.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Era {
    Ancient,
    Past,
    /// The last month, and the next day: a sender in another zone may be that far ahead.
    Present,
    Future,
}

impl Era {
    pub(super) fn of(seconds: i64, now: Duration) -> Self {
        match seconds.saturating_sub(now.as_secs() as i64) {
            ahead if ahead > SECONDS_PER_DAY => Self::Future,
            ahead if ahead >= -RECENT_DAYS * SECONDS_PER_DAY => Self::Present,
            _ if seconds < YEAR_2000 => Self::Ancient,
            _ => Self::Past,
        }
    }

    /// The era of a partition that may come of a wrong clock, and so counts against that era's allowance. `None` for
    /// one of the present, or one of the past with enough rows to be real.
    pub(super) fn of_doubtful(seconds: i64, rows: usize, now: Duration) -> Option<Self> {
        Some(Self::of(seconds, now))
            .filter(|&era| era != Self::Present && (era != Self::Past || rows < SUBSTANTIAL_ROWS))
    }

    /// How many doubtful partitions of this era a table may have before further ones are mixed.
    pub(super) fn allowance(self) -> usize {
        // More than a year of a quiet service's days.
        if self == Self::Past { 400 } else { 40 }
    }

    pub(super) fn mixed_key(self) -> &'static [u8] {
        if self == Self::Future { MIXED_FUTURE } else { MIXED_PAST }
    }
}
