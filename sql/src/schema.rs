//! A stored table's columns, as SQL sees them.

pub(crate) use grainlog_engine::SEQ_NAME;
use grainlog_engine::{ColumnRole, ColumnSchema, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::ColumnType;

use crate::expr::{Expr, Slot, SourceId};

pub(crate) fn visible_columns(schema: &TableSchema) -> impl Iterator<Item = &ColumnSchema> {
    schema.columns.iter().filter(|column| !column.is_hidden())
}

/// The columns that `*` stands for, and that an INSERT may give.
pub(crate) fn ordinary_columns(schema: &TableSchema) -> impl Iterator<Item = &ColumnSchema> {
    schema.columns.iter().filter(|column| matches!(column.role, ColumnRole::Plain | ColumnRole::Default(_)))
}

pub(crate) fn schema_column_expr(column: &ColumnSchema, source: SourceId) -> Expr {
    Expr::column(Slot { source, column: column.id.0 }, &column.name, column.ty.clone())
}

/// `id` is one of the schema's, or `_seq`.
pub(crate) fn column_expr(schema: &TableSchema, source: SourceId, id: ColumnId) -> Expr {
    match schema.column(id) {
        Some(column) => schema_column_expr(column, source),
        None => Expr::column(Slot { source, column: id.0 }, SEQ_NAME, ColumnType::UInt64),
    }
}
