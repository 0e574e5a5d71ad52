//! ORDER BY that the engine cannot give.

use std::sync::Arc;

use arrow::datatypes::SchemaRef;
use datafusion_physical_expr::{LexOrdering, PhysicalSortExpr};
use datafusion_physical_plan::sorts::sort::SortExec;
use grainlog_types::{Block, Result};

use super::datafusion::{column, run, schema_like, source};
use super::{Blocks, Executor, chain, deferred, map, parallel};
use crate::columns::row_numbers;
use crate::expr::Expr;
use crate::memory::QueryMemory;
use crate::ordering::sort_key;
use crate::plan::{Plan, SortKey};
use crate::syntax::ast::Direction;

/// DataFusion sets room aside for all of a top K at the start, so a greater K is cut from a full sort.
const MAX_TOP_K: u64 = 1 << 20;

/// Sorts blocks of `width` wanted columns, then the keys, and then perhaps the row's number.
#[derive(Clone)]
struct Sorter {
    width: usize,
    directions: Vec<Direction>,
    numbers_rows: bool,
    top: Option<usize>,
    memory: Arc<QueryMemory>,
}

impl Executor {
    /// With `top`, rows after that many may be left out.
    pub(super) fn sort(
        &self,
        input: Plan,
        mut keys: Vec<SortKey>,
        mut wanted: Vec<Expr>,
        top: Option<u64>,
    ) -> Result<Blocks> {
        let identity = input.row_identity();
        let numbers_rows = identity.is_none();
        // Ties come in the reverse of their whole ascending order if the first key descends, as in the engine.
        let reversed = keys.first().is_some_and(|key| key.direction.descending) && !numbers_rows;
        let ties = Direction { descending: reversed, nulls_first: reversed };
        for expr in identity.into_iter().flatten() {
            if !keys.iter().any(|key| key.expr == expr) {
                keys.push(SortKey { expr, direction: ties });
            }
        }
        let sorter = Sorter {
            width: wanted.len(),
            directions: keys.iter().map(|key| key.direction).chain(numbers_rows.then_some(ties)).collect(),
            numbers_rows,
            top: top.filter(|top| (1..=MAX_TOP_K).contains(top)).map(|top| top as usize),
            memory: self.memory.clone(),
        };
        wanted.extend(keys.into_iter().map(|key| key.expr));
        let sample = Block::new(wanted.iter().map(|expr| expr.ty().defaults(0)).collect());
        let schema = schema_like(&sorter.with_sort_keys(sample, 0)?);
        let count = if numbers_rows || sorter.top.is_none() { 1 } else { self.threads };
        let streams: Vec<_> =
            self.streams(input, wanted, count)?.into_iter().map(|blocks| sorter.prepare(blocks)).collect();
        Ok(deferred(move || {
            let candidates = match streams.len() {
                1 => chain(streams),
                _ => parallel::reduce_each(streams, |blocks| sorter.sort(&schema, blocks))?,
            };
            Ok(map(sorter.sort(&schema, candidates)?, move |mut block| {
                block.columns.truncate(sorter.width);
                Ok(block)
            }))
        }))
    }
}

impl Sorter {
    fn prepare(&self, blocks: Blocks) -> Blocks {
        let (sorter, mut rows) = (self.clone(), 0);
        map(blocks, move |block| {
            let first_row = rows;
            rows += block.rows as u64;
            sorter.with_sort_keys(block, first_row)
        })
    }

    fn with_sort_keys(&self, mut block: Block, first_row: u64) -> Result<Block> {
        for (column, direction) in block.columns[self.width..].iter_mut().zip(&self.directions) {
            *column = sort_key(column, *direction)?;
        }
        block.columns.extend(self.numbers_rows.then(|| row_numbers(first_row, block.rows)));
        Ok(block)
    }

    fn sort(&self, schema: &SchemaRef, blocks: Blocks) -> Result<Blocks> {
        let keys = self.directions.iter().zip(self.width..);
        let keys = keys.map(|(direction, position)| PhysicalSortExpr::new(column(position), direction.options()));
        let Some(ordering) = LexOrdering::new(keys) else { return Ok(blocks) };
        run(&SortExec::new(ordering, source(schema.clone(), blocks)?).with_fetch(self.top), &self.memory)
    }
}
