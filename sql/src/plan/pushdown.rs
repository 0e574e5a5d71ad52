//! Moves conditions down a plan, towards the indexes.

use grainlog_index::ColumnId;
use grainlog_types::Result;

use super::{Paging, Plan, Side};
use crate::expr::{Expr, ExprKind, SourceId};

impl Plan {
    pub(crate) fn filter(mut self, condition: &Expr) -> Result<Self> {
        let mut conjuncts = Vec::new();
        condition.flatten("and", &mut conjuncts);
        for conjunct in conjuncts {
            self = self.filter_conjunct(conjunct)?;
        }
        Ok(self)
    }

    /// Tells `system.columns` of a condition `table = 'name'`, since another table may have a great many.
    fn note_table_name(&mut self, condition: &Expr) {
        match (self, condition.as_call().map(|call| (call.name, &call.arguments[..]))) {
            (Self::Filter { input, .. }, _) => input.note_table_name(condition),
            (Self::System { source, about, .. }, Some(("equals", [column, name]))) if matches!(column.kind(), ExprKind::Column(slot, label) if slot.source == *source && label == "table") =>
            {
                *about = name.as_str().map(str::to_owned).or(about.take());
            }
            _ => {}
        }
    }

    fn filter_conjunct(mut self, condition: Expr) -> Result<Self> {
        self.note_table_name(&condition);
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
            Self::Distinct { input, keys, of_each } => {
                Self::Distinct { input: below(input, condition)?, keys, of_each }
            }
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
            Self::Scan(scan) => scan.page == Paging::default(),
            Self::Compute { columns, .. } => !condition.reads(columns.source),
            Self::Unnest { unnest, .. } => !condition.reads(unnest.source) && condition.is_movable(),
            Self::Sort { .. } | Self::Union { .. } | Self::InnerJoins(_) => true,
            Self::Join(join) => Side::BOTH.into_iter().any(|side| join.lets_through_to(side, condition)),
            // What lies above can name only expressions of the keys.
            Self::Distinct { of_each: None, .. } => condition.is_deterministic(),
            // With no keys, no rows still make a group.
            Self::Aggregate(aggregation) => {
                !aggregation.keys.items.is_empty()
                    && !condition.reads(aggregation.aggregates.source)
                    && condition.is_deterministic()
            }
            _ => false,
        }
    }

    /// Adds the scans, and their columns, that may skip a row if its `key` has no match in a join.
    pub(crate) fn find_prunable(&mut self, key: &Expr, found: &mut Vec<(SourceId, ColumnId)>) -> Result<()> {
        match self {
            Self::Filter { input, .. } => input.find_prunable(key, found),
            plan if key.can_fail() || !plan.lets_through(key) => Ok(()),
            Self::Scan(scan) => {
                found.extend(scan.stored_column(key).map(|column| (scan.source, column)));
                Ok(())
            }
            Self::Aggregate(aggregation) => {
                let key = key.substitute(aggregation.keys.source, &aggregation.keys.items)?;
                aggregation.input.find_prunable(&key, found)
            }
            Self::Union { source, branches } => branches
                .iter_mut()
                .try_for_each(|(plan, columns)| plan.find_prunable(&key.substitute(*source, columns)?, found)),
            plan => plan
                .inputs_mut()
                .into_iter()
                .filter(|input| input.gives(key))
                .try_for_each(|input| input.find_prunable(key, found)),
        }
    }
}
