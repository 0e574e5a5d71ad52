//! The one classifier: from the indexes of a run of granules to a verdict on each.

use std::ops::Range;

use crate::overlap::{MAX_TESTS, Overlap, exact_count};
use crate::skip::{probe_bloom, probe_set};
use crate::{
    ColumnId, Condition, Damage, Leaf, Node, RowBounds, RunTerms, Section, Summary, SummaryTable, TermIndex,
    TermMatches, Verdict,
};

/// A run's granules fit the bits of one word, so one probe of a set or a bloom filter answers for all of them.
pub const MAX_RUN_GRANULES: usize = 64;

/// The indexes of one run. Each is asked for only while some granule is still in doubt.
pub trait RunIndexes {
    /// How many rows each granule has.
    fn granule_rows(&self) -> &[u32];

    /// The column's minmax summary for the whole run. A column without one is never classified.
    fn run_summary(&self, column: ColumnId) -> Result<Option<Summary<'_>>, Damage>;

    /// The column's minmax summary for each granule.
    fn granule_summaries(&self, column: ColumnId) -> Result<SummaryTable<'_>, Damage>;

    /// The leaf's own bounds, if the run has so few values of its column that all can be tested.
    fn by_listed_values(&self, node: usize, leaf: &Leaf) -> Result<Option<Vec<RowBounds>>, Damage>;

    /// The column's set index, if the run has one.
    fn set(&self, column: ColumnId) -> Result<Option<Section<'_>>, Damage>;

    /// The bloom filter of what the leaf tests, if the run has one.
    fn bloom(&self, leaf: &Leaf) -> Result<Option<Section<'_>>, Damage>;

    /// The token index's filter of variables, if the run was cut into templates and variables.
    fn variables(&self, column: ColumnId) -> Result<Option<Section<'_>>, Damage>;

    /// `node` is the leaf's id, under which to keep its matches: many runs share one term index.
    fn terms(&self, node: usize, leaf: &Leaf) -> Result<Option<RunTerms<'_>>, Damage>;

    /// Every way in which a value of the run may pass these leaves of one column, if its templates readily tell.
    /// They are the children of `node`, and `granule` is one that would otherwise be read.
    fn overlaps(
        &self,
        _node: usize,
        _leaves: &[(usize, &Leaf)],
        _granule: usize,
    ) -> Result<Option<&[Overlap]>, Damage> {
        Ok(None)
    }
}

/// The verdicts on one run's granules, for the whole condition and for each node of it.
pub struct Classification {
    bounds: Vec<RowBounds>,
    nodes: Vec<Settled>,
}

/// One bit for each granule.
#[derive(Clone, Copy, Default)]
struct Settled {
    disqualified: u64,
    qualified: u64,
}

impl Classification {
    /// How many rows of a granule can match the whole condition.
    pub fn bounds(&self, granule: usize) -> RowBounds {
        self.bounds[granule]
    }

    /// How many granules have this verdict.
    pub fn count(&self, node: usize, verdict: Verdict) -> u32 {
        let Settled { disqualified, qualified } = self.nodes[node];
        match verdict {
            Verdict::Disqualified => disqualified.count_ones(),
            Verdict::Qualified => qualified.count_ones(),
            Verdict::Ambivalent => self.bounds.len() as u32 - (disqualified | qualified).count_ones(),
        }
    }

    /// The verdict on one granule under one node. A node that the classifier never needed is ambivalent.
    #[inline]
    pub fn verdict(&self, node: usize, granule: usize) -> Verdict {
        let Settled { disqualified, qualified } = self.nodes[node];
        match (disqualified >> granule & 1, qualified >> granule & 1) {
            (1, _) => Verdict::Disqualified,
            (_, 1) => Verdict::Qualified,
            _ => Verdict::Ambivalent,
        }
    }
}

