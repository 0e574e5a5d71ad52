//! A part as a segment. In each run a column has pages, or is in a group, or is rare, or is absent.

use std::sync::OnceLock;

use grainlog_index::{ByteReader, ColumnId, Damage, DistinctSketch, Domain, Section, Summary, SummaryTable};
use grainlog_types::ColumnType;
use smallvec::SmallVec;

use super::footer::{CONTRADICTION, ColumnEntry, Directory, Extent, GroupExtents, LexiconExtents, RunExtents, SKETCH};
use super::maps::EntryNames;
use super::open::{OpenColumn, OpenPart};
use super::pages;
use super::rare_keys::RareKeys;
use super::rare_values::RareValues;
use super::read_ahead::SCANNING_GRANULE;
use crate::codec::text::TextPage;
use crate::codec::words::Words;
use crate::codec::{self, NullMask, Templates};
use crate::column::{Coded, Column, ColumnLayout, Sparse, SparseColumns, for_each_common};
use crate::page::{Page, PageValues, SparsePage};
use crate::platform::Step;
use crate::segment::{GranuleId, LayoutOf, Lexicon, Run, RunIndex, Segment, StoredEntry, ValueList, Want};
use crate::{Error, stored, vector};

/// A column that has pages in some run.
#[derive(Clone, Copy)]
pub(super) struct Paged<'a> {
    pub(super) entry: &'a ColumnEntry,
    column: &'a OpenColumn,
}

impl<'a> Paged<'a> {
    fn domain(self) -> Domain {
        codec::decode_domain(self.entry.domain)
    }

    fn run(self, run: u32) -> Option<&'a RunExtents> {
        self.column.directory.runs[run as usize].as_ref()
    }

    #[inline]
    pub(super) fn lexicon(self, run: &RunExtents) -> Option<&'a LexiconExtents> {
        self.column.directory.lexicons.get(run.lexicon? as usize)
    }
}

