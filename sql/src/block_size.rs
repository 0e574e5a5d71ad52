//! How many bytes rows take, and blocks cut to a size.

use std::ops::Range;

use arrow::array::{Array, ArrayRef, AsArray};
use arrow::datatypes::DataType;
use grainlog_types::Block;

/// The most rows in a block that we make up or cut.
pub(crate) const BLOCK_ROWS: usize = 65_536;
/// The most bytes in such a block, unless it has only one row.
pub(crate) const BLOCK_BYTES: usize = 4 << 20;

/// What these rows of a column take, without whatever else shares its buffers.
pub(crate) fn bytes_in(column: &dyn Array, rows: Range<usize>) -> usize {
    let text = |offsets: &[i64]| (offsets[rows.end] - offsets[rows.start]) as usize + size_of::<i64>() * rows.len();
    let items = |offsets: &[i32], items: &dyn Array| {
        bytes_in(items, offsets[rows.start] as usize..offsets[rows.end] as usize) + size_of::<i32>() * rows.len()
    };
    match column.data_type() {
        DataType::LargeBinary => text(column.as_binary::<i64>().value_offsets()),
        DataType::List(_) => items(column.as_list::<i32>().value_offsets(), column.as_list::<i32>().values()),
        DataType::Map(..) => items(column.as_map().value_offsets(), column.as_map().entries()),
        DataType::Struct(_) => column.as_struct().columns().iter().map(|member| bytes_in(member, rows.clone())).sum(),
        DataType::FixedSizeBinary(width) => *width as usize * rows.len(),
        other => other.primitive_width().unwrap_or(1) * rows.len(),
    }
}

fn bytes_in_rows(columns: &[ArrayRef], rows: Range<usize>) -> usize {
    columns.iter().map(|column| bytes_in(column, rows.clone())).sum()
}

/// What a block's rows take in memory, without whatever else shares their buffers.
pub fn bytes_of(block: &Block) -> usize {
    bytes_in_rows(&block.columns, 0..block.rows)
}

/// What each row takes, for a step that repeats or reorders rows and must know the size of a block before it makes it.
pub(crate) struct RowBytes {
    /// Of the columns whose values are all of one size.
    fixed: usize,
    /// Of the others. Empty if there are none.
    varying: Vec<u32>,
}

impl RowBytes {
    pub(crate) fn of<'a>(columns: impl IntoIterator<Item = &'a ArrayRef>) -> Self {
        let mut sizes = Self { fixed: 0, varying: Vec::new() };
        for column in columns.into_iter().filter(|column| !column.is_empty()) {
            match column.data_type() {
                DataType::LargeBinary => sizes.add_text(column.as_binary::<i64>().offsets().lengths()),
                ty if ty.is_nested() => sizes.add((0..column.len()).map(|row| bytes_in(column, row..row + 1))),
                _ => sizes.fixed += bytes_in(column, 0..1),
            }
        }
        sizes
    }

    fn add_text(&mut self, lengths: impl ExactSizeIterator<Item = usize>) {
        self.fixed += size_of::<i64>();
        self.add(lengths);
    }

    fn add(&mut self, sizes: impl ExactSizeIterator<Item = usize>) {
        self.varying.resize(sizes.len(), 0);
        for (total, size) in self.varying.iter_mut().zip(sizes) {
            *total = total.saturating_add(size.try_into().unwrap_or(u32::MAX));
        }
    }

    #[inline]
    pub(crate) fn at(&self, row: usize) -> usize {
        self.fixed + self.varying.get(row).map_or(0, |size| *size as usize)
    }
}

/// A block in slices of at most so many rows and bytes, and of at least one row.
pub(crate) fn slices(block: Block, most_rows: usize, most_bytes: usize) -> impl Iterator<Item = Block> + Send {
    let mut start = 0;
    std::iter::from_fn(move || {
        let mut rows = most_rows.min(block.rows - start);
        while rows > 1 && bytes_in_rows(&block.columns, start..start + rows) > most_bytes {
            rows /= 2;
        }
        start += rows;
        (rows > 0).then(|| if rows == block.rows { block.clone() } else { block.slice(start - rows, rows) })
    })
}
