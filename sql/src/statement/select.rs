//! SELECT: binds a query, and starts or explains its plan.

use grainlog_types::{Block, ErrorCode, Field, Result};

use crate::bind::{bind_query, bind_query_with_values};
use crate::context::Context;
use crate::execute::{Blocks, Explain};
use crate::plan::QueryPlan;
use crate::syntax::ast::Query;
use crate::system::Listing;

pub(super) fn run(query: &Query, context: &Context) -> Result<(Vec<Field>, Blocks)> {
    with_plan(query, context, |plan| Ok((plan.fields(), context.executor().run(plan, context.started)?)))
}

/// For a client, which is also told what the rows were grouped by.
pub(super) fn answer(query: &Query, context: &Context) -> Result<(Vec<Field>, Vec<usize>, Blocks)> {
    with_plan(query, context, |mut plan| {
        Ok((plan.fields(), plan.group_keys(), context.executor().run(plan, context.started)?))
    })
}

pub(super) fn explain(query: &Query, explain: Explain, context: &Context) -> Result<Vec<String>> {
    with_plan(query, context, |plan| context.executor().explain(plan, explain, context.started))
}

/// EXPLAIN ESTIMATE.
pub(super) fn estimate(query: &Query, context: &Context) -> Result<(Vec<Field>, Block)> {
    let tables = with_plan(query, context, |plan| context.executor().estimate(plan, context.started))?;
    let listing = Listing::new(&tables)
        .text("database", |(name, _)| &name.database)
        .text("table", |(name, _)| &name.table)
        .count("parts", |(_, [parts, ..])| *parts)
        .count("rows", |(_, [_, rows, _])| *rows)
        .count("marks", |(_, [.., granules])| *granules);
    Ok(listing.finish())
}

/// A subquery's result may give a call another type than was planned, as in `toDateTime64(ts, (SELECT 6))`, or make a
/// branch fail that is never taken. The query is then bound again with the values at hand.
fn with_plan<T>(query: &Query, context: &Context, start: impl Fn(QueryPlan) -> Result<T>) -> Result<T> {
    use ErrorCode::{IncorrectResultOfScalarSubquery, MemoryLimitExceeded, NotEnoughSpace, QueryWasCancelled};

    let is_final = |code| {
        matches!(code, QueryWasCancelled | MemoryLimitExceeded | NotEnoughSpace | IncorrectResultOfScalarSubquery)
    };
    let plan = bind_query(context, query)?.plan;
    let awaits_values = !plan.deferred.is_empty();
    match start(plan) {
        Err(error) if awaits_values && !is_final(error.code) => start(bind_query_with_values(context, query)?.plan),
        started => started,
    }
}
