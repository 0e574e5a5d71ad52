//! Finding the rows that are equal among several threads' lists, on all of those threads.
//!
//! Rows are shared out among buckets by their hashes. Each bucket's table is small enough to stay in the processor's
//! cache, and no string is copied, or compared unless its hash is.

use std::hash::BuildHasher;

use grainlog_index::Domain;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use crate::Result;
use crate::column::{Column, Pick};
use crate::parallel::{self, Start};

const BUCKET_ROWS: usize = 8192;
const MAX_BUCKETS: usize = 512;

/// Some columns, in which no two rows are equal, and the number of those.
pub(super) type DistinctRows<'a> = (&'a [Column], usize);

/// Each row that an earlier list has too, with the first that it equals.
fn repeats(lists: &[DistinctRows<'_>], threads: usize) -> Result<Vec<(Pick, Pick)>> {
    if lists.len() < 2 {
        return Ok(Vec::new());
    }
    let rows: usize = lists.iter().map(|(_, rows)| rows).sum();
    let buckets = rows.div_ceil(BUCKET_ROWS).clamp(1, MAX_BUCKETS);
    let (hasher, start) =
        (foldhash::quality::RandomState::default(), if buckets > 1 { Start::AtOnce } else { Start::Alone });
    let hashed = parallel::map(threads, start, lists.len(), |list| {
        let (columns, rows) = lists[list];
        let (mut hashes, mut hashed) = (Vec::new(), Vec::new());
        hashed.resize_with(buckets, || Vec::with_capacity(rows / buckets * 9 / 8));
        for first in (0..rows).step_by(BUCKET_ROWS) {
            let rows = first..rows.min(first + BUCKET_ROWS);
            hashes.clear();
            hashes.resize(rows.len(), 0u64);
            for column in columns {
                let each = hashes.iter_mut().zip(rows.clone());
                match column.domain {
                    Domain::Bytes => {
                        each.for_each(|(hash, row)| *hash = hasher.hash_one((*hash, column.strings.get(row))))
                    }
                    // A NULL's filler is zero.
                    _ => each.for_each(|(hash, row)| *hash = hasher.hash_one((*hash, column.words[row]))),
                }
            }
            for (hash, row) in hashes.iter().zip(rows) {
                hashed[(((hash >> 32) * buckets as u64) >> 32) as usize].push((*hash as u32, row as u32));
            }
        }
        Ok(hashed)
    })?;
    let is_same = |a: Pick, b: Pick| {
        let columns = lists[a.source as usize].0.iter().zip(lists[b.source as usize].0);
        a.source != b.source && columns.into_iter().all(|(x, y)| x.get(a.row as usize) == y.get(b.row as usize))
    };
    let found = parallel::map(threads, start, buckets, |bucket| {
        // The table takes its slot from the low bits and its tag from the high ones.
        let spread = |hash: u32| u64::from(hash) << 32 | u64::from(hash);
        let mut firsts = HashTable::<(u32, Pick)>::with_capacity(hashed.iter().map(|list| list[bucket].len()).sum());
        let mut repeats = Vec::new();
        for (list, source) in hashed.iter().zip(0..) {
            for &(hash, row) in &list[bucket] {
                let pick = Pick { source, row };
                match firsts.entry(
                    spread(hash),
                    |&(other, first)| other == hash && is_same(first, pick),
                    |it| spread(it.0),
                ) {
                    Entry::Occupied(first) => repeats.push((pick, first.get().1)),
                    Entry::Vacant(free) => _ = free.insert((hash, pick)),
                }
            }
        }
        Ok(repeats)
    })?;
    Ok(found.concat())
}

/// The distinct rows of several lists, numbered in the order of the first list that has each.
pub(super) struct Union {
    /// For each list, the number of each of its rows.
    pub(super) ids: Vec<Vec<u32>>,
    /// For each list, its rows that no earlier one has.
    pub(super) firsts: Vec<Vec<u32>>,
}

impl Union {
    pub(super) fn of(lists: &[DistinctRows<'_>], threads: usize) -> Result<Self> {
        const REPEAT: u32 = u32::MAX;
        let repeats = repeats(lists, threads)?;
        let (mut ids, mut next): (Vec<_>, _) = (lists.iter().map(|&(_, rows)| vec![0; rows]).collect(), 0);
        repeats.iter().for_each(|(repeat, _)| ids[repeat.source as usize][repeat.row as usize] = REPEAT);
        let number = |ids: &mut Vec<u32>| {
            let mut firsts = crate::vector::numbers_below(ids.len());
            crate::vector::retain(&mut firsts, ids, |id| id != REPEAT);
            firsts.iter().zip(next..).for_each(|(&row, id)| ids[row as usize] = id);
            next += firsts.len() as u32;
            firsts
        };
        let firsts = ids.iter_mut().map(number).collect();
        for (repeat, first) in repeats {
            ids[repeat.source as usize][repeat.row as usize] = ids[first.source as usize][first.row as usize];
        }
        Ok(Self { ids, firsts })
    }
}
