//! Which of a table's columns the page makes a log line of.

use grainlog_engine::{ColumnSchema, TableSchema};
use grainlog_types::main_columns::MainColumns;
use serde::Serialize;

use super::line_field::ValueKind;
use super::sources::SOURCE_NAMES;

/// The table's [`MainColumns`], and those that say where a line comes from, such as its service and its host.
#[derive(Serialize)]
pub(crate) struct ColumnRoles {
    time: Option<String>,
    message: Option<String>,
    level: Option<String>,
    sources: Vec<String>,
}

impl ColumnRoles {
    pub(crate) fn new(schema: &TableSchema) -> Self {
        let MainColumns { time, message, level } = schema.main_columns().clone();
        let is_text = |column: &&ColumnSchema| column.is_ordinary() && ValueKind::of(&column.ty) == ValueKind::Text;
        let named = |name: &&str| schema.column_named_in_any_case(name).filter(is_text);
        let sources = SOURCE_NAMES.iter().filter_map(|side| side.iter().copied().flatten().find_map(named));
        Self { time, message, level, sources: sources.map(|column| column.name.clone()).collect() }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        [&self.time, &self.level, &self.message].into_iter().flatten().chain(&self.sources)
    }
}
