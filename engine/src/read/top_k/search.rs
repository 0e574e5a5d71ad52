//! One lazy descent of the tree of summaries: segment, run, granule, row.
//!
//! Each step takes the most promising place from the shared frontier. A run is classified only when it is reached, and
//! the search ends when the best place left is worse than the threshold.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::Duration;

use grainlog_index::{ColumnId, Damage, Domain, Order, Scalar, Summary, Verdict};
use grainlog_types::{Block, ColumnType, ErrorCode};
use parking_lot::{Mutex, MutexGuard};

use super::candidates;
use super::contest::{ReadGranule, RowAddress};
use super::frontier::{Frontier, Guaranteed, Siblings, Visit};
use super::place::{Parent, Place};
use super::rank::{Keys, Rank};
use super::wave::Waves;
use crate::column::{Column, Strings};
use crate::parallel::{Start, without_holding_the_pool};
use crate::platform::Step;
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
    is_best_first: bool,
    /// Once it is set, places and rows get their whole ranks from the start.
    has_many_ties: AtomicBool,
    frontier: Mutex<Frontier>,
    /// For the frontier's candidates.
    memory: Mutex<Reservation>,
    waves: Waves,
}

/// Some matching rows of a granule, and the coarse rank that none of them is worse than.
struct Guarantee {
    worst: u64,
    granule: usize,
    rows: u32,
}

impl Search {
    pub(super) fn new(plan: Plan) -> Result<Self> {
        let (frontier, keys, memory) =
            (Frontier::new(&plan), Keys::new(&plan)?, Mutex::new(plan.progress.reservation()));
        // A string's coarse rank is only its start.
        let has_many_ties = AtomicBool::new(keys.first().1.domain == Domain::Bytes);
        let (k, is_best_first, frontier) = (plan.rows_needed(), frontier.is_best_first, Mutex::new(frontier));
        let search = Self { plan, keys, k, is_best_first, has_many_ties, frontier, memory, waves: Waves::default() };
        search.expand_table()?;
        Ok(search)
    }

    /// The addresses of the next rows of the answer, in order. None at its end.
    pub(super) fn next_winners(&mut self) -> Result<Vec<RowAddress>> {
        while !self.frontier.get_mut().is_finished() {
            parallel::repeat(self.plan.threads, || Ok(!self.plan.is_cold() && self.step()?))?;
            while self.plan.is_cold() && self.frontier.get_mut().has_places_for_batch() {
                self.take_wave()?;
            }
            let winners = self.frontier.get_mut().take_winners((&self.plan, &self.keys))?;
            if !winners.is_empty() {
                return Ok(winners);
            }
        }
        Ok(Vec::new())
    }

    /// What the winners' addresses refer to.
    pub(super) fn findings(&mut self) -> (&Plan, &[ReadGranule]) {
        (&self.plan, &self.frontier.get_mut().contest.granules)
    }

    /// The first key's value at the k-th min of the whole table, and how many granules that may match can reach it.
    pub(super) fn kth_min(mut self) -> Result<Option<(Block, u64)>> {
        self.frontier.get_mut().prune_queue();
        *self.has_many_ties.get_mut() = true;
        for (source, number) in self.plan.sources.iter().zip(0..) {
            (0..source.runs()?.len() as u32).try_for_each(|run| self.expand_run(number, run, u64::MAX))?;
        }
        let mut frontier = self.frontier.lock();
        let Some(&(_, source, at)) = frontier.kth_min.get() else { return Ok(None) };
        let granules = std::iter::from_fn(|| frontier.pop()).count() as u64;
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
        let Some(visit) = frontier.pop() else {
            let may_grow = frontier.expanding > 0;
            drop(frontier);
            if may_grow {
                std::thread::yield_now();
            }
            return Ok(may_grow);
        };
        self.visit(&visit, frontier).map(|()| true)
    }

    fn take_wave(&mut self) -> Result<()> {
        let _step = Step::begin();
        let wave = self.waves.next(&self.plan, self.frontier.get_mut());
        let visit = |position: usize| {
            let (visit, frontier) = (&wave[position], self.frontier.lock());
            // The places before it may have raised the threshold.
            if frontier.threshold.as_ref().is_some_and(|threshold| visit.place.coarse > threshold.rank.coarse) {
                frontier.pruned.add(&visit.parent, [&visit.place]);
                return Ok(());
            }
            self.visit(visit, frontier)
        };
        parallel::map(self.plan.threads, Start::Alone, wave.len(), visit).map(drop)
    }

