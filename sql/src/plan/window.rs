//! Calls of window functions.

use serde::{Deserialize, Serialize};

use super::SortKey;
use crate::aggregate::Aggregate;
use crate::expr::Expr;
use crate::syntax::ast::Frame;

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct WindowCall {
    pub function: WindowFunction,
    pub partition_by: Vec<Expr>,
    pub order_by: Vec<SortKey>,
    pub frame: Frame,
}

#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) enum WindowFunction {
    Aggregate(Aggregate),
    Ranking(Ranking),
    /// The first input at another row of the frame, or the second if there is no such row.
    /// The distance counts from the current row, or from the frame's start.
    Pick {
        inputs: [Expr; 2],
        distance: i64,
        from_start: bool,
    },
}

#[derive(Clone, Copy, PartialEq, Serialize, Deserialize)]
pub(crate) enum Ranking {
    RowNumber,
    Rank,
    DenseRank,
    PercentRank,
    CumulativeDistribution,
    Tile(u64),
}

impl WindowCall {
    /// The function's.
    pub(crate) fn inputs(&self) -> &[Expr] {
        match &self.function {
            WindowFunction::Aggregate(aggregate) => &aggregate.inputs,
            WindowFunction::Ranking(_) => &[],
            WindowFunction::Pick { inputs, .. } => inputs,
        }
    }

    /// The function's inputs, then the partition's keys, then the order's.
    pub(crate) fn expressions_mut(&mut self) -> impl Iterator<Item = &mut Expr> {
        let inputs: &mut [Expr] = match &mut self.function {
            WindowFunction::Aggregate(aggregate) => &mut aggregate.inputs,
            WindowFunction::Ranking(_) => &mut [],
            WindowFunction::Pick { inputs, .. } => inputs,
        };
        inputs.iter_mut().chain(&mut self.partition_by).chain(self.order_by.iter_mut().map(|key| &mut key.expr))
    }
}
