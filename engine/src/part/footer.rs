//! Where everything in a part is. Bincode stores these fields in this order, with no names.

use grainlog_index::{ColumnId, Damage, MAX_RUN_GRANULES};
use serde::{Deserialize, Serialize};

use crate::segment::Run;

#[derive(Serialize, Deserialize)]
pub(super) struct Footer {
    /// The bytes before the checksums.
    pub(super) data_len: u64,
    /// The ranks of the partition's values.
    pub(super) partition: Vec<u8>,
    pub(super) level: u32,
    pub(super) runs: Vec<Run>,
    /// Sorted by id.
    pub(super) columns: Vec<ColumnMeta>,
}

#[derive(Clone, Copy, Default, Serialize, Deserialize)]
pub(super) struct Extent {
    pub(super) start: u64,
    pub(super) len: u64,
}

/// Optional sections, each under a number for its kind. A reader skips the kinds that it does not know.
pub(super) type Sections = Vec<(u8, Extent)>;

/// Among a column's statistics: the sketch of its distinct values.
pub(super) const SKETCH: u8 = 1;

#[derive(Serialize, Deserialize)]
pub(super) struct ColumnMeta {
    pub(super) id: ColumnId,
    /// Of each run, and then of the part.
    pub(super) summaries: Extent,
    pub(super) runs: Vec<RunMeta>,
    pub(super) lexicons: Vec<LexiconMeta>,
    pub(super) statistics: Sections,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RunMeta {
    /// A u32 offset for each page and one for their end, and then the pages.
    pub(super) pages: Extent,
    pub(super) summaries: Extent,
    pub(super) indexes: Sections,
    pub(super) lexicon: u32,
    /// Where the run starts among its lexicon's granules.
    pub(super) lexicon_granule: u32,
}

#[derive(Serialize, Deserialize)]
pub(super) struct LexiconMeta {
    pub(super) templates: Extent,
    pub(super) terms: Option<Extent>,
}

impl Footer {
    /// Checks what readers index by without looking, and returns the number of rows.
    pub(super) fn check(&self) -> Result<u32, Damage> {
        let is_sound = |run: &Run| {
            (1..=MAX_RUN_GRANULES).contains(&run.granule_rows.len())
                && run.granule_bytes.len() == run.granule_rows.len()
                && !run.granule_rows.contains(&0)
        };
        let is_whole = !self.runs.is_empty()
            && self.runs.iter().all(is_sound)
            && self.columns.iter().all(|column| column.runs.len() == self.runs.len());
        let rows =
            self.runs.iter().flat_map(|run| &run.granule_rows).try_fold(0u32, |sum, &rows| sum.checked_add(rows));
        rows.filter(|_| is_whole).ok_or(Damage("its footer contradicts itself"))
    }
}
