//! A column's values as JSON.

use std::io::Write;
use std::iter::repeat_n;

use super::{Style, TimeStyle};
use crate::{ColumnType, PhysicalType, Result, any_scalar};
use arrow::array::{Array, AsArray};

use super::cells::{Cells, SHOWN_NULL, is_bare, write_list};

/// The bytes tested at once: one vector register on any x86-64 or ARM.
const LANE: usize = 16;

/// Writes the rows of one column.
pub struct JsonWriter<'a>(Values<'a>);

impl<'a> JsonWriter<'a> {
    /// Fails unless the array is of the type. Some readers need 64-bit integers in quotes, or they round them.
    pub fn new(column: &'a dyn Array, ty: &'a ColumnType, quotes_64_bit_integers: bool) -> Result<Self> {
        Self::with_times(column, ty, quotes_64_bit_integers, TimeStyle::Simple)
    }

    /// As [`Self::new`], for any style of times.
    pub fn with_times(
        column: &'a dyn Array,
        ty: &'a ColumnType,
        quotes_64_bit_integers: bool,
        times: TimeStyle,
    ) -> Result<Self> {
        Values::new(column, ty, quotes_64_bit_integers, times).map(Self)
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
    Bare(Cells<'a>),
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
    NamedTuple(&'a [String], Vec<Self>),
}

impl<'a> Values<'a> {
    fn new(column: &'a dyn Array, ty: &'a ColumnType, quotes_64_bit_integers: bool, times: TimeStyle) -> Result<Self> {
        let inner = |column: &'a dyn Array, ty: &'a ColumnType| Self::new(column, ty, quotes_64_bit_integers, times);
        Ok(match ty.physical() {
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
            any_scalar!() if is_bare(ty) => Self::Bare(Cells::new(column, ty, Style::Raw, times)?),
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
            Self::Bare(cells) | Self::Verbatim(cells) | Self::Quoted(cells) if cells.is_null(row) => {
                out.extend_from_slice(b"null")
            }
            Self::Bare(cells) => {
                let start = out.len();
                cells.write(row, out);
                // Only `nan` and `inf` end so.
                if matches!(out.last(), Some(b'n' | b'f')) {
                    out.splice(start.., *b"null");
                }
            }
            Self::Verbatim(cells) => {
                out.push(b'"');
                cells.write(row, out);
                out.push(b'"');
            }
            Self::Text(cells) if cells.is_null(row) => write_json_string(SHOWN_NULL.as_bytes(), out),
            Self::Quoted(cells) | Self::Text(cells) => write_json_string(cells.text(row, scratch), out),
            Self::Array { offsets, items } => {
                let depth = depth.filter(|_| !matches!(**items, Self::Bare(_) | Self::Verbatim(_) | Self::Quoted(_)));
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

/// Beyond what JSON requires, ClickHouse escapes `/` and the two line separators, so that a page can embed the text.
pub fn write_json_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(plain) = first_to_escape(text) {
        out.extend_from_slice(&text[..plain]);
        let (byte, rest) = (text[plain], &text[plain + 1..]);
        text = rest;
        match (byte, rest) {
            (b'"' | b'\\' | b'/', _) => out.extend_from_slice(&[b'\\', byte]),
            (0x08, _) => out.extend_from_slice(br"\b"),
            (0x0C, _) => out.extend_from_slice(br"\f"),
            (b'\n', _) => out.extend_from_slice(br"\n"),
            (b'\r', _) => out.extend_from_slice(br"\r"),
            (b'\t', _) => out.extend_from_slice(br"\t"),
            (..0x20, _) => _ = write!(out, r"\u{byte:04X}"),
            (_, [0x80, last @ (0xA8 | 0xA9), after @ ..]) => {
                out.extend_from_slice(if *last == 0xA8 { br"\u2028" } else { br"\u2029" });
                text = after;
            }
            _ => out.push(byte),
        }
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

/// 0xE2 is the first byte of the line separators.
#[inline(always)]
fn is_special(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\') | (byte == b'/') | (byte == 0xE2)
}

fn first_to_escape(text: &[u8]) -> Option<usize> {
    // With no branch, a lane is tested in a few vector instructions.
    let is_clean = |lane: &&[u8; LANE]| lane.iter().fold(0, |found, byte| found | u8::from(is_special(*byte))) == 0;
    let clean = text.as_chunks().0.iter().take_while(is_clean).count() * LANE;
    // The last lane overlaps the one before, so that a clean tail needs no loop of its own.
    if text.len() - clean < LANE && text.last_chunk().is_some_and(|last| is_clean(&last)) {
        return None;
    }
    text[clean..].iter().position(|byte| is_special(*byte)).map(|position| clean + position)
}
