//! The first K rows under an order: find where they are from the keys alone, and only then read their other columns.

mod candidates;
mod contest;
mod cut;
mod frontier;
mod materialize;
mod place;
mod pruned;
mod rank;
mod search;
mod wave;

use grainlog_types::Block;

use self::contest::RowAddress;
use self::search::Search;
use super::memory::{Need, Reservation};
use super::plan::Plan;
use crate::{Error, Result};

/// Winners are fetched in storage order, so a page is decoded once for each window that it has rows in. A larger
/// window would decode less and hold more.
const WINDOW_BYTES: usize = 64 << 20;
const MAX_WINDOW_ROWS: usize = 1 << 18;

pub(super) struct TopK {
    search: Search,
    /// The latest that were found, in order.
    winners: Vec<RowAddress>,
    /// How many of them have been given.
    given: usize,
}

/// For EXPLAIN. See [`Search::kth_min`].
pub(super) fn kth_min(plan: Plan) -> Result<Option<(Block, u64)>> {
    Search::new(plan)?.kth_min()
}

impl TopK {
    pub(super) fn new(plan: Plan) -> Result<Self> {
        Ok(Self { search: Search::new(plan)?, winners: Vec::new(), given: 0 })
    }

    pub(super) fn plan(&self) -> &Plan {
        &self.search.plan
    }

    /// None at the end. `memory` is for the blocks.
    pub(super) fn next_blocks(&mut self, memory: &mut Reservation) -> Result<Option<Vec<Block>>> {
        if self.given == self.winners.len() {
            (self.winners, self.given) = (self.search.next_winners()?, 0);
        }
        let (plan, granules) = self.search.findings();
        let (start, mut bytes, mut room) = (self.given, 0, plan.block_bytes);
        for winner in &self.winners[start..] {
            bytes += granules[winner.granule as usize].row_bytes.max(WINDOW_BYTES / MAX_WINDOW_ROWS);
            self.given += 1;
            if bytes >= room {
                room = 2 * bytes;
                // Each value is held twice: as it was fetched, and in its place in the order.
                if bytes >= WINDOW_BYTES || !memory.try_resize(2 * room, Need::Optional).map_err(Error::Condition)? {
                    break;
                }
            }
        }
        let window = &self.winners[start..self.given];
        (!window.is_empty()).then(|| materialize::blocks(plan, granules, window)).transpose()
    }
}
