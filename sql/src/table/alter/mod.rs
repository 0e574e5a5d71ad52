//! ALTER TABLE. All of a statement's changes are one migration, so they happen together or not at all.

mod columns;
mod rename;
mod retype;
mod rewrite;
mod update;

use std::sync::Arc;

use grainlog_engine::{ColumnSchema, ReadProgress, Table, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::Result;

use self::rewrite::Rewrite;
use super::declare::obey_definition;
use super::settings::{GRANULARITY, check_setting};
use super::{Definition, DerivedColumns};
use crate::error::{bad_arguments, not_implemented, unknown};
use crate::syntax::ast::Alteration;

pub(crate) fn alter(table: &Table, alterations: &[Alteration], progress: &Arc<ReadProgress>) -> Result<()> {
    let misfitting = retype::columns_with_misfits(&table.snapshot(), alterations, progress)?;
    table.migrate(progress, |schema| {
        let draft = Draft::after(alterations, schema, misfitting)?;
        let before = std::mem::replace(schema, Arc::unwrap_or_clone(draft.schema));
        Ok(draft.rewrite.finish(&before, schema))
    })?;
    if alterations.iter().any(|it| matches!(it, Alteration::SetTtl(_) | Alteration::MaterializeTtl)) {
        table.expire()?;
    }
    Ok(())
}

/// What the changes would make of a schema.
pub(crate) fn altered_schema(schema: &TableSchema, alterations: &[Alteration]) -> Result<Arc<TableSchema>> {
    Draft::after(alterations, schema, Vec::new()).map(|draft| draft.schema)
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
    fn after(alterations: &[Alteration], schema: &TableSchema, misfitting: Vec<ColumnId>) -> Result<Self> {
        let (definition, schema) = (Definition::stored_in(schema)?, Arc::new(schema.clone()));
        let mut draft = Self { definition, schema, rewrite: Rewrite::default(), misfitting };
        for alteration in alterations {
            draft.apply(alteration)?;
            draft.settle()?;
        }
        let (definition, engine) = (&draft.definition, draft.definition.engine()?);
        let is_bare = definition.ttl.is_empty() && definition.indexes.is_empty() && definition.settings.is_empty();
        if !is_bare && !engine.is_merge_tree() {
            return Err(not_implemented(format!("An index, a TTL or a setting for the engine {engine}")));
        }
        Ok(draft)
    }

    fn apply(&mut self, alteration: &Alteration) -> Result<()> {
        match alteration {
            Alteration::AddColumn { column, if_not_exists: true, .. } if self.has_column(&column.name) => {}
            Alteration::AddColumn { column, place, .. } => self.add_column(column, place.as_ref())?,
            Alteration::DropColumn { name, if_exists: true } if !self.has_column_or_members(name) => {}
            Alteration::DropColumn { name, .. } => self.drop_column(name)?,
            Alteration::ModifyColumn { column, if_exists: true, .. } if !self.has_column(&column.name) => {}
            Alteration::ModifyColumn { column, place, .. } => self.modify_column(column, place.as_ref())?,
            Alteration::RenameColumn { from, if_exists: true, .. } if !self.has_column(from) => {}
            Alteration::RenameColumn { from, to, .. } => self.rename_column(from, to)?,
            Alteration::RemoveFromColumn { name, if_exists: true, .. } if !self.has_column(name) => {}
            Alteration::RemoveFromColumn { name, property, .. } => self.remove_from_column(name, property)?,
            // Stored rows got its values when the column was added, and again when what it is computed from changed.
            Alteration::MaterializeColumn(name) if self.column(name)?.expression().is_some() => {}
            Alteration::MaterializeColumn(name) => {
                return Err(bad_arguments(format!("Column `{name}` has no expression to materialize")));
            }
            Alteration::Update { assignments, condition } => self.update(assignments, condition)?,
            Alteration::SetComment(comment) => self.definition.comment.clone_from(comment),
            Alteration::ModifySettings(settings) => {
                for (name, value) in settings {
                    refuse_granularity(name).and_then(|()| check_setting(name, value))?;
                    self.definition.settings.insert(name.clone(), value.clone());
                }
            }
            Alteration::ResetSettings(names) => {
                for name in names {
                    refuse_granularity(name)?;
                    self.definition.settings.remove(name);
                }
            }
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
        let is_stored = |id: &ColumnId| self.schema.column(*id).is_none_or(ColumnSchema::is_stored);
        let derived =
            DerivedColumns::bind(&self.schema)?.only(&Vec::from_iter(columns.iter().copied().filter(is_stored)));
        if !derived.inputs().all(|id| is_stored(&id)) {
            return Err(not_implemented("Computing a column of stored rows from an EPHEMERAL one"));
        }
        self.rewrite.derive(derived);
        Ok(())
    }
}

fn refuse_granularity(setting: &str) -> Result<()> {
    if setting == GRANULARITY { Err(bad_arguments(format!("{GRANULARITY} cannot be changed"))) } else { Ok(()) }
}
