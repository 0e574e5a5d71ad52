//! A column, as the page is told of it.

use grainlog_engine::{ColumnSchema, TableSchema};
use grainlog_types::Field;
use serde::Serialize;

use crate::explorer::ValueKind;

#[derive(Serialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct ColumnHeading {
    name: String,
    #[serde(rename = "type")]
    ty: String,
    kind: ValueKind,
    /// Only the table's message has it, which a term searches for words.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_message: bool,
    /// MATERIALIZED.
    #[serde(skip_serializing_if = "std::ops::Not::not")]
    is_computed: bool,
}

impl ColumnHeading {
    pub(super) fn of(field: &Field) -> Self {
        let (name, ty, kind) = (field.name.clone(), field.ty.to_string(), ValueKind::of(&field.ty));
        Self { name, ty, kind, is_message: false, is_computed: false }
    }

    pub(super) fn in_table(column: &ColumnSchema, schema: &TableSchema) -> Self {
        let is_message = schema.main_columns().message.as_ref() == Some(&column.name);
        Self {
            is_message,
            is_computed: !column.is_ordinary(),
            ..Self::of(&Field::new(&column.name, column.ty.clone()))
        }
    }
}

/// Whether the page lists it among a table's fields.
pub(super) fn is_field(column: &&ColumnSchema) -> bool {
    column.is_stored() && !column.is_hidden()
}
