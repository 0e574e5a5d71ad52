//! Puts a SELECT's bound clauses together as a plan.

use grainlog_types::{Error, ErrorCode, Result};

use super::scope::Steps;
use super::{Binder, Output, Relation};
use crate::expr::{Expr, Slot, SourceId};
use crate::plan::{Aggregation, Columns, Plan, SortKey, Unnest};

#[derive(Default)]
pub(super) struct Clauses {
    pub outputs: Vec<Output>,
    pub filters: Vec<Expr>,
    pub group_by: Vec<Expr>,
    pub having: Option<Expr>,
    pub order_by: Vec<SortKey>,
    pub is_distinct: bool,
}

impl Binder<'_> {
    pub(super) fn assemble(&mut self, from: Plan, mut clauses: Clauses, steps: Steps<'_>) -> Result<Relation> {
        clauses.filters.iter().try_for_each(|filter| steps.refuse_aggregates(filter, "WHERE"))?;
        clauses.group_by.iter().try_for_each(|key| steps.refuse_aggregates(key, "GROUP BY"))?;
        clauses.having.iter().try_for_each(|having| steps.refuse_windows(having, "HAVING"))?;
        let Steps { aggregates, mut windows, volatile, unnests, .. } = steps;
        let (volatile_source, volatile_calls) = (volatile.source, volatile.items.clone());
        let is_grouped = !clauses.group_by.is_empty() || !aggregates.items.is_empty();
        let inputs = aggregates.items.iter().flat_map(|aggregate| &aggregate.inputs);
        let early = match is_grouped {
            true => unnests_read_by(clauses.filters.iter().chain(&clauses.group_by).chain(inputs), &unnests),
            false => unnests.clone(),
        };
        if let Some(call) = early.iter().find_map(|it| it.array.find_column(|source| source == aggregates.source)) {
            let message = format!("An arrayJoin of {call} cannot be in WHERE, GROUP BY or an aggregate function");
            return Err(Error::new(ErrorCode::IllegalAggregation, message));
        }
        let plan = early.into_iter().fold(from.compute(volatile), Plan::unnest);
        let mut plan = clauses.filters.iter().try_fold(plan, Plan::filter)?;

        if is_grouped {
            let keys = self.group_keys(&clauses.group_by);
            let mut per_group = PerGroup {
                keys: &keys,
                results: [aggregates.source, windows.source],
                volatile: (volatile_source, &volatile_calls),
                unnests: &unnests,
                computed: Columns::new(self.new_source()),
                unnested: Vec::new(),
            };
            let outputs = clauses.outputs.iter_mut().map(|output| &mut output.expr);
            let later = outputs.chain(&mut clauses.having).chain(clauses.order_by.iter_mut().map(|key| &mut key.expr));
            for expr in later.chain(windows.items.iter_mut().flat_map(|call| call.expressions_mut())) {
                *expr = per_group.lift(expr)?;
            }
            let PerGroup { computed, unnested, .. } = per_group;
            let aggregation = Aggregation { input: plan, keys, aggregates };
            let aggregation = aggregation.over_tallies([self.new_source(), self.new_source()], self.environment()?)?;
            plan = Plan::Aggregate(Box::new(aggregation)).compute(computed);
            plan = unnested.into_iter().fold(plan, Plan::unnest);
        }
        plan = clauses.having.iter().try_fold(plan, Plan::filter)?;
        if !windows.items.is_empty() {
            plan = Plan::Window { input: Box::new(plan), calls: windows };
        }
        let relation = Relation { plan, outputs: clauses.outputs };
        match clauses.is_distinct {
            true => self.distinct(relation, clauses.order_by),
            false => Ok(Relation { plan: relation.plan.sort(clauses.order_by), ..relation }),
        }
    }

    /// Constants divide no rows. If all keys are, one stays, so that no rows still make no group.
    fn group_keys(&mut self, written: &[Expr]) -> Columns<Expr> {
        let mut keys = Columns::new(self.new_source());
        written.iter().filter(|key| !key.is_uniform()).for_each(|key| _ = keys.add_expr(key.clone()));
        if keys.items.is_empty() && !written.is_empty() {
            keys.add_expr(Expr::zero());
        }
        keys
    }

    /// If the order can be told from the columns, equal rows go before the sort, on all threads. Otherwise the first
    /// of each is kept as the rows stream by, which also lets a LIMIT end the reading early.
    fn distinct(&mut self, mut relation: Relation, order_by: Vec<SortKey>) -> Result<Relation> {
        let keys = self.group_keys(&relation.expressions());
        let lift = |key: &SortKey| Ok(SortKey { expr: over_keys(&key.expr, &keys, &mut not_grouped)?, ..*key });
        match order_by.iter().map(lift).collect::<Result<Vec<_>>>() {
            Ok(order_by) if !order_by.is_empty() => {
                for output in &mut relation.outputs {
                    output.expr = over_keys(&output.expr, &keys, &mut not_grouped)?;
                }
                let aggregation =
                    Aggregation { input: relation.plan, keys, aggregates: Columns::new(self.new_source()) };
                relation.plan = Plan::Aggregate(Box::new(aggregation)).sort(order_by);
            }
            _ => relation.plan = Plan::Distinct { input: Box::new(relation.plan.sort(order_by)), keys: keys.items },
        }
        Ok(relation)
    }
}

