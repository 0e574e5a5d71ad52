//! Which of a table's columns the page makes a log line of.

use grainlog_engine::{ColumnSchema, TableSchema};
use grainlog_types::main_columns::MainColumns;
use grainlog_types::{ColumnType, TypeFamily};
use serde::Serialize;

/// Each list names one side of where a line comes from, in any letter case.
const SOURCE_NAMES: [&[&str]; 4] = [
    &["service", "service.name", "service_name", "servicename", "app", "appname", "app_name", "program", "job"],
    &["host", "hostname", "host.name", "node", "instance"],
    &["pod", "k8s.pod.name", "kubernetes.pod_name", "container", "container_name", "container.name"],
    &["file", "_file", "filename", "log.file.path", "source"],
];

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
        let sources = SOURCE_NAMES.iter().filter_map(|names| names.iter().find_map(named));
        Self { time, message, level, sources: sources.map(|column| column.name.clone()).collect() }
    }

    pub(crate) fn names(&self) -> impl Iterator<Item = &String> {
        [&self.time, &self.level, &self.message].into_iter().flatten().chain(&self.sources)
    }
}

/// As much of a type as decides how its values are shown.
#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum ValueKind {
    Time,
    Date,
    Number,
    Text,
    Nested,
    Other,
}

impl ValueKind {
    pub(crate) fn of(ty: &ColumnType) -> Self {
        match ty.family() {
            TypeFamily::DateTime => Self::Time,
            TypeFamily::Date => Self::Date,
            TypeFamily::String => Self::Text,
            TypeFamily::Integer | TypeFamily::Float | TypeFamily::Decimal => Self::Number,
            TypeFamily::Nested => Self::Nested,
            TypeFamily::Bool | TypeFamily::Uuid | TypeFamily::Nothing | TypeFamily::Dynamic => Self::Other,
            TypeFamily::FixedString | TypeFamily::Enum | TypeFamily::Address => Self::Other,
        }
    }
}
