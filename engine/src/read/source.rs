//! A segment as one read sees it: with the columns that are worked out from others, and with what the read has learnt
//! of its lexicons and summaries. None of that outlives the read.

use std::sync::{Arc, OnceLock};

use grainlog_index::{
    ColumnId, Damage, Overlap, Scalar, Section, Summary, SummaryTable, SummaryTableBuilder, TermMatches, map_entries,
};

use super::by_template::TemplateResults;
use super::fates::Fates;
use super::request::MapEntry;
use super::whole_rows;
use crate::codec::TemplateFindings;
use crate::column::{Coded, Column, ColumnLayout, NumberView, STORED, Sparse, SparseColumns};
use crate::page::{Page, PageValues};
use crate::segment::{
    GranuleId, LayoutOf, Lexicon, ListedSegment, Run, RunIndex, Segment, StoredEntry, ValueList, Want,
};
use crate::{Error, TableSchema};

/// What all sources of one read know of it.
pub(super) struct ReadContext {
    pub(super) schema: Arc<TableSchema>,
    pub(super) entries: Vec<MapEntry>,
    /// How many nodes the condition has.
    pub(super) nodes: usize,
}

pub(super) struct Source {
    segment: Arc<dyn ListedSegment>,
    failure_to_open: OnceLock<Error>,
    context: Arc<ReadContext>,
    /// For each node of the condition, and then for each lexicon of its column.
    findings: OnceLock<Vec<OnceLock<Vec<Findings>>>>,
    /// For each of the read's entries.
    stored_entries: OnceLock<Result<Vec<StoredEntry>, Damage>>,
    measured: OnceLock<Box<MeasuredColumn>>,
    pub(super) fates: Option<Arc<Fates>>,
}

/// What one lexicon says of one node of the condition.
#[derive(Default)]
pub(super) struct Findings {
    pub(super) terms: OnceLock<Result<Option<TermMatches>, Damage>>,
    pub(super) templates: TemplateFindings,
    /// Of an opaque condition that goes by a text's shape.
    pub(super) shapes: OnceLock<TemplateResults>,
    /// Of an AND or an OR, for its leaves.
    pub(super) overlaps: OnceLock<Result<Vec<Overlap>, Damage>>,
}

/// Summaries that are not stored, and have been made from the values. A read needs them only for the few columns that
/// it sorts or groups by, so these are a list, which threads can extend without a lock.
struct MeasuredColumn {
    id: ColumnId,
    /// For each run, a table of its granules and then of itself.
    runs: Vec<OnceLock<Result<Vec<u8>, Damage>>>,
    next: OnceLock<Box<MeasuredColumn>>,
}

impl Source {
    pub(super) fn new(segment: Arc<dyn ListedSegment>, context: Arc<ReadContext>) -> Self {
        let (failure_to_open, findings, stored_entries, measured, fates) = Default::default();
        Self { segment, failure_to_open, context, findings, stored_entries, measured, fates }
    }

    pub(super) fn damaged(&self) -> impl FnOnce(Damage) -> Error {
        |damage| match self.failure_to_open.get() {
            Some(failure) => failure.clone(),
            None => self.segment.segment().map_or_else(|failure| failure, |segment| segment.damaged(damage)),
        }
    }

    /// If the segment cannot be opened, [`Self::damaged`] gives the true cause, which need not be damage.
    #[inline]
    fn segment(&self) -> Result<&dyn Segment, Damage> {
        self.segment.segment().map_err(|failure| {
            _ = self.failure_to_open.set(failure);
            Damage("it could not be opened")
        })
    }

    pub(super) fn rows(&self) -> u32 {
        self.segment.rows()
    }

    pub(super) fn granules(&self) -> u64 {
        self.segment.granules()
    }

    /// Opens the segment.
    pub(super) fn runs(&self) -> Result<&[Run], Error> {
        self.segment.segment().map(Segment::runs)
    }

    /// One of [`Self::runs`], which has opened the segment.
    #[inline]
    pub(super) fn run(&self, run: u32) -> &Run {
        &self.runs().unwrap_or_default()[run as usize]
    }

    pub(super) fn granule_rows(&self, run: u32) -> &[u32] {
        &self.run(run).granule_rows
    }

