//! Distinct strings, numbered in the order in which they were first seen.
//!
//! The table is our own, because a large one spends its time waiting for memory, and no library's lets a caller ask for
//! the slots of many strings ahead of their turn.

use std::hash::BuildHasher;

use super::Strings;
use crate::vector;

const MIN_SLOTS: usize = 16;
/// How many strings' slots are on their way from memory at once.
const BATCH: usize = 32;

#[derive(Default)]
pub(crate) struct Interner {
    strings: Strings,
    /// At most half are in use, and a string is in the first free one from where its hash points.
    slots: Vec<Slot>,
    hasher: foldhash::fast::RandomState,
}

#[derive(Clone, Copy, Default)]
struct Slot {
    /// It is kept so that growing the table reads no string.
    hash: u32,
    /// Zero in a free slot.
    id_plus_one: u32,
}

impl Interner {
    pub(crate) fn len(&self) -> usize {
        self.strings.len()
    }

    pub(crate) fn strings(&self) -> &Strings {
        &self.strings
    }

    pub(crate) fn into_strings(self) -> Strings {
        self.strings
    }

    /// About the most that it holds, as a list that grows is held twice for a moment.
    pub(crate) fn bytes(&self) -> usize {
        2 * (self.strings.data.len() + self.len() * size_of::<u64>()) + size_of_val(&self.slots[..])
    }

    pub(crate) fn contains(&self, value: &[u8]) -> bool {
        !self.slots.is_empty() && self.slots[self.find(self.hash(value), value)].id_plus_one != 0
    }

    /// Takes the next number for no string at all. The list has an empty one in its place.
    pub(crate) fn skip_id(&mut self) -> u32 {
        self.strings.end_string();
        self.len() as u32 - 1
    }

    #[inline]
    pub(crate) fn intern(&mut self, value: &[u8]) -> u32 {
        self.make_room(1);
        self.find_or_add(self.hash(value), value)
    }

    /// Appends the number of each of `count` strings. `None` is passed over, and gets `u32::MAX`.
    #[inline]
    pub(crate) fn intern_all<'a>(
        &mut self,
        count: usize,
        value: impl Fn(usize) -> Option<&'a [u8]>,
        ids: &mut Vec<u32>,
    ) {
        ids.reserve(count);
        let mut batch = [(0, None); BATCH];
        for first in (0..count).step_by(BATCH) {
            let batch = &mut batch[..BATCH.min(count - first)];
            self.make_room(batch.len());
            for (slot, position) in batch.iter_mut().zip(first..) {
                slot.1 = value(position);
                slot.1.into_iter().for_each(vector::prefetch_ends);
            }
            for (hash, value) in batch.iter_mut() {
                *hash = value.map_or(0, |value| self.hash(value));
                vector::prefetch_item(&self.slots[self.home(*hash)]);
            }
            ids.extend(
                batch.iter().map(|&(hash, value)| value.map_or(u32::MAX, |value| self.find_or_add(hash, value))),
            );
        }
    }

    #[inline(always)]
    fn hash(&self, value: &[u8]) -> u32 {
        (self.hasher.hash_one(value) >> 32) as u32
    }

    /// From the high bits, so that a table that grows is read and written in order.
    #[inline(always)]
    fn home(&self, hash: u32) -> usize {
        ((u128::from(hash) * self.slots.len() as u128) >> 32) as usize
    }

    /// The slot that has the string, or the free one where it belongs.
    #[inline(always)]
    fn find(&self, hash: u32, value: &[u8]) -> usize {
        self.first_slot(hash, |slot| {
            slot.hash == hash && is_same(self.strings.get(slot.id_plus_one as usize - 1), value)
        })
    }

    #[inline(always)]
    fn first_slot(&self, hash: u32, is_wanted: impl Fn(Slot) -> bool) -> usize {
        let mut at = self.home(hash);
        while self.slots[at].id_plus_one != 0 && !is_wanted(self.slots[at]) {
            at = (at + 1) & (self.slots.len() - 1);
        }
        at
    }

    #[inline(always)]
    fn find_or_add(&mut self, hash: u32, value: &[u8]) -> u32 {
        let at = self.find(hash, value);
        if self.slots[at].id_plus_one == 0 {
            self.strings.push(value);
            self.slots[at] = Slot { hash, id_plus_one: self.len() as u32 };
        }
        self.slots[at].id_plus_one - 1
    }

    #[inline(always)]
    fn make_room(&mut self, more: usize) {
        if 2 * (self.len() + more) > self.slots.len() {
            self.grow((2 * (self.len() + more)).next_power_of_two().max(MIN_SLOTS));
        }
    }

    #[cold]
    fn grow(&mut self, slots: usize) {
        for slot in std::mem::replace(&mut self.slots, vec![Slot::default(); slots]) {
            if slot.id_plus_one != 0 {
                let at = self.first_slot(slot.hash, |_| false);
                self.slots[at] = slot;
            }
        }
    }
}

/// Names and levels are compared sooner than a call of `memcmp` returns.
#[inline(always)]
fn is_same(a: &[u8], b: &[u8]) -> bool {
    a.len() == b.len()
        && match a.len() {
            4..=8 => a.first_chunk::<4>() == b.first_chunk() && a.last_chunk::<4>() == b.last_chunk(),
            9..=16 => a.first_chunk::<8>() == b.first_chunk() && a.last_chunk::<8>() == b.last_chunk(),
            _ => a == b,
        }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn equal_strings_and_no_others_share_a_number() {
        let (mut random, mut interner) = (fastrand::Rng::with_seed(1), Interner::default());
        let mut expected = std::collections::HashMap::new();
        for _ in 0..300 {
            let mut text = || (0..random.usize(..20)).map(|_| u8::from(random.u8(..8) == 0)).collect::<Vec<_>>();
            let values: Vec<_> = (0..expected.len() % 90 + 1).map(|_| text()).collect();
            assert_eq!(interner.contains(&values[0]), expected.contains_key(&values[0]));
            let mut ids = vec![interner.intern(&values[0])];
            interner.intern_all(values.len() - 1, |position| Some(&values[position + 1]), &mut ids);
            for (value, id) in values.into_iter().zip(ids) {
                let next = expected.len() as u32;
                assert_eq!(*expected.entry(value).or_insert(next), id);
            }
        }
    }
}
