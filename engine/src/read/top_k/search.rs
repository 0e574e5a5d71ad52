//! One lazy descent of the tree of summaries: segment, run, granule, row.
//!
//! Each step takes the most promising place from the shared frontier. A run is classified only when it is reached, and
//! the search ends when the best place left is worse than the threshold.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use grainlog_index::{ColumnId, Damage, Order, Scalar, Summary, Verdict};
use grainlog_types::{Block, ColumnType, ErrorCode};
use parking_lot::Mutex;

use super::candidates;
use super::frontier::{Frontier, Guaranteed, Span, SummaryNode};
use super::rank::{Keys, Rank, RowAddress};
use crate::column::Column;
use crate::parallel::without_holding_the_pool;
use crate::read::memory::{Need, Reservation};
use crate::read::plan::Plan;
use crate::read::source::Source;
use crate::segment::GranuleId;
use crate::{Error, Result, parallel};

const BRIEFLY: Duration = Duration::from_micros(100);

pub(super) struct Search {
    pub(super) plan: Plan,
    keys: Keys,
    k: u64,
    frontier: Mutex<Frontier>,
    /// For the frontier's candidates.
    memory: Mutex<Reservation>,
}

/// Some matching rows of a granule, and the coarse rank that none of them is worse than.
struct Guarantee {
    worst: u64,
    granule: usize,
    rows: u32,
}

impl Search {
    pub(super) fn new(plan: Plan) -> Result<Self> {
        let (frontier, memory) = (Mutex::new(Frontier::new(&plan)), Mutex::new(plan.progress.reservation()));
        let search = Self { keys: Keys::new(&plan)?, k: plan.rows_needed(), frontier, memory, plan };
        for (source, number) in search.plan.sources.iter().zip(0..) {
            let place = search.place(number, Span::Segment, source.granules()).map_err(source.damaged())?;
            search.frontier.lock().push([place]);
        }
        Ok(search)
    }

    /// The addresses of the next rows of the answer, in order. None at its end.
    pub(super) fn next_winners(&mut self) -> Result<Vec<RowAddress>> {
        while !self.frontier.get_mut().is_finished() {
            parallel::repeat(self.plan.threads, || self.step())?;
            let frontier = self.frontier.get_mut();
            let winners = frontier.take_winners();
            self.plan
                .progress
                .granules_pruned_by_threshold
                .fetch_add(std::mem::take(&mut frontier.pruned_granules), Relaxed);
            if !winners.is_empty() {
                return Ok(winners);
            }
        }
        Ok(Vec::new())
    }

    /// The first key's value at the k-th min of the whole table, and how many granules that may match can reach it.
    pub(super) fn kth_min(mut self) -> Result<Option<(Block, u64)>> {
        self.frontier.get_mut().prune_queue();
        for (source, number) in self.plan.sources.iter().zip(0..) {
            (0..source.runs()?.len() as u32).try_for_each(|run| self.expand_run(number, run, u64::MAX))?;
        }
        let mut frontier = self.frontier.lock();
        let Some(&(_, source, at)) = frontier.kth_min.get() else { return Ok(None) };
        let mut granules = 0;
        while frontier.pop(|place| self.whole_rank(place).map_err(self.source(place.source).damaged()))?.is_some() {
            granules += 1;
        }
        let ((column, order), source) = (self.keys.first(), self.source(source));
        let summary = source.granule_summary(column, at).map_err(source.damaged())?;
        let mut value = Column::new(order.domain);
        match (order.worst(&counted_rows(summary, order)), self.plan.schema.column_type(column)?.base()) {
            // A bound may be cut in the middle of a character.
            (Some(Scalar::Bytes(text)), ColumnType::String) => {
                value.strings.push(String::from_utf8_lossy(text).as_bytes())
            }
            (worst, _) => value.push(worst),
        }
        Ok(Some((self.plan.to_block(&[column], vec![value], 1)?, granules)))
    }

