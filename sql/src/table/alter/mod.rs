//! ALTER TABLE. All of a statement's changes are one migration, so they happen together or not at all.

mod columns;
mod retype;
mod rewrite;

use std::sync::Arc;

use grainlog_engine::{ReadProgress, Table, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::Result;

use self::rewrite::Rewrite;
use super::declare::obey_definition;
use super::{Definition, DerivedColumns};
use crate::error::{bad_arguments, unknown};
use crate::syntax::ast::Alteration;

pub(crate) fn alter(table: &Table, alterations: &[Alteration], progress: &Arc<ReadProgress>) -> Result<()> {
    let misfitting = retype::columns_with_misfits(&table.snapshot(), alterations, progress)?;
    table.migrate(progress, |schema| {
        let mut draft = Draft {
            definition: Definition::stored_in(schema)?,
            schema: Arc::new(schema.clone()),
            rewrite: Rewrite::default(),
            misfitting,
        };
        for alteration in alterations {
            draft.apply(alteration)?;
            draft.settle()?;
        }
        let before = std::mem::replace(schema, Arc::unwrap_or_clone(draft.schema));
        Ok(draft.rewrite.finish(&before, schema))
    })?;
    if alterations.iter().any(|it| matches!(it, Alteration::SetTtl(_) | Alteration::MaterializeTtl)) {
        table.expire()?;
    }
    Ok(())
}

/// The table as the changes so far have left it, and what its stored rows need in order to follow.
struct Draft {
    schema: Arc<TableSchema>,
    definition: Definition,
    rewrite: Rewrite,
    /// The columns that hold a value which their new type cannot.
    misfitting: Vec<ColumnId>,
}

impl Draft {
    fn apply(&mut self, alteration: &Alteration) -> Result<()> {
        match alteration {
            Alteration::AddColumn { column, if_not_exists: true, .. } if self.has_column(&column.name) => {}
            Alteration::AddColumn { column, place, .. } => self.add_column(column, place.as_ref())?,
            Alteration::DropColumn { name, if_exists: true } if !self.has_column(name) => {}
            Alteration::DropColumn { name, .. } => self.drop_column(name)?,
            Alteration::ModifyColumn { column, if_exists: true, .. } if !self.has_column(&column.name) => {}
            Alteration::ModifyColumn { column, place, .. } => self.modify_column(column, place.as_ref())?,
            Alteration::AddIndex { index, if_not_exists } => match self.find_index(&index.name) {
                Ok(_) if *if_not_exists => {}
                Ok(_) => return Err(bad_arguments(format!("The table already has an index `{}`", index.name))),
                Err(_) => self.definition.indexes.push(index.text.clone()),
            },
            Alteration::DropIndex { name, if_exists } => match self.find_index(name) {
                Err(_) if *if_exists => {}
                found => drop(self.definition.indexes.remove(found?)),
            },
            // ADD INDEX has already built it for every part.
            Alteration::MaterializeIndex(name) => drop(self.find_index(name)?),
            Alteration::SetTtl(text) => self.definition.ttl.clone_from(text),
            Alteration::MaterializeTtl => {}
        }
        Ok(())
    }

    fn find_index(&self, name: &str) -> Result<usize> {
        let indexes = self.definition.indexes()?;
        let known = || indexes.iter().map(|index| index.name.as_str());
        let missing = || unknown(grainlog_types::ErrorCode::BadArguments, "index", name, known());
        known().position(|known| known == name).ok_or_else(missing)
    }

    /// Brings the indexes and the TTL in line with the columns, and has the hidden columns that they add computed.
    fn settle(&mut self) -> Result<()> {
        let before = self.schema.clone();
        obey_definition(&mut self.schema, &self.definition)?;
        let hidden = self.schema.declared_columns().filter(|column| column.is_hidden());
        let added: Vec<_> = hidden.map(|column| column.id).filter(|&id| before.column(id).is_none()).collect();
        self.derive(&added)
    }

    /// Has these columns computed anew from their expressions, which also checks every expression of the table.
    fn derive(&mut self, columns: &[ColumnId]) -> Result<()> {
        self.rewrite.derive(DerivedColumns::bind(&self.schema)?.only(columns));
        Ok(())
    }
}
