//! One column of a part being written: its pages and its indexes, a run at a time.

use std::io;

use grainlog_index::{
    BloomBuilder, ColumnId, DistinctSketch, Scalar, SetBuilder, Summary, SummaryTable, SummaryTableBuilder,
};
use grainlog_types::{ColumnType, PhysicalType, TypeFamily};

use super::file::FileWriter;
use super::footer::{ColumnExtents, Extent, LexiconExtents, RunExtents, SKETCH};
use super::lexicon::LexiconBuilder;
use super::run_values::{Granules, RunValues};
use crate::IndexKind;
use crate::segment::{Run, RunIndex, summarize};

/// Past this many values in a granule, most granules hold any given one, and a set would seldom rule one out.
const AUTOMATIC_SET_VALUES: usize = 32;
/// Sizes and counts recur all over a table, so a search for one reads many granules however good the filter is.
const COMMON_KEYS_RATE: f64 = 0.125;

/// A run of one column, encoded and not yet in the file.
pub(super) struct EncodedRun {
    pages: Vec<u8>,
    summaries: Vec<u8>,
    indexes: Vec<(RunIndex, Vec<u8>)>,
    lexicon_granule: u32,
    /// The memory that each granule takes once decoded.
    pub(super) granule_bytes: Vec<u64>,
}

pub(super) struct ColumnWriter {
    ty: ColumnType,
    indexes: Vec<IndexKind>,
    is_merged: bool,
    /// For a String column, from its next run on.
    lexicon: Option<LexiconBuilder>,
    run_summaries: SummaryTableBuilder,
    sketch: DistinctSketch,
    extents: ColumnExtents,
}

impl ColumnWriter {
    pub(super) fn new(id: ColumnId, ty: ColumnType, indexes: Vec<IndexKind>, is_merged: bool) -> Self {
        let extents = ColumnExtents {
            id,
            summaries: Extent::default(),
            runs: Vec::new(),
            lexicons: Vec::new(),
            statistics: Vec::new(),
        };
        Self {
            ty,
            indexes,
            is_merged,
            lexicon: None,
            run_summaries: SummaryTableBuilder::default(),
            sketch: DistinctSketch::default(),
            extents,
        }
    }

    pub(super) fn id(&self) -> ColumnId {
        self.extents.id
    }

    pub(super) fn encode(&mut self, values: &RunValues, run: &Run) -> io::Result<EncodedRun> {
        let granules = Granules::new(values, run);
        let numbers = 0..granules.rows.len();
        let (summaries, whole) = summarize(numbers.clone().map(|granule| granules.summary(granule)));
        self.run_summaries.push(&whole);
        granules.add_to(&mut self.sketch);
        let mut indexes = self.value_indexes(&granules, &whole);
        let (mut templated, mut lexicon_granule) = (None, 0);
        if let (PhysicalType::String, RunValues::Bytes(column)) = (self.ty.physical(), values) {
            let with_terms = self.indexes.iter().any(|kind| matches!(kind, IndexKind::Token | IndexKind::Automatic));
            let lexicon = self.lexicon.get_or_insert_with(|| LexiconBuilder::new(with_terms, self.is_merged));
            lexicon_granule = lexicon.granules();
            let variables;
            (templated, variables) =
                lexicon.add_run(column, &granules.tallies).map_err(|damage| io::Error::other(damage.0))?;
            indexes.extend(variables.map(|filter| (RunIndex::Variables, filter)));
        }

        let mut pages = vec![0; (numbers.len() + 1) * size_of::<u32>()];
        let mut offsets = vec![pages.len()];
        for granule in numbers.clone() {
            granules.encode_page(granule, templated.as_ref(), &mut pages)?;
            offsets.push(pages.len());
        }
        for (slot, offset) in pages.as_chunks_mut().0.iter_mut().zip(offsets) {
            *slot = u32::try_from(offset).map_err(io::Error::other)?.to_le_bytes();
        }
        let granule_bytes = numbers.map(|granule| granules.bytes(granule)).collect();
        Ok(EncodedRun { pages, summaries, indexes, lexicon_granule, granule_bytes })
    }

