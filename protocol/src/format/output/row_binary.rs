//! RowBinary: each row's values in turn, each as in a native column of one row, but for these.
//!
//! | type | bytes |
//! | --- | --- |
//! | Nullable(T) | 1 for NULL; or 0 and then the value |
//! | LowCardinality(T) | as T |
//! | Array(T), Map(K, V) | a varint count, and then each element, or each key with its value |
//!
//! A header is a varint count of the columns, and then their names, and perhaps their types, as strings.

use arrow::array::{Array, AsArray};
use arrow::buffer::NullBuffer;
use grainlog_types::text::{BLOCK_BYTES, append_start, append_string};
use grainlog_types::{Block, ColumnType, Field, PhysicalType, StringColumn, any_number};

use crate::column::write_values;
use crate::wire::Output;

pub(super) fn write_header(lines: Vec<Vec<String>>, out: &mut Vec<u8>) {
    if let Some(names) = lines.first() {
        out.put_varint(names.len() as u64);
    }
    lines.iter().flatten().for_each(|text| out.put_string(text));
}

pub(super) fn write_rows(fields: &[Field], block: &Block, out: &mut Vec<u8>) {
    let columns: Vec<_> =
        fields.iter().zip(&block.columns).map(|(field, column)| Values::new(column, &field.ty)).collect();
    (0..block.rows).for_each(|row| columns.iter().for_each(|column| column.write(row, out)));
}

enum Values<'a> {
    /// The bytes go on past the last value, so that each can be copied as a block.
    Packed {
        bytes: Vec<u8>,
        width: usize,
    },
    String(&'a StringColumn),
    Nullable(Option<NullBuffer>, Box<Self>),
    List(&'a [i32], Box<Self>),
    Tuple(Vec<Self>),
}

impl<'a> Values<'a> {
    fn new(column: &'a dyn Array, ty: &ColumnType) -> Self {
        match ty.physical() {
            _ if ty.is_nullable() => Self::Nullable(column.logical_nulls(), Self::new(column, ty.base()).into()),
            PhysicalType::String => Self::String(column.as_binary()),
            PhysicalType::Array(item) => {
                let lists = column.as_list::<i32>();
                Self::List(lists.value_offsets(), Self::new(lists.values(), item).into())
            }
            PhysicalType::Map(key, value) => {
                let maps = column.as_map();
                let entries = Self::Tuple(vec![Self::new(maps.keys(), key), Self::new(maps.values(), value)]);
                Self::List(maps.value_offsets(), entries.into())
            }
            PhysicalType::Tuple(members) => {
                let columns = column.as_struct().columns().iter().zip(members);
                Self::Tuple(columns.map(|(column, ty)| Self::new(column, ty)).collect())
            }
            any_number!() | PhysicalType::Bool | PhysicalType::FixedBytes(_) | PhysicalType::Nothing => {
                let mut bytes = Vec::new();
                write_values(column, ty.base(), &mut bytes);
                let width = bytes.len() / column.len().max(1);
                bytes.extend([0; BLOCK_BYTES]);
                Self::Packed { width, bytes }
            }
        }
    }

    #[inline(always)]
    fn write(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Packed { bytes, width } => append_start(&bytes[row * width..], *width, out),
            Self::String(strings) => {
                out.put_varint(strings.value_length(row) as u64);
                append_string(strings, row, out);
            }
            _ => self.write_nested(row, out),
        }
    }

    fn write_nested(&self, row: usize, out: &mut Vec<u8>) {
        match self {
            Self::Packed { .. } | Self::String(_) => self.write(row, out),
            Self::Nullable(Some(nulls), _) if nulls.is_null(row) => out.push(1),
            Self::Nullable(_, values) => {
                out.push(0);
                values.write(row, out);
            }
            Self::List(offsets, items) => {
                let elements = offsets[row] as usize..offsets[row + 1] as usize;
                out.put_varint(elements.len() as u64);
                elements.for_each(|element| items.write(element, out));
            }
            Self::Tuple(members) => members.iter().for_each(|member| member.write(row, out)),
        }
    }
}