impl Condition {
    /// Bounds a span of any size, such as a whole part, from its minmax summaries alone.
    pub fn bound_span<'a>(
        &self,
        rows: u32,
        summary: &dyn Fn(ColumnId) -> Result<Option<Summary<'a>>, Damage>,
    ) -> Result<RowBounds, Damage> {
        let bound = |leaf: &Leaf| Ok(summary(leaf.column)?.map(|summary| leaf.bound_by_summary(&summary)));
        Ok(self.combine(&[rows], None, &|_, leaf| Ok(vec![bound(leaf)?.unwrap_or(RowBounds::unknown(rows))]))?.bounds
            [0])
    }

    /// Keeps the spans, such as a part's runs, that may hold a match. `retain` does so for one leaf, given its node.
    pub fn retain_possible(&self, spans: &mut Vec<u32>, retain: &RetainSpans<'_>) -> Result<(), Damage> {
        self.retain_possible_under(self.root(), spans, retain)
    }

    fn retain_possible_under(&self, node: usize, spans: &mut Vec<u32>, retain: &RetainSpans<'_>) -> Result<(), Damage> {
        match &self.nodes()[node] {
            _ if spans.is_empty() => {}
            Node::Leaf(leaf) => retain(node, leaf, spans)?,
            Node::Opaque { .. } => {}
            Node::And(children) => {
                children.iter().try_for_each(|&child| self.retain_possible_under(child, spans, retain))?;
            }
            Node::Or(children) => {
                let mut ruled_out = spans.clone();
                for &child in children {
                    let mut possible = ruled_out.clone();
                    self.retain_possible_under(child, &mut possible, retain)?;
                    ruled_out.retain(|span| possible.binary_search(span).is_err());
                }
                spans.retain(|span| ruled_out.binary_search(span).is_err());
            }
        }
        Ok(())
    }

    /// Bounds each granule of a run, asking each index only while some granule is in doubt.
    pub fn classify(&self, run: &dyn RunIndexes) -> Result<Classification, Damage> {
        self.combine(run.granule_rows(), self.wants_counts.then_some(run), &|node, leaf| leaf.bound_granules(node, run))
    }

    /// What is known with no index: only a constant condition settles anything.
    pub fn classify_blind(&self, granule_rows: &[u32]) -> Result<Classification, Damage> {
        self.combine(granule_rows, None, &|_, _| Ok(each(granule_rows, RowBounds::unknown)))
    }

    /// With `run`, it also asks how leaves overlap.
    fn combine(
        &self,
        rows: &[u32],
        run: Option<&dyn RunIndexes>,
        bound_leaf: &BoundLeaf<'_>,
    ) -> Result<Classification, Damage> {
        let mut nodes = vec![Settled::default(); self.nodes().len()];
        let bounds = self.bound_node(self.root(), (rows, run), bound_leaf, &mut nodes)?;
        Ok(Classification { bounds, nodes })
    }

    fn bound_node(
        &self,
        node: usize,
        (rows, run): (&[u32], Option<&dyn RunIndexes>),
        bound_leaf: &BoundLeaf<'_>,
        settled: &mut [Settled],
    ) -> Result<Vec<RowBounds>, Damage> {
        let bounds = match &self.nodes()[node] {
            Node::Leaf(leaf) => bound_leaf(node, leaf)?,
            Node::Opaque { .. } => each(rows, RowBounds::unknown),
            junction @ (Node::And(children) | Node::Or(children)) => {
                let is_and = matches!(junction, Node::And(_));
                let final_verdict = if is_and { Verdict::Disqualified } else { Verdict::Qualified };
                let mut bounds = each(rows, |rows| RowBounds::exactly(if is_and { rows } else { 0 }));
                let mut of_children = Vec::new();
                for &child in children {
                    if bounds.iter().zip(rows).all(|(bounds, &rows)| bounds.verdict(rows) == final_verdict) {
                        break;
                    }
                    let others = self.bound_node(child, (rows, run), bound_leaf, settled)?;
                    for ((bounds, &other), &rows) in bounds.iter_mut().zip(&others).zip(rows) {
                        *bounds = if is_and { bounds.and(other, rows) } else { bounds.or(other, rows) };
                    }
                    of_children.extend(run.map(|_| others));
                }
                if let Some(run) = run.filter(|_| of_children.len() == children.len()) {
                    self.count_by_overlaps((node, children, is_and), run, &of_children, &mut bounds)?;
                }
                bounds
            }
        };
        for (granule, (bounds, &rows)) in bounds.iter().zip(rows).enumerate() {
            let verdict = bounds.verdict(rows);
            settled[node].disqualified |= u64::from(verdict == Verdict::Disqualified) << granule;
            settled[node].qualified |= u64::from(verdict == Verdict::Qualified) << granule;
        }
        Ok(bounds)
    }

    /// Settles the counts of an AND or an OR whose children all search one text.
    fn count_by_overlaps(
        &self,
        (node, children, is_and): (usize, &[usize], bool),
        run: &dyn RunIndexes,
        of_children: &[Vec<RowBounds>],
        bounds: &mut [RowBounds],
    ) -> Result<(), Damage> {
        let may_gain = |at: &usize| !bounds[*at].is_exact() && of_children.iter().all(|child| child[*at].is_exact());
        let Some(first) = (0..bounds.len()).find(may_gain) else { return Ok(()) };
        let leaf =
            |&child: &usize| if let Node::Leaf(leaf) = &self.nodes()[child] { Some((child, &**leaf)) } else { None };
        let Some(leaves) = children.iter().map(leaf).collect::<Option<Vec<_>>>() else { return Ok(()) };
        if leaves.len() > MAX_TESTS || leaves.iter().any(|(_, leaf)| leaf.column != leaves[0].1.column) {
            return Ok(());
        }
        let Some(overlaps) = run.overlaps(node, &leaves, first)? else { return Ok(()) };
        let mut of_each = Vec::with_capacity(leaves.len());
        for (granule, bounds) in bounds.iter_mut().enumerate().filter(|(_, bounds)| !bounds.is_exact()) {
            of_each.clear();
            of_each.extend(of_children.iter().map(|child| child[granule]));
            if let Some(count) = exact_count(overlaps, &of_each, is_and) {
                *bounds = RowBounds::exactly(count);
            }
        }
        Ok(())
    }
}

