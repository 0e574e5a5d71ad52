//! A stable sort of rows by several keys, one key at a time, so that only words are ever compared.

use std::ops::Range;

use grainlog_index::{Domain, Order};

use crate::column::{Column, Interner};

/// Sorts each group of `order`, a list of row numbers, by the keys, and splits it into groups that are equal in them.
pub(super) fn refine(order: &mut [u32], groups: &mut Vec<Range<usize>>, keys: &[Column]) {
    for key in keys {
        if key.has_nulls() {
            refine_by(order, groups, &(0..key.len()).map(|row| key.is_null(row).into()).collect::<Vec<_>>());
        }
        refine_by(order, groups, &ranks(key));
    }
}

/// A number for each row that sorts as its value does. A NULL's may equal some value's, so NULLs are split off first.
fn ranks(key: &Column) -> Vec<u64> {
    if key.domain != Domain::Bytes {
        return (0..key.len()).map(|row| Order::ascending(key.domain).coarse_rank(key.get(row))).collect();
    }
    let mut distinct = Interner::default();
    let ids: Vec<_> = (0..key.len()).map(|row| distinct.intern(key.strings.get(row))).collect();
    let mut sorted: Vec<_> = (0..distinct.len()).collect();
    sorted.sort_unstable_by_key(|&id| distinct.strings().get(id));
    let mut rank_of = vec![0; sorted.len()];
    sorted.into_iter().zip(0..).for_each(|(id, rank)| rank_of[id] = rank);
    ids.into_iter().map(|id| rank_of[id as usize]).collect()
}

fn refine_by(order: &mut [u32], groups: &mut Vec<Range<usize>>, ranks: &[u64]) {
    let mut ranked = Vec::new();
    for group in std::mem::take(groups) {
        ranked.clear();
        ranked.extend(order[group.clone()].iter().map(|&row| (ranks[row as usize], row)));
        ranked.sort_by_key(|&(rank, _)| rank);
        order[group.clone()].iter_mut().zip(&ranked).for_each(|(slot, &(_, row))| *slot = row);
        let mut start = group.start;
        for equal in ranked.chunk_by(|a, b| a.0 == b.0) {
            groups.push(start..start + equal.len());
            start += equal.len();
        }
    }
}
