//! The minmax index, which every column has at every level: granule, run and part.
//!
//! A table of summaries is read in place:
//!
//! ```text
//! count u32, is_bytes u8
//! count × [min u64, max u64, nulls u32, nans u32]
//! the bytes of all bounds: for a column of bytes, min and max are each [offset u32, length u32] into these
//! ```

use crate::{ByteReader, Damage, Domain, Scalar, word};

const HEADER_BYTES: usize = 5;
const ENTRY_BYTES: usize = 24;
/// Long enough to tell URLs and paths apart, and short enough to cost a granule of messages little.
const MAX_BOUND_BYTES: usize = 64;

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

/// Builds the bytes of a [`SummaryTable`].
#[derive(Default)]
pub struct SummaryTableBuilder {
    entries: Vec<u8>,
    bounds: Vec<u8>,
    is_bytes: bool,
}

impl SummaryTableBuilder {
    /// Adds the summary of the next span.
    pub fn push(&mut self, summary: &Summary<'_>) {
        let (min, max) = summary.range.unwrap_or((Scalar::Word(0), Scalar::Word(0)));
        for (bound, is_max) in [(min, false), (max, true)] {
            let stored = match bound {
                Scalar::Word(word) => word,
                Scalar::Bytes(bytes) => self.store_bound(bytes, is_max),
            };
            self.entries.extend(stored.to_le_bytes());
        }
        self.entries.extend(summary.nulls.to_le_bytes());
        self.entries.extend(summary.nans.to_le_bytes());
    }

    fn store_bound(&mut self, bytes: &[u8], is_max: bool) -> u64 {
        self.is_bytes = true;
        let start = self.bounds.len();
        self.bounds.extend(bytes.iter().take(MAX_BOUND_BYTES));
        if is_max && bytes.len() > MAX_BOUND_BYTES {
            // Only text is both this long and compared, and no text holds this byte.
            self.bounds.push(0xff);
        }
        start as u64 | ((self.bounds.len() - start) as u64) << 32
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
    Stored { entries: &'a [[u8; ENTRY_BYTES]], bounds: Option<&'a [u8]> },
    Constant(Option<Scalar<'a>>),
}

impl<'a> SummaryTable<'a> {
    /// Reads only the header.
    #[inline]
    pub fn open(bytes: &'a [u8]) -> Result<Self, Damage> {
        let mut header = ByteReader::new(bytes);
        let (count, is_bytes) = (header.u32()? as usize, header.u8()? != 0);
        let split = bytes[HEADER_BYTES..].split_at_checked(count.saturating_mul(ENTRY_BYTES));
        let (entries, bounds) = split.ok_or(Damage::OUT_OF_BOUNDS)?;
        Ok(Self(Entries::Stored { entries: entries.as_chunks().0, bounds: is_bytes.then_some(bounds) }))
    }

    /// For a column that holds one value, which is not NaN, or only NULL.
    pub fn constant(value: Option<Scalar<'a>>) -> Self {
        Self(Entries::Constant(value))
    }

    /// Gives only bounds of this domain, whatever the stored header says.
    pub fn in_domain(mut self, domain: Domain) -> Self {
        if let Entries::Stored { bounds, .. } = &mut self.0 {
            *bounds = (domain == Domain::Bytes).then(|| bounds.unwrap_or_default());
        }
        self
    }

    /// The caller knows how many rows each span has, so they are not stored again.
    #[inline]
    pub fn get(&self, span: usize, rows: u32) -> Result<Summary<'a>, Damage> {
        let (entries, bounds) = match self.0 {
            Entries::Stored { entries, bounds } => (entries, bounds),
            Entries::Constant(value) => {
                let nulls = if value.is_none() { rows } else { 0 };
                return Ok(Summary { rows, nulls, nans: 0, range: value.zip(value) });
            }
        };
        let mut entry = ByteReader::new(entries.get(span).ok_or(Damage::OUT_OF_BOUNDS)?);
        let (min, max) = (entry.u64()?, entry.u64()?);
        let mut summary = Summary { rows, nulls: entry.u32()?, nans: entry.u32()?, range: None };
        if summary.rows_in_range() > 0 {
            let bound = |stored: u64| match bounds {
                None => Ok(Scalar::Word(stored)),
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
    fn a_long_string_lies_strictly_within_its_stored_bounds() {
        let long = "é".repeat(100);
        let mut builder = SummaryTableBuilder::default();
        builder.push(&Summary::of_bytes(1, [].into_iter()));
        builder.push(&Summary::of_bytes(1, [long.as_bytes()].into_iter()));
        let bytes = builder.finish();
        let table = SummaryTable::open(&bytes).unwrap();
        assert_eq!(table.get(0, 1).unwrap().range, None);
        let (min, max) = table.get(1, 1).unwrap().range.unwrap();
        assert!(min < Scalar::Bytes(long.as_bytes()) && Scalar::Bytes(long.as_bytes()) < max);
    }
}