    /// Returns false when nothing is left for this thread to do.
    fn step(&self) -> Result<bool> {
        let mut frontier = self.frontier.lock();
        if frontier.has_batch() {
            return Ok(false);
        }
        let Some(place) = frontier.pop(|place| self.whole_rank(place).map_err(self.source(place.source).damaged()))?
        else {
            let may_grow = frontier.expanding > 0;
            drop(frontier);
            if may_grow {
                std::thread::yield_now();
            }
            return Ok(may_grow);
        };
        let threshold = frontier.threshold().cloned();
        if let Span::Granule { at, classification } = &place.span {
            drop(frontier);
            let threshold = threshold.filter(|_| self.plan.request.options.use_top_k_dynamic_filtering);
            let rows = candidates::of_granule(
                &self.plan,
                &self.keys,
                (place.source, *at),
                classification,
                threshold.as_ref(),
            )?;
            if !rows.is_empty() {
                let grown = self.frontier.lock().offer(rows);
                self.reserve(grown)?;
            }
            return Ok(true);
        }
        frontier.expanding += 1;
        let is_first_run = !frontier.has_classified_a_run && matches!(place.span, Span::Run(_));
        drop(frontier);
        let _expanding = Expanding(&self.frontier);
        match place.span {
            Span::Run(run) => self.expand_run(place.source, run, threshold.map_or(u64::MAX, |rank| rank.coarse))?,
            _ => self.expand_segment(place.source)?,
        }
        if is_first_run {
            self.frontier.lock().has_classified_a_run = true;
        }
        Ok(true)
    }

    /// A refusal is an error that tells the caller to sort some other way, as the candidates cannot go to disk.
    fn reserve(&self, bytes: usize) -> Result<()> {
        // Another thread may hold the lock for as long as it waits for memory.
        let memory =
            || self.memory.try_lock_for(BRIEFLY).unwrap_or_else(|| without_holding_the_pool(|| self.memory.lock()));
        if bytes == 0 || memory().try_grow(bytes, Need::Spillable).map_err(Error::Condition)? {
            return Ok(());
        }
        let message = "The rows that may be among the first of this order do not fit in memory";
        Err(Error::Condition(grainlog_types::Error::new(ErrorCode::MemoryLimitExceeded, message)))
    }

    fn source(&self, number: u32) -> &Source {
        &self.plan.sources[number as usize]
    }

