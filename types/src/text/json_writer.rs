//! A column's values as JSON.

use std::iter::repeat_n;

use super::Style;
use crate::{ColumnType, PhysicalType, Result, StringColumn, any_scalar};
use arrow::array::{Array, AsArray};

use super::cells::{Cells, SHOWN_NULL, is_bare, write_list};
use super::dynamic::{JsonStyle, Value};
use super::json_escape::{is_special, write_json_string};
use super::writer::ObjectWriter;

/// Writes the rows of one column.
pub struct JsonWriter<'a>(Values<'a>);

impl<'a> JsonWriter<'a> {
    /// Fails unless the array is of the type. Some readers need 64-bit integers in quotes, or they round them.
    pub fn new(column: &'a dyn Array, ty: &'a ColumnType, quotes_64_bit_integers: bool) -> Result<Self> {
        Self::with_style(column, ty, JsonStyle { quotes_64_bit_integers, ..JsonStyle::default() })
    }

    /// As [`Self::new`], in any style.
    pub fn with_style(column: &'a dyn Array, ty: &'a ColumnType, style: JsonStyle) -> Result<Self> {
        Values::new(column, ty, style).map(Self)
    }

    /// For text that is to be read again, and must give the same instants and the same kinds of number.
    pub fn exact(column: &'a dyn Array, ty: &'a ColumnType) -> Result<Self> {
        Values::new(column, ty, JsonStyle::EXACT).map(Self)
    }

    /// Writes each value's text as a string, whatever its type.
    pub fn of_strings(cells: Cells<'a>) -> Self {
        Self(Values::Text(cells))
    }

    /// With a `depth`, each item is on a line of its own and one tab deeper, except in an array of scalars. `scratch`
    /// saves an allocation for each value.
    #[inline]
    pub fn write(&self, row: usize, depth: Option<usize>, scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
        self.0.write(row, depth, scratch, out);
    }
}

enum Values<'a> {
    Bare(Cells<'a>, JsonStyle),
    /// With no byte to escape.
    Verbatim(Cells<'a>),
    Quoted(Cells<'a>),
    /// NULL too is a string.
    Text(Cells<'a>),
    Array {
        offsets: &'a [i32],
        items: Box<Self>,
    },
    Map {
        offsets: &'a [i32],
        keys: Cells<'a>,
        values: Box<Self>,
    },
    Tuple(Vec<Self>),
    Object(Box<ObjectWriter<'a>>),
    Dynamic(&'a StringColumn, JsonStyle),
    NamedTuple(&'a [String], Vec<Self>),
}

impl<'a> Values<'a> {
    fn new(column: &'a dyn Array, ty: &'a ColumnType, style: JsonStyle) -> Result<Self> {
        let JsonStyle { quotes_64_bit_integers, times, .. } = style;
        let inner = |column: &'a dyn Array, ty: &'a ColumnType| Self::new(column, ty, style);
        Ok(match ty.physical() {
            _ if let ColumnType::Json(json) = ty => {
                Self::Object(Box::new(ObjectWriter::new(column.as_map(), json, style)))
            }
            _ if *ty == ColumnType::Dynamic => Self::Dynamic(column.as_binary(), style),
            PhysicalType::Array(item) => {
                let lists = column.as_list::<i32>();
                Self::Array { offsets: lists.value_offsets(), items: Box::new(inner(lists.values(), item)?) }
            }
            PhysicalType::Map(key, value) => {
                let maps = column.as_map();
                let keys = Cells::new(maps.keys(), key, Style::Raw, times)?;
                Self::Map { offsets: maps.value_offsets(), keys, values: Box::new(inner(maps.values(), value)?) }
            }
            PhysicalType::Tuple(members) => {
                let members = column.as_struct().columns().iter().zip(members);
                let members = members.map(|(column, ty)| inner(column, ty)).collect::<Result<_>>()?;
                match ty {
                    ColumnType::Tuple(named) if let Some(names) = named.names() => Self::NamedTuple(names, members),
                    _ => Self::Tuple(members),
                }
            }
            PhysicalType::Int64 | PhysicalType::UInt64 if quotes_64_bit_integers && !ty.is_decimal() => {
                Self::Verbatim(Cells::new(column, ty, Style::Raw, times)?)
            }
            any_scalar!() if is_bare(ty) => Self::Bare(Cells::new(column, ty, Style::Raw, times)?, style),
            any_scalar!() => match Cells::new(column, ty, Style::Raw, times)? {
                cells if cells.may_have(is_special) => Self::Quoted(cells),
                cells => Self::Verbatim(cells),
            },
        })
    }

    fn write(&self, row: usize, depth: Option<usize>, scratch: &mut Vec<u8>, out: &mut Vec<u8>) {
        let elements = |offsets: &[i32]| offsets[row] as usize..offsets[row + 1] as usize;
        let deeper = depth.map(|depth| depth + 1);
        match self {
            Self::Bare(cells, _) | Self::Verbatim(cells) | Self::Quoted(cells) if cells.is_null(row) => {
                out.extend_from_slice(b"null")
            }
            Self::Bare(cells, style) => {
                let start = out.len();
                cells.write(row, out);
                style.mend_denormal(start, out);
            }
            Self::Verbatim(cells) => {
                out.push(b'"');
                cells.write(row, out);
                out.push(b'"');
            }
            Self::Text(cells) if cells.is_null(row) => write_json_string(SHOWN_NULL.as_bytes(), out),
            Self::Quoted(cells) | Self::Text(cells) => write_json_string(cells.text(row, scratch), out),
            Self::Array { offsets, items } => {
                let depth = depth.filter(|_| !matches!(**items, Self::Bare(..) | Self::Verbatim(_) | Self::Quoted(_)));
                let deeper = deeper.filter(|_| depth.is_some());
                write_items(b"[]", elements(offsets), depth, out, |item, out| items.write(item, deeper, scratch, out));
            }
            Self::Map { offsets, keys, values } => write_items(b"{}", elements(offsets), depth, out, |entry, out| {
                write_json_string(keys.text(entry, scratch), out);
                out.extend_from_slice(if depth.is_some() { b": " } else { b":" });
                values.write(entry, deeper, scratch, out);
            }),
            Self::Tuple(members) => {
                write_items(b"[]", members, depth, out, |member, out| member.write(row, deeper, scratch, out));
            }
            Self::Object(objects) => objects.write(row, out),
            Self::Dynamic(values, _) if values.is_null(row) => out.extend_from_slice(b"null"),
            Self::Dynamic(values, style) => Value::decode(values.value(row)).write_json(*style, out),
            Self::NamedTuple(names, members) => {
                write_items(b"{}", names.iter().zip(members), depth, out, |(name, member), out| {
                    write_json_string(name.as_bytes(), out);
                    out.extend_from_slice(if depth.is_some() { b": " } else { b":" });
                    member.write(row, deeper, scratch, out);
                });
            }
        }
    }
}

fn write_items<T>(
    &[open, close]: &[u8; 2],
    items: impl IntoIterator<Item = T>,
    depth: Option<usize>,
    out: &mut Vec<u8>,
    mut write_item: impl FnMut(T, &mut Vec<u8>),
) {
    let new_line = |tabs, out: &mut Vec<u8>| out.extend([b'\n'].into_iter().chain(repeat_n(b'\t', tabs)));
    let mut last_depth = None;
    write_list([&[open], b",", b""], items, out, |item, out| {
        depth.inspect(|depth| new_line(depth + 1, out));
        last_depth = depth;
        write_item(item, out);
    });
    last_depth.inspect(|depth| new_line(*depth, out));
    out.push(close);
}
