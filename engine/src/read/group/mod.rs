//! GROUP BY within the scan, for counts, sums, minima and maxima.
//!
//! A key that a granule's summary shows to be constant is not read, and a page that lists its distinct values is
//! grouped by their codes. Where the indexes also know how many rows match, a count decodes nothing at all.

mod fetch;
mod groups;
mod stretches;
mod totals;

use std::sync::Arc;

use arrow::array::ArrayRef;
use grainlog_index::{Classification, ColumnId, Scalar, Summary, Verdict};
use grainlog_types::{Block, ColumnType};
use parking_lot::Mutex;

use self::fetch::{Codes, Values};
use self::groups::{Groups, Key};
use self::totals::Totals;
use super::filter::Granule;
use super::plan::{Plan, unreadable};
use super::scan::Scan;
use super::source::Source;
use crate::column::{Column, ColumnLayout};
use crate::segment::GranuleId;
use crate::{Error, Result, parallel};

/// An expression that only the caller can evaluate. Equal inputs must give it equal results.
pub trait Computed: Send + Sync {
    fn columns(&self) -> &[ColumnId];

    fn result_type(&self) -> &ColumnType;

    /// Whether it has one column, cannot fail, and gives to every value between two others what it gives to both.
    fn is_monotonic(&self) -> bool;

    fn evaluate(&self, block: &Block) -> grainlog_types::Result<ArrayRef>;
}

#[derive(Clone)]
pub enum Input {
    Column(ColumnId),
    Computed(Arc<dyn Computed>),
}

/// All but `Rows` pass over NULLs. A count is an Int64, and the others are NULL for a group with no values.
#[derive(Clone)]
pub enum Measure {
    Rows,
    Count(Input),
    /// Of a number, as an Int64, a UInt64 or a Float64. Integers wrap.
    Sum(Input),
    /// Of a number or a time. It is NaN only if every value is.
    Min(Input),
    Max(Input),
}

impl Input {
    fn ty<'a>(&'a self, plan: &'a Plan) -> Result<&'a ColumnType> {
        match self {
            Self::Column(id) => plan.schema.column_type(*id),
            Self::Computed(computed) => Ok(computed.result_type()),
        }
    }

    fn as_key(&self, scan: &Scan) -> Result<Key> {
        const MAX_DENSE_WORDS: u64 = 1 << 22;
        let (plan, mut whole) = (&scan.plan, Summary::default());
        if let Self::Column(id) = *self {
            for source in &plan.sources {
                whole.range = whole.merge(source.summary(id, None).map_err(source.damaged())?).range;
            }
        }
        // Clearing the table must cost little beside the rows that it will serve.
        let widest = MAX_DENSE_WORDS.min(scan.runs() as u64 * 16_384);
        let dense = match whole.range {
            Some((Scalar::Word(min), Scalar::Word(max))) if max.wrapping_sub(min) < widest => Some(min..=max),
            _ => None,
        };
        Ok(Key { domain: ColumnLayout::of(self.ty(plan)?).domain, dense })
    }
}

impl Measure {
    fn input(&self) -> Option<&Input> {
        match self {
            Self::Rows => None,
            Self::Count(input) | Self::Sum(input) | Self::Min(input) | Self::Max(input) => Some(input),
        }
    }
}

struct Grouping<'a> {
    plan: &'a Plan,
    keys: &'a [Input],
    key_kinds: Vec<Key>,
    measures: &'a [Measure],
}

/// What one thread has gathered.
struct Partial {
    groups: Groups,
    totals: Vec<Totals>,
    /// The memory that the query has been charged for these.
    reserved: usize,
}

