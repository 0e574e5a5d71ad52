//! A part: sorted rows of one partition, in one file that never changes.
//!
//! ```text
//! for each run, for each column: its granules' summaries, its pages, its indexes
//! wherever a lexicon fills up, and at the end: its templates and its term index
//! for each column: its runs' summaries, and a sketch of its distinct values
//! the checksums of all that, and the footer, which locates all that
//! ```

mod column_writer;
mod file;
mod footer;
mod lexicon;
mod packing;
mod run_values;
mod writer;

use std::path::Path;

use grainlog_index::{ByteReader, ColumnId, Damage, DistinctSketch, Domain, Section, SummaryTable};
pub(crate) use run_values::RunValues;
pub(crate) use writer::{PartSpec, PartWriter};

use self::file::PartFile;
use self::footer::{ColumnExtents, Extent, Footer, RunExtents, SKETCH};
use crate::codec::text::TextPage;
use crate::codec::words::Words;
use crate::codec::{NullMask, Templates};
use crate::column::ColumnLayout;
use crate::segment::{GranuleId, Lexicon, Page, PageValues, Run, RunIndex, Segment};
use crate::{Error, Platform, Result, vector};

/// Enough to parse a page by. The rest is fetched once it is opened.
const PAGE_HEAD_BYTES: usize = 256;

/// The partition keys of mixed parts, which hold rows of many partitions far from the present. No real key starts with
/// such a byte. Rows from the future are kept apart, as their dates say nothing of when they may go.
pub(crate) const MIXED_PAST: &[u8] = &[0xfe];
pub(crate) const MIXED_FUTURE: &[u8] = &[0xff];

/// Picks partitions by their keys, as [`Part::partition`] gives them.
pub(crate) type PartitionTest<'a> = dyn Fn(&[u8]) -> bool + 'a;

/// Names a part within its table.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct PartId(pub(crate) u64);

pub(crate) struct Part {
    pub(crate) id: PartId,
    file: PartFile,
    footer: Footer,
    rows: u32,
    granules: u64,
    string_bytes: StringBytes,
}

/// The memory that a part's strings take once decoded. Unlike its numbers, they may be of any size.
#[derive(Clone, Copy, Default)]
pub(crate) struct StringBytes {
    pub(crate) total: u64,
    pub(crate) largest_granule: u64,
}

impl Part {
    /// Reads the footer alone.
    pub(crate) fn open(platform: &Platform, id: PartId, path: &Path) -> Result<Self> {
        let (file, footer) = PartFile::open(platform, path)?;
        let rows = footer.check().map_err(Error::damaged(path))?;
        let granules = footer.runs.iter().map(|run| run.granule_rows.len() as u64).sum();
        let mut part = Self { id, file, footer, rows, granules, string_bytes: StringBytes::default() };
        let each_granule = part.runs().iter().flat_map(|run| run.granule_rows.iter().zip(&run.granule_bytes));
        let strings = each_granule.map(|(&rows, bytes)| bytes.saturating_sub(part.fixed_bytes(rows)));
        part.string_bytes = strings.fold(StringBytes::default(), |so_far, bytes| StringBytes {
            total: so_far.total.saturating_add(bytes),
            largest_granule: so_far.largest_granule.max(bytes),
        });
        Ok(part)
    }

    /// The memory that so many decoded rows take whatever they hold: a word or an offset in each column.
    pub(crate) fn fixed_bytes(&self, rows: u32) -> u64 {
        u64::from(rows) * (self.footer.columns.len() * size_of::<u64>()) as u64
    }

    pub(crate) fn string_bytes(&self) -> StringBytes {
        self.string_bytes
    }

    pub(crate) fn path(&self) -> &Path {
        self.file.path()
    }

    /// The key of its partition. A mixed part has [`MIXED_PAST`] or [`MIXED_FUTURE`].
    pub(crate) fn partition(&self) -> &[u8] {
        &self.footer.partition
    }

    pub(crate) fn is_mixed(&self) -> bool {
        [MIXED_PAST, MIXED_FUTURE].contains(&self.partition())
    }

    pub(crate) fn level(&self) -> u32 {
        self.footer.level
    }

    pub(crate) fn bytes_on_disk(&self) -> u64 {
        self.file.len()
    }

    pub(crate) fn column_ids(&self) -> impl Iterator<Item = ColumnId> {
        self.footer.columns.iter().map(|column| column.id)
    }

    /// Checks every byte against its checksum.
    pub(crate) fn verify(&self) -> Result<()> {
        self.file.verify_all().map_err(Error::damaged(self.path()))
    }

    /// For after a read, as the file may have been cut short or lost a sector in the middle of it.
    pub(crate) fn check_intact(&self) -> Result<()> {
        self.file.check_intact().map_err(Error::damaged(self.path()))
    }

    /// Whether a read has met damage.
    pub(crate) fn is_damaged(&self) -> bool {
        self.file.is_damaged()
    }

    /// Tells this part from any other, without reading its data.
    pub(crate) fn fingerprint(&self) -> u128 {
        self.file.fingerprint()
    }

    /// Gives the whole file, a piece at a time.
    pub(crate) fn copy(&self, write: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        self.file.copy(write)
    }

