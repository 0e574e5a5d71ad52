//! A part's footer and its columns' directories: how its rows are divided, and where in the file everything is.
//!
//! These are the stored forms of format version 2. Bincode writes fields in order and with no names, so a later version
//! needs types of its own.

use std::ops::Range;

use grainlog_index::{Damage, MAX_RUN_GRANULES};
use serde::{Deserialize, Serialize};

#[derive(Serialize, Deserialize)]
pub(super) struct Footer {
    /// The bytes before the checksums.
    pub(super) data_len: u64,
    /// Names the part's partition: the values of the `PARTITION BY` columns, encoded so that keys sort as the values do.
    pub(super) partition: Vec<u8>,
    /// 0 for a flush, and one more than its inputs for a merge.
    pub(super) level: u32,
    pub(super) runs: Vec<RunEntry>,
    /// Those that have pages in some run, sorted by id.
    pub(super) columns: Vec<ColumnEntry>,
    /// The keys of Maps that have columns of their own.
    pub(super) entry_names: Extent,
    /// Whether some key of a Map got no such column.
    pub(super) has_unnamed_entries: bool,
}

/// A range of bytes in the file.
#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Extent {
    pub(super) start: u64,
    pub(super) len: u64,
}

impl Extent {
    pub(super) fn range(self) -> Range<usize> {
        self.start as usize..self.start.saturating_add(self.len) as usize
    }
}

/// Optional sections, each under a number for its kind. A reader skips the kinds that it does not know.
pub(super) type Sections = Vec<(u8, Extent)>;

/// Among a column's statistics: the sketch of its distinct values.
pub(super) const SKETCH: u8 = 1;

/// What a run's columns share.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct RunEntry {
    pub(super) granule_rows: Vec<u32>,
    /// The memory that each granule takes once decoded.
    pub(super) granule_bytes: Vec<u64>,
    /// How many of the table's columns have pages in the run.
    pub(super) common_columns: u32,
    /// The three sections of its rare keys, which are empty if it has none.
    pub(super) rare_directory: Extent,
    pub(super) rare_values: Extent,
    pub(super) row_keys: Extent,
    pub(super) groups: Vec<GroupExtents>,
}

/// Columns that are stored once for each combination of their values.
#[derive(Serialize, Deserialize)]
pub(super) struct GroupExtents {
    pub(super) combinations: u32,
    /// For each granule, a page of each row's combination.
    pub(super) codes: Extent,
    /// Where each of those starts.
    pub(super) offsets: Extent,
    /// For each combination, a u64 mask of the granules that hold it.
    pub(super) granules: Extent,
}

#[derive(Serialize, Deserialize)]
pub(super) struct ColumnEntry {
    pub(super) id: u32,
    /// What its words mean, or that it holds bytes. The table's type may since have become wider.
    pub(super) domain: u8,
    /// Whether it is a Map whose pages only name each row's keys.
    pub(super) is_split: bool,
    /// Its [`Directory`], which is read when a query first reaches the column.
    pub(super) directory: Extent,
}

/// Where one column's data is.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Directory {
    /// The column's minmax summary for each run, and then one for all of them. A run without pages counts as NULL.
    pub(super) summaries: Extent,
    /// `None` where the column is rare or absent.
    pub(super) runs: Vec<Option<RunExtents>>,
    pub(super) lexicons: Vec<LexiconExtents>,
    pub(super) statistics: Sections,
}

/// Where one run of one column is.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct RunExtents {
    /// A page for each granule or, in a group, one page with a row for each combination.
    pub(super) pages: Extent,
    /// Where each page starts. It is empty in a group.
    pub(super) offsets: Extent,
    /// Which of the run's groups the column is in.
    pub(super) group: Option<u32>,
    /// The minmax summary of each granule.
    pub(super) summaries: Extent,
    pub(super) indexes: Sections,
    /// Which of the column's lexicons the run uses.
    pub(super) lexicon: Option<u32>,
    /// Where the run starts among its lexicon's granules.
    pub(super) lexicon_granule: u32,
}

/// Where one lexicon's templates and term index are.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct LexiconExtents {
    pub(super) templates: Extent,
    pub(super) terms: Option<Extent>,
}

pub(super) const CONTRADICTION: Damage = Damage("its footer contradicts itself");

impl Footer {
    /// Checks what readers index by without looking, and returns the number of rows.
    pub(super) fn check(&self) -> Result<u32, Damage> {
        let is_sound = |run: &RunEntry| {
            (1..=MAX_RUN_GRANULES).contains(&run.granule_rows.len())
                && run.granule_bytes.len() == run.granule_rows.len()
                && !run.granule_rows.contains(&0)
        };
        let is_whole = !self.runs.is_empty() && self.runs.iter().all(is_sound);
        let rows =
            self.runs.iter().flat_map(|run| &run.granule_rows).try_fold(0u32, |sum, &rows| sum.checked_add(rows));
        rows.filter(|_| is_whole).ok_or(CONTRADICTION)
    }
}
