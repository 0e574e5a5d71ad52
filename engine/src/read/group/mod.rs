//! GROUP BY within the scan, for counts, sums, minima and maxima.
//!
//! A key that a granule's summary shows to be constant is not read, and a page that lists its distinct values is
//! grouped by their codes. Where the indexes also know how many rows match, a count decodes nothing at all.

mod fetch;
mod groups;
mod measure;
mod stretches;
mod totals;
mod values;

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use grainlog_index::{Classification, Verdict};
use grainlog_types::{Block, ColumnType};
use parking_lot::Mutex;

use self::groups::{Groups, Key};
pub use self::measure::{Computed, Input, Measure};
use self::totals::Totals;
use self::values::{Codes, Values};
use super::filter::Granule;
use super::memory::{Need, Reservation};
use super::plan::{Plan, unreadable};
use super::scan::{RunCursor, Scan};
use super::source::Source;
use crate::column::Column;
use crate::segment::GranuleId;
use crate::{Error, Result, parallel};

/// Gives the keys and then the measures, with a row for each group, in no order. With no keys there is always a group.
///
/// If the groups fit in memory, they come as one block. Otherwise each block totals some of the rows, and a group may
/// be in several.
pub struct GroupReader {
    grouping: Grouping,
    /// The runs that a thread left when the memory was full.
    unfinished: Mutex<Vec<RunCursor>>,
    /// For the block that was given last.
    memory: Vec<Reservation>,
}

struct Grouping {
    scan: Scan,
    keys: Vec<Input>,
    key_kinds: Vec<Key>,
    measures: Vec<Measure>,
}

/// What one thread has gathered.
struct Partial {
    groups: Groups,
    totals: Vec<Totals>,
    memory: Reservation,
    reserved: usize,
}

impl GroupReader {
    pub(super) fn new(plan: Plan, keys: Vec<Input>, measures: Vec<Measure>) -> Result<Self> {
        let scan = Scan::new(plan)?;
        let key_kinds = keys.iter().map(|key| key.as_key(&scan)).collect::<Result<_>>()?;
        let grouping = Grouping { scan, keys, key_kinds, measures };
        Ok(Self { grouping, unfinished: Mutex::default(), memory: Vec::new() })
    }

    /// Whether the blocks so far have covered every row.
    pub fn is_finished(&self) -> bool {
        !self.grouping.scan.has_unclaimed_runs() && self.unfinished.lock().is_empty()
    }

    /// Reads until the rows end or the memory is full.
    pub fn next_block(&mut self) -> Result<Block> {
        self.memory.clear();
        let block = self.gather().and_then(|mut partials| {
            self.memory = partials.iter_mut().map(|partial| std::mem::take(&mut partial.memory)).collect();
            self.grouping.merge(partials)
        });
        self.grouping.scan.plan.vouch_for(block)
    }

    /// Ends the read, and gives the memory that its last block still needs.
    pub fn into_reservations(self) -> Vec<Reservation> {
        self.memory
    }

    fn gather(&self) -> Result<Vec<Partial>> {
        let Self { grouping, unfinished, .. } = self;
        let (idle, is_full) = (Mutex::new(vec![grouping.start()?]), AtomicBool::new(false));
        parallel::repeat(grouping.scan.plan.threads, || {
            if is_full.load(Relaxed) {
                return Ok(false);
            }
            let left = unfinished.lock().pop();
            let Some(mut cursor) = left.map_or_else(|| grouping.scan.open_next_run(), |left| Ok(Some(left)))? else {
                return Ok(false);
            };
            let taken = idle.lock().pop();
            let mut partial = taken.map_or_else(|| grouping.start(), Ok)?;
            if !grouping.add_run(&mut cursor, &mut partial)? {
                is_full.store(true, Relaxed);
                unfinished.lock().push(cursor);
            }
            idle.lock().push(partial);
            Ok(true)
        })?;
        Ok(idle.into_inner())
    }
}

impl Partial {
    /// Keeps the reservation a little ahead of the groups. Returns false if there is no room for more.
    fn reserve_ahead(&mut self) -> Result<bool> {
        let bytes = self.groups.bytes() + self.groups.len() * self.totals.len() * Totals::GROUP_BYTES;
        if bytes + bytes / 16 <= self.reserved {
            return Ok(true);
        }
        self.reserved = bytes + bytes / 8;
        self.memory.try_resize(self.reserved, Need::Spillable).map_err(Error::Condition)
    }
}

impl Grouping {
    fn plan(&self) -> &Plan {
        &self.scan.plan
    }

    fn merge(&self, mut partials: Vec<Partial>) -> Result<Block> {
        partials.sort_by_key(|partial| partial.groups.len());
        let Partial { mut groups, mut totals, .. } = partials.pop().map_or_else(|| self.start(), Ok)?;
        for other in partials {
            let keys = other.groups.into_keys().into_iter().map(|column| Values { column, codes: Codes::Rows });
            let ids = groups.ids(&keys.collect::<Vec<_>>());
            totals.iter_mut().zip(other.totals).for_each(|(totals, other)| totals.merge(other, &ids, groups.len()));
        }
        let rows = groups.len();
        let keys = self.keys.iter().zip(groups.into_keys());
        let keys = keys.map(|(key, column)| column.into_arrow(key.ty(self.plan())?).map_err(unreadable));
        let totals = totals.into_iter().map(|totals| totals.finish(rows).map_err(unreadable));
        Ok(Block { columns: keys.chain(totals).collect::<Result<_>>()?, rows })
    }

