//! How rows that were made for one schema of a table become rows of the next.

use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_index::{ColumnId, Damage};
use grainlog_types::Block;

use crate::column::{Column, ColumnLayout, Sparse, SparseColumns};
use crate::memtable::Rows;
use crate::{ColumnSchema, Error, Result, TableSchema};

/// Computes some columns of a table's new schema from columns of its old one.
pub trait Transform: Send + Sync {
    /// Read with the old schema's types.
    fn inputs(&self) -> &[ColumnId];

    /// Written with the new schema's types. A column may be an input too.
    fn outputs(&self) -> &[ColumnId];

    /// Whether rows that were made before the migration and are brought after it go through it too. If not, it may
    /// change no column's type.
    fn is_for_unstored_rows(&self) -> bool {
        true
    }

    /// The outputs, for a block of the inputs.
    fn apply(&self, block: &Block) -> grainlog_types::Result<Vec<ArrayRef>>;
}

/// How rows of one schema become rows of the next.
#[derive(Clone)]
pub(super) struct Migration {
    pub(super) before: Arc<TableSchema>,
    pub(super) after: Arc<TableSchema>,
    pub(super) transform: Option<Arc<dyn Transform>>,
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
    pub(super) fn affects(&self, mut stored: impl Iterator<Item = ColumnId>) -> bool {
        self.transform.is_some()
            || stored.any(|id| {
                self.before.column(id).map(|old| &old.indexes) != self.after.column(id).map(|new| &new.indexes)
            })
    }

    pub(super) fn renames(&self) -> bool {
        self.before.columns.iter().any(|old| self.after.column(old.id).is_some_and(|new| new.name != old.name))
    }

    /// Whether it reads or changes a key, or makes anything depend on it. Such a key must keep its type meanwhile.
    pub(super) fn involves(&self, key: &ColumnSchema) -> bool {
        self.transform.as_ref().is_some_and(|transform| transform.inputs().contains(&key.id))
            || !self.keeps(key.id) && self.before.column(key.id).is_some()
            || self.before.column(key.id) != self.after.column(key.id)
            || self.after.depends_on(key)
    }

    /// The transform's outputs for some rows, whose columns `read` gives.
    pub(super) fn compute(
        &self,
        rows: u32,
        read: impl Fn(ColumnId, ColumnLayout) -> Result<Column>,
    ) -> Result<SparseColumns> {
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
        outputs
            .map(|(&id, output)| Ok((id, Sparse::compact(Column::from_arrow(&output, self.after.column_type(id)?)?))))
            .collect()
    }

    /// For rows that a writer had prepared before the migration, and brings after it.
    pub(super) fn convert(&self, rows: &mut Rows) -> Result<()> {
        if self.transform.as_ref().is_some_and(|transform| !transform.is_for_unstored_rows()) {
            return Ok(());
        }
        let computed = self.compute(rows.len, |id, layout| Ok(rows.dense(id, layout).into_owned()))?;
        rows.columns.retain(|(id, _)| self.keeps(*id));
        rows.columns.extend(computed);
        Ok(())
    }

    /// Takes in the columns that writers have added or widened since the migration began.
    pub(super) fn rebase(&mut self, current: &Arc<TableSchema>) -> Result<()> {
        let after = Arc::make_mut(&mut self.after);
        for column in current.columns.iter() {
            match self.before.column(column.id) {
                Some(known) if known.ty == column.ty => {}
                Some(_) => after.widen(column.id, &column.ty),
                None if after.column_named(&column.name).is_none() => after.push(column.clone()),
                None => return Err(Error::Invalid(format!("A writer has meanwhile added a column `{}`", column.name))),
            }
        }
        if current.definition != self.before.definition {
            if after.definition != self.before.definition {
                return Err(Error::Invalid("The table was altered meanwhile. Run the statement again".into()));
            }
            after.definition.clone_from(&current.definition);
        }
        (after.next_column, after.generation) = (current.next_column, current.generation + 1);
        after.record_main_columns();
        self.before = current.clone();
        self.after.validate()
    }

    pub(super) fn validate(&self) -> Result<()> {
        let Self { before, after, .. } = self;
        let refuse = |column: &ColumnSchema, why| Err(Error::Invalid(format!("Column `{}` {why}", column.name)));
        for column in before.columns.iter() {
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
