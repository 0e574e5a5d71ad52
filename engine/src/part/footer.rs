//! A part's footer: how its rows are divided, and where in the file everything is.

use grainlog_index::{ColumnId, Damage, MAX_RUN_GRANULES};

use crate::segment::Run;
use crate::stored::{Stored, v1};

pub(super) struct Footer {
    /// The bytes before the checksums.
    pub(super) data_len: u64,
    /// Names the part's partition: the values of the `PARTITION BY` columns, encoded so that keys sort as the values do.
    pub(super) partition: Vec<u8>,
    /// 0 for a flush, and one more than its inputs for a merge.
    pub(super) level: u32,
    pub(super) runs: Vec<Run>,
    /// Sorted by id.
    pub(super) columns: Vec<ColumnExtents>,
}

/// A range of bytes in the file.
#[derive(Clone, Copy, Default)]
pub(super) struct Extent {
    pub(super) start: u64,
    pub(super) len: u64,
}

/// Optional sections, each under a number for its kind. A reader skips the kinds that it does not know.
pub(super) type Sections = Vec<(u8, Extent)>;

/// Among a column's statistics: the sketch of its distinct values.
pub(super) const SKETCH: u8 = 1;

/// Where one column's data is.
pub(super) struct ColumnExtents {
    pub(super) id: ColumnId,
    /// The column's minmax summary for each run, and then one for the whole part.
    pub(super) summaries: Extent,
    pub(super) runs: Vec<RunExtents>,
    pub(super) lexicons: Vec<LexiconExtents>,
    pub(super) statistics: Sections,
}

/// Where one run of one column is.
pub(super) struct RunExtents {
    /// A u32 offset for each page and one for their end, and then the pages.
    pub(super) pages: Extent,
    /// The minmax summary of each granule.
    pub(super) summaries: Extent,
    pub(super) indexes: Sections,
    /// Which of the column's lexicons the run uses.
    pub(super) lexicon: u32,
    /// Where the run starts among its lexicon's granules.
    pub(super) lexicon_granule: u32,
}

/// Where one lexicon's templates and term index are.
pub(super) struct LexiconExtents {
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

impl Stored for Footer {
    type V1 = v1::Footer;

    fn to_v1(&self) -> Self::V1 {
        let Self { data_len, partition, level, runs, columns } = self;
        v1::Footer {
            data_len: *data_len,
            partition: partition.clone(),
            level: *level,
            runs: runs.to_v1(),
            columns: columns.to_v1(),
        }
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        let v1::Footer { data_len, partition, level, runs, columns } = stored;
        Ok(Self { data_len, partition, level, runs: Stored::from_v1(runs)?, columns: Stored::from_v1(columns)? })
    }
}

impl Stored for Run {
    type V1 = v1::Run;

    fn to_v1(&self) -> Self::V1 {
        let Self { granule_rows, granule_bytes } = self.clone();
        v1::Run { granule_rows, granule_bytes }
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        Ok(Self { granule_rows: stored.granule_rows, granule_bytes: stored.granule_bytes })
    }
}

impl Stored for ColumnExtents {
    type V1 = v1::ColumnExtents;

    fn to_v1(&self) -> Self::V1 {
        let Self { id, summaries, runs, lexicons, statistics } = self;
        v1::ColumnExtents {
            id: id.0,
            summaries: (*summaries).into(),
            runs: runs.to_v1(),
            lexicons: lexicons.to_v1(),
            statistics: convert(statistics),
        }
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        Ok(Self {
            id: ColumnId(stored.id),
            summaries: stored.summaries.into(),
            runs: Stored::from_v1(stored.runs)?,
            lexicons: Stored::from_v1(stored.lexicons)?,
            statistics: convert(&stored.statistics),
        })
    }
}

impl Stored for RunExtents {
    type V1 = v1::RunExtents;

    fn to_v1(&self) -> Self::V1 {
        let Self { pages, summaries, ref indexes, lexicon, lexicon_granule } = *self;
        v1::RunExtents {
            pages: pages.into(),
            summaries: summaries.into(),
            indexes: convert(indexes),
            lexicon,
            lexicon_granule,
        }
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        let v1::RunExtents { pages, summaries, indexes, lexicon, lexicon_granule } = stored;
        Ok(Self {
            pages: pages.into(),
            summaries: summaries.into(),
            indexes: convert(&indexes),
            lexicon,
            lexicon_granule,
        })
    }
}

impl Stored for LexiconExtents {
    type V1 = v1::LexiconExtents;

    fn to_v1(&self) -> Self::V1 {
        let Self { templates, terms } = *self;
        v1::LexiconExtents { templates: templates.into(), terms: terms.map(Into::into) }
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        Ok(Self { templates: stored.templates.into(), terms: stored.terms.map(Into::into) })
    }
}

impl From<Extent> for v1::Extent {
    fn from(Extent { start, len }: Extent) -> Self {
        Self { start, len }
    }
}

impl From<v1::Extent> for Extent {
    fn from(v1::Extent { start, len }: v1::Extent) -> Self {
        Self { start, len }
    }
}

/// Optional sections to or from their stored form.
fn convert<A: Copy + Into<B>, B>(sections: &[(u8, A)]) -> Vec<(u8, B)> {
    sections.iter().map(|&(kind, extent)| (kind, extent.into())).collect()
}

#[cfg(test)]
mod tests {
    #[test]
    fn version_1_keeps_its_bytes() {
        crate::stored::fixture::assert_written_as_in_v1::<super::Footer>(&[
            "data/tables/1/1.part",
            "data/tables/1/3.part",
            "data/tables/2/5.part",
        ]);
    }
}
