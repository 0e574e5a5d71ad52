//! Writing the values of a JSON column.

use arrow::array::{Array, ArrayRef, AsArray, Int64Array, MapArray};
use arrow::compute::cast;

use super::{Style, ValueWriter, write_list};
use crate::text::dynamic::{JsonStyle, Value, nest};
use crate::text::json_escape::write_json_string;
use crate::{ColumnType, JsonType, PathForm, StringColumn};

/// Writes each row as an object on one line.
pub(in crate::text) struct ObjectWriter<'a> {
    offsets: &'a [i32],
    paths: &'a StringColumn,
    values: &'a StringColumn,
    json: &'a JsonType,
    /// The text of each typed path's default.
    defaults: Vec<Vec<u8>>,
    style: JsonStyle,
}

enum Member<'a> {
    Stored(&'a ColumnType, &'a [u8]),
    Default(&'a [u8]),
}

impl<'a> ObjectWriter<'a> {
    pub(in crate::text) fn new(objects: &'a MapArray, json: &'a JsonType, style: JsonStyle) -> Self {
        let default = |(_, ty): &(String, ColumnType)| {
            let mut text = Vec::new();
            write_default(ty, style, &mut text);
            text
        };
        let (paths, values) = (objects.keys().as_binary(), objects.values().as_binary());
        let defaults = json.typed.iter().map(default).collect();
        Self { offsets: objects.value_offsets(), paths, values, json, defaults, style }
    }

    pub(in crate::text) fn write(&self, row: usize, out: &mut Vec<u8>) {
        let stored = (self.offsets[row] as usize..self.offsets[row + 1] as usize).map(|entry| {
            let path = self.paths.value(entry);
            (path, Member::Stored(self.json.type_of(path), self.values.value(entry)))
        });
        let typed = self.json.typed.iter().zip(&self.defaults);
        let mut members: Vec<_> =
            stored.chain(typed.map(|((path, _), text)| (path.as_bytes(), Member::Default(text)))).collect();
        if !self.defaults.is_empty() {
            members.sort_by_key(|(path, _)| *path);
            members.dedup_by_key(|(path, _)| *path);
        }
        nest(members, out, |member, out| match member {
            Member::Stored(ty, stored) => write_stored(ty, stored, self.style, out),
            Member::Default(text) => out.extend_from_slice(text),
        });
    }
}

fn write_stored(ty: &ColumnType, stored: &[u8], style: JsonStyle, out: &mut Vec<u8>) {
    match (PathForm::of(ty), Value::decode(stored)) {
        (PathForm::Text, _) => write_json_string(stored, out),
        (PathForm::Integers, Value::Integer(number))
            if !ty.is_integer()
                && let Ok(column) = cast(&Int64Array::from(vec![number as i64]), &ty.arrow_type()) =>
        {
            write_scalar(&column, ty, style, out);
        }
        (_, Value::String(digits)) if ty.is_decimal() => out.extend_from_slice(digits),
        (_, value) => value.write_json(for_type(style, ty), out),
    }
}

/// Only integers that may have 64 bits are ever put in quotes.
fn for_type(style: JsonStyle, ty: &ColumnType) -> JsonStyle {
    let is_wide = matches!(ty.base(), ColumnType::Int64 | ColumnType::UInt64 | ColumnType::Dynamic);
    JsonStyle { quotes_64_bit_integers: style.quotes_64_bit_integers && is_wide, ..style }
}

fn write_scalar(one_row: &ArrayRef, ty: &ColumnType, style: JsonStyle, out: &mut Vec<u8>) {
    let mut text = Vec::new();
    match ValueWriter::with_times(one_row, ty, Style::Raw, style.times) {
        Ok(writer) if one_row.logical_null_count() == 0 => writer.write(0, &mut text),
        _ => return out.extend_from_slice(b"null"),
    }
    let is_bare = (ty.is_number() || *ty.base() == ColumnType::Bool) && !for_type(style, ty).quotes_64_bit_integers;
    if is_bare { out.extend(text) } else { write_json_string(&text, out) }
}

fn write_default(ty: &ColumnType, style: JsonStyle, out: &mut Vec<u8>) {
    match ty {
        ColumnType::Array(_) => out.extend_from_slice(b"[]"),
        ColumnType::Map(..) => out.extend_from_slice(b"{}"),
        ColumnType::Json(json) => ObjectWriter::new(ty.defaults(1).as_map(), json, style).write(0, out),
        ColumnType::Tuple(members) => {
            write_list(if members.names().is_some() { b"{}" } else { b"[]" }, 0..members.len(), out, |at, out| {
                if let Some(names) = members.names() {
                    write_json_string(names[at].as_bytes(), out);
                    out.push(b':');
                }
                write_default(&members[at], style, out);
            });
        }
        _ => write_scalar(&ty.defaults(1), ty, style, out),
    }
}
