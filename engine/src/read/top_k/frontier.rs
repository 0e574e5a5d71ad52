//! What the threads of one top-K search share: the places still to visit, the best rows so far, and the threshold.

use std::cmp::{Ordering, Reverse};
use std::collections::BinaryHeap;
use std::ops::Range;
use std::sync::Arc;

use grainlog_index::{Classification, KthMin};

use super::rank::{Rank, RowAddress};
use crate::Result;
use crate::read::plan::Plan;
use crate::segment::GranuleId;

/// A segment, a run or a granule: a place in the tree of summaries that the search may visit.
pub(super) struct SummaryNode {
    pub(super) source: u32,
    pub(super) span: Span,
    /// No row here ranks better.
    pub(super) best: Rank,
    pub(super) granules: u64,
}

pub(super) enum Span {
    Segment,
    Run(u32),
    Granule { at: GranuleId, classification: Arc<Classification> },
}

struct Queued {
    place: SummaryNode,
    is_best_first: bool,
}

impl Queued {
    /// Apart from `cmp`, so that the heap's loops hold only the comparison that nearly always settles it.
    #[inline(never)]
    fn break_tie(&self, other: &Self) -> Ordering {
        self.key().cmp(&other.key())
    }

    fn key(&self) -> impl Ord {
        let SummaryNode { source, span, best, .. } = &self.place;
        let at = match *span {
            Span::Segment => GranuleId::default(),
            Span::Run(run) => GranuleId { run, granule: 0 },
            Span::Granule { at, .. } => at,
        };
        Reverse((self.is_best_first.then_some(best), *source, at))
    }
}

impl Ord for Queued {
    #[inline]
    fn cmp(&self, other: &Self) -> Ordering {
        match other.place.best.coarse.cmp(&self.place.best.coarse) {
            settled if settled.is_ne() && self.is_best_first => settled,
            _ => self.break_tie(other),
        }
    }
}

impl PartialOrd for Queued {
    #[inline]
    fn partial_cmp(&self, other: &Self) -> Option<Ordering> {
        Some(self.cmp(other))
    }
}

impl PartialEq for Queued {
    fn eq(&self, other: &Self) -> bool {
        self.cmp(other).is_eq()
    }
}

