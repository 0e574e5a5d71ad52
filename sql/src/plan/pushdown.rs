//! Moves conditions down a plan, towards the indexes.

use std::sync::Arc;

use grainlog_types::Result;

use super::{Page, Plan, Side};
use crate::expr::{Expr, Members};

/// So few keys always cost next to nothing.
const FEW_KEYS: u64 = 4096;

impl Plan {
    pub(crate) fn filter(mut self, condition: &Expr) -> Result<Self> {
        let mut conjuncts = Vec::new();
        condition.flatten("and", &mut conjuncts);
        for conjunct in conjuncts {
            self = self.filter_conjunct(conjunct)?;
        }
        Ok(self)
    }

    fn filter_conjunct(self, condition: Expr) -> Result<Self> {
        let below = |input: Box<Self>, condition: Expr| input.filter_conjunct(condition).map(Box::new);
        Ok(match self {
            Self::Filter { input, mut conditions } => match input.lets_through(&condition) && !condition.can_fail() {
                true => Self::Filter { input: below(input, condition)?, conditions },
                false => {
                    conditions.push(condition);
                    Self::Filter { input, conditions }
                }
            },
            plan if !plan.lets_through(&condition) => {
                Self::Filter { input: Box::new(plan), conditions: vec![condition] }
            }
            Self::Scan(mut scan) => {
                scan.conditions.push(condition);
                Self::Scan(scan)
            }
            Self::Compute { input, columns } => Self::Compute { input: below(input, condition)?, columns },
            Self::Unnest { input, unnest } => below(input, condition)?.unnest(unnest),
            Self::Distinct { input, keys } => Self::Distinct { input: below(input, condition)?, keys },
            Self::Sort { input, keys, top } => Self::Sort { input: below(input, condition)?, keys, top },
            Self::InnerJoins(joins) => Self::InnerJoins(Box::new(joins.filter(condition)?)),
            Self::Join(mut join) => {
                let side = if join.lets_through_to(Side::Left, &condition) { Side::Left } else { Side::Right };
                join.inputs[side].change(|input| input.filter(&condition))?;
                Self::Join(join)
            }
            Self::Aggregate(mut aggregation) => {
                let condition = condition.substitute(aggregation.keys.source, &aggregation.keys.items)?;
                aggregation.input = aggregation.input.filter(&condition)?;
                Self::Aggregate(aggregation)
            }
            Self::Union { source, branches } => {
                let filtered = branches
                    .into_iter()
                    .map(|(plan, columns)| Ok((plan.filter(&condition.substitute(source, &columns)?)?, columns)));
                Self::Union { source, branches: filtered.collect::<Result<_>>()? }
            }
            plan => Self::Filter { input: Box::new(plan), conditions: vec![condition] },
        })
    }

    /// Whether testing the condition within or below this step gives what testing it above does.
    fn lets_through(&self, condition: &Expr) -> bool {
        match self {
            Self::Scan(scan) => scan.page == Page::default(),
            Self::Compute { columns, .. } => !condition.reads(columns.source),
            Self::Unnest { unnest, .. } => !condition.reads(unnest.source) && condition.is_movable(),
            Self::Sort { .. } | Self::Union { .. } | Self::InnerJoins(_) => true,
            Self::Join(join) => Side::BOTH.into_iter().any(|side| join.lets_through_to(side, condition)),
            // What lies above can name only expressions of the keys.
            Self::Distinct { .. } => condition.is_deterministic(),
            // With no keys, no rows still make a group.
            Self::Aggregate(aggregation) => {
                !aggregation.keys.items.is_empty()
                    && !condition.reads(aggregation.aggregates.source)
                    && condition.is_deterministic()
            }
            _ => false,
        }
    }

    /// Lets the table that gives `key` skip the rows in which it is none of `keys`. It is free to keep them.
    pub(crate) fn prune_by(&mut self, key: &Expr, keys: &Arc<Members>) -> Result<()> {
        match self {
            Self::Filter { input, .. } => input.prune_by(key, keys),
            plan if key.can_fail() || !plan.lets_through(key) => Ok(()),
            Self::Scan(scan) => {
                // With so many keys, sorting them costs more than the rows that they could save.
                let is_worthwhile = keys.count() as u64 <= FEW_KEYS.max(scan.snapshot.rows() / 2);
                if let Some(column) = scan.stored_column(key)?.filter(|_| is_worthwhile) {
                    scan.join_filters.push((column, keys.clone()));
                }
                Ok(())
            }
            Self::Aggregate(aggregation) => {
                let key = key.substitute(aggregation.keys.source, &aggregation.keys.items)?;
                aggregation.input.prune_by(&key, keys)
            }
            Self::Union { source, branches } => branches
                .iter_mut()
                .try_for_each(|(plan, columns)| plan.prune_by(&key.substitute(*source, columns)?, keys)),
            plan => plan
                .inputs_mut()
                .into_iter()
                .filter(|input| input.gives(key))
                .try_for_each(|input| input.prune_by(key, keys)),
        }
    }
}
