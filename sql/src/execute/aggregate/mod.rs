//! GROUP BY: within the scan where the engine can, and otherwise partial results on several threads and then the
//! final ones.
//!
//! An aggregate over distinct values, such as `uniqExact`, takes two groupings. The first has those values among its
//! keys, so it can spill them, and the second counts what is left.
//!
//! Within the scan, only counts, sums and extremes can spill. If the others outgrow the memory there, the rows are read
//! again and grouped outside it.

mod groups;
mod integers;
mod shared;
mod spilling;

use std::sync::Arc;

use arrow::array::{Array, ArrayRef, new_null_array};
use arrow::datatypes::DataType;
use grainlog_engine::{GroupReader, without_holding_the_pool};
use grainlog_types::{Block, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use self::groups::{Feed, Grouping};
use self::spilling::{FinalGroups, PartialGroups};
use super::gather::gathered;
use super::node::{Node, Transform, iterate, node, partitions, read, transform_node, types_in, types_of};
use super::{Blocks, Executor, Resources, blocks_from, flat_map, holding, nothing, once, or_error};
use crate::aggregate::{Aggregate, ScanInputs, is_scan_key};
use crate::expr::Expr;
use crate::ordering::float_ranks;
use crate::plan::{Aggregation, OpenScan, Plan, Scan};
use crate::syntax::ast::Direction;

/// The keys and the aggregates that are wanted of one GROUP BY.
#[derive(Clone, Serialize, Deserialize)]
pub(crate) struct Aggregator {
    keys: Vec<Expr>,
    aggregates: Vec<Aggregate>,
    /// For each wanted column, its position among the keys and then the aggregates.
    outputs: Vec<usize>,
}

impl Executor<'_> {
    pub(super) fn aggregate(&self, aggregation: Aggregation, wanted: Vec<Expr>) -> Result<Node> {
        let Aggregation { input, keys, aggregates } = aggregation;
        let mut aggregator = Aggregator { keys: keys.items, aggregates: Vec::new(), outputs: Vec::new() };
        for slot in wanted.iter().filter_map(Expr::as_slot) {
            if slot.source == keys.source {
                aggregator.outputs.push(slot.column as usize);
            } else {
                aggregator.outputs.push(aggregator.keys.len() + aggregator.aggregates.len());
                aggregator.aggregates.push(aggregates.items[slot.column as usize].clone());
            }
        }
        if aggregator.keys.len() + aggregator.distinct_count() > 0 {
            aggregator.aggregates.iter_mut().for_each(Aggregate::allow_spill);
        }
        let (aggregator, types) = (Arc::new(aggregator), types_of(&wanted));
        match self.aggregate_on_nodes(&input, &aggregator, &types)? {
            Some(shared) => Ok(shared),
            None => self.aggregate_here(input, aggregator, types),
        }
    }

    fn aggregate_here(&self, input: Plan, aggregator: Arc<Aggregator>, types: Vec<DataType>) -> Result<Node> {
        match input {
            Plan::Scan(scan) if aggregator.runs_in(&scan) => self.aggregate_in_scan(*scan, aggregator, types),
            input => self.aggregate_blocks(input, aggregator, types),
        }
    }

    fn aggregate_in_scan(&self, scan: Scan, aggregator: Arc<Aggregator>, types: Vec<DataType>) -> Result<Node> {
        let mut outside = Vec::new();
        if !aggregator.aggregates.iter().all(Aggregate::is_total) {
            let input = Plan::Scan(Box::new(scan.clone()));
            outside.push(self.as_fallback().aggregate_blocks(input, aggregator.clone(), types.clone())?);
        }
        let scan = self.open(scan)?;
        let resources = Resources { progress: self.progress_within(&scan), ..self.resources.clone() };
        Ok(node("GroupInScan", types, 1, outside, move |_, outside| {
            match (without_holding_the_pool(|| aggregator.group_in(scan.clone(), &resources)), outside) {
                (Err(error), [outside]) if error.code == ErrorCode::MemoryLimitExceeded => read(outside, 0),
                (groups, _) => iterate(or_error(groups), &resources),
            }
        }))
    }

    fn aggregate_blocks(&self, input: Plan, aggregator: Arc<Aggregator>, types: Vec<DataType>) -> Result<Node> {
        let rows = self.prepared_rows(input, &aggregator)?;
        self.finish_groups(rows, aggregator.groupings()?, aggregator, types)
    }

    fn prepared_rows(&self, input: Plan, aggregator: &Arc<Aggregator>) -> Result<Node> {
        let count = if aggregator.aggregates.iter().any(Aggregate::depends_on_order) { 1 } else { self.threads };
        let (rows, preparer) = (self.lower(input, aggregator.inputs().cloned().collect(), count)?, aggregator.clone());
        Ok(transform_node("PrepareAggregates", aggregator.prepared_types()?, rows, &self.resources, move || {
            let (aggregator, mut first_row) = (preparer.clone(), 0);
            Ok(move |block: Block| {
                first_row += block.rows as u64;
                Ok(aggregator.lanes(aggregator.prepare(&block, first_row - block.rows as u64)?))
            })
        }))
    }

    /// Each partition's states, as one stream.
    fn group_partitions(&self, rows: Node, grouping: &Grouping) -> Result<Node> {
        let (partial, resources, shares) =
            (Arc::new(grouping.giving_states()), self.resources.clone(), partitions(&rows));
        let types = partial.output_types()?;
        let new_groups = move || PartialGroups::new(partial.clone(), shares, &resources);
        Ok(gathered(transform_node("PartialGroups", types, rows, &self.resources, new_groups)))
    }

    fn finish_groups(
        &self,
        mut rows: Node,
        groupings: Vec<Grouping>,
        aggregator: Arc<Aggregator>,
        types: Vec<DataType>,
    ) -> Result<Node> {
        for mut grouping in groupings {
            if partitions(&rows) > 1 {
                (rows, grouping) = (self.group_partitions(rows, &grouping)?, grouping.merging()?);
            }
            let (types, grouping, resources) = (grouping.output_types()?, Arc::new(grouping), self.resources.clone());
            let new_groups = move || FinalGroups::new(grouping.clone(), &resources);
            rows = transform_node("FinalGroups", types, rows, &self.resources, new_groups);
        }
        Ok(self.each_block("FinishAggregates", types, rows, move |block| aggregator.finish(&block, Aggregate::finish)))
    }
}

