//! A mark is a writer's note of how far it has come. It is stored in one step with the rows that it speaks of.

use std::ops::Range;

/// The keys from this one up are the engine's own, as 0 is. `table/outbox.rs` has their values.
pub(crate) const DELIVERED_KEY: u128 = u128::MAX - 3;
pub(crate) const RECEIVED_KEY: u128 = u128::MAX - 2;
pub(crate) const PARCEL_KEY: u128 = u128::MAX - 1;

/// Only the writer knows what the key and the value mean. The key is not 0, nor one of the four highest.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Mark {
    /// A table keeps the latest mark with each key.
    pub key: u128,
    /// How far the writer has come, such as an offset in a file.
    pub value: Vec<u8>,
}

/// A new mark, to be stored only if the old one is still as the writer last saw it.
#[derive(Clone, Debug)]
pub struct MarkChange {
    /// What the table has once the write is stored.
    pub mark: Mark,
    /// The write is refused if the key has any other value, so two writers never store the same rows.
    pub replaces: Option<Vec<u8>>,
    /// Whether the next change of this mark may take the write's rows back, as they may come of a half-written line.
    pub is_provisional: bool,
    /// Whether the provisional rows that came with `replaces` are removed first.
    pub retracts: bool,
}

impl MarkChange {
    /// For rows that are there to stay.
    pub fn new(mark: Mark, replaces: Option<Vec<u8>>) -> Self {
        Self { mark, replaces, is_provisional: false, retracts: false }
    }
}

/// Starts the stored value of a mark that came with provisional rows. Their first `_seq` and the one after their last
/// follow, as little-endian u64, and then the writer's value. No writer's value may start so, or it could have any rows
/// removed.
const PROVISIONAL: [u8; 8] = [0xfe; 8];

impl Mark {
    pub(crate) fn with_provisional_rows(&self, rows: Range<u64>) -> Self {
        let value = [&PROVISIONAL[..], &rows.start.to_le_bytes(), &rows.end.to_le_bytes(), &self.value].concat();
        Self { key: self.key, value }
    }

    /// Whether a writer's mark could be taken for one that the engine has made.
    pub(crate) fn looks_like_the_engines(&self) -> bool {
        self.is_of_outbox() || self.value.starts_with(&PROVISIONAL)
    }

    pub(crate) fn is_of_outbox(&self) -> bool {
        self.key >= DELIVERED_KEY
    }

    /// Of a stored mark: the `_seq` of any provisional rows, and the value as its writer gave it.
    pub(crate) fn split(&self) -> (Option<Range<u64>>, &[u8]) {
        let split = self.value.strip_prefix(&PROVISIONAL).and_then(|rest| {
            let (start, rest) = rest.split_first_chunk()?;
            let (end, own) = rest.split_first_chunk()?;
            Some((Some(u64::from_le_bytes(*start)..u64::from_le_bytes(*end)), own))
        });
        split.unwrap_or((None, &self.value))
    }
}
