//! Runs plans.
//!
//! A filter, order and limit on one table goes straight to the engine. Any other plan is lowered to one of DataFusion's
//! `ExecutionPlan`s, which the query's own thread pulls with help from the engine's pool.
//!
//! The steps that hold rows are built from DataFusion's hash tables and accumulators, and are not its operators. Those
//! bound a batch in rows alone, and cannot spill a window or a count of distinct values.

mod aggregate;
mod distinct;
mod fill;
mod gather;
mod join;
mod limit_by;
mod node;
mod query;
mod scan;
mod sort;
mod spread;
mod streaming;
mod trace;
mod unnest;
mod window;

use std::cell::RefCell;
use std::iter;
use std::sync::Arc;

use datafusion_physical_plan::limit::GlobalLimitExec;
use futures::{StreamExt, stream};
use grainlog_engine::{ReadProgress, Reservation};
use grainlog_index::ColumnId;
use grainlog_types::{Block, Error, ErrorCode, Result};

use self::node::{Node, node, partitions, types_of};
pub(crate) use self::query::Explain;
pub(crate) use self::spread::{Origin, Piece, Spreading, Task, to_wire};
use self::trace::Step;
use crate::block_size::{BLOCK_BYTES, BLOCK_ROWS, slices};
use crate::expr::{Expr, Projection, SourceId};
use crate::memory::QueryMemory;
use crate::plan::{JoinFilter, Paging, Plan, Tables};
use crate::spill::SpillSpace;

/// It ends at its first error.
pub(crate) type Blocks = Box<dyn Iterator<Item = Result<Block>> + Send>;

/// What a running step draws on.
#[derive(Clone)]
pub(crate) struct Resources {
    pub progress: Arc<ReadProgress>,
    pub memory: Arc<QueryMemory>,
    pub spill: Arc<SpillSpace>,
}

impl Resources {
    fn reservation(&self) -> Reservation {
        Reservation::new(Some(self.memory.clone()))
    }

    fn check_cancelled(&self) -> Result<()> {
        Ok(self.progress.check_cancelled()?)
    }
}

/// Turns a plan into what runs it.
#[derive(Clone)]
pub(crate) struct Executor<'a> {
    tables: &'a dyn Tables,
    resources: Resources,
    threads: usize,
    /// What the joins above will tell the scans that are still to be lowered.
    join_filters: RefCell<Vec<(SourceId, ColumnId, JoinFilter)>>,
    /// For EXPLAIN ANALYZE: the step that the next ones feed.
    trace: Option<Arc<Step>>,
    /// `None` if all of the work is done here.
    spreading: Option<Arc<Spreading>>,
}

impl<'a> Executor<'a> {
    pub(crate) fn new(tables: &'a dyn Tables, resources: Resources, threads: usize) -> Self {
        Self { tables, resources, threads, join_filters: RefCell::default(), trace: None, spreading: None }
    }

    pub(crate) fn spreading(self, spreading: Option<Spreading>) -> Self {
        Self { spreading: spreading.map(Arc::new), ..self }
    }

    /// One that does all of the work here, and untraced, for a step's second way.
    fn as_fallback(&self) -> Self {
        Self { trace: None, spreading: None, ..self.clone() }
    }

    /// The rows in order, with a column for each expression, of a plan that has its values. No block is empty.
    fn run_plan(&self, mut plan: Plan, outputs: Vec<Expr>) -> Result<Blocks> {
        plan.order_joins(self.tables)?;
        let outputs = plan.with_entry_columns(outputs)?;
        match plan {
            Plan::Scan(scan) if self.trace.is_none() && (self.spreading.is_none() || !scan.can_group()) => {
                self.run_scan(*scan, outputs)
            }
            plan => Ok(node::pull(&self.lower_in_order(plan, outputs)?)),
        }
    }

    /// One partition.
    fn lower_in_order(&self, plan: Plan, outputs: Vec<Expr>) -> Result<Node> {
        self.lower(plan, outputs, 1)
    }

    /// At most `count` partitions that share the plan's rows. A plan whose order matters gives one.
    fn lower(&self, mut plan: Plan, outputs: Vec<Expr>, count: usize) -> Result<Node> {
        let outputs = plan.with_entry_columns(outputs)?;
        let projection = Projection::new(outputs.clone()).within(&self.resources.progress);
        let wanted = projection.inputs().to_vec();
        let is_plain = wanted == outputs;
        let columns = match &self.trace {
            Some(parent) => self.traced_columns(parent, plan, wanted, count)?,
            None => self.columns(plan, wanted, count)?,
        };
        Ok(if is_plain { columns } else { self.project(columns, projection, types_of(&outputs)) })
    }

