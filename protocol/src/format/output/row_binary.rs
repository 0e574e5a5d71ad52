//! RowBinary: each row's values in turn, each as in a native column of one row, but for these.
//!
//! | type | bytes |
//! | --- | --- |
//! | Nullable(T) | 1 for NULL; or 0 and then the value |
//! | LowCardinality(T) | as T |
//! | Array(T), Map(K, V) | a varint count, and then each element, or each key with its value |
//! | Dynamic | its type, and then its value |
//! | JSON | a varint count, and then each path with its value |
//!
//! A header is a varint count of the columns, and then their names, and perhaps their types, as strings.

use arrow::array::{Array, AsArray};
use arrow::buffer::NullBuffer;
use grainlog_functions::json_path;
use grainlog_types::dynamic::Value;
use grainlog_types::text::{BLOCK_BYTES, append_start, append_string};
use grainlog_types::{Block, ColumnType, Field, JsonType, PhysicalType, Result, StringColumn, any_number};

use crate::column::{untyped_paths, write_texts, write_values, write_with_type};
use crate::wire::Output;

pub(super) fn write_header(lines: Vec<Vec<String>>, out: &mut Vec<u8>) {
    if let Some(names) = lines.first() {
        out.put_varint(names.len() as u64);
    }
    lines.iter().flatten().for_each(|text| out.put_string(text));
}

pub(super) fn write_rows(fields: &[Field], block: &Block, json_as_text: bool, out: &mut Vec<u8>) -> Result<()> {
    let columns = fields.iter().zip(&block.columns).map(|(field, column)| Values::new(column, &field.ty, json_as_text));
    let columns = columns.collect::<Result<Vec<_>>>()?;
    (0..block.rows).for_each(|row| columns.iter().for_each(|column| column.write(row, out)));
    Ok(())
}

/// The bytes of each row of a JSON column.
fn objects(column: &dyn Array, json: &JsonType) -> Result<Vec<Vec<u8>>> {
    let typed =
        json.typed.iter().map(|(path, _)| json_path(column, json, path.as_bytes())).collect::<Result<Vec<_>>>()?;
    let typed = typed.iter().zip(&json.typed).map(|(column, (path, ty))| Ok((path, Values::new(column, ty, false)?)));
    let (typed, rest) = (typed.collect::<Result<Vec<_>>>()?, untyped_paths(column, json)?);
    let (paths, values) = (rest.keys().as_binary::<i64>(), rest.values().as_binary::<i64>());
    let object = |(row, ends): (usize, &[i32])| {
        let mut out = Vec::new();
        out.put_varint(typed.len() as u64 + (ends[1] - ends[0]) as u64);
        for (path, values) in &typed {
            out.put_string(path);
            values.write(row, &mut out);
        }
        for at in ends[0] as usize..ends[1] as usize {
            out.put_string(paths.value(at));
            out.extend_from_slice(values.value(at));
        }
        out
    };
    Ok(rest.value_offsets().windows(2).enumerate().map(object).collect())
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
    Dynamic(&'a StringColumn),
    /// Each row's bytes.
    Written(Vec<Vec<u8>>),
}

impl<'a> Values<'a> {
    fn new(column: &'a dyn Array, ty: &ColumnType, json_as_text: bool) -> Result<Self> {
        let inner = |column: &'a dyn Array, ty: &ColumnType| Self::new(column, ty, json_as_text);
        Ok(match ty.physical() {
            _ if *ty == ColumnType::Dynamic => Self::Dynamic(column.as_binary()),
            _ if json_as_text && matches!(ty, ColumnType::Json(_)) => {
                let mut rows = Vec::new();
                write_texts(column, ty, |text| rows.push_mut(Vec::new()).put_string(text));
                Self::Written(rows)
            }
            _ if let ColumnType::Json(json) = ty => Self::Written(objects(column, json)?),
            _ if ty.is_nullable() => Self::Nullable(column.logical_nulls(), inner(column, ty.base())?.into()),
            PhysicalType::String => Self::String(column.as_binary()),
            PhysicalType::Array(item) => {
                let lists = column.as_list::<i32>();
                Self::List(lists.value_offsets(), inner(lists.values(), item)?.into())
            }
            PhysicalType::Map(key, value) => {
                let maps = column.as_map();
                let entries = Self::Tuple(vec![inner(maps.keys(), key)?, inner(maps.values(), value)?]);
                Self::List(maps.value_offsets(), entries.into())
            }
            PhysicalType::Tuple(members) => {
                let columns = column.as_struct().columns().iter().zip(members);
                Self::Tuple(columns.map(|(column, ty)| inner(column, ty)).collect::<Result<_>>()?)
            }
            any_number!() | PhysicalType::Bool | PhysicalType::FixedBytes(_) | PhysicalType::Nothing => {
                let mut bytes = Vec::new();
                write_values(column, ty.base(), &mut bytes);
                let width = bytes.len() / column.len().max(1);
                bytes.extend([0; BLOCK_BYTES]);
                Self::Packed { width, bytes }
            }
        })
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
            Self::Dynamic(values) => {
                write_with_type(values.is_valid(row).then(|| Value::decode(values.value(row))), out)
            }
            Self::Written(rows) => out.extend_from_slice(&rows[row]),
            Self::Tuple(members) => members.iter().for_each(|member| member.write(row, out)),
        }
    }
}
