//! The columns that one item of FROM gives.

use std::sync::Arc;

use grainlog_engine::{ColumnRole, ColumnSchema, TableSchema};
use grainlog_index::ColumnId;
use grainlog_search::Fields;
use grainlog_types::{ColumnType, Result};

use super::Output;
use crate::expr::{Expr, Slot, SourceId};
use crate::schema::{TableFields, asterisk, column_expr, field_of, readable_column};
use crate::syntax::ast::{Query, SelectItem};

/// Gives the expression that an ALIAS column stands for.
type BindAlias = fn(&ColumnSchema, &Arc<TableSchema>) -> Result<Expr>;

pub(super) struct Source {
    /// Each way to write it before a column's name. Its alias, or else its name, comes first.
    pub qualifiers: Vec<Vec<String>>,
    columns: SourceColumns,
    /// How many of the last outputs are left out of `*`.
    unlisted: usize,
    /// How many of the first outputs were written before any `*`.
    before_asterisk: usize,
}

enum SourceColumns {
    /// A table may have thousands of columns, so their expressions are made on demand.
    Table {
        schema: Arc<TableSchema>,
        id: SourceId,
        /// `None` for rows that are not yet written, where an ALIAS is a column like any other.
        bind_alias: Option<BindAlias>,
    },
    Outputs(Vec<Output>),
}

impl Source {
    fn new(columns: SourceColumns) -> Self {
        Self { qualifiers: Vec::new(), unlisted: 0, before_asterisk: usize::MAX, columns }
    }

    pub(super) fn table(schema: Arc<TableSchema>, id: SourceId, bind_alias: BindAlias) -> Self {
        Self::new(SourceColumns::Table { schema, id, bind_alias: Some(bind_alias) })
    }

    /// A table's rows before they are written, and so before they have a `_seq` or a `_row`.
    pub(super) fn unwritten_rows(schema: Arc<TableSchema>, id: SourceId) -> Self {
        Self::new(SourceColumns::Table { schema, id, bind_alias: None })
    }

    pub(super) fn outputs(outputs: Vec<Output>) -> Self {
        Self::new(SourceColumns::Outputs(outputs))
    }

    pub(super) fn of_query(query: &Query, outputs: Vec<Output>) -> Self {
        let select = match query {
            Query::Select(select) => select,
            Query::Union { branches, .. } => return Self::of_query(&branches[0], outputs),
        };
        let written = select.items.iter().take_while(|item| matches!(item, SelectItem::Expression(_)));
        Self { before_asterisk: written.count(), ..Self::outputs(outputs) }
    }

    pub(super) fn outputs_and_unlisted(listed: Vec<Output>, unlisted: Vec<Output>) -> Self {
        Self { unlisted: unlisted.len(), ..Self::outputs([listed, unlisted].concat()) }
    }

    pub(super) fn column(&self, name: &str) -> Option<Expr> {
        match &self.columns {
            SourceColumns::Table { schema, id, bind_alias: Some(bind) } => written_column(schema, *id, name, *bind),
            SourceColumns::Table { schema, id, bind_alias: None } => {
                let is_there = |column: &ColumnId| ![ColumnId::SEQ, ColumnId::ROW].contains(column);
                readable_column(schema, name).filter(is_there).map(|column| column_expr(schema, *id, column))
            }
            SourceColumns::Outputs(outputs) => {
                // In `SELECT *, f(x) AS x`, the alias hides the column, on whichever side of `*` it is.
                let (before, after) = outputs.split_at(self.before_asterisk.min(outputs.len()));
                before.iter().chain(after.iter().rev()).find(|output| output.name == name).map(|it| it.expr.clone())
            }
        }
    }

    /// What `*` stands for.
    pub(super) fn asterisk(&self) -> Vec<Output> {
        match &self.columns {
            SourceColumns::Table { schema, id, .. } => asterisk(schema)
                .map(|column| Output { name: field_of(schema, column).name, expr: column_expr(schema, *id, column) })
                .collect(),
            SourceColumns::Outputs(outputs) => outputs[..outputs.len() - self.unlisted].to_vec(),
        }
    }

    /// The expressions that a subquery gives. A table's columns are plain ones.
    pub(super) fn outputs_mut(&mut self) -> &mut [Output] {
        if let SourceColumns::Outputs(outputs) = &mut self.columns { outputs } else { &mut [] }
    }

    /// Its columns, as the search language sees them.
    pub(super) fn search_fields(&self) -> Box<dyn Fields + '_> {
        match &self.columns {
            SourceColumns::Table { schema, .. } => Box::new(TableFields(schema)),
            SourceColumns::Outputs(outputs) => Box::new(outputs.iter().map(Output::field).collect::<Vec<_>>()),
        }
    }

    /// The database and the name, if it is a stored table.
    pub(super) fn table_name(&self) -> Option<&[String]> {
        let full = self.qualifiers.iter().find(|parts| parts.len() == 2);
        full.filter(|_| matches!(self.columns, SourceColumns::Table { .. })).map(Vec::as_slice)
    }

    /// The names to suggest for one that is misspelled. A table may have too many keys to compare them all.
    pub(super) fn names(&self) -> Vec<&str> {
        match &self.columns {
            SourceColumns::Table { schema, .. } => schema.leading_columns().map(|column| &*column.name).collect(),
            SourceColumns::Outputs(outputs) => outputs.iter().map(|output| output.name.as_str()).collect(),
        }
    }
}

/// A column of a table's stored rows, or the expression that stands for it.
fn written_column(schema: &Arc<TableSchema>, source: SourceId, name: &str, bind_alias: BindAlias) -> Option<Expr> {
    let Some(id) = readable_column(schema, name) else {
        // Each row is a block of its own.
        return match name {
            "_block_number" => Some(column_expr(schema, source, ColumnId::SEQ)),
            "_block_offset" => Expr::zero().cast(&ColumnType::UInt64).ok(),
            _ => None,
        };
    };
    match schema.column(id) {
        Some(ColumnSchema { role: ColumnRole::Ephemeral(_), .. }) => None,
        // It was checked when it was declared.
        Some(alias @ ColumnSchema { role: ColumnRole::Alias(_), .. }) => {
            let own = |slot: Slot| column_expr(schema, source, ColumnId(slot.column));
            bind_alias(alias, schema).ok()?.rewrite(&mut |node| Ok(node.as_slot().map(own))).ok()
        }
        _ => Some(column_expr(schema, source, id)),
    }
}
