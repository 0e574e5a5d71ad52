//! What an ALTER does to each stored row.

use arrow::array::ArrayRef;
use arrow::buffer::BooleanBuffer;
use grainlog_engine::{Batch, TableSchema, Transform};
use grainlog_index::ColumnId;
use grainlog_types::{Block, Result};

use super::retype::Retype;
use crate::table::DerivedColumns;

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
