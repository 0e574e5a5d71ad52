//! One column of one run, as the writer takes it.

use std::io;
use std::ops::Range;

use grainlog_index::{DistinctSketch, Domain, Scalar, Summary};

use super::lexicon::Templated;
use crate::codec::{self, text, words};
use crate::column::{Coded, Column, ColumnLayout, Drawing, NULL, Sparse, Tally};
use crate::segment::Run;

pub(crate) enum RunValues {
    Words(Column),
    /// With each distinct value once.
    Bytes(Coded),
}

impl RunValues {
    /// Draws a run's column from the sources that hold it.
    pub(crate) fn gather(drawing: &Drawing, layout: ColumnLayout, holders: &[(u32, &Sparse)]) -> Sparse<Self> {
        if layout.domain != Domain::Bytes {
            return drawing.gather(layout, holders).map(Self::Words);
        }
        drawing.places(holders).map(|picks| {
            let value = |at: usize| holders[picks[at].source as usize].1.values.bytes(picks[at].row as usize);
            Self::Bytes(Coded::intern(picks.len(), value))
        })
    }

    pub(crate) fn of_column(Sparse { rows, values }: &Sparse) -> Sparse<Self> {
        let values = match values.domain {
            Domain::Bytes => Self::Bytes(Coded::of_column(values)),
            _ => Self::Words(values.clone()),
        };
        Sparse { rows: rows.clone(), values }
    }

    /// With a value for each of the run's `rows`.
    pub(super) fn spread(column: Sparse<Self>, rows: usize, layout: ColumnLayout) -> Self {
        let Some(held) = column.rows.filter(|held| held.len() < rows) else { return column.values };
        match column.values {
            Self::Words(values) => {
                let mut column = Column::new(layout.domain);
                column.append_spread(&values, &held, rows, layout.default);
                Self::Words(column)
            }
            Self::Bytes(mut coded) => {
                let codes = std::mem::take(&mut coded.codes);
                match code_of(layout.default, &coded) {
                    Some(code) => coded.codes.resize(rows, code),
                    None => coded.push(layout.default, rows),
                }
                held.into_iter().zip(codes).for_each(|(row, code)| coded.codes[row as usize] = code);
                Self::Bytes(coded)
            }
        }
    }

    pub(super) fn len(&self) -> usize {
        match self {
            Self::Words(column) => column.len(),
            Self::Bytes(column) => column.codes.len(),
        }
    }

    pub(super) fn domain(&self) -> Domain {
        if let Self::Words(column) = self { column.domain } else { Domain::Bytes }
    }

    #[inline]
    pub(super) fn get(&self, row: usize) -> Option<Scalar<'_>> {
        match self {
            Self::Words(column) => column.get(row),
            Self::Bytes(column) => self.identity(row).map(|code| Scalar::Bytes(column.values.get(code as usize))),
        }
    }

    /// A number that is the same for equal values. `None` for NULL.
    #[inline]
    pub(super) fn identity(&self, row: usize) -> Option<u64> {
        match self {
            Self::Words(column) => (!column.is_null(row)).then(|| column.words[row]),
            Self::Bytes(column) => Some(column.codes[row]).filter(|&code| code != NULL).map(u64::from),
        }
    }

    /// How many are not NULL.
    pub(super) fn count_values(&self) -> usize {
        match self {
            Self::Words(column) if !column.has_nulls() => column.len(),
            Self::Words(column) => column.null_flags(0..column.len()).filter(|is_null| !is_null).count(),
            Self::Bytes(column) => column.codes.iter().filter(|&&code| code != NULL).count(),
        }
    }

    /// The size of the distinct strings.
    pub(super) fn distinct_bytes(&self) -> usize {
        if let Self::Bytes(column) = self { column.values.data.len() } else { 0 }
    }
}

/// `None` if no row has the value.
fn code_of(value: Option<Scalar<'_>>, column: &Coded) -> Option<u32> {
    let Some(Scalar::Bytes(bytes)) = value else { return Some(NULL) };
    // Lengths settle it for the empty string, with no call.
    column.values.iter().position(|other| other.len() == bytes.len() && other == bytes).map(|code| code as u32)
}

/// A page lists the rows that have a value once one row in this many has only the default.
const ROWS_PER_GAP: usize = 4;

/// The values, cut into granules.
pub(super) struct Granules<'a> {
    pub(super) values: &'a RunValues,
    pub(super) rows: Vec<Range<usize>>,
    /// For a column of bytes.
    pub(super) tallies: Vec<Tally>,
    /// The [`RunValues::identity`] of the rows that a page may leave out, if there can be any.
    default: Option<Option<u64>>,
}

