//! How rows that were made for one schema of a table become rows of the next.

use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_index::{ColumnId, Damage};
use grainlog_types::Block;

use crate::column::{Column, ColumnLayout};
use crate::memtable::Rows;
use crate::{ColumnSchema, Error, Result, TableSchema};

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
    pub(super) fn rebase(&mut self, current: &Arc<TableSchema>) -> Result<()> {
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

    pub(super) fn validate(&self) -> Result<()> {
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
