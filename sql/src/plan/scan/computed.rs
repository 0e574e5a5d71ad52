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

/// Whether it is a function of the shape of one column's text, and of nothing else.
pub(super) fn goes_by_shape(expr: &Expr) -> bool {
    expr.as_call().is_some_and(|call| {
        matches!(call.name, "logShape" | "hasShape") && call.arguments.first().and_then(Expr::as_slot).is_some()
    })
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

    fn goes_by_shape(&self) -> bool {
        goes_by_shape(&self.expr)
    }

    fn evaluate(&self, block: &Block) -> Result<ArrayRef> {
        Ok(self.projection.apply(block)?.columns.remove(0))
    }
}
