//! Repetition levels, which say where each row of a list column starts: at each level of 0.
//!
//! They are a sequence of runs. A run's varint has a count above its lowest bit. If that bit is 0, one level follows and
//! repeats so often. If it is 1, so many groups of eight levels follow, packed into bits.

use super::cursor::{Cursor, unpack};

/// The most values that one row has within a page of `count` values. `None` if the levels do not tell.
pub(super) fn longest_row(levels: &[u8], highest_level: i16, count: usize) -> Option<usize> {
    let width = highest_level.checked_ilog2()? as usize + 1;
    let (mut rest, mut left, mut row, mut longest) = (Cursor(levels), count, 0, 0);
    let mut add = |level: u32, repeats: usize| {
        row = if level == 0 { 1 } else { row + repeats };
        longest = longest.max(row);
    };
    while left > 0 {
        // The library reads an empty run as the end, and keeps only 32 bits of a length.
        let head = rest.count().ok().filter(|head| (2..=u32::MAX as usize).contains(head))?;
        let (length, is_packed) = (head >> 1, head & 1 == 1);
        let values = left.min(if is_packed { 8 * length } else { length });
        if is_packed {
            // Some writers leave out the padding of the last group.
            let packed = rest.take((values * width).div_ceil(8)).ok()?;
            (0..values).for_each(|at| add(unpack(packed, at * width, width), 1));
        } else {
            let level = rest.take(width.div_ceil(8)).ok()?;
            add(unpack(level, 0, 8 * level.len()), values);
        }
        left -= values;
    }
    Some(longest)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_row_runs_from_one_zero_to_the_next() {
        // Three zeros, the packed levels 1 1 0 1 1 1 1 1, and four ones.
        let levels = [3 << 1, 0, 1 << 1 | 1, 0b1111_1011, 4 << 1, 1];
        assert_eq!(
            [3, 5, 11, 15, 16].map(|count| longest_row(&levels, 1, count)),
            [Some(1), Some(3), Some(6), Some(10), None]
        );
    }
}
