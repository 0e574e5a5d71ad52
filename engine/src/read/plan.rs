//! A request bound to a snapshot: what all threads of one read share.

use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use grainlog_index::{Classification, ColumnId, Condition, Damage, Leaf, Node, Verdict};
use grainlog_types::Block;

use super::driver::Record;
use super::fates::Fates;
use super::recent_runs::RecentRuns;
use super::run_indexes::{self, RunSource};
use super::source::{ReadContext, Source};
use super::{OpaqueCondition, ReadProgress, ReadRequest};
use crate::column::{Column, ColumnLayout};
use crate::{Error, Result, Snapshot, TableSchema, parallel};

pub(super) struct Plan {
    snapshot: Snapshot,
    pub(super) schema: Arc<TableSchema>,
    pub(super) sources: Vec<Source>,
    pub(super) request: ReadRequest,
    /// The requested columns.
    pub(super) output: Vec<(ColumnId, ColumnLayout)>,
    pub(super) condition: Condition,
    pub(super) opaque: Vec<Arc<dyn OpaqueCondition>>,
    /// For each node of the condition: how it does as a driver, and whether it may change places at all.
    pub(super) drivers: Vec<Record>,
    pub(super) is_movable: Vec<bool>,
    pub(super) recent_runs: RecentRuns,
    pub(super) progress: Arc<ReadProgress>,
    pub(super) threads: usize,
    /// A block ends with the granule or the row that takes it past this.
    pub(super) block_bytes: usize,
}

impl Plan {
    pub(super) fn new(
        snapshot: &Snapshot,
        request: ReadRequest,
        opaque: Vec<Arc<dyn OpaqueCondition>>,
        progress: Arc<ReadProgress>,
    ) -> Result<Self> {
        let schema = snapshot.schema().clone();
        let domain_of = |id| schema.layout(id).ok().map(|layout| layout.domain);
        let mut condition = Condition::bind(&request.predicate, &domain_of)
            .map_err(|id| Error::Invalid(format!("A test does not suit the column with id {}", id.0)))?;
        if !request.options.use_sorted_in_filter {
            condition.probe_lists_by_hash();
        }
        if request.columns.is_empty() && request.order.is_empty() {
            condition.prefer_exact_counts();
        }
        let mut is_movable: Vec<bool> = Vec::new();
        for node in condition.nodes() {
            is_movable.push(match node {
                Node::Leaf(_) => true,
                Node::And(children) | Node::Or(children) => children.iter().all(|&child| is_movable[child]),
                Node::Opaque { position, .. } => {
                    let missing =
                        || Error::Invalid("The predicate names an opaque condition that was not given".into());
                    !opaque.get(*position).ok_or_else(missing)?.can_fail()
                }
            });
        }
        let drivers = (0..is_movable.len()).map(|node| Record::new(condition.cost(node))).collect();
        for entry in &request.entries {
            let ty = schema.column_type(entry.map)?;
            if !ty.has_entry_columns() || entry.map.is_computed() {
                return Err(Error::Invalid(format!("A column of type {ty} has no entries to read by themselves")));
            }
        }
        let (entries, nodes) = (request.entries.clone(), is_movable.len());
        let context = Arc::new(ReadContext { schema: schema.clone(), entries, nodes });
        let mut sources: Vec<_> = snapshot.segments().map(|segment| Source::new(segment, context.clone())).collect();
        for source in &mut sources {
            if let Some(recorded) = &progress.fates {
                let (runs, part) = (source.runs()?.iter().zip(0..), source.remote_id());
                let sizes = runs.map(|(run, number)| (run.granule_rows.len(), snapshot.has_run(part, number)));
                let fates = Arc::new(Fates::new(sizes));
                recorded.lock().push(source.fates.insert(fates).clone());
            }
            progress.total_rows.fetch_add(source.rows().into(), Relaxed);
            progress.granules_total.fetch_add(source.granules(), Relaxed);
        }
        let (output, threads) = (schema.layouts(&request.columns)?, parallel::threads(request.options.max_threads));
        let (snapshot, block_bytes) = (snapshot.clone(), progress.reservation().block_bytes());
        Ok(Self {
            snapshot,
            schema,
            sources,
            request,
            output,
            condition,
            opaque,
            drivers,
            is_movable,
            recent_runs: RecentRuns::default(),
            progress,
            threads,
            block_bytes,
        })
    }

    /// Passes on what a read has given, unless a part turned to zeros under it.
    pub(super) fn vouch_for<T>(&self, read: Result<T>) -> Result<T> {
        self.snapshot.vouch_for(read)
    }

    /// The offset and the limit together.
    pub(super) fn rows_needed(&self) -> u64 {
        self.request.offset.saturating_add(self.request.limit.unwrap_or(u64::MAX))
    }

    /// The columns that one node of the condition reads itself.
    pub(super) fn columns_of(&self, node: usize) -> impl Iterator<Item = ColumnId> {
        let columns = match &self.condition.nodes()[node] {
            Node::Leaf(leaf) => std::slice::from_ref(&leaf.column),
            Node::Opaque { position, .. } => self.opaque[*position].columns(),
            Node::And(_) | Node::Or(_) => &[],
        };
        columns.iter().copied()
    }

