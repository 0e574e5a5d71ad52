//! A column, as the page is told of it.

use grainlog_types::Field;
use serde::Serialize;

use crate::explorer::ValueKind;

#[derive(Serialize)]
pub(super) struct ColumnHeading {
    name: String,
    #[serde(rename = "type")]
    ty: String,
    kind: ValueKind,
}

impl ColumnHeading {
    pub(super) fn of(field: &Field) -> Self {
        Self { name: field.name.clone(), ty: field.ty.to_string(), kind: ValueKind::of(&field.ty) }
    }
}
