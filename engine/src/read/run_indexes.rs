//! One run's indexes, for the classifier.

use grainlog_index::{
    ColumnId, Damage, Leaf, Overlap, RowBounds, RunIndexes, RunTerms, Scalar, Section, Summary, SummaryTable, TermIndex,
};

use super::leaf_filter::LeafFilter;
use super::source::Source;
use crate::codec::postings::Postings;
use crate::page::PageValues;
use crate::segment::{GranuleId, Lexicon, RunIndex, ValueList};

/// Testing more templates than this may cost more than reading the pages does.
const MAX_TEMPLATES_TO_COMPARE: usize = 4096;

pub(super) struct RunSource<'a> {
    pub(super) source: &'a Source,
    pub(super) run: u32,
}

/// Drops the runs in which no row can pass the leaf, going by one table of their summaries.
pub(super) fn retain_by_summaries(source: &Source, leaf: &Leaf, runs: &mut Vec<u32>) -> Result<(), Damage> {
    let Some(table) = source.run_summaries(leaf.column)? else { return Ok(()) };
    try_retain(runs, |run| Ok(leaf.bound_by_summary(&table.get(run as usize, source.run(run).rows())?).at_most > 0))
}

/// Likewise by the term index, if all runs share one. With several, a search might never have reached the others.
pub(super) fn retain_by_terms(source: &Source, node: usize, leaf: &Leaf, runs: &mut Vec<u32>) -> Result<(), Damage> {
    let Some(&first) = runs.first() else { return Ok(()) };
    let has_bloom = leaf.can_use_bloom() && RunSource { source, run: first }.bloom(leaf)?.is_some();
    if has_bloom || source.lexicon(leaf.column, first)?.is_none_or(|lexicon| lexicon.count > 1) {
        return Ok(());
    }
    try_retain(runs, |run| {
        let indexes = RunSource { source, run };
        let Some(terms) = indexes.terms(node, leaf)? else { return Ok(true) };
        let granules = terms.first_granule..terms.first_granule + source.granule_rows(run).len();
        Ok(!leaf.is_ruled_out_by(terms.matches, granules))
    })
}

fn try_retain(runs: &mut Vec<u32>, keeps: impl Fn(u32) -> Result<bool, Damage>) -> Result<(), Damage> {
    let mut outcome = Ok(());
    runs.retain(|&run| keeps(run).map_err(|damage| outcome = Err(damage)).unwrap_or(true));
    outcome
}

impl RunSource<'_> {
    /// Tests every value of a rare key, so each granule's count is exact.
    fn count_rare(
        &self,
        filter: &LeafFilter<'_>,
        (rows, values): (Postings<'_>, PageValues<'_>),
        bloom: Option<Section<'_>>,
    ) -> Result<Vec<RowBounds>, Damage> {
        let (leaf, run) = (filter.leaf, self.source.run(self.run));
        let default_passes = leaf.passes(filter.layout.default);
        let settled = bloom.map(|bloom| leaf.on_filtered_values(bloom)).transpose()?.flatten();
        let mut passing = Vec::from_iter(0..if settled == Some(false) { 0 } else { rows.len() as u32 });
        if settled.is_none() {
            filter.retain(&values, &mut passing)?;
        }
        let needs_rows = passing.len() != if default_passes { rows.len() } else { 0 };
        let held = if needs_rows { rows.within(0..run.rows() as usize)?.1 } else { Vec::new() };
        let mut first_value = 0;
        let count = |span: std::ops::Range<usize>| {
            let end = held.partition_point(|&row| (row as usize) < span.end) as u32;
            let values = std::mem::replace(&mut first_value, end)..end;
            let passed =
                passing.partition_point(|&at| at < values.end) - passing.partition_point(|&at| at < values.start);
            RowBounds::exactly((passed + if default_passes { span.len() - values.len() } else { 0 }) as u32)
        };
        Ok(run.granules().map(count).collect())
    }

    /// As a set index does, from the granules in which the passing and the failing combinations are.
    fn bound_combinations(
        &self,
        filter: &LeafFilter<'_>,
        values: &PageValues<'_>,
        granules: &[[u8; 8]],
    ) -> Result<Vec<RowBounds>, Damage> {
        let mut passing = Vec::from_iter(0..granules.len() as u32);
        filter.retain(values, &mut passing)?;
        let (mut some_pass, mut some_fail, mut passing) = (0, 0, passing.into_iter().peekable());
        for (mask, combination) in granules.iter().zip(0..) {
            let passes = passing.next_if_eq(&combination).is_some();
            *(if passes { &mut some_pass } else { &mut some_fail }) |= u64::from_le_bytes(*mask);
        }
        let bound =
            |(granule, &rows)| RowBounds::of_set(some_pass >> granule & 1 == 1, some_fail >> granule & 1 == 1, rows);
        Ok(self.granule_rows().iter().enumerate().map(bound).collect())
    }
}

