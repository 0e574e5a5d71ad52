//! What a reader is told of the work done, and how it stops that work.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::fates::{Fates, GranuleRecord};
use super::memory::{MemoryBudget, Reservation};
use crate::platform::Step;
use crate::{Error, Result, StoreTraffic};

/// Counts the work of a query's reads while they run, and lets another thread stop them.
#[derive(Debug, Default)]
pub struct ReadProgress {
    pub(crate) total_rows: AtomicU64,
    pub(crate) read_rows: AtomicU64,
    pub(crate) read_bytes: AtomicU64,
    pub(crate) granules_total: AtomicU64,
    pub(crate) granules_disqualified: AtomicU64,
    pub(crate) granules_qualified: AtomicU64,
    pub(crate) granules_pruned_by_threshold: AtomicU64,
    pub(crate) granules_read: AtomicU64,
    pub(crate) traffic: Arc<StoreTraffic>,
    cancelled: AtomicBool,
    has_stopped_reading: AtomicBool,
    /// The most rows and bytes to read, and whether the reads then end as if there were no more, and do not fail.
    limits: OnceLock<([u64; 2], bool)>,
    budget: OnceLock<Weak<dyn MemoryBudget>>,
    whole: Option<Arc<Self>>,
    counts_at_end: OnceLock<ReadCounts>,
    pub(super) fates: Option<Mutex<Vec<Arc<Fates>>>>,
}

/// The work that a query's reads have done.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadCounts {
    /// The rows of the tables read.
    pub total_rows: u64,
    /// The rows of the granules read.
    pub read_rows: u64,
    /// The stored size of the pages decoded.
    pub read_bytes: u64,
    /// The sum of the next three.
    pub granules_total: u64,
    /// The indexes proved that no row matches.
    pub granules_disqualified: u64,
    /// The indexes proved that every row matches.
    pub granules_qualified: u64,
    /// Includes those that the query never needed to classify.
    pub granules_ambivalent: u64,
    /// They may hold matches, but none good enough for the top K.
    pub granules_pruned_by_threshold: u64,
    /// Some page of theirs was decoded.
    pub granules_read: u64,
    /// The requests that it has sent to an object store.
    pub store_requests: u64,
    /// The bytes that they asked for.
    pub store_bytes: u64,
}

impl ReadProgress {
    /// One that also keeps [`Self::granule_records`], at two bytes for each granule of each table read.
    pub fn recording() -> Self {
        Self { fates: Some(Mutex::default()), ..Self::default() }
    }

    /// Counts one of a query's reads apart from the others. It is cancelled with `whole`, and shares its memory.
    pub fn part_of(whole: &Arc<Self>) -> Self {
        Self {
            budget: whole.budget.clone(),
            traffic: whole.traffic.clone(),
            whole: Some(whole.clone()),
            ..Self::default()
        }
    }

    /// For a query of its own, which is cancelled once `stop` is.
    pub fn cancelled_with(stop: &Arc<Self>) -> Self {
        Self { whole: Some(stop.clone()), ..Self::default() }
    }

    /// Makes the reads reserve their memory from this budget. Only the first call counts.
    pub fn count_memory_in(&self, budget: Weak<dyn MemoryBudget>) {
        self.budget.get_or_init(|| budget);
    }

    /// An empty reservation of the query's memory.
    pub fn reservation(&self) -> Reservation {
        Reservation::new(self.budget.get().and_then(Weak::upgrade))
    }

    /// For each finished read, a list for each part by partition and age, and then for each chunk of rows in memory.
    pub fn granule_records(&self) -> Vec<Vec<GranuleRecord>> {
        self.fates.as_ref().map(|all| all.lock().iter().map(|fates| fates.to_vec()).collect()).unwrap_or_default()
    }

    /// Cancels the reads, and gives their last counts. A thread may yet finish the granule that it is in, but that is not
    /// counted, so the client and the query log are told the same.
    pub fn end(&self) -> ReadCounts {
        self.cancel();
        *self.counts_at_end.get_or_init(|| self.counts_now())
    }

