//! An expression that the engine evaluates while it groups.

use std::ops::RangeInclusive;
use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_engine::{Computed, ReadProgress};
use grainlog_index::ColumnId;
use grainlog_types::{Block, ColumnType, Result};

use super::time_range::monotonic_words;
use crate::expr::{Expr, Projection};

pub(super) struct ComputedExpr {
    projection: Projection,
    columns: Vec<ColumnId>,
    monotonic_words: Option<RangeInclusive<u64>>,
    expr: Expr,
}

impl ComputedExpr {
    pub(super) fn new(expr: Expr, progress: &Arc<ReadProgress>) -> Self {
        let projection = Projection::new(vec![expr.clone()]).within(progress);
        let columns = projection.input_slots().map(|slot| ColumnId(slot.column)).collect();
        Self { projection, columns, monotonic_words: monotonic_words(&expr), expr }
    }
}

impl Computed for ComputedExpr {
    fn columns(&self) -> &[ColumnId] {
        &self.columns
    }

    fn result_type(&self) -> &ColumnType {
        self.expr.ty()
    }

    fn monotonic_words(&self) -> Option<RangeInclusive<u64>> {
        self.monotonic_words.clone()
    }

    fn evaluate(&self, block: &Block) -> Result<ArrayRef> {
        Ok(self.projection.apply(block)?.columns.remove(0))
    }
}
