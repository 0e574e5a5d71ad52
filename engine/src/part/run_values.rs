//! One column of one run, as the writer takes it.

use std::io;
use std::ops::Range;

use grainlog_index::{DistinctSketch, Scalar, Summary};

use super::lexicon::Templated;
use crate::codec::{self, text};
use crate::column::{Coded, Column, NULL, Tally};
use crate::segment::Run;

pub(crate) enum RunValues {
    Words(Column),
    /// With each distinct value once.
    Bytes(Coded),
}

/// The values, cut into granules.
pub(super) struct Granules<'a> {
    pub(super) values: &'a RunValues,
    pub(super) rows: Vec<Range<usize>>,
    /// For a column of bytes.
    pub(super) tallies: Vec<Tally>,
}

impl<'a> Granules<'a> {
    pub(super) fn new(values: &'a RunValues, run: &Run) -> Self {
        let tallies = if let RunValues::Bytes(column) = values { column.tally(run.granules()) } else { Vec::new() };
        Self { values, rows: run.granules().collect(), tallies }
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
        let column = match self.values {
            RunValues::Bytes(column) => column,
            RunValues::Words(column) => {
                if codec::encode_nulls(column.null_flags(rows.clone()), out) {
                    codec::encode_words(column, rows, out);
                }
                return Ok(());
            }
        };
        if !codec::encode_nulls(column.codes[rows].iter().map(|&code| code == NULL), out) {
            return Ok(());
        }
        let Tally { members, positions } = &self.tallies[granule];
        let codes = || members.iter().map(|&(code, _)| code as usize);
        let ids: Option<Vec<_>> = templated.map(|templated| codes().map(|code| templated.ids[code].into()).collect());
        let payloads = templated.map_or(Some(&column.values), |templated| templated.variables.as_ref());
        let payloads: Vec<_> =
            payloads.into_iter().flat_map(|payloads| codes().map(|code| payloads.get(code))).collect();
        text::encode(ids.as_deref(), &payloads, positions, out)
    }
}