impl OpenPart {
    pub(super) fn section(&self, extent: Extent) -> Section<'_> {
        Section { storage: &self.file, start: extent.start as usize, len: extent.len as usize }
    }

    fn optional(&self, sections: &[(u8, Extent)], kind: u8) -> Option<Section<'_>> {
        sections.iter().find(|(stored, _)| *stored == kind).map(|&(_, extent)| self.section(extent))
    }

    #[inline(always)]
    fn paged(&self, id: ColumnId) -> Result<Option<Paged<'_>>, Damage> {
        let (columns, guess) = (&self.footer.columns, id.0 as usize);
        // Ids count up from 0, so this is right unless an earlier column is rare or dropped.
        let found = match columns.get(guess) {
            Some(column) if column.id == id.0 => Ok(guess),
            _ => columns.binary_search_by_key(&id.0, |column| column.id),
        };
        found.ok().map(|position| self.paged_at(position)).transpose()
    }

    #[inline]
    fn paged_at(&self, position: usize) -> Result<Paged<'_>, Damage> {
        let (entry, open) = (&self.footer.columns[position], &self.columns[position]);
        Ok(Paged { entry, column: open.get().map_or_else(|| self.open_column(entry, open), Ok)? })
    }

    #[cold]
    fn open_column<'a>(&self, entry: &ColumnEntry, open: &'a OnceLock<OpenColumn>) -> Result<&'a OpenColumn, Damage> {
        let directory: Directory = stored::deserialize(self.section(entry.directory).read_all()?)?;
        self.file.check_intact()?;
        if directory.runs.len() != self.runs.len() {
            return Err(CONTRADICTION);
        }
        Ok(open.get_or_init(|| OpenColumn::new(directory)))
    }

    /// `None` unless the column has pages in this run, or is in one of its groups.
    #[inline(always)]
    pub(super) fn paged_run(&self, id: ColumnId, run: u32) -> Result<Option<(Paged<'_>, &RunExtents)>, Damage> {
        Ok(self.paged(id)?.and_then(|column| Some((column, column.run(run)?))))
    }

    pub(super) fn rare_keys(&self, run: u32) -> Result<Option<RareKeys<'_>>, Damage> {
        let run = &self.footer.runs[run as usize];
        RareKeys::open(self.section(run.rare_directory), self.section(run.rare_values))
    }

    fn rare(&self, id: ColumnId, layout: ColumnLayout, run: u32) -> Result<Option<RareValues<'_>>, Damage> {
        let section = self.rare_keys(run)?.and_then(|keys| Some(keys.values(keys.find(id)?))).transpose()?;
        section.map(|section| RareValues::parse(section, self.runs[run as usize].rows() as usize, layout)).transpose()
    }

    /// Every column of the table that some row has.
    pub(crate) fn column_ids(&self) -> crate::Result<Vec<ColumnId>> {
        let _step = Step::begin();
        let paged = self.footer.columns.iter().map(|column| ColumnId(column.id));
        let mut ids: foldhash::HashSet<_> = paged.filter(|id| id.entry_number().is_none()).collect();
        for run in 0..self.runs.len() as u32 {
            if let Some(keys) = self.rare_keys(run).map_err(|damage| self.damaged(damage))? {
                ids.extend((0..keys.len()).filter_map(|position| keys.column(position)));
            }
        }
        Ok(Vec::from_iter(ids))
    }

    #[inline]
    fn summaries(&self, extent: Extent, column: Paged<'_>, layout: ColumnLayout) -> Result<SummaryTable<'_>, Damage> {
        SummaryTable::open(self.section(extent).read_all()?, column.domain(), layout.domain)
    }

    #[inline]
    fn templates(&self, column: Paged<'_>, run: &RunExtents) -> Result<Templates<'_>, Damage> {
        match column.lexicon(run) {
            Some(lexicon) => Templates::open(self.section(lexicon.templates).read_all()?),
            None => Ok(Templates::default()),
        }
    }

    /// The table of offsets and the pages that a column's rows are read from: its own, or its group's.
    pub(super) fn pages_of(&self, run: u32, extents: &RunExtents) -> Result<(Extent, Extent), Damage> {
        let Some(number) = extents.group else { return Ok((extents.offsets, extents.pages)) };
        self.group(run, number).map(|group| (group.offsets, group.codes))
    }

    #[inline(always)]
    fn stored_page(
        &self,
        column: Paged<'_>,
        (offsets, section): (Extent, Extent),
        at: GranuleId,
    ) -> Result<&[u8], Damage> {
        if at.granule <= SCANNING_GRANULE {
            column.column.read_ahead[at.run as usize].note_read(at.granule, || self.file.read_ahead(section));
        }
        let stored = pages::page(self.section(offsets), self.section(section), at.granule)?;
        vector::prefetch(stored);
        Ok(stored)
    }

    #[inline(always)]
    fn own_page<'a>(
        &'a self,
        (column, run): (Paged<'a>, &RunExtents),
        layout: ColumnLayout,
        at: GranuleId,
    ) -> Result<Page<'a>, Damage> {
        let rows = self.runs[at.run as usize].granule_rows[at.granule as usize] as usize;
        let stored = self.stored_page(column, (run.offsets, run.pages), at)?;
        let mut reader = ByteReader::new(stored);
        let listed = codec::decode_listed_rows(&mut reader, rows)?;
        let nulls = if listed.is_some() { Some(NullMask::NONE) } else { NullMask::decode(&mut reader, rows)? };
        let count = listed.map_or(rows, |listed| listed.len());
        let mut values = match nulls {
            None => PageValues::Constant(None),
            Some(_) if count == 0 => PageValues::Constant(layout.default),
            Some(nulls) if layout.domain == Domain::Bytes => {
                PageValues::Text(nulls, TextPage::parse(reader, count, self.templates(column, run)?)?)
            }
            Some(nulls) => {
                PageValues::Words(nulls, Words::parse(&mut reader, count)?.widened(column.domain(), layout.domain))
            }
        };
        if let Some(listed) = listed {
            values = PageValues::sparse(listed.within(0..rows)?, values, layout);
        }
        Ok(Page { values, stored_bytes: stored.len(), place: stored })
    }

    pub(super) fn group(&self, run: u32, number: u32) -> Result<&GroupExtents, Damage> {
        let group = self.footer.runs[run as usize].groups.get(number as usize);
        group.filter(|group| group.granules.len == u64::from(group.combinations) * 8).ok_or(CONTRADICTION)
    }

    /// A grouped column's word or template for each combination.
    fn combinations(&self, run: &RunExtents, group: &GroupExtents) -> Result<(NullMask<'_>, Words<'_>), Damage> {
        let (mut reader, count) = (ByteReader::new(self.section(run.pages).read_all()?), group.combinations as usize);
        let nulls = NullMask::decode(&mut reader, count)?.ok_or(CONTRADICTION)?;
        Ok((nulls, Words::parse(&mut reader, count)?))
    }

    /// A page of `rows` from a grouped column's words, which for a String are the ids of its whole values.
    fn grouped_values<'a>(
        &'a self,
        (column, run): (Paged<'a>, &RunExtents),
        layout: ColumnLayout,
        (nulls, words): (NullMask<'a>, Words<'a>),
        rows: usize,
    ) -> Result<PageValues<'a>, Damage> {
        Ok(match layout.domain {
            Domain::Bytes => {
                PageValues::Text(nulls, TextPage::of_whole_values(words, rows, self.templates(column, run)?))
            }
            domain => PageValues::Words(nulls, words.widened(column.domain(), domain)),
        })
    }

    fn grouped_page<'a>(
        &'a self,
        paged @ (column, run): (Paged<'a>, &RunExtents),
        group: &GroupExtents,
        layout: ColumnLayout,
        at: GranuleId,
    ) -> Result<Page<'a>, Damage> {
        let rows = self.runs[at.run as usize].granule_rows[at.granule as usize] as usize;
        let stored = self.stored_page(column, (group.offsets, group.codes), at)?;
        let codes = Words::parse_numbers(&mut ByteReader::new(stored), rows)?;
        let (nulls, words) = self.combinations(run, group)?;
        let mut values = self.grouped_values(paged, layout, (NullMask::NONE, words.at_positions(codes)?), rows)?;
        if !nulls.is_empty() {
            let mut held: Vec<_> = (0..rows as u32).collect();
            vector::retain(&mut held, &codes.first::<u32>(rows), |code| !nulls.is_null(code));
            values = PageValues::Sparse(Box::new(SparsePage { rows: held, first_value: None, values, default: None }));
        }
        Ok(Page { values, stored_bytes: stored.len(), place: stored })
    }

    fn map_page<'a>(&'a self, shapes: Page<'a>, at: GranuleId) -> Result<Page<'a>, Damage> {
        let names = EntryNames::open(self.section(self.footer.entry_names).read_all()?)?;
        let (layout, stored_bytes) = (ColumnLayout::of(&ColumnType::String), shapes.stored_bytes);
        let assemble = move |rows: &[u32], out: &mut Column| {
            let mut coded = Coded::default();
            shapes.values.read_coded(rows, &mut coded)?;
            names.assemble(rows, &coded, |id, rows, out| self.page(id, layout, at)?.values.read(rows, out), out)
        };
        Ok(Page::new(PageValues::Computed(Box::new(assemble)), stored_bytes))
    }

    fn rare_page(&self, id: ColumnId, layout: ColumnLayout, at: GranuleId) -> Result<Page<'_>, Damage> {
        let Some(rare) = self.rare(id, layout, at.run)? else { return Ok(Page::absent(layout)) };
        let held = rare.rows.within(self.runs[at.run as usize].granule(at.granule))?;
        let stored_bytes = rare.stored_bytes * held.1.len() / rare.rows.len().max(1);
        Ok(Page::new(PageValues::sparse(held, rare.values()?, layout), stored_bytes))
    }
}