/// Keeps the spans, whose numbers rise, in which some row may pass a leaf.
type RetainSpans<'a> = dyn Fn(usize, &Leaf, &mut Vec<u32>) -> Result<(), Damage> + 'a;
type BoundLeaf<'a> = dyn Fn(usize, &Leaf) -> Result<Vec<RowBounds>, Damage> + 'a;

fn each(rows: &[u32], bound: impl Fn(u32) -> RowBounds) -> Vec<RowBounds> {
    rows.iter().copied().map(bound).collect()
}

fn rule_out_misses(filter: Section<'_>, probes: &[u64], bounds: &mut [RowBounds]) -> Result<(), Damage> {
    let in_doubt = bounds.iter().zip(0..).map(|(bounds, granule)| u64::from(!bounds.is_exact()) << granule).sum();
    let missed = in_doubt & !probe_bloom(filter, probes, in_doubt)?;
    bounds
        .iter_mut()
        .zip(0..)
        .filter(|(_, granule)| missed >> granule & 1 == 1)
        .for_each(|(bounds, _)| bounds.at_most = 0);
    Ok(())
}

impl TermIndex<'_> {
    /// Counts the rows of each granule that may pass the leaf. `None` if its test is not one that tokens can rule out.
    pub fn search(&self, leaf: &Leaf) -> Result<Option<TermMatches>, Damage> {
        leaf.text_search().map_or(Ok(None), |search| self.find(search))
    }
}

impl Leaf {
    /// Whether every value that a bloom filter holds passes the leaf, or none does. `None` if the filter cannot tell.
    pub fn on_filtered_values(&self, filter: Section<'_>) -> Result<Option<bool>, Damage> {
        let Some(probes) = self.bloom_probes() else { return Ok(None) };
        Ok((probe_bloom(filter, probes, u64::MAX)? == 0).then_some(self.negated))
    }

