//! Changing a table's columns, and with them the rows that it holds.

use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_index::{ColumnId, Damage};
use grainlog_types::Block;

use super::Table;
use super::files::Drafts;
use super::rewrite::all_rows;
use crate::column::{Column, ColumnLayout};
use crate::memtable::Rows;
use crate::part::Part;
use crate::{ColumnSchema, Error, ReadProgress, Result, TableSchema};

/// Computes some columns of a table's new schema from columns of its old one.
pub trait Transform: Send + Sync {
    /// Read with the old schema's types.
    fn inputs(&self) -> &[ColumnId];

    /// Written with the new schema's types. A column may be an input too.
    fn outputs(&self) -> &[ColumnId];

    /// The outputs, for a block of the inputs.
    fn apply(&self, block: &Block) -> grainlog_types::Result<Vec<ArrayRef>>;
}

/// How rows of one schema become rows of the next.
#[derive(Clone)]
pub(super) struct Migration {
    before: Arc<TableSchema>,
    pub(super) after: Arc<TableSchema>,
    transform: Option<Arc<dyn Transform>>,
}

impl Table {
    /// Runs `change` on a copy of the schema, and then stores that together with every part that it affects: all or
    /// nothing. A column whose type changes must be among the outputs of the transform that `change` returns.
    ///
    /// Writers go on, but for a moment at the end. `change` runs under a lock, so it must not call the table.
    pub fn migrate(
        &self,
        progress: &Arc<ReadProgress>,
        change: impl FnOnce(&mut TableSchema) -> grainlog_types::Result<Option<Box<dyn Transform>>>,
    ) -> Result<()> {
        let _merging = self.interrupt_merges();
        let mut manifest = self.manifest.lock();
        self.check_writable()?;
        let before = manifest.schema.clone();
        let mut after = TableSchema::clone(&before);
        let transform = change(&mut after).map_err(Error::Condition)?.map(Arc::from);
        let mut migration = Migration { before, after: Arc::new(after), transform };
        migration.validate()?;
        if !migration.affects(migration.before.columns.iter().map(|column| column.id)) {
            return self.store_schema(&mut manifest, migration.after);
        }
        // Columns that writers add meanwhile must not take the ids of the new ones.
        Arc::make_mut(&mut manifest.schema).next_column = migration.after.next_column;
        Arc::make_mut(&mut migration.after).generation += 1;
        drop(manifest);

        let (mut replaced, mut drafts) = (Vec::<Arc<Part>>::new(), Drafts::new(self));
        let mut catch_up = |migration: &mut Migration| -> Result<()> {
            self.flush()?;
            let version = self.version();
            migration.rebase(&version.schema)?;
            for part in version.parts.iter().filter(|part| migration.affects(part.column_ids())) {
                if !replaced.iter().any(|done| done.id == part.id) {
                    let is_cancelled = || progress.check_cancelled().is_err();
                    drafts.extend(self.rewrite_part(part, all_rows(part).map(Ok), migration, &is_cancelled)?);
                    replaced.push(part.clone());
                }
            }
            Ok(())
        };
        catch_up(&mut migration)?;
        // With writers held back, the log empties, and so it never holds rows of two schemas.
        let mut migrations = self.admitting.lock();
        catch_up(&mut migration)?;
        self.change_parts(&replaced, drafts, |manifest| {
            migration.rebase(&manifest.schema)?;
            manifest.schema = migration.after.clone();
            Ok(())
        })?;
        migrations.push(migration);
        drop(migrations);
        self.erase_torn_writes()
    }
}

impl Migration {
    /// Leaves every column as it is.
    pub(super) fn unchanged(schema: &Arc<TableSchema>) -> Self {
        Self { before: schema.clone(), after: schema.clone(), transform: None }
    }

    pub(super) fn outputs(&self) -> &[ColumnId] {
        self.transform.as_ref().map_or(&[], |transform| transform.outputs())
    }