    /// Lets go of the pages read so far, so that one pass over a large part takes bounded memory.
    pub(crate) fn release_memory(&self) {
        self.file.release_memory();
    }

    fn column(&self, id: ColumnId) -> Option<&ColumnExtents> {
        let columns = &self.footer.columns;
        columns.binary_search_by_key(&id, |column| column.id).ok().map(|position| &columns[position])
    }

    fn run(&self, column: ColumnId, run: u32) -> Option<&RunExtents> {
        self.column(column).map(|column| &column.runs[run as usize])
    }

    fn section(&self, extent: Extent) -> Section<'_> {
        Section { storage: &self.file, start: extent.start as usize, len: extent.len as usize }
    }

    fn optional(&self, sections: &[(u8, Extent)], kind: u8) -> Option<Section<'_>> {
        sections.iter().find(|(stored, _)| *stored == kind).map(|&(_, extent)| self.section(extent))
    }

    fn stored_page(&self, run: &RunExtents, granule: u32) -> Result<&[u8], Damage> {
        let pages = self.section(run.pages);
        let mut offsets = ByteReader::new(pages.read(granule as usize * size_of::<u32>(), 2 * size_of::<u32>())?);
        let (start, end) = (offsets.u32()?, offsets.u32()?);
        pages.read(start as usize, end.checked_sub(start).ok_or(Damage::OUT_OF_BOUNDS)? as usize)
    }

    fn summaries(&self, extent: Option<Extent>) -> Result<Option<SummaryTable<'_>>, Damage> {
        extent.map(|extent| SummaryTable::open(self.section(extent).read_all()?)).transpose()
    }
}

impl Segment for Part {
    fn damaged(&self, damage: Damage) -> Error {
        Error::damaged(self.path())(damage)
    }

    fn runs(&self) -> &[Run] {
        &self.footer.runs
    }

    fn rows(&self) -> u32 {
        self.rows
    }

    fn granules(&self) -> u64 {
        self.granules
    }

    fn run_summaries(&self, column: ColumnId) -> Result<Option<SummaryTable<'_>>, Damage> {
        self.summaries(self.column(column).map(|column| column.summaries))
    }

    fn granule_summaries(&self, column: ColumnId, run: u32) -> Result<Option<SummaryTable<'_>>, Damage> {
        self.summaries(self.run(column, run).map(|run| run.summaries))
    }

    fn sketch(&self, column: ColumnId) -> Result<Option<DistinctSketch>, Damage> {
        let found = self.column(column).and_then(|column| self.optional(&column.statistics, SKETCH));
        found.map(|section| DistinctSketch::open(section.read_all()?)).transpose()
    }

    fn index(&self, column: ColumnId, run: u32, kind: RunIndex) -> Option<Section<'_>> {
        self.optional(&self.run(column, run)?.indexes, kind as u8)
    }

    fn lexicon(&self, column: ColumnId, run: u32) -> Option<Lexicon<'_>> {
        let column = self.column(column)?;
        let run = &column.runs[run as usize];
        let terms = column.lexicons.get(run.lexicon as usize)?.terms.map(|extent| self.section(extent));
        let (number, count) = (run.lexicon as usize, column.lexicons.len());
        Some(Lexicon { number, count, terms, first_granule: run.lexicon_granule as usize })
    }

    fn page(&self, column: ColumnId, layout: ColumnLayout, at: GranuleId) -> Result<Page<'_>, Damage> {
        let Some(column) = self.column(column) else { return Ok(Page::absent(layout)) };
        let run = &column.runs[at.run as usize];
        let rows = self.footer.runs[at.run as usize].granule_rows[at.granule as usize] as usize;
        let stored = self.stored_page(run, at.granule)?;
        vector::prefetch(stored);
        // A scan wants the next page next, and would otherwise wait on memory for about as long as it works.
        vector::prefetch_after(stored);
        let mut reader = ByteReader::new(stored);
        let values = match NullMask::decode(&mut reader, rows)? {
            None => PageValues::Constant(None),
            Some(nulls) if layout.domain == Domain::Bytes => {
                let templates = match column.lexicons.get(run.lexicon as usize) {
                    Some(lexicon) => Templates::open(self.section(lexicon.templates).read_all()?)?,
                    None => Templates::default(),
                };
                PageValues::Text(nulls, TextPage::parse(reader, rows, templates)?)
            }
            Some(nulls) => PageValues::Words(nulls, Words::parse(&mut reader, rows)?),
        };
        Ok(Page { values, stored_bytes: stored.len() })
    }

    fn prefetch(&self, columns: &[(ColumnId, ColumnLayout)], at: GranuleId) {
        let runs = || columns.iter().filter_map(|&(column, _)| self.run(column, at.run));
        let offset_of =
            |run: &RunExtents| (run.pages.start as usize).wrapping_add(at.granule as usize * size_of::<u32>());
        runs().for_each(|run| self.file.prefetch(offset_of(run)));
        // Damage is left for the read itself to report.
        for page in runs().filter_map(|run| self.stored_page(run, at.granule).ok()) {
            vector::prefetch(&page[..page.len().min(PAGE_HEAD_BYTES)]);
        }
    }
}
