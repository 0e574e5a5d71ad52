//! The answer to a read, as a stream of blocks.

use std::collections::VecDeque;
use std::sync::Arc;

use grainlog_types::Block;

use super::Snapshot;
use super::plan::Plan;
use super::scan::Scan;
use super::top_k::TopK;
use crate::Result;

/// Fewer runs than this for each reader are read before a second thread would have started.
const MIN_RUNS_TO_SPLIT: usize = 2;

/// Blocks in order, none of them empty. `next` blocks, and uses up to `max_threads` threads when there is work enough.
pub struct Reader {
    work: Work,
    ready: VecDeque<Block>,
    snapshot: Snapshot,
}

enum Work {
    /// Still to skip are `offset` rows, and still to give at most `limit`.
    Scan {
        scan: Arc<Scan>,
        threads: usize,
        offset: u64,
        limit: u64,
    },
    TopK(Box<TopK>),
    Done,
}

impl Reader {
    pub(super) fn new(plan: Plan, snapshot: Snapshot) -> Result<Self> {
        let (threads, offset, limit) = (plan.threads, plan.request.offset, plan.request.limit.unwrap_or(u64::MAX));
        let work = match plan.request.order.is_empty() {
            _ if limit == 0 => Work::Done,
            true => Work::Scan { scan: Arc::new(Scan::new(plan)?), threads, offset, limit },
            false => Work::TopK(Box::new(TopK::new(plan)?)),
        };
        Ok(Self { work, ready: VecDeque::new(), snapshot })
    }

    /// Readers that together give this one's rows, in no order, each on the thread that pulls it. There are at most
    /// `count`, and just one for a small table or a request with an order, an offset or a limit.
    pub fn split(self, count: usize) -> Vec<Reader> {
        if let Work::Scan { scan, offset: 0, limit: u64::MAX, threads } = &self.work
            && let count @ 2.. = count.min(*threads).min(scan.runs() / MIN_RUNS_TO_SPLIT)
        {
            let share = |_| Work::Scan { scan: scan.clone(), threads: 1, offset: 0, limit: u64::MAX };
            let reader = |work| Self { work, ready: VecDeque::new(), snapshot: self.snapshot.clone() };
            return (0..count).map(share).map(reader).collect();
        }
        vec![self]
    }

    /// Returns false at the end.
    fn refill(&mut self) -> Result<bool> {
        match &mut self.work {
            Work::Done | Work::Scan { limit: 0, .. } => Ok(false),
            Work::TopK(top_k) => {
                self.ready.extend(top_k.next_blocks()?);
                Ok(!self.ready.is_empty())
            }
            Work::Scan { scan, threads, offset, limit } => {
                let blocks = scan.next_blocks(*threads, offset.saturating_add(*limit))?;
                for block in &blocks {
                    let skipped = (*offset).min(block.rows as u64);
                    let given = (*limit).min(block.rows as u64 - skipped);
                    (*offset, *limit) = (*offset - skipped, *limit - given);
                    self.ready.extend((given > 0).then(|| block.slice(skipped as usize, given as usize)));
                }
                Ok(!blocks.is_empty())
            }
        }
    }
}

impl Iterator for Reader {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        while self.ready.is_empty() && !matches!(self.work, Work::Done) {
            let refilled = self.refill();
            let refilled = self.snapshot.vouch_for(refilled);
            if !matches!(refilled, Ok(true)) {
                (self.work, self.ready) = (Work::Done, VecDeque::new());
                return refilled.err().map(Err);
            }
        }
        self.ready.pop_front().map(Ok)
    }
}
