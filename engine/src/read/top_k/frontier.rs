//! What the threads of one top-K search share: the places still to visit, the best rows so far, and the threshold.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::collections::binary_heap::PeekMut;
use std::sync::Arc;

use grainlog_index::KthMin;

use super::contest::{Contest, Entrants, RowAddress};
use super::place::{Parent, Place};
use super::pruned::Pruned;
use super::rank::{Keys, Rank, Threshold};
use crate::Result;
use crate::column::Strings;
use crate::read::plan::Plan;
use crate::segment::GranuleId;

/// A place that has been taken from the queue.
pub(super) struct Visit {
    pub(super) parent: Parent,
    pub(super) place: Place,
}

/// The children of one parent that are still to visit. They wait in the queue as one, so that it stays short and the
/// work of ordering them is done outside its lock.
pub(super) struct Siblings {
    parent: Parent,
    /// The next to visit is the last. Each has the position of its best whole rank.
    places: Vec<(Place, u32)>,
    /// Empty if the coarse ranks tell the places apart.
    ranks: Strings,
    is_best_first: bool,
}

impl Siblings {
    /// The places are in the order of their numbers, and `ranks` has one for each or none.
    pub(super) fn new(parent: Parent, places: Vec<Place>, ranks: Strings, is_best_first: bool) -> Self {
        let mut places: Vec<_> = places.into_iter().zip(0..).collect();
        if is_best_first {
            places.sort_by(|a, b| {
                a.0.coarse.cmp(&b.0.coarse).then_with(|| whole_rank(&ranks, a.1).cmp(whole_rank(&ranks, b.1)))
            });
        }
        places.reverse();
        Self { parent, places, ranks, is_best_first }
    }

    /// No row of the next place ranks better.
    #[inline]
    fn best(&self) -> Rank<&[u8]> {
        let (coarse, rank) = self.places.last().map_or((u64::MAX, u32::MAX), |(place, rank)| (place.coarse, *rank));
        Rank { coarse, bytes: whole_rank(&self.ranks, rank) }
    }

    /// Where the next place starts in the table.
    fn start(&self) -> (u32, u32, u32) {
        let number = self.places.last().map_or(0, |(place, _)| place.number);
        match self.parent {
            Parent::Table => (number, 0, 0),
            Parent::Segment { source } => (source, number, 0),
            Parent::Run { source, run, .. } => (source, run, number),
        }
    }
}

#[inline]
fn whole_rank(ranks: &Strings, position: u32) -> &[u8] {
    // A slice that was always empty points nowhere, and `memcmp`'s masked load from there is very slow.
    if (position as usize) < ranks.len() { ranks.get(position as usize) } else { &[0][..0] }
}

impl Ord for Siblings {
    fn cmp(&self, other: &Self) -> Ordering {
        let key = |it| Reverse(self.is_best_first.then(|| Self::best(it)));
        key(self).cmp(&key(other)).then_with(|| other.start().cmp(&self.start()))
    }
}

