//! Exact quantiles, from all the values of each group.
//!
//! A large group's values stay in the pieces that they came in. A sample of them tells roughly where the quantiles lie,
//! and only the values near there are copied together and put in order.

use std::ops::RangeInclusive;

use grainlog_index::{Domain, Scalar, word};

use super::groups::Ids;
use crate::Result;
use crate::column::Column;
use crate::parallel::{self, Start};

/// A list that has grown this long is put by, as growing further would copy it again.
const PIECE_VALUES: usize = 1 << 14;
/// The sample has one value in so many. It is prime, so that it seldom keeps step with a cycle in the rows.
const SAMPLE_STEP: usize = 251;
const MAX_TASKS: usize = 256;

#[derive(Default)]
pub(super) struct GroupValues {
    /// The latest piece of each group.
    open: Vec<Vec<u64>>,
    /// The other pieces, each with its group.
    full: Vec<(u32, Vec<u64>)>,
    /// In all of them.
    len: usize,
}

impl GroupValues {
    /// A list has room to grow, and may be copied at the end.
    pub(super) fn bytes(&self) -> usize {
        size_of_val(&self.open[..]) + 3 * self.len * size_of::<u64>()
    }

    /// There are `groups` by now.
    pub(super) fn add(&mut self, ids: &Ids, values: &Column, groups: usize) {
        let is_nan = |word: u64| values.domain == Domain::Float && word == word::NAN;
        if values.has_nulls() || values.words.iter().fold(false, |found, &word| found | is_nan(word)) {
            let mut kept = values.present_rows();
            kept.retain(|&row| !is_nan(values.words[row as usize]));
            return self.add(&ids.take(&kept), &values.take(&kept), groups);
        }
        self.open.resize_with(groups, Vec::new);
        self.len += values.len();
        match ids {
            Ids::One(id) => self.with_room(*id, values.len()).extend(&values.words),
            Ids::Each(ids) => ids.iter().zip(&values.words).for_each(|(&id, &word)| self.with_room(id, 1).push(word)),
        }
    }

    #[inline]
    fn with_room(&mut self, id: u32, more: usize) -> &mut Vec<u64> {
        let open = &mut self.open[id as usize];
        if open.len() + more > PIECE_VALUES {
            self.full.push((id, std::mem::replace(open, Vec::with_capacity(PIECE_VALUES))));
        }
        open
    }

    /// `ids` says which of these `groups` each of the other's is.
    pub(super) fn merge(&mut self, other: Self, ids: &[u32], groups: usize) {
        self.open.resize_with(groups, Vec::new);
        self.len += other.len;
        self.full.extend(other.full.into_iter().map(|(id, words)| (ids[id as usize], words)));
        ids.iter().zip(other.open).for_each(|(&id, words)| self.with_room(id, words.len()).extend(words));
    }

    /// A row for each group and then each level.
    pub(super) fn finish(mut self, levels: &[f64], domain: Domain, groups: usize, threads: usize) -> Result<Column> {
        self.open.resize_with(groups, Vec::new);
        self.full.sort_unstable_by_key(|(id, _)| *id);
        let per_task = groups.div_ceil(MAX_TASKS).max(1);
        let found = parallel::map(threads, Start::Alone, groups.div_ceil(per_task), |task| {
            let (mut found, mut pieces, mut near) = (Column::new(domain), Vec::new(), Vec::new());
            for (id, open) in self.open.iter().enumerate().skip(task * per_task).take(per_task) {
                let full = &self.full[self.full.partition_point(|(other, _)| (*other as usize) < id)..];
                pieces.clear();
                pieces.extend(full.iter().take_while(|(other, _)| *other as usize == id).map(|(_, words)| &words[..]));
                pieces.push(&open[..]);
                each_quantile(&pieces, levels, &mut near, |quantile| found.push(quantile.map(Scalar::Word)));
            }
            Ok(found)
        })?;
        let mut all = Column::new(domain);
        found.iter().for_each(|some| all.append(some));
        Ok(all)
    }
}

/// `near` is only room to work in.
fn each_quantile(pieces: &[&[u64]], levels: &[f64], near: &mut Vec<u64>, mut visit: impl FnMut(Option<u64>)) {
    let count: usize = pieces.iter().map(|piece| piece.len()).sum();
    let Some(last) = count.checked_sub(1) else { return levels.iter().for_each(|_| visit(None)) };
    let ranks = levels.iter().map(|level| ((level * count as f64) as usize).min(last));
    let wanted = ranks.clone().min().unwrap_or(0)..=ranks.clone().max().unwrap_or(0);
    let everything = 0..=u64::MAX;
    let likely = if pieces.len() > 1 { likely_range(pieces, count, &wanted) } else { everything.clone() };
    let mut below = collect_within(pieces, likely, near);
    if below > *wanted.start() || below + near.len() <= *wanted.end() {
        below = collect_within(pieces, everything, near);
    }
    ranks.for_each(|rank| visit(Some(*near.select_nth_unstable(rank - below).1)));
}

/// Where the values of these ranks all but surely lie.
fn likely_range(pieces: &[&[u64]], count: usize, ranks: &RangeInclusive<usize>) -> RangeInclusive<u64> {
    let mut sample: Vec<_> = pieces.iter().flat_map(|piece| piece.iter().step_by(SAMPLE_STEP)).copied().collect();
    sample.sort_unstable();
    // A rank in the sample has a standard error of at most half the root of its size.
    let (margin, place) = (2 * sample.len().isqrt(), |rank: usize| rank * sample.len() / count);
    let low = place(*ranks.start()).checked_sub(margin).map_or(0, |at| sample[at]);
    low..=sample.get(place(*ranks.end()) + margin).copied().unwrap_or(u64::MAX)
}

/// Leaves the values of the range in `within`, and gives the number of those below it.
fn collect_within(pieces: &[&[u64]], range: RangeInclusive<u64>, within: &mut Vec<u64>) -> usize {
    let (low, width, mut below) = (*range.start(), range.end() - range.start(), 0);
    within.clear();
    for &word in pieces.iter().copied().flatten() {
        below += usize::from(word < low);
        if word.wrapping_sub(low) <= width {
            within.push(word);
        }
    }
    below
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quantiles_are_those_of_a_sort_even_if_the_sample_misleads() {
        let mut random = fastrand::Rng::with_seed(1);
        for case in 0..60 {
            let value = |at: usize| match case % 3 {
                0 => random.u64(..),
                1 => random.u64(..3),
                _ => u64::from(at.is_multiple_of(SAMPLE_STEP)) * 5000 + random.u64(..1000),
            };
            let mut values: Vec<_> = (0..[1, 700, 40_000, 40_001][case % 4]).map(value).collect();
            let levels = [&[0.5][..], &[0.99, 0.9], &[0.0], &[1.0], &[0.0, 0.3, 1.0]][case % 5];
            let (pieces, mut found): (Vec<_>, _) = (values.chunks(2 * SAMPLE_STEP).collect(), Vec::new());
            each_quantile(&pieces, levels, &mut Vec::new(), |quantile| found.extend(quantile));
            values.sort_unstable();
            let at = |level: &f64| values[((level * values.len() as f64) as usize).min(values.len() - 1)];
            assert_eq!(found, levels.iter().map(at).collect::<Vec<_>>(), "case {case}");
        }
    }
}
