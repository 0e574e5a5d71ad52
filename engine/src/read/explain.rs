//! What the indexes would do for a request, with no column data read.

use grainlog_index::{
    ColumnId, Damage, Leaf, Node, RowBounds, RunIndexes, RunTerms, Section, Summary, SummaryTable, Verdict,
};
use grainlog_types::Block;

use super::plan::Plan;
use super::run_indexes::RunSource;
use super::source::Source;
use super::top_k;
use crate::Result;
use crate::segment::{Lexicon, RunIndex};

/// A kind of index, the cheapest first.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum IndexUsed {
    /// Each granule's least and greatest value.
    MinMax,
    /// Each granule's distinct values, or all values of a rare key.
    Set,
    /// A Bloom filter of each granule's values.
    Bloom,
    /// The words of each granule's text.
    Token,
}

/// One index of one column, applied on top of the steps before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct IndexStep {
    /// The column that is tested.
    pub column: ColumnId,
    /// Which of its indexes.
    pub index: IndexUsed,
    /// The granules that may still match.
    pub granules_left: u64,
}

/// How the indexes narrow a read down.
#[derive(Debug, Default)]
pub struct Explanation {
    /// All of the table's.
    pub granules_total: u64,
    /// Empty when `use_skip_indexes` is off.
    pub steps: Vec<IndexStep>,
    /// After the last step, those in which every row matches.
    pub granules_qualified: u64,
    /// After the last step, those whose rows must be tested.
    pub granules_ambivalent: u64,
    /// The rows of both.
    pub rows_left: u64,
    /// The parts, and the chunks of rows in memory, that they lie in.
    pub parts_left: u64,
    /// One row of the first sort key, if the indexes guarantee K rows at it or better, and how many of the granules
    /// that may match can reach it.
    pub kth_min: Option<(Block, u64)>,
}

pub(super) fn explain(plan: Plan) -> Result<Explanation> {
    let mut explanation =
        Explanation { granules_total: plan.progress.counts().granules_total, ..Explanation::default() };
    let (runs, mut allowed) = (runs(&plan)?, Vec::new());
    for (column, index) in indexes_of(&plan, &runs) {
        allowed.push((column, index));
        let mut granules_left = explanation.granules_total;
        for &(source, run) in &runs {
            plan.progress.check_cancelled()?;
            let limited = Limited { run: RunSource { source, run }, allowed: &allowed };
            let classification = plan.condition.classify(&limited).map_err(source.damaged())?;
            granules_left -= u64::from(classification.count(plan.condition.root(), Verdict::Disqualified));
        }
        explanation.steps.push(IndexStep { column, index, granules_left });
    }
    for of_source in runs.chunk_by(|a, b| std::ptr::eq(a.0, b.0)) {
        let before = explanation.rows_left;
        for &(source, run) in of_source {
            let (classification, granules) = (plan.classify(source, run)?, source.granule_rows(run).iter().enumerate());
            let left = granules.filter(|(granule, _)| classification.bounds(*granule).at_most > 0);
            explanation.rows_left += left.map(|(_, rows)| u64::from(*rows)).sum::<u64>();
        }
        explanation.parts_left += u64::from(explanation.rows_left > before);
    }
    let counts = plan.progress.counts();
    (explanation.granules_qualified, explanation.granules_ambivalent) =
        (counts.granules_qualified, counts.granules_ambivalent);
    if !plan.request.order.is_empty() && plan.request.limit.is_some_and(|limit| limit > 0) {
        explanation.kth_min = top_k::kth_min(plan)?;
    }
    Ok(explanation)
}

fn runs(plan: &Plan) -> Result<Vec<(&Source, u32)>> {
    let mut runs = Vec::new();
    for source in &plan.sources {
        runs.extend((0..source.runs()?.len() as u32).map(|run| (source, run)));
    }
    Ok(runs)
}

/// The indexes that the table has and the condition can use, cheapest first.
fn indexes_of(plan: &Plan, runs: &[(&Source, u32)]) -> Vec<(ColumnId, IndexUsed)> {
    let leaves =
        || plan.condition.nodes().iter().filter_map(|node| if let Node::Leaf(leaf) = node { Some(leaf) } else { None });
    // Damage is left for the classification to report.
    let exists = |column, kind| {
        runs.iter().any(|&(source, run)| match kind {
            Some(RunIndex::Set) if matches!(source.value_list(column, run), Ok(Some(_))) => true,
            Some(kind) => matches!(source.index(column, run, kind), Ok(Some(_))),
            None => matches!(source.lexicon(column, run), Ok(Some(Lexicon { terms: Some(_), .. }))),
        })
    };
    let mut indexes = Vec::new();
    for index in [IndexUsed::MinMax, IndexUsed::Set, IndexUsed::Bloom, IndexUsed::Token] {
        for leaf in leaves().filter(|_| plan.request.options.use_skip_indexes) {
            let is_used = || match index {
                IndexUsed::MinMax => true,
                IndexUsed::Set => exists(leaf.column, Some(RunIndex::Set)),
                IndexUsed::Bloom => leaf.can_use_bloom() && exists(leaf.column, Some(RunIndex::Bloom)),
                IndexUsed::Token => leaf.can_use_tokens() && exists(leaf.column, None),
            };
            if !indexes.contains(&(leaf.column, index)) && is_used() {
                indexes.push((leaf.column, index));
            }
        }
    }
    indexes
}

/// A run with only some of its indexes.
struct Limited<'a> {
    run: RunSource<'a>,
    allowed: &'a [(ColumnId, IndexUsed)],
}

impl Limited<'_> {
    fn allows(&self, column: ColumnId, index: IndexUsed) -> bool {
        self.allowed.contains(&(column, index))
    }
}

impl RunIndexes for Limited<'_> {
    fn granule_rows(&self) -> &[u32] {
        self.run.granule_rows()
    }

    fn run_summary(&self, column: ColumnId) -> Result<Option<Summary<'_>>, Damage> {
        Ok(self.run.run_summary(column)?.filter(|_| self.allows(column, IndexUsed::MinMax)))
    }

    fn granule_summaries(&self, column: ColumnId) -> Result<SummaryTable<'_>, Damage> {
        self.run.granule_summaries(column)
    }

    fn by_listed_values(&self, node: usize, leaf: &Leaf) -> Result<Option<Vec<RowBounds>>, Damage> {
        if self.allows(leaf.column, IndexUsed::Set) { self.run.by_listed_values(node, leaf) } else { Ok(None) }
    }

    fn set(&self, column: ColumnId) -> Result<Option<Section<'_>>, Damage> {
        Ok(self.run.set(column)?.filter(|_| self.allows(column, IndexUsed::Set)))
    }

    fn bloom(&self, leaf: &Leaf) -> Result<Option<Section<'_>>, Damage> {
        Ok(self.run.bloom(leaf)?.filter(|_| self.allows(leaf.column, IndexUsed::Bloom)))
    }

    fn variables(&self, column: ColumnId) -> Result<Option<Section<'_>>, Damage> {
        Ok(self.run.variables(column)?.filter(|_| self.allows(column, IndexUsed::Token)))
    }

    fn terms(&self, node: usize, leaf: &Leaf) -> Result<Option<RunTerms<'_>>, Damage> {
        if self.allows(leaf.column, IndexUsed::Token) { self.run.terms(node, leaf) } else { Ok(None) }
    }
}
