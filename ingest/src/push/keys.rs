//! Keeps apart keys of one name that come from different parts of a request.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::fast::FixedState;

use crate::records::Draft;
use crate::row::{Span, Value};
use crate::time::Stamp;

/// One row's keys.
#[derive(Default)]
pub(super) struct Keys {
    hashes: HashSet<u64>,
    has_repeats: bool,
}

impl Keys {
    /// Starts a row, with the keys that it has so far.
    pub(super) fn restart(&mut self, draft: &Draft<'_>) {
        self.has_repeats = false;
        self.hashes.clear();
        self.hashes.extend(draft.cells().iter().map(|cell| hash(draft.read(cell.key))));
    }

    /// Takes note of `key`, if the row has gained it in another way than [`Self::push`].
    pub(super) fn note(&mut self, key: &str, draft: &Draft<'_>) {
        self.hashes.extend(draft.find(key).map(|_| hash(key)));
    }

    /// A key that the row has already becomes `origin.key`.
    pub(super) fn push(&mut self, draft: &mut Draft<'_>, origin: &str, mut key: Span, written: Span, value: Value) {
        if !self.hashes.insert(hash(draft.read(key))) {
            let origin = draft.span(origin);
            key = draft.nested_key(origin, key);
            self.has_repeats |= !self.hashes.insert(hash(draft.read(key)));
        }
        draft.push(key, written, value);
    }

    /// Where even `origin.key` was taken, it gets all of its values.
    pub(super) fn finish(&self, mut draft: Draft<'_>, stamp: Stamp) {
        if self.has_repeats {
            draft.gather_repeats(0);
        }
        draft.finish(stamp);
    }
}

fn hash(key: &str) -> u64 {
    FixedState::default().hash_one(key)
}
