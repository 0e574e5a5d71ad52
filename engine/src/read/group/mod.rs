//! GROUP BY within the scan.
//!
//! A key that a granule's summary shows to be constant is not read, and a page that lists its distinct values is
//! grouped by their codes. Where the indexes also know how many rows match, a count decodes nothing at all.

mod chosen;
mod distinct;
mod fetch;
mod gathered;
mod groups;
mod lists;
mod measure;
mod quantiles;
mod rare;
mod stretches;
mod totals;
mod union;
mod values;

use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use grainlog_index::{Classification, Verdict};
use grainlog_types::Block;
use parking_lot::Mutex;

use self::fetch::{Fetched, Memo, Reading};
use self::gathered::{Gathered, GroupedRows, out_of_memory};
use self::groups::{Groups, Ids, Key};
pub use self::measure::{Choice, Computed, Fold, Folding, Input, Measure};
use self::rare::{Held, SparseInput};
use self::union::Union;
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
/// If the groups fit in memory, they come as one batch of blocks. Otherwise each batch totals some of the rows, and a
/// group may be in several. That is an error of the memory limit, unless every measure [`Measure::can_be_combined`].
pub struct GroupReader {
    grouping: Grouping,
    /// The runs that a thread left when the memory was full.
    unfinished: Mutex<Vec<RunCursor>>,
    /// For the batch that was given last.
    memory: Vec<Reservation>,
}

struct Grouping {
    scan: Scan,
    keys: Vec<Input>,
    key_kinds: Vec<Key>,
    measures: Vec<Measure>,
    /// For each measure, if there are no keys.
    sparse_inputs: Vec<Option<SparseInput>>,
}

/// One run while it is read.
struct OpenRun<'a> {
    source: &'a Source,
    /// In the scan's queue.
    position: usize,
    classification: &'a Classification,
    /// The positions of the measures that are taken granule by granule.
    paged: Vec<usize>,
    /// Whether each of its rows matches. It is empty unless the other measures need that.
    is_match: Vec<bool>,
}

/// What one thread has gathered.
struct Partial {
    groups: Groups,
    /// One for each key.
    memos: Vec<Memo>,
    measures: Vec<Gathered>,
    memory: Reservation,
    reserved: usize,
}

impl GroupReader {
    pub(super) fn new(plan: Plan, keys: Vec<Input>, measures: Vec<Measure>) -> Result<Self> {
        let columns = keys.iter().flat_map(Input::columns).chain(measures.iter().flat_map(Measure::scanned_columns));
        let scan = Scan::new(plan, Some(columns.copied().collect()))?;
        let key_kinds = keys.iter().map(|key| key.as_key(&scan)).collect::<Result<_>>()?;
        let sparse_input = |measure| keys.is_empty().then(|| SparseInput::of(&scan.plan, measure)).flatten();
        let sparse_inputs = measures.iter().map(sparse_input).collect();
        let grouping = Grouping { scan, keys, key_kinds, measures, sparse_inputs };
        Ok(Self { grouping, unfinished: Mutex::default(), memory: Vec::new() })
    }

    /// Whether the batches so far have covered every row.
    pub fn is_finished(&self) -> bool {
        !self.grouping.scan.has_unclaimed_runs() && self.unfinished.lock().is_empty()
    }

    /// Reads until the rows end or the memory is full. Each group is in one of the blocks.
    pub fn next_batch(&mut self) -> Result<Vec<Block>> {
        self.memory.clear();
        let _step = self.grouping.plan().progress.step();
        let blocks = self.gather().and_then(|mut partials| {
            let mut memory = self.grouping.plan().progress.reservation();
            self.memory = partials.iter_mut().map(|partial| std::mem::take(&mut partial.memory)).collect();
            self.grouping.merge(partials, &mut memory).inspect(|_| self.memory.push(memory))
        });
        self.grouping.scan.plan.vouch_for(blocks)
    }

    /// Ends the read, and gives the memory that its last batch still needs.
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
                if !grouping.measures.iter().all(Measure::can_be_combined) {
                    return Err(out_of_memory());
                }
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
        let memos = self.memos.iter().map(Memo::bytes);
        let bytes = self.groups.bytes() + self.measures.iter().map(Gathered::bytes).chain(memos).sum::<usize>();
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

