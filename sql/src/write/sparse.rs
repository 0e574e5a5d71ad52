//! Batches from ingest, in which a column has values for only some of the rows.

use arrow::array::{BooleanArray, BooleanBufferBuilder};
use arrow::buffer::BooleanBuffer;
use arrow::compute::filter;
use grainlog_engine::{Batch, SparseColumn};
use grainlog_index::ColumnId;
use grainlog_ingest::{BatchColumn, FailedRow};
use grainlog_types::{Block, Result};

use crate::columns::scatter;

/// Gives a value for every row to the columns that an expression reads or fills, and leaves the others sparse. Also
/// returns, for each of the former, the rows that had none.
pub(super) fn arrange(
    given: grainlog_ingest::Batch,
    has_expression: impl Fn(ColumnId) -> bool,
) -> Result<(Batch, Vec<(ColumnId, BooleanBuffer)>)> {
    let mut batch = Batch::dense(Vec::new(), Block { columns: Vec::new(), rows: given.rows });
    let mut lacking = Vec::new();
    for BatchColumn { column, rows, mut values } in given.columns {
        let id = ColumnId(column.id);
        if let Some(rows) = rows {
            if !has_expression(id) {
                batch.sparse.push(SparseColumn { column: id, rows, values });
                continue;
            }
            let mut present = BooleanBufferBuilder::new(given.rows);
            present.append_n(given.rows, false);
            rows.into_iter().for_each(|row| present.set_bit(row as usize, true));
            let present = present.finish();
            values = scatter(&values, &present, &column.ty)?;
            lacking.push((id, !&present));
        }
        batch.columns.push(id);
        batch.block.columns.push(values);
    }
    Ok((batch, lacking))
}

/// Takes out some rows, which are in order, and moves the later ones up.
pub(super) fn without_rows(sparse: SparseColumn, failed: &[FailedRow]) -> Result<SparseColumn> {
    let moved = |&row: &u32| {
        let earlier_failures = failed.binary_search_by_key(&(row as usize), |failed| failed.number).err()?;
        Some(row - earlier_failures as u32)
    };
    let stays = BooleanArray::new(sparse.rows.iter().map(|row| moved(row).is_some()).collect(), None);
    let rows = sparse.rows.iter().filter_map(moved).collect();
    Ok(SparseColumn { column: sparse.column, rows, values: filter(&sparse.values, &stays)? })
}