    /// Whether no row of these granules of a term index can pass, going by its terms alone.
    pub fn is_ruled_out_by(&self, matches: &TermMatches, granules: Range<usize>) -> bool {
        !self.negated && matches.rule_out(granules)
    }

    /// How many rows of the summary's span can pass.
    #[inline]
    pub fn bound_by_summary(&self, summary: &Summary<'_>) -> RowBounds {
        self.with_flags(self.bound_test(summary), summary.rows, summary.nulls)
    }

    /// Bounds the values that pass the bare test, which NULL and NaN never do.
    #[inline]
    fn bound_test(&self, summary: &Summary<'_>) -> RowBounds {
        match summary.range.map(|(min, max)| self.test.on_range(min, max)) {
            Some(Verdict::Qualified) => RowBounds::exactly(summary.rows_in_range()),
            Some(Verdict::Ambivalent) => RowBounds::unknown(summary.rows_in_range()),
            Some(Verdict::Disqualified) | None => RowBounds::exactly(0),
        }
    }

    /// From bounds on the bare test to bounds on the leaf.
    #[inline]
    fn with_flags(&self, test: RowBounds, rows: u32, nulls: u32) -> RowBounds {
        match (self.null_passes, self.negated) {
            (true, _) => RowBounds::exactly(nulls),
            (_, true) => test.complement(rows.saturating_sub(nulls)),
            _ => test,
        }
    }

    fn bound_granules(&self, node: usize, run: &dyn RunIndexes) -> Result<Vec<RowBounds>, Damage> {
        let rows = run.granule_rows();
        let Some(whole) = run.run_summary(self.column)? else { return Ok(each(rows, RowBounds::unknown)) };
        match self.bound_by_summary(&whole).verdict(whole.rows) {
            Verdict::Disqualified => return Ok(each(rows, |_| RowBounds::exactly(0))),
            Verdict::Qualified => return Ok(each(rows, RowBounds::exactly)),
            Verdict::Ambivalent => {}
        }
        if let Some(bounds) = run.by_listed_values(node, self)? {
            return Ok(bounds);
        }

        // The granules' own summaries are the dearest to walk, so they come last, and only where there is doubt.
        let summaries = || run.granule_summaries(self.column);
        let mut values = rows.to_vec();
        if whole.nulls > 0 {
            let summaries = summaries()?;
            for (granule, values) in values.iter_mut().enumerate() {
                *values = values.saturating_sub(summaries.get(granule, *values)?.nulls);
            }
        }
        let mut bounds = each(&values, RowBounds::unknown);
        let in_doubt = |bounds: &[RowBounds]| !bounds.iter().all(|bounds| bounds.is_exact());
        if let Some(set) = run.set(self.column)? {
            probe_set(set.read_all()?, |value| self.test.passes(value), &values, &mut bounds)?;
        }
        let mut has_own_bloom = false;
        if let Some(bloom) = run.bloom(self)?.filter(|_| in_doubt(&bounds))
            && let Some(probes) = self.bloom_probes()
        {
            rule_out_misses(bloom, probes, &mut bounds)?;
            has_own_bloom = true;
        } else if let Some(variables) = run.variables(self.column)?.filter(|_| in_doubt(&bounds))
            && let Some(probes) = self.variable_probes()
        {
            rule_out_misses(variables, probes, &mut bounds)?;
        }
        if !has_own_bloom
            && in_doubt(&bounds)
            && let Some(terms) = run.terms(node, self)?
        {
            terms.tighten(&mut bounds)?;
        }
        if in_doubt(&bounds) {
            let summaries = summaries()?;
            for (granule, bounds) in bounds.iter_mut().enumerate().filter(|(_, bounds)| !bounds.is_exact()) {
                bounds.tighten(self.bound_test(&summaries.get(granule, rows[granule])?));
            }
        }
        for ((bounds, &rows), values) in bounds.iter_mut().zip(rows).zip(values) {
            *bounds = self.with_flags(*bounds, rows, rows - values);
        }
        Ok(bounds)
    }
}
