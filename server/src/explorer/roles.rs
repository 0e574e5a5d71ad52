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

#[derive(Serialize)]
pub(super) struct Layout {
    pub(super) time: Option<String>,
    pub(super) message: Option<String>,
    pub(super) level: Option<String>,
    pub(super) sources: Vec<String>,
}

impl Layout {
    pub(super) fn of(fields: &[Field]) -> Self {
        let named = |names: &[&str], kinds: &[Kind]| {
            let candidates = fields.iter().filter(|field| kinds.contains(&Kind::of(&field.ty)));
            names.iter().find_map(|name| candidates.clone().find(|field| field.name.eq_ignore_ascii_case(name)))
        };
        let first_time = || fields.iter().find(|field| Kind::of(&field.ty) == Kind::Time);
        let name = |field: &Field| field.name.clone();
        Self {
            time: named(&TIME_NAMES, &[Kind::Time]).or_else(first_time).map(name),
            message: message_column(fields).map(name),
            level: named(&LEVEL_NAMES, &[Kind::Text, Kind::Number]).map(name),
            sources: SOURCE_NAMES.iter().filter_map(|names| named(names, &[Kind::Text])).map(name).collect(),
        }
    }
}

#[derive(Serialize)]
pub(super) struct Column {
    name: String,
    #[serde(rename = "type")]
    ty: String,
    kind: Kind,
}

impl Column {
    pub(super) fn of(field: &Field) -> Self {
        Self { name: field.name.clone(), ty: field.ty.to_string(), kind: Kind::of(&field.ty) }
    }
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize)]
#[serde(rename_all = "lowercase")]
enum Kind {
    Time,
    Date,
    Number,
    Text,
    Nested,
    Other,
}

impl Kind {
    fn of(ty: &ColumnType) -> Self {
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