    /// As [`Self::lower`], where each of `wanted` is a plain column.
    fn columns(&self, plan: Plan, wanted: Vec<Expr>, count: usize) -> Result<Node> {
        if let Some(shared) = self.spread_rows(&plan, &wanted)? {
            return Ok(shared);
        }
        match plan {
            Plan::Scan(scan) => Ok(self.scan(self.open(*scan)?, wanted, count)),
            Plan::Numbers { start, count: rows, .. } => Ok(self.numbers(start, rows, &wanted, count)),
            Plan::System { table, about, .. } => self.system_table(&table, about.as_deref(), &wanted),
            Plan::Filter { input, conditions } => self.filter(*input, conditions, wanted, count),
            Plan::Compute { input, columns } => {
                self.lower(*input, substituted(&wanted, columns.source, &columns.items)?, count)
            }
            Plan::Unnest { input, unnest } => self.unnest(*input, unnest, wanted, count),
            Plan::Aggregate(aggregation) => self.aggregate(*aggregation, wanted),
            Plan::Window { input, calls } => self.window(*input, calls, wanted),
            Plan::Distinct { input, keys, of_each } => self.distinct(*input, keys, of_each, wanted),
            Plan::Fill(filling) => self.fill(*filling, &wanted),
            Plan::AtMostGroups { input, most } => self.at_most_groups(*input, most, wanted),
            Plan::Sort { input, keys, top } => self.sort(*input, keys, wanted, top),
            Plan::Join(join) => self.join(*join, wanted, count),
            Plan::InnerJoins(_) => Err(Error::new(ErrorCode::LogicalError, "Joins were run before they were ordered")),
            Plan::Limit { input, page: Paging { offset, limit } } => {
                let rows = |rows: u64| usize::try_from(rows).unwrap_or(usize::MAX);
                let input = self.lower_in_order(*input, wanted)?;
                Ok(Arc::new(GlobalLimitExec::new(input, rows(offset), limit.map(rows))))
            }
            Plan::Union { source, branches } => self.union(source, branches, &wanted, count),
        }
    }

    /// Each partition reads its share of one branch after another, so one partition keeps the branches' order.
    fn union(&self, source: SourceId, branches: Vec<(Plan, Vec<Expr>)>, wanted: &[Expr], count: usize) -> Result<Node> {
        let lower =
            |(plan, columns): (Plan, Vec<Expr>)| self.lower(plan, substituted(wanted, source, &columns)?, count);
        let branches = branches.into_iter().map(lower).collect::<Result<Vec<_>>>()?;
        let count = branches.iter().map(partitions).max().unwrap_or(1);
        Ok(node("Union", types_of(wanted), count, branches, |partition, inputs| {
            let shares = inputs.iter().filter(|input| partition < partitions(input));
            stream::iter(shares.map(|input| node::read(input, partition)).collect::<Vec<_>>()).flatten().boxed()
        }))
    }
}

fn substituted(wanted: &[Expr], source: SourceId, columns: &[Expr]) -> Result<Vec<Expr>> {
    wanted.iter().map(|column| column.substitute(source, columns)).collect()
}

/// A block's rows, in blocks that are neither empty nor large. One with no columns may count a whole table, and a
/// constant must not be repeated that often.
pub(crate) fn once(block: Block) -> Blocks {
    Box::new(slices(block, BLOCK_ROWS, BLOCK_BYTES).map(Ok))
}

fn nothing() -> Blocks {
    Box::new(iter::empty())
}

/// Leaves an error for whoever reads the blocks.
fn or_error(blocks: Result<Blocks>) -> Blocks {
    blocks.unwrap_or_else(|error| Box::new(iter::once(Err(error))))
}

/// The blocks that `next` gives, up to its first error.
fn blocks_from(mut next: impl FnMut() -> Result<Option<Block>> + Send + 'static) -> Blocks {
    let mut has_failed = false;
    Box::new(iter::from_fn(move || {
        let block = if has_failed { None } else { next().transpose() };
        has_failed |= matches!(block, Some(Err(_)));
        block
    }))
}

/// Each item's blocks, in turn.
fn flat_map<T>(
    mut items: impl Iterator<Item = Result<T>> + Send + 'static,
    mut expand: impl FnMut(T) -> Result<Blocks> + Send + 'static,
) -> Blocks {
    let mut current = nothing();
    blocks_from(move || {
        loop {
            if let Some(block) = current.next() {
                return block.map(Some);
            }
            let Some(item) = items.next().transpose()? else { return Ok(None) };
            current = expand(item)?;
        }
    })
}

/// Keeps memory reserved until the blocks that hold it have been read.
fn holding(blocks: impl Iterator<Item = Result<Block>> + Send + 'static, mut memory: Reservation) -> Blocks {
    Box::new(blocks.chain(iter::from_fn(move || {
        memory.shrink_to(0);
        None
    })))
}
