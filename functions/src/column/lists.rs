//! Arrays, maps and tuples.

use std::ops::Range;
use std::sync::Arc;

use arrow::array::{Array, ArrayRef, AsArray, ListArray, MapArray, StructArray};
use arrow::buffer::OffsetBuffer;
use grainlog_types::{ColumnType, Error, ErrorCode, Result};

use super::unexpected;
use crate::meter;

/// The most array elements that one function may make for one block.
const MAX_ITEMS: usize = 100_000_000;
/// About: its value, and its position while it is picked.
const BYTES_FOR_AN_ITEM: usize = 16;

/// An Array column, or a Map column as arrays of (key, value) tuples. One value alone stands for every row.
pub(crate) struct Lists {
    /// They start at 0 and end at the last item, even where the column is a slice of a longer one.
    pub(crate) offsets: OffsetBuffer<i32>,
    pub(crate) items: ArrayRef,
}

impl Lists {
    pub(crate) fn of(column: &dyn Array) -> Result<Self> {
        let (offsets, items): (_, &dyn Array) = match (column.as_list_opt::<i32>(), column.as_map_opt()) {
            (Some(lists), _) => (lists.offsets(), lists.values()),
            (_, Some(maps)) => (maps.offsets(), maps.entries()),
            _ => return Err(unexpected(column)),
        };
        let (start, end) = (offsets[0] as usize, offsets[offsets.len() - 1] as usize);
        let offsets = if start == 0 { offsets.clone() } else { OffsetBuffer::from_lengths(offsets.lengths()) };
        Ok(Self { offsets, items: items.slice(start, end - start) })
    }

    /// Where the elements of `row` are in `items`.
    #[inline]
    pub(crate) fn range(&self, row: usize) -> Range<usize> {
        let row = if self.offsets.len() == 2 { 0 } else { row };
        self.offsets[row] as usize..self.offsets[row + 1] as usize
    }
}

/// The columns within a Tuple column.
pub(crate) fn members(column: &dyn Array) -> Result<&[ArrayRef]> {
    Ok(column.as_struct_opt().ok_or_else(|| unexpected(column))?.columns())
}

pub(crate) fn check_items(items: usize) -> Result<()> {
    if items > MAX_ITEMS {
        let message = format!("A function's result is too large: the limit is {MAX_ITEMS} array elements for a block");
        return Err(Error::new(ErrorCode::ArgumentOutOfBound, message));
    }
    meter::ask(items * BYTES_FOR_AN_ITEM)
}

pub(crate) fn offsets(lengths: Vec<usize>) -> Result<OffsetBuffer<i32>> {
    check_items(lengths.iter().fold(0, |total, length| length.saturating_add(total)))?;
    Ok(OffsetBuffer::from_lengths(lengths))
}

pub(crate) fn list_column(item: &ColumnType, offsets: OffsetBuffer<i32>, items: ArrayRef) -> Result<ArrayRef> {
    Ok(Arc::new(ListArray::try_new(ColumnType::arrow_item(item), offsets, items, None)?))
}

/// `entries` are the keys and the values.
pub(crate) fn map_column(
    key: &ColumnType,
    value: &ColumnType,
    offsets: OffsetBuffer<i32>,
    entries: Vec<ArrayRef>,
) -> Result<ArrayRef> {
    let entries = StructArray::try_new(ColumnType::arrow_entry_members(key, value), entries, None)?;
    Ok(Arc::new(MapArray::try_new(ColumnType::arrow_entries(key, value), offsets, entries, None, false)?))
}

pub(crate) fn tuple_column(types: &[ColumnType], columns: Vec<ArrayRef>, rows: usize) -> Result<ArrayRef> {
    Ok(Arc::new(StructArray::try_new_with_length(ColumnType::arrow_members(types), columns, None, rows)?))
}
