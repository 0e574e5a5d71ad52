//! The columns that one item of FROM gives.

use std::sync::Arc;

use grainlog_engine::TableSchema;
use grainlog_index::ColumnId;
use grainlog_search::Fields;
use grainlog_types::{Field, Result};

use super::Output;
use crate::expr::{Expr, SourceId};
use crate::schema::{TableFields, asterisk, column_expr, field_of, readable_column};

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
        is_written: bool,
    },
    Outputs(Vec<Output>),
}

impl Source {
    pub(super) fn table(schema: Arc<TableSchema>, id: SourceId) -> Self {
        Self { qualifiers: Vec::new(), columns: SourceColumns::Table { schema, id, is_written: true } }
    }

    /// A table's rows before they are written, and so before they have a `_seq` or a `_row`.
    pub(super) fn unwritten_rows(schema: Arc<TableSchema>, id: SourceId) -> Self {
        Self { qualifiers: Vec::new(), columns: SourceColumns::Table { schema, id, is_written: false } }
    }

    pub(super) fn outputs(outputs: Vec<Output>) -> Self {
        Self { qualifiers: Vec::new(), columns: SourceColumns::Outputs(outputs) }
    }

    pub(super) fn column(&self, name: &str) -> Option<Expr> {
        match &self.columns {
            SourceColumns::Table { schema, id, is_written } => {
                let is_there = |column: &ColumnId| *is_written || ![ColumnId::SEQ, ColumnId::ROW].contains(column);
                readable_column(schema, name).filter(is_there).map(|column| column_expr(schema, *id, column))
            }
            SourceColumns::Outputs(outputs) => {
                outputs.iter().find(|output| output.name == name).map(|output| output.expr.clone())
            }
        }
    }

    /// What `*` stands for.
    pub(super) fn asterisk(&self) -> Vec<Output> {
        match &self.columns {
            SourceColumns::Table { schema, id, .. } => asterisk(schema)
                .map(|column| Output { name: field_of(schema, column).name, expr: column_expr(schema, *id, column) })
                .collect(),
            SourceColumns::Outputs(outputs) => outputs.clone(),
        }
    }

    /// The expressions that a subquery gives. A table's columns are plain ones.
    pub(super) fn outputs_mut(&mut self) -> &mut [Output] {
        if let SourceColumns::Outputs(outputs) = &mut self.columns { outputs } else { &mut [] }
    }

    /// The names to suggest for one that is misspelled. A table may have too many keys to compare them all.
    pub(super) fn names(&self) -> Vec<&str> {
        match &self.columns {
            SourceColumns::Table { schema, .. } => schema.leading_columns().map(|column| &*column.name).collect(),
            SourceColumns::Outputs(outputs) => outputs.iter().map(|output| output.name.as_str()).collect(),
        }
    }
}

/// The condition that the search language makes of a text, on the columns of FROM.
pub(super) fn translate_search(query: &str, sources: &[Source]) -> Result<String> {
    fn fields_of(source: &Source) -> Box<dyn Fields + '_> {
        match &source.columns {
            SourceColumns::Table { schema, .. } => Box::new(TableFields(schema)),
            SourceColumns::Outputs(outputs) => Box::new(outputs.iter().map(Output::field).collect::<Vec<_>>()),
        }
    }
    Ok(grainlog_search::translate(query, &Joined(sources.iter().map(fields_of).collect()))?.condition)
}

/// The fields of several sources. Where they share a name, the first has it.
struct Joined<'a>(Vec<Box<dyn Fields + 'a>>);

impl Fields for Joined<'_> {
    fn named(&self, name: &str) -> Option<Field> {
        self.0.iter().find_map(|source| source.named(name))
    }

    fn named_in_any_case(&self, name: &str) -> Option<Field> {
        self.0.iter().find_map(|source| source.named_in_any_case(name))
    }

    fn listed(&self) -> Vec<Field> {
        self.0.iter().flat_map(|source| source.listed()).collect()
    }

    fn message(&self) -> Option<Field> {
        self.0.iter().filter_map(|source| source.message()).collect::<Vec<_>>().message()
    }

    fn level(&self) -> Option<Field> {
        self.0.iter().filter_map(|source| source.level()).collect::<Vec<_>>().level()
    }

    fn overflow(&self, key: &str) -> Option<String> {
        self.0.iter().find_map(|source| source.overflow(key))
    }

    fn whole_row(&self) -> Option<(String, Vec<Field>)> {
        if let [only] = &self.0[..] { only.whole_row() } else { None }
    }
}