/// The calls of `arrayJoin` that these expressions need, in their order.
fn unnests_read_by<'a>(exprs: impl Iterator<Item = &'a Expr> + Clone, unnests: &[Unnest]) -> Vec<Unnest> {
    let mut needed: Vec<Unnest> = Vec::new();
    for unnest in unnests.iter().rev() {
        let reads_it = |expr: &Expr| expr.reads(unnest.source);
        if exprs.clone().any(reads_it) || needed.iter().any(|later| reads_it(&later.array)) {
            needed.insert(0, unnest.clone());
        }
    }
    needed
}

/// Restates what follows a grouping. A `rand()` or an `arrayJoin` that is no key runs anew, on the groups.
struct PerGroup<'a> {
    keys: &'a Columns<Expr>,
    /// Of the aggregate and the window functions.
    results: [SourceId; 2],
    volatile: (SourceId, &'a [Expr]),
    unnests: &'a [Unnest],
    computed: Columns<Expr>,
    unnested: Vec<Unnest>,
}

impl PerGroup<'_> {
    fn lift(&mut self, expr: &Expr) -> Result<Expr> {
        let Self { keys, results, volatile: (volatile_source, volatile_calls), unnests, .. } = *self;
        over_keys(expr, keys, &mut |column| match column.as_slot() {
            Some(slot) if results.contains(&slot.source) => Ok(column.clone()),
            Some(slot) if slot.source == volatile_source => {
                let call = over_keys(&volatile_calls[slot.column as usize], keys, &mut not_grouped)?;
                Ok(self.computed.add_expr(call))
            }
            Some(Slot { source, .. }) if let Some(unnest) = unnests.iter().find(|it| it.source == source) => {
                if !self.unnested.iter().any(|known| known.source == source) {
                    let array = self.lift(&unnest.array)?;
                    self.unnested.push(Unnest { source, array });
                }
                Ok(column.clone())
            }
            _ => not_grouped(column),
        })
    }
}

/// Writes an expression in terms of a grouping's keys. `other` decides on each column that is within no key.
fn over_keys(expr: &Expr, keys: &Columns<Expr>, other: &mut impl FnMut(&Expr) -> Result<Expr>) -> Result<Expr> {
    expr.rewrite(&mut |node| match keys.items.iter().position(|key| key == node) {
        _ if node.is_uniform() => Ok(None),
        Some(position) => Ok(Some(keys.column(position))),
        None => node.as_slot().map(|_| other(node)).transpose(),
    })
}

fn not_grouped(column: &Expr) -> Result<Expr> {
    let message = format!("Column {column} is neither within an aggregate function nor in GROUP BY");
    Err(Error::new(ErrorCode::NotAnAggregate, message))
}
