//! The number of distinct values in each group.
//!
//! One large set would wait on memory for each row. So pairs of a group and a value are only appended to a bucket, chosen
//! by the value, and each bucket's repeats are weeded out now and then, in a table that stays in the processor's cache.
//! At the end, all threads' buckets of one number are counted together.

use std::hash::BuildHasher;
use std::sync::{Arc, LazyLock};

use arrow::array::{ArrayRef, Int64Array};
use foldhash::fast;
use foldhash::quality::RandomState;
use grainlog_index::Domain;
use hashbrown::HashTable;
use hashbrown::hash_table::Entry;

use super::groups::Ids;
use super::values::{Codes, Values};
use crate::codec::look_up;
use crate::column::{Pick, Strings};
use crate::parallel::{self, Start};
use crate::{Result, vector};

const BUCKETS: usize = 128;
/// A bucket is weeded once it has twice what was left the last time, and this many more.
const SPARE_PAIRS: usize = 2048;
/// How many of a granule's latest pairs are remembered. Neighbouring rows often repeat a value, as a request's lines do.
const RECENT_PAIRS: usize = 256;

/// The same for all threads.
static HASHER: LazyLock<RandomState> = LazyLock::new(RandomState::default);

pub(super) struct DistinctPairs {
    own: Vec<Bucket>,
    /// Those of other threads, each with this one's numbers for their groups.
    merged: Vec<(Vec<Bucket>, Vec<u32>)>,
    bytes: usize,
}

#[derive(Default)]
struct Bucket {
    groups: Vec<u32>,
    /// Each value, or its hash if it is among the `strings`.
    words: Vec<u64>,
    strings: Strings,
    /// How many pairs were left when it was last weeded.
    weeded: usize,
}

impl Bucket {
    /// A list has room to grow.
    fn bytes(&self) -> usize {
        let lists =
            size_of_val(&self.groups[..]) + size_of_val(&self.words[..]) + self.strings.len() * size_of::<u64>();
        (lists + self.strings.data.len()) * 3 / 2
    }

    /// Drops each pair that the latest one in its slot of a table equals. That leaves a few repeats, but takes no
    /// branch, where about half would be mispredicted. Each weeding has other slots, so none is left for long.
    fn weed(&mut self) {
        let (hasher, slots) = (fast::RandomState::default(), (2 * self.words.len()).next_power_of_two());
        let (mut latest, is_text) = (vec![0; slots], self.strings.len() > 0);
        let is_new = |(row, (&word, &group)): (usize, (&u64, &u32))| {
            let slot = hasher.hash_one((word, group)) as usize & (slots - 1);
            let other = std::mem::replace(&mut latest[slot], row as u32) as usize;
            let is_alike = (other != row) & (self.words[other] == word) & (self.groups[other] == group);
            u8::from(!if is_text { is_alike && self.strings.get(other) == self.strings.get(row) } else { is_alike })
        };
        let are_new: Vec<_> = self.words.iter().zip(&self.groups).enumerate().map(is_new).collect();
        let mut kept = vector::numbers_below(are_new.len());
        vector::retain_flagged(&mut kept, &are_new);
        if kept.len() < self.words.len() {
            (self.groups, self.words) = (look_up(&self.groups, &kept), look_up(&self.words, &kept));
            if self.strings.len() > 0 {
                self.strings.keep(&kept);
            }
        }
        self.weeded = kept.len();
    }
}

/// The group of each distinct pair. Each bucket comes with the group of each of its pairs.
fn groups_of_distinct(buckets: &[(&Bucket, &[u32])]) -> Vec<u32> {
    let (hasher, pairs) = (&*HASHER, buckets.iter().map(|(bucket, _)| bucket.words.len()).sum());
    let (mut firsts, mut found) = (HashTable::<(u64, u32, Pick)>::with_capacity(pairs), Vec::new());
    let string = |pick: Pick| buckets[pick.source as usize].0.strings.get(pick.row as usize);
    for ((bucket, groups), source) in buckets.iter().zip(0..) {
        for ((&word, &group), row) in bucket.words.iter().zip(*groups).zip(0..) {
            let pick = Pick { source, row };
            let is_same = |&(other_word, other_group, other): &(u64, u32, Pick)| {
                (other_word, other_group) == (word, group)
                    && (bucket.strings.len() == 0 || string(other) == string(pick))
            };
            if let Entry::Vacant(free) =
                firsts.entry(hasher.hash_one((word, group)), is_same, |it| hasher.hash_one((it.0, it.1)))
            {
                free.insert((word, group, pick));
                found.push(group);
            }
        }
    }
    found
}

impl DistinctPairs {
    pub(super) fn new() -> Self {
        Self { own: (0..BUCKETS).map(|_| Bucket::default()).collect(), merged: Vec::new(), bytes: 0 }
    }

    pub(super) fn bytes(&self) -> usize {
        self.bytes
    }

    pub(super) fn add(&mut self, ids: &Ids, values: &Values<'_>, rows: usize) {
        let (column, ids, mut fresh) = (&*values.column, ids.each(rows), values.present_rows());
        let at = |row: u32| (if let Codes::Listed(codes) = &values.codes { codes[row as usize] } else { row }) as usize;
        let mut recent = [(u32::MAX, 0); RECENT_PAIRS];
        let is_new = |&row: &u32| {
            let pair @ (id, word) = (ids[row as usize], column.words.get(at(row)).copied().unwrap_or(at(row) as u64));
            let mixed = (word ^ u64::from(id) << 32).wrapping_mul(0x9e37_79b9_7f4a_7c15);
            let last = std::mem::replace(&mut recent[(mixed >> (u64::BITS - RECENT_PAIRS.ilog2())) as usize], pair);
            u8::from((last.0 != id) | (last.1 != word))
        };
        let are_new: Vec<_> = fresh.iter().map(is_new).collect();
        vector::retain_flagged(&mut fresh, &are_new);
        let hasher = &*HASHER;
        for row in fresh {
            let is_text = column.domain == Domain::Bytes;
            let word = if is_text { hasher.hash_one(column.strings.get(at(row))) } else { column.words[at(row)] };
            let bucket = &mut self.own[hasher.hash_one(word) as usize % BUCKETS];
            bucket.groups.push(ids[row as usize]);
            bucket.words.push(word);
            if is_text {
                bucket.strings.push_from(&column.strings, at(row));
            }
            if bucket.words.len() > 2 * bucket.weeded + SPARE_PAIRS {
                bucket.weed();
            }
        }
        self.bytes = self.own.iter().map(Bucket::bytes).sum();
    }

    /// `ids` says which of these groups each of the other's is.
    pub(super) fn merge(&mut self, other: Self, ids: &[u32]) {
        self.merged.push((other.own, ids.to_vec()));
    }

    pub(super) fn finish(self, groups: usize, threads: usize) -> Result<ArrayRef> {
        let found = parallel::map(threads, Start::Alone, BUCKETS, |number| {
            let merged =
                self.merged.iter().map(|(buckets, ids)| (&buckets[number], look_up(ids, &buckets[number].groups)));
            let (merged, own): (Vec<_>, _) = (merged.collect(), &self.own[number]);
            let buckets = merged.iter().map(|(bucket, groups)| (*bucket, &groups[..]));
            Ok(groups_of_distinct(&Vec::from_iter(buckets.chain([(own, &own.groups[..])]))))
        })?;
        let mut counts = vec![0; groups];
        found.into_iter().flatten().for_each(|group| counts[group as usize] += 1);
        Ok(Arc::new(Int64Array::from(counts)))
    }
}
