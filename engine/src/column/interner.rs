//! Distinct strings, numbered in the order in which they were first seen.

use std::hash::BuildHasher;

use hashbrown::HashTable;

use super::Strings;

#[derive(Default)]
pub(crate) struct Interner {
    strings: Strings,
    /// Half of each string's hash is kept, so that growing the table reads no string.
    ids: HashTable<(u32, u32)>,
    hasher: foldhash::fast::RandomState,
}

/// The table takes its bucket from the low bits and its tag from the high ones.
fn spread(hash: u32) -> u64 {
    u64::from(hash) << 32 | u64::from(hash)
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

    pub(crate) fn contains(&self, value: &[u8]) -> bool {
        self.find(self.hasher.hash_one(value) as u32, value).is_some()
    }

    #[inline]
    fn find(&self, hash: u32, value: &[u8]) -> Option<u32> {
        let found = self.ids.find(spread(hash), |&(id, other)| other == hash && self.strings.get(id as usize) == value);
        found.map(|&(id, _)| id)
    }

    /// Takes the next number for no string at all. The list has an empty one in its place.
    pub(crate) fn skip_id(&mut self) -> u32 {
        self.strings.end_string();
        self.len() as u32 - 1
    }

    #[inline]
    pub(crate) fn intern(&mut self, value: &[u8]) -> u32 {
        let hash = self.hasher.hash_one(value) as u32;
        self.find(hash, value).unwrap_or_else(|| {
            let id = self.len() as u32;
            self.strings.push(value);
            self.ids.insert_unique(spread(hash), (id, hash), |&(_, hash)| spread(hash));
            id
        })
    }
}
