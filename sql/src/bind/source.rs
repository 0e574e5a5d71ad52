//! The columns that one item of FROM gives.

use std::sync::Arc;

use grainlog_engine::TableSchema;
use grainlog_index::ColumnId;
use grainlog_types::Field;

use super::Output;
use crate::expr::{Expr, SourceId};
use crate::schema::{SEQ_NAME, column_expr, ordinary_columns, schema_column_expr, visible_columns};

pub(super) struct Source {
    /// Each way to write it before a column's name. Its alias, or else its name, comes first.
    pub qualifiers: Vec<Vec<String>>,
    columns: SourceColumns,
}

enum SourceColumns {
    /// A table may have thousands of columns, so their expressions are made on demand.
    Table {
        schema: Arc<TableSchema>,
        id: SourceId,
        has_seq: bool,
    },
    Outputs(Vec<Output>),
}

impl Source {
    pub(super) fn table(schema: Arc<TableSchema>, id: SourceId) -> Self {
        Self { qualifiers: Vec::new(), columns: SourceColumns::Table { schema, id, has_seq: true } }
    }

    /// A table's rows before they are written, and so before they have a `_seq`.
    pub(super) fn unwritten_rows(schema: Arc<TableSchema>, id: SourceId) -> Self {
        Self { qualifiers: Vec::new(), columns: SourceColumns::Table { schema, id, has_seq: false } }
    }

    pub(super) fn outputs(outputs: Vec<Output>) -> Self {
        Self { qualifiers: Vec::new(), columns: SourceColumns::Outputs(outputs) }
    }

    pub(super) fn column(&self, name: &str) -> Option<Expr> {
        match &self.columns {
            SourceColumns::Table { schema, id, has_seq } => {
                let named = schema.column_named(name).map(|column| column.id);
                let column = named.or((*has_seq && name == SEQ_NAME).then_some(ColumnId::SEQ))?;
                Some(column_expr(schema, *id, column))
            }
            SourceColumns::Outputs(outputs) => {
                outputs.iter().find(|output| output.name == name).map(|output| output.expr.clone())
            }
        }
    }

    /// What `*` stands for.
    pub(super) fn asterisk(&self) -> Vec<Output> {
        match &self.columns {
            SourceColumns::Table { schema, id, .. } => ordinary_columns(schema)
                .map(|column| Output { name: column.name.clone(), expr: schema_column_expr(column, *id) })
                .collect(),
            SourceColumns::Outputs(outputs) => outputs.clone(),
        }
    }

    /// The expressions that a subquery gives. A table's columns are plain ones.
    pub(super) fn outputs_mut(&mut self) -> &mut [Output] {
        if let SourceColumns::Outputs(outputs) = &mut self.columns { outputs } else { &mut [] }
    }

    pub(super) fn fields(&self) -> Vec<Field> {
        match &self.columns {
            SourceColumns::Table { schema, .. } => {
                visible_columns(schema).map(|column| Field::new(&column.name, column.ty.clone())).collect()
            }
            SourceColumns::Outputs(outputs) => outputs.iter().map(Output::field).collect(),
        }
    }

    pub(super) fn names(&self) -> Vec<&str> {
        match &self.columns {
            SourceColumns::Table { schema, .. } => visible_columns(schema).map(|column| column.name.as_str()).collect(),
            SourceColumns::Outputs(outputs) => outputs.iter().map(|output| output.name.as_str()).collect(),
        }
    }
}