    /// Each partial keeps the keys that no larger one has, as a block of their own, so none is copied to another.
    fn merge(&self, mut partials: Vec<Partial>, memory: &mut Reservation) -> Result<Vec<Block>> {
        partials.sort_by_key(|partial| std::cmp::Reverse(partial.groups.len()));
        let (mut keys, mut gathered) = (Vec::new(), Vec::new());
        for Partial { groups, measures, .. } in partials {
            keys.push((groups.len(), groups.into_keys()));
            gathered.push(measures);
        }
        let lists: Vec<_> = keys.iter().map(|(rows, columns)| (&columns[..], *rows)).collect();
        let Union { ids, firsts } = Union::of(&lists, self.plan().threads)?;
        let groups = firsts.iter().map(Vec::len).sum();
        // The first partial's groups keep their numbers.
        let mut all = gathered.remove(0);
        for (measures, ids) in gathered.into_iter().zip(&ids[1..]) {
            all.iter_mut().zip(measures).try_for_each(|(all, other)| all.merge(other, ids, groups))?;
        }
        let results = all.into_iter().zip(&self.measures).map(|(all, it)| all.finish(it, &self.scan, groups, memory));
        let (results, mut start) = (Block { columns: results.collect::<Result<_>>()?, rows: groups }, 0);
        let block = |((_, columns), firsts): ((usize, Vec<Column>), Vec<u32>)| {
            let keys = self.keys.iter().zip(columns).map(|(key, mut column)| {
                column.keep(&firsts);
                column.into_arrow(key.ty(self.plan())?).map_err(unreadable)
            });
            start += firsts.len();
            let results = results.slice(start - firsts.len(), firsts.len()).columns.into_iter().map(Ok);
            Ok(Block { columns: keys.chain(results).collect::<Result<_>>()?, rows: firsts.len() })
        };
        keys.into_iter().zip(firsts).filter(|(_, firsts)| !firsts.is_empty()).map(block).collect()
    }

    fn start(&self) -> Result<Partial> {
        let measures =
            self.measures.iter().map(|measure| Gathered::new(measure, self.plan())).collect::<Result<_>>()?;
        let (groups, memory) = (Groups::new(&self.key_kinds), self.plan().progress.reservation());
        let memos = self.keys.iter().map(|_| Memo::default()).collect();
        Ok(Partial { groups, memos, measures, memory, reserved: 0 })
    }

    fn only_counts_rows(&self) -> bool {
        self.measures.iter().all(|measure| matches!(measure, Measure::Rows))
    }

    /// Returns false if it stopped early, for lack of memory.
    fn add_run(&self, cursor: &mut RunCursor, partial: &mut Partial) -> Result<bool> {
        let (source, run) = self.scan.run_of(cursor);
        let RunCursor { position, classification, next_granule } = cursor;
        let granules = source.granule_rows(run).len();
        if classification.count(self.plan().condition.root(), Verdict::Disqualified) as usize == granules {
            return Ok(true);
        }
        let constants = self.keys.iter().map(|key| fetch::constants(self.plan(), source, run, key));
        let mut constants = constants.collect::<Result<Vec<_>>>()?;
        let only_counts = self.keys.is_empty() && self.only_counts_rows();
        let can_grow = !self.keys.is_empty() || !self.measures.iter().all(Measure::can_be_combined);
        let (mut paged, mut rare, mut known_rows) = (Vec::new(), Vec::new(), 0);
        for (measure, input) in self.sparse_inputs.iter().enumerate() {
            match input.as_ref().map(|input| input.held_in(source, run)).transpose()?.flatten().zip(input.as_ref()) {
                Some((Held::At(rows, values), input)) => rare.push((measure, input, (rows, values))),
                Some((Held::Nowhere, _)) => {}
                None => paged.push(measure),
            }
        }
        let is_whole = classification.count(self.plan().condition.root(), Verdict::Qualified) as usize == granules;
        let is_match = vec![false; if is_whole || rare.is_empty() { 0 } else { source.run(run).rows() as usize }];
        let mut open = OpenRun { source, position: *position, classification, paged, is_match };
        for granule in (*next_granule..granules).filter(|&granule| classification.bounds(granule).at_most > 0) {
            if only_counts && classification.bounds(granule).is_exact() {
                known_rows += classification.bounds(granule).at_most as usize;
                continue;
            }
            let constants = constants.iter_mut().map(|by_granule| by_granule.get_mut(granule).and_then(Option::take));
            let at = GranuleId { run, granule: granule as u32 };
            self.add_granule(&mut open, at, constants.collect(), partial)?;
            if can_grow && !partial.reserve_ahead()? {
                *next_granule = granule + 1;
                return Ok(false);
            }
        }
        partial.measures.iter_mut().filter(|_| only_counts).for_each(|count| count.add_count(known_rows));
        for (measure, input, held) in rare {
            let values = input.read((self.plan(), source), held, &open.is_match)?;
            partial.measures[measure].add_values(&self.measures[measure], chosen::place_of(*position, 0), values)?;
        }
        Ok(!can_grow || !self.keys.is_empty() || partial.reserve_ahead()?)
    }