    /// So far, or up to [`Self::end`].
    pub fn counts(&self) -> ReadCounts {
        self.counts_at_end.get().copied().unwrap_or_else(|| self.counts_now())
    }

    fn counts_now(&self) -> ReadCounts {
        let granules_disqualified = self.granules_disqualified.load(Relaxed);
        let granules_qualified = self.granules_qualified.load(Relaxed);
        let granules_total = self.granules_total.load(Relaxed);
        ReadCounts {
            total_rows: self.total_rows.load(Relaxed),
            read_rows: self.read_rows.load(Relaxed),
            read_bytes: self.read_bytes.load(Relaxed),
            granules_total,
            granules_disqualified,
            granules_qualified,
            granules_ambivalent: granules_total.saturating_sub(granules_disqualified + granules_qualified),
            granules_pruned_by_threshold: self.granules_pruned_by_threshold.load(Relaxed),
            granules_read: self.granules_read.load(Relaxed),
            store_requests: self.traffic.requests.load(Relaxed),
            store_bytes: self.traffic.bytes.load(Relaxed),
        }
    }

    /// Counts rows that came from somewhere other than a table, such as `numbers()`.
    pub fn add_rows(&self, rows: u64, bytes: u64) {
        self.read_rows.fetch_add(rows, Relaxed);
        self.read_bytes.fetch_add(bytes, Relaxed);
    }

    /// Counts the reading that another node has done of its share of a table.
    pub fn add_share(&self, share: &ReadCounts) {
        self.add_rows(share.read_rows, share.read_bytes);
        self.granules_read.fetch_add(share.granules_read, Relaxed);
        self.granules_qualified.fetch_add(share.granules_qualified, Relaxed);
        self.granules_disqualified.fetch_add(share.granules_disqualified, Relaxed);
        self.granules_pruned_by_threshold.fetch_add(share.granules_pruned_by_threshold, Relaxed);
        self.traffic.add(share.store_requests, share.store_bytes);
    }

    /// A step of work whose requests to a store count for this query.
    pub(super) fn step(&self) -> Step {
        Step::begin_for(Some(&self.traffic))
    }

    /// Makes every read that shares this fail at its next granule.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    /// Makes the reads end at their next run, as if the table had no more.
    pub fn stop_reading(&self) {
        self.has_stopped_reading.store(true, Relaxed);
    }

    /// Past so many rows or bytes, the reads stop if `breaks`, and are otherwise cancelled. Only the first call counts.
    pub fn limit_reads(&self, rows_and_bytes: [u64; 2], breaks: bool) {
        self.limits.get_or_init(|| (rows_and_bytes, breaks));
    }

    /// The limits on rows and bytes, if passing one of them has cancelled the reads.
    pub fn failed_limits(&self) -> Option<[u64; 2]> {
        self.passed_limits().filter(|(_, breaks)| !breaks).map(|(limits, _)| limits)
    }

    /// Whether the reads are to end as if the table had no more.
    pub fn has_read_enough(&self) -> bool {
        self.has_stopped_reading.load(Relaxed)
            || self.passed_limits().is_some_and(|(_, breaks)| breaks)
            || self.whole.as_ref().is_some_and(|whole| whole.has_read_enough())
    }

    fn passed_limits(&self) -> Option<([u64; 2], bool)> {
        let is_passed =
            |[rows, bytes]: [u64; 2]| self.read_rows.load(Relaxed) > rows || self.read_bytes.load(Relaxed) > bytes;
        self.limits.get().copied().filter(|(limits, _)| is_passed(*limits))
    }

    /// Fails once [`Self::cancel`] has been called, or a limit has been passed.
    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) || self.failed_limits().is_some() {
            return Err(Error::Cancelled);
        }
        self.whole.as_ref().map_or(Ok(()), |whole| whole.check_cancelled())
    }
}
