//! Which parts of a partition to merge.

use crate::part::Part;
use crate::segment::ListedSegment;

/// Each input holds a decoded granule of its keys, and reads a granule twice for each run written.
pub(super) const MAX_INPUTS: usize = 64;
/// The most that one granule of each input may hold in strings. A merge decodes that much for each run that it writes,
/// and holds the part of it that is in the table's key.
const MAX_OPEN_BYTES: u64 = 128 << 20;
/// Longer rows count as several in the limits below.
const USUAL_ROW_BYTES: u64 = 1 << 10;
/// Larger parts would save queries nothing, and one merge would hold up the small ones for minutes.
const MAX_BACKGROUND_ROWS: u64 = 64 << 20;
/// A merge this small is over in a moment, so it need not wait for more inputs.
const CHEAP_ROWS: u64 = 1 << 18;

/// A merge waits for this many inputs.
const FEW_INPUTS: usize = 6;
/// While writes flow, a merge competes with them, so each row should be rewritten seldom.
const BUSY_INPUTS: usize = 16;

/// The work of merging a part, in rows of the usual size.
pub(super) fn size(part: &Part) -> u64 {
    u64::from(part.rows()).max(part.string_bytes().total / USUAL_ROW_BYTES)
}

/// How many of the first parts one pass can merge in bounded memory. At least two, if there are two.
pub(super) fn inputs_of_a_pass<'a>(parts: impl Iterator<Item = &'a Part>) -> usize {
    let mut open_bytes = 0u64;
    let fitting = parts.enumerate().take_while(|(position, part)| {
        open_bytes = open_bytes.saturating_add(part.string_bytes().largest_granule);
        *position < 2 || open_bytes <= MAX_OPEN_BYTES
    });
    fitting.count()
}

/// How many of the smallest parts to merge, given the [`size`] of each in rising order. Zero, or at least two.
///
/// The largest input must be at most a third of the result, so that a row is rewritten a logarithmic number of times.
pub(super) fn choose(sorted_rows: &[u64], is_busy: bool) -> usize {
    let mut total = 0;
    let worthwhile = sorted_rows.iter().take(MAX_INPUTS).zip(1..).filter(|&(&largest, count)| {
        total += largest;
        let enough = if is_busy && total > CHEAP_ROWS { BUSY_INPUTS } else { FEW_INPUTS };
        count >= enough && largest * 3 <= total && total <= MAX_BACKGROUND_ROWS
    });
    worthwhile.last().map_or(0, |(_, count)| count)
}

/// As [`choose`], of only so many parts as merge in a moment.
pub(super) fn choose_cheap(sorted_rows: &[u64]) -> usize {
    let totals = sorted_rows.iter().scan(0, |total, rows| Some(*total + rows).inspect(|sum| *total = *sum));
    choose(&sorted_rows[..totals.take_while(|total| *total <= CHEAP_ROWS).count()], false)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_cheap_merge_leaves_the_large_parts() {
        assert_eq!(choose_cheap(&[[10; 7], [300_000; 7]].concat()), 7);
        assert_eq!(choose_cheap(&[300_000; 40]), 0);
    }

    #[test]
    fn parts_stay_few_and_rows_are_seldom_rewritten() {
        for (flush_rows, is_busy) in [(10, false), (300_000, true)] {
            let (mut parts, mut rewritten, mut most_parts) = (Vec::new(), 0, 0);
            for _ in 0..1000 {
                parts.push(flush_rows);
                parts.sort_unstable();
                most_parts = most_parts.max(parts.len());
                let merged: u64 = parts.drain(..choose(&parts, is_busy)).sum();
                parts.extend((merged > 0).then_some(merged));
                rewritten += merged;
            }
            assert!(most_parts <= 40, "{most_parts} parts");
            assert!(rewritten <= 6 * 1000 * flush_rows, "{rewritten} rows rewritten");
        }
    }
}
