//! What a reader asks for.

use arrow::array::BooleanArray;
use grainlog_index::{ColumnId, Predicate};
use grainlog_types::Block;
use serde::{Deserialize, Serialize};

/// A filter, an order and a limit on one table. The code for its [`Predicate::Opaque`] conditions is given apart.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct ReadRequest {
    /// What each block holds. With none, blocks only count rows.
    pub columns: Vec<ColumnId>,
    /// The keys of Maps that the request names as columns: [`ColumnId::of_entry`] of a position here.
    pub entries: Vec<MapEntry>,
    /// The rows to give.
    pub predicate: Predicate,
    /// No key may be an Array, a Map or a Tuple. Ties follow the table's key and then `_seq`, both reversed if the
    /// first key here descends. With no keys, rows come in storage order.
    pub order: Vec<SortKey>,
    /// How many of the first rows to skip.
    pub offset: u64,
    /// The most rows to give after those.
    pub limit: Option<u64>,
    /// Which shortcuts to take.
    pub options: ReadOptions,
}

impl ReadRequest {
    /// For all rows that match, in storage order.
    pub fn new(columns: Vec<ColumnId>, predicate: Predicate) -> Self {
        let (entries, order, offset, limit, options) = Default::default();
        Self { columns, entries, predicate, order, offset, limit, options }
    }
}

/// The value of a Map's first entry with some key, or else the empty string. Reading it reads no other key.
///
/// It may also be a path of JSON, whose id [`view_as`](crate::view_as) gives.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct MapEntry {
    /// A Map from String to String, or JSON.
    pub map: ColumnId,
    /// Any bytes.
    pub key: Vec<u8>,
}

/// NaN sits between the numbers and NULL, in either direction.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct SortKey {
    /// The column to sort by.
    pub column: ColumnId,
    /// Whether the greatest value comes first.
    pub descending: bool,
    /// Whether NULL comes before every value, in either direction.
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
    /// The columns that it reads.
    fn columns(&self) -> &[ColumnId];

    /// Whether some value could make it fail. If so it keeps its place after the others, which may be its guards.
    fn can_fail(&self) -> bool {
        true
    }

    /// Whether it reads one column of text, and gives one answer for all texts of one [shape](grainlog_index::shape).
    fn goes_by_shape(&self) -> bool {
        false
    }

    /// `Some` if it reads one Map of texts, and is true where any one value passes a test, and otherwise false.
    fn seeks(&self) -> Option<AnyValue> {
        None
    }

    /// True, false or NULL for each row of a block of [`Self::columns`].
    fn evaluate(&self, block: &Block) -> grainlog_types::Result<BooleanArray>;
}

/// Which of a Map's values could pass a test, by the type of the key that they come from.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum AnyValue {
    /// Numbers too.
    OfAnyType,
    /// No number's text passes.
    ButNumbers,
}
