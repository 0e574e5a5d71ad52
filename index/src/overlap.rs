//! Exact counts for an AND or an OR of tests of one text, from each test's own count.
//!
//! The token index counts the rows that have `refused`, and those that have `timeout`, but not those that have either.
//! The templates tell which words go together. If none has both, the counts add up. If each that has `refused` also has
//! `connection`, the rows with both are the rows with `refused`.

use crate::RowBounds;

/// Each test has a bit of a word.
pub(crate) const MAX_TESTS: usize = 64;

/// Which of the tests the rows of some template pass, with a bit for each.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, PartialOrd, Ord)]
pub struct Overlap {
    /// Every such row passes these.
    pub surely: u64,
    /// No such row passes any but these. It includes the others.
    pub possibly: u64,
}

/// The rows of a granule that pass all tests or any, if that follows from how many pass each.
pub(crate) fn exact_count(overlaps: &[Overlap], of_each: &[RowBounds], needs_all: bool) -> Option<u32> {
    if !of_each.iter().all(|bounds| bounds.is_exact()) {
        return None;
    }
    let tests = || of_each.iter().zip(0..).map(|(bounds, test)| (1u64 << test, bounds.at_most));
    let all: u64 = tests().map(|(bit, _)| bit).sum();
    let present: u64 = tests().filter(|(_, rows)| *rows > 0).map(|(bit, _)| bit).sum();
    let possible = || overlaps.iter().filter(|overlap| overlap.surely & !present == 0);
    if needs_all {
        if !possible().any(|overlap| overlap.possibly & present == all) {
            return Some(0);
        }
        let implies_all = |bit| possible().all(|overlap| overlap.possibly & bit == 0 || overlap.surely | bit == all);
        return tests().find(|(bit, _)| implies_all(*bit)).map(|(_, rows)| rows);
    }
    // Tests that share no row, the commonest first, as a rarer one may be within it.
    let (mut left, mut chosen, mut count) = (present, 0, 0u32);
    while let Some((bit, rows)) = tests().filter(|(bit, _)| left & bit != 0).max_by_key(|(_, rows)| *rows) {
        (chosen, count) = (chosen | bit, count.saturating_add(rows));
        left &= !possible().filter(|overlap| overlap.possibly & bit != 0).fold(bit, |with, it| with | it.possibly);
    }
    let is_counted = |overlap: &Overlap| overlap.surely & chosen != 0 || overlap.possibly & present & !chosen == 0;
    possible().all(is_counted).then_some(count)
}

#[cfg(test)]
mod tests {
    use fastrand::Rng;

    use super::*;

    #[test]
    fn a_count_that_is_given_is_right_and_most_are_given() {
        let (random, mut given) = (&mut Rng::with_seed(1), 0);
        for _ in 0..5000 {
            let all = (1 << random.u32(2..6)) - 1;
            let overlaps = Vec::from_iter((0..random.usize(1..5)).map(|_| {
                let surely = random.u64(..) & random.u64(..) & all;
                Overlap { surely, possibly: surely | if random.u8(..4) == 0 { random.u64(..) & all } else { 0 } }
            }));
            let rows = Vec::from_iter((0..random.usize(..12)).map(|_| {
                let Overlap { surely, possibly } = overlaps[random.usize(..overlaps.len())];
                surely | possibly & random.u64(..)
            }));
            let count = |passes: &dyn Fn(u64) -> bool| rows.iter().filter(|row| passes(**row)).count() as u32;
            let of_each = (0..all.count_ones()).map(|test| RowBounds::exactly(count(&|row| row >> test & 1 == 1)));
            let of_each: Vec<_> = of_each.collect();
            for (needs_all, expected) in [(true, count(&|row| row == all)), (false, count(&|row| row != 0))] {
                let found = exact_count(&overlaps, &of_each, needs_all);
                assert!(found.is_none_or(|found| found == expected), "{overlaps:?} {rows:?} {needs_all}");
                given += usize::from(found.is_some());
            }
        }
        assert!(given > 8000, "{given}");
    }
}
