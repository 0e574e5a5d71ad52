//! Which of a table's columns hold the time, the message, the level and the source. Names match in any letter case.

use grainlog_search::message_column;
use grainlog_types::{ColumnType, Field};
use serde::Serialize;

const TIME_NAMES: [&str; 4] = ["ts", "timestamp", "time", "event_time"];
const LEVEL_NAMES: [&str; 8] =
    ["level", "log.level", "log_level", "loglevel", "levelname", "severity", "severity_text", "severitytext"];
/// Each list names one side of where a line comes from.
const SOURCE_NAMES: [&[&str]; 4] = [
    &["service", "service.name", "service_name", "servicename", "app", "appname", "app_name", "program", "job"],
    &["host", "hostname", "host.name", "node", "instance"],
    &["pod", "k8s.pod.name", "kubernetes.pod_name", "container", "container_name", "container.name"],
    &["file", "_file", "filename", "log.file.path", "source"],
];

/// The names of the columns that a log line is made of, where the table has them.
#[derive(Serialize)]
pub struct ColumnRoles {
    /// When it was written.
    pub time: Option<String>,
    /// Its text.
    pub message: Option<String>,
    /// Its severity.
    pub level: Option<String>,
    /// Where it comes from, such as its service and its host.
    pub sources: Vec<String>,
}

impl ColumnRoles {
    /// Tells them by their names and types.
    pub fn of(fields: &[Field]) -> Self {
        let named = |names: &[&str], kinds: &[ValueKind]| {
            let candidates = fields.iter().filter(|field| kinds.contains(&ValueKind::of(&field.ty)));
            names.iter().find_map(|name| candidates.clone().find(|field| field.name.eq_ignore_ascii_case(name)))
        };
        let first_time = || fields.iter().find(|field| ValueKind::of(&field.ty) == ValueKind::Time);
        let name = |field: &Field| field.name.clone();
        Self {
            time: named(&TIME_NAMES, &[ValueKind::Time]).or_else(first_time).map(name),
            message: message_column(fields).map(name),
            level: named(&LEVEL_NAMES, &[ValueKind::Text, ValueKind::Number]).map(name),
            sources: SOURCE_NAMES.iter().filter_map(|names| named(names, &[ValueKind::Text])).map(name).collect(),
        }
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
        match ty.base() {
            ColumnType::DateTime(_) | ColumnType::DateTime64(..) => Self::Time,
            ColumnType::Date | ColumnType::Date32 => Self::Date,
            ColumnType::String => Self::Text,
            ty if ty.is_integer() || ty.is_float() => Self::Number,
            ty if ty.is_nested() => Self::Nested,
            _ => Self::Other,
        }
    }
}
