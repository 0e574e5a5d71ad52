//! GROUP BY: within the scan where the engine can, and otherwise partial results on several threads and then the
//! final ones.

use std::iter;
use std::sync::Arc;

use arrow::array::{ArrayRef, UInt64Array};
use arrow::datatypes::SchemaRef;
use datafusion_physical_expr::aggregate::{AggregateExprBuilder, AggregateFunctionExpr};
use datafusion_physical_plan::ExecutionPlan;
use datafusion_physical_plan::aggregates::{AggregateExec, AggregateMode, PhysicalGroupBy};
use grainlog_engine::ReadProgress;
use grainlog_types::{Block, Result};

use super::datafusion::{Operator, column, from_datafusion, run, schema_like, schema_of, source};
use super::{Blocks, Executor, chain, deferred, map, once, parallel};
use crate::aggregate::{Aggregate, is_scan_key};
use crate::expr::Expr;
use crate::memory::QueryMemory;
use crate::plan::{Aggregation, Plan, Scan};

/// Aggregates blocks that hold the keys, and then each aggregate's inputs.
struct Aggregator {
    keys: usize,
    aggregates: Vec<Aggregate>,
    memory: Arc<QueryMemory>,
}

impl Executor {
    pub(super) fn aggregate(&self, aggregation: Aggregation, wanted: Vec<Expr>) -> Result<Blocks> {
        let Aggregation { input, keys, aggregates } = aggregation;
        let mut aggregator = Aggregator { keys: keys.items.len(), aggregates: Vec::new(), memory: self.memory.clone() };
        let mut positions = Vec::with_capacity(wanted.len());
        for slot in wanted.iter().filter_map(Expr::as_slot) {
            if slot.source == keys.source {
                positions.push(slot.column as usize);
            } else {
                positions.push(aggregator.keys + aggregator.aggregates.len());
                aggregator.aggregates.push(aggregates.items[slot.column as usize].clone());
            }
        }
        let groups = match input {
            Plan::Scan(scan) if aggregator.runs_in(&scan, &keys.items) => {
                let progress = self.progress_within(&scan);
                deferred(move || aggregator.run_in(&scan, keys.items, progress))
            }
            input => self.aggregate_blocks(input, keys.items, aggregator)?,
        };
        Ok(map(groups, move |block| {
            Ok(Block { columns: positions.iter().map(|&position| block.columns[position].clone()).collect(), ..block })
        }))
    }

    fn aggregate_blocks(&self, input: Plan, mut inputs: Vec<Expr>, aggregator: Aggregator) -> Result<Blocks> {
        inputs.extend(aggregator.aggregates.iter().flat_map(|aggregate| aggregate.inputs.iter().cloned()));
        let sample = Block::new(inputs.iter().map(|input| input.ty().defaults(0)).collect());
        let count = if aggregator.aggregates.iter().any(Aggregate::depends_on_order) { 1 } else { self.threads };
        let streams = self.streams(input, inputs, count)?;
        Ok(deferred(move || match sample.columns.is_empty() {
            true => count_rows(streams, aggregator.aggregates.len()),
            false => Arc::new(aggregator).run(&sample, streams),
        }))
    }
}

/// With no keys and no inputs, every aggregate is `count()`, and the blocks say how many rows they stand for.
fn count_rows(streams: Vec<Blocks>, aggregates: usize) -> Result<Blocks> {
    let total = |blocks: Blocks| blocks.map(|block| Ok(block?.rows)).sum::<Result<usize>>();
    let totals = parallel::reduce_each(streams, |blocks| {
        Ok(Box::new(iter::once(total(blocks).map(|rows| Block { columns: Vec::new(), rows }))))
    })?;
    let count: ArrayRef = Arc::new(UInt64Array::from_value(total(totals)? as u64, 1));
    Ok(once(Block { columns: vec![count; aggregates], rows: 1 }))
}

impl Aggregator {
    fn runs_in(&self, scan: &Scan, keys: &[Expr]) -> bool {
        scan.can_group() && keys.iter().all(is_scan_key) && self.aggregates.iter().all(Aggregate::runs_in_scan)
    }

