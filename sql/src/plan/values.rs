//! Puts the values that a plan has waited for in their places.

use grainlog_types::Result;

use super::{Filling, Plan};
use crate::expr::{DeferredValue, Expr};

impl Plan {
    pub(crate) fn take_values(&mut self, values: &[DeferredValue]) -> Result<()> {
        if values.is_empty() {
            return Ok(());
        }
        for expr in self.expressions_mut() {
            *expr = expr.with_values(values)?;
        }
        self.inputs_mut().into_iter().try_for_each(|input| input.take_values(values))
    }

    /// Those of the top step alone.
    pub(super) fn expressions_mut(&mut self) -> Vec<&mut Expr> {
        match self {
            Self::Numbers { .. } | Self::System { .. } | Self::Limit { .. } | Self::AtMostGroups { .. } => Vec::new(),
            Self::Fill(filling) => {
                let Filling { columns, start, next, is_before_end, interpolated, .. } = &mut **filling;
                let own = interpolated.iter_mut().map(|(_, value)| value).chain(start).chain(is_before_end);
                columns.items.iter_mut().chain(own).chain([next]).collect()
            }
            Self::Scan(scan) => scan.conditions.iter_mut().collect(),
            Self::Filter { conditions: exprs, .. } | Self::Distinct { keys: exprs, .. } => exprs.iter_mut().collect(),
            Self::Compute { columns, .. } => columns.items.iter_mut().collect(),
            Self::Unnest { unnest, .. } => vec![&mut unnest.array],
            Self::Aggregate(aggregation) => {
                let inputs = aggregation.aggregates.items.iter_mut().flat_map(|aggregate| &mut aggregate.inputs);
                aggregation.keys.items.iter_mut().chain(inputs).collect()
            }
            Self::Window { calls, .. } => calls.items.iter_mut().flat_map(|call| call.expressions_mut()).collect(),
            Self::Sort { keys, .. } => keys.iter_mut().map(|key| &mut key.expr).collect(),
            Self::InnerJoins(joins) => joins.conditions.iter_mut().collect(),
            Self::Join(join) => {
                join.keys.iter_mut().flat_map(|key| &mut key.sides).chain(&mut join.conditions).collect()
            }
            Self::Union { branches, .. } => branches.iter_mut().flat_map(|(_, columns)| columns).collect(),
        }
    }
}