impl<'a> Granules<'a> {
    pub(super) fn new(values: &'a RunValues, layout: ColumnLayout, run: &Run) -> Self {
        let tallies = if let RunValues::Bytes(column) = values { column.tally(run.granules()) } else { Vec::new() };
        let default = match values {
            RunValues::Words(column) => column.has_nulls().then_some(None),
            RunValues::Bytes(column) if layout.default.is_none() => column.codes.contains(&NULL).then_some(None),
            RunValues::Bytes(column) => code_of(layout.default, column).map(|code| Some(code.into())),
        };
        Self { values, rows: run.granules().collect(), tallies, default }
    }

    fn members(&self, column: &'a Coded, granule: usize) -> impl Iterator<Item = (&'a [u8], u32)> {
        self.tallies[granule].members.iter().map(|&(code, rows)| (column.values.get(code as usize), rows))
    }

    /// Gives `visit` each value of the granule but NULL, at least once, until it returns false.
    #[inline]
    pub(super) fn all(&self, granule: usize, mut visit: impl FnMut(Scalar<'a>) -> bool) -> bool {
        match self.values {
            RunValues::Words(column) => column.values(self.rows[granule].clone()).all(visit),
            RunValues::Bytes(column) => self.members(column, granule).all(|(value, _)| visit(Scalar::Bytes(value))),
        }
    }

    pub(super) fn summary(&self, granule: usize) -> Summary<'a> {
        let rows = self.rows[granule].clone();
        match self.values {
            RunValues::Words(column) => column.summary(rows),
            RunValues::Bytes(column) => {
                let summary =
                    Summary::of_bytes(rows.len() as u32, self.members(column, granule).map(|(value, _)| value));
                let values: u32 = self.tallies[granule].members.iter().map(|(_, rows)| rows).sum();
                Summary { nulls: summary.rows - values, ..summary }
            }
        }
    }

    /// The memory that the granule takes once decoded.
    pub(super) fn bytes(&self, granule: usize) -> u64 {
        let text = match self.values {
            RunValues::Words(_) => 0,
            RunValues::Bytes(column) => {
                self.members(column, granule).map(|(value, rows)| value.len() * rows as usize).sum()
            }
        };
        (self.rows[granule].len() * size_of::<u64>() + text) as u64
    }

    pub(super) fn add_to(&self, sketch: &mut DistinctSketch) {
        match self.values {
            RunValues::Words(column) => column.add_to(sketch),
            RunValues::Bytes(column) => sketch.add(column.values.iter().map(Scalar::Bytes)),
        }
    }

    pub(super) fn encode_page(
        &self,
        granule: usize,
        templated: Option<&Templated>,
        out: &mut Vec<u8>,
    ) -> io::Result<()> {
        let rows = self.rows[granule].clone();
        let listed = self.listed_rows(rows.clone());
        listed.iter().for_each(|listed| codec::encode_listed_rows(listed, rows.len(), out));
        let column = match (self.values, &listed) {
            (_, Some(listed)) if listed.is_empty() => return Ok(()),
            (RunValues::Bytes(column), _) => column,
            (RunValues::Words(column), Some(listed)) => {
                let words: Vec<_> = listed.iter().map(|&row| column.words[rows.start + row as usize]).collect();
                words::encode(&words, column.domain == Domain::Float, out);
                return Ok(());
            }
            (RunValues::Words(column), None) => {
                if codec::encode_nulls(column.null_flags(rows.clone()), out) {
                    codec::encode_words(column, rows, out);
                }
                return Ok(());
            }
        };
        if listed.is_none() && !codec::encode_nulls(column.codes[rows].iter().map(|&code| code == NULL), out) {
            return Ok(());
        }
        let Tally { members, positions } = &self.tallies[granule];
        let listed: Option<Vec<_>> = listed.map(|listed| listed.iter().map(|&row| positions[row as usize]).collect());
        let codes = || members.iter().map(|&(code, _)| code as usize);
        let ids: Option<Vec<_>> = templated.map(|templated| codes().map(|code| templated.ids[code].into()).collect());
        let payloads = templated.map_or(Some(&column.values), |templated| templated.variables.as_ref());
        let payloads: Vec<_> =
            payloads.into_iter().flat_map(|payloads| codes().map(|code| payloads.get(code))).collect();
        text::encode(ids.as_deref(), &payloads, listed.as_ref().unwrap_or(positions), out)
    }

    /// The rows of a granule that have another value than the default, unless that is nearly all of them or they are
    /// all NULL.
    fn listed_rows(&self, rows: Range<usize>) -> Option<Vec<u32>> {
        let default = self.default?;
        let is_listed = |&row: &u32| self.values.identity(rows.start + row as usize) != default;
        let listed: Vec<_> = (0..rows.len() as u32).filter(is_listed).collect();
        let has_gaps = (rows.len() - listed.len()) * ROWS_PER_GAP >= rows.len();
        (has_gaps && (default.is_some() || !listed.is_empty())).then_some(listed)
    }
}
