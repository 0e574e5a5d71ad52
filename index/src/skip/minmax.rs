//! The minmax index, which every column has at every level: granule, run and part.
//!
//! A table of summaries is read in place:
//!
//! ```text
//! count u32, is_bytes u8
//! count × [min u64, max u64, nulls u32, nans u32]
//! the bytes of all bounds: for a column of bytes, min and max are each [offset u32, length u32] into these
//! ```

use std::borrow::Cow;
use std::ops::Range;

use crate::{ByteReader, Damage, Domain, Scalar, word};

const HEADER_BYTES: usize = 5;
const ENTRY_BYTES: usize = 24;
/// Long enough to tell URLs and paths apart, and short enough to cost a granule of messages little.
pub const MAX_BOUND_BYTES: usize = 64;

/// One column over one span of rows.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Summary<'a> {
    /// All rows of the span, NULL and NaN included.
    pub rows: u32,
    /// How many are NULL.
    pub nulls: u32,
    /// How many are NaN.
    pub nans: u32,
    /// Encloses every value but NULL and NaN. A long string's bounds are cut outward, so no row need hold them.
    pub range: Option<(Scalar<'a>, Scalar<'a>)>,
}

impl<'a> Summary<'a> {
    /// `words` leaves out the NULLs among the `rows`.
    pub fn of_words(rows: u32, domain: Domain, words: impl Iterator<Item = u64>) -> Self {
        let (mut values, mut nans, mut min, mut max) = (0, 0, u64::MAX, 0);
        for word in words {
            let is_nan = domain == Domain::Float && word == word::NAN;
            values += 1;
            nans += u32::from(is_nan);
            min = min.min(word);
            max = max.max(if is_nan { 0 } else { word });
        }
        let range = (values > nans).then_some((Scalar::Word(min), Scalar::Word(max)));
        Self { rows, nulls: rows - values, nans, range }
    }

    /// `values` leaves out the NULLs among the `rows`.
    pub fn of_bytes(rows: u32, mut values: impl Iterator<Item = &'a [u8]>) -> Self {
        let Some(first) = values.next() else { return Self { rows, nulls: rows, ..Self::default() } };
        let (mut count, mut min, mut max) = (1, first, first);
        for value in values {
            count += 1;
            // Most values are settled by their first byte, which saves a call.
            if value.first() <= min.first() && value < min {
                min = value;
            } else if value.first() >= max.first() && value > max {
                max = value;
            }
        }
        Self { rows, nulls: rows - count, nans: 0, range: Some((Scalar::Bytes(min), Scalar::Bytes(max))) }
    }

    /// Of rows that all have one value, which is not NaN, or are all NULL.
    pub fn constant(rows: u32, value: Option<Scalar<'a>>) -> Self {
        Self {
            rows,
            nulls: if value.is_none() { rows } else { 0 },
            nans: 0,
            range: value.zip(value).filter(|_| rows > 0),
        }
    }

    /// The same summary, in a domain that may be wider.
    #[inline]
    pub fn widened(self, from: Domain, to: Domain) -> Self {
        Self { range: self.range.map(|(min, max)| (min.widened(from, to), max.widened(from, to))), ..self }
    }

    /// The summary of both spans together.
    pub fn merge(self, other: Self) -> Self {
        let range = match (self.range, other.range) {
            (Some((min, max)), Some((other_min, other_max))) => Some((min.min(other_min), max.max(other_max))),
            (one, other) => one.or(other),
        };
        Self { rows: self.rows + other.rows, nulls: self.nulls + other.nulls, nans: self.nans + other.nans, range }
    }

    /// The rows that are neither NULL nor NaN.
    pub fn rows_in_range(&self) -> u32 {
        self.rows.saturating_sub(self.nulls).saturating_sub(self.nans)
    }
}

/// A short string that is at or below `min`, and one that is at or above `max`. They are equal only if those are.
pub fn cut_bounds<'a>(min: &'a [u8], max: &'a [u8]) -> [Cow<'a, [u8]>; 2] {
    // The upper bound is cut where it has a byte that can be raised.
    let upper = match max.iter().skip(MAX_BOUND_BYTES).position(|&byte| byte < 0xff) {
        Some(past) => Cow::Owned([&max[..MAX_BOUND_BYTES + past], &[0xff]].concat()),
        None => Cow::Borrowed(max),
    };
    [Cow::Borrowed(&min[..min.len().min(MAX_BOUND_BYTES)]), upper]
}

/// Builds the bytes of a [`SummaryTable`].
#[derive(Default)]
pub struct SummaryTableBuilder {
    entries: Vec<u8>,
    bounds: Vec<u8>,
    is_bytes: bool,
    /// Where the last min and max are in `bounds`. Neighbouring spans often have the same.
    last_bounds: [Range<usize>; 2],
}

impl SummaryTableBuilder {
    /// Adds the summary of the next span.
    pub fn push(&mut self, summary: &Summary<'_>) {
        let stored = match summary.range {
            Some((Scalar::Word(min), Scalar::Word(max))) => [min, max],
            Some((Scalar::Bytes(min), Scalar::Bytes(max))) => {
                let [min, max] = cut_bounds(min, max);
                [self.store_bound(&min, 0), self.store_bound(&max, 1)]
            }
            _ => [0; 2],
        };
        self.entries.extend(stored.into_iter().flat_map(u64::to_le_bytes));
        self.entries.extend(summary.nulls.to_le_bytes());
        self.entries.extend(summary.nans.to_le_bytes());
    }