    /// Whether what the manifest lists of a segment disqualifies it, which spares opening it.
    pub(super) fn listing_rules_out(&self, source: &Source) -> Result<bool> {
        let listed = || self.condition.bound_span(source.rows(), &|column| Ok(source.listed_summary(column)));
        Ok(self.request.options.use_skip_indexes && listed().map_err(source.damaged())?.at_most == 0)
    }

    /// For a read that opens its segments in order, and has come to this one. Asks a store for the next several.
    pub(super) fn open_ahead(&self, position: usize) {
        const SEGMENTS: usize = 32;
        if position.is_multiple_of(SEGMENTS) && self.sources[position].remote_id().is_some() {
            let next = self.sources[position..].iter().take(SEGMENTS);
            next.filter(|source| matches!(self.listing_rules_out(source), Ok(false))).for_each(Source::ask_to_open);
        }
    }

    /// Whether a whole segment is disqualified by its summaries. If so, its granules are counted.
    pub(super) fn rules_out(&self, source: &Source) -> Result<bool> {
        if !self.request.options.use_skip_indexes {
            return Ok(false);
        }
        let stored = || self.condition.bound_span(source.rows(), &|column| source.stored_summary(column, None));
        let is_out = self.listing_rules_out(source)? || stored().map_err(source.damaged())?.at_most == 0;
        // Of the nodes that share a read, each finds this, and the first counts it.
        if is_out && self.snapshot.has_run(None, 0) {
            source.fates.iter().for_each(|fates| fates.disqualify(None));
            self.progress.granules_disqualified.fetch_add(source.granules(), Relaxed);
        }
        Ok(is_out)
    }

    /// The runs that their summaries leave in doubt, all judged in one pass. The granules of the others are counted.
    ///
    /// `asks_terms` is for a caller that would otherwise classify the runs one after another, on one thread.
    pub(super) fn possible_runs(&self, source: &Source, asks_terms: bool) -> Result<Vec<u32>> {
        if self.rules_out(source)? {
            return Ok(Vec::new());
        }
        let all = source.runs()?;
        let is_ours = |run: &u32| self.snapshot.has_run(source.remote_id(), *run);
        let mut runs = Vec::from_iter((0..all.len() as u32).filter(is_ours));
        if let Some(&first) = runs.first().filter(|_| asks_terms && self.is_cold()) {
            let mut wants = self.wants();
            wants.add_terms(source, first);
            wants.ask();
        }
        if self.request.options.use_skip_indexes {
            let retain = |node, leaf: &Leaf, runs: &mut Vec<u32>| {
                run_indexes::retain_by_summaries(source, leaf, runs)?;
                if asks_terms { run_indexes::retain_by_terms(source, node, leaf, runs) } else { Ok(()) }
            };
            self.condition.retain_possible(&mut runs, &retain).map_err(source.damaged())?;
        }
        let (mut kept, mut granules) = (runs.iter().peekable(), 0);
        for (run, number) in
            all.iter().zip(0..).filter(|(_, number)| kept.next_if_eq(&number).is_none() && is_ours(number))
        {
            source.fates.iter().for_each(|fates| fates.disqualify(Some(number)));
            granules += run.granule_rows.len() as u64;
        }
        self.progress.granules_disqualified.fetch_add(granules, Relaxed);
        Ok(runs)
    }

    pub(super) fn classify_uncounted(&self, run: &RunSource<'_>) -> Result<Classification, Damage> {
        match self.request.options.use_skip_indexes {
            true => self.condition.classify(run),
            false => self.condition.classify_blind(run.source.granule_rows(run.run)),
        }
    }

    /// Classifies a run's granules, and counts them.
    pub(super) fn classify(&self, source: &Source, run: u32) -> Result<Classification> {
        self.progress.check_cancelled()?;
        let classification = self.classify_uncounted(&RunSource { source, run }).map_err(source.damaged())?;
        let count = |verdict| classification.count(self.condition.root(), verdict).into();
        self.progress.granules_disqualified.fetch_add(count(Verdict::Disqualified), Relaxed);
        self.progress.granules_qualified.fetch_add(count(Verdict::Qualified), Relaxed);
        if let Some(fates) = &source.fates {
            fates.classify(run, |granule| classification.verdict(self.condition.root(), granule));
        }
        Ok(classification)
    }

    pub(super) fn to_block(&self, ids: &[ColumnId], columns: Vec<Column>, rows: usize) -> Result<Block> {
        let arrays = ids
            .iter()
            .zip(columns)
            .map(|(&id, column)| column.into_arrow(self.schema.column_type(id)?).map_err(unreadable));
        Ok(Block { columns: arrays.collect::<Result<_>>()?, rows })
    }
}

/// For values that passed their checksums and still make no column: a fault of the writer's, and of no one file.
pub(super) fn unreadable(Damage(reason): Damage) -> Error {
    Error::Invalid(format!("Cannot decode a column: {reason}"))
}

pub(super) fn empty_columns(columns: &[(ColumnId, ColumnLayout)]) -> Vec<Column> {
    columns.iter().map(|(_, layout)| Column::new(layout.domain)).collect()
}
