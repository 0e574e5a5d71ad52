//! A row as a log line: the keys that it has, as text. They come from `_row`, whose cost follows what the row holds.

use std::fmt;

use grainlog_oncall::rows_as_text;
use grainlog_search::has_keys;
use grainlog_types::keys::{EXTRA_NAME, extra_type};
use grainlog_types::lexer::quote_name;
use grainlog_types::main_columns::MainColumns;
use grainlog_types::text::JsonWriter;
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Field, Result};
use serde::Deserializer;
use serde::de::{MapAccess, Visitor};
use serde_json::value::RawValue;

use super::line_field::{LineField, ValueKind};
use super::sources::mark_sources;

/// Each is read for every row, whether or not the row has it.
const MAX_OWN_COLUMNS: usize = 32;

/// SQL for what [`lines_of`] needs: the column `row`, the `main` columns, which it lacks if they are MATERIALIZED, and
/// those among `fields` that JSON cannot spell. It has no zone for a time, no NaN, and its own form of a collection.
pub fn line_columns(row: &str, main: &MainColumns, fields: &[Field]) -> String {
    line_columns_with(row, main, fields, &[])
}

/// As [`line_columns`], with the `computed` columns too, which `row` lacks.
pub(crate) fn line_columns_with(row: &str, main: &MainColumns, fields: &[Field], computed: &[Field]) -> String {
    let is_spread = |field: &Field| field.name.starts_with(EXTRA_NAME) && field.ty == extra_type();
    let differs =
        |field: &&Field| field.ty.is_float() || matches!(ValueKind::of(&field.ty), ValueKind::Time | ValueKind::Nested);
    let main: Vec<_> = [&main.time, &main.level, &main.message].into_iter().flatten().collect();
    let mut own: Vec<_> = computed.iter().chain(fields.iter().filter(differs)).collect();
    own.retain(|field| !is_spread(field) && !main.contains(&&field.name));
    own.sort_by_key(|field| !has_keys(&field.ty));
    let names = main.iter().copied().chain(own.iter().map(|field| &field.name).take(MAX_OWN_COLUMNS + computed.len()));
    names.fold(quote_name(row), |list, name| format!("{list}, {}", quote_name(name)))
}

/// The block starts with [`line_columns`]. Any column that `_row` lacks, such as `_seq`, ends each line.
pub fn lines_of(fields: &[Field], block: &Block) -> Result<Vec<Vec<LineField>>> {
    let writers = fields
        .iter()
        .zip(&block.columns)
        .map(|(field, column)| has_keys(&field.ty).then(|| JsonWriter::new(column, &field.ty, false)).transpose());
    let writers = writers.collect::<Result<Vec<_>>>()?;
    let line = |(position, cells): (usize, Vec<Option<String>>)| {
        let mut cells = fields.iter().zip(&writers).zip(cells).filter_map(|(column, cell)| Some((column, cell?)));
        let mut line = members(&cells.next().map(|(_, row)| row).unwrap_or_default())?;
        for ((field, writer), text) in cells {
            let entries = writer.as_ref().map(|writer| entries(writer, position, &field.ty)).transpose()?;
            let (name, kind) = (field.name.clone(), ValueKind::of(&field.ty));
            let own = LineField { name, text, kind, entries: entries.unwrap_or_default(), is_source: false };
            match line.iter_mut().find(|member| member.name == own.name) {
                Some(member) => *member = own,
                None => line.push(own),
            }
        }
        mark_sources(&mut line);
        Ok(line)
    };
    rows_as_text(fields, block)?.into_iter().enumerate().map(line).collect()
}

fn entries(writer: &JsonWriter<'_>, row: usize, ty: &ColumnType) -> Result<Vec<LineField>> {
    let mut json = Vec::new();
    writer.write(row, None, &mut Vec::new(), &mut json);
    let mut entries = members(&String::from_utf8_lossy(&json))?;
    entries.retain(|entry| entry.kind != ValueKind::Other || entry.text != "null");
    if matches!(ty, ColumnType::Json(_)) { paths(entries) } else { Ok(entries) }
}

/// Puts the members of each object in its place, named as `object.member`.
fn paths(entries: Vec<LineField>) -> Result<Vec<LineField>> {
    let mut all = Vec::new();
    for entry in entries {
        if entry.kind == ValueKind::Nested && entry.text.starts_with('{') {
            let inner = paths(members(&entry.text)?)?.into_iter();
            all.extend(inner.map(|inner| LineField { name: format!("{}.{}", entry.name, inner.name), ..inner }));
        } else {
            all.push(entry);
        }
    }
    Ok(all)
}

fn members(object: &str) -> Result<Vec<LineField>> {
    let members = serde_json::Deserializer::from_str(object).deserialize_map(Members);
    members.map_err(|error| Error::new(ErrorCode::IncorrectData, format!("A row is no JSON object: {error}")))
}

/// Reads an object's members in their order.
struct Members;

impl<'de> Visitor<'de> for Members {
    type Value = Vec<LineField>;

    fn expecting(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str("an object")
    }

    fn visit_map<M: MapAccess<'de>>(self, mut members: M) -> Result<Self::Value, M::Error> {
        let mut line = Vec::new();
        while let Some((name, value)) = members.next_entry::<String, &RawValue>()? {
            let json = value.get();
            let (text, kind) = match json.as_bytes().first() {
                Some(b'"') => (serde_json::from_str(json).map_err(serde::de::Error::custom)?, ValueKind::Text),
                Some(b'[' | b'{') => (json.to_owned(), ValueKind::Nested),
                Some(b'-' | b'0'..=b'9') => (json.to_owned(), ValueKind::Number),
                _ => (json.to_owned(), ValueKind::Other),
            };
            line.push(LineField { name, text, kind, entries: Vec::new(), is_source: false });
        }
        Ok(line)
    }
}
