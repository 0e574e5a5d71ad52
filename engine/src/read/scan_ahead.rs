//! Keeps a cold scan's requests some runs ahead of its reading.

use grainlog_index::{ColumnId, Verdict};
use parking_lot::Mutex;

use super::ahead::mask;
use super::plan::Plan;
use super::run_indexes::RunSource;
use crate::segment::Wanted;

/// A scan with a LIMIT may end at once, so it starts with few runs and doubles them.
const FIRST_RUNS: usize = 4;
const MAX_RUNS: usize = 256;

pub(super) struct ScanAhead {
    /// The columns that it reads beside those of its filter.
    columns: Vec<ColumnId>,
    /// Whether to ask for them even in granules that may turn out to hold no match.
    expects_matches: bool,
    state: Mutex<State>,
}

struct State {
    /// The first run that has not been asked for, and the one at which to ask again.
    next: usize,
    asks_at: usize,
    runs_at_once: usize,
}

impl ScanAhead {
    pub(super) fn new(plan: &Plan, columns: Vec<ColumnId>, expects_matches: bool) -> Self {
        let runs_at_once = if plan.request.limit.is_some() { FIRST_RUNS } else { MAX_RUNS };
        Self { columns, expects_matches, state: Mutex::new(State { next: 0, asks_at: 0, runs_at_once }) }
    }

    /// For a thread that is about to read the run at this position among the (source, run) of the queue.
    pub(super) fn reach(&self, plan: &Plan, queue: &[(u32, u32)], position: usize) {
        let Some(mut state) = self.state.try_lock().filter(|state| position >= state.asks_at) else { return };
        let start = state.next.max(position);
        let runs = queue[start..].iter().take(state.runs_at_once);
        let runs: Vec<_> = runs.map(|&(source, run)| (&plan.sources[source as usize], run)).collect();
        let room = plan.sources.iter().map(|source| source.room_ahead()).max().unwrap_or_default();
        let (mut bytes, mut end) = (0, start);
        // In batches that double, as it is not known beforehand how many runs fit the room.
        while bytes < room && end < start + runs.len() {
            let batch = &runs[end - start..runs.len().min(2 * (end - start) + FIRST_RUNS)];
            let mut wants = plan.wants();
            // Indexes are small, so those of the next batch come along and spare it a round.
            for &(source, run) in runs[end - start..].iter().take(3 * batch.len()) {
                wants.add_indexes(source, run);
                wants.add(source, run, self.columns.iter().copied(), Wanted::Layout);
            }
            wants.ask();
            let mut wants = plan.wants();
            for &(source, run) in batch {
                // The read itself will meet the same failure.
                let Ok(verdicts) = plan.classify_uncounted(&RunSource { source, run }) else { return };
                let count = source.granule_rows(run).len();
                let needs_rows = |granule| !self.columns.is_empty() || !verdicts.bounds(granule).is_exact();
                let possible = plan.possible_granules(&verdicts, count);
                wants.add_filter(source, run, &verdicts, possible & mask(count, needs_rows));
                let is_sure = |granule| {
                    verdicts.bounds(granule).at_least > 0
                        || verdicts.verdict(plan.condition.root(), granule) == Verdict::Qualified
                };
                let read = if self.expects_matches { possible } else { mask(count, is_sure) };
                wants.add(source, run, self.columns.iter().copied(), Wanted::Pages(read));
            }
            bytes += wants.ask();
            end += batch.len();
        }
        *state = State { next: end, asks_at: start.midpoint(end), runs_at_once: MAX_RUNS.min(2 * state.runs_at_once) };
    }
}