    fn add_granule(
        &self,
        &mut OpenRun { source, position, classification, ref paged, ref mut is_match }: &mut OpenRun<'_>,
        at: GranuleId,
        constants: Vec<Option<Column>>,
        partial: &mut Partial,
    ) -> Result<()> {
        let mut granule = Granule::in_scan(self.plan(), source, at, classification)?;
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
        let measures = || paged.iter().map(|&measure| &self.measures[measure]);
        let summaries = measures().map(summary_of).collect::<Result<Vec<_>>>()?;
        let needs_values =
            measures().zip(&summaries).any(|(measure, summary)| !matches!(measure, Measure::Rows) && summary.is_none());

        let (mut rows, mut matches) = (Vec::new(), bounds.at_most as usize);
        if needs_values || !is_one_group || !bounds.is_exact() || !is_match.is_empty() {
            rows = granule.all_rows();
            granule.filter(classification, &mut rows)?;
            matches = rows.len();
        }
        if !is_match.is_empty() {
            let start = source.run(at.run).granule(at.granule).start;
            rows.iter().for_each(|&row| is_match[start + row as usize] = true);
        }
        if matches > 0 {
            let (ids, tallies) = self.group_rows(&mut granule, &rows, constants, partial)?;
            let (plan, place, groups) = (self.plan(), chosen::place_of(position, at.granule), partial.groups.len());
            let (granule, rows, count) = (&mut granule, &rows[..], matches);
            let mut grouped = GroupedRows { plan, granule, place, rows, count, ids, tallies, groups, last_read: None };
            for (&measure, summary) in paged.iter().zip(summaries) {
                partial.measures[measure].add(&self.measures[measure], &mut grouped, summary)?;
            }
        }
        granule.finish();
        Ok(())
    }

    /// The group of each row. If rows are only counted and one key varies, that of each of its values, with its count.
    fn group_rows(
        &self,
        granule: &mut Granule<'_>,
        rows: &[u32],
        constants: Vec<Option<Column>>,
        Partial { groups, memos, .. }: &mut Partial,
    ) -> Result<(Ids, Option<Vec<u32>>)> {
        let may_tally = self.only_counts_rows() && constants.iter().filter(|it| it.is_none()).count() == 1;
        let (mut by_key, mut tallies) = (Vec::with_capacity(self.keys.len()), None);
        for (key, (input, constant)) in self.keys.iter().zip(constants).enumerate() {
            if let Some(constant) = constant {
                by_key.push(Ids::new(groups.value_ids(key, &constant)));
                continue;
            }
            let mut reading = Reading { plan: self.plan(), granule, input };
            if let Some(ids) = reading.ids_by_shape(rows, &mut memos[key], |new| groups.value_ids(key, new))? {
                by_key.push(Ids::new(ids));
                continue;
            }
            by_key.push(match reading.fetch(rows, true)? {
                Fetched::Values(values) => groups.key_ids(key, &values),
                Fetched::Numbered(numbered) => {
                    let distinct;
                    (distinct, tallies) = may_tally.then(|| fetch::tally(&numbered)).flatten().unzip();
                    let numbers = distinct.as_ref().unwrap_or(&numbered.numbers);
                    Ids::new(reading.ids((&numbered, numbers), &mut memos[key], |new| groups.value_ids(key, new))?)
                }
            });
        }
        Ok((groups.ids(by_key), tallies))
    }
}
