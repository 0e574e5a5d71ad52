//! A row as a log line: the keys that it has, as text. They come from `_row`, whose cost follows what the row holds.

use std::fmt;

use grainlog_types::keys::{EXTRA_NAME, extra_type};
use grainlog_types::lexer::quote_name;
use grainlog_types::{Block, Error, ErrorCode, Field, Result};
use serde::de::{MapAccess, Visitor};
use serde::{Deserializer, Serialize};
use serde_json::value::RawValue;

use super::roles::ValueKind;
use super::row::rows_as_text;

/// One key of a line.
#[derive(Serialize)]
pub struct LineField {
    /// No other key of its line has it.
    pub name: String,
    /// Numbers are text too, since JavaScript would round those of 64 bits.
    pub text: String,
    kind: ValueKind,
}

/// SQL for what [`lines_of`] needs: the column `row`, and those among `fields` whose JSON is not their text. A time
/// lacks its zone there, and a collection is spelled otherwise than in SQL.
pub fn line_columns(row: &str, fields: &[Field]) -> String {
    let is_spread = |field: &Field| field.name.starts_with(EXTRA_NAME) && field.ty == extra_type();
    let differs = |field: &&Field| matches!(ValueKind::of(&field.ty), ValueKind::Time | ValueKind::Nested);
    let own = fields.iter().filter(differs).filter(|field| !is_spread(field)).map(|field| field.name.as_str());
    [row].into_iter().chain(own).map(quote_name).collect::<Vec<_>>().join(", ")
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
        let (mut line, mut names) = (Vec::new(), std::collections::HashSet::new());
        while let Some((mut name, value)) = members.next_entry::<String, &RawValue>()? {
            // The earlier value of a key that its sender repeated, which the stored map keeps.
            while !names.insert(name.clone()) {
                name = format!("{EXTRA_NAME}.{name}");
            }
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
