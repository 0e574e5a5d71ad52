//! An expression that the engine evaluates while it groups.

use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_engine::{Computed, ReadProgress};
use grainlog_index::ColumnId;
use grainlog_types::{Block, ColumnType, Result};

use super::time_range::is_time_bucket;
use crate::expr::{Expr, Projection};

pub(super) struct ComputedExpr {
    projection: Projection,
    columns: Vec<ColumnId>,
    expr: Expr,
}

impl ComputedExpr {
    pub(super) fn new(expr: Expr, progress: &Arc<ReadProgress>) -> Self {
        let projection = Projection::new(vec![expr.clone()]).within(progress);
        let columns = projection.input_slots().map(|slot| ColumnId(slot.column)).collect();
        Self { projection, columns, expr }
    }
}

impl Computed for ComputedExpr {
    fn columns(&self) -> &[ColumnId] {
        &self.columns
    }

    fn result_type(&self) -> &ColumnType {
        self.expr.ty()
    }

    fn is_monotonic(&self) -> bool {
        !self.expr.can_fail() && is_time_bucket(&self.expr)
    }

    fn evaluate(&self, block: &Block) -> Result<ArrayRef> {
        Ok(self.projection.apply(block)?.columns.remove(0))
    }
}
