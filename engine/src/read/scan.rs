//! Matching rows in storage order. The run is the unit of work.

use std::sync::atomic::{AtomicU64, AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use grainlog_index::{Classification, ColumnId, Domain, Verdict};
use grainlog_types::Block;
use parking_lot::Mutex;

use super::filter::Granule;
use super::memory::{Need, Reservation};
use super::plan::{Plan, empty_columns};
use super::scan_ahead::ScanAhead;
use super::source::Source;
use crate::platform::Step;
use crate::segment::{GranuleId, Wanted};
use crate::{Error, Result, parallel};

/// Large enough that what follows pays little for each block, and small enough to stay in the cache.
const BLOCK_ROWS: usize = 8192;
/// Rows found are handed on after this long, so that a slow search shows its first matches early.
const MAX_HOLD: Duration = Duration::from_millis(100);
/// Enough to keep a thread busy for a few runs between one start and the next.
const ROWS_AHEAD_FOR_A_THREAD: usize = 16 * BLOCK_ROWS;
const BYTES_AHEAD_FOR_A_THREAD: usize = 32 << 20;

/// A queue of runs, which several readers may share.
pub(super) struct Scan {
    pub(super) plan: Plan,
    /// (source, run).
    runs: Vec<(u32, u32)>,
    next: AtomicUsize,
    ahead: ScanAhead,
}

/// How far one thread has read in a run.
pub(super) struct RunCursor {
    /// The run's, in the queue.
    pub(super) position: usize,
    pub(super) classification: Classification,
    pub(super) next_granule: usize,
}

impl Scan {
    /// `grouped` are the columns that a grouping will read, in place of the request's.
    pub(super) fn new(plan: Plan, grouped: Option<Vec<ColumnId>>) -> Result<Self> {
        let expects_matches = grouped.is_some();
        let ahead = ScanAhead::new(&plan, grouped.unwrap_or_else(|| plan.request.columns.clone()), expects_matches);
        let mut runs = Vec::new();
        for (source, number) in plan.sources.iter().zip(0..) {
            plan.open_ahead(number as usize);
            let _step = Step::begin();
            runs.extend(plan.possible_runs(source, false)?.into_iter().map(|run| (number, run)));
        }
        Ok(Self { plan, runs, next: AtomicUsize::new(0), ahead })
    }

    pub(super) fn runs(&self) -> usize {
        self.runs.len()
    }

    /// Those that have a run in the queue.
    pub(super) fn sources(&self) -> impl Iterator<Item = &Source> {
        self.runs.chunk_by(|a, b| a.0 == b.0).map(|runs| &self.plan.sources[runs[0].0 as usize])
    }

    pub(super) fn has_unclaimed_runs(&self) -> bool {
        self.next.load(Relaxed) < self.runs.len() && !self.plan.progress.has_read_enough()
    }

    pub(super) fn run_at(&self, position: usize) -> Option<(&Source, u32)> {
        self.runs.get(position).map(|&(source, run)| (&self.plan.sources[source as usize], run))
    }

    /// As [`Reader::place`](super::Reader::place).
    pub(super) fn place_of(&self, position: usize) -> u64 {
        let (source, run) = self.runs[position];
        u64::from(source) << u32::BITS | u64::from(run)
    }

    pub(super) fn run_of(&self, cursor: &RunCursor) -> (&Source, u32) {
        let (source, run) = self.runs[cursor.position];
        (&self.plan.sources[source as usize], run)
    }

    /// Claims the next run, to read it a block at a time.
    pub(super) fn open_next_run(&self) -> Result<Option<RunCursor>> {
        self.open(self.next.fetch_add(1, Relaxed))
    }

    fn open(&self, position: usize) -> Result<Option<RunCursor>> {
        let run = self.run_at(position).filter(|_| !self.plan.progress.has_read_enough());
        let Some((source, run)) = run else { return Ok(None) };
        if self.plan.is_cold() {
            self.ahead.reach(&self.plan, &self.runs, position);
        }
        Ok(Some(RunCursor { position, classification: self.plan.classify(source, run)?, next_granule: 0 }))
    }

    /// The blocks of the next few runs with their places, in order, read on several threads. There are none if the queue is empty, or if
    /// `memory` has no room for a whole run. Of each run it reads only as far as its first `wanted` matches.
    pub(super) fn read_ahead(
        &self,
        threads: usize,
        wanted: u64,
        memory: &mut Reservation,
    ) -> Result<Vec<(u64, Block)>> {
        let enough_rows = wanted.min((threads * ROWS_AHEAD_FOR_A_THREAD) as u64);
        let (start, found, found_bytes) = (Instant::now(), AtomicU64::new(0), AtomicUsize::new(0));
        let (memory, reserved, results) = (Mutex::new(memory), AtomicUsize::new(0), Mutex::new(Vec::new()));
        // Most runs of a search give nothing, and must not each cost a turn at the query's lock.
        let has_room = |bytes: usize| {
            if bytes > reserved.load(Relaxed) && memory.lock().try_resize(bytes + bytes / 4, Need::Optional)? {
                reserved.store(bytes + bytes / 4, Relaxed);
            }
            Ok(bytes <= reserved.load(Relaxed))
        };
        parallel::repeat(threads, || {
            let (found_before, bytes_before) = (found.load(Relaxed), found_bytes.load(Relaxed));
            let has_enough = found_before >= enough_rows || bytes_before >= threads * BYTES_AHEAD_FOR_A_THREAD;
            if has_enough || (found_before > 0 && start.elapsed() > MAX_HOLD) {
                return Ok(false);
            }
            // Whatever was found before this run was claimed came from earlier runs.
            let mut wanted = wanted - found_before;
            if !has_room(bytes_before + threads * self.bytes_of_next_run(wanted)).map_err(Error::Condition)? {
                return Ok(false);
            }
            let position = self.next.fetch_add(1, Relaxed);
            let mut cursor = self.open(position)?;
            while let Some((block, bytes)) = self.next_block(&mut cursor, wanted)? {
                wanted -= block.rows as u64;
                found.fetch_add(block.rows as u64, Relaxed);
                found_bytes.fetch_add(bytes, Relaxed);
                results.lock().push((position, block));
            }
            Ok(found.load(Relaxed) < enough_rows && position + 1 < self.runs.len())
        })?;
        memory.into_inner().shrink_to(found_bytes.into_inner());
        let mut results = results.into_inner();
        results.sort_by_key(|(position, _)| *position);
        Ok(results.into_iter().map(|(position, block)| (self.place_of(position), block)).collect())
    }

    /// About the most that `wanted` rows of the next run can take.
    fn bytes_of_next_run(&self, wanted: u64) -> usize {
        let Some((source, run)) = self.run_at(self.next.load(Relaxed)) else { return 0 };
        let (run, output) = (source.run(run), &self.plan.output);
        let (rows, words) = (u64::from(run.rows()), (output.len() * size_of::<u64>()) as u64);
        let row_bytes = match output.iter().any(|(_, layout)| layout.domain == Domain::Bytes) {
            true => (run.granule_bytes.iter().sum::<u64>() / rows.max(1)).max(words),
            false => words,
        };
        (row_bytes * wanted.min(rows)) as usize
    }

    /// The next block of a run, with at most `wanted` rows, and its bytes. At the run's end it takes the cursor away.
    pub(super) fn next_block(&self, cursor: &mut Option<RunCursor>, wanted: u64) -> Result<Option<(Block, usize)>> {
        let Some(open) = cursor else { return Ok(None) };
        let ((source, run), RunCursor { classification, next_granule, .. }) = (self.run_of(open), open);
        let (plan, granules) = (&self.plan, source.granule_rows(run).len());
        if classification.count(plan.condition.root(), Verdict::Disqualified) as usize == granules {
            *cursor = None;
            return Ok(None);
        }
        let (mut columns, mut block_rows, mut bytes) = (empty_columns(&plan.output), 0, 0);
        while *next_granule < granules
            && (block_rows as u64) < wanted
            && (columns.is_empty() || (block_rows < BLOCK_ROWS && bytes < plan.block_bytes))
        {
            let (number, wanted) = (*next_granule, wanted - block_rows as u64);
            *next_granule += 1;
            let bounds = classification.bounds(number);
            if classification.verdict(plan.condition.root(), number) == Verdict::Disqualified {
                continue;
            }
            if columns.is_empty() && bounds.is_exact() {
                block_rows += wanted.min(bounds.at_most.into()) as usize;
                continue;
            }
            let mut granule =
                Granule::in_scan(plan, source, GranuleId { run, granule: number as u32 }, classification)?;
            let mut rows = granule.all_rows();
            granule.filter(classification, &mut rows)?;
            rows.truncate(wanted.min(rows.len() as u64) as usize);
            if plan.is_cold() && !rows.is_empty() {
                let mut wants = plan.wants();
                wants.add(source, run, plan.request.columns.iter().copied(), Wanted::Pages(1 << number));
                wants.ask();
            }
            granule.read(&plan.output, &rows, &mut columns)?;
            granule.finish();
            block_rows += rows.len();
            bytes = columns.iter().map(|column| column.bytes_in(0..block_rows)).sum();
        }
        if *next_granule == granules || block_rows == 0 {
            *cursor = None;
        }
        (block_rows > 0).then(|| Ok((plan.to_block(&plan.request.columns, columns, block_rows)?, bytes))).transpose()
    }
}
