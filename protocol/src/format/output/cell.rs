//! A column's values as text, for formats that each spell NULL in their own way.

use arrow::array::{Array, AsArray};
use arrow::buffer::NullBuffer;
use grainlog_types::text::{Style, ValueWriter};
use grainlog_types::{Block, ColumnType, Field, Result, StringColumn, TypeFamily};

pub(super) struct Cells<'a> {
    writer: ValueWriter<'a>,
    nulls: Option<NullBuffer>,
    /// Set if the text of each value is just what the column holds.
    strings: Option<&'a StringColumn>,
}

impl<'a> Cells<'a> {
    pub(super) fn new(column: &'a dyn Array, ty: &'a ColumnType, style: Style) -> Result<Self> {
        let strings = column.as_binary_opt().filter(|_| style == Style::Raw);
        Ok(Self { writer: ValueWriter::new(column, ty, style)?, nulls: column.logical_nulls(), strings })
    }

    pub(super) fn of_block(fields: &'a [Field], block: &'a Block, style: Style) -> Result<Vec<Self>> {
        fields.iter().zip(&block.columns).map(|(field, column)| Self::new(column, &field.ty, style)).collect()
    }

    pub(super) fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    pub(super) fn write(&self, row: usize, out: &mut Vec<u8>) {
        self.writer.write(row, out);
    }

    /// The text of a row that is not NULL, for a format that goes on to escape it. `scratch` saves an allocation for each value.
    pub(super) fn text<'s>(&'s self, row: usize, scratch: &'s mut Vec<u8>) -> &'s [u8] {
        if let Some(strings) = self.strings {
            return strings.value(row);
        }
        scratch.clear();
        self.write(row, scratch);
        scratch
    }
}

/// Whether CSV and JSON write values of this type with no quotes.
pub(super) fn is_bare(ty: &ColumnType) -> bool {
    match ty.family() {
        TypeFamily::Integer | TypeFamily::Float | TypeFamily::Decimal | TypeFamily::Bool => true,
        TypeFamily::String | TypeFamily::Date | TypeFamily::DateTime | TypeFamily::Uuid => false,
        TypeFamily::Nothing | TypeFamily::Nested => false,
    }
}

#[inline]
pub(super) fn write_list<T>(
    [open, separator, close]: [&[u8]; 3],
    items: impl IntoIterator<Item = T>,
    out: &mut Vec<u8>,
    mut write_item: impl FnMut(T, &mut Vec<u8>),
) {
    out.extend_from_slice(open);
    for (index, item) in items.into_iter().enumerate() {
        match separator {
            _ if index == 0 => {}
            [byte] => out.push(*byte),
            _ => out.extend_from_slice(separator),
        }
        write_item(item, out);
    }
    out.extend_from_slice(close);
}

/// Writes a line for each row, with `separator` between its cells.
pub(super) fn write_lines<C>(
    cells: &[C],
    rows: usize,
    separator: u8,
    out: &mut Vec<u8>,
    mut write_cell: impl FnMut(&C, usize, &mut Vec<u8>),
) {
    for row in 0..rows {
        for (index, cell) in cells.iter().enumerate() {
            if index > 0 {
                out.push(separator);
            }
            write_cell(cell, row, out);
        }
        out.push(b'\n');
    }
}
