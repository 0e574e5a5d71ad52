//! The first K rows under an order: find where they are from the keys alone, and only then read their other columns.

mod candidates;
mod frontier;
mod materialize;
mod rank;
mod search;

use grainlog_types::Block;

use self::rank::RowAddress;
use self::search::Search;
use super::plan::Plan;
use crate::Result;

/// Winners are fetched in storage order, so a page is decoded once for each window that it has rows in. A larger
/// window would decode less and hold more.
const WINDOW_BYTES: u64 = 64 << 20;
const MAX_WINDOW_ROWS: u64 = 1 << 18;

pub(super) struct TopK {
    search: Search,
    /// Found and not yet given, in order.
    winners: std::vec::IntoIter<RowAddress>,
}

/// For EXPLAIN. See [`Search::kth_min`].
pub(super) fn kth_min(plan: Plan) -> Result<Option<(Block, u64)>> {
    Search::new(plan)?.kth_min()
}

impl TopK {
    pub(super) fn new(plan: Plan) -> Result<Self> {
        Ok(Self { search: Search::new(plan)?, winners: Default::default() })
    }

    /// None at the end.
    pub(super) fn next_blocks(&mut self) -> Result<Vec<Block>> {
        if self.winners.len() == 0 {
            self.winners = self.search.next_winners()?.into_iter();
        }
        let (plan, winners) = (&self.search.plan, &mut self.winners);
        let (mut window, mut bytes) = (Vec::new(), 0);
        while bytes < WINDOW_BYTES
            && let Some(winner) = winners.next()
        {
            let run = &plan.sources[winner.source as usize].segment.runs()[winner.at.run as usize];
            let granule = winner.at.granule as usize;
            bytes +=
                (run.granule_bytes[granule] / u64::from(run.granule_rows[granule])).max(WINDOW_BYTES / MAX_WINDOW_ROWS);
            window.push(winner);
        }
        materialize::blocks(plan, &window)
    }
}
