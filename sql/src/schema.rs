//! A stored table's columns, as SQL sees them.

pub(crate) use grainlog_engine::SEQ_NAME;
use grainlog_engine::{ColumnRole, ColumnSchema, TableSchema};
use grainlog_index::ColumnId;
use grainlog_search::{Fields, has_keys};
use grainlog_types::keys::{ROW_NAME, extra_type};
use grainlog_types::{ColumnType, Error, ErrorCode, Field};

use crate::error::unknown;
use crate::expr::{Expr, Slot, SourceId};

/// The stored map alone, in a table whose `_extra` has later keys too.
const OVERFLOW_NAME: &str = "_overflow";

/// Goes over every key, so it is only for listing them.
pub(crate) fn visible_columns(schema: &TableSchema) -> impl Iterator<Item = &ColumnSchema> {
    schema.columns.iter().filter(|column| !column.is_hidden())
}

/// The columns of a table that stand for themselves. Where it has later keys, its stored map is not among them.
pub(crate) fn shown_columns(schema: &TableSchema) -> impl Iterator<Item = &ColumnSchema> {
    let absorbed = schema.extra_column().filter(|_| schema.has_later_keys());
    schema.leading_columns().filter(move |column| Some(column.id) != absorbed)
}

/// What `*` stands for, and an INSERT gives if it names no columns.
pub(crate) fn asterisk(schema: &TableSchema) -> impl Iterator<Item = ColumnId> {
    let ordinary = shown_columns(schema).filter(|column| column.is_ordinary());
    ordinary.map(|column| column.id).chain(schema.has_later_keys().then_some(ColumnId::LATER_KEYS))
}

/// `_row`, unless a column has that name.
pub fn row_name(schema: &TableSchema) -> String {
    schema.first_name_like(ROW_NAME, |_| false)
}

fn overflow_name(schema: &TableSchema) -> String {
    schema.first_name_like(OVERFLOW_NAME, |_| false)
}

/// The column that a query reads by this name, which may be one that the engine puts together.
pub(crate) fn readable_column(schema: &TableSchema, name: &str) -> Option<ColumnId> {
    match schema.column_named(name) {
        _ if !name.starts_with('_') => schema.column_named(name).map(|column| column.id),
        _ if schema.has_later_keys() && name == schema.extra_name() => Some(ColumnId::LATER_KEYS),
        Some(column) => Some(column.id),
        None if name == SEQ_NAME => Some(ColumnId::SEQ),
        None if name == row_name(schema) => Some(ColumnId::ROW),
        None => schema.extra_column().filter(|_| name == overflow_name(schema)),
    }
}

/// `id` is one that [`readable_column`] gives, or a hidden column's.
pub(crate) fn field_of(schema: &TableSchema, id: ColumnId) -> Field {
    match schema.column(id) {
        Some(column) => Field::new(&column.name, column.ty.clone()),
        None if id == ColumnId::ROW => Field::new(row_name(schema), ColumnType::String),
        None if id == ColumnId::LATER_KEYS => Field::new(schema.extra_name(), extra_type()),
        None => Field::new(SEQ_NAME, ColumnType::UInt64),
    }
}

pub(crate) fn column_expr(schema: &TableSchema, source: SourceId, id: ColumnId) -> Expr {
    let Field { name, ty } = field_of(schema, id);
    Expr::column(Slot { source, column: id.0 }, name, ty)
}

/// Its hint comes from the columns that are shown, as there may be too many keys to compare.
pub(crate) fn unknown_column(schema: &TableSchema, name: &str) -> Error {
    unknown(ErrorCode::NoSuchColumnInTable, "column", name, schema.leading_columns().map(|column| &*column.name))
}

/// A stored table, as the search language sees it.
pub struct TableFields<'a>(pub &'a TableSchema);

impl Fields for TableFields<'_> {
    fn named(&self, name: &str) -> Option<Field> {
        let is_field = |id: &ColumnId| ![ColumnId::SEQ, ColumnId::ROW].contains(id);
        readable_column(self.0, name).filter(is_field).map(|id| Field::new(name, field_of(self.0, id).ty))
    }

    fn named_in_any_case(&self, name: &str) -> Option<Field> {
        self.0.column_named_in_any_case(name).map(|column| field_of(self.0, column.id))
    }

    fn listed(&self) -> Vec<Field> {
        let later = self.0.has_later_keys().then_some(ColumnId::LATER_KEYS);
        let readable = shown_columns(self.0).filter(|column| !matches!(column.role, ColumnRole::Ephemeral(_)));
        readable.map(|column| column.id).chain(later).map(|id| field_of(self.0, id)).collect()
    }

    fn message(&self) -> Option<Field> {
        self.named(self.0.main_columns().message.as_deref()?)
    }

    fn level(&self) -> Option<Field> {
        self.named(self.0.main_columns().level.as_deref()?)
    }

    fn overflow(&self, key: &str) -> Option<String> {
        let (schema, map) = (self.0, self.0.extra_column()?);
        // Ids rise with time, and ingest puts no key in the map that has a column. An INSERT of `*` does, if it is late.
        if schema.column_named(key).is_some_and(|column| column.id < map && !schema.is_later_key(column.id)) {
            return None;
        }
        Some(if schema.has_later_keys() { overflow_name(schema) } else { schema.extra_name() })
    }

    fn maps(&self) -> Vec<Field> {
        let (schema, overflow) = (self.0, self.0.extra_column());
        let is_read = |column: &&ColumnSchema| !column.is_hidden() && column.is_stored() && Some(column.id) != overflow;
        let maps = schema.declared_columns().filter(|column| has_keys(&column.ty)).filter(is_read);
        maps.map(|column| field_of(schema, column.id)).collect()
    }

    fn is_inferred(&self, column: &str) -> bool {
        self.0.column_named(column).is_some_and(ColumnSchema::is_inferred)
    }
}
