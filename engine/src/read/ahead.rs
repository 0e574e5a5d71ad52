//! Asking a store for what a read will need, before it needs it.
//!
//! A request takes about as long as a whole query does from the cache, so a cold read costs its rounds of requests. Once
//! a read has had to wait for the store, it therefore gathers [`Wants`] for many places, and asks for them together.

use std::collections::BTreeMap;
use std::sync::atomic::Ordering::Relaxed;

use grainlog_index::{Classification, ColumnId, Node, Verdict};

use super::plan::Plan;
use super::source::Source;
use crate::segment::{Want, Wanted};

pub(super) struct Wants<'a> {
    plan: &'a Plan,
    /// By the address of their source.
    wants: BTreeMap<usize, (&'a Source, Vec<Want>)>,
}

impl Plan {
    /// Whether the query has had to wait for a store.
    #[inline]
    pub(super) fn is_cold(&self) -> bool {
        self.progress.traffic.has_waited.load(Relaxed)
    }

    pub(super) fn wants(&self) -> Wants<'_> {
        Wants { plan: self, wants: BTreeMap::new() }
    }

    /// The granules that may hold a match, as a mask.
    pub(super) fn possible_granules(&self, classification: &Classification, granules: usize) -> u64 {
        mask(granules, |granule| classification.bounds(granule).at_most > 0)
    }
}

/// A bit for each of a run's granules.
pub(super) fn mask(granules: usize, is_set: impl Fn(usize) -> bool) -> u64 {
    (0..granules).fold(0, |mask, granule| mask | u64::from(is_set(granule)) << granule)
}

impl<'a> Wants<'a> {
    pub(super) fn add(
        &mut self,
        source: &'a Source,
        run: u32,
        columns: impl IntoIterator<Item = ColumnId>,
        what: Wanted,
    ) {
        if source.remote_id().is_some() && what != Wanted::Pages(0) {
            let (_, wants) = self.wants.entry(std::ptr::from_ref(source).addr()).or_insert((source, Vec::new()));
            wants.extend(columns.into_iter().map(|column| Want { column: source.stored_for(column), run, what }));
        }
    }

    /// The term indexes that the condition would search.
    pub(super) fn add_terms(&mut self, source: &'a Source, run: u32) {
        let leaves = self.plan.condition.nodes().iter().filter_map(|node| match node {
            Node::Leaf(leaf) if leaf.can_use_tokens() && self.plan.request.options.use_skip_indexes => {
                Some(leaf.column)
            }
            _ => None,
        });
        self.add(source, run, leaves, Wanted::Terms);
    }

    /// What it takes to classify the run, and to find the pages that its filter may read.
    pub(super) fn add_indexes(&mut self, source: &'a Source, run: u32) {
        let plan = self.plan;
        self.add_terms(source, run);
        for (number, node) in plan.condition.nodes().iter().enumerate() {
            self.add(source, run, plan.columns_of(number), Wanted::Layout);
            if let Node::Leaf(leaf) = node {
                let what = Wanted::Indexes { bloom: leaf.can_use_bloom(), terms: leaf.can_use_tokens() };
                self.add(source, run, [leaf.column], what);
            }
        }
    }

    /// The pages that the filter may read in some of a run's granules.
    pub(super) fn add_filter(&mut self, source: &'a Source, run: u32, classification: &Classification, granules: u64) {
        let (plan, count) = (self.plan, source.granule_rows(run).len());
        let in_doubt = |node| mask(count, |granule| classification.verdict(node, granule) == Verdict::Ambivalent);
        let granules = granules & in_doubt(plan.condition.root());
        for node in 0..plan.condition.nodes().len() {
            self.add(source, run, plan.columns_of(node), Wanted::Pages(granules & in_doubt(node)));
        }
    }

    /// Returns about how many bytes are wanted, whether or not the cache has them.
    pub(super) fn ask(self) -> usize {
        // Pages are found through their layout, and no part should wait for its own before the next has been asked.
        for (source, wants) in self.wants.values().filter(|_| self.wants.len() > 1) {
            let first_round = wants.iter().map(|&want| match want.what {
                Wanted::Pages(_) => Want { what: Wanted::Layout, ..want },
                _ => want,
            });
            source.ask_for(&Vec::from_iter(first_round));
        }
        self.wants.values().map(|(source, wants)| source.ask_for(wants)).sum()
    }
}
