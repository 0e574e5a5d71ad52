//! Small operations on columns and blocks that Arrow lacks.

use std::sync::Arc;
use std::time::{SystemTime, UNIX_EPOCH};

use arrow::array::{Array, ArrayRef, BooleanArray, UInt32Array, UInt64Array};
use arrow::buffer::BooleanBuffer;
use arrow::compute::kernels::zip::zip;
use arrow::compute::{FilterBuilder, take_arrays};
use grainlog_types::{Block, ColumnType, Result};

/// The rows where a condition is true, as opposed to false or NULL.
pub(crate) fn true_rows(truth: &BooleanArray) -> BooleanBuffer {
    truth.nulls().map_or_else(|| truth.values().clone(), |nulls| truth.values() & nulls.inner())
}

pub(crate) fn filter(columns: &[ArrayRef], keep: &BooleanBuffer) -> Result<Block> {
    let filter = FilterBuilder::new(&BooleanArray::new(keep.clone(), None)).optimize().build();
    let columns = columns.iter().map(|column| filter.filter(column)).collect::<Result<_, _>>()?;
    Ok(Block { columns, rows: filter.count() })
}

/// The inverse of [`filter`]: puts the values at the set positions, and the type's default at the others.
pub(crate) fn scatter(values: &dyn Array, positions: &BooleanBuffer, ty: &ColumnType) -> Result<ArrayRef> {
    let mut places = vec![(1, 0); positions.len()];
    for (value, position) in positions.set_indices().enumerate() {
        places[position] = (0, value);
    }
    Ok(arrow::compute::interleave(&[values, &ty.defaults(1)], &places)?)
}

/// Replaces each NULL with the type's default, unless the type allows NULL.
pub(crate) fn default_for_null(column: ArrayRef, ty: &ColumnType) -> Result<ArrayRef> {
    if ty.is_nullable() || column.null_count() == 0 {
        return Ok(column);
    }
    Ok(zip(&arrow::compute::is_not_null(&column)?, &column, &ty.defaults(column.len()))?)
}

pub(crate) fn concat(columns: &[ArrayRef]) -> Result<ArrayRef> {
    Ok(arrow::compute::concat(&columns.iter().map(AsRef::as_ref).collect::<Vec<_>>())?)
}

/// There is at least one block.
pub(crate) fn concat_blocks(blocks: &[Block]) -> Result<Block> {
    let column = |at: usize| concat(&Vec::from_iter(blocks.iter().map(|block| block.columns[at].clone())));
    let columns = (0..blocks[0].columns.len()).map(column).collect::<Result<_>>()?;
    Ok(Block { columns, rows: blocks.iter().map(|block| block.rows).sum() })
}

/// These rows, in this order.
pub(crate) fn take(columns: &[ArrayRef], rows: Vec<u32>) -> Result<Block> {
    let rows = UInt32Array::from(rows);
    Ok(Block { columns: take_arrays(columns, &rows, None)?, rows: rows.len() })
}

pub(crate) fn row_numbers(first: u64, rows: usize) -> ArrayRef {
    Arc::new(UInt64Array::from_iter_values((0..rows as u64).map(|row| first.wrapping_add(row))))
}

/// A time as a `DateTime64(6)` holds it.
pub(crate) fn micros(time: SystemTime) -> i64 {
    time.duration_since(UNIX_EPOCH).map_or(0, |since| since.as_micros() as i64)
}
