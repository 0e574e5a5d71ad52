//! One column of a part being written: its pages and its indexes, a run at a time.

use std::io;

use grainlog_index::{ColumnId, DistinctSketch, Scalar, Summary, SummaryTable, SummaryTableBuilder};
use grainlog_types::{ColumnType, PhysicalType};

use super::file::FileWriter;
use super::footer::{ColumnEntry, Directory, LexiconExtents, RunEntry, RunExtents, SKETCH};
use super::lexicon::LexiconBuilder;
use super::pages::EncodedPages;
use super::run_values::{Granules, RunValues};
use super::{pages, value_indexes};
use crate::codec::{self, Templates, words};
use crate::column::{ColumnLayout, Interner};
use crate::segment::{Run, RunIndex, summarize};
use crate::{IndexKind, stored};

/// A grouped column's values are read whole, so their list is closed at this size and another begun.
const MAX_GROUPED_VALUE_BYTES: usize = 256 << 10;

/// What a run's pages are made of.
pub(super) enum PageSource<'a> {
    Values,
    /// The keys of each Map, whose values are in other columns.
    Shapes(RunValues),
    /// The value at each of these rows, one for each combination of the run's group with this number.
    Group {
        number: u32,
        samples: &'a [u32],
    },
}

/// A run of one column, encoded and not yet in the file.
pub(super) struct EncodedRun {
    pages: Vec<u8>,
    held_back: HeldBack,
    /// The memory that each granule takes once decoded.
    pub(super) granule_bytes: Vec<u64>,
}

/// What goes in the file beside the same of the column's other runs.
struct HeldBack {
    run: usize,
    offsets: Vec<u8>,
    summaries: Vec<u8>,
    indexes: Vec<(RunIndex, Vec<u8>)>,
}

pub(super) struct ColumnWriter {
    id: ColumnId,
    ty: ColumnType,
    indexes: Vec<IndexKind>,
    is_split: bool,
    /// For a String column, from its next run on: a lexicon for its own pages, and one of whole values for the runs in
    /// which it is in a group. Each comes with its number.
    lexicon: Option<(u32, LexiconBuilder)>,
    grouped_values: Option<(u32, Interner)>,
    /// Stops at the last run that has the column.
    run_summaries: SummaryTableBuilder,
    sketch: DistinctSketch,
    held_back: Vec<HeldBack>,
    directory: Directory,
}

impl ColumnWriter {
    pub(super) fn new(id: ColumnId, ty: ColumnType, indexes: Vec<IndexKind>, is_split: bool) -> Self {
        let (lexicon, grouped_values, run_summaries, sketch, held_back, directory) = Default::default();
        Self { id, ty, indexes, is_split, lexicon, grouped_values, run_summaries, sketch, held_back, directory }
    }

    /// `number` is the run's, in its part.
    pub(super) fn encode(
        &mut self,
        values: &RunValues,
        source: PageSource<'_>,
        number: usize,
        run: &Run,
    ) -> io::Result<EncodedRun> {
        let (layout, count) = (ColumnLayout::of(&self.ty), run.granule_rows.len());
        let granules = Granules::new(values, layout, run);
        let (summaries, whole) = summarize((0..count).map(|granule| granules.summary(granule)));
        self.skip_runs_before(number);
        self.run_summaries.push(&whole);
        granules.add_to(&mut self.sketch);
        let mut extents = RunExtents::default();
        let mut indexes = match source {
            PageSource::Group { .. } => Vec::new(),
            _ => value_indexes::build(&self.ty, &self.indexes, &granules, &whole),
        };
        let EncodedPages { offsets, pages } = match source {
            PageSource::Group { number, samples } => {
                extents.group = Some(number);
                EncodedPages { offsets: Vec::new(), pages: self.encode_combinations(values, samples, &mut extents) }
            }
            PageSource::Shapes(shapes) => {
                let shapes = Granules::new(&shapes, layout, run);
                pages::encode(count, |granule, out| shapes.encode_page(granule, None, out))?
            }
            PageSource::Values => {
                let mut templated = None;
                if let (PhysicalType::String, RunValues::Bytes(column)) = (self.ty.physical(), values) {
                    let has_terms =
                        self.indexes.iter().any(|kind| matches!(kind, IndexKind::Token | IndexKind::Automatic));
                    let (number, lexicon) = self
                        .lexicon
                        .get_or_insert_with(|| (reserve_lexicon(&mut self.directory), LexiconBuilder::new(has_terms)));
                    (extents.lexicon, extents.lexicon_granule) = (Some(*number), lexicon.granules());
                    let variables;
                    (templated, variables) = lexicon.add_run(column, &granules.tallies);
                    indexes.extend(variables.map(|filter| (RunIndex::Variables, filter)));
                }
                pages::encode(count, |granule, out| granules.encode_page(granule, templated.as_ref(), out))?
            }
        };
        self.directory.runs.push(Some(extents));
        let granule_bytes = (0..count).map(|granule| granules.bytes(granule)).collect();
        Ok(EncodedRun { pages, held_back: HeldBack { run: number, offsets, summaries, indexes }, granule_bytes })
    }

    fn skip_runs_before(&mut self, number: usize) {
        while self.directory.runs.len() < number {
            self.run_summaries.push(&Summary::constant(u32::MAX, None));
            self.directory.runs.push(None);
        }
    }

