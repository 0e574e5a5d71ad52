//! A row as a log line: the keys that it has, as text. They come from `_row`, whose cost follows what the row holds.

use std::fmt;

use grainlog_oncall::rows_as_text;
use grainlog_types::keys::{EXTRA_NAME, extra_type};
use grainlog_types::lexer::quote_name;
use grainlog_types::main_columns::MainColumns;
use grainlog_types::{Block, Error, ErrorCode, Field, Result};
use serde::de::{MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::value::RawValue;

use super::roles::ValueKind;

/// One key of a line.
#[derive(Serialize)]
pub struct LineField {
    /// No other key of its line has it.
    pub name: String,
    /// Numbers are text too, since JavaScript would round those of 64 bits.
    pub text: String,
    kind: ValueKind,
}

/// Each is read for every row, whether or not the row has it.
const MAX_OWN_COLUMNS: usize = 32;

/// SQL for what [`lines_of`] needs: the column `row`, the `main` columns, which it lacks if they are MATERIALIZED, and
/// those among `fields` that JSON cannot spell. It has no zone for a time, no NaN, and its own form of a collection.
pub fn line_columns(row: &str, main: &MainColumns, fields: &[Field]) -> String {
    let is_spread = |field: &Field| field.name.starts_with(EXTRA_NAME) && field.ty == extra_type();
    let differs =
        |field: &&Field| field.ty.is_float() || matches!(ValueKind::of(&field.ty), ValueKind::Time | ValueKind::Nested);
    let main: Vec<_> = [&main.time, &main.level, &main.message].into_iter().flatten().collect();
    let own = fields.iter().filter(differs).filter(|field| !is_spread(field) && !main.contains(&&field.name));
    let names = main.iter().copied().chain(own.map(|field| &field.name).take(MAX_OWN_COLUMNS));
    names.fold(quote_name(row), |list, name| format!("{list}, {}", quote_name(name)))
}

/// The block starts with [`line_columns`]. Any column that `_row` lacks, such as `_seq`, ends each line.
pub fn lines_of(fields: &[Field], block: &Block) -> Result<Vec<Vec<LineField>>> {
    let line = |cells: Vec<Option<String>>| {
        let mut cells = fields.iter().zip(cells).filter_map(|(field, cell)| Some((field, cell?)));
        let row = cells.next().map(|(_, row)| row).unwrap_or_default();
        let members = serde_json::Deserializer::from_str(&row).deserialize_map(Members);
        let mut line = members
            .map_err(|error| Error::new(ErrorCode::IncorrectData, format!("A row is no JSON object: {error}")))?;
        for (field, text) in cells {
            let own = LineField { name: field.name.clone(), text, kind: ValueKind::of(&field.ty) };
            match line.iter_mut().find(|member| member.name == own.name) {
                Some(member) => *member = own,
                None => line.push(own),
            }
        }
        Ok(line)
    };
    rows_as_text(fields, block)?.into_iter().map(line).collect()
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
            line.push(LineField { name, text, kind });
        }
        Ok(line)
    }
}