/// The keys and then the measures, with a row for each group, in no order. With no keys there is always one group.
pub(super) fn group(plan: Plan, keys: &[Input], measures: &[Measure]) -> Result<Block> {
    let scan = Scan::new(plan)?;
    let key_kinds = keys.iter().map(|key| key.as_key(&scan)).collect::<Result<_>>()?;
    let grouping = Grouping { plan: &scan.plan, keys, key_kinds, measures };
    let idle = Mutex::new(vec![grouping.start()?]);
    parallel::repeat(scan.plan.threads, || {
        let Some((_, source, run)) = scan.next_run() else { return Ok(false) };
        let taken = idle.lock().pop();
        let mut partial = taken.map_or_else(|| grouping.start(), Ok)?;
        grouping.add_run(source, run, &mut partial)?;
        let bytes = partial.groups.bytes() + partial.groups.len() * measures.len() * Totals::GROUP_BYTES;
        scan.plan.progress.reserve(bytes - std::mem::replace(&mut partial.reserved, bytes))?;
        idle.lock().push(partial);
        Ok(true)
    })?;

    let mut partials = idle.into_inner();
    partials.sort_by_key(|partial| partial.groups.len());
    let Partial { mut groups, mut totals, .. } = partials.pop().map_or_else(|| grouping.start(), Ok)?;
    for other in partials {
        let keys = other.groups.into_keys().into_iter().map(|column| Values { column, codes: Codes::Rows });
        let ids = groups.ids(&keys.collect::<Vec<_>>());
        totals.iter_mut().zip(other.totals).for_each(|(totals, other)| totals.merge(other, &ids, groups.len()));
    }
    let rows = groups.len();
    let keys = keys
        .iter()
        .zip(groups.into_keys())
        .map(|(key, column)| column.into_arrow(key.ty(&scan.plan)?).map_err(unreadable));
    let totals = totals.into_iter().map(|totals| totals.finish(rows).map_err(unreadable));
    Ok(Block { columns: keys.chain(totals).collect::<Result<_>>()?, rows })
}

impl Grouping<'_> {
    fn start(&self) -> Result<Partial> {
        let totals = self.measures.iter().map(|measure| {
            let ty = measure.input().map_or(Ok(&ColumnType::UInt64), |input| input.ty(self.plan))?;
            Totals::new(measure, ty)
                .ok_or_else(|| Error::Invalid(format!("The engine cannot total values of type {ty}")))
        });
        Ok(Partial { groups: Groups::new(&self.key_kinds), totals: totals.collect::<Result<_>>()?, reserved: 0 })
    }

    fn add_run(&self, source: &Source, run: u32, partial: &mut Partial) -> Result<()> {
        let classification = self.plan.classify(source, run)?;
        let granules = source.granule_rows(run).len();
        if classification.count(self.plan.condition.root(), Verdict::Disqualified) as usize == granules {
            return Ok(());
        }
        let constants = self.keys.iter().map(|key| fetch::constants(self.plan, source, run, key));
        let mut constants = constants.collect::<Result<Vec<_>>>()?;
        let only_counts = self.keys.is_empty() && self.measures.iter().all(|measure| measure.input().is_none());
        let mut known_rows = 0;
        for granule in (0..granules).filter(|&granule| classification.bounds(granule).at_most > 0) {
            if only_counts && classification.bounds(granule).is_exact() {
                known_rows += classification.bounds(granule).at_most as usize;
                continue;
            }
            let constants = constants.iter_mut().map(|by_granule| by_granule.get_mut(granule).and_then(Option::take));
            let at = GranuleId { run, granule: granule as u32 };
            self.add_granule(source, at, &classification, constants.collect(), partial)?;
        }
        for totals in partial.totals.iter_mut().filter(|_| only_counts) {
            totals.grow(1);
            totals.add_rows(&partial.groups.ids(&[]), known_rows);
        }
        Ok(())
    }

    fn add_granule(
        &self,
        source: &Source,
        at: GranuleId,
        classification: &Classification,
        constants: Vec<Option<Column>>,
        partial: &mut Partial,
    ) -> Result<()> {
        let mut granule = Granule::new(self.plan, source, at)?;
        let bounds = classification.bounds(at.granule as usize);
        let is_one_group = constants.iter().all(Option::is_some);
        let is_whole = classification.verdict(self.plan.condition.root(), at.granule as usize) == Verdict::Qualified;
        let summary_of = |measure: &Measure| match measure {
            Measure::Count(Input::Column(id)) | Measure::Min(Input::Column(id)) | Measure::Max(Input::Column(id))
                if is_one_group && is_whole && self.plan.request.options.use_skip_indexes =>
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
                None => fetch::values(self.plan, &mut granule, key, &rows),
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
                            None => fetch::values(self.plan, &mut granule, input, &rows)?.into_rows(),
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
