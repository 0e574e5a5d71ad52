//! The disk's free space, which all tables share: the room that is kept back, and whether it has run out.
//!
//! Two reserves keep a full disk from being a dead end:
//!
//! | reserve | lets a full disk | size | is spent by |
//! | --- | --- | --- | --- |
//! | [`FlushReserve`] | turn the logs into parts | grows with each write, which is refused if it cannot | any flush or drop |
//! | [`DropReserve`] | drop data | fixed | only a manifest or a catalog that adds nothing |
//!
//! They are apart because a flush may use up all of its reserve, and with no logs there is none. A drop must still work.

mod drop_reserve;
mod flush_reserve;

use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::time::Duration;

use parking_lot::Mutex;

pub(crate) use self::drop_reserve::{DROP_RESERVE_FILE, DropReserve};
pub(crate) use self::flush_reserve::{Claim, FLUSH_RESERVE_FILE, FlushReserve};
use crate::throttle::Throttle;
use crate::{Error, Platform};

/// With less than this, the next new table, column or write is likely to be refused.
const MIN_FREE_BYTES: u64 = 1 << 20;
/// A write can be refused on a disk that shows free space: it may be large, or meet a quota. The disk then counts as
/// full until another succeeds, but no longer than this, since a load balancer may be keeping all others away.
const FULL_AFTER_REFUSAL: Duration = Duration::from_secs(10);

pub(crate) struct Disk {
    platform: Platform,
    folder: PathBuf,
    pub(crate) drop_reserve: DropReserve,
    pub(crate) flush_reserve: Arc<FlushReserve>,
    refused_writes: AtomicU64,
    /// When the latest write was refused, if it was.
    refused_at: Mutex<Option<Duration>>,
    complaints: Throttle,
}

impl Disk {
    pub(crate) fn new(platform: &Platform, data_folder: &Path) -> Arc<Self> {
        Arc::new(Self {
            platform: platform.clone(),
            folder: data_folder.to_owned(),
            drop_reserve: DropReserve::new(platform.clone(), data_folder),
            flush_reserve: FlushReserve::new(platform.clone(), data_folder),
            refused_writes: AtomicU64::new(0),
            refused_at: Mutex::default(),
            complaints: Throttle::default(),
        })
    }

    /// For each write, whatever made it fail.
    pub(crate) fn note_failure(&self, error: &Error) {
        if error.is_disk_full() {
            let now = self.platform.clock.elapsed();
            *self.refused_at.lock() = Some(now);
            let refused_writes = self.refused_writes.fetch_add(1, Relaxed) + 1;
            if self.complaints.allows(now) {
                tracing::error!(refused_writes, "The disk is full, so writes are refused. {error}");
            }
        }
    }

    pub(crate) fn note_success(&self) {
        *self.refused_at.lock() = None;
    }

    pub(crate) fn refused_writes(&self) -> u64 {
        self.refused_writes.load(Relaxed)
    }

    pub(crate) fn free_bytes(&self) -> Option<u64> {
        self.platform.files.free_bytes(&self.folder)
    }

    pub(crate) fn is_full(&self) -> bool {
        let refused_at = *self.refused_at.lock();
        refused_at.is_some_and(|at| self.platform.clock.elapsed() - at < FULL_AFTER_REFUSAL)
            || self.free_bytes().is_some_and(|free| free < MIN_FREE_BYTES)
    }
}
