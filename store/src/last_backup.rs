//! When a store's tables were last backed up.
//!
//! A backup is taken by another process, which may not commit while a server is the writer. So it leaves the time in an
//! object of its own, as seconds since 1970 in decimal.

use std::io;
use std::sync::Arc;
use std::time::Duration;

use bytes::Bytes;
use grainlog_engine::LAST_BACKUP_FILE;
use parking_lot::{Mutex, MutexGuard};

use crate::Bucket;

/// Each look is a request that is paid for.
const LOOK_PERIOD: Duration = Duration::from_secs(60);

/// What this process knows of it.
#[derive(Default)]
pub(crate) struct LastBackup(Arc<Mutex<Known>>);

#[derive(Default)]
struct Known {
    taken_at: Option<u64>,
    next_look: Duration,
}

impl LastBackup {
    pub(crate) fn note(bucket: &dyn Bucket, taken_at: u64) -> io::Result<()> {
        bucket.put(LAST_BACKUP_FILE, taken_at.to_string().into())
    }

    /// Asks again if it is time to, and does not wait for the answer.
    pub(crate) fn taken_at(&self, bucket: &dyn Bucket, now: Duration) -> Option<u64> {
        let mut known = self.0.lock();
        if now >= known.next_look {
            known.next_look = now + LOOK_PERIOD;
            let later = self.0.clone();
            let take = move |outcome: io::Result<Bytes>| {
                if let Some(taken_at) = outcome.ok().and_then(|text| str::from_utf8(&text).ok()?.parse().ok()) {
                    later.lock().taken_at = Some(taken_at);
                }
            };
            // A folder answers before the call returns.
            MutexGuard::unlocked(&mut known, || bucket.start_get(LAST_BACKUP_FILE, None, Box::new(take)));
        }
        known.taken_at
    }
}