impl Aggregator {
    fn runs_in(&self, scan: &Scan) -> bool {
        let is_suited = |it: &Aggregate| it.runs_in_scan() && (scan.is_plain() || !it.depends_on_order());
        scan.can_group() && self.keys.iter().all(is_scan_key) && self.aggregates.iter().all(is_suited)
    }

    fn inputs(&self) -> impl Iterator<Item = &Expr> {
        self.keys.iter().chain(self.aggregates.iter().flat_map(|aggregate| &aggregate.inputs))
    }

    /// The types of what [`Self::prepare`] gives.
    fn prepared_types(&self) -> Result<Vec<DataType>> {
        Ok(types_in(&self.prepare(&Block::new(self.inputs().map(|input| input.ty().defaults(0)).collect()), 0)?))
    }

    /// With `gives_states`, sketches are left unfinished.
    fn start_in(&self, mut scan: OpenScan, gives_states: bool, resources: &Resources) -> Result<GroupReader> {
        let mut inputs = scan.inputs(&resources.progress);
        let keys: Vec<_> = self.keys.iter().map(|key| inputs.input(key.clone())).collect();
        let measures = self.aggregates.iter().map(|it| it.measures(&mut inputs, gives_states));
        let measures = measures.collect::<Result<Vec<_>>>()?;
        drop(inputs);
        scan.group(&keys, &measures.concat(), &resources.progress)
    }

    /// The engine's totals are what the accumulators' states would be, so those can merge and spill them.
    fn states_of(&self, totals: &Block) -> Result<Block> {
        self.map_aggregates(totals, Aggregate::accumulator_count, Aggregate::states_of_measures)
    }

    fn group_in(self: &Arc<Self>, scan: OpenScan, resources: &Resources) -> Result<Blocks> {
        let (aggregator, mut reader) = (self.clone(), self.start_in(scan, false, resources)?);
        let mut batch = reader.next_batch()?;
        if reader.is_finished() {
            let blocks = flat_map(batch.into_iter().map(Ok), |block| Ok(once(block)));
            let blocks = flat_map(blocks, move |block| aggregator.finish(&block, Aggregate::finish_measures));
            return Ok(reader.into_reservations().into_iter().fold(blocks, holding));
        }
        let grouping = self.groupings()?.remove(0).merging()?;
        let mut groups = FinalGroups::new(Arc::new(grouping), resources)?;
        loop {
            for block in batch {
                drop(groups.push(self.states_of(&block)?)?);
            }
            if reader.is_finished() {
                break;
            }
            batch = reader.next_batch()?;
        }
        drop(reader);
        Ok(flat_map(groups.finish()?, move |block| aggregator.finish(&block, Aggregate::finish)))
    }

