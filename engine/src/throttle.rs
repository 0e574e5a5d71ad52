//! Keeps a complaint that every write may cause from flooding the log.

use std::time::Duration;

use parking_lot::Mutex;

const PERIOD: Duration = Duration::from_secs(60);

/// Holds the time of the last complaint.
#[derive(Default)]
pub(crate) struct Throttle(Mutex<Option<Duration>>);

impl Throttle {
    /// True the first time, and then once a minute.
    pub(crate) fn allows(&self, now: Duration) -> bool {
        let mut last = self.0.lock();
        let is_due = last.is_none_or(|last| now.saturating_sub(last) >= PERIOD);
        if is_due {
            *last = Some(now);
        }
        is_due
    }
}
