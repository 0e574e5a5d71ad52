//! Which rows have a value: a rising list of row numbers, of which any stretch can be read without the rest.
//!
//! ```text
//! count varint
//! if more than a quarter of the rows are listed: a bit for each row
//! otherwise, in Elias–Fano coding, with L = floor(log2(rows / count)):
//!     the low L bits of each number
//!     marks: for the number at position i, bit i + (number >> L) is set
//! ```

use std::ops::Range;

use grainlog_index::{ByteReader, Damage, put_varint};

/// `None` if a bit for each row is the smaller.
fn low_bits(count: usize, rows: usize) -> Option<usize> {
    (count * 4 <= rows).then(|| (rows / count.max(1)).max(1).ilog2() as usize)
}

/// The bytes of the low bits, and of the marks.
fn lengths(count: usize, rows: usize) -> (usize, usize) {
    match low_bits(count, rows) {
        None => (0, rows.div_ceil(8)),
        Some(bits) => ((count * bits).div_ceil(8), (count + (rows >> bits)).div_ceil(8)),
    }
}

/// Up to eight bytes, as a number.
#[inline]
fn load(bytes: &[u8]) -> u64 {
    match bytes.first_chunk() {
        Some(whole) => u64::from_le_bytes(*whole),
        None => bytes.iter().rev().fold(0, |loaded, &byte| loaded << 8 | u64::from(byte)),
    }
}

/// `listed` rise, and are below `rows`.
pub(crate) fn encode(listed: &[u32], rows: usize, out: &mut Vec<u8>) {
    put_varint(out, listed.len() as u64);
    let ((low_bytes, mark_bytes), start) = (lengths(listed.len(), rows), out.len());
    out.resize(start + low_bytes + mark_bytes, 0);
    let (lows, marks) = out[start..].split_at_mut(low_bytes);
    let bits = low_bits(listed.len(), rows);
    for (position, row) in listed.iter().map(|&row| row as usize).enumerate() {
        let mark = bits.map_or(row, |bits| position + (row >> bits));
        marks[mark / 8] |= 1 << (mark % 8);
        if let Some(bits) = bits {
            let low = (row & ((1 << bits) - 1)) << (position * bits % 8);
            lows[position * bits / 8..].iter_mut().zip(low.to_le_bytes()).for_each(|(byte, low)| *byte |= low);
        }
    }
}

#[derive(Clone, Copy)]
pub(crate) struct Postings<'a> {
    count: usize,
    low_bits: Option<usize>,
    lows: &'a [u8],
    marks: &'a [u8],
}

impl<'a> Postings<'a> {
    /// Leaves the reader just past the list.
    pub(crate) fn parse(reader: &mut ByteReader<'a>, rows: usize) -> Result<Self, Damage> {
        let count = Some(reader.size()?).filter(|&count| count <= rows).ok_or(Damage::OUT_OF_BOUNDS)?;
        let (low_bytes, mark_bytes) = lengths(count, rows);
        let (lows, marks) = (reader.take(low_bytes)?, reader.take(mark_bytes)?);
        Ok(Self { count, low_bits: low_bits(count, rows), lows, marks })
    }

    pub(crate) fn len(&self) -> usize {
        self.count
    }

    /// How many listed rows come before the span, and those within it, counted from its start.
    pub(crate) fn within(&self, span: Range<usize>) -> Result<(u32, Vec<u32>), Damage> {
        let (mut position, mut found) = (0, Vec::<u32>::new());
        'marks: for (bytes, first_mark) in self.marks.chunks(8).zip((0..).step_by(64)) {
            let mut marks = load(bytes);
            let after = position + marks.count_ones() as usize;
            let rows_end = self.low_bits.map_or(first_mark + 64, |bits| (first_mark + 65 - after) << bits);
            if rows_end <= span.start {
                position = after;
                continue;
            }
            found.reserve(after - position);
            while marks != 0 {
                let mark = first_mark + marks.trailing_zeros() as usize;
                let row = self.low_bits.map_or(mark, |bits| (mark - position) << bits | self.low(position, bits));
                if row >= span.end {
                    break 'marks;
                }
                found.extend(row.checked_sub(span.start).map(|row| row as u32));
                (marks, position) = (marks & (marks - 1), position + 1);
            }
        }
        if position > self.count || !found.is_sorted_by(|a, b| a < b) {
            return Err(Damage("a list of rows is out of order"));
        }
        Ok(((position - found.len()) as u32, found))
    }

    #[inline]
    fn low(&self, position: usize, bits: usize) -> usize {
        let loaded = load(self.lows.get(position * bits / 8..).unwrap_or_default());
        (loaded >> (position * bits % 8)) as usize & ((1 << bits) - 1)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn any_stretch_of_any_list_comes_back() {
        let random = &mut fastrand::Rng::with_seed(1);
        for _ in 0..1000 {
            let (rows, one_in) = (random.usize(1..3000), [1, 2, 4, 5, 50, 2000][random.usize(..6)]);
            let listed: Vec<_> = (0..rows as u32).filter(|_| random.u32(..one_in) == 0).collect();
            let mut bytes = Vec::new();
            encode(&listed, rows, &mut bytes);
            let mut reader = ByteReader::new(&bytes);
            let postings = Postings::parse(&mut reader, rows).unwrap();
            assert!(reader.rest().is_empty());
            let start = random.u32(..rows as u32);
            for span in [0..rows as u32, start..random.u32(start..=rows as u32)] {
                let before = listed.iter().filter(|&&row| row < span.start).count() as u32;
                let within = listed.iter().filter(|row| span.contains(row)).map(|row| row - span.start).collect();
                assert_eq!(postings.within(span.start as usize..span.end as usize), Ok((before, within)));
            }
        }
    }

    #[test]
    fn a_row_of_a_rare_key_takes_little_more_than_its_entropy() {
        let mut bytes = Vec::new();
        encode(&(0..1024).map(|number| number * 64 + number % 7).collect::<Vec<_>>(), 65_536, &mut bytes);
        assert_eq!(bytes.len(), 2 + 1024);
    }
}
