//! One key of a log line, and the kind of its value.

use grainlog_types::{ColumnType, TypeFamily};
use serde::Serialize;

/// One key of a line.
#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub struct LineField {
    /// No other key of its line has it.
    pub name: String,
    /// Numbers are text too, since JavaScript would round those of 64 bits.
    pub text: String,
    pub(super) kind: ValueKind,
    /// The keys of a Map, or the paths of a JSON column. Each has the name that it has there.
    #[serde(skip_serializing_if = "Vec::is_empty")]
    pub entries: Vec<LineField>,
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    pub(super) is_source: bool,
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