    /// A NULL mask, and a plain list of each combination's word or of its value's id.
    fn encode_combinations(&mut self, values: &RunValues, samples: &[u32], extents: &mut RunExtents) -> Vec<u8> {
        let mut word_of = |value| match value {
            Scalar::Word(word) => word,
            Scalar::Bytes(bytes) => {
                let (number, interner) = self
                    .grouped_values
                    .get_or_insert_with(|| (reserve_lexicon(&mut self.directory), Interner::default()));
                extents.lexicon = Some(*number);
                interner.intern(bytes).into()
            }
        };
        let found: Vec<_> = samples.iter().map(|&row| values.get(row as usize).map(&mut word_of)).collect();
        let (filler, mut out) = (found.iter().flatten().next().copied().unwrap_or_default(), Vec::new());
        codec::encode_nulls(found.iter().map(Option::is_none), &mut out);
        words::encode_quickly(&found.iter().map(|word| word.unwrap_or(filler)).collect::<Vec<_>>(), &mut out);
        out
    }

    /// Writes the run's pages. Returns the size of what it holds back.
    pub(super) fn write(
        &mut self,
        EncodedRun { pages, held_back, .. }: EncodedRun,
        file: &mut FileWriter,
    ) -> io::Result<usize> {
        let written = file.write(&pages)?;
        self.directory.runs[held_back.run].iter_mut().for_each(|run| run.pages = written);
        let bytes = held_back.summaries.len() + held_back.indexes.iter().map(|(_, index)| index.len()).sum::<usize>();
        self.held_back.push(held_back);
        let lexicon = self.lexicon.take_if(|(_, lexicon)| lexicon.is_full());
        let values = self.grouped_values.take_if(|(_, values)| values.strings().data.len() >= MAX_GROUPED_VALUE_BYTES);
        self.write_lexicons(lexicon, values, file).map(|()| bytes)
    }

    /// Where the pages start, for the runs that are held back.
    pub(super) fn write_offsets(&mut self, file: &mut FileWriter) -> io::Result<()> {
        for HeldBack { run, offsets, .. } in &self.held_back {
            let written = file.write(offsets)?;
            self.directory.runs[*run].iter_mut().for_each(|run| run.offsets = written);
        }
        Ok(())
    }

    /// All summaries, and then each kind of index.
    pub(super) fn write_held_back(&mut self, file: &mut FileWriter) -> io::Result<()> {
        let held_back = std::mem::take(&mut self.held_back);
        let kinds = [RunIndex::Set, RunIndex::Bloom, RunIndex::Variables, RunIndex::MapValues];
        for kind in std::iter::once(None).chain(kinds.map(Some)) {
            for HeldBack { run, summaries, indexes, .. } in &held_back {
                let Some(extents) = &mut self.directory.runs[*run] else { continue };
                match indexes.iter().find(|(own, _)| Some(*own) == kind) {
                    Some((kind, index)) => extents.indexes.push((*kind as u8, file.write(index)?)),
                    None if kind.is_none() => extents.summaries = file.write(summaries)?,
                    None => {}
                }
            }
        }
        Ok(())
    }

    pub(super) fn close_lexicons(&mut self, file: &mut FileWriter) -> io::Result<()> {
        let (lexicon, values) = (self.lexicon.take(), self.grouped_values.take());
        self.write_lexicons(lexicon, values, file)
    }

    fn write_lexicons(
        &mut self,
        lexicon: Option<(u32, LexiconBuilder)>,
        values: Option<(u32, Interner)>,
        file: &mut FileWriter,
    ) -> io::Result<()> {
        let lexicon = lexicon.map(|(number, lexicon)| (number, lexicon.finish()));
        let values =
            values.map(|(number, values)| (number, Templates::encode(values.strings()).map(|all| (all, None))));
        for (number, encoded) in lexicon.into_iter().chain(values) {
            let (templates, terms) = encoded?;
            let (templates, terms) = (file.write(&templates)?, terms.map(|terms| file.write(&terms)).transpose()?);
            self.directory.lexicons[number as usize] = LexiconExtents { templates, terms };
        }
        Ok(())
    }

    /// For when the lexicons and all that was held back have been written.
    pub(super) fn finish(mut self, runs: &[RunEntry], file: &mut FileWriter) -> io::Result<ColumnEntry> {
        self.skip_runs_before(runs.len());
        let (so_far, domain) = (self.run_summaries.finish(), ColumnLayout::of(&self.ty).domain);
        let whole = SummaryTable::open(&so_far, domain, domain).and_then(|table| {
            runs.iter().enumerate().try_fold(Summary::default(), |whole, (number, run)| {
                let rows = run.granule_rows.iter().sum();
                let summary = table.get(number, rows)?;
                Ok(whole.merge(Summary { nulls: summary.nulls.min(rows), ..summary }))
            })
        });
        self.run_summaries.push(&whole.map_err(|damage| io::Error::other(damage.0))?);
        self.directory.summaries = file.write(&self.run_summaries.finish())?;
        self.directory.statistics.push((SKETCH, file.write(self.sketch.bytes())?));
        let directory = file.write(&stored::serialize(&self.directory)?)?;
        Ok(ColumnEntry { id: self.id.0, domain: codec::encode_domain(domain), is_split: self.is_split, directory })
    }
}

/// The number of a new lexicon, whose place in the file is filled in when it is closed.
fn reserve_lexicon(directory: &mut Directory) -> u32 {
    directory.lexicons.push(LexiconExtents::default());
    directory.lexicons.len() as u32 - 1
}
