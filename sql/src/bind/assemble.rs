//! Puts a SELECT's bound clauses together as a plan.

use grainlog_types::{Error, ErrorCode, Result};

use super::scope::Steps;
use super::{Binder, Output, Relation};
use crate::error::not_implemented;
use crate::expr::{Expr, Slot, SourceId};
use crate::plan::{Aggregation, Columns, Plan, SortKey, Unnest};

#[derive(Default)]
pub(super) struct Clauses {
    pub outputs: Vec<Output>,
    pub filters: Vec<Expr>,
    pub group_by: Vec<Expr>,
    /// For ROLLUP and its kin.
    pub key_sets: Option<Vec<Vec<Expr>>>,
    pub having: Option<Expr>,
    pub qualify: Option<Expr>,
    pub order_by: Vec<SortKey>,
    /// The positions of the sort keys WITH FILL.
    pub filled_keys: Vec<usize>,
    pub limit_by: Vec<Expr>,
    pub is_distinct: bool,
    pub has_ties: bool,
}

impl Clauses {
    /// The expressions that are evaluated after any grouping.
    fn after_grouping(&mut self) -> impl Iterator<Item = &mut Expr> {
        let outputs = self.outputs.iter_mut().map(|output| &mut output.expr);
        let keys = self.order_by.iter_mut().map(|key| &mut key.expr).chain(&mut self.limit_by);
        outputs.chain(&mut self.having).chain(&mut self.qualify).chain(keys)
    }
}

impl Binder<'_> {
    /// Up to the sort. It leaves `clauses` in terms of the plan that it gives.
    pub(super) fn assemble(&mut self, from: Plan, clauses: &mut Clauses, steps: Steps<'_>) -> Result<Relation> {
        clauses.filters.iter().try_for_each(|filter| steps.refuse_aggregates(filter, "WHERE"))?;
        clauses.group_by.iter().try_for_each(|key| steps.refuse_aggregates(key, "GROUP BY"))?;
        clauses.having.iter().try_for_each(|having| steps.refuse_windows(having, "HAVING"))?;
        let Steps { aggregates, mut windows, volatile, groupings, unnests, .. } = steps;
        let (volatile_source, volatile_calls) = (volatile.source, volatile.items.clone());
        let is_grouped = !clauses.group_by.is_empty() || !aggregates.items.is_empty() || clauses.key_sets.is_some();
        if clauses.key_sets.is_none() && !groupings.items.is_empty() {
            clauses.key_sets = Some(vec![clauses.group_by.clone()]);
        }
        if clauses.key_sets.is_some() && !(is_grouped && volatile_calls.is_empty()) {
            return Err(not_implemented("`grouping` without GROUP BY, or sets of keys beside a call such as rand(),"));
        }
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
                results: [aggregates.source, windows.source, groupings.source],
                volatile: (volatile_source, &volatile_calls),
                unnests: &unnests,
                computed: Columns::new(self.new_source()),
                unnested: Vec::new(),
            };
            let of_windows = windows.items.iter_mut().flat_map(|call| call.expressions_mut());
            let key_sets = clauses.key_sets.take();
            let mut later: Vec<_> = clauses.after_grouping().chain(of_windows).collect();
            for expr in &mut later {
                **expr = per_group.lift(expr)?;
            }
            let PerGroup { mut computed, mut unnested, .. } = per_group;
            let aggregation = Aggregation { input: plan, keys, aggregates };
            plan = if let Some(sets) = key_sets {
                let (plan, columns) = self.grouping_sets(&aggregation, &sets, &groupings.items)?;
                let sources = [aggregation.keys.source, aggregation.aggregates.source, groupings.source];
                for expr in
                    later.into_iter().chain(&mut computed.items).chain(unnested.iter_mut().map(|it| &mut it.array))
                {
                    for (source, columns) in sources.into_iter().zip(&columns) {
                        *expr = expr.substitute(source, columns)?;
                    }
                }
                plan
            } else {
                let sources = [self.new_source(), self.new_source()];
                let aggregation = aggregation.over_tallies(sources, self.environment()?)?;
                let most =
                    self.environment()?.settings().limits.most_groups().filter(|_| !aggregation.keys.items.is_empty());
                most.into_iter().fold(Plan::Aggregate(Box::new(aggregation)), |input, most| Plan::AtMostGroups {
                    input: Box::new(input),
                    most,
                })
            };
            plan = plan.compute(computed);
            plan = unnested.into_iter().fold(plan, Plan::unnest);
        }
        plan = clauses.having.iter().try_fold(plan, Plan::filter)?;
        if !windows.items.is_empty() {
            plan = Plan::Window { input: Box::new(plan), calls: windows };
        }
        plan = clauses.qualify.iter().try_fold(plan, Plan::filter)?;
        let relation = Relation { plan, outputs: std::mem::take(&mut clauses.outputs) };
        match clauses.is_distinct {
            true => self.distinct(relation, clauses),
            false => Ok(Relation { plan: relation.plan.sort(clauses.order_by.clone()), ..relation }),
        }
    }

    /// Constants divide no rows. If all keys are, one stays, so that no rows still make no group.
    pub(super) fn group_keys(&mut self, written: &[Expr]) -> Columns<Expr> {
        let mut keys = Columns::new(self.new_source());
        written.iter().filter(|key| !key.is_uniform()).for_each(|key| _ = keys.add_expr(key.clone()));
        if keys.items.is_empty() && !written.is_empty() {
            keys.add_expr(Expr::zero());
        }
        keys
    }

    /// If the order can be told from the columns, equal rows go before the sort, on all threads. Otherwise the first
    /// of each is kept as the rows stream by, which also lets a LIMIT end the reading early.
    fn distinct(&mut self, mut relation: Relation, clauses: &Clauses) -> Result<Relation> {
        let (order_by, is_last_step) = (
            clauses.order_by.clone(),
            clauses.filled_keys.is_empty() && clauses.limit_by.is_empty() && !clauses.has_ties,
        );
        let keys = self.group_keys(&relation.expressions());
        let lift = |key: &SortKey| Ok(SortKey { expr: over_keys(&key.expr, &keys, &mut not_grouped)?, ..*key });
        match order_by.iter().map(lift).collect::<Result<Vec<_>>>() {
            Ok(order_by) if !order_by.is_empty() && is_last_step => {
                for output in &mut relation.outputs {
                    output.expr = over_keys(&output.expr, &keys, &mut not_grouped)?;
                }
                let aggregation =
                    Aggregation { input: relation.plan, keys, aggregates: Columns::new(self.new_source()) };
                relation.plan = Plan::Aggregate(Box::new(aggregation)).sort(order_by);
            }
            _ => {
                relation.plan =
                    Plan::Distinct { input: Box::new(relation.plan.sort(order_by)), keys: keys.items, of_each: None }
            }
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
    /// Of the aggregate functions, the window functions and `grouping`.
    results: [SourceId; 3],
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