impl Eq for Queued {}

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
    is_best_first: bool,
    is_dynamic: bool,
    queue: BinaryHeap<Queued>,
    /// Places taken from the queue whose children have yet to join it.
    pub(super) expanding: usize,
    /// The first run often settles the answer. Until it has been classified, a second thread would only open a part that
    /// may not be needed.
    pub(super) has_classified_a_run: bool,
    pub(super) kth_min: KthMin<Guaranteed>,
    /// Holds the best K rows seen, among others.
    candidates: Vec<(Rank, RowAddress)>,
    most_candidates: usize,
    /// The K-th best row when the candidates were last cut to K.
    kth_row: Option<Rank>,
    pub(super) pruned_granules: u64,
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
            candidates: Vec::new(),
            most_candidates: 0,
            kth_row: None,
            pruned_granules: 0,
        }
    }

    /// No winner ranks worse than this.
    pub(super) fn threshold(&self) -> Option<&Rank> {
        self.kth_min
            .get()
            .map(|(rank, ..)| rank)
            .into_iter()
            .chain(self.kth_row.as_ref().filter(|_| self.is_dynamic))
            .min()
    }

    /// Whether to stop and look for candidates that can be handed on.
    pub(super) fn has_batch(&self) -> bool {
        self.is_best_first && self.candidates.len() >= self.batch_rows
    }

    pub(super) fn prune_queue(&mut self) {
        self.pruned_granules += self.queue.drain().map(|worse| worse.place.granules).sum::<u64>();
    }

    pub(super) fn is_finished(&self) -> bool {
        self.k == 0 || (self.queue.is_empty() && self.candidates.is_empty())
    }

    pub(super) fn push(&mut self, places: impl IntoIterator<Item = SummaryNode>) {
        let limit = self.threshold().map_or(u64::MAX, |threshold| threshold.coarse);
        for place in places {
            if place.best.coarse > limit {
                self.pruned_granules += place.granules;
            } else {
                self.queue.push(Queued { place, is_best_first: self.is_best_first });
            }
        }
    }

    /// The next place that may hold a winner. While some are expanding, `None` is not the end.
    ///
    /// A place's whole rank takes a look at every key's summary, so `whole_rank` is asked for it only where the
    /// coarse one ties: with the threshold, or with the next place.
    pub(super) fn pop(&mut self, whole_rank: impl Fn(&SummaryNode) -> Result<Rank>) -> Result<Option<SummaryNode>> {
        if self.expanding > 0 && !self.has_classified_a_run {
            return Ok(None);
        }
        while let Some(Queued { mut place, .. }) = self.queue.pop() {
            let next = self.queue.peek().map(|next| &next.place.best).filter(|_| self.is_best_first);
            let ties = self.threshold().into_iter().chain(next).any(|other| other.coarse == place.best.coarse);
            if ties && place.best.bytes.is_empty() {
                place.best = whole_rank(&place)?;
                self.push([place]);
            } else if self.threshold().is_none_or(|threshold| place.best <= *threshold) {
                return Ok(Some(place));
            } else {
                self.pruned_granules += place.granules;
                if self.is_best_first {
                    self.prune_queue();
                }
            }
        }
        Ok(None)
    }

    /// Returns by how many bytes the candidates are now more than they have ever been.
    pub(super) fn offer(&mut self, mut rows: Vec<(Rank, RowAddress)>) -> usize {
        let spilled = rows.first().filter(|(rank, _)| rank.bytes.spilled()).map_or(0, |(rank, _)| rank.bytes.len());
        self.candidates.append(&mut rows);
        let added = self.candidates.len().saturating_sub(self.most_candidates);
        self.most_candidates += added;
        // Selecting takes time in proportion to K, so it waits for a share of K in new rows. The first does not, unless
        // K is large and the k-th min already bounds the search.
        let is_bounded = self.kth_row.is_some() || self.k >= LARGE_K && self.kth_min.get().is_some();
        let spare = if is_bounded { self.k / 8 + 1 } else { 0 };
        if self.candidates.len() >= self.k.saturating_add(spare) {
            self.keep_k();
        }
        added * (size_of::<(Rank, RowAddress)>() + spilled)
    }

    fn keep_k(&mut self) {
        let (_, (kth, _), _) = self.candidates.select_nth_unstable_by(self.k - 1, |a, b| a.0.cmp(&b.0));
        self.kth_row = Some(kth.clone());
        self.candidates.truncate(self.k);
    }

    /// The next winners in order: the candidates that no place still queued can beat. No thread may be at work.
    pub(super) fn take_winners(&mut self) -> Vec<RowAddress> {
        let settled = match self.queue.peek() {
            None => std::mem::take(&mut self.candidates),
            Some(next) => self.candidates.extract_if(.., |(rank, _)| *rank < next.place.best).collect(),
        };
        // Where granules overlap widely little settles, and looking again must wait for as much work again.
        self.batch_rows = BATCH_ROWS.max(2 * self.candidates.len());
        let page = self.offset.min(settled.len())..self.k.min(settled.len());
        (self.k, self.offset) = (self.k - page.end, self.offset - page.start);
        if self.k == 0 {
            self.prune_queue();
        }
        sorted_page(&settled, page)
    }
}

/// The rows that would be at these positions if all were sorted.
fn sorted_page(rows: &[(Rank, RowAddress)], page: Range<usize>) -> Vec<RowAddress> {
    if page.is_empty() {
        return Vec::new();
    }
    // Sorting small pairs moves far fewer bytes than sorting the rows would.
    let mut order: Vec<_> = rows.iter().enumerate().map(|(position, (rank, _))| (rank.coarse, position)).collect();
    let by_rank = |a: &(u64, usize), b: &(u64, usize)| a.0.cmp(&b.0).then_with(|| rows[a.1].0.cmp(&rows[b.1].0));
    if page.len() > order.len() / 2 {
        // This sort finds the stretches that are in order already, which selecting would scramble.
        order.sort_by(by_rank);
    } else {
        order.select_nth_unstable_by(page.end - 1, by_rank);
        order[..page.end].select_nth_unstable_by(page.start, by_rank);
        order[page.clone()].sort_unstable_by(by_rank);
    }
    order[page].iter().map(|&(_, position)| rows[position].1).collect()
}
