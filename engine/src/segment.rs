//! Rows that never change, as readers see them. A part on disk and a chunk of a memtable are read alike.
//!
//! A segment is a list of runs, and a run a list of at most 64 granules. Each level has a summary of each column.

use std::ops::Range;

use grainlog_index::{
    ColumnId, Damage, DistinctSketch, MAX_RUN_GRANULES, Section, Summary, SummaryTable, SummaryTableBuilder,
};

use crate::codec::postings::Postings;
use crate::column::{ColumnLayout, SparseColumns};
use crate::page::{Page, PageValues};
use crate::{Error, RemoteFile, Result};

/// The sizes at which a granule and a run end early, so that reading the one and writing the other take bounded memory.
struct ByteLimits {
    granule: u64,
    run: u64,
}

const USUAL_LIMITS: ByteLimits = ByteLimits { granule: 16 << 20, run: 48 << 20 };
/// Long rows are nearly all text, which takes several times its size to encode. Their runs still have eight granules,
/// since a bloom filter takes as much room for fewer.
const LONG_ROW_LIMITS: ByteLimits = ByteLimits { granule: 2 << 20, run: 16 << 20 };
/// Well over what a row of a thousand numbers takes.
const LONG_ROW_BYTES: u64 = 32 << 10;

/// Up to 64 consecutive granules, which share their set and bloom indexes and are written together.
#[derive(Clone, Default)]
pub(crate) struct Run {
    pub(crate) granule_rows: Vec<u32>,
    /// The memory that each granule takes once decoded.
    pub(crate) granule_bytes: Vec<u64>,
    rows: u32,
}

impl Run {
    pub(crate) fn new(granule_rows: Vec<u32>, granule_bytes: Vec<u64>) -> Self {
        let rows = granule_rows.iter().fold(0u32, |sum, &rows| sum.saturating_add(rows));
        Self { granule_rows, granule_bytes, rows }
    }

    pub(crate) fn rows(&self) -> u32 {
        self.rows
    }

    /// About what one of a granule's rows takes once decoded, with all of its table's columns.
    pub(crate) fn row_bytes(&self, granule: u32) -> usize {
        (self.granule_bytes[granule as usize] / u64::from(self.granule_rows[granule as usize])) as usize
    }

    /// The rows of each granule, counted from the start of the run.
    pub(crate) fn granules(&self) -> impl Iterator<Item = Range<usize>> {
        self.granule_rows.iter().scan(0, |start, &rows| {
            *start += rows as usize;
            Some(*start - rows as usize..*start)
        })
    }

    /// The rows of one granule, counted from the start of the run.
    pub(crate) fn granule(&self, granule: u32) -> Range<usize> {
        let start = self.granule_rows[..granule as usize].iter().sum::<u32>() as usize;
        start..start + self.granule_rows[granule as usize] as usize
    }

    /// Adds up to `rows` rows, in granules of `granule_rows`. Returns how many fit: fewer if the run is full.
    pub(crate) fn extend(&mut self, rows: u32, row_bytes: u64, granule_rows: u32) -> u32 {
        let limits = if row_bytes < LONG_ROW_BYTES { USUAL_LIMITS } else { LONG_ROW_LIMITS };
        let mut added = 0;
        while added < rows {
            let open = self.granule_rows.last_mut().zip(self.granule_bytes.last_mut());
            match open.filter(|(rows, bytes)| **rows < granule_rows && **bytes < limits.granule) {
                Some((open_rows, open_bytes)) => {
                    let room = (limits.granule - *open_bytes).div_ceil(row_bytes.max(1)) as u32;
                    let taken = (rows - added).min(granule_rows - *open_rows).min(room);
                    *open_rows += taken;
                    *open_bytes += u64::from(taken) * row_bytes;
                    added += taken;
                }
                None => {
                    if self.granule_rows.len() == MAX_RUN_GRANULES
                        || self.granule_bytes.iter().sum::<u64>() >= limits.run
                    {
                        break;
                    }
                    self.granule_rows.push(0);
                    self.granule_bytes.push(0);
                }
            }
        }
        self.rows += added;
        added
    }
}

/// The stored table of these summaries, and one summary that covers them all.
pub(crate) fn summarize<'a>(summaries: impl Iterator<Item = Summary<'a>>) -> (Vec<u8>, Summary<'a>) {
    let mut table = SummaryTableBuilder::default();
    let whole = summaries.inspect(|summary| table.push(summary)).fold(Summary::default(), Summary::merge);
    (table.finish(), whole)
}

/// A granule within its segment: its run, and its position in that run.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct GranuleId {
    pub(crate) run: u32,
    pub(crate) granule: u32,
}

/// The optional sections of one column of one run. A footer lists them under these numbers.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum RunIndex {
    Set = 1,
    Bloom = 2,
    Variables = 3,
    /// A Map's `Bloom` holds its keys, and this filter its values.
    MapValues = 4,
}

/// The templates and the term index that some runs of a String column share.
pub(crate) struct Lexicon<'a> {
    /// Its position among the column's lexicons, and how many those are.
    pub(crate) number: usize,
    pub(crate) count: usize,
    pub(crate) terms: Option<Section<'a>>,
    /// Where the run starts among the lexicon's granules.
    pub(crate) first_granule: usize,
}

/// The layout of each column that a reader wants.
pub(crate) type LayoutOf<'a> = dyn Fn(ColumnId) -> Option<ColumnLayout> + 'a;

