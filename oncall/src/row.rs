//! A result's rows as text.

use arrow::array::{Array, ArrayRef};
use grainlog_types::text::{Style, TimeStyle, ValueWriter};
use grainlog_types::{Block, ColumnType, Field, Result};

/// `None` is NULL. Numbers are text too, since JavaScript would round those of 64 bits.
pub type TextRow = Vec<Option<String>>;

/// Times are in UTC, as ISO 8601 writes them.
pub fn rows_as_text(fields: &[Field], block: &Block) -> Result<Vec<TextRow>> {
    let mut rows = vec![TextRow::with_capacity(fields.len()); block.rows];
    for (field, column) in fields.iter().zip(&block.columns) {
        append_cells(column, &field.ty, &mut rows)?;
    }
    Ok(rows)
}

/// An instant, even within an array, is written as `2026-03-01T10:00:00.250Z` whatever its zone, which SQL reads back exactly.
fn append_cells(column: &ArrayRef, ty: &ColumnType, rows: &mut [TextRow]) -> Result<()> {
    let writer = ValueWriter::with_times(column, ty, Style::Raw, TimeStyle::Iso)?;
    let (nulls, mut bytes) = (column.logical_nulls(), Vec::new());
    for (position, row) in rows.iter_mut().enumerate() {
        row.push(nulls.as_ref().is_none_or(|nulls| nulls.is_valid(position)).then(|| {
            bytes.clear();
            writer.write(position, &mut bytes);
            String::from_utf8_lossy(&bytes).into_owned()
        }));
    }
    Ok(())
}

/// The count in one of a row's cells.
pub(crate) fn count_in(row: &TextRow, cell: usize) -> u64 {
    row.get(cell).and_then(|text| text.as_deref()?.parse().ok()).unwrap_or(0)
}
