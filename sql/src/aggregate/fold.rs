//! A sketch that is fed within the scan, with the engine's numbers for the groups.

use std::sync::Arc;

use arrow::array::{ArrayRef, StructArray};
use datafusion_expr::{EmitTo, GroupsAccumulator};
use datafusion_physical_expr::aggregate::AggregateFunctionExpr;
use grainlog_engine::{Fold, Folding};
use grainlog_index::ColumnId;
use grainlog_types::{Block, Result};

use super::Aggregate;
use super::grouped::bind_function;
use crate::block_encoding::{schema_of, to_batch};
use crate::error::from_datafusion;
use crate::expr::Projection;

pub(super) struct SketchFold {
    feed: Arc<Feed>,
    columns: Vec<ColumnId>,
    function: Arc<AggregateFunctionExpr>,
}

struct Feed {
    aggregate: Aggregate,
    /// From the table's columns to the aggregate's inputs.
    inputs: Projection,
    /// Whether its result is a struct of its states.
    gives_states: bool,
}

impl SketchFold {
    pub(super) fn new(aggregate: Aggregate, inputs: Projection, gives_states: bool) -> Result<Self> {
        let function = bind_function(aggregate.sketch(true)?, &aggregate.prepared_type()?, false)?;
        let columns = inputs.input_slots().map(|slot| ColumnId(slot.column)).collect();
        Ok(Self { feed: Arc::new(Feed { aggregate, inputs, gives_states }), columns, function })
    }
}

impl Fold for SketchFold {
    fn columns(&self) -> &[ColumnId] {
        &self.columns
    }

    fn start(&self) -> Result<Box<dyn Folding>> {
        let sketches = self.function.create_groups_accumulator().map_err(from_datafusion)?;
        Ok(Box::new(Share { feed: self.feed.clone(), sketches }))
    }
}

struct Share {
    feed: Arc<Feed>,
    sketches: Box<dyn GroupsAccumulator>,
}

fn widened(groups: &[u32]) -> Vec<usize> {
    groups.iter().map(|&group| group as usize).collect()
}

impl Share {
    /// With no keys there is a group even if there has been no row.
    fn with_groups(&mut self, count: usize) -> Result<&mut dyn GroupsAccumulator> {
        let nothing = arrow::array::new_empty_array(&self.feed.aggregate.prepared_type()?);
        self.sketches.update_batch(&[nothing], &[], None, count).map_err(from_datafusion)?;
        Ok(&mut *self.sketches)
    }
}

impl Folding for Share {
    fn add(&mut self, block: &Block, groups: &[u32], count: usize) -> Result<()> {
        let values = self.feed.aggregate.prepare(&self.feed.inputs.apply(block)?.columns, block.rows, 0)?;
        self.sketches.update_batch(&[values], &widened(groups), None, count).map_err(from_datafusion)
    }

    fn bytes(&self) -> usize {
        self.sketches.size()
    }

    fn into_states(mut self: Box<Self>, count: usize) -> Result<Vec<ArrayRef>> {
        self.with_groups(count)?.state(EmitTo::All).map_err(from_datafusion)
    }

    fn merge(&mut self, states: &[ArrayRef], groups: &[u32], count: usize) -> Result<()> {
        self.sketches.merge_batch(states, &widened(groups), count).map_err(from_datafusion)
    }

    fn finish(mut self: Box<Self>, count: usize) -> Result<ArrayRef> {
        if self.feed.gives_states {
            let states = Block { columns: self.into_states(count)?, rows: count };
            let schema = schema_of(states.columns.iter().map(|state| state.data_type().clone()));
            return Ok(Arc::new(StructArray::from(to_batch(schema, states)?)));
        }
        self.with_groups(count)?.evaluate(EmitTo::All).map_err(from_datafusion)
    }
}