    /// Makes one column for each aggregate out of its inputs. Those of the aggregates over distinct values come first.
    fn prepare(&self, block: &Block, first_row: u64) -> Result<Block> {
        let prepare = |aggregate: &Aggregate, inputs: &[ArrayRef]| {
            let values = aggregate.prepare(inputs, block.rows, first_row)?;
            // As keys, 0 and -0 would be one value, and to DISTINCT within an aggregate they are two.
            Ok(vec![if aggregate.totals_distinct_floats() {
                float_ranks(&values, Direction::default())?
            } else {
                values
            }])
        };
        let mut prepared = self.map_aggregates(block, |aggregate| aggregate.inputs.len(), prepare)?;
        let values = prepared.columns.split_off(self.keys.len());
        prepared.columns.extend(self.distinct_first().map(|position| values[position].clone()));
        Ok(prepared)
    }

    /// The positions of the aggregates, in the order of their prepared columns.
    fn distinct_first(&self) -> impl Iterator<Item = usize> {
        let those = |is_distinct| {
            (0..self.aggregates.len()).filter(move |at| self.aggregates[*at].is_distinct() == is_distinct)
        };
        those(true).chain(those(false))
    }

    fn distinct_count(&self) -> usize {
        self.aggregates.iter().filter(|aggregate| aggregate.is_distinct()).count()
    }

    /// A prepared block once for each aggregate over distinct values, and once for all the others, with NULL in the
    /// columns of the rest. Grouping by two sets of distinct values at once would count their pairs.
    fn lanes(&self, block: Block) -> Blocks {
        let (keys, plain) = (self.keys.len(), self.keys.len() + self.distinct_count());
        let mut lanes: Vec<_> = (keys..plain).map(|at| at..at + 1).collect();
        lanes.extend((plain < block.columns.len()).then_some(plain..block.columns.len()));
        // The others can be totalled for each distinct value of just one, unless that would upset their order.
        if plain <= keys + 1 && (lanes.len() <= 1 || !self.aggregates.iter().any(Aggregate::depends_on_order)) {
            return once(block);
        }
        blocks_from(move || {
            let Some(lane) = lanes.pop() else { return Ok(None) };
            let columns = block.columns.iter().enumerate().map(|(at, column)| match at < keys || lane.contains(&at) {
                true => column.clone(),
                false => new_null_array(column.data_type(), block.rows),
            });
            Ok(Some(Block { columns: columns.collect(), rows: block.rows }))
        })
    }

    /// The one or two groupings that take prepared blocks to each accumulator's result.
    fn groupings(&self) -> Result<Vec<Grouping>> {
        let types = self.prepared_types()?;
        let (keys, plain) = (self.keys.len(), self.keys.len() + self.distinct_count());
        let mut columns: Vec<_> = self.distinct_first().zip(keys..).collect();
        columns.sort_unstable();
        let mut all = Vec::new();
        for (position, column) in columns {
            let aggregate = &self.aggregates[position];
            let (ty, feed) = match aggregate.totals_distinct_floats() {
                true => (&DataType::Float64, Feed::FloatRanks(column)),
                false => (&types[column], Feed::Values(column)),
            };
            all.extend(aggregate.functions(ty, false)?.into_iter().map(|function| (column, (function, feed.clone()))));
        }
        let others = all.iter().filter(|(column, _)| *column >= plain).map(|(_, fed)| fed.clone());
        let first = Grouping::new(types[..plain].to_vec(), others.collect());
        if plain == keys {
            return Ok(vec![first]);
        }
        let mut states = first.merging()?.into_accumulators().into_iter();
        let second = all.into_iter().filter_map(|(column, fed)| if column < plain { Some(fed) } else { states.next() });
        Ok(vec![first.giving_states(), Grouping::new(types[..keys].to_vec(), second.collect())])
    }

    /// The wanted columns, from the keys and each accumulator's result.
    fn finish(&self, block: &Block, finish: fn(&Aggregate, &[ArrayRef]) -> Result<ArrayRef>) -> Result<Blocks> {
        if block.rows == 0 {
            return Ok(nothing());
        }
        let finish = |aggregate: &Aggregate, results: &[ArrayRef]| Ok(vec![finish(aggregate, results)?]);
        let all = self.map_aggregates(block, Aggregate::accumulator_count, finish)?;
        Ok(once(Block { columns: self.outputs.iter().map(|&at| all.columns[at].clone()).collect(), rows: all.rows }))
    }

    /// Keeps the keys, and changes the `width` columns that each aggregate has after them.
    fn map_aggregates(
        &self,
        block: &Block,
        width: impl Fn(&Aggregate) -> usize,
        change: impl Fn(&Aggregate, &[ArrayRef]) -> Result<Vec<ArrayRef>>,
    ) -> Result<Block> {
        let (keys, mut rest) = block.columns.split_at(self.keys.len());
        let mut columns = keys.to_vec();
        for aggregate in &self.aggregates {
            let own;
            (own, rest) = rest.split_at(width(aggregate));
            columns.append(&mut change(aggregate, own)?);
        }
        Ok(Block { columns, rows: block.rows })
    }
}