impl RunIndexes for RunSource<'_> {
    fn granule_rows(&self) -> &[u32] {
        self.source.granule_rows(self.run)
    }

    fn run_summary(&self, column: ColumnId) -> Result<Option<Summary<'_>>, Damage> {
        self.source.stored_summary(column, Some(self.run))
    }

    fn granule_summaries(&self, column: ColumnId) -> Result<SummaryTable<'_>, Damage> {
        self.source.granule_summaries(column, self.run)
    }

    fn by_listed_values(&self, node: usize, leaf: &Leaf) -> Result<Option<Vec<RowBounds>>, Damage> {
        let Some(list) = self.source.value_list(leaf.column, self.run)? else { return Ok(None) };
        let (source, layout) = (self.source, self.source.layout(leaf.column)?);
        let filter = LeafFilter { source, run: self.run, node, leaf, layout };
        match list {
            ValueList::Rare { rows, values, filter: bloom } => self.count_rare(&filter, (rows, values), bloom),
            ValueList::Combinations { values, granules } => self.bound_combinations(&filter, &values, granules),
        }
        .map(Some)
    }

    fn set(&self, column: ColumnId) -> Result<Option<Section<'_>>, Damage> {
        self.source.index(column, self.run, RunIndex::Set)
    }

    fn bloom(&self, leaf: &Leaf) -> Result<Option<Section<'_>>, Damage> {
        let kind = if leaf.tests_map_values() { RunIndex::MapValues } else { RunIndex::Bloom };
        self.source.index(leaf.column, self.run, kind)
    }

    fn variables(&self, column: ColumnId) -> Result<Option<Section<'_>>, Damage> {
        self.source.index(column, self.run, RunIndex::Variables)
    }

    fn terms(&self, node: usize, leaf: &Leaf) -> Result<Option<RunTerms<'_>>, Damage> {
        let Some(lexicon @ Lexicon { terms: Some(terms), first_granule, .. }) =
            self.source.lexicon(leaf.column, self.run)?
        else {
            return Ok(None);
        };
        let matches = self.source.findings(node, &lexicon).terms.get_or_init(|| TermIndex::open(terms)?.search(leaf));
        let Some(matches) = matches.as_ref().map_err(|damage| *damage)? else { return Ok(None) };
        Ok(Some(RunTerms { matches, first_granule, variables: self.variables(leaf.column)? }))
    }

    fn overlaps(&self, node: usize, leaves: &[(usize, &Leaf)], granule: usize) -> Result<Option<&[Overlap]>, Damage> {
        let (source, column) = (self.source, leaves[0].1.column);
        let Some(lexicon) = source.lexicon(column, self.run)? else { return Ok(None) };
        // Only a page tells whether its run is stored as templates, or as plain text that they do not cover.
        let page = source.page(column, source.layout(column)?, GranuleId { run: self.run, granule: granule as u32 })?;
        let page = match &page.values {
            PageValues::Text(_, page) if page.is_templated() && page.templates().len() <= MAX_TEMPLATES_TO_COMPARE => {
                page
            }
            _ => return Ok(None),
        };
        let overlaps = source.findings(node, &lexicon).overlaps.get_or_init(|| {
            let mut overlaps = vec![Overlap::default(); page.templates().len() + 2];
            for (&(child, leaf), test) in leaves.iter().zip(0..) {
                // NULL and a sparse page's default have no template.
                let others = [None, Some(Scalar::Bytes(b""))].map(|value| Some(leaf.passes(value)));
                let of_templates = source.findings(child, &lexicon).templates.on_each(leaf, page.templates())?;
                for (overlap, passes) in overlaps.iter_mut().zip(of_templates.chain(others)) {
                    overlap.surely |= u64::from(passes == Some(true)) << test;
                    overlap.possibly |= u64::from(passes != Some(false)) << test;
                }
            }
            overlaps.sort_unstable();
            overlaps.dedup();
            Ok(overlaps)
        });
        overlaps.as_deref().map(Some).map_err(|damage| *damage)
    }
}
