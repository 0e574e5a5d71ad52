//! From what a read will want of a part to the ranges of its file, so that a store can be asked for them all at once.

use std::ops::Range;

use grainlog_index::{ColumnId, Damage};

use super::footer::{Extent, LexiconExtents};
use super::open::OpenPart;
use super::pages;
use crate::segment::{RunIndex, Want, Wanted};

/// A larger term index is probed a block at a time. That takes several rounds of requests, and far fewer bytes.
const MAX_WHOLE_TERMS_BYTES: u64 = 2 << 20;

impl OpenPart {
    /// Asks for the bytes, and returns how many they are. It waits only for those that say where the others are.
    /// A failure is left for the read itself to report.
    pub(super) fn ask_store_for(&self, wants: &[Want]) -> usize {
        let layouts = wants.iter().filter(|want| matches!(want.what, Wanted::Pages(_)));
        self.ask_for_each(layouts.map(|want| Want { what: Wanted::Layout, ..*want }));
        self.ask_for_each(wants.iter().copied())
    }

    /// For a merge or a rewrite, which will read all of this run and of the next.
    pub(crate) fn ask_for_runs_from(&self, run: u32) {
        if self.file.is_remote() {
            let runs = (run..self.runs.len() as u32).take(2);
            self.ask_store_for(&Vec::from_iter(runs.map(|run| Want {
                column: None,
                run,
                what: Wanted::Pages(u64::MAX),
            })));
        }
    }

    fn ask_for_each(&self, mut wants: impl Iterator<Item = Want>) -> usize {
        let mut ranges = Vec::new();
        _ = wants.try_for_each(|want| self.locate(want, &mut ranges));
        let bytes = ranges.iter().map(Range::len).sum();
        self.file.ask_for(ranges);
        bytes
    }

    fn locate(&self, Want { column, run, what }: Want, ranges: &mut Vec<Range<usize>>) -> Result<(), Damage> {
        if let Some(id) = column {
            return self.locate_column(id, run, what, ranges);
        }
        let entry = &self.footer.runs[run as usize];
        ranges.extend([entry.rare_directory, self.footer.entry_names].map(Extent::range));
        if let Wanted::Pages(_) = what {
            ranges.extend([entry.rare_values, entry.row_keys].map(Extent::range));
        }
        self.footer.columns.iter().try_for_each(|column| self.locate_pages(ColumnId(column.id), run, what, ranges))
    }

    fn locate_column(
        &self,
        id: ColumnId,
        run: u32,
        what: Wanted,
        ranges: &mut Vec<Range<usize>>,
    ) -> Result<(), Damage> {
        let Some((column, extents)) = self.paged_run(id, run)? else {
            ranges.push(self.footer.runs[run as usize].rare_directory.range());
            if let Wanted::Pages(_) = what
                && let Some(keys) = self.rare_keys(run)?
                && let Some(position) = keys.find(id)
            {
                ranges.push(keys.values(position).map(|values| values.start..values.start + values.len)?);
            }
            return Ok(());
        };
        match what {
            Wanted::Indexes { bloom, terms } => {
                let is_probed = |kind: u8| match kind {
                    kind if kind == RunIndex::Set as u8 => true,
                    kind if kind == RunIndex::Variables as u8 => terms,
                    _ => bloom,
                };
                let indexes = extents.indexes.iter().filter(|(kind, _)| is_probed(*kind));
                ranges.extend(indexes.map(|(_, index)| *index).chain([extents.summaries]).map(Extent::range));
                if let Some(group) = extents.group {
                    ranges.extend([extents.pages, self.group(run, group)?.granules].map(Extent::range));
                    ranges.extend(column.lexicon(extents).map(|lexicon| lexicon.templates.range()));
                }
                Ok(())
            }
            Wanted::Terms => {
                let terms = column.lexicon(extents).and_then(|lexicon| lexicon.terms);
                ranges.extend(terms.filter(|terms| terms.len <= MAX_WHOLE_TERMS_BYTES).map(Extent::range));
                Ok(())
            }
            // A whole Map is put together from the columns of its keys.
            _ if column.entry.is_split && id.entry_number().is_none() => {
                let entries = self.footer.columns.iter().map(|column| ColumnId(column.id));
                ranges.extend(
                    [self.footer.entry_names, self.footer.runs[run as usize].rare_directory].map(Extent::range),
                );
                let mut ids = entries.filter(|id| id.entry_number().is_some()).chain([id]);
                ids.try_for_each(|id| self.locate_pages(id, run, what, ranges))
            }
            _ => self.locate_pages(id, run, what, ranges),
        }
    }

    /// A column with no pages in the run adds nothing.
    fn locate_pages(&self, id: ColumnId, run: u32, what: Wanted, ranges: &mut Vec<Range<usize>>) -> Result<(), Damage> {
        let Some((column, extents)) = self.paged_run(id, run)? else { return Ok(()) };
        let (offsets, pages) = self.pages_of(run, extents)?;
        let Wanted::Pages(granules) = what else {
            let templates = column.lexicon(extents).map(|&LexiconExtents { templates, .. }| templates);
            ranges.extend(templates.into_iter().chain([offsets]).map(Extent::range));
            return Ok(());
        };
        ranges.extend(extents.group.map(|_| extents.pages.range()));
        let count = self.runs[run as usize].granule_rows.len() as u32;
        for granule in (0..count).filter(|granule| granules >> granule & 1 == 1) {
            let (span, start) = (pages::span(self.section(offsets), granule)?, pages.start as usize);
            ranges.push(start.saturating_add(span.start)..start.saturating_add(span.end));
        }
        Ok(())
    }
}
