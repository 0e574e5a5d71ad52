//! Matching rows in storage order. The run is the unit of work.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use grainlog_index::Verdict;
use grainlog_types::Block;
use parking_lot::Mutex;

use super::filter::Granule;
use super::plan::{Plan, empty_columns};
use super::source::Source;
use crate::segment::GranuleId;
use crate::{Result, parallel};

/// Large enough that what follows pays little for each block, and small enough to stay in the cache.
const BLOCK_ROWS: usize = 8192;
/// Rows found are handed on after this long, so that a slow search shows its first matches early.
const MAX_HOLD: Duration = Duration::from_millis(100);

/// A queue of runs, which several readers may share.
pub(super) struct Scan {
    pub(super) plan: Plan,
    /// (source, run).
    runs: Vec<(u32, u32)>,
    next: AtomicUsize,
}

impl Scan {
    pub(super) fn new(plan: Plan) -> Result<Self> {
        let mut runs = Vec::new();
        for (source, number) in plan.sources.iter().zip(0..) {
            if !plan.rules_out(source)? {
                runs.extend((0..source.segment.runs().len() as u32).map(|run| (number, run)));
            }
        }
        Ok(Self { plan, runs, next: AtomicUsize::new(0) })
    }

    pub(super) fn runs(&self) -> usize {
        self.runs.len()
    }

    /// Claims the next run, and gives its position in the queue too.
    pub(super) fn next_run(&self) -> Option<(usize, &Source, u32)> {
        let position = self.next.fetch_add(1, Relaxed);
        self.runs.get(position).map(|&(source, run)| (position, &self.plan.sources[source as usize], run))
    }

    /// The blocks of the next few runs, in order, and none once the queue is empty. Of each run it reads only as far
    /// as its first `wanted` matches.
    pub(super) fn next_blocks(&self, threads: usize, wanted: u64) -> Result<Vec<Block>> {
        // Enough to keep every thread busy for a few runs between one start and the next.
        let enough = wanted.min(if threads == 1 { 1 } else { (threads * 16 * BLOCK_ROWS) as u64 });
        let (start, found, results) = (Instant::now(), AtomicU64::new(0), Mutex::new(Vec::new()));
        parallel::repeat(threads, || {
            let found_before = found.load(Relaxed);
            if found_before >= enough || (found_before > 0 && start.elapsed() > MAX_HOLD) {
                return Ok(false);
            }
            let Some((position, source, run)) = self.next_run() else { return Ok(false) };
            // Whatever was found before this run was claimed came from earlier runs.
            let blocks = self.read_run(source, run, wanted - found_before)?;
            let rows = blocks.iter().map(|block| block.rows as u64).sum();
            results.lock().push((position, blocks));
            Ok(found.fetch_add(rows, Relaxed) + rows < enough && position + 1 < self.runs.len())
        })?;
        let mut results = results.into_inner();
        results.sort_unstable_by_key(|(position, _)| *position);
        Ok(results.into_iter().flat_map(|(_, blocks)| blocks).collect())
    }

    fn read_run(&self, source: &Source, run: u32, mut wanted: u64) -> Result<Vec<Block>> {
        let plan = &self.plan;
        let classification = plan.classify(source, run)?;
        let (mut blocks, mut columns, mut block_rows) = (Vec::new(), empty_columns(&plan.output), 0);
        for number in 0..source.granule_rows(run).len() {
            let bounds = classification.bounds(number);
            if wanted == 0 || classification.verdict(plan.condition.root(), number) == Verdict::Disqualified {
                continue;
            }
            let matches = if plan.output.is_empty() && bounds.is_exact() {
                wanted.min(bounds.at_most.into()) as usize
            } else {
                let mut granule = Granule::new(plan, source, GranuleId { run, granule: number as u32 })?;
                let mut rows = granule.all_rows();
                granule.filter(&classification, &mut rows)?;
                rows.truncate(wanted.min(rows.len() as u64) as usize);
                granule.read(&plan.output, &rows, &mut columns)?;
                granule.finish();
                rows.len()
            };
            wanted -= matches as u64;
            block_rows += matches;
            if block_rows >= BLOCK_ROWS && !columns.is_empty() {
                let full = std::mem::replace(&mut columns, empty_columns(&plan.output));
                blocks.push(plan.to_block(&plan.request.columns, full, std::mem::take(&mut block_rows))?);
            }
        }
        if block_rows > 0 {
            blocks.push(plan.to_block(&plan.request.columns, columns, block_rows)?);
        }
        Ok(blocks)
    }
}