    /// Reads a granule, or queues the children of any other place.
    fn visit(&self, Visit { parent, place }: &Visit, mut frontier: MutexGuard<'_, Frontier>) -> Result<()> {
        let (threshold, number) = (frontier.threshold.clone(), place.number);
        if let Parent::Run { source, run, classification } = parent {
            drop(frontier);
            let threshold = threshold.as_deref().filter(|_| self.plan.request.options.use_top_k_dynamic_filtering);
            let (keys, at) = ((&self.keys, &self.has_many_ties), GranuleId { run: *run, granule: number });
            if let Some(entrants) = candidates::of_granule(&self.plan, keys, (*source, at), classification, threshold)?
            {
                let mut frontier = self.frontier.lock();
                let grown = frontier.offer(entrants, (&self.plan, &self.keys))?;
                if std::mem::take(&mut frontier.contest.has_many_ties) {
                    self.has_many_ties.store(true, Relaxed);
                }
                drop(frontier);
                self.reserve(grown)?;
            }
            return Ok(());
        }
        frontier.expanding += 1;
        let is_first_run = !frontier.has_classified_a_run && matches!(parent, Parent::Segment { .. });
        drop(frontier);
        let (_expanding, limit) = (Expanding(&self.frontier), threshold.map_or(u64::MAX, |it| it.rank.coarse));
        match *parent {
            Parent::Segment { source } => self.expand_run(source, number, limit)?,
            _ => self.expand_segment(number, limit)?,
        }
        if is_first_run {
            self.frontier.lock().has_classified_a_run = true;
        }
        Ok(())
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

    /// Whether these places need their whole ranks: to be told from each other, or from a threshold at `limit`.
    fn has_ties(&self, places: &[Place], limit: u64) -> bool {
        let ties_with_next = |pair: &[Place]| pair[0].coarse == pair[1].coarse;
        self.has_many_ties.load(Relaxed)
            || places.windows(2).any(ties_with_next)
            || places.iter().any(|place| place.coarse == limit)
    }

    fn expand_table(&self) -> Result<()> {
        let ((column, order), mut places, mut ranks) = (self.keys.first(), Vec::new(), Strings::default());
        for (source, number) in self.plan.sources.iter().zip(0..) {
            if source.remote_id().is_some() && source.listed_summary(column).is_none() {
                // It would have to be opened to be ranked.
                self.plan.open_ahead(number as usize);
                if self.plan.listing_rules_out(source)? && self.plan.rules_out(source)? {
                    continue;
                }
            }
            let coarse = order.coarse_rank(order.best(&source.summary(column, None).map_err(source.damaged())?));
            places.push(Place { coarse, number, granules: source.granules() });
        }
        // A whole rank takes opening the part, so only those that tie get one.
        let mut sorted: Vec<_> = places.iter().map(|place| place.coarse).collect();
        sorted.sort_unstable();
        for Place { coarse, number, .. } in &places {
            let source = self.source(*number);
            if sorted.get(sorted.partition_point(|other| other < coarse) + 1) == Some(coarse) {
                let best = |key: usize, order: Order| Ok(order.best(&source.summary(self.keys.columns[key].0, None)?));
                self.keys.encode(best, &mut ranks.data).map_err(source.damaged())?;
            }
            ranks.end_string();
        }
        self.frontier.lock().push(Siblings::new(Parent::Table, places, ranks, self.is_best_first));
        Ok(())
    }

    /// Queues those of its runs that may match. `limit` is the threshold's coarse rank.
    fn expand_segment(&self, number: u32, limit: u64) -> Result<()> {
        let source = self.source(number);
        let runs = self.plan.possible_runs(source, true)?;
        if runs.is_empty() {
            return Ok(());
        }
        let ((column, order), mut ranks) = (self.keys.first(), Strings::default());
        let mut places = || {
            let table = source.run_summaries(column)?;
            let place = |number: u32| {
                let run = source.run(number);
                let summary = table
                    .map_or_else(|| source.summary(column, Some(number)), |it| it.get(number as usize, run.rows()));
                let coarse = order.coarse_rank(order.best(&summary?));
                Ok(Place { coarse, number, granules: run.granule_rows.len() as u64 })
            };
            let places = runs.iter().copied().map(place).collect::<Result<Vec<_>, _>>()?;
            for place in if self.has_ties(&places, limit) { &places[..] } else { &[] } {
                let summary = |column: ColumnId| source.summary(column, Some(place.number));
                self.keys.encode(|key, order| Ok(order.best(&summary(self.keys.columns[key].0)?)), &mut ranks.data)?;
                ranks.end_string();
            }
            Ok(places)
        };
        let places = places().map_err(source.damaged())?;
        let siblings = Siblings::new(Parent::Segment { source: number }, places, ranks, self.is_best_first);
        self.frontier.lock().push(siblings);
        Ok(())
    }

    /// Classifies the run, and queues those of its granules that may match. `limit` is the threshold's coarse rank.
    fn expand_run(&self, number: u32, run: u32, limit: u64) -> Result<()> {
        if self.plan.progress.has_read_enough() {
            return Ok(());
        }
        let source = self.source(number);
        let classification = self.plan.classify(source, run)?;
        let granule_rows = source.granule_rows(run);
        if classification.count(self.plan.condition.root(), Verdict::Disqualified) as usize == granule_rows.len() {
            return Ok(());
        }
        let (column, order) = self.keys.first();
        let summaries = source.granule_summaries(column, run).map_err(source.damaged())?;
        let (mut places, mut guarantees, mut pruned) = (Vec::new(), Vec::new(), Vec::new());
        for (granule, &rows) in granule_rows.iter().enumerate() {
            let bounds = classification.bounds(granule);
            if bounds.at_most == 0 {
                continue;
            }
            let summary = summaries.get(granule, rows).map_err(source.damaged())?;
            let coarse = order.coarse_rank(order.best(&summary));
            let place = Place { coarse, number: granule as u32, granules: 1 };
            if coarse > limit {
                pruned.push(place);
                continue;
            }
            places.push(place);

            let counted = counted_rows(summary, order);
            let rows = bounds.at_least.saturating_sub(summary.rows - counted.rows);
            let worst = order.coarse_rank(order.worst(&counted));
            guarantees.extend((rows > 0 && worst <= limit).then_some(Guarantee { worst, granule, rows }));
        }
        let (mut ranks, has_ties) = (Strings::default(), self.has_ties(&places, limit));
        let ranked = || {
            // With no ties, there is no need of any key but the first.
            let columns = self.keys.columns.iter().filter(|_| has_ties);
            let tables = columns.map(|&(id, _)| source.granule_summaries(id, run)).collect::<Result<Vec<_>, _>>()?;
            let summary = |key: usize, granule: usize| tables[key].get(granule, granule_rows[granule]);
            for granule in places.iter().map(|place| place.number as usize).filter(|_| has_ties) {
                self.keys.encode(|key, order| Ok(order.best(&summary(key, granule)?)), &mut ranks.data)?;
                ranks.end_string();
            }
            let mut bytes = Vec::new();
            let ranked = |Guarantee { worst, granule, rows }| {
                let mut rank = Rank::after(worst);
                if has_ties {
                    let counted = |key, order| {
                        summary(key, granule).map(|it| if key == 0 { counted_rows(it, order) } else { it })
                    };
                    bytes.clear();
                    self.keys.encode(|key, order| Ok(order.worst(&counted(key, order)?)), &mut bytes)?;
                    rank = Rank::new(worst, &bytes);
                }
                Ok(((rank, number, GranuleId { run, granule: granule as u32 }), rows))
            };
            self.best_guarantees(guarantees).into_iter().map(ranked).collect::<Result<Vec<(Guaranteed, _)>, Damage>>()
        };
        let guarantees = ranked().map_err(source.damaged())?;
        let parent = Parent::Run { source: number, run, classification: Arc::new(classification) };
        let siblings = Siblings::new(parent.clone(), places, ranks, self.is_best_first);
        let mut frontier = self.frontier.lock();
        frontier.pruned.add(&parent, &pruned);
        frontier.guarantee(guarantees, &self.keys);
        frontier.push(siblings);
        Ok(())
    }

    /// Those of a run's guarantees that could set the k-th min.
    fn best_guarantees(&self, mut guarantees: Vec<Guarantee>) -> Vec<Guarantee> {
        if !self.plan.request.options.use_skip_indexes_for_top_k || self.plan.request.limit.is_none() {
            return Vec::new();
        }
        guarantees.sort_unstable_by_key(|guarantee| guarantee.worst);
        let (mut kept, mut rows) = (0, 0);
        for tied in guarantees.chunk_by(|a, b| a.worst == b.worst) {
            kept += tied.len();
            rows += tied.iter().map(|guarantee| u64::from(guarantee.rows)).sum::<u64>();
            if rows >= self.k {
                break;
            }
        }
        guarantees.truncate(kept);
        guarantees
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
