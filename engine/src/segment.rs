//! Rows that never change, as readers see them. A part on disk and a chunk of a memtable are read alike.
//!
//! A segment is a list of runs, and a run a list of at most 64 granules. Each level has a summary of each column.

use std::ops::Range;

use grainlog_index::{
    ColumnId, Damage, DistinctSketch, MAX_RUN_GRANULES, Scalar, Section, Summary, SummaryTable, SummaryTableBuilder,
};

use crate::Error;
use crate::codec::NullMask;
use crate::codec::text::TextPage;
use crate::codec::words::Words;
use crate::column::{Coded, Column, ColumnLayout, NULL};

/// The sizes at which a granule and a run end early, so that reading the one and writing the other take bounded memory.
struct ByteLimits {
    granule: u64,
    run: u64,
}

const USUAL_LIMITS: ByteLimits = ByteLimits { granule: 16 << 20, run: 48 << 20 };
/// Long rows are nearly all text, which takes several times its size to encode. Their runs still have eight granules,
/// since a bloom filter takes as much room for fewer.
const LONG_ROW_LIMITS: ByteLimits = ByteLimits { granule: 2 << 20, run: 16 << 20 };
/// Well over what the most columns that a table may have take by themselves.
const LONG_ROW_BYTES: u64 = 32 << 10;

/// Up to 64 consecutive granules, which share their set and bloom indexes and are written together.
#[derive(Clone, Default)]
pub(crate) struct Run {
    pub(crate) granule_rows: Vec<u32>,
    /// The memory that each granule takes once decoded.
    pub(crate) granule_bytes: Vec<u64>,
}

impl Run {
    pub(crate) fn rows(&self) -> u32 {
        self.granule_rows.iter().sum()
    }

    /// The rows of each granule, counted from the start of the run.
    pub(crate) fn granules(&self) -> impl Iterator<Item = Range<usize>> {
        self.granule_rows.iter().scan(0, |start, &rows| {
            *start += rows as usize;
            Some(*start - rows as usize..*start)
        })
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
#[derive(Clone, Copy)]
pub(crate) enum RunIndex {
    Set = 1,
    Bloom = 2,
    Variables = 3,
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

/// Wherever a method gives `None` for a column, the segment lacks it, and its rows read the column's default.
pub(crate) trait Segment: Send + Sync {
    /// The error for damage that was met in this segment.
    fn damaged(&self, damage: Damage) -> Error;

    fn runs(&self) -> &[Run];

    fn rows(&self) -> u32;

    fn granules(&self) -> u64;

    /// A summary for each run, and then one for the whole segment.
    fn run_summaries(&self, column: ColumnId) -> Result<Option<SummaryTable<'_>>, Damage>;

    fn granule_summaries(&self, column: ColumnId, run: u32) -> Result<Option<SummaryTable<'_>>, Damage>;

    fn sketch(&self, column: ColumnId) -> Result<Option<DistinctSketch>, Damage>;

    fn index(&self, _column: ColumnId, _run: u32, _kind: RunIndex) -> Option<Section<'_>> {
        None
    }

    fn lexicon(&self, _column: ColumnId, _run: u32) -> Option<Lexicon<'_>> {
        None
    }

    fn page(&self, column: ColumnId, layout: ColumnLayout, at: GranuleId) -> Result<Page<'_>, Damage>;

    /// A hint that these pages will be read soon, so that the waits for them can overlap.
    fn prefetch(&self, _columns: &[(ColumnId, ColumnLayout)], _at: GranuleId) {}
}

/// One column of one granule, parsed and not yet decoded.
pub(crate) struct Page<'a> {
    pub(crate) values: PageValues<'a>,
    pub(crate) stored_bytes: usize,
}

#[expect(clippy::large_enum_variant, reason = "a box would cost an allocation for each page read")]
pub(crate) enum PageValues<'a> {
    Constant(Option<Scalar<'static>>),
    Memory { column: &'a Column, first_row: usize },
    Words(NullMask<'a>, Words<'a>),
    Text(NullMask<'a>, TextPage<'a>),
}

impl Page<'_> {
    pub(crate) fn absent(layout: ColumnLayout) -> Self {
        Self { values: PageValues::Constant(layout.default), stored_bytes: 0 }
    }

    /// As [`Self::read`], for a column of bytes.
    pub(crate) fn read_coded(&self, rows: &[u32], out: &mut Coded) -> Result<(), Damage> {
        let start = out.codes.len();
        let mut add = |value: Option<Scalar<'_>>, rows: usize| {
            out.codes.extend(std::iter::repeat_n(value.map_or(NULL, |_| out.next_code()), rows));
            if let Some(Scalar::Bytes(bytes)) = value {
                out.values.push(bytes);
            }
        };
        match &self.values {
            PageValues::Constant(value) => add(*value, rows.len()),
            PageValues::Memory { column, first_row } => {
                rows.iter().for_each(|&row| add(column.get(first_row + row as usize), 1))
            }
            PageValues::Words(..) => return Err(Damage("a page of words is in a column of bytes")),
            PageValues::Text(nulls, page) if nulls.is_empty() => page.read_coded(rows, out)?,
            PageValues::Text(nulls, page) => {
                // Only what some row holds may be among the values, and a NULL's filler may not be.
                page.read_coded(&rows.iter().copied().filter(|&row| !nulls.is_null(row)).collect::<Vec<_>>(), out)?;
                let mut codes = out.codes.split_off(start).into_iter();
                out.codes.extend(
                    rows.iter().map(|&row| if nulls.is_null(row) { NULL } else { codes.next().unwrap_or(NULL) }),
                );
            }
        }
        Ok(())
    }

    /// Appends the values of `rows`, which rise.
    pub(crate) fn read(&self, rows: &[u32], out: &mut Column) -> Result<(), Damage> {
        let start = out.len();
        let nulls = match &self.values {
            PageValues::Constant(value) => {
                rows.iter().for_each(|_| out.push(*value));
                return Ok(());
            }
            PageValues::Memory { column, first_row } => {
                rows.iter().for_each(|&row| out.push(column.get(first_row + row as usize)));
                return Ok(());
            }
            PageValues::Words(nulls, words) => {
                words.read(rows, &mut out.words);
                nulls
            }
            PageValues::Text(nulls, page) => {
                page.read(rows, &mut out.strings)?;
                nulls
            }
        };
        if !nulls.is_empty() {
            let null_rows = rows.iter().zip(start..).filter(|&(&row, _)| nulls.is_null(row));
            null_rows.for_each(|(_, position)| out.mark_null(position));
        }
        Ok(())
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
