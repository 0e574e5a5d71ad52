//! Runs plans. A step is an iterator of blocks, and works on the thread that pulls it.

mod aggregate;
mod datafusion;
mod join;
mod parallel;
mod sort;
mod streaming;
mod trace;
mod unnest;
mod window;

use std::iter;
use std::sync::Arc;

use grainlog_engine::ReadProgress;
use grainlog_index::ColumnId;
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Result};

use self::trace::Step;
use crate::columns::{BLOCK_ROWS, concat};
use crate::expr::{Expr, Projection, SourceId};
use crate::memory::QueryMemory;
use crate::plan::{Plan, Scan};

/// It ends at its first error, and no block is empty.
pub(crate) type Blocks = Box<dyn Iterator<Item = Result<Block>> + Send>;

#[derive(Clone)]
pub(crate) struct Executor {
    pub progress: Arc<ReadProgress>,
    pub memory: Arc<QueryMemory>,
    pub threads: usize,
    /// For EXPLAIN ANALYZE: the step that the next ones feed.
    pub trace: Option<Arc<Step>>,
}

impl Executor {
    /// The plan's rows in order, with a column for each expression.
    pub(crate) fn run(&self, mut plan: Plan, outputs: Vec<Expr>) -> Result<Blocks> {
        plan.order_joins()?;
        self.stream(plan, outputs)
    }

    fn stream(&self, plan: Plan, outputs: Vec<Expr>) -> Result<Blocks> {
        Ok(chain(self.streams(plan, outputs, 1)?))
    }

    /// At most `count` streams that share the plan's rows. A plan whose order matters gives one.
    fn streams(&self, plan: Plan, outputs: Vec<Expr>, count: usize) -> Result<Vec<Blocks>> {
        let projection = Arc::new(Projection::new(outputs).within(&self.progress));
        let wanted = projection.inputs().to_vec();
        let streams = match &self.trace {
            Some(parent) => self.traced_columns(parent, plan, wanted, count)?,
            None => self.columns(plan, wanted, count)?,
        };
        let projected = streams.into_iter().map(|blocks| {
            let projection = projection.clone();
            map(blocks, move |block| projection.apply(&block))
        });
        Ok(projected.collect())
    }

    /// As [`Self::streams`], where each of `wanted` is a plain column.
    fn columns(&self, plan: Plan, wanted: Vec<Expr>, count: usize) -> Result<Vec<Blocks>> {
        let one = |blocks: Result<Blocks>| blocks.map(|blocks| vec![blocks]);
        match plan {
            Plan::Scan(scan) => self.scan(&scan, &wanted, count),
            Plan::Numbers { start, count: rows, .. } => Ok(self.numbers(start, rows, !wanted.is_empty(), count)),
            Plan::Rows { block, .. } => one(Ok(self.rows(block, &wanted))),
            Plan::Filter { input, conditions } => self.filter(*input, conditions, wanted, count),
            Plan::Compute { input, columns } => {
                self.streams(*input, substituted(&wanted, columns.source, &columns.items)?, count)
            }
            Plan::Unnest { input, unnest } => self.unnest(*input, unnest, wanted, count),
            Plan::Aggregate(aggregation) => one(self.aggregate(*aggregation, wanted)),
            Plan::Window { input, calls } => one(self.window(*input, calls, wanted)),
            Plan::Distinct { input, keys } => one(self.distinct(*input, keys, wanted)),
            Plan::Sort { input, keys, top } => one(self.sort(*input, keys, wanted, top)),
            Plan::Join(join) => self.join(*join, wanted, count),
            Plan::InnerJoins(_) => Err(Error::new(ErrorCode::LogicalError, "Joins were run before they were ordered")),
            Plan::Limit { input, page } => one(self.limit(*input, page, wanted)),
            Plan::Union { source, branches } => self.union(source, branches, &wanted, count),
        }
    }