    fn value_indexes(&self, granules: &Granules<'_>, whole: &Summary<'_>) -> Vec<(RunIndex, Vec<u8>)> {
        // The summary of a run with one value already says it all.
        if !self.ty.is_nested() && whole.range.is_none_or(|(min, max)| min == max) {
            return Vec::new();
        }
        let automatic = self.indexes.contains(&IndexKind::Automatic);
        let set_values = self.indexes.iter().filter_map(|kind| match *kind {
            IndexKind::Set { max_values: 0 } => Some(usize::MAX),
            IndexKind::Set { max_values } => Some(max_values as usize),
            IndexKind::Automatic => Some(AUTOMATIC_SET_VALUES),
            _ => None,
        });
        let rates = self.indexes.iter().filter_map(|kind| match *kind {
            IndexKind::Bloom { false_positive_rate } => Some(false_positive_rate),
            _ => None,
        });

        let (mut indexes, mut all_in_set) = (Vec::new(), false);
        if let Some(max_values) = set_values.max().filter(|_| !self.ty.is_nested()) {
            let mut set = SetBuilder::new(max_values);
            all_in_set = true;
            for granule in 0..granules.rows.len() {
                all_in_set &= granules.all(granule, |value| set.add(value));
                set.end_granule();
            }
            indexes.extend(set.finish().map(|set| (RunIndex::Set, set)));
        }
        // Times and floats are sought by range, and text has the token index.
        let is_sought_by_value = match self.ty.family() {
            TypeFamily::Integer | TypeFamily::Uuid | TypeFamily::Nested => true,
            TypeFamily::Float | TypeFamily::Date | TypeFamily::DateTime | TypeFamily::String => false,
            TypeFamily::Decimal | TypeFamily::Bool | TypeFamily::Nothing => false,
        };
        let rate = rates.min_by(f64::total_cmp);
        // A filter of a nested value holds its strings, so it would be of no use for other items.
        let can_be_probed = !self.ty.is_nested() || self.ty.holds_only_strings();
        if can_be_probed && !all_in_set && (rate.is_some() || automatic && is_sought_by_value) {
            let (mut bloom, physical) = (BloomBuilder::default(), self.ty.physical());
            for granule in 0..granules.rows.len() {
                granules.all(granule, |value| {
                    match (physical, value) {
                        (PhysicalType::Array(_), Scalar::Bytes(stored)) => bloom.add_items(stored),
                        (PhysicalType::Map(..), Scalar::Bytes(stored)) => bloom.add_entries(stored),
                        _ => bloom.add(value),
                    }
                    true
                });
                bloom.end_granule();
            }
            indexes.push(match rate {
                Some(rate) => (RunIndex::Bloom, bloom.finish(rate)),
                None if bloom.has_common_keys() => (RunIndex::Bloom, bloom.finish(COMMON_KEYS_RATE)),
                None => (RunIndex::Bloom, bloom.finish_automatic(whole.rows as usize)),
            });
        }
        indexes
    }

    pub(super) fn write(&mut self, run: &EncodedRun, file: &mut FileWriter) -> io::Result<()> {
        self.extents.runs.push(RunExtents {
            summaries: file.write(&run.summaries)?,
            pages: file.write(&run.pages)?,
            indexes: run
                .indexes
                .iter()
                .map(|(kind, bytes)| Ok((*kind as u8, file.write(bytes)?)))
                .collect::<io::Result<_>>()?,
            lexicon: self.extents.lexicons.len() as u32,
            lexicon_granule: run.lexicon_granule,
        });
        if self.lexicon.as_ref().is_some_and(LexiconBuilder::is_full) { self.close_lexicon(file) } else { Ok(()) }
    }

    fn close_lexicon(&mut self, file: &mut FileWriter) -> io::Result<()> {
        if let Some(lexicon) = self.lexicon.take() {
            let (templates, terms) = lexicon.finish()?;
            let (templates, terms) = (file.write(&templates)?, terms.map(|terms| file.write(&terms)).transpose()?);
            self.extents.lexicons.push(LexiconExtents { templates, terms });
        }
        Ok(())
    }

    pub(super) fn finish(mut self, runs: &[Run], file: &mut FileWriter) -> io::Result<ColumnExtents> {
        self.close_lexicon(file)?;
        let so_far = self.run_summaries.finish();
        let whole = SummaryTable::open(&so_far).and_then(|table| {
            let mut runs = runs.iter().enumerate();
            runs.try_fold(Summary::default(), |whole, (number, run)| Ok(whole.merge(table.get(number, run.rows())?)))
        });
        self.run_summaries.push(&whole.map_err(|damage| io::Error::other(damage.0))?);
        self.extents.summaries = file.write(&self.run_summaries.finish())?;
        self.extents.statistics.push((SKETCH, file.write(self.sketch.bytes())?));
        Ok(self.extents)
    }
}
