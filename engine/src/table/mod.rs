//! One table: its log, its memtable and its parts.
//!
//! Locks are taken in this order: `merging`, `inbox`, `delivering`, `admitting`, `flushing`, `syncing`, `manifest`,
//! `log`, `version`. Only the first three are held while a lock of another table is taken.

mod admit;
mod alter;
mod budget;
mod copy;
mod delete;
mod delivery;
mod era;
mod evict;
mod expiry;
mod files;
mod flush;
mod history;
mod image;
mod interleave;
mod key_files;
mod keys;
mod manifest;
mod marks;
mod merge;
mod merge_policy;
mod migration;
mod misfits;
mod mixed;
mod outbox;
mod partition;
mod receipts;
mod recovery;
mod replace;
mod replica;
mod rewrite;
mod sort;
mod summing;
mod widening;
mod write;

use std::path::PathBuf;
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

pub use admit::{Admitted, Batch, Once, SparseColumn};
pub(crate) use budget::UnflushedBudget;
pub(crate) use evict::{Evictable, EvictableRows};
pub(crate) use files::TableFile;
pub(crate) use image::TableImage;
pub(crate) use manifest::MANIFEST_FILE;
pub use migration::Transform;
pub(crate) use outbox::Outbox;
use parking_lot::{Mutex, RwLock};
pub(crate) use recovery::TableContext;
pub(crate) use replica::Replica;
pub use write::{Appended, Ticket};

use self::budget::Account;
use self::delivery::Peers;
use self::history::SchemaHistory;
use self::manifest::Manifest;
use self::write::Log;
use crate::disk::Disk;
use crate::error::WriteFailure;
use crate::table_name::{CurrentName, TableId, TableName};
use crate::throttle::Throttle;
use crate::version::Version;
use crate::{Error, PartInfo, Platform, Result, Snapshot, TableSchema};

/// An open table. Any number of threads may write and read it at once.
pub struct Table {
    id: TableId,
    itself: Weak<Self>,
    pub(crate) name: CurrentName,
    platform: Platform,
    folder: PathBuf,
    disk: Arc<Disk>,
    /// The memory of the rows that no finished flush has taken.
    unflushed: Account,
    /// Held by whatever replaces parts.
    merging: Mutex<()>,
    /// Shared by the tables that are storing a parcel for this one, and held alone while a column changes.
    inbox: RwLock<()>,
    /// Held while its own parcels are delivered.
    delivering: Mutex<()>,
    /// No other lock is taken while this one is held.
    peers: Mutex<Peers>,
    /// Whether it has had a parcel since it was opened. Any other table's commits look no further.
    sends_parcels: AtomicBool,
    /// Held while a write enters the log, and while the schema changes.
    admitting: Mutex<SchemaHistory>,
    /// Held for the whole of a flush.
    flushing: Mutex<()>,
    /// Held across an fsync of the log. A writer that has waited for it either finds its rows synced, or does one
    /// fsync for everyone who has appended since.
    syncing: Mutex<()>,
    manifest: Mutex<Manifest>,
    /// The manifest's schema, for writers, who must not wait while a manifest is stored.
    stored_schema: RwLock<Arc<TableSchema>>,
    log: Mutex<Log>,
    version: RwLock<Arc<Version>>,
    /// Every row with a lower `_seq` is synced and visible.
    committed: AtomicU64,
    next_part: AtomicU64,
    /// How many callers need `merging`, for whom a background merge gives way.
    merge_waiters: AtomicUsize,
    are_merges_stopped: AtomicBool,
    /// Once set, every write fails with it. After a failed fsync the kernel may have dropped the pages and forgotten
    /// the error, so a second fsync that succeeds proves nothing.
    failure: OnceLock<Error>,
    /// For the warning that rows arrive already expired.
    expiry_warnings: Throttle,
}

impl Table {
    /// The current schema. A later change makes a new one, and leaves this as it is.
    pub fn schema(&self) -> Arc<TableSchema> {
        self.version.read().schema.clone()
    }

    /// Its name at this moment.
    pub fn name(&self) -> TableName {
        self.name.get()
    }

    /// When one of its parts was written, as the time since 1970. `None` if the part has gone since.
    pub fn time_of_writing(&self, part: &PartInfo) -> Option<Duration> {
        self.platform.files.modified(&part.path).ok()
    }

    /// Every row that has been committed so far.
    pub fn snapshot(&self) -> Snapshot {
        Snapshot::new(self.version())
    }

    /// Ends all writing, so that the table's folder can be removed.
    pub(crate) fn retire(&self) {
        let TableName { database, table } = self.name();
        self.stop_writing(Error::UnknownTable { database, table });
        drop((self.merging.lock(), self.flushing.lock(), self.syncing.lock(), self.manifest.lock(), self.log.lock()));
        // A writer may be about to acknowledge the rows that these were made from.
        self.deliver();
        self.log.lock().flush_claim = self.disk.flush_reserve.owe(0);
        self.version().parts.iter().for_each(|part| part.keep_readable());
    }

    /// Has every later write fail with this error. Its rows in memory will never be flushed, so they stop counting.
    pub(crate) fn stop_writing(&self, why: Error) {
        _ = self.failure.set(why);
        self.unflushed.close();
    }

    fn version(&self) -> Arc<Version> {
        self.version.read().clone()
    }

    fn publish(&self, change: impl FnOnce(&mut Version)) {
        change(Arc::make_mut(&mut self.version.write()));
    }

    pub(crate) fn fail(&self, error: Error) -> Error {
        let first_failure = || {
            // A store's writer opens its tables again once it can.
            if !error.is_unavailable() {
                tracing::error!(table = %self.name, "A table refuses writes until a restart. {error}");
            }
            error
        };
        self.failure.get_or_init(first_failure).clone()
    }

    /// False after a failure that has left the disk in doubt.
    pub fn is_writable(&self) -> bool {
        self.failure.get().is_none()
    }

    /// Ends all writing if the failure has left the disk in doubt.
    fn fail_if_in_doubt(&self, failure: WriteFailure) -> Error {
        match failure {
            WriteFailure::Undone(error) => error,
            WriteFailure::InDoubt(error) => self.fail(error),
        }
    }

    fn check_writable(&self) -> Result<()> {
        self.failure.get().map_or(Ok(()), |error| Err(error.clone()))
    }

    /// Whether background work that holds `merging` should give up.
    fn must_give_way(&self, stop: &AtomicBool) -> bool {
        stop.load(Relaxed) || self.merge_waiters.load(Relaxed) > 0
    }

    /// Takes `merging` ahead of a background merge, which would hold it for long.
    fn interrupt_merges(&self) -> parking_lot::MutexGuard<'_, ()> {
        self.merge_waiters.fetch_add(1, Relaxed);
        let merging = self.merging.lock();
        self.merge_waiters.fetch_sub(1, Relaxed);
        merging
    }
}
