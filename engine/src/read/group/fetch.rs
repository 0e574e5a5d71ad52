//! An input's values for one granule, with as few of them spelled out as its summary and its page allow.

use std::borrow::Cow;

use grainlog_index::{ColumnId, Damage, Domain, Scalar, Summary};

use super::stretches::evaluate_by_stretches;
use super::values::{Codes, Values};
use super::{Computed, Input};
use crate::codec::Templates;
use crate::column::{Coded, Column, ColumnLayout, NULL};
use crate::page::{List, Numbered};
use crate::read::by_template::{Lookup, TemplateResults};
use crate::read::filter::Granule;
use crate::read::plan::{Plan, empty_columns};
use crate::read::source::Source;
use crate::{Error, Result, vector};

const UNSET: u32 = u32::MAX;
/// Up to this many numbers are each counted by a pass of vectors.
const FEW_NUMBERS: usize = 8;

/// For each granule of a run, the input's value if its summary proves that it has only one. It may be empty.
pub(super) fn constants(plan: &Plan, source: &Source, run: u32, input: &Input) -> Result<Vec<Option<Column>>> {
    let (id, computed) = match input {
        _ if !plan.request.options.use_skip_indexes || input.ty(plan)?.is_nested() => return Ok(Vec::new()),
        Input::Column(id) => (*id, None),
        Input::Computed(computed) => match *computed.columns() {
            [id] if plan.schema.layout(id)?.domain != Domain::Bytes
                && let Some(words) = computed.monotonic_words() =>
            {
                (id, Some((computed, words)))
            }
            _ => return Ok(Vec::new()),
        },
    };
    let table = source.granule_summaries(id, run).map_err(source.damaged())?;
    let summaries = source.granule_rows(run).iter().enumerate().map(|(granule, &rows)| table.get(granule, rows));
    let is_ordered = |end: &Option<Scalar<'_>>| match (end, &computed) {
        (Some(Scalar::Word(word)), Some((_, words))) => words.contains(word),
        _ => true,
    };
    let ends: Vec<_> = summaries
        .map(|summary| Ok(ends(summary?).filter(|ends| ends.iter().all(is_ordered))))
        .collect::<Result<_, _>>()
        .map_err(source.damaged())?;
    let mut all = Column::new(plan.schema.layout(id)?.domain);
    ends.iter().flatten().flatten().for_each(|&end| all.push(end));
    if let Some((computed, _)) = computed {
        all = evaluate(plan, &**computed, &[id], vec![all], 2 * ends.iter().flatten().count())?;
    }
    let mut firsts = (0..).step_by(2);
    let constant = |ends: &Option<_>| {
        let first = ends.and_then(|_: [_; 2]| firsts.next())?;
        (all.get(first) == all.get(first + 1)).then(|| all.take(&[first as u32]))
    };
    Ok(ends.iter().map(constant).collect())
}

/// Two values between which every row lies, unless NULLs or NaNs are among other values.
pub(super) fn ends(summary: Summary<'_>) -> Option<[Option<Scalar<'_>>; 2]> {
    match summary.range {
        Some((min, max)) if summary.rows_in_range() == summary.rows => Some([Some(min), Some(max)]),
        _ => (summary.nulls == summary.rows).then_some([None; 2]),
    }
}

