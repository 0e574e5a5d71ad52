//! A column that costs only where it has a value.

use std::borrow::Cow;
use std::ops::Range;

use grainlog_index::{ColumnId, Scalar, Summary};

use super::{Column, ColumnLayout};

/// The values of some rows. The other rows read the column's default.
#[derive(Clone, Debug)]
pub(crate) struct Sparse<V = Column> {
    /// The row of each value, in rising order. `None` if there is a value for every row.
    pub(crate) rows: Option<Vec<u32>>,
    pub(crate) values: V,
}

pub(crate) type SparseColumns = Vec<(ColumnId, Sparse)>;

impl<V> Sparse<V> {
    pub(crate) fn dense(values: V) -> Self {
        Self { rows: None, values }
    }

    pub(crate) fn map<W>(self, change: impl FnOnce(V) -> W) -> Sparse<W> {
        Sparse { rows: self.rows, values: change(self.values) }
    }

    /// The row of the value at this position.
    #[inline]
    pub(crate) fn row_of(&self, position: usize) -> usize {
        self.rows.as_ref().map_or(position, |rows| rows[position] as usize)
    }

    /// The inverse of [`Self::row_of`]. `None` if the row has no value.
    #[inline]
    pub(crate) fn position_of(&self, row: usize) -> Option<usize> {
        self.rows.as_ref().map_or(Some(row), |rows| rows.binary_search(&(row as u32)).ok())
    }

    /// Where the values of these rows are.
    pub(crate) fn positions(&self, span: Range<usize>) -> Range<usize> {
        let Some(rows) = &self.rows else { return span };
        let first_from = |start| rows.partition_point(|&row| (row as usize) < start);
        first_from(span.start)..first_from(span.end)
    }
}

impl Sparse {
    /// What a sparse column takes however few its values: its own fields, and the least that its lists allocate.
    const FIXED_BYTES: usize = 320;

    /// Leaves out the NULLs if most rows are NULL.
    pub(crate) fn compact(column: Column) -> Self {
        let len = column.len();
        if !column.has_nulls() || column.null_flags(0..len).filter(|&is_null| is_null).count() * 2 <= len {
            return Self::dense(column);
        }
        let rows: Vec<_> = (0..len as u32).filter(|&row| !column.is_null(row as usize)).collect();
        Self { values: column.take(&rows), rows: Some(rows) }
    }

    /// The memory that it takes.
    pub(crate) fn bytes(&self) -> usize {
        let listed = self.rows.as_ref().map_or(0, |rows| Self::FIXED_BYTES + size_of_val(&rows[..]));
        listed + self.values.bytes_in(0..self.values.len())
    }

    /// Adds to each row's size its string and, unless every row has one, its word.
    pub(crate) fn add_sizes_to(&self, sizes: &mut [u64]) {
        self.rows.iter().flatten().for_each(|&row| sizes[row as usize] += size_of::<u64>() as u64);
        let lengths = self.values.strings.iter().map(|value| value.len() as u64);
        lengths.enumerate().for_each(|(position, length)| sizes[self.row_of(position)] += length);
    }

    pub(crate) fn get(&self, row: usize, layout: ColumnLayout) -> Option<Scalar<'_>> {
        self.position_of(row).map_or(layout.default, |position| self.values.get_as(position, layout.domain))
    }

    /// With a value for each of `len` rows.
    pub(crate) fn to_dense(&self, len: usize, layout: ColumnLayout) -> Cow<'_, Column> {
        let mut values = Cow::Borrowed(&self.values);
        if values.domain != layout.domain {
            values.to_mut().widen(layout.domain);
        }
        let Some(rows) = &self.rows else { return values };
        let mut column = Column::new(layout.domain);
        column.append_spread(&values, rows, len, layout.default);
        Cow::Owned(column)
    }

    /// As [`Self::to_dense`], with no copy of a column that is dense already.
    pub(crate) fn into_dense(mut self, len: usize, layout: ColumnLayout) -> Column {
        self.values.widen(layout.domain);
        if self.rows.is_none() { self.values } else { self.to_dense(len, layout).into_owned() }
    }

    /// `default` is in the column's own domain.
    pub(crate) fn summary<'a>(&'a self, span: Range<usize>, default: Option<Scalar<'a>>) -> Summary<'a> {
        let positions = self.positions(span.clone());
        let others = Summary::constant((span.len() - positions.len()) as u32, default);
        self.values.summary(positions).merge(others)
    }
}

/// Calls `found` with the positions in `a` and in `b` of each number that both hold. Both lists rise.
#[inline]
pub(crate) fn for_each_common(a: &[u32], b: &[u32], mut found: impl FnMut(usize, usize)) {
    let (Some(&first), Some(&last)) = (a.first(), a.last()) else { return };
    let mut within = b.partition_point(|&row| row < first)..b.partition_point(|&row| row <= last);
    // A whole granule, or a whole batch, is the usual case, and needs no search.
    if (last - first) as usize + 1 == a.len() {
        return within.for_each(|in_b| found((b[in_b] - first) as usize, in_b));
    }
    let mut in_a = 0;
    while in_a < a.len() && !within.is_empty() {
        let (ours, theirs) = (a[in_a], b[within.start]);
        if ours == theirs {
            found(in_a, within.start);
            (in_a, within.start) = (in_a + 1, within.start + 1);
        } else if ours < theirs {
            in_a += count_below(&a[in_a..], theirs);
        } else {
            within.start += count_below(&b[within.clone()], ours);
        }
    }
}

/// The search doubles its step, so it costs the logarithm of the answer and not of the list.
#[inline]
fn count_below(rows: &[u32], limit: u32) -> usize {
    let mut end = 2;
    while end < rows.len() && rows[end - 1] < limit {
        end *= 2;
    }
    end / 2 + rows[end / 2..end.min(rows.len())].partition_point(|&row| row < limit)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn common_numbers_are_found_whichever_list_is_thinner() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..500 {
            let mut list = || {
                let one_in = [1, 2, 30][random.usize(..3)];
                (random.u32(..100)..random.u32(..300)).filter(|_| random.u32(..one_in) == 0).collect::<Vec<_>>()
            };
            let (a, b, mut found) = (list(), list(), Vec::new());
            for_each_common(&a, &b, |in_a, in_b| found.push((a[in_a], b[in_b])));
            assert!(found.into_iter().eq(a.iter().filter(|row| b.contains(row)).map(|&row| (row, row))));
        }
    }
}