impl Segment for OpenPart {
    fn damaged(&self, damage: Damage) -> Error {
        self.file.explain(damage)
    }

    fn runs(&self) -> &[Run] {
        &self.runs
    }

    fn summary(&self, id: ColumnId, layout: ColumnLayout, run: Option<u32>) -> Result<Summary<'_>, Damage> {
        let paged = self.paged(id)?;
        let stored = |column: Paged<'_>, span, rows| {
            self.summaries(column.column.directory.summaries, column, layout)?.get(span, rows)
        };
        let Some(run) = run else {
            return match paged.filter(|column| column.column.has_every_run) {
                Some(column) => stored(column, self.runs.len(), self.rows),
                None => (0..self.runs.len() as u32)
                    .try_fold(Summary::default(), |whole, run| Ok(whole.merge(self.summary(id, layout, Some(run))?))),
            };
        };
        let rows = self.runs[run as usize].rows();
        if let Some(column) = paged.filter(|column| column.run(run).is_some()) {
            return stored(column, run as usize, rows);
        }
        let held = self.rare(id, layout, run)?.map_or_else(Summary::default, |rare| rare.summary);
        Ok(held.merge(Summary::constant(rows - held.rows, layout.default)))
    }

    fn run_summaries(&self, id: ColumnId, layout: ColumnLayout) -> Result<Option<SummaryTable<'_>>, Damage> {
        let paged = self.paged(id)?.filter(|column| column.column.has_every_run);
        paged.map(|column| self.summaries(column.column.directory.summaries, column, layout)).transpose()
    }

    fn granule_summaries(
        &self,
        id: ColumnId,
        layout: ColumnLayout,
        run: u32,
    ) -> Result<Option<SummaryTable<'_>>, Damage> {
        if let Some((column, run)) = self.paged_run(id, run)? {
            return self.summaries(run.summaries, column, layout).map(Some);
        }
        let is_rare = self.rare_keys(run)?.is_some_and(|keys| keys.find(id).is_some());
        Ok((!is_rare).then(|| SummaryTable::constant(layout.default)))
    }

    fn sketch(&self, id: ColumnId) -> Result<Option<DistinctSketch>, Damage> {
        let found = self.paged(id)?.and_then(|paged| self.optional(&paged.column.directory.statistics, SKETCH));
        found.map(|section| DistinctSketch::open(section.read_all()?)).transpose()
    }

    fn index(
        &self,
        id: ColumnId,
        layout: ColumnLayout,
        run: u32,
        kind: RunIndex,
    ) -> Result<Option<Section<'_>>, Damage> {
        // An index holds the stored words, so it is of no use once the column has widened.
        let paged = self.paged_run(id, run)?.filter(|(column, _)| column.domain() == layout.domain);
        Ok(paged.and_then(|(_, run)| self.optional(&run.indexes, kind as u8)))
    }

    fn lexicon(&self, id: ColumnId, run: u32) -> Result<Option<Lexicon<'_>>, Damage> {
        Ok(self.paged_run(id, run)?.and_then(|(paged, run)| {
            let (lexicons, number) = (&paged.column.directory.lexicons, run.lexicon? as usize);
            let terms = lexicons.get(number)?.terms.map(|extent| self.section(extent));
            Some(Lexicon { number, count: lexicons.len(), terms, first_granule: run.lexicon_granule as usize })
        }))
    }

    fn value_list(&self, id: ColumnId, layout: ColumnLayout, run: u32) -> Result<Option<ValueList<'_>>, Damage> {
        let Some(paged @ (column, extents)) = self.paged_run(id, run)? else {
            let Some(rare) = self.rare(id, layout, run)? else { return Ok(None) };
            return Ok(Some(ValueList::Rare { rows: rare.rows, values: rare.values()?, filter: rare.filter }));
        };
        let Some(number) = extents.group else { return Ok(None) };
        column.domain().check_widens_to(layout.domain)?;
        let group = self.group(run, number)?;
        let granules = self.section(group.granules).read_all()?.as_chunks().0;
        let values = self.grouped_values(paged, layout, self.combinations(extents, group)?, granules.len())?;
        Ok(Some(ValueList::Combinations { values, granules }))
    }

    fn entry(&self, map: ColumnId, key: &[u8]) -> Result<StoredEntry, Damage> {
        let Some(column) = self.paged(map)? else { return Ok(StoredEntry::Absent) };
        Ok(match EntryNames::open(self.section(self.footer.entry_names).read_all()?)?.find(map, key) {
            Some(id) => StoredEntry::Column(id),
            None if column.entry.is_split && !self.footer.has_unnamed_entries => StoredEntry::Absent,
            None => StoredEntry::WithinMap,
        })
    }

    fn page(&self, id: ColumnId, layout: ColumnLayout, at: GranuleId) -> Result<Page<'_>, Damage> {
        let Some(paged @ (column, run)) = self.paged_run(id, at.run)? else { return self.rare_page(id, layout, at) };
        column.domain().check_widens_to(layout.domain)?;
        match run.group {
            Some(number) => self.grouped_page(paged, self.group(at.run, number)?, layout, at),
            None if column.entry.is_split && id.entry_number().is_none() => {
                self.map_page(self.own_page(paged, layout, at)?, at)
            }
            None => self.own_page(paged, layout, at),
        }
    }

    fn common_columns(&self, run: u32) -> Result<Vec<ColumnId>, Damage> {
        let mut ids = Vec::new();
        for (position, id) in self.footer.columns.iter().map(|column| ColumnId(column.id)).enumerate() {
            if id.entry_number().is_none() && self.paged_at(position)?.run(run).is_some() {
                ids.push(id);
            }
        }
        Ok(ids)
    }

    fn rare_columns(&self, run: u32, rows: &[u32], wanted: &LayoutOf<'_>) -> Result<SparseColumns, Damage> {
        let (Some(keys), Some(&first), Some(&last)) = (self.rare_keys(run)?, rows.first(), rows.last()) else {
            return Ok(Vec::new());
        };
        let (entry, run) = (&self.footer.runs[run as usize], &self.runs[run as usize]);
        let (run_rows, from_first) = (run.rows() as usize, rows.iter().map(|row| row - first).collect::<Vec<_>>());
        if rows.len() * 2 > run_rows {
            self.file.read_ahead(entry.rare_values);
        }
        let mut columns = Vec::new();
        for position in keys.of_rows(self.section(entry.row_keys), run, rows)? {
            let Some((id, layout)) = keys.column(position).and_then(|id| Some((id, wanted(id)?))) else { continue };
            let rare = RareValues::parse(keys.values(position)?, run_rows, layout)?;
            let (first_value, held) = rare.rows.within(first as usize..last as usize + 1)?;
            let (mut places, mut positions, mut values) = (Vec::new(), Vec::new(), Column::new(layout.domain));
            for_each_common(&from_first, &held, |place, position| {
                places.push(place as u32);
                positions.push(first_value + position as u32);
            });
            rare.values()?.read(&positions, &mut values)?;
            columns.push((id, Sparse { rows: Some(places), values }));
        }
        Ok(columns)
    }

    fn prefetch(&self, columns: &[(ColumnId, ColumnLayout)], at: GranuleId) {
        // Damage is left for the read itself to report.
        let pages_of =
            |&(id, _): &(ColumnId, ColumnLayout)| self.pages_of(at.run, self.paged_run(id, at.run).ok()??.1).ok();
        let sections: SmallVec<[_; 16]> = columns.iter().filter_map(pages_of).collect();
        for (offsets, _) in &sections {
            self.file.prefetch(offsets.start as usize, pages::offsets_of(at.granule));
        }
        for &(offsets, pages) in &sections {
            let span = pages::span(self.section(offsets), at.granule);
            span.into_iter().for_each(|span| self.file.prefetch(pages.start as usize, span));
        }
    }

    fn ask_for(&self, wants: &[Want]) -> usize {
        self.ask_store_for(wants)
    }
}
