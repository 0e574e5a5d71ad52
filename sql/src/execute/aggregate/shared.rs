//! GROUP BY on several nodes: each gives the states of its share's groups, and this one merges them.

use std::sync::Arc;

use arrow::datatypes::DataType;
use futures::{StreamExt, stream};
use grainlog_engine::without_holding_the_pool;
use grainlog_types::{ErrorCode, Result};

use super::Aggregator;
use crate::aggregate::Aggregate;
use crate::execute::node::{Node, iterate, node, read};
use crate::execute::{Executor, blocks_from, flat_map, once, or_error};
use crate::plan::{Aggregation, Plan, Scan};

impl Executor<'_> {
    /// `None` if it is better done here.
    pub(super) fn aggregate_on_nodes(
        &self,
        input: &Plan,
        aggregator: &Arc<Aggregator>,
        types: &[DataType],
    ) -> Result<Option<Node>> {
        let Some(states) = self.spread_groups(input, aggregator)? else { return Ok(None) };
        let mut groupings = aggregator.groupings()?;
        groupings[0] = groupings[0].merging()?;
        let shared = self.finish_groups(states, groupings, aggregator.clone(), types.to_vec())?;
        let here = self.as_fallback().aggregate_here(input.clone(), aggregator.clone(), types.to_vec())?;
        // No group is given before every share has ended, so all can start again if one is cut short.
        Ok(Some(node("RetryHere", types.to_vec(), 1, vec![shared, here], |_, ways| {
            let here = ways[1].clone();
            let blocks = stream::once(read(&ways[0], 0).into_future()).flat_map(move |(first, rest)| match first {
                Some(Err(error)) if error.code == ErrorCode::AllConnectionTriesFailed => read(&here, 0),
                first => stream::iter(first).chain(rest).boxed(),
            });
            blocks.boxed()
        })))
    }

    /// The states of the first grouping. A group may come several times.
    pub(in crate::execute) fn partial_groups(&self, scan: Scan, aggregator: Arc<Aggregator>) -> Result<Node> {
        let grouping = aggregator.groupings()?.remove(0);
        let outside =
            self.group_partitions(self.prepared_rows(Plan::Scan(Box::new(scan.clone())), &aggregator)?, &grouping)?;
        if !aggregator.runs_in(&scan) || !aggregator.aggregates.iter().all(Aggregate::has_states_in_scan) {
            return Ok(outside);
        }
        let (scan, resources) = (self.open(scan)?, self.resources.clone());
        Ok(node("StatesInScan", aggregator.state_types()?, 1, vec![outside], move |_, outside| {
            let start = || aggregator.start_in(scan.clone(), true, &resources);
            let started =
                start().and_then(|mut reader| Ok((without_holding_the_pool(|| reader.next_batch())?, reader)));
            if started.as_ref().is_err_and(|error| error.code == ErrorCode::MemoryLimitExceeded) {
                return read(&outside[0], 0);
            }
            let aggregator = aggregator.clone();
            let totals = started.map(|(mut batch, mut reader)| {
                blocks_from(move || {
                    while batch.is_empty() && !reader.is_finished() {
                        batch = without_holding_the_pool(|| reader.next_batch())?;
                    }
                    Ok(batch.pop())
                })
            });
            iterate(flat_map(or_error(totals), move |totals| aggregator.states_of(&totals).map(once)), &resources)
        }))
    }
}

impl Aggregator {
    /// For EXPLAIN, which does not know which of the aggregates are wanted.
    pub(in crate::execute) fn of_all(Aggregation { keys, aggregates, .. }: &Aggregation) -> Self {
        Self { keys: keys.items.clone(), aggregates: aggregates.items.clone(), outputs: Vec::new() }
    }

    /// An aggregate that depends on the order of its rows has no states that merge. One that the scan does quickly, and
    /// that has no states there, would be slower on several nodes than on one.
    pub(in crate::execute) fn can_be_shared(&self, scan: &Scan) -> bool {
        !self.aggregates.iter().any(Aggregate::depends_on_order)
            && (!self.runs_in(scan) || self.aggregates.iter().all(Aggregate::has_states_in_scan))
    }

    /// Of the partial groups that each node gives.
    pub(in crate::execute) fn state_types(&self) -> Result<Vec<DataType>> {
        self.groupings()?[0].giving_states().output_types()
    }

    pub(in crate::execute) fn only_counts_rows(&self) -> bool {
        self.inputs().next().is_none()
    }
}
