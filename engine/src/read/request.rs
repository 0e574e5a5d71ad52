//! What a reader asks for, and what it is told of the work done.

use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};

use arrow::array::BooleanArray;
use grainlog_index::{ColumnId, Predicate};
use grainlog_types::Block;
use parking_lot::Mutex;
use serde::{Deserialize, Serialize};

use super::fates::{Fate, Fates};
use crate::{Error, Result};

/// A filter, an order and a limit on one table. It is plain data, so it can cross a network.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadRequest {
    /// What each block holds. With none, blocks only count rows.
    pub columns: Vec<ColumnId>,
    pub predicate: Predicate,
    /// No key may be an Array, a Map or a Tuple. Ties follow the table's key and then `_seq`, both reversed if the
    /// first key here descends. With no keys, rows come in storage order.
    pub order: Vec<SortKey>,
    pub offset: u64,
    pub limit: Option<u64>,
    pub options: ReadOptions,
}

/// NaN sits between the numbers and NULL, in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortKey {
    pub column: ColumnId,
    pub descending: bool,
    pub nulls_first: bool,
}

/// Each switch changes the work done, and never the answer.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct ReadOptions {
    /// Classify granules by their indexes.
    pub use_skip_indexes: bool,
    /// Choose granules by their max against the k-th min, and read the best first.
    pub use_skip_indexes_for_top_k: bool,
    /// Prune later granules and rows by the k-th row found so far.
    pub use_top_k_dynamic_filtering: bool,
    /// When the order starts with the table's key, read in that order and stop at the limit.
    pub optimize_read_in_order: bool,
    /// Filter rows by the kernels of a sorted IN list, in place of a hash probe for each.
    pub use_sorted_in_filter: bool,
    /// Choose again, while running, which condition drives a conjunction.
    pub use_adaptive_join_driver: bool,
    /// Zero means one for each core.
    pub max_threads: usize,
}

impl Default for ReadOptions {
    fn default() -> Self {
        Self {
            use_skip_indexes: true,
            use_skip_indexes_for_top_k: true,
            use_top_k_dynamic_filtering: true,
            optimize_read_in_order: true,
            use_sorted_in_filter: true,
            use_adaptive_join_driver: true,
            max_threads: 0,
        }
    }
}

/// Evaluates a [`Predicate::Opaque`] inside the scan, on the rows that cheaper conditions have left.
pub trait OpaqueCondition: Send + Sync {
    fn columns(&self) -> &[ColumnId];

    /// Whether some value could make it fail. If so it keeps its place after the others, which may be its guards.
    fn can_fail(&self) -> bool {
        true
    }

    /// True, false or NULL for each row of a block of [`Self::columns`].
    fn evaluate(&self, block: &Block) -> grainlog_types::Result<BooleanArray>;
}

/// Counts what a query holds in memory.
pub trait MemoryBudget: Send + Sync {
    /// Counts the bytes until the query ends. It fails if they are more than the query may have.
    fn hold(&self, bytes: usize) -> grainlog_types::Result<()>;
}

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
    cancelled: AtomicBool,
    budget: OnceLock<Weak<dyn MemoryBudget>>,
    whole: Option<Arc<Self>>,
    pub(super) fates: Option<Mutex<Vec<Arc<Fates>>>>,
}

#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ReadCounts {
    /// The rows of the tables read.
    pub total_rows: u64,
    /// The rows of the granules read.
    pub read_rows: u64,
    /// The stored size of the pages decoded.
    pub read_bytes: u64,
    /// The sum of the next three.
    pub granules_total: u64,
    pub granules_disqualified: u64,
    pub granules_qualified: u64,
    /// Includes those that the query never needed to classify.
    pub granules_ambivalent: u64,
    pub granules_pruned_by_threshold: u64,
    pub granules_read: u64,
}

impl ReadProgress {
    /// One that also keeps [`Self::granule_fates`], at a byte for each granule of each table read.
    pub fn recording() -> Self {
        Self { fates: Some(Mutex::default()), ..Self::default() }
    }

    /// Counts one of a query's reads apart from the others. It is cancelled with `whole`, and shares its memory.
    pub fn part_of(whole: &Arc<Self>) -> Self {
        Self { budget: whole.budget.clone(), whole: Some(whole.clone()), ..Self::default() }
    }

    /// Only the first call counts.
    pub fn count_memory_in(&self, budget: Weak<dyn MemoryBudget>) {
        self.budget.get_or_init(|| budget);
    }

    /// Counts memory that grows with the input, and fails past the query's limit.
    pub fn reserve(&self, bytes: usize) -> Result<()> {
        let budget = self.budget.get().and_then(Weak::upgrade);
        budget.map_or(Ok(()), |budget| budget.hold(bytes).map_err(Error::Condition))
    }

    /// For each finished read, a list for each part by partition and age, and then for each chunk of rows in memory.
    pub fn granule_fates(&self) -> Vec<Vec<Fate>> {
        self.fates.as_ref().map(|all| all.lock().iter().map(|fates| fates.to_vec()).collect()).unwrap_or_default()
    }

    pub fn counts(&self) -> ReadCounts {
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
        }
    }

    /// Counts rows that came from somewhere other than a table, such as `numbers()`.
    pub fn add_rows(&self, rows: u64, bytes: u64) {
        self.read_rows.fetch_add(rows, Relaxed);
        self.read_bytes.fetch_add(bytes, Relaxed);
    }

    /// Makes every read that shares this fail at its next granule.
    pub fn cancel(&self) {
        self.cancelled.store(true, Relaxed);
    }

    pub fn check_cancelled(&self) -> Result<()> {
        if self.cancelled.load(Relaxed) {
            return Err(Error::Cancelled);
        }
        self.whole.as_ref().map_or(Ok(()), |whole| whole.check_cancelled())
    }
}
