//! Values as JSON for people and agents, in which every time names its zone.

use std::collections::HashMap;

use grainlog_types::dynamic::JsonStyle;
use grainlog_types::text::{JsonWriter, TimeStyle};
use grainlog_types::{Block, Field, Result};
use serde_json::Value;
use serde_json::value::RawValue;

/// A block's columns, ready to be written.
pub(crate) struct JsonCells<'a>(Vec<JsonWriter<'a>>);

impl<'a> JsonCells<'a> {
    pub(crate) fn of(fields: &'a [Field], block: &'a Block) -> Result<Self> {
        let style = JsonStyle { times: TimeStyle::Iso, ..JsonStyle::default() };
        let columns = fields.iter().zip(&block.columns);
        columns.map(|(field, column)| JsonWriter::with_style(column, &field.ty, style)).collect::<Result<_>>().map(Self)
    }

    pub(crate) fn in_row(&self, row: usize) -> impl Iterator<Item = String> {
        let mut scratch = Vec::new();
        self.0.iter().map(move |writer| {
            let mut json = Vec::new();
            writer.write(row, None, &mut scratch, &mut json);
            String::from_utf8_lossy(&json).into_owned()
        })
    }
}

/// An object with these members in this order. Each value is JSON already, so that no number is rounded.
pub fn json_object<'a>(members: impl IntoIterator<Item = (&'a str, impl AsRef<str>)>) -> String {
    let members = members.into_iter().map(|(name, json)| format!("{}:{}", Value::from(name), json.as_ref()));
    format!("{{{}}}", Vec::from_iter(members).join(","))
}

/// Anything but an object has none.
pub(super) fn members(object: &str) -> HashMap<String, &RawValue> {
    serde_json::from_str(object).unwrap_or_default()
}