    fn start(&self) -> Result<Partial> {
        let totals = self.measures.iter().map(|measure| {
            let ty = measure.input().map_or(Ok(&ColumnType::UInt64), |input| input.ty(self.plan()))?;
            Totals::new(measure, ty)
                .ok_or_else(|| Error::Invalid(format!("The engine cannot total values of type {ty}")))
        });
        let (groups, memory) = (Groups::new(&self.key_kinds), self.plan().progress.reservation());
        Ok(Partial { groups, totals: totals.collect::<Result<_>>()?, memory, reserved: 0 })
    }

    /// Returns false if it stopped early, for lack of memory.
    fn add_run(&self, cursor: &mut RunCursor, partial: &mut Partial) -> Result<bool> {
        let (source, run) = self.scan.run_of(cursor);
        let RunCursor { classification, next_granule, .. } = cursor;
        let granules = source.granule_rows(run).len();
        if classification.count(self.plan().condition.root(), Verdict::Disqualified) as usize == granules {
            return Ok(true);
        }
        let constants = self.keys.iter().map(|key| fetch::constants(self.plan(), source, run, key));
        let mut constants = constants.collect::<Result<Vec<_>>>()?;
        let only_counts = self.keys.is_empty() && self.measures.iter().all(|measure| measure.input().is_none());
        let mut known_rows = 0;
        for granule in (*next_granule..granules).filter(|&granule| classification.bounds(granule).at_most > 0) {
            if only_counts && classification.bounds(granule).is_exact() {
                known_rows += classification.bounds(granule).at_most as usize;
                continue;
            }
            let constants = constants.iter_mut().map(|by_granule| by_granule.get_mut(granule).and_then(Option::take));
            let at = GranuleId { run, granule: granule as u32 };
            self.add_granule(source, at, classification, constants.collect(), partial)?;
            if !self.keys.is_empty() && !partial.reserve_ahead()? {
                *next_granule = granule + 1;
                return Ok(false);
            }
        }
        for totals in partial.totals.iter_mut().filter(|_| only_counts) {
            totals.grow(1);
            totals.add_rows(&partial.groups.ids(&[]), known_rows);
        }
        Ok(true)
    }

    fn add_granule(
        &self,
        source: &Source,
        at: GranuleId,
        classification: &Classification,
        constants: Vec<Option<Column>>,
        partial: &mut Partial,
    ) -> Result<()> {
        let mut granule = Granule::new(self.plan(), source, at)?;
        let bounds = classification.bounds(at.granule as usize);
        let is_one_group = constants.iter().all(Option::is_some);
        let is_whole = classification.verdict(self.plan().condition.root(), at.granule as usize) == Verdict::Qualified;
        let summary_of = |measure: &Measure| match measure {
            Measure::Count(Input::Column(id)) | Measure::Min(Input::Column(id)) | Measure::Max(Input::Column(id))
                if is_one_group && is_whole && self.plan().request.options.use_skip_indexes =>
            {
                source.granule_summary(*id, at).map(Some).map_err(source.damaged())
            }
            _ => Ok(None),
        };
        let summaries = self.measures.iter().map(summary_of).collect::<Result<Vec<_>>>()?;
        let needs_values = self
            .measures
            .iter()
            .zip(&summaries)
            .any(|(measure, summary)| measure.input().is_some() && summary.is_none());

        let (mut rows, mut matches) = (Vec::new(), bounds.at_most as usize);
        if needs_values || !is_one_group || !bounds.is_exact() {
            rows = granule.all_rows();
            granule.filter(classification, &mut rows)?;
            matches = rows.len();
        }
        if matches > 0 {
            let keys = self.keys.iter().zip(constants).map(|(key, constant)| match constant {
                Some(column) => Ok(Values { column, codes: Codes::One }),
                None => fetch::values(self.plan(), &mut granule, key, &rows),
            });
            let ids = partial.groups.ids(&keys.collect::<Result<Vec<_>>>()?);
            // Measures of one column, as an average's sum and count are, share its decoding.
            let mut last_read: Option<(&Input, Column)> = None;
            for ((measure, totals), summary) in self.measures.iter().zip(&mut partial.totals).zip(summaries) {
                totals.grow(partial.groups.len());
                match (measure.input(), summary) {
                    (None, _) => totals.add_rows(&ids, matches),
                    (_, Some(summary)) => totals.add_summary(&ids, &summary),
                    (Some(input), None) => {
                        let column = match last_read.take().filter(|(last, _)| is_same(last, input)) {
                            Some((_, column)) => column,
                            None => fetch::values(self.plan(), &mut granule, input, &rows)?.into_rows(),
                        };
                        totals.add_values(&ids, &column);
                        last_read = Some((input, column));
                    }
                }
            }
        }
        granule.finish();
        Ok(())
    }
}

fn is_same(a: &Input, b: &Input) -> bool {
    match (a, b) {
        (Input::Column(a), Input::Column(b)) => a == b,
        (Input::Computed(a), Input::Computed(b)) => Arc::ptr_eq(a, b),
        _ => false,
    }
}
