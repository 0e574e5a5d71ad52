//! When a store's tables were last backed up.
//!
//! A backup is taken by another process, which may not commit while a server is the writer. So it leaves the time in an
//! object of its own, as seconds since 1970 in decimal.

use std::io;
use std::time::Duration;

use bytes::Bytes;
use grainlog_engine::{LAST_BACKUP_FILE, Result};
use parking_lot::MutexGuard;

use crate::Store;

/// Each look is a request that is paid for.
const LOOK_PERIOD: Duration = Duration::from_secs(60);

#[derive(Default)]
pub(crate) struct LastBackup {
    taken_at: Option<u64>,
    next_look: Duration,
}

impl Store {
    /// `taken_at` is in seconds since 1970.
    pub fn note_backup(&self, taken_at: u64) -> Result<()> {
        self.bucket.put(LAST_BACKUP_FILE, taken_at.to_string().into()).map_err(self.error("write"))
    }

    /// The latest time of [`Self::note_backup`] that this process has seen. It never waits for the store: once a minute
    /// a call asks again, and later calls have the answer.
    pub fn last_backup(&self) -> Option<u64> {
        let (now, known) = (self.clock.elapsed(), self.last_backup.clone());
        let mut last = self.last_backup.lock();
        if now >= last.next_look {
            last.next_look = now + LOOK_PERIOD;
            let take = move |outcome: io::Result<Bytes>| {
                if let Some(taken_at) = outcome.ok().and_then(|text| str::from_utf8(&text).ok()?.parse().ok()) {
                    known.lock().taken_at = Some(taken_at);
                }
            };
            // A folder answers before this returns.
            MutexGuard::unlocked(&mut last, || self.bucket.start_get(LAST_BACKUP_FILE, None, Box::new(take)));
        }
        last.taken_at
    }
}
