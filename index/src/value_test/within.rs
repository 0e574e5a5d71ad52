//! Tests of what an Array of Strings, or a Map from String to String, holds.
//!
//! Such a value is stored as a count and then its strings, each after its length, with a Map's keys and values by turns.
//! An Array's bloom filter has each item. A Map has one of its keys, and another of its values.

use super::ValueTest;
use crate::{BloomBuilder, ByteReader, ColumnTest, Comparison, Domain, NestedStrings, Scalar};

pub(crate) struct Within {
    place: NestedStrings,
    test: ValueTest,
    is_inverted: bool,
}

fn strings(stored: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut reader = ByteReader::new(stored);
    let has_count = reader.varint().is_ok();
    std::iter::from_fn(move || reader.bytes().ok().filter(|_| has_count))
}

/// The keys and values of a stored Map from String to String.
pub fn map_entries(stored: &[u8]) -> impl Iterator<Item = (&[u8], &[u8])> {
    let mut strings = strings(stored);
    std::iter::from_fn(move || strings.next().zip(strings.next()))
}

impl Within {
    pub(super) fn new(place: &NestedStrings, test: &ColumnTest) -> Option<Self> {
        let is_inverted = matches!(test, ColumnTest::Compare(Comparison::NotEqual, _));
        Some(Self { place: place.clone(), test: ValueTest::new(test, Domain::Bytes)?, is_inverted })
    }

    fn takes(&self, string: &[u8]) -> bool {
        self.test.passes(Scalar::Bytes(string)) != self.is_inverted
    }

    pub(super) fn passes(&self, stored: &[u8]) -> bool {
        match &self.place {
            NestedStrings::Item => strings(stored).any(|item| self.takes(item)),
            NestedStrings::Key => map_entries(stored).any(|(key, _)| self.takes(key)),
            NestedStrings::Value => map_entries(stored).any(|(_, value)| self.takes(value)),
        }
    }

    /// Hashes of which the filter has one for each row that passes.
    pub(super) fn bloom_probes(&self) -> Option<Vec<u64>> {
        self.test.bloom_probes().filter(|_| !self.is_inverted)
    }

    pub(crate) fn is_of_map_values(&self) -> bool {
        matches!(self.place, NestedStrings::Value)
    }
}

impl BloomBuilder {
    /// Adds what a stored Array of Strings holds.
    pub fn add_items(&mut self, stored: &[u8]) {
        strings(stored).for_each(|item| self.add(Scalar::Bytes(item)));
    }
}