    fn store_bound(&mut self, bytes: &[u8], end: usize) -> u64 {
        self.is_bytes = true;
        let known = self.last_bounds.iter().find(|&last| self.bounds[last.clone()] == *bytes).cloned();
        let place = known.unwrap_or_else(|| {
            self.bounds.extend(bytes);
            self.bounds.len() - bytes.len()..self.bounds.len()
        });
        self.last_bounds[end] = place.clone();
        place.start as u64 | (place.len() as u64) << 32
    }

    /// The table so far. More spans may still be pushed.
    pub fn finish(&self) -> Vec<u8> {
        let count = (self.entries.len() / ENTRY_BYTES) as u32;
        [&count.to_le_bytes()[..], &[u8::from(self.is_bytes)], &self.entries, &self.bounds].concat()
    }
}

/// The summaries of one column over a list of spans, such as a run's granules.
#[derive(Clone, Copy)]
pub struct SummaryTable<'a>(Entries<'a>);

#[derive(Clone, Copy)]
enum Entries<'a> {
    Stored { entries: &'a [[u8; ENTRY_BYTES]], bounds: Option<&'a [u8]>, stored: Domain, wanted: Domain },
    Constant(Option<Scalar<'a>>),
}

impl<'a> SummaryTable<'a> {
    /// Reads only the header. The table is of a column of the `stored` domain, and gives bounds of the `wanted` one.
    #[inline]
    pub fn open(bytes: &'a [u8], stored: Domain, wanted: Domain) -> Result<Self, Damage> {
        stored.check_widens_to(wanted)?;
        let mut reader = ByteReader::new(bytes);
        let count = ByteReader::new(reader.take(HEADER_BYTES)?).u32()? as usize;
        let entries = reader.take(count.saturating_mul(ENTRY_BYTES))?.as_chunks().0;
        Ok(Self(Entries::Stored { entries, bounds: (stored == Domain::Bytes).then(|| reader.rest()), stored, wanted }))
    }

    /// For a column that holds one value, which is not NaN, or only NULL.
    pub fn constant(value: Option<Scalar<'a>>) -> Self {
        Self(Entries::Constant(value))
    }

    /// The caller knows how many rows each span has, so they are not stored again.
    #[inline(always)]
    pub fn get(&self, span: usize, rows: u32) -> Result<Summary<'a>, Damage> {
        let (entries, bounds, from, to) = match self.0 {
            Entries::Stored { entries, bounds, stored, wanted } => (entries, bounds, stored, wanted),
            Entries::Constant(value) => return Ok(Summary::constant(rows, value)),
        };
        let mut entry = ByteReader::new(entries.get(span).ok_or(Damage::OUT_OF_BOUNDS)?);
        let (min, max) = (entry.u64()?, entry.u64()?);
        let mut summary = Summary { rows, nulls: entry.u32()?, nans: entry.u32()?, range: None };
        if summary.rows_in_range() > 0 {
            let bound = |stored: u64| match bounds {
                None if from == to => Ok(Scalar::Word(stored)),
                None => Ok(Scalar::Word(word::widen(stored, from, to))),
                Some(bounds) => {
                    let bytes =
                        bounds.get(stored as u32 as usize..).and_then(|rest| rest.get(..(stored >> 32) as usize));
                    bytes.map(Scalar::Bytes).ok_or(Damage::OUT_OF_BOUNDS)
                }
            };
            summary.range = Some((bound(min)?, bound(max)?));
        }
        Ok(summary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn nan_and_null_are_counted_and_kept_out_of_the_range() {
        let summary = Summary::of_words(5, Domain::Float, [1.0, f64::NAN, -2.0].map(word::from_f64).into_iter());
        let range = Some((Scalar::Word(word::from_f64(-2.0)), Scalar::Word(word::from_f64(1.0))));
        assert_eq!(summary, Summary { rows: 5, nulls: 2, nans: 1, range });
    }

    #[test]
    fn a_long_string_of_any_bytes_lies_within_its_stored_bounds() {
        let longs = ["é".repeat(100).into_bytes(), [vec![0xff; 70], vec![7; 9]].concat(), vec![0xff; 99]];
        let mut builder = SummaryTableBuilder::default();
        builder.push(&Summary::of_bytes(1, [].into_iter()));
        longs.iter().for_each(|long| builder.push(&Summary::of_bytes(1, [&long[..]].into_iter())));
        let bytes = builder.finish();
        let table = SummaryTable::open(&bytes, Domain::Bytes, Domain::Bytes).unwrap();
        assert_eq!(table.get(0, 1).unwrap().range, None);
        for (long, span) in longs.iter().zip(1..) {
            let (min, max) = table.get(span, 1).unwrap().range.unwrap();
            assert!(min < Scalar::Bytes(long) && Scalar::Bytes(long) <= max);
        }
    }
}
