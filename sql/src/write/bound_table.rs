//! The table that rows are made for, and the columns that it adds to them.

use std::collections::BTreeMap;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use grainlog_engine::{Batch, Table, TableSchema};
use grainlog_index::ColumnId;
use grainlog_ingest::{FailedRow, SPILL_SUFFIX};
use grainlog_types::{Block, ErrorCode, Result};

use super::siblings;
use crate::table::DerivedColumns;

/// A table as it was at one moment. An ALTER may have changed it by the time that rows made for it are stored.
#[derive(Clone)]
pub struct TableVersion {
    pub(super) name: String,
    pub(super) table: Arc<Table>,
    pub(crate) schema: Arc<TableSchema>,
}

impl TableVersion {
    pub(crate) fn current(name: &str, table: Arc<Table>) -> Self {
        Self { name: name.to_owned(), schema: table.schema(), table }
    }

    /// Whether batches that were made for `earlier` suit this version too.
    pub(super) fn extends(&self, earlier: &Self) -> bool {
        Arc::ptr_eq(&self.table, &earlier.table) && self.schema.generation == earlier.schema.generation
    }

    /// Adds to `counts` the values that the batch has in each `<key>_str`, which did not fit the column `<key>`.
    pub(super) fn count_spilled(&self, batch: &Batch, counts: &mut BTreeMap<String, u64>) {
        for (id, values) in batch.columns.iter().zip(&batch.block.columns) {
            let Some(column) = self.schema.column(*id) else { continue };
            let Some(key) = column.name.strip_suffix(SPILL_SUFFIX) else { continue };
            if self.schema.columns.iter().any(|column| column.name == key) {
                *counts.entry(column.name.clone()).or_default() += (values.len() - values.null_count()) as u64;
            }
        }
    }
}

impl PartialEq for TableVersion {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.table, &other.table) && Arc::ptr_eq(&self.schema, &other.schema)
    }
}

/// A table with its expressions ready to run. `now()` has the same value for all rows that go through it.
pub(crate) struct BoundTable {
    pub(crate) version: TableVersion,
    derived: DerivedColumns,
}

impl BoundTable {
    pub(crate) fn new(version: TableVersion) -> Result<Self> {
        Ok(Self { derived: DerivedColumns::bind(&version.schema)?, version })
    }

    /// Adds the columns that the expressions of those in `ids` read.
    pub(crate) fn with_inputs(&self, ids: Vec<ColumnId>) -> Vec<ColumnId> {
        self.derived.with_inputs(ids)
    }

    /// Adds the MATERIALIZED and hidden columns, and the DEFAULT ones that the batch lacks. `defaulted` names rows that
    /// want a DEFAULT although the batch has its column.
    pub(super) fn complete(&self, batch: Batch, defaulted: &[(ColumnId, BooleanBuffer)]) -> Result<Batch> {
        self.derived.fill(siblings::fill(&self.version.schema, batch)?, defaulted)
    }

    /// As [`Self::complete`], but a row on which an expression fails costs no other. Such rows are found by halving, and
    /// numbered from `first`.
    pub(super) fn complete_each_row(
        &self,
        columns: &[ColumnId],
        block: &Block,
        first: usize,
        completed: &mut Vec<Batch>,
        failed: &mut Vec<FailedRow>,
    ) -> Result<()> {
        match self.complete(Batch::dense(columns.to_vec(), block.clone()), &[]) {
            Ok(batch) => completed.push(batch),
            Err(error) if !is_caused_by_a_value(error.code) || block.rows == 0 => return Err(error),
            Err(error) if block.rows == 1 => {
                let reason = format!("An expression of the table fails on this row: {}", error.message);
                failed.push(FailedRow { number: first, reason });
            }
            Err(_) => {
                let half = block.rows / 2;
                self.complete_each_row(columns, &block.slice(0, half), first, completed, failed)?;
                let rest = block.slice(half, block.rows - half);
                self.complete_each_row(columns, &rest, first + half, completed, failed)?;
            }
        }
        Ok(())
    }
}

/// Such an error would come again on every retry, so refusing the write would block its sender for good. Any code that
/// storage might give is left out: to reject a row for that would acknowledge its loss.
fn is_caused_by_a_value(code: ErrorCode) -> bool {
    use ErrorCode::*;

    code.name().starts_with("CANNOT_PARSE_")
        || matches!(code, CannotConvertType | CannotInsertNullInOrdinaryColumn | DecimalOverflow | IllegalDivision)
}
