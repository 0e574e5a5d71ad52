//! A column's values as text, for formats that each spell NULL in their own way.

use super::append::has_any;
use super::{Style, TimeStyle, ValueWriter};
use crate::{Block, ColumnType, Field, Result, StringColumn, TypeFamily};
use arrow::array::{Array, AsArray};
use arrow::buffer::NullBuffer;

/// NULL among values that are shown as they are. It is in small capitals, so that it cannot be taken for the string `NULL`.
pub const SHOWN_NULL: &str = "ᴺᵁᴸᴸ";

/// Writes the rows of one column that are not NULL.
pub struct Cells<'a> {
    writer: ValueWriter<'a>,
    nulls: Option<NullBuffer>,
    /// Set if the text of each value is just what the column holds.
    strings: Option<&'a StringColumn>,
    /// Whether a value is or may hold a String.
    is_free_text: bool,
}

impl<'a> Cells<'a> {
    /// Fails unless the array is of the type.
    pub fn new(column: &'a dyn Array, ty: &'a ColumnType, style: Style, times: TimeStyle) -> Result<Self> {
        let strings = column.as_binary_opt().filter(|_| style == Style::Raw && *ty != ColumnType::Dynamic);
        let is_free_text =
            matches!(ty.family(), TypeFamily::String | TypeFamily::FixedString | TypeFamily::Enum | TypeFamily::Nested)
                || *ty == ColumnType::Dynamic;
        Ok(Self {
            writer: ValueWriter::with_times(column, ty, style, times)?,
            nulls: column.logical_nulls(),
            strings,
            is_free_text,
        })
    }

    /// One for each column.
    pub fn of_block(fields: &'a [Field], block: &'a Block, style: Style, times: TimeStyle) -> Result<Vec<Self>> {
        fields.iter().zip(&block.columns).map(|(field, column)| Self::new(column, &field.ty, style, times)).collect()
    }

    /// Whether the format must write its own NULL.
    #[inline]
    pub fn is_null(&self, row: usize) -> bool {
        self.nulls.as_ref().is_some_and(|nulls| nulls.is_null(row))
    }

    /// Appends the text of a row.
    #[inline]
    pub fn write(&self, row: usize, out: &mut Vec<u8>) {
        self.writer.write(row, out);
    }

    /// Whether the text of some row may have one of these bytes, of which none is a digit or a sign of a time or a number.
    #[inline(always)]
    pub fn may_have(&self, is_special: impl Fn(u8) -> bool) -> bool {
        self.strings.map_or(self.is_free_text, |strings| has_any(strings, is_special))
    }

    /// The text of a row that is not NULL, for a format that goes on to escape it. `scratch` saves an allocation for each value.
    #[inline]
    pub fn text<'s>(&'s self, row: usize, scratch: &'s mut Vec<u8>) -> &'s [u8] {
        if let Some(strings) = self.strings {
            return strings.value(row);
        }
        scratch.clear();
        self.write(row, scratch);
        scratch
    }
}

/// Whether CSV and JSON write values of this type with no quotes.
pub fn is_bare(ty: &ColumnType) -> bool {
    match ty.family() {
        TypeFamily::Integer | TypeFamily::Float | TypeFamily::Decimal | TypeFamily::Bool => true,
        TypeFamily::String | TypeFamily::Date | TypeFamily::DateTime | TypeFamily::Uuid => false,
        TypeFamily::FixedString | TypeFamily::Enum | TypeFamily::Address => false,
        TypeFamily::Nothing | TypeFamily::Dynamic | TypeFamily::Nested => false,
    }
}

/// Writes items between brackets, with a separator between them.
#[inline]
pub fn write_list<T>(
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