/// One input of one granule, before anything is computed from it.
pub(super) enum Fetched<'a> {
    /// Of an input that has one column.
    Numbered(Numbered<'a>),
    Values(Values<'static>),
}

/// What one thread has made of the values in one lexicon's list. So each is rebuilt, computed from and hashed once,
/// however many pages have it.
#[derive(Default)]
pub(super) struct Memo {
    /// The lexicon's [`crate::codec::Templates::identity`].
    list: Option<usize>,
    /// By position in the list.
    ids: Vec<u32>,
    /// For a measure, whose ids are positions here.
    results: Option<Column>,
    /// For a key that goes by shape, whose ids these are.
    shapes: TemplateResults,
}

/// An input, and the granule to read it from.
pub(super) struct Reading<'r, 'a> {
    pub(super) plan: &'r Plan,
    pub(super) granule: &'r mut Granule<'a>,
    pub(super) input: &'r Input,
}

impl<'a> Reading<'_, 'a> {
    fn columns(&self) -> &[ColumnId] {
        match self.input {
            Input::Column(id) => std::slice::from_ref(id),
            Input::Computed(computed) => computed.columns(),
        }
    }

    fn compute(&self, column: Column) -> Result<Column> {
        compute(self.plan, self.input, column)
    }

    pub(super) fn fetch(&mut self, rows: &[u32], may_number: bool) -> Result<Fetched<'a>> {
        let id = match (self.input, self.columns()) {
            (Input::Computed(computed), [] | [_, _, ..]) => return self.row_by_row(&**computed, rows),
            (_, columns) => columns[0],
        };
        let layout = self.plan.schema.layout(id)?;
        let fetched = self.granule.with_page(id, layout, |page| {
            if let Some(numbered) = may_number.then(|| page.numbered(rows)).flatten() {
                return Ok(Fetched::Numbered(numbered));
            }
            let (mut column, mut coded) = (Column::new(layout.domain), Coded::default());
            if layout.domain != Domain::Bytes {
                return page.read(rows, &mut column).map(|()| Fetched::Values(Values::new(column, Codes::Rows)));
            }
            page.read_coded(rows, &mut coded)?;
            let null_code = coded.next_code();
            column.strings = coded.values;
            if coded.codes.contains(&NULL) {
                coded.codes.iter_mut().for_each(|code| *code = null_code.min(*code));
                column.push(None);
            }
            Ok(Fetched::Values(Values::new(column, Codes::Listed(coded.codes))))
        })?;
        let (Values { column, codes }, computed) = match (fetched, self.input) {
            (Fetched::Values(values), Input::Computed(computed)) => (values, computed),
            (fetched, _) => return Ok(fetched),
        };
        Ok(Fetched::Values(match codes {
            Codes::Rows
                if column.is_plain_words()
                    && let Some(words) = computed.monotonic_words() =>
            {
                evaluate_by_stretches(&column, &words, |column| self.compute(column))?
            }
            codes => Values::new(self.compute(column.into_owned())?, codes),
        }))
    }

    fn row_by_row(&mut self, computed: &dyn Computed, rows: &[u32]) -> Result<Fetched<'a>> {
        let layouts = self.plan.schema.layouts(computed.columns())?;
        let mut columns = empty_columns(&layouts);
        self.granule.read(&layouts, rows, &mut columns)?;
        let column = evaluate(self.plan, computed, computed.columns(), columns, rows.len())?;
        Ok(Fetched::Values(Values::new(column, Codes::Rows)))
    }

    /// The values for a measure.
    pub(super) fn values<'m>(&mut self, rows: &[u32], memo: &'m mut Memo) -> Result<Values<'m>> {
        // To look a word up in a list of its own would take longer than reading it.
        let is_plain = matches!(*self.input, Input::Column(id) if self.plan.schema.layout(id)?.domain != Domain::Bytes);
        let numbered = match self.fetch(rows, !is_plain)? {
            Fetched::Values(values) => return Ok(values),
            Fetched::Numbered(numbered) => numbered,
        };
        memo.open(&numbered.list);
        let domain = ColumnLayout::of(self.input.ty(self.plan)?).domain;
        let results = memo.results.get_or_insert_with(|| Column::new(domain));
        let codes = self.look_up(&numbered, &numbered.numbers, &mut memo.ids, |values| {
            results.append(values);
            Vec::from_iter((results.len() - values.len()) as u32..results.len() as u32)
        })?;
        Ok(Values { column: Cow::Borrowed(results), codes: Codes::Listed(codes) })
    }

    /// The ids of a key for some of a page's numbers. `identify` gives those of values that the memo has not met.
    pub(super) fn ids(
        &self,
        (numbered, numbers): (&Numbered<'_>, &[u32]),
        memo: &mut Memo,
        identify: impl FnOnce(&Column) -> Vec<u32>,
    ) -> Result<Vec<u32>> {
        memo.open(&numbered.list);
        self.look_up(numbered, numbers, &mut memo.ids, identify)
    }

    /// The ids of a key that goes by shape, or else `None`.
    pub(super) fn ids_by_shape(
        &mut self,
        rows: &[u32],
        memo: &mut Memo,
        identify: impl FnOnce(&Column) -> Vec<u32>,
    ) -> Result<Option<Vec<u32>>> {
        let (plan, Input::Computed(computed)) = (self.plan, self.input) else { return Ok(None) };
        let (&[id], true) = (computed.columns(), computed.goes_by_shape() && plan.request.options.use_skip_indexes)
        else {
            return Ok(None);
        };
        let compute = |examples: Column| {
            let count = examples.len();
            Ok(identify(&evaluate(plan, &**computed, &[id], vec![examples], count)?))
        };
        let lookup = self.granule.with_page(id, plan.schema.layout(id)?, |page| {
            Lookup::new(page, rows, |templates| Some(memo.open_shapes(templates)))
        })?;
        lookup.finish(compute).map(Some)
    }

    fn look_up(
        &self,
        numbered: &Numbered<'_>,
        numbers: &[u32],
        known: &mut [u32],
        identify: impl FnOnce(&Column) -> Vec<u32>,
    ) -> Result<Vec<u32>> {
        let damaged = || self.granule.source().damaged();
        let mut new = Vec::new();
        if let List::Words(_) = numbered.list {
            // Nothing is known of a page's own list, and nearly all of it is used.
            let mut is_used = vec![false; known.len()];
            numbers.iter().for_each(|&number| is_used[(number as usize).min(known.len() - 1)] = true);
            new = vector::numbers_below(known.len());
            vector::retain(&mut new, &is_used, |is_used| is_used);
        } else {
            let ids: Vec<_> =
                numbers.iter().map(|&number| known.get(number as usize).copied().unwrap_or(UNSET)).collect();
            if !ids.contains(&UNSET) {
                return Ok(ids);
            }
            for &number in numbers {
                let slot = known.get_mut(number as usize).ok_or(Damage::OUT_OF_BOUNDS).map_err(damaged())?;
                if *slot == UNSET {
                    *slot = 0;
                    new.push(number);
                }
            }
        }
        let mut values = Column::new(self.plan.schema.layout(self.columns()[0])?.domain);
        numbered.read(&new, &mut values).map_err(damaged())?;
        new.iter().zip(identify(&self.compute(values)?)).for_each(|(&number, id)| known[number as usize] = id);
        Ok(numbers.iter().map(|&number| known[(number as usize).min(known.len() - 1)]).collect())
    }

    /// The positions among `rows` of those in which the input is not NULL.
    pub(super) fn present(&mut self, rows: &[u32], memo: &mut Memo) -> Result<Vec<u32>> {
        let &Input::Column(id) = self.input else { return Ok(self.values(rows, memo)?.present_rows()) };
        let layout = self.plan.schema.layout(id)?;
        self.granule.with_page(id, layout, |page| page.present(rows, layout.domain))
    }
}