    fn summary(&self, source: u32, span: &Span, column: ColumnId) -> Result<Summary<'_>, Damage> {
        let source = self.source(source);
        match *span {
            Span::Segment => source.summary(column, None),
            Span::Run(run) => source.summary(column, Some(run)),
            Span::Granule { at, .. } => source.granule_summary(column, at),
        }
    }

    fn place(&self, source: u32, span: Span, granules: u64) -> Result<SummaryNode, Damage> {
        let (column, order) = self.keys.first();
        let coarse = order.coarse_rank(order.best(&self.summary(source, &span, column)?));
        Ok(SummaryNode { source, span, best: Rank { coarse, ..Rank::default() }, granules })
    }

    fn whole_rank(&self, place: &SummaryNode) -> Result<Rank, Damage> {
        let keys = self.keys.columns.iter().zip(&self.keys.orders);
        let best =
            keys.map(|(&(column, _), order)| Ok(order.best(&self.summary(place.source, &place.span, column)?)));
        Ok(self.keys.rank(best.collect::<Result<Vec<_>, _>>()?.into_iter(), &mut Vec::new()))
    }

    fn expand_segment(&self, number: u32) -> Result<()> {
        let source = self.source(number);
        if !self.plan.rules_out(source)? {
            let runs = source.runs()?.iter().zip(0..);
            let places = runs.map(|(run, id)| self.place(number, Span::Run(id), run.granule_rows.len() as u64));
            let places = places.collect::<Result<Vec<_>, _>>().map_err(source.damaged())?;
            self.frontier.lock().push(places);
        }
        Ok(())
    }

    /// Classifies the run, and queues those of its granules that may match. `limit` is the threshold's coarse rank.
    fn expand_run(&self, number: u32, run: u32, limit: u64) -> Result<()> {
        let source = self.source(number);
        let classification = Arc::new(self.plan.classify(source, run)?);
        let granule_rows = source.granule_rows(run);
        if classification.count(self.plan.condition.root(), Verdict::Disqualified) as usize == granule_rows.len() {
            return Ok(());
        }
        let (column, order) = self.keys.first();
        let summaries = source.granule_summaries(column, run).map_err(source.damaged())?;
        let (mut places, mut guarantees, mut pruned) = (Vec::new(), Vec::new(), 0);
        for (granule, &rows) in granule_rows.iter().enumerate() {
            let bounds = classification.bounds(granule);
            if bounds.at_most == 0 {
                continue;
            }
            let summary = summaries.get(granule, rows).map_err(source.damaged())?;
            let best = Rank { coarse: order.coarse_rank(order.best(&summary)), ..Rank::default() };
            if best.coarse > limit {
                pruned += 1;
                continue;
            }
            let at = GranuleId { run, granule: granule as u32 };
            let span = Span::Granule { at, classification: classification.clone() };
            places.push(SummaryNode { source: number, span, best, granules: 1 });

            let counted = counted_rows(summary, order);
            let rows = bounds.at_least.saturating_sub(summary.rows - counted.rows);
            let worst = order.coarse_rank(order.worst(&counted));
            guarantees.extend((rows > 0 && worst <= limit).then_some(Guarantee { worst, granule, rows }));
        }
        let guarantees = self.best_guarantees(number, run, guarantees).map_err(source.damaged())?;
        let mut frontier = self.frontier.lock();
        frontier.pruned_granules += pruned;
        guarantees.into_iter().for_each(|(worst, rows)| frontier.kth_min.guarantee(worst, rows));
        frontier.push(places);
        Ok(())
    }

    /// The whole ranks of those of a run's guarantees that could set the k-th min.
    fn best_guarantees(
        &self,
        source: u32,
        run: u32,
        mut guarantees: Vec<Guarantee>,
    ) -> Result<Vec<(Guaranteed, u32)>, Damage> {
        if !self.plan.request.options.use_skip_indexes_for_top_k || self.plan.request.limit.is_none() {
            return Ok(Vec::new());
        }
        guarantees.sort_unstable_by_key(|guarantee| guarantee.worst);
        let (mut ranked, mut total, mut scratch) = (Vec::new(), 0, Vec::new());
        for tied in guarantees.chunk_by(|a, b| a.worst == b.worst) {
            for &Guarantee { granule, rows, .. } in tied {
                let at = GranuleId { run, granule: granule as u32 };
                let keys = self.keys.columns.iter().zip(&self.keys.orders).enumerate();
                let worst = keys.map(|(position, (&(column, _), &order))| {
                    let summary = self.source(source).granule_summary(column, at)?;
                    Ok(order.worst(&if position == 0 { counted_rows(summary, order) } else { summary }))
                });
                let worst = self.keys.rank(worst.collect::<Result<Vec<_>, _>>()?.into_iter(), &mut scratch);
                ranked.push(((worst, source, at), rows));
                total += u64::from(rows);
            }
            if total >= self.k {
                break;
            }
        }
        Ok(ranked)
    }
}

/// Ends an expansion however it ends, so that no thread waits for one that failed.
struct Expanding<'a>(&'a Mutex<Frontier>);

impl Drop for Expanding<'_> {
    fn drop(&mut self) {
        self.0.lock().expanding -= 1;
    }
}

/// The rows of a granule that count towards the k-th min. NULLs and NaNs that come last would spoil its min.
fn counted_rows(summary: Summary<'_>, order: Order) -> Summary<'_> {
    match order.nulls_first || summary.range.is_none() {
        true => summary,
        false => Summary { rows: summary.rows_in_range(), nulls: 0, nans: 0, range: summary.range },
    }
}
