//! A column in memory, in the engine's own form: every type is either words or bytes.

mod arrow;
mod coded;
mod drawing;
mod interner;
mod nested;
mod sparse;
mod strings;
mod view;

use std::ops::Range;

pub(crate) use coded::{Coded, NULL, Tally};
pub(crate) use drawing::{Drawing, Holders};
use grainlog_index::{DistinctSketch, Domain, Scalar, Summary, word};
use grainlog_types::{ColumnType, PhysicalType, decimal};
pub(crate) use interner::Interner;
pub(crate) use sparse::{Sparse, SparseColumns, for_each_common};
pub(crate) use strings::Strings;
pub(crate) use view::{NumberView, STORED};
pub use view::{type_of_view, view_as};

use crate::vector;

/// The default of any type of a fixed width is the start of this.
static ZEROS: [u8; PhysicalType::MAX_WIDTH] = [0; _];

/// What the engine needs to know of a type.
#[derive(Clone, Copy, Debug)]
pub(crate) struct ColumnLayout {
    pub(crate) domain: Domain,
    /// What a row that lacks the column reads.
    pub(crate) default: Option<Scalar<'static>>,
}

impl ColumnLayout {
    #[inline]
    pub(crate) fn of(ty: &ColumnType) -> Self {
        let (domain, zero) = match ty.physical() {
            PhysicalType::Int8 | PhysicalType::Int16 | PhysicalType::Int32 | PhysicalType::Int64 => {
                let default = if let ColumnType::Enum(members) = ty { members.default_number() } else { 0 };
                (Domain::Signed, Scalar::Word(word::from_i64(default.into())))
            }
            PhysicalType::UInt8 | PhysicalType::UInt16 | PhysicalType::UInt32 | PhysicalType::UInt64 => {
                (Domain::Unsigned, Scalar::Word(0))
            }
            PhysicalType::Bool | PhysicalType::Nothing => (Domain::Unsigned, Scalar::Word(0)),
            PhysicalType::Float32 | PhysicalType::Float64 => (Domain::Float, Scalar::Word(word::from_f64(0.0))),
            PhysicalType::Int128 => (Domain::Bytes, Scalar::Bytes(&const { decimal::to_sortable(0) })),
            PhysicalType::FixedBytes(width) => (Domain::Bytes, Scalar::Bytes(&ZEROS[..width])),
            PhysicalType::String | PhysicalType::Array(_) | PhysicalType::Map(..) | PhysicalType::Tuple(_) => {
                (Domain::Bytes, Scalar::Bytes(&[]))
            }
        };
        Self { domain, default: (!ty.is_nullable()).then_some(zero) }
    }
}

/// Names a row among several columns that are being drawn into one.
#[derive(Clone, Copy, Default)]
pub(crate) struct Pick {
    pub(crate) source: u32,
    pub(crate) row: u32,
}

/// `strings` holds the values if the domain is bytes, and `words` otherwise. A NULL has a filler there.
#[derive(Clone, Debug, PartialEq)]
pub(crate) struct Column {
    pub(crate) domain: Domain,
    pub(crate) words: Vec<u64>,
    pub(crate) strings: Strings,
    /// Stops at the last NULL, so a column that has none pays nothing.
    nulls: Vec<bool>,
}

impl Column {
    pub(crate) fn new(domain: Domain) -> Self {
        Self { domain, words: Vec::new(), strings: Strings::default(), nulls: Vec::new() }
    }

    /// What `len` rows read that lack the column.
    pub(crate) fn of_defaults(layout: ColumnLayout, len: usize) -> Self {
        let mut column = Self::new(layout.domain);
        column.push_repeated(layout.default, len);
        column
    }

    pub(crate) fn len(&self) -> usize {
        self.words.len() + self.strings.len()
    }