impl Memo {
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.ids[..])
            + self.shapes.bytes()
            + self.results.as_ref().map_or(0, |results| results.bytes_in(0..results.len()))
    }

    fn open_shapes(&mut self, templates: &Templates<'_>) -> &TemplateResults {
        if self.list.replace(templates.identity()) != Some(templates.identity()) {
            self.shapes = TemplateResults::new(templates);
        }
        &self.shapes
    }

    fn open(&mut self, list: &List<'_>) {
        let identity = if let List::Templates(templates) = list { Some(templates.identity()) } else { None };
        if identity.is_none() || identity != self.list {
            (self.list, self.results) = (identity, None);
            self.ids.clear();
            self.ids.resize(list.len() + 1, UNSET);
        }
    }
}

/// The distinct numbers and how many rows have each. `None` if the list is too long for that to save any work.
pub(super) fn tally(Numbered { numbers, list, .. }: &Numbered<'_>) -> Option<(Vec<u32>, Vec<u32>)> {
    let mut counts = vec![0; Some(list.len() + 1).filter(|&all| 2 * all <= numbers.len())?];
    if counts.len() <= FEW_NUMBERS {
        vector::widely(
            #[inline(always)]
            || {
                for (count, wanted) in counts.iter_mut().zip(0..) {
                    *count =
                        numbers.iter().fold(0u32, |count, &number| count.wrapping_add(u32::from(number == wanted)));
                }
            },
        );
    } else {
        numbers.iter().for_each(|&number| counts.get_mut(number as usize).into_iter().for_each(|count| *count += 1));
    }
    // A number past the list is left for the look-up to report.
    let is_whole = counts.iter().sum::<u32>() as usize == numbers.len();
    is_whole.then(|| (0..).zip(counts).filter(|&(_, count)| count > 0).unzip())
}

/// From values of the input's only column.
pub(super) fn compute(plan: &Plan, input: &Input, column: Column) -> Result<Column> {
    let Input::Computed(computed) = input else { return Ok(column) };
    let rows = column.len();
    evaluate(plan, &**computed, computed.columns(), vec![column], rows)
}

fn evaluate(
    plan: &Plan,
    computed: &dyn Computed,
    ids: &[ColumnId],
    columns: Vec<Column>,
    rows: usize,
) -> Result<Column> {
    let result = computed.evaluate(&plan.to_block(ids, columns, rows)?).map_err(Error::Condition)?;
    if result.len() != rows {
        return Err(Error::Invalid("An expression gave the wrong number of rows".into()));
    }
    Column::from_arrow(&result, computed.result_type())
}
