//! The answer to a read, as a stream of blocks.

use std::collections::VecDeque;
use std::sync::Arc;

use grainlog_types::Block;

use super::memory::Reservation;
use super::plan::Plan;
use super::progress::ReadProgress;
use super::scan::{RunCursor, Scan};
use super::top_k::TopK;
use crate::Result;

/// Fewer runs than this for each reader are read before a second thread would have started.
const MIN_RUNS_TO_SPLIT: usize = 2;

/// Blocks in order, none of them empty. `next` blocks, and uses up to `max_threads` threads when there is work enough.
pub struct Reader {
    work: Work,
    /// Each with its [place](Self::place).
    ready: VecDeque<(u64, Block)>,
    place: u64,
    /// For the blocks that are ready, beyond the one that any read may hold.
    memory: Reservation,
    progress: Arc<ReadProgress>,
}

enum Work {
    Scan(Scanning),
    TopK(Box<TopK>),
    Done,
}

struct Scanning {
    scan: Arc<Scan>,
    threads: usize,
    /// The rows still to skip, and the most still to give.
    offset: u64,
    limit: u64,
    cursor: Option<RunCursor>,
}

impl Reader {
    pub(super) fn new(plan: Plan) -> Result<Self> {
        let (threads, offset, limit) = (plan.threads, plan.request.offset, plan.request.limit.unwrap_or(u64::MAX));
        let (memory, progress) = (plan.progress.reservation(), plan.progress.clone());
        let work = match plan.request.order.is_empty() {
            _ if limit == 0 => Work::Done,
            true => {
                Work::Scan(Scanning { scan: Arc::new(Scan::new(plan, None)?), threads, offset, limit, cursor: None })
            }
            false => Work::TopK(Box::new(TopK::new(plan)?)),
        };
        Ok(Self { work, ready: VecDeque::new(), place: 0, memory, progress })
    }

    /// Readers that together give this one's rows, in no order, each on the thread that pulls it. There are at most
    /// `count`, and just one for a small table or a request with an order, an offset or a limit.
    pub fn split(self, count: usize) -> Vec<Reader> {
        if let Work::Scan(Scanning { scan, offset: 0, limit: u64::MAX, threads, .. }) = &self.work
            && let count @ 2.. = count.min(*threads).min(scan.runs() / MIN_RUNS_TO_SPLIT)
        {
            let share = |_| Scanning { scan: scan.clone(), threads: 1, offset: 0, limit: u64::MAX, cursor: None };
            let reader = |work| Self {
                work,
                ready: VecDeque::new(),
                place: 0,
                memory: Reservation::default(),
                progress: self.progress.clone(),
            };
            return (0..count).map(share).map(Work::Scan).map(reader).collect();
        }
        vec![self]
    }

    /// As `next`, but it may give an empty block. One of several split readers then returns after each run, so that
    /// its thread can do other work in between.
    pub fn step(&mut self) -> Option<Result<Block>> {
        if self.ready.is_empty() {
            self.memory.shrink_to(0);
            let _step = self.progress.step();
            let (blocks, plan) = match &mut self.work {
                Work::Done => return None,
                Work::Scan(scanning) => (scanning.next_blocks(&mut self.memory), &scanning.scan.plan),
                Work::TopK(top_k) => {
                    let unplaced = |blocks: Vec<_>| blocks.into_iter().map(|block| (0, block)).collect();
                    (top_k.next_blocks(&mut self.memory).map(|blocks| blocks.map(unplaced)), top_k.plan())
                }
            };
            match plan.vouch_for(blocks) {
                Ok(Some(blocks)) => self.ready = blocks.into(),
                ending => {
                    self.work = Work::Done;
                    self.memory.shrink_to(0);
                    return ending.err().map(Err);
                }
            }
        }
        let block;
        (self.place, block) = self.ready.pop_front().unwrap_or_default();
        Some(Ok(block))
    }

    /// In a read with no order, a number for the run that the last block came from. They rise in the order of storage,
    /// and are the same in every share of a snapshot.
    pub fn place(&self) -> u64 {
        self.place
    }
}

impl Scanning {
    /// `None` at the end.
    fn next_blocks(&mut self, memory: &mut Reservation) -> Result<Option<Vec<(u64, Block)>>> {
        if self.limit == 0 {
            return Ok(None);
        }
        let (wanted, mut blocks) = (self.offset.saturating_add(self.limit), Vec::new());
        if self.cursor.is_none() && self.threads > 1 {
            blocks = self.scan.read_ahead(self.threads, wanted, memory)?;
        }
        if blocks.is_empty() {
            if self.cursor.is_none() {
                let Some(cursor) = self.scan.open_next_run()? else { return Ok(None) };
                self.cursor = Some(cursor);
            }
            let place = self.cursor.as_ref().map_or(0, |cursor| self.scan.place_of(cursor.position));
            blocks.extend(self.scan.next_block(&mut self.cursor, wanted)?.map(|(block, _)| (place, block)));
        }
        let within_page = blocks.iter().filter_map(|(place, block)| {
            let skipped = self.offset.min(block.rows as u64);
            let given = self.limit.min(block.rows as u64 - skipped);
            (self.offset, self.limit) = (self.offset - skipped, self.limit - given);
            (given > 0).then(|| (*place, block.slice(skipped as usize, given as usize)))
        });
        Ok(Some(within_page.collect()))
    }
}

impl Iterator for Reader {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        std::iter::from_fn(|| self.step()).find(|block| !block.as_ref().is_ok_and(|block| block.rows == 0))
    }
}