    /// The memory that these rows take.
    pub(crate) fn bytes_in(&self, rows: Range<usize>) -> usize {
        size_of::<u64>() * rows.len() + if self.domain == Domain::Bytes { self.strings.bytes_in(rows) } else { 0 }
    }

    /// Whether `words` is all there is to it.
    pub(crate) fn is_plain_words(&self) -> bool {
        self.domain != Domain::Bytes && !self.has_nulls()
    }

    pub(crate) fn has_nulls(&self) -> bool {
        !self.nulls.is_empty()
    }

    #[inline]
    pub(crate) fn is_null(&self, row: usize) -> bool {
        self.nulls.get(row) == Some(&true)
    }

    /// Whether each of these rows is NULL.
    pub(crate) fn null_flags(&self, rows: Range<usize>) -> impl ExactSizeIterator<Item = bool> + Clone {
        rows.map(|row| self.is_null(row))
    }

    /// Rows must be marked in rising order.
    #[inline]
    pub(crate) fn mark_null(&mut self, row: usize) {
        self.nulls.resize(row, false);
        self.nulls.push(true);
    }

    #[inline]
    pub(crate) fn get(&self, row: usize) -> Option<Scalar<'_>> {
        match self.domain {
            _ if self.is_null(row) => None,
            Domain::Bytes => Some(Scalar::Bytes(self.strings.get(row))),
            _ => Some(Scalar::Word(self.words[row])),
        }
    }

    /// As [`Self::get`], for a column of bytes.
    #[inline]
    pub(crate) fn bytes(&self, row: usize) -> Option<&[u8]> {
        (!self.is_null(row)).then(|| self.strings.get(row))
    }

    /// As [`Self::get`], in a domain that may be wider than the column's.
    #[inline]
    pub(crate) fn get_as(&self, row: usize, domain: Domain) -> Option<Scalar<'_>> {
        self.get(row).map(|value| value.widened(self.domain, domain))
    }

    /// Gives the same numbers the words of a wider domain.
    pub(crate) fn widen(&mut self, domain: Domain) {
        let from = std::mem::replace(&mut self.domain, domain);
        if from != domain {
            self.words.iter_mut().for_each(|narrow| *narrow = word::widen(*narrow, from, domain));
        }
    }

    /// The values of these rows, less the NULLs.
    pub(crate) fn values(&self, rows: Range<usize>) -> impl Iterator<Item = Scalar<'_>> {
        rows.filter_map(|row| self.get(row))
    }

    #[inline]
    pub(crate) fn push(&mut self, value: Option<Scalar<'_>>) {
        match value {
            Some(Scalar::Word(word)) => self.words.push(word),
            Some(Scalar::Bytes(bytes)) => self.strings.push(bytes),
            None => {
                self.mark_null(self.len());
                if self.domain == Domain::Bytes { self.strings.end_string() } else { self.words.push(0) }
            }
        }
    }

    pub(crate) fn push_repeated(&mut self, value: Option<Scalar<'_>>, count: usize) {
        let (start, end) = (self.len(), self.len() + count);
        match value {
            _ if count == 0 => return,
            Some(Scalar::Word(word)) => return self.words.resize(end, word),
            Some(Scalar::Bytes(bytes)) => {
                self.strings.reserve(count, count * bytes.len());
                return (0..count).for_each(|_| self.strings.push(bytes));
            }
            None if self.domain == Domain::Bytes => (0..count).for_each(|_| self.strings.end_string()),
            None => self.words.resize(end, 0),
        }
        self.nulls.resize(start, false);
        self.nulls.resize(end, true);
    }

    /// The other column is of the same domain.
    pub(crate) fn append(&mut self, other: &Self) {
        if other.has_nulls() {
            self.nulls.resize(self.len(), false);
            self.nulls.extend(&other.nulls);
        }
        self.words.extend(&other.words);
        self.strings.append(&other.strings);
    }

    /// Appends `len` rows. Those at `places`, which rise, get `values`, and the others the default.
    pub(crate) fn append_spread(&mut self, values: &Self, places: &[u32], len: usize, default: Option<Scalar<'_>>) {
        let start = self.len();
        if places.len() == len {
            return self.append(values);
        }
        if values.is_plain_words() && default.is_none() {
            self.push_repeated(None, len);
            for (&place, &word) in places.iter().zip(&values.words) {
                (self.words[start + place as usize], self.nulls[start + place as usize]) = (word, false);
            }
            return self.nulls.truncate(self.nulls.iter().rposition(|&is_null| is_null).map_or(0, |last| last + 1));
        }
        for (position, &place) in places.iter().enumerate() {
            self.push_repeated(default, start + place as usize - self.len());
            self.push(values.get(position));
        }
        self.push_repeated(default, start + len - self.len());
    }

    /// Draws rows from several sources, which may be of narrower domains, into one column.
    pub(crate) fn gather(domain: Domain, sources: &[&Column], picks: &[Pick]) -> Self {
        let mut column = Self::new(domain);
        if sources.iter().any(|source| source.has_nulls() || source.domain != domain) {
            picks.iter().for_each(|pick| column.push(sources[pick.source as usize].get_as(pick.row as usize, domain)));
        } else if domain == Domain::Bytes {
            let value = |pick: &Pick| sources[pick.source as usize].strings.get(pick.row as usize);
            column.strings.reserve(picks.len(), picks.iter().map(|pick| value(pick).len()).sum());
            for &Pick { source, row } in picks {
                column.strings.push_from(&sources[source as usize].strings, row as usize);
            }
        } else {
            column.words.extend(picks.iter().map(|pick| sources[pick.source as usize].words[pick.row as usize]));
        }
        column
    }

    pub(crate) fn take(&self, rows: &[u32]) -> Self {
        let mut column = Self { nulls: self.nulls_at(rows), ..Self::new(self.domain) };
        match self.domain {
            Domain::Bytes => rows.iter().for_each(|&row| column.strings.push_from(&self.strings, row as usize)),
            _ => column.words.extend(rows.iter().map(|&row| self.words[row as usize])),
        }
        column
    }

    /// As [`Self::take`], in place, for rows that rise.
    pub(crate) fn keep(&mut self, rows: &[u32]) {
        match self.domain {
            _ if rows.len() == self.len() => {}
            Domain::Bytes => {
                self.nulls = self.nulls_at(rows);
                self.strings.keep(rows);
            }
            _ => *self = self.take(rows),
        }
    }

    fn nulls_at(&self, rows: &[u32]) -> Vec<bool> {
        let last = self.has_nulls().then(|| rows.iter().rposition(|&row| self.is_null(row as usize))).flatten();
        rows[..last.map_or(0, |last| last + 1)].iter().map(|&row| self.is_null(row as usize)).collect()
    }

    /// The rows that are not NULL.
    pub(crate) fn present_rows(&self) -> Vec<u32> {
        let mut rows = vector::numbers_below(self.nulls.len());
        vector::retain(&mut rows, &self.nulls, |is_null| !is_null);
        rows.extend(self.nulls.len() as u32..self.len() as u32);
        rows
    }

    pub(crate) fn add_to(&self, sketch: &mut DistinctSketch) {
        match self.is_plain_words() {
            true => sketch.add(self.words.iter().copied().map(Scalar::Word)),
            false => sketch.add(self.values(0..self.len())),
        }
    }

    pub(crate) fn summary(&self, rows: Range<usize>) -> Summary<'_> {
        let count = rows.len() as u32;
        let present = rows.clone().filter(|&row| !self.is_null(row));
        match self.domain {
            Domain::Bytes => Summary::of_bytes(count, present.map(|row| self.strings.get(row))),
            domain if self.has_nulls() => Summary::of_words(count, domain, present.map(|row| self.words[row])),
            domain => Summary::of_words(count, domain, self.words[rows].iter().copied()),
        }
    }
}