impl PartialOrd for Siblings {
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Siblings {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Siblings {}

/// Candidates are handed on in batches of about this many, so a long sorted read streams in bounded memory.
const BATCH_ROWS: usize = 1 << 17;
const LARGE_K: usize = 1 << 14;

/// A guarantee's worst rank, and the granule that it is from.
pub(super) type Guaranteed = (Rank, u32, GranuleId);

pub(super) struct Frontier {
    /// The winners still to be found, and how many of the first of them the offset skips.
    k: usize,
    offset: usize,
    batch_rows: usize,
    pub(super) is_best_first: bool,
    is_dynamic: bool,
    queue: BinaryHeap<Box<Siblings>>,
    /// Places taken from the queue whose children have yet to join it.
    pub(super) expanding: usize,
    /// The first run often settles the answer. Until it has been classified, a second thread would only open a part that
    /// may not be needed.
    pub(super) has_classified_a_run: bool,
    pub(super) kth_min: KthMin<Guaranteed>,
    /// Holds the best K rows seen, among others.
    pub(super) contest: Contest,
    most_bytes: usize,
    /// Whether the candidates have ever been cut to K.
    has_k_rows: bool,
    /// The better of the k-th min, and the K-th best row when the candidates were last cut.
    pub(super) threshold: Option<Arc<Threshold>>,
    pub(super) pruned: Pruned,
}

impl Frontier {
    /// The request has an order, and a limit of at least 1.
    pub(super) fn new(plan: &Plan) -> Self {
        let (options, k) = (&plan.request.options, plan.rows_needed());
        // Along the table's key, best first is the stored order, and the K-th row is where to stop.
        let in_order =
            options.optimize_read_in_order && plan.schema.order_by.first() == Some(&plan.request.order[0].column);
        Self {
            k: usize::try_from(k).unwrap_or(usize::MAX),
            offset: usize::try_from(plan.request.offset).unwrap_or(usize::MAX),
            batch_rows: BATCH_ROWS,
            is_best_first: options.use_skip_indexes_for_top_k || in_order,
            is_dynamic: options.use_top_k_dynamic_filtering || in_order,
            queue: BinaryHeap::new(),
            expanding: 0,
            has_classified_a_run: false,
            kth_min: KthMin::new(k),
            contest: Contest::default(),
            most_bytes: 0,
            has_k_rows: false,
            threshold: None,
            pruned: Pruned::new(plan),
        }
    }

    fn tighten(&mut self, rank: Rank, keys: &Keys) {
        if self.threshold.as_ref().is_none_or(|threshold| rank < threshold.rank) {
            self.threshold = Some(Arc::new(keys.threshold(rank)));
        }
    }

    /// Counts rows that are sure to match, towards the k-th min.
    pub(super) fn guarantee(&mut self, guarantees: Vec<(Guaranteed, u32)>, keys: &Keys) {
        guarantees.into_iter().for_each(|(worst, rows)| self.kth_min.guarantee(worst, rows));
        if let Some((rank, ..)) = self.kth_min.get() {
            self.tighten(rank.clone(), keys);
        }
    }

    /// Whether to stop and look for candidates that can be handed on.
    pub(super) fn has_batch(&self) -> bool {
        self.is_best_first && self.contest.len() >= self.batch_rows
    }

    /// Whether to go on visiting places before any candidates are handed on.
    pub(super) fn has_places_for_batch(&self) -> bool {
        !self.queue.is_empty() && !self.has_batch()
    }

    pub(super) fn prune_queue(&mut self) {
        for worse in self.queue.drain() {
            self.pruned.add(&worse.parent, worse.places.iter().map(|(place, _)| place));
        }
    }

    pub(super) fn is_finished(&self) -> bool {
        self.k == 0 || (self.queue.is_empty() && self.contest.len() == 0)
    }

    pub(super) fn push(&mut self, siblings: Siblings) {
        if !siblings.places.is_empty() {
            self.queue.push(Box::new(siblings));
        }
    }

    pub(super) fn is_segment_next(&self) -> bool {
        self.queue.peek().is_some_and(|siblings| matches!(siblings.parent, Parent::Table))
    }

    /// The next place that may hold a winner. While some are expanding, `None` is not the end.
    pub(super) fn pop(&mut self) -> Option<Visit> {
        if self.expanding > 0 && !self.has_classified_a_run {
            return None;
        }
        loop {
            let mut siblings = self.queue.peek_mut()?;
            let may_win = self.threshold.as_ref().is_none_or(|threshold| siblings.best() <= threshold.rank.borrowed());
            let ((place, _), parent) = (siblings.places.pop()?, siblings.parent.clone());
            if siblings.places.is_empty() {
                PeekMut::pop(siblings);
            } else {
                drop(siblings);
            }
            if may_win {
                return Some(Visit { parent, place });
            }
            self.pruned.add(&parent, [&place]);
            if self.is_best_first {
                self.prune_queue();
            }
        }
    }

    /// Returns by how many bytes the candidates are now more than they have ever been.
    pub(super) fn offer(&mut self, entrants: Entrants, reader @ (_, keys): (&Plan, &Keys)) -> Result<usize> {
        self.contest.add(entrants);
        let added = self.contest.bytes().saturating_sub(self.most_bytes);
        self.most_bytes += added;
        // Selecting takes time in proportion to K, so it waits for a share of K in new rows. The first does not, unless
        // K is large and the k-th min already bounds the search.
        let is_bounded = self.has_k_rows || self.k >= LARGE_K && self.kth_min.get().is_some();
        let spare = if is_bounded { self.k / 4 + 1 } else { 0 };
        if self.contest.len() >= self.k.saturating_add(spare) {
            let kth = self.contest.keep_best(self.k, reader)?;
            self.has_k_rows = true;
            if self.is_dynamic {
                self.tighten(kth, keys);
            }
        }
        Ok(added)
    }

    /// The next winners in order: the candidates that no place still queued can beat. No thread may be at work.
    pub(super) fn take_winners(&mut self, reader: (&Plan, &Keys)) -> Result<Vec<RowAddress>> {
        let Self { k, offset, queue, contest, .. } = self;
        let page = |settled: usize| {
            let page = settled.min(*offset)..settled.min(*k);
            (*k, *offset) = (*k - page.end, *offset - page.start);
            page
        };
        let winners = contest.take(queue.peek().map(|next| next.best()), page, reader)?;
        // Where granules overlap widely little settles, and looking again must wait for as much work again.
        self.batch_rows = BATCH_ROWS.max(2 * self.contest.len());
        if self.k == 0 {
            self.prune_queue();
        }
        Ok(winners)
    }
}
