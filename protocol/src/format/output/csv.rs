//! CSV as ClickHouse writes it: all but numbers and Bool in quotes, and each member of a tuple in its own column.

use arrow::array::{Array, AsArray};
use grainlog_types::dynamic::Value;
use grainlog_types::text::{Cells, Style, is_bare};
use grainlog_types::{Block, ColumnType, Field, Result, StringColumn, TupleMembers};

use super::cell::write_lines;
use super::tab_separated::NULL;
use crate::format::{FormatOptions, Header};

/// How a column's values are written.
enum Quoting<'a> {
    Bare,
    /// In quotes, of which they have none themselves.
    Plain,
    Doubled,
    Blank,
    /// Each value of a Dynamic column is written as its own type is.
    ByValue(&'a StringColumn),
}

pub(super) fn write_header(header: Header, fields: &[Field], delimiter: u8, out: &mut Vec<u8>) {
    let fields: Vec<Field> = fields.iter().cloned().flat_map(flatten_field).collect();
    for line in header.lines(&fields) {
        write_lines(&line, 1, delimiter, out, |text, _, out| write_quoted(text.as_bytes(), out));
    }
}

pub(super) fn write_rows<'a>(
    fields: &'a [Field],
    block: &'a Block,
    options: &FormatOptions,
    out: &mut Vec<u8>,
) -> Result<()> {
    let columns = fields.iter().zip(&block.columns).flat_map(|(field, column)| flatten_column(column, &field.ty));
    let cells = |(column, ty): (&'a dyn Array, &'a ColumnType)| {
        let cells = Cells::new(column, ty, Style::Raw, options.times)?;
        let quoting = match ty {
            _ if is_bare(ty) => Quoting::Bare,
            ColumnType::Dynamic => Quoting::ByValue(column.as_binary()),
            ColumnType::Tuple(_) => Quoting::Blank,
            _ if cells.may_have(|byte| byte == b'"') => Quoting::Doubled,
            _ => Quoting::Plain,
        };
        Ok((cells, quoting))
    };
    let (columns, mut scratch) = (columns.map(cells).collect::<Result<Vec<_>>>()?, Vec::new());
    write_lines(&columns, block.rows, options.csv_delimiter, out, |(cells, quoting), row, out| match quoting {
        _ if cells.is_null(row) => out.extend_from_slice(NULL),
        Quoting::Bare => cells.write(row, out),
        Quoting::Plain => {
            out.push(b'"');
            cells.write(row, out);
            out.push(b'"');
        }
        Quoting::ByValue(values) if !matches!(Value::decode(values.value(row)), Value::String(_) | Value::Json(_)) => {
            cells.write(row, out)
        }
        Quoting::Doubled | Quoting::ByValue(_) => write_quoted(cells.text(row, &mut scratch), out),
        Quoting::Blank => {}
    });
    Ok(())
}

/// An empty tuple has no members to stand for it, and keeps a blank column.
fn members(ty: &ColumnType) -> Option<&TupleMembers> {
    match ty {
        ColumnType::Tuple(members) if !members.is_empty() => Some(members),
        _ => None,
    }
}

fn flatten_field(field: Field) -> Vec<Field> {
    let Some(members) = members(&field.ty) else { return vec![field] };
    members
        .iter()
        .cloned()
        .zip(0..)
        .flat_map(|(ty, at)| flatten_field(Field::new(format!("{}.{}", field.name, members.label(at)), ty)))
        .collect()
}

fn flatten_column<'a>(column: &'a dyn Array, ty: &'a ColumnType) -> Vec<(&'a dyn Array, &'a ColumnType)> {
    let Some(members) = members(ty) else { return vec![(column, ty)] };
    column.as_struct().columns().iter().zip(members).flat_map(|(column, ty)| flatten_column(column, ty)).collect()
}

fn write_quoted(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(quote) = memchr::memchr(b'"', text) {
        out.extend_from_slice(&text[..=quote]);
        out.push(b'"');
        text = &text[quote + 1..];
    }
    out.extend_from_slice(text);
    out.push(b'"');
}
