//! A segment as one read sees it: with defaults for the columns that it lacks, and with what the read has learnt of
//! its lexicons. None of that outlives the read.

use std::sync::{Arc, OnceLock};

use grainlog_index::{
    ColumnId, Damage, Leaf, RunIndexes, RunTerms, Section, Summary, SummaryTable, TermIndex, TermMatches,
};

use super::fates::Fates;
use crate::codec::TemplateFindings;
use crate::segment::{GranuleId, Lexicon, RunIndex, Segment};
use crate::{Error, TableSchema};

pub(super) struct Source {
    pub(super) segment: Arc<dyn Segment>,
    schema: Arc<TableSchema>,
    /// For each node of the condition, and then for each lexicon of its column.
    findings: OnceLock<Vec<OnceLock<Vec<Findings>>>>,
    pub(super) fates: Option<Arc<Fates>>,
}

/// What one lexicon says of one leaf.
#[derive(Default)]
pub(super) struct Findings {
    terms: OnceLock<Result<Option<TermMatches>, Damage>>,
    pub(super) templates: TemplateFindings,
}

impl Source {
    pub(super) fn new(segment: Arc<dyn Segment>, schema: Arc<TableSchema>) -> Self {
        Self { segment, schema, findings: OnceLock::new(), fates: None }
    }

    pub(super) fn damaged(&self) -> impl FnOnce(Damage) -> Error {
        |damage| self.segment.damaged(damage)
    }

    pub(super) fn granule_rows(&self, run: u32) -> &[u32] {
        &self.segment.runs()[run as usize].granule_rows
    }

    /// Of one run, or of the whole segment.
    pub(super) fn summary(&self, column: ColumnId, run: Option<u32>) -> Result<Summary<'_>, Damage> {
        let runs = self.segment.runs();
        let (span, rows) =
            run.map_or((runs.len(), self.segment.rows()), |run| (run as usize, runs[run as usize].rows()));
        self.or_default(column, self.segment.run_summaries(column)?).get(span, rows)
    }

    pub(super) fn granule_summaries(&self, column: ColumnId, run: u32) -> Result<SummaryTable<'_>, Damage> {
        Ok(self.or_default(column, self.segment.granule_summaries(column, run)?))
    }

    pub(super) fn granule_summary(&self, column: ColumnId, at: GranuleId) -> Result<Summary<'_>, Damage> {
        let granule = at.granule as usize;
        self.granule_summaries(column, at.run)?.get(granule, self.granule_rows(at.run)[granule])
    }

    fn or_default<'a>(&self, column: ColumnId, table: Option<SummaryTable<'a>>) -> SummaryTable<'a> {
        match (table, self.schema.layout(column)) {
            (Some(table), Ok(layout)) => table.in_domain(layout.domain),
            (_, layout) => SummaryTable::constant(layout.ok().and_then(|layout| layout.default)),
        }
    }

    pub(super) fn findings(&self, node: usize, nodes: usize, lexicon: &Lexicon<'_>) -> &Findings {
        let by_node = self.findings.get_or_init(|| (0..nodes).map(|_| OnceLock::new()).collect());
        &by_node[node].get_or_init(|| (0..lexicon.count).map(|_| Findings::default()).collect())[lexicon.number]
    }
}

/// One run's indexes, for the classifier.
pub(super) struct RunSource<'a> {
    pub(super) source: &'a Source,
    pub(super) run: u32,
    /// How many nodes the condition has.
    pub(super) nodes: usize,
}

impl RunIndexes for RunSource<'_> {
    fn granule_rows(&self) -> &[u32] {
        self.source.granule_rows(self.run)
    }

    fn run_summary(&self, column: ColumnId) -> Result<Summary<'_>, Damage> {
        self.source.summary(column, Some(self.run))
    }

    fn granule_summaries(&self, column: ColumnId) -> Result<SummaryTable<'_>, Damage> {
        self.source.granule_summaries(column, self.run)
    }

    fn set(&self, column: ColumnId) -> Option<Section<'_>> {
        self.source.segment.index(column, self.run, RunIndex::Set)
    }

    fn bloom(&self, column: ColumnId) -> Option<Section<'_>> {
        self.source.segment.index(column, self.run, RunIndex::Bloom)
    }

    fn variables(&self, column: ColumnId) -> Option<Section<'_>> {
        self.source.segment.index(column, self.run, RunIndex::Variables)
    }

    fn terms(&self, node: usize, leaf: &Leaf) -> Result<Option<RunTerms<'_>>, Damage> {
        let segment = &self.source.segment;
        let Some(lexicon @ Lexicon { terms: Some(terms), first_granule, .. }) = segment.lexicon(leaf.column, self.run)
        else {
            return Ok(None);
        };
        let matches =
            self.source.findings(node, self.nodes, &lexicon).terms.get_or_init(|| TermIndex::open(terms)?.search(leaf));
        let matches = matches.as_ref().map_err(|damage| *damage)?.as_ref();
        Ok(matches.map(|matches| RunTerms { matches, first_granule, variables: self.variables(leaf.column) }))
    }
}
