//! The JSON formats: a row on each line, or one document that also describes the columns and the query.

use std::io::Write;

use grainlog_types::{Block, Field, Result};

use super::Statistics;
use crate::format::{FormatOptions, JsonRow};
use grainlog_types::dynamic::JsonStyle;
use grainlog_types::text::{
    BLOCK_BYTES, Cells, JsonWriter, Style, append_start, write_json_string, write_list, write_valid,
};

/// The depth of a row's members in a document.
const MEMBER_DEPTH: usize = 3;

pub(super) fn write_header(lines: Vec<Vec<String>>, out: &mut Vec<u8>) {
    for line in lines {
        write_list([b"[", b", ", b"]\n"], line, out, |text, out| write_json_string(text.as_bytes(), out));
    }
}

pub(super) fn write_lines(
    fields: &[Field],
    block: &Block,
    shape: JsonRow,
    options: &FormatOptions,
    out: &mut Vec<u8>,
) -> Result<()> {
    let (colon, brackets): (&[u8], [&[u8]; 3]) = match shape {
        _ if !shape.is_array() => (b":", [b"{", b",", b"}\n"]),
        _ => (b"", [b"[", b", ", b"]\n"]),
    };
    let mut members = Members::new(fields, block, colon, shape, options)?;
    (0..block.rows).for_each(|row| members.write(row, brackets, None, out));
    Ok(())
}

pub(super) fn open_document(fields: &[Field], out: &mut Vec<u8>) {
    write_list([b"{\n\t\"meta\":\n\t[\n", b",\n", b"\n\t],\n\n\t\"data\":\n\t[\n"], fields, out, |field, out| {
        out.extend_from_slice(b"\t\t{\n\t\t\t\"name\": ");
        write_json_string(field.name.as_bytes(), out);
        out.extend_from_slice(b",\n\t\t\t\"type\": ");
        write_json_string(field.ty.to_string().as_bytes(), out);
        out.extend_from_slice(b"\n\t\t}");
    });
}

/// `earlier` rows have been written before these.
pub(super) fn write_document_rows(
    fields: &[Field],
    block: &Block,
    shape: JsonRow,
    options: &FormatOptions,
    earlier: usize,
    out: &mut Vec<u8>,
) -> Result<()> {
    let (colon, brackets, depth): (&[u8], [&[u8]; 3], _) = match shape {
        _ if !shape.is_array() => (b": ", [b"\t\t{\n\t\t\t", b",\n\t\t\t", b"\n\t\t}"], Some(MEMBER_DEPTH)),
        _ => (b"", [b"\t\t[", b", ", b"]"], None),
    };
    let (mut members, start) = (Members::new(fields, block, colon, shape, options)?, out.len());
    for row in 0..block.rows {
        if earlier + row > 0 {
            out.extend_from_slice(b",\n");
        }
        members.write(row, brackets, depth, out);
    }
    // As in ClickHouse, a document is always UTF-8, while rows on lines of their own keep a String's bytes.
    if str::from_utf8(&out[start..]).is_err() {
        write_valid(&out.split_off(start), out);
    }
    Ok(())
}

pub(super) fn close_document(rows: usize, statistics: Statistics, out: &mut Vec<u8>) {
    let Statistics { elapsed, read_rows, read_bytes } = statistics;
    _ = write!(
        out,
        "\n\t],\n\n\t\"rows\": {rows},\n\n\t\"statistics\":\n\t{{\n\t\t\"elapsed\": {:.9},\n\
         \t\t\"rows_read\": {read_rows},\n\t\t\"bytes_read\": {read_bytes}\n\t}}\n}}\n",
        elapsed.as_secs_f64()
    );
}

pub(super) fn close_failed_document(rows: usize, error: &str, out: &mut Vec<u8>) {
    _ = write!(out, "\n\t],\n\n\t\"rows\": {rows},\n\n\t\"exception\": ");
    write_json_string(error.as_bytes(), out);
    out.extend_from_slice(b"\n}\n");
}

pub(super) fn write_error_line(shape: JsonRow, error: &str, out: &mut Vec<u8>) {
    let brackets: [&[u8]; 3] = if shape.is_array() { [b"[", b"", b"]\n"] } else { [b"{\"exception\": ", b"", b"}\n"] };
    write_list(brackets, [error], out, |error, out| write_json_string(error.as_bytes(), out));
}

/// A block's columns, each with the text that comes before its value.
struct Members<'a> {
    /// Each text is followed by a block to spare, and comes with its length.
    columns: Vec<(Vec<u8>, usize, JsonWriter<'a>)>,
    scratch: Vec<u8>,
}

impl<'a> Members<'a> {
    /// With no `colon` there are no keys.
    fn new(
        fields: &'a [Field],
        block: &'a Block,
        colon: &[u8],
        shape: JsonRow,
        options: &FormatOptions,
    ) -> Result<Self> {
        let FormatOptions { quotes_64_bit_integers, quotes_denormals, times, .. } = *options;
        let style = JsonStyle { quotes_64_bit_integers, quotes_denormals, times, marks_floats: false };
        let mut columns = Vec::new();
        for (field, column) in fields.iter().zip(&block.columns) {
            let mut key = Vec::new();
            if !colon.is_empty() {
                write_json_string(field.name.as_bytes(), &mut key);
                key.extend_from_slice(colon);
            }
            let len = key.len();
            key.extend([0; BLOCK_BYTES]);
            let values = match shape.has_strings() {
                true => JsonWriter::of_strings(Cells::new(column, &field.ty, Style::Raw, times)?),
                false => JsonWriter::with_style(column, &field.ty, style)?,
            };
            columns.push((key, len, values));
        }
        Ok(Self { columns, scratch: Vec::new() })
    }

    fn write(&mut self, row: usize, brackets: [&[u8]; 3], depth: Option<usize>, out: &mut Vec<u8>) {
        write_list(brackets, &self.columns, out, |(key, len, values), out| {
            append_start(key, *len, out);
            values.write(row, depth, &mut self.scratch, out);
        });
    }
}
