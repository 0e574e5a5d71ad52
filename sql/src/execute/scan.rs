//! The steps that rows come from: a stored table, a system table and `numbers`.

use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, LazyLock};

use futures::{FutureExt, future};
use grainlog_engine::without_holding_the_pool;
use grainlog_types::{Block, ErrorCode, Result};
use parking_lot::Mutex;

use super::node::{Node, iterate, node, types_of, with_preparation};
use super::sort::SortOrder;
use super::streaming::{page_of, project};
use super::{Blocks, Executor, Resources, blocks_from, flat_map, nothing, once, or_error};
use crate::block_size::BLOCK_ROWS;
use crate::columns::row_numbers;
use crate::expr::{Expr, Projection};
use crate::plan::{OpenScan, Paging, Scan};

/// Fewer runs than this, or fewer numbers, do not repay a task of their own.
const RUNS_FOR_A_PARTITION: u64 = 2;
const NUMBERS_FOR_A_PARTITION: u64 = 4 * BLOCK_ROWS as u64;
/// What is computed from a number mostly takes more than the number does.
const BYTES_FOR_A_NUMBER: usize = 16;

impl Executor<'_> {
    pub(super) fn open(&self, scan: Scan) -> Result<OpenScan> {
        let mut open = OpenScan::new(scan, self.tables)?;
        let filters = self.join_filters.borrow();
        let own = filters.iter().filter(|(source, ..)| *source == open.scan.source);
        open.join_filters = own.map(|(_, column, keys)| (*column, keys.clone())).collect();
        Ok(open)
    }

    /// The short way: the engine's blocks, and the outputs computed from them, with nothing in between.
    pub(super) fn run_scan(&self, scan: Scan, outputs: Vec<Expr>) -> Result<Blocks> {
        let projection = Arc::new(Projection::new(outputs).within(&self.resources.progress));
        let blocks = read_in_order(self.open(scan)?, projection.inputs().to_vec(), self.resources.clone())?;
        Ok(flat_map(blocks, move |block| Ok(project(projection.clone(), block))))
    }

    /// The table is read only once the step is pulled, as a join above may have more to tell it by then.
    pub(super) fn scan(&self, scan: OpenScan, wanted: Vec<Expr>, count: usize) -> Node {
        let shares = if scan.scan.is_plain() { scan.full_runs() / RUNS_FOR_A_PARTITION } else { 1 };
        let (count, types, resources) =
            (shares.clamp(1, count as u64) as usize, types_of(&wanted), self.resources.clone());
        if count == 1 {
            return node("Scan", types, 1, Vec::new(), move |_, _| {
                let mut blocks = or_error(read_in_order(scan.clone(), wanted.clone(), resources.clone()));
                iterate(blocks_from(move || without_holding_the_pool(|| blocks.next().transpose())), &resources)
            });
        }
        let progress = resources.progress.clone();
        let readers =
            Arc::new(LazyLock::new(move || Mutex::new(scan.read(&wanted, &progress).map(|it| it.split(count)))));
        let shared = readers.clone();
        let step = node("Scan", types, count, Vec::new(), move |_, _| {
            let blocks = readers.lock().as_mut().map_err(|error| error.clone()).map(|readers| match readers.pop() {
                Some(mut reader) => blocks_from(move || Ok(reader.step().transpose()?)),
                None => nothing(),
            });
            iterate(or_error(blocks), &resources)
        });
        with_preparation(step, move |_| {
            LazyLock::force(&shared);
            future::ready(()).boxed()
        })
    }

    pub(super) fn system_table(&self, table: &str, about: Option<&str>, wanted: &[Expr]) -> Result<Node> {
        let (all, resources) = (self.tables.system_rows(table, about)?, self.resources.clone());
        resources.progress.add_rows(all.rows as u64, 0);
        let columns = wanted.iter().filter_map(Expr::as_slot).map(|slot| all.columns[slot.column as usize].clone());
        let block = Block { columns: columns.collect(), rows: all.rows };
        Ok(node("System", types_of(wanted), 1, Vec::new(), move |_, _| iterate(once(block.clone()), &resources)))
    }

    pub(super) fn numbers(&self, start: u64, rows: u64, wanted: &[Expr], count: usize) -> Node {
        let count = (rows / NUMBERS_FOR_A_PARTITION).clamp(1, count as u64) as usize;
        let (is_wanted, resources, blocks_given) =
            (!wanted.is_empty(), self.resources.clone(), Arc::<AtomicU64>::default());
        let block_rows = (resources.reservation().block_bytes() / BYTES_FOR_A_NUMBER).clamp(1024, BLOCK_ROWS) as u64;
        node("Numbers", types_of(wanted), count, Vec::new(), move |_, _| {
            let (progress, blocks_given) = (resources.progress.clone(), blocks_given.clone());
            let blocks = blocks_from(move || {
                let offset = blocks_given.fetch_add(1, Relaxed).saturating_mul(block_rows);
                let rows = if progress.has_read_enough() { 0 } else { rows.saturating_sub(offset).min(block_rows) };
                progress.add_rows(rows, rows * size_of::<u64>() as u64);
                let numbers = is_wanted.then(|| row_numbers(start.wrapping_add(offset), rows as usize));
                Ok((rows > 0).then(|| Block { columns: numbers.into_iter().collect(), rows: rows as usize }))
            });
            iterate(blocks, &resources)
        })
    }
}

/// The engine sorts by holding a little of each row that may be among the first. If even that is too much, the rest of
/// the rows come from a sort that can spill. Both have one order for ties, so it can go on where the engine stopped.
pub(super) fn read_in_order(scan: OpenScan, wanted: Vec<Expr>, resources: Resources) -> Result<Blocks> {
    let (mut reader, mut given, mut sorted) = (Some(scan.read(&wanted, &resources.progress)?), 0, nothing());
    let blocks = blocks_from(move || match reader.as_mut().map(Iterator::next) {
        None => sorted.next().transpose(),
        Some(block) => match block.transpose().map_err(grainlog_types::Error::from) {
            Err(error) if error.code == ErrorCode::MemoryLimitExceeded && !scan.scan.order().is_empty() => {
                reader = None;
                let rest = scan.scan.page.then(Paging { offset: given, limit: None });
                sorted = page_of(sort_outside(&scan, wanted.clone(), rest, &resources)?, rest);
                sorted.next().transpose()
            }
            block => block.inspect(|block| given += block.as_ref().map_or(0, |block| block.rows as u64)),
        },
    });
    Ok(flat_map(blocks, |block| Ok(once(block))))
}

fn sort_outside(scan: &OpenScan, mut wanted: Vec<Expr>, page: Paging, resources: &Resources) -> Result<Blocks> {
    let order = SortOrder::new(scan.scan.order(), Some(scan.scan.row_identity()));
    let mut sorter = order.sorter(wanted.len(), page.end(), resources);
    wanted.extend(order.keys());
    for block in scan.clone().unordered().read(&wanted, &resources.progress)? {
        sorter.add(block?)?;
    }
    sorter.sorted()
}
