//! Which of a result's columns say what a row is about, rather than measure it.

use super::{Plan, QueryPlan};
use crate::expr::{Expr, Slot};

impl QueryPlan {
    /// The positions of the columns that are worked out from the keys of a GROUP BY alone.
    pub(crate) fn group_keys(&mut self) -> Vec<usize> {
        (0..self.outputs.len()).filter(|&position| self.plan.follows_from_keys(&self.outputs[position])).collect()
    }
}

impl Plan {
    fn follows_from_keys(&mut self, expr: &Expr) -> bool {
        let mut is_other_column = |node: &Expr| node.as_slot().is_some_and(|slot| !self.has_group_key(slot));
        expr.find_column(|_| true).is_some() && expr.find(&mut is_other_column).is_none()
    }

    fn has_group_key(&mut self, slot: Slot) -> bool {
        let position = slot.column as usize;
        match self {
            Self::Aggregate(aggregation) => aggregation.keys.source == slot.source,
            Self::Fill(filling) if filling.columns.source == slot.source => {
                filling.columns.items.get(position).is_some_and(|expr| filling.input.follows_from_keys(expr))
            }
            Self::Union { source, branches } if *source == slot.source => branches
                .iter_mut()
                .any(|(plan, outputs)| outputs.get(position).is_some_and(|expr| plan.follows_from_keys(expr))),
            plan => plan.inputs_mut().into_iter().any(|input| input.has_group_key(slot)),
        }
    }
}
