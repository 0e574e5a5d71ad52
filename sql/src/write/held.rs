//! The rows that a write holds for one table.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::array::ArrayRef;
use foldhash::HashMap;
use grainlog_engine::{Batch, Table, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::ColumnType;
use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::lossless::holds_integers;

use super::counters::Written;
use super::ruled::RuledBatch;
use crate::block_size::bytes_in;

/// What a column of a batch takes however few its rows.
const COLUMN_BYTES: usize = 256;

/// Complete batches, which go to the table's log as one record.
pub(super) struct HeldRows {
    pub(super) table: Arc<Table>,
    batches: Vec<RuledBatch>,
    /// The values of the keys that could still widen.
    integers: HashMap<ColumnId, Vec<ArrayRef>>,
    pub(super) size: Written,
    /// How many values each `<key>_str` has been given.
    pub(super) spilled: BTreeMap<String, u64>,
}

fn all_columns(batch: &Batch) -> impl Iterator<Item = (ColumnId, &ArrayRef)> {
    let dense = batch.columns.iter().copied().zip(&batch.block.columns);
    dense.chain(batch.sparse.iter().map(|sparse| (sparse.column, &sparse.values)))
}

fn value_bytes(batch: &Batch) -> usize {
    all_columns(batch).map(|(_, values)| bytes_in(values, 0..values.len())).sum()
}

/// What holding a batch takes.
pub(super) fn memory_of(batch: &Batch) -> usize {
    let row_numbers: usize = batch.sparse.iter().map(|sparse| size_of_val(&*sparse.rows)).sum();
    value_bytes(batch) + row_numbers + COLUMN_BYTES * (batch.columns.len() + batch.sparse.len())
}

impl HeldRows {
    pub(super) fn none(table: Arc<Table>) -> Self {
        let (integers, size, spilled) = Default::default();
        Self { table, batches: Vec::new(), integers, size, spilled }
    }

    pub(super) fn push(&mut self, held: RuledBatch) {
        self.size += Written { rows: held.batch.block.rows as u64, bytes: value_bytes(&held.batch) as u64 };
        self.batches.push(held);
    }

    /// Takes note of a batch whose columns ingest has chosen.
    pub(super) fn note_keys(&mut self, schema: &TableSchema, batch: &Batch) {
        for (column, values) in all_columns(batch).filter_map(|(id, values)| Some((schema.column(id)?, values))) {
            if column.is_inferred() && column.ty.is_integer() {
                self.integers.entry(column.id).or_default().push(values.clone());
            }
            if column.name.strip_suffix(SPILL_SUFFIX).is_some_and(|key| schema.column_named(key).is_some()) {
                *self.spilled.entry(column.name.clone()).or_default() += (values.len() - values.null_count()) as u64;
            }
        }
    }

    /// Whether each of a key's values is exact in another type of number.
    pub(super) fn stays_exact(&self, id: ColumnId, ty: &ColumnType) -> bool {
        self.integers.get(&id).into_iter().flatten().all(|values| holds_integers(ty, values))
    }

    /// Leaves only the counts.
    pub(super) fn take_batches(&mut self) -> Vec<RuledBatch> {
        self.integers.clear();
        std::mem::take(&mut self.batches)
    }
}