/// How a segment holds one key of a Map.
#[derive(Clone, Copy)]
pub(crate) enum StoredEntry {
    /// As a String column of its own.
    Column(ColumnId),
    /// No row has it.
    Absent,
    /// Only the Map itself can tell.
    WithinMap,
}

/// All of one column's values in one run, where they are few. Testing them bounds the run's granules.
pub(crate) enum ValueList<'a> {
    /// Those of a rare key, with their rows within the run.
    Rare { rows: Postings<'a>, values: PageValues<'a>, filter: Option<Section<'a>> },
    /// A value for each combination of a group of columns, and for each combination a mask of its granules.
    Combinations { values: PageValues<'a>, granules: &'a [[u8; 8]] },
}

/// Some bytes of one run that a read expects to need.
#[derive(Clone, Copy)]
pub(crate) struct Want {
    /// `None` for every column.
    pub(crate) column: Option<ColumnId>,
    pub(crate) run: u32,
    pub(crate) what: Wanted,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Wanted {
    /// Its granules' summaries and its set, and its filters of whole values or of the tokens that are no terms.
    Indexes { bloom: bool, terms: bool },
    /// Its lexicon's term index.
    Terms,
    /// Where its pages start, and their templates.
    Layout,
    /// The pages of the granules in this mask.
    Pages(u64),
}

/// A segment as far as it is known without reading any of it.
pub(crate) trait ListedSegment: Send + Sync {
    fn rows(&self) -> u32;

    fn granules(&self) -> u64;

    /// The summary of the whole segment, if it is at hand.
    fn listed_summary(&self, _column: ColumnId) -> Option<Summary<'static>> {
        None
    }

    /// Opens it, if need be.
    fn segment(&self) -> Result<&dyn Segment>;

    /// Its file, if that is in a store.
    fn remote(&self) -> Option<&dyn RemoteFile> {
        None
    }

    /// Asks its store for what opening it takes, and does not wait.
    fn ask_to_open(&self) {}

    /// Of the whole segment.
    fn whole_summary(&self, column: ColumnId, layout: ColumnLayout) -> Result<Summary<'_>> {
        if let Some(listed) = self.listed_summary(column) {
            return Ok(listed);
        }
        let segment = self.segment()?;
        segment.summary(column, layout, None).map_err(|damage| segment.damaged(damage))
    }
}

/// Rows that lack a column read its default. Values come in the domain of the layout that is given, which may be wider
/// than the one that they were stored in.
pub(crate) trait Segment: Send + Sync {
    /// The error for damage that was met in this segment.
    fn damaged(&self, damage: Damage) -> Error;

    fn runs(&self) -> &[Run];

    /// Of one run, or of the whole segment.
    fn summary(&self, column: ColumnId, layout: ColumnLayout, run: Option<u32>) -> Result<Summary<'_>, Damage>;

    /// The summaries of all runs, if they are at hand as one table.
    fn run_summaries(&self, _: ColumnId, _: ColumnLayout) -> Result<Option<SummaryTable<'_>>, Damage> {
        Ok(None)
    }

    /// `None` for a rare key, whose values are too few to be worth a summary for each granule.
    fn granule_summaries(
        &self,
        column: ColumnId,
        layout: ColumnLayout,
        run: u32,
    ) -> Result<Option<SummaryTable<'_>>, Damage>;

    fn sketch(&self, column: ColumnId) -> Result<Option<DistinctSketch>, Damage>;

    fn index(&self, _: ColumnId, _: ColumnLayout, _run: u32, _: RunIndex) -> Result<Option<Section<'_>>, Damage> {
        Ok(None)
    }

    fn lexicon(&self, _: ColumnId, _run: u32) -> Result<Option<Lexicon<'_>>, Damage> {
        Ok(None)
    }

    fn value_list(&self, _: ColumnId, _: ColumnLayout, _run: u32) -> Result<Option<ValueList<'_>>, Damage> {
        Ok(None)
    }

    fn entry(&self, _map: ColumnId, _key: &[u8]) -> Result<StoredEntry, Damage> {
        Ok(StoredEntry::WithinMap)
    }

    fn page(&self, column: ColumnId, layout: ColumnLayout, at: GranuleId) -> Result<Page<'_>, Damage>;

    /// The columns of a run that are not rare in it.
    fn common_columns(&self, run: u32) -> Result<Vec<ColumnId>, Damage>;

    /// The other wanted columns that some of `rows` have, with their values by position among those rows. The rows
    /// rise, and count from the start of the run.
    fn rare_columns(&self, run: u32, rows: &[u32], wanted: &LayoutOf<'_>) -> Result<SparseColumns, Damage>;

    /// A hint that these pages will be read soon, so that the waits for them can overlap.
    fn prefetch(&self, _columns: &[(ColumnId, ColumnLayout)], _at: GranuleId) {}

    /// Asks its store for these, and returns how many bytes they are.
    fn ask_for(&self, _wants: &[Want]) -> usize {
        0
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn granules_and_runs_end_by_rows_or_by_bytes() {
        let granules = |row_bytes| {
            let mut run = Run::default();
            run.extend(1 << 20, row_bytes, 1024);
            run.granule_rows
        };
        assert_eq!(granules(100), [1024; 64]);
        assert_eq!(granules(8 << 10), [1024; 6]);
        assert_eq!(granules(512 << 10), [4; 8]);
        assert_eq!(granules(60 << 20), [1]);
    }
}
