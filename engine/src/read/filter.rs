//! Reading one granule: finding its matching rows, and fetching their values.
//!
//! A filter narrows a list of rows, so each condition decodes only the rows that those before it have left, and a
//! condition that the indexes settled for this granule is not evaluated at all.

use std::sync::atomic::Ordering::Relaxed;
use std::time::Instant;

use grainlog_index::{Classification, ColumnId, Damage, Node, Summary, Verdict};

use super::any_key::passing_rows;
use super::by_template::{Lookup, TemplateResults};
use super::driver::Turn;
use super::fates::Fate;
use super::leaf_filter::LeafFilter;
use super::plan::{Plan, empty_columns};
use super::source::Source;
use crate::Result;
use crate::codec::Templates;
use crate::column::{Column, ColumnLayout, SparseColumns};
use crate::page::PageValues;
use crate::segment::{GranuleId, LayoutOf};
use crate::vector::{self, retain_flagged};

/// The rows that one branch of an OR has passed are kept from the next once they are one in this many.
const ROWS_PER_SPARED_ROW: usize = 8;

pub(super) struct Granule<'a> {
    plan: &'a Plan,
    source: &'a Source,
    at: GranuleId,
    /// The stored size of the pages opened, once any has been.
    read_bytes: Option<u64>,
    /// Whether the next granule is likely to be read next.
    is_scanned: bool,
}

impl<'a> Granule<'a> {
    pub(super) fn new(plan: &'a Plan, source: &'a Source, at: GranuleId) -> Result<Self> {
        plan.progress.check_cancelled()?;
        Ok(Self { plan, source, at, read_bytes: None, is_scanned: false })
    }

    /// For one of a run's granules that are read in their order.
    pub(super) fn in_scan(
        plan: &'a Plan,
        source: &'a Source,
        at: GranuleId,
        classification: &Classification,
    ) -> Result<Self> {
        let next = at.granule as usize + 1;
        let is_scanned = next < source.granule_rows(at.run).len() && classification.bounds(next).at_most > 0;
        Ok(Self { is_scanned, ..Self::new(plan, source, at)? })
    }

    fn len(&self) -> u32 {
        self.source.granule_rows(self.at.run)[self.at.granule as usize]
    }

    pub(super) fn all_rows(&self) -> Vec<u32> {
        vector::numbers_below(self.len() as usize)
    }

    /// Counts the granule as read, if any page of it was.
    pub(super) fn finish(self) {
        if self.read_bytes.is_some() {
            self.source.fates.iter().for_each(|fates| fates.set(self.at.run, self.at.granule as usize, Fate::Read));
            self.plan.progress.granules_read.fetch_add(1, Relaxed);
            self.plan.progress.read_rows.fetch_add(self.len().into(), Relaxed);
        }
        self.finish_again();
    }

    /// For a granule that has been counted before.
    pub(super) fn finish_again(self) {
        self.plan.progress.read_bytes.fetch_add(self.read_bytes.unwrap_or(0), Relaxed);
    }