    /// The summary of the whole segment, if it is at hand without opening that.
    pub(super) fn listed_summary(&self, column: ColumnId) -> Option<Summary<'static>> {
        self.segment.listed_summary(column)
    }

    #[inline]
    pub(super) fn layout(&self, column: ColumnId) -> Result<ColumnLayout, Damage> {
        self.context.schema.layout(column).map_err(|_| Damage("it is asked for a column that its table lacks"))
    }

    /// The segment's own id for a column of the read. `None` if it must be worked out from other columns.
    #[inline]
    fn stored(&self, column: ColumnId) -> Result<Option<ColumnId>, Damage> {
        let Some(number) = column.entry_number() else {
            return Ok(Some(column).filter(|_| !column.is_computed()));
        };
        if column.view() > STORED {
            return Ok(None);
        }
        let find = |entry: &MapEntry| self.segment()?.entry(entry.map, &entry.key);
        let entries = self.stored_entries.get_or_init(|| self.context.entries.iter().map(find).collect());
        Ok(match entries.as_ref().map_err(|damage| *damage)?.get(number) {
            Some(StoredEntry::Column(id)) => Some(*id),
            Some(StoredEntry::WithinMap) => None,
            Some(StoredEntry::Absent) | None => Some(ColumnId::ABSENT),
        })
    }

    /// Of one run, or of the whole segment. `None` if it would take reading the values.
    pub(super) fn stored_summary(&self, column: ColumnId, run: Option<u32>) -> Result<Option<Summary<'_>>, Damage> {
        if run.is_none()
            && let Some(listed) = self.listed_summary(column)
        {
            return Ok(Some(listed));
        }
        if let Some((view, path)) = number_view(column) {
            return Ok(self.stored_summary(path, run)?.and_then(|stored| view.summary(stored)));
        }
        self.stored(column)?.map(|id| self.segment()?.summary(id, self.layout(column)?, run)).transpose()
    }

    /// As [`Segment::run_summaries`].
    pub(super) fn run_summaries(&self, column: ColumnId) -> Result<Option<SummaryTable<'_>>, Damage> {
        self.stored(column)?.map_or(Ok(None), |id| self.segment()?.run_summaries(id, self.layout(column)?))
    }

    /// Of one run, or of the whole segment.
    pub(super) fn summary(&self, column: ColumnId, run: Option<u32>) -> Result<Summary<'_>, Damage> {
        if let Some(stored) = self.stored_summary(column, run)? {
            return Ok(stored);
        }
        run.map_or(0..self.segment()?.runs().len() as u32, |run| run..run + 1).try_fold(
            Summary::default(),
            |whole, number| {
                let run = self.run(number);
                Ok(whole.merge(self.measure(column, number)?.get(run.granule_rows.len(), run.rows())?))
            },
        )
    }

    pub(super) fn granule_summaries(&self, column: ColumnId, run: u32) -> Result<SummaryTable<'_>, Damage> {
        let stored = self.stored(column)?.map(|id| self.segment()?.granule_summaries(id, self.layout(column)?, run));
        stored.transpose()?.flatten().map_or_else(|| self.measure(column, run), Ok)
    }

    pub(super) fn granule_summary(&self, column: ColumnId, at: GranuleId) -> Result<Summary<'_>, Damage> {
        let granule = at.granule as usize;
        self.granule_summaries(column, at.run)?.get(granule, self.granule_rows(at.run)[granule])
    }

    fn measure(&self, id: ColumnId, run: u32) -> Result<SummaryTable<'_>, Damage> {
        let runs = self.segment()?.runs();
        let new = || {
            Box::new(MeasuredColumn { id, runs: runs.iter().map(|_| OnceLock::new()).collect(), next: OnceLock::new() })
        };
        let mut column = self.measured.get_or_init(new);
        while column.id != id {
            column = column.next.get_or_init(new);
        }
        let layout = self.layout(id)?;
        let table = column.runs[run as usize].get_or_init(|| self.summarize(id, layout, run));
        SummaryTable::open(table.as_ref().map_err(|damage| *damage)?, layout.domain, layout.domain)
    }

    fn summarize(&self, id: ColumnId, layout: ColumnLayout, run: u32) -> Result<Vec<u8>, Damage> {
        let (spans, mut values) = (self.run(run), Column::new(layout.domain));
        if let Some(table) = self.summarize_by_bounds(id, run)? {
            return Ok(table);
        }
        let mut held = None;
        if let Some(ValueList::Rare { rows, values: page, .. }) = self.value_list(id, run)? {
            let (_, rows) = rows.within(0..spans.rows() as usize)?;
            page.read(&Vec::from_iter(0..rows.len() as u32), &mut values)?;
            held = Some(rows);
        } else {
            for (&rows, granule) in spans.granule_rows.iter().zip(0..) {
                self.page(id, layout, GranuleId { run, granule })?
                    .values
                    .read(&Vec::from_iter(0..rows), &mut values)?;
            }
        }
        let (column, mut table) = (Sparse { rows: held, values }, SummaryTableBuilder::default());
        let summaries = spans.granules().map(|rows| column.summary(rows, layout.default));
        let whole = summaries.inspect(|summary| table.push(summary)).fold(Summary::default(), Summary::merge);
        table.push(&whole);
        Ok(table.finish())
    }

    /// The summaries of a path as numbers, from the stored ones of its bytes. Only a granule that has other values is read.
    fn summarize_by_bounds(&self, id: ColumnId, run: u32) -> Result<Option<Vec<u8>>, Damage> {
        let Some((view, path)) = number_view(id) else { return Ok(None) };
        let Some(stored) = self.stored(path)? else { return Ok(None) };
        let Some(bounds) = self.segment()?.granule_summaries(stored, self.layout(path)?, run)? else { return Ok(None) };
        let (layout, mut table, mut whole) = (self.layout(id)?, SummaryTableBuilder::default(), Summary::default());
        for (&rows, granule) in self.granule_rows(run).iter().zip(0..) {
            let summary = match view.summary(bounds.get(granule as usize, rows)?) {
                Some(summary) => summary,
                None => {
                    let mut values = Column::new(layout.domain);
                    self.page(id, layout, GranuleId { run, granule })?
                        .values
                        .read(&Vec::from_iter(0..rows), &mut values)?;
                    let words = (0..rows as usize).filter(|&row| !values.is_null(row)).map(|row| values.words[row]);
                    Summary::of_words(rows, layout.domain, words)
                }
            };
            table.push(&summary);
            whole = whole.merge(summary);
        }
        table.push(&whole);
        Ok(Some(table.finish()))
    }

    pub(super) fn index(&self, column: ColumnId, run: u32, kind: RunIndex) -> Result<Option<Section<'_>>, Damage> {
        self.stored(column)?.map_or(Ok(None), |id| self.segment()?.index(id, self.layout(column)?, run, kind))
    }

    pub(super) fn lexicon(&self, column: ColumnId, run: u32) -> Result<Option<Lexicon<'_>>, Damage> {
        self.stored(column)?.map_or(Ok(None), |id| self.segment()?.lexicon(id, run))
    }

    pub(super) fn value_list(&self, column: ColumnId, run: u32) -> Result<Option<ValueList<'_>>, Damage> {
        self.stored(column)?.map_or(Ok(None), |id| self.segment()?.value_list(id, self.layout(column)?, run))
    }

    #[inline]
    pub(super) fn page(&self, column: ColumnId, layout: ColumnLayout, at: GranuleId) -> Result<Page<'_>, Damage> {
        match self.stored(column)? {
            Some(id) => self.segment()?.page(id, layout, at),
            None => self.computed_page(column, at),
        }
    }

    fn computed_page(&self, column: ColumnId, at: GranuleId) -> Result<Page<'_>, Damage> {
        if let Some((view, path)) = number_view(column) {
            let Page { values: stored, stored_bytes, .. } = self.page(path, self.layout(path)?, at)?;
            let read = move |rows: &[u32], out: &mut Column| {
                let mut coded = Coded::default();
                stored.read_coded(rows, &mut coded)?;
                let numbers: Vec<_> = coded.values.iter().map(|stored| view.value(Some(stored))).collect();
                coded
                    .codes
                    .iter()
                    .for_each(|&code| out.push(numbers.get(code as usize).map_or(view.value(None), |it| *it)));
                Ok(())
            };
            return Ok(Page::new(PageValues::Computed(Box::new(read)), stored_bytes));
        }
        let Some(MapEntry { map, key }) = column.entry_number().and_then(|number| self.context.entries.get(number))
        else {
            let read = move |rows: &[u32], out: &mut Column| {
                whole_rows::append_as_text(self.segment()?, &self.context.schema, column, (at, rows), out)
            };
            return Ok(Page::new(PageValues::Computed(Box::new(read)), 0));
        };
        let default = self.layout(column)?.default;
        let Page { values: maps, stored_bytes, .. } = self.segment()?.page(*map, self.layout(*map)?, at)?;
        let read = move |rows: &[u32], out: &mut Column| {
            let mut coded = Coded::default();
            maps.read_coded(rows, &mut coded)?;
            let value_in = |map| map_entries(map).find(|(own, _)| own == key).map(|(_, value)| Scalar::Bytes(value));
            let values: Vec<_> = coded.values.iter().map(value_in).collect();
            coded.codes.iter().for_each(|&code| out.push(values.get(code as usize).copied().flatten().or(default)));
            Ok(())
        };
        Ok(Page::new(PageValues::Computed(Box::new(read)), stored_bytes))
    }

    /// As [`whole_rows::read`].
    pub(super) fn whole_rows(
        &self,
        at: GranuleId,
        rows: &[u32],
        wanted: &LayoutOf<'_>,
    ) -> Result<(SparseColumns, usize), Damage> {
        whole_rows::read(self.segment()?, at, rows, wanted)
    }

    /// As [`Segment::common_columns`].
    pub(super) fn common_columns(&self, run: u32) -> Result<Vec<ColumnId>, Damage> {
        self.segment()?.common_columns(run)
    }

    /// As [`Segment::rare_columns`].
    pub(super) fn rare_columns(&self, run: u32, rows: &[u32], wanted: &LayoutOf<'_>) -> Result<SparseColumns, Damage> {
        self.segment()?.rare_columns(run, rows, wanted)
    }

    /// As [`Segment::prefetch`]. A Map's entry has another id in the segment, which at worst wastes the hint.
    pub(super) fn prefetch(&self, columns: &[(ColumnId, ColumnLayout)], at: GranuleId) {
        self.segment().into_iter().for_each(|segment| segment.prefetch(columns, at));
    }

    /// `None` unless it is a part in a store.
    #[inline]
    pub(super) fn remote_id(&self) -> Option<u128> {
        self.segment.remote().map(|file| file.id())
    }

    /// As [`RemoteFile::room_ahead`](crate::RemoteFile::room_ahead).
    pub(super) fn room_ahead(&self) -> usize {
        self.segment.remote().map_or(0, |file| file.room_ahead())
    }

    pub(super) fn ask_to_open(&self) {
        self.segment.ask_to_open();
    }

    /// As [`Segment::ask_for`].
    pub(super) fn ask_for(&self, wants: &[Want]) -> usize {
        self.segment().map_or(0, |segment| segment.ask_for(wants))
    }

    /// The segment's column that one of the read's comes from. `None` if that takes all of them.
    pub(super) fn stored_for(&self, column: ColumnId) -> Option<ColumnId> {
        let column = number_view(column).map_or(column, |(_, path)| path);
        let map = || Some(self.context.entries.get(column.entry_number()?)?.map);
        self.stored(column).ok().flatten().or_else(map)
    }

    pub(super) fn findings(&self, node: usize, lexicon: &Lexicon<'_>) -> &Findings {
        let by_node = self.findings.get_or_init(|| (0..self.context.nodes).map(|_| OnceLock::new()).collect());
        &by_node[node].get_or_init(|| (0..lexicon.count).map(|_| Findings::default()).collect())[lexicon.number]
    }
}

/// If the column is a path as numbers: how it is worked out, and the column of the path's stored bytes.
#[inline]
fn number_view(column: ColumnId) -> Option<(NumberView, ColumnId)> {
    Some((NumberView::of(column)?, ColumnId::of_entry(column.entry_number()?).with_view(STORED)))
}
