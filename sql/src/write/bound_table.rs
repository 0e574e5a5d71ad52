//! The table that rows are made for, and the columns that it adds to them.

use std::ops::Range;
use std::sync::Arc;

use arrow::buffer::BooleanBuffer;
use foldhash::HashSet;
use grainlog_engine::{Batch, ColumnRole, ColumnSchema, Table, TableSchema};
use grainlog_index::ColumnId;
use grainlog_ingest::{FailedRow, TableState};
use grainlog_types::main_columns::TIME_NAME;
use grainlog_types::{ErrorCode, Result};

use super::sparse;
use crate::columns::concat_blocks;
use crate::table::{DerivedColumns, fill_siblings};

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
}

impl TableState for TableVersion {
    fn extends(&self, earlier: &Self) -> bool {
        Arc::ptr_eq(&self.table, &earlier.table) && self.schema.generation == earlier.schema.generation
    }

    /// The best of the table's times that may be written, and has hours or is named `ts`.
    fn time_column(&self) -> Option<String> {
        let suits = |column: &&ColumnSchema| {
            !matches!(column.role, ColumnRole::Materialized(_)) && (column.name == TIME_NAME || !column.ty.is_date())
        };
        self.schema.ranked_times().into_iter().find(suits).map(|column| column.name.clone())
    }

    fn declares_message(&self) -> bool {
        let message = self.schema.main_columns().message.as_deref();
        message.and_then(|name| self.schema.column_named(name)).is_some_and(|column| !column.is_inferred())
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
        self.derived.fill(fill_siblings(&self.version.schema, batch)?, defaulted)
    }

    /// As [`Self::complete`], for a batch in which a column may list only some rows.
    pub(super) fn complete_all_rows(&self, batch: grainlog_ingest::Batch) -> Result<Batch> {
        let (batch, lacking) = self.arrange(batch)?;
        self.complete(batch, &lacking)
    }

    fn arrange(&self, batch: grainlog_ingest::Batch) -> Result<(Batch, Vec<(ColumnId, BooleanBuffer)>)> {
        let involved: HashSet<_> = self.derived.ids().chain(self.derived.inputs()).collect();
        sparse::arrange(batch, |id| involved.contains(&id))
    }

    /// As [`Self::complete_all_rows`], but a row on which an expression fails is left out, and costs no other. Gives no batch if
    /// that leaves no row.
    pub(super) fn complete_each_row(&self, batch: grainlog_ingest::Batch) -> Result<(Option<Batch>, Vec<FailedRow>)> {
        let (Batch { columns, block, mut sparse }, lacking) = self.arrange(batch)?;
        let (mut completed, mut failed) = (Vec::new(), Vec::new());
        let rows = 0..block.rows;
        self.complete_halves(&Batch::dense(columns, block), &lacking, rows, &mut completed, &mut failed)?;
        if failed.is_empty() {
            return Ok((completed.pop().map(|dense| Batch { sparse, ..dense }), failed));
        }
        let Some(columns) = completed.first().map(|piece| piece.columns.clone()) else { return Ok((None, failed)) };
        let block = concat_blocks(&Vec::from_iter(completed.into_iter().map(|piece| piece.block)))?;
        sparse = sparse.into_iter().map(|column| sparse::without_rows(column, &failed)).collect::<Result<_>>()?;
        sparse.retain(|column| !column.rows.is_empty());
        Ok((Some(Batch { columns, block, sparse }), failed))
    }

    /// Completes some of a dense batch's rows, and finds those that fail by halving.
    fn complete_halves(
        &self,
        batch: &Batch,
        defaulted: &[(ColumnId, BooleanBuffer)],
        rows: Range<usize>,
        completed: &mut Vec<Batch>,
        failed: &mut Vec<FailedRow>,
    ) -> Result<()> {
        let piece = Batch::dense(batch.columns.clone(), batch.block.slice(rows.start, rows.len()));
        let masks: Vec<_> = defaulted.iter().map(|(id, mask)| (*id, mask.slice(rows.start, rows.len()))).collect();
        match self.complete(piece, &masks) {
            Ok(piece) => completed.push(piece),
            Err(error) if !is_caused_by_a_value(error.code) || rows.is_empty() => return Err(error),
            Err(error) if rows.len() == 1 => {
                let reason = format!("An expression of the table fails on this row: {}", error.message);
                failed.push(FailedRow { number: rows.start, reason });
            }
            Err(_) => {
                let middle = rows.start + rows.len() / 2;
                self.complete_halves(batch, defaulted, rows.start..middle, completed, failed)?;
                self.complete_halves(batch, defaulted, middle..rows.end, completed, failed)?;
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