    pub(super) fn source(&self) -> &'a Source {
        self.source
    }

    pub(super) fn summary(&self, id: ColumnId) -> Result<Summary<'a>> {
        self.source.granule_summary(id, self.at).map_err(self.source.damaged())
    }

    #[inline]
    pub(super) fn with_page<T>(
        &mut self,
        id: ColumnId,
        layout: ColumnLayout,
        read: impl FnOnce(&PageValues<'a>) -> Result<T, Damage>,
    ) -> Result<T> {
        let page = self.source.page(id, layout, self.at).map_err(self.source.damaged())?;
        if self.is_scanned {
            page.prefetch_next();
        }
        *self.read_bytes.get_or_insert(0) += page.stored_bytes as u64;
        read(&page.values).map_err(self.source.damaged())
    }

    /// Appends the values of `rows` to the columns.
    pub(super) fn read(
        &mut self,
        columns: &[(ColumnId, ColumnLayout)],
        rows: &[u32],
        out: &mut [Column],
    ) -> Result<()> {
        for (&(id, layout), out) in columns.iter().zip(out).filter(|_| !rows.is_empty()) {
            self.with_page(id, layout, |page| page.read(rows, out))?;
        }
        Ok(())
    }

    /// The wanted columns that `rows` have, with their values by position among those rows.
    pub(super) fn read_whole_rows(&mut self, rows: &[u32], wanted: &LayoutOf<'_>) -> Result<SparseColumns> {
        let (columns, stored_bytes) = self.source.whole_rows(self.at, rows, wanted).map_err(self.source.damaged())?;
        *self.read_bytes.get_or_insert(0) += stored_bytes as u64;
        Ok(columns)
    }

    /// Keeps the rows that match the read's condition.
    pub(super) fn filter(&mut self, classification: &Classification, rows: &mut Vec<u32>) -> Result<()> {
        self.retain(self.plan.condition.root(), classification, rows)
    }

    fn retain(&mut self, node: usize, classification: &Classification, rows: &mut Vec<u32>) -> Result<()> {
        match classification.verdict(node, self.at.granule as usize) {
            Verdict::Disqualified => rows.clear(),
            Verdict::Qualified => return Ok(()),
            Verdict::Ambivalent => {}
        }
        if rows.is_empty() {
            return Ok(());
        }
        match &self.plan.condition.nodes()[node] {
            Node::And(children) if self.plan.request.options.use_adaptive_join_driver => {
                self.retain_by_driver(children, classification, rows)
            }
            Node::And(children) => children.iter().try_for_each(|&child| self.retain(child, classification, rows)),
            Node::Or(children) => {
                let (mut passing, mut settled) = (Vec::new(), 0);
                let granule = self.at.granule as usize;
                let open =
                    children.iter().filter(|&&child| classification.verdict(child, granule) != Verdict::Disqualified);
                for &child in open {
                    // A whole granule is filtered faster than one with a few gaps, but a guard must come first.
                    if !self.plan.is_movable[child] || (passing.len() - settled) * ROWS_PER_SPARED_ROW > rows.len() {
                        remove(rows, settle(&mut passing, settled));
                        settled = passing.len();
                    }
                    let mut own = rows.clone();
                    self.retain(child, classification, &mut own)?;
                    passing.append(&mut own);
                }
                settle(&mut passing, 0);
                *rows = passing;
                Ok(())
            }
            Node::Leaf(leaf) => {
                let layout = self.plan.schema.layout(leaf.column)?;
                let filter = LeafFilter { source: self.source, run: self.at.run, node, leaf, layout };
                self.with_page(leaf.column, layout, |page| filter.retain(page, rows))
            }
            &Node::Opaque { position, negated } => self.retain_by_opaque(node, position, negated, rows),
        }
    }

    fn retain_by_driver(
        &mut self,
        children: &[usize],
        classification: &Classification,
        rows: &mut Vec<u32>,
    ) -> Result<()> {
        let Self { plan, at, .. } = *self;
        let open = children
            .iter()
            .copied()
            .filter(|&child| classification.verdict(child, at.granule as usize) != Verdict::Qualified);
        let turn = Turn::new(&plan.drivers, open.clone().filter(|&child| plan.is_movable[child]).collect(), at.granule);
        let mut order = turn.children.iter().copied().chain(open.filter(|&child| !plan.is_movable[child]));
        if turn.is_timed
            && let Some(driver) = order.next()
        {
            let (start, before) = (Instant::now(), rows.len());
            self.retain(driver, classification, rows)?;
            let (driving, left) = (start.elapsed(), rows.len());
            order.try_for_each(|child| self.retain(child, classification, rows))?;
            turn.record(before, left, driving, start.elapsed());
        }
        order.try_for_each(|child| self.retain(child, classification, rows))
    }

    fn retain_by_opaque(&mut self, node: usize, position: usize, negated: bool, rows: &mut Vec<u32>) -> Result<()> {
        let Self { plan, source, at, .. } = *self;
        let condition = &plan.opaque[position];
        let layouts = plan.schema.layouts(condition.columns())?;
        let flags_of = |columns: Vec<Column>, count: usize| {
            let block = plan.to_block(condition.columns(), columns, count)?;
            let truth = condition.evaluate(&block).map_err(crate::Error::Condition)?;
            if truth.len() != count {
                return Err(crate::Error::Invalid("An opaque condition gave the wrong number of rows".into()));
            }
            Ok(Vec::from_iter(truth.iter().map(|truth| u8::from(truth == Some(!negated)))))
        };
        let flags = match layouts[..] {
            [(ColumnId::LATER_KEYS, _)]
                if let Some(sought) = condition.seeks()
                    && plan.request.options.use_skip_indexes =>
            {
                let test = |maps: Column| {
                    let count = maps.len();
                    Ok(flags_of(vec![maps], count)?.into_iter().map(|flag| (flag == 1) != negated).collect())
                };
                let find = || passing_rows((plan, source, at.run), sought, test);
                let passes = plan.recent_runs.get_or_find((source, at.run, node), find)?;
                let first = source.run(at.run).granule(at.granule).start;
                // The granule counts as read, though its values came with its run's.
                self.read_bytes.get_or_insert(0);
                rows.iter().map(|&row| u8::from(passes.value(first + row as usize) != negated)).collect()
            }
            [(id, layout)] if condition.goes_by_shape() && plan.request.options.use_skip_indexes => {
                let lexicon = source.lexicon(id, at.run).map_err(source.damaged())?;
                let known = lexicon.map(|lexicon| &source.findings(node, &lexicon).shapes);
                let known = |templates: &Templates<'_>| Some(known?.get_or_init(|| TemplateResults::new(templates)));
                let results =
                    self.with_page(id, layout, |page| Lookup::new(page, rows, known))?.finish(|examples| {
                        let count = examples.len();
                        Ok(flags_of(vec![examples], count)?.into_iter().map(u32::from).collect())
                    })?;
                results.into_iter().map(|flag| flag as u8).collect()
            }
            _ => {
                let mut columns = empty_columns(&layouts);
                self.read(&layouts, rows, &mut columns)?;
                flags_of(columns, rows.len())?
            }
        };
        retain_flagged(rows, &flags);
        Ok(())
    }
}

/// Puts the rows from `start` on in order, each once. They are stretches that rise already, which the sort merges.
fn settle(rows: &mut Vec<u32>, start: usize) -> &[u32] {
    if !rows[start..].is_sorted_by(|a, b| a < b) {
        let mut own = rows.split_off(start);
        own.sort();
        own.dedup();
        rows.append(&mut own);
    }
    &rows[start..]
}

/// Both lists rise, and `unwanted` is a subset of `rows`.
pub(super) fn remove(rows: &mut Vec<u32>, unwanted: &[u32]) {
    // Always storing, and advancing only past a row that stays, leaves no branch to mispredict.
    let (mut kept, mut removed) = (0, 0);
    for position in 0..rows.len() {
        let row = rows[position];
        let goes = usize::from(unwanted.get(removed) == Some(&row));
        (rows[kept], kept, removed) = (row, kept + 1 - goes, removed + goes);
    }
    rows.truncate(kept);
}