    fn scan(&self, scan: &Scan, wanted: &[Expr], count: usize) -> Result<Vec<Blocks>> {
        let columns = wanted.iter().filter_map(Expr::as_slot).map(|slot| ColumnId(slot.column)).collect();
        let reader = scan.read(columns, self.progress.clone())?;
        let readers = if count > 1 { reader.split(count) } else { vec![reader] };
        Ok(readers.into_iter().map(|reader| cut(Box::new(reader.map(|block| Ok(block?))))).collect())
    }

    fn rows(&self, block: Block, wanted: &[Expr]) -> Blocks {
        self.progress.add_rows(block.rows as u64, 0);
        let columns = wanted.iter().filter_map(Expr::as_slot).map(|slot| block.columns[slot.column as usize].clone());
        once(Block { columns: columns.collect(), rows: block.rows })
    }

    fn union(
        &self,
        source: SourceId,
        branches: Vec<(Plan, Vec<Expr>)>,
        wanted: &[Expr],
        count: usize,
    ) -> Result<Vec<Blocks>> {
        let mut lanes: Vec<Vec<Blocks>> = Vec::new();
        for (plan, columns) in branches {
            let streams = self.streams(plan, substituted(wanted, source, &columns)?, count)?;
            lanes.resize_with(lanes.len().max(streams.len()), Vec::new);
            lanes.iter_mut().zip(streams).for_each(|(lane, stream)| lane.push(stream));
        }
        Ok(lanes.into_iter().map(chain).collect())
    }
}

fn substituted(wanted: &[Expr], source: SourceId, columns: &[Expr]) -> Result<Vec<Expr>> {
    wanted.iter().map(|column| column.substitute(source, columns)).collect()
}

pub(crate) fn once(block: Block) -> Blocks {
    cut(Box::new(iter::once(Ok(block))))
}

fn chain(mut streams: Vec<Blocks>) -> Blocks {
    if streams.len() == 1 { streams.remove(0) } else { Box::new(streams.into_iter().flatten()) }
}

/// Changes each block, and drops those that come out empty.
fn map(blocks: Blocks, mut change: impl FnMut(Block) -> Result<Block> + Send + 'static) -> Blocks {
    Box::new(blocks.map(move |block| change(block?)).filter(|block| !block.as_ref().is_ok_and(|block| block.rows == 0)))
}

/// Cuts large blocks. One with no columns may count a whole table, and a constant must not be repeated that often.
fn cut(mut blocks: Blocks) -> Blocks {
    let mut rest = Block::default();
    Box::new(iter::from_fn(move || {
        while rest.rows == 0 {
            rest = match blocks.next()? {
                Ok(block) if block.rows > BLOCK_ROWS || block.rows == 0 => block,
                other => return Some(other),
            };
        }
        let first = rest.slice(0, rest.rows.min(BLOCK_ROWS));
        rest = rest.slice(first.rows, rest.rows - first.rows);
        Some(Ok(first))
    }))
}

/// Puts off work that must read all of its input until the first block is asked for.
fn deferred(start: impl FnOnce() -> Result<Blocks> + Send + 'static) -> Blocks {
    Box::new(
        iter::once_with(start).flat_map(|started| started.unwrap_or_else(|error| Box::new(iter::once(Err(error))))),
    )
}

fn types_of(exprs: &[Expr]) -> Vec<ColumnType> {
    exprs.iter().map(|expr| expr.ty().clone()).collect()
}

/// All the rows as one block.
fn whole(blocks: Blocks, types: &[ColumnType], memory: &QueryMemory) -> Result<Block> {
    let blocks = memory.gather(blocks, 2)?;
    let columns = types.iter().enumerate().map(|(position, ty)| match blocks.is_empty() {
        true => Ok(ty.defaults(0)),
        false => concat(&blocks.iter().map(|block| block.columns[position].clone()).collect::<Vec<_>>()),
    });
    Ok(Block { columns: columns.collect::<Result<_>>()?, rows: blocks.iter().map(|block| block.rows).sum() })
}
