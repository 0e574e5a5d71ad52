//! Byte strings, end to end.

use std::ops::Range;

use grainlog_types::text::{BLOCK_BYTES, append_start};

#[derive(Clone, Debug, Default, PartialEq)]
pub(crate) struct Strings {
    /// One more than there are strings, from zero. Signed, so that Arrow can take them with no copy. It is empty while
    /// there is no string, as in each column of words.
    pub(super) offsets: Vec<i64>,
    /// Callers write a string here, and then call [`Self::end_string`].
    pub(crate) data: Vec<u8>,
}

impl Strings {
    pub(crate) fn len(&self) -> usize {
        self.offsets.len().saturating_sub(1)
    }

    /// Makes room for so many more strings, of so many bytes in all.
    pub(crate) fn reserve(&mut self, strings: usize, bytes: usize) {
        self.offsets.reserve(strings + 1);
        self.data.reserve(bytes + BLOCK_BYTES);
    }

    #[inline]
    pub(crate) fn get(&self, position: usize) -> &[u8] {
        &self.data[self.offsets[position] as usize..self.offsets[position + 1] as usize]
    }

    pub(crate) fn iter(&self) -> impl ExactSizeIterator<Item = &[u8]> {
        (0..self.len()).map(|position| self.get(position))
    }

    /// Where each string ends in `data`.
    pub(crate) fn ends(&self) -> impl Iterator<Item = u64> {
        self.offsets.iter().skip(1).map(|&end| end as u64)
    }

    #[inline]
    pub(crate) fn end_string(&mut self) {
        if self.offsets.is_empty() {
            self.offsets.push(0);
        }
        self.offsets.push(self.data.len() as i64);
    }

    #[inline]
    pub(crate) fn push(&mut self, bytes: &[u8]) {
        self.data.extend_from_slice(bytes);
        self.end_string();
    }

    /// Appends one string of another list to the open one.
    #[inline(always)]
    pub(crate) fn extend_from(&mut self, other: &Self, position: usize) {
        let (start, end) = (other.offsets[position] as usize, other.offsets[position + 1] as usize);
        append_start(&other.data[start..], end - start, &mut self.data);
    }

    #[inline(always)]
    pub(crate) fn push_from(&mut self, other: &Self, position: usize) {
        self.extend_from(other, position);
        self.end_string();
    }

    pub(crate) fn append(&mut self, other: &Self) {
        let start = self.data.len() as i64;
        self.data.extend(&other.data);
        self.offsets.extend(other.offsets.iter().skip(usize::from(self.len() > 0)).map(|offset| start + offset));
    }

    /// Appends the strings at these positions of another list.
    pub(crate) fn push_picked(&mut self, mut other: Self, positions: &[u32]) {
        other.pad();
        self.reserve(positions.len(), other.data.len());
        positions.iter().for_each(|&position| self.push_from(&other, position as usize));
    }

    /// Lets even the last strings be copied as blocks. No string may be added afterwards.
    pub(crate) fn pad(&mut self) {
        self.data.extend([0; BLOCK_BYTES]);
    }

    /// Keeps the strings at these positions, which rise.
    pub(crate) fn keep(&mut self, positions: &[u32]) {
        let (mut kept, mut bytes) = (0, 0);
        for stretch in positions.chunk_by(|a, b| a + 1 == *b) {
            let first = stretch[0] as usize;
            let (start, end) = (self.offsets[first], self.offsets[first + stretch.len()]);
            self.data.copy_within(start as usize..end as usize, bytes as usize);
            (1..=stretch.len()).for_each(|at| self.offsets[kept + at] = self.offsets[first + at] - start + bytes);
            (kept, bytes) = (kept + stretch.len(), bytes + end - start);
        }
        self.offsets.truncate(if kept == 0 { 0 } else { kept + 1 });
        self.data.truncate(bytes as usize);
    }

    pub(crate) fn clear(&mut self) {
        self.offsets.clear();
        self.data.clear();
    }

    pub(crate) fn bytes_in(&self, rows: Range<usize>) -> usize {
        if rows.is_empty() { 0 } else { (self.offsets[rows.end] - self.offsets[rows.start]) as usize }
    }
}