    fn run_in(&self, scan: &Scan, keys: Vec<Expr>, progress: Arc<ReadProgress>) -> Result<Blocks> {
        let keys = keys.into_iter().map(|key| scan.input(key, &progress)).collect::<Result<Vec<_>>>()?;
        let measures = self.aggregates.iter().map(|aggregate| aggregate.measures(|expr| scan.input(expr, &progress)));
        let groups = scan.group(&keys, &measures.collect::<Result<Vec<_>>>()?.concat(), progress)?;
        self.map_aggregates(&groups, |aggregate| aggregate.accumulators().len(), Aggregate::finish_measures).map(once)
    }

    fn run(self: Arc<Self>, sample: &Block, streams: Vec<Blocks>) -> Result<Blocks> {
        let schema = schema_like(&self.prepare(sample, 0)?);
        let accumulators = self.accumulators(&schema)?;
        let operator = |mode, input: Operator| {
            let keys = PhysicalGroupBy::new_single((0..self.keys).map(|key| (column(key), key.to_string())).collect());
            let filters = vec![None; accumulators.len()];
            AggregateExec::try_new(mode, keys, accumulators.clone(), filters, input, schema.clone())
                .map_err(from_datafusion)
        };
        let over_rows = |mode, blocks| operator(mode, source(schema.clone(), self.prepare_each(blocks))?);
        let results = if streams.len() == 1 {
            run(&over_rows(AggregateMode::Single, chain(streams))?, &self.memory)?
        } else {
            let states = over_rows(AggregateMode::Partial, Box::new(iter::empty()))?.schema();
            let states = schema_of(states.fields().iter().map(|field| field.data_type().clone()));
            let partial = parallel::reduce_each(streams, |blocks| {
                run(&over_rows(AggregateMode::Partial, blocks)?, &self.memory)
            })?;
            run(&operator(AggregateMode::Final, source(states, partial)?)?, &self.memory)?
        };
        Ok(map(results, move |block| self.finish(&block)))
    }

    fn accumulators(&self, schema: &SchemaRef) -> Result<Vec<Arc<AggregateFunctionExpr>>> {
        let mut accumulators = Vec::new();
        for (aggregate, position) in self.aggregates.iter().zip(self.keys..) {
            for function in aggregate.accumulators() {
                let builder = AggregateExprBuilder::new(function, vec![column(position)])
                    .schema(schema.clone())
                    .alias(format!("accumulator {}", accumulators.len()))
                    .with_distinct(aggregate.is_distinct())
                    .ignore_nulls();
                accumulators.push(Arc::new(builder.build().map_err(from_datafusion)?));
            }
        }
        Ok(accumulators)
    }

    fn prepare_each(self: &Arc<Self>, blocks: Blocks) -> Blocks {
        let (aggregator, mut rows) = (self.clone(), 0);
        map(blocks, move |block| {
            let first_row = rows;
            rows += block.rows as u64;
            aggregator.prepare(&block, first_row)
        })
    }

    fn prepare(&self, block: &Block, first_row: u64) -> Result<Block> {
        let width = |aggregate: &Aggregate| aggregate.inputs.len();
        self.map_aggregates(block, width, |aggregate, inputs| aggregate.prepare(inputs, block.rows, first_row))
    }

    fn finish(&self, block: &Block) -> Result<Block> {
        self.map_aggregates(block, |aggregate| aggregate.accumulators().len(), Aggregate::finish)
    }

    /// Keeps the keys, and makes one column out of the `width` that each aggregate has after them.
    fn map_aggregates(
        &self,
        block: &Block,
        width: impl Fn(&Aggregate) -> usize,
        combine: impl Fn(&Aggregate, &[ArrayRef]) -> Result<ArrayRef>,
    ) -> Result<Block> {
        let (keys, mut rest) = block.columns.split_at(self.keys);
        let mut columns = keys.to_vec();
        for aggregate in &self.aggregates {
            let own;
            (own, rest) = rest.split_at(width(aggregate));
            columns.push(combine(aggregate, own)?);
        }
        Ok(Block { columns, rows: block.rows })
    }
}