    /// Whether a column's values stay as they are.
    pub(super) fn keeps(&self, id: ColumnId) -> bool {
        (id == ColumnId::SEQ || self.after.column(id).is_some()) && !self.outputs().contains(&id)
    }

    /// Whether rows that are stored with these columns must be written again.
    fn affects(&self, mut stored: impl Iterator<Item = ColumnId>) -> bool {
        let indexes = |schema: &TableSchema, id| schema.column(id).map(|column| column.indexes.clone());
        self.transform.is_some() || stored.any(|id| indexes(&self.before, id) != indexes(&self.after, id))
    }

    /// The transform's outputs for some rows, whose columns `read` gives.
    pub(super) fn compute(
        &self,
        rows: u32,
        read: impl Fn(ColumnId, ColumnLayout) -> Result<Column>,
    ) -> Result<Vec<(ColumnId, Column)>> {
        let Some(transform) = &self.transform else { return Ok(Vec::new()) };
        let inputs = transform.inputs().iter().map(|&id| {
            let input = read(id, self.before.layout(id)?)?.into_arrow(self.before.column_type(id)?);
            input.map_err(|Damage(reason)| Error::Invalid(format!("Cannot decode a column to convert it: {reason}")))
        });
        let block = Block { columns: inputs.collect::<Result<_>>()?, rows: rows as usize };
        let outputs = transform.apply(&block).map_err(Error::Condition)?;
        if outputs.len() != self.outputs().len() || outputs.iter().any(|output| output.len() != block.rows) {
            return Err(Error::Invalid("A transform must give each of its outputs for each row".into()));
        }
        let outputs = self.outputs().iter().zip(outputs);
        outputs.map(|(&id, output)| Ok((id, Column::from_arrow(&output, self.after.column_type(id)?)?))).collect()
    }

    /// For rows that a writer had prepared before the migration, and brings after it.
    pub(super) fn convert(&self, rows: &mut Rows) -> Result<()> {
        let computed = self.compute(rows.len, |id, layout| {
            Ok(rows.column(id).cloned().unwrap_or_else(|| {
                let mut absent = Column::new(layout.domain);
                (0..rows.len).for_each(|_| absent.push(layout.default));
                absent
            }))
        })?;
        rows.columns.retain(|(id, _)| self.keeps(*id));
        rows.columns.extend(computed);
        Ok(())
    }

    /// Takes in the columns that writers have added since the migration began.
    fn rebase(&mut self, current: &Arc<TableSchema>) -> Result<()> {
        let after = Arc::make_mut(&mut self.after);
        for added in current.columns.iter().filter(|column| self.before.column(column.id).is_none()) {
            if after.columns.iter().any(|column| column.name == added.name) {
                return Err(Error::Invalid(format!("A writer has meanwhile added a column `{}`", added.name)));
            }
            after.columns.push(added.clone());
        }
        after.next_column = current.next_column;
        self.before = current.clone();
        self.after.validate()
    }

    fn validate(&self) -> Result<()> {
        let Self { before, after, .. } = self;
        let refuse = |column: &ColumnSchema, why| Err(Error::Invalid(format!("Column `{}` {why}", column.name)));
        for column in &before.columns {
            let is_retyped = after.column(column.id).is_some_and(|new| {
                new.ty.base() != column.ty.base() || new.ty.is_nullable() != column.ty.is_nullable()
            });
            let is_in_key = before.partition_by.contains(&column.id) || before.order_by.contains(&column.id);
            if is_in_key && (is_retyped || !self.keeps(column.id)) {
                return refuse(column, "is in the table's key or partition, so it cannot be changed or dropped");
            }
            if is_retyped && self.keeps(column.id) {
                return refuse(column, "changes its type, and nothing converts its values");
            }
        }
        if !after.is_arranged_as(before) || self.outputs().iter().any(|&id| after.column(id).is_none()) {
            return Err(Error::Invalid("A table's key, its partition and _seq cannot be changed".into()));
        }
        after.validate()
    }
}
