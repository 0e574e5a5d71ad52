//! What an ALTER does to each stored row.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use grainlog_engine::{Batch, ColumnSchema, TableSchema, Transform};
use grainlog_index::ColumnId;
use grainlog_types::{Block, Result};

use super::retype::Retype;
use crate::expr::Projection;
use crate::table::derived::{column_of, set_column};
use crate::table::{DerivedColumns, fill_siblings};

/// Steps that each see what those before them have written.
#[derive(Default)]
pub(super) struct Rewrite {
    steps: Vec<Step>,
    inputs: Vec<ColumnId>,
    outputs: Vec<ColumnId>,
}

enum Step {
    Derive(DerivedColumns),
    Retype(Box<Retype>),
    /// Computes these columns, all from the values as they were.
    Update(Vec<ColumnId>, Projection),
    /// Gives an array a default for each element of its sibling. The schema has just those two.
    FollowSibling(Box<TableSchema>),
}

impl Rewrite {
    pub(super) fn derive(&mut self, columns: DerivedColumns) {
        self.inputs.extend(columns.inputs());
        self.outputs.extend(columns.ids());
        self.steps.push(Step::Derive(columns));
    }

    pub(super) fn retype(&mut self, retype: Retype) {
        self.inputs.extend(retype.inputs());
        self.outputs.extend(retype.outputs());
        self.steps.push(Step::Retype(Box::new(retype)));
    }

    pub(super) fn update(&mut self, columns: Vec<ColumnId>, values: Projection) {
        self.inputs.extend(values.input_slots().map(|slot| ColumnId(slot.column)));
        self.outputs.extend(&columns);
        self.steps.push(Step::Update(columns, values));
    }

    pub(super) fn follow_sibling(&mut self, column: &ColumnSchema, sibling: &ColumnSchema) {
        self.inputs.push(sibling.id);
        self.outputs.push(column.id);
        let mut pair = TableSchema::default();
        pair.columns = vec![sibling.clone(), column.clone()].into();
        self.steps.push(Step::FollowSibling(Box::new(pair)));
    }

    /// `None` if every value stays as it is.
    pub(super) fn finish(mut self, before: &TableSchema, after: &TableSchema) -> Option<Box<dyn Transform>> {
        for (ids, schema) in [(&mut self.inputs, before), (&mut self.outputs, after)] {
            ids.sort_unstable();
            ids.dedup();
            ids.retain(|&id| schema.column(id).is_some());
        }
        if self.outputs.is_empty() { None } else { Some(Box::new(self)) }
    }
}

impl Transform for Rewrite {
    fn inputs(&self) -> &[ColumnId] {
        &self.inputs
    }

    fn outputs(&self) -> &[ColumnId] {
        &self.outputs
    }

    fn apply(&self, block: &Block) -> Result<Vec<ArrayRef>> {
        let mut batch = Batch::dense(self.inputs.clone(), block.clone());
        for step in &self.steps {
            batch = match step {
                Step::Retype(retype) => retype.apply(batch)?,
                Step::FollowSibling(pair) => {
                    // A sibling that the same statement has added is empty in every row.
                    let (id, ty) = (pair.columns[0].id, &pair.columns[0].ty);
                    let sibling = column_of(&batch, id, ty);
                    set_column(&mut batch, id, sibling);
                    fill_siblings(pair, batch)?
                }
                Step::Update(columns, values) => {
                    let inputs = values.inputs().iter().zip(values.input_slots());
                    let inputs = inputs.map(|(input, slot)| column_of(&batch, ColumnId(slot.column), input.ty()));
                    let updated = values.apply(&Block { columns: inputs.collect(), rows: block.rows })?;
                    columns.iter().zip(updated.columns).for_each(|(&id, values)| set_column(&mut batch, id, values));
                    batch
                }
                Step::Derive(columns) => {
                    let all_rows: Vec<_> = columns.ids().map(|id| (id, BooleanBuffer::new_set(block.rows))).collect();
                    columns.fill(batch, &all_rows)?
                }
            };
        }
        let position = |id| batch.columns.iter().position(|given| given == id);
        Ok(self.outputs.iter().filter_map(position).map(|at| batch.block.columns[at].clone()).collect())
    }
}
