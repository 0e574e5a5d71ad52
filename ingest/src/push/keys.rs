//! Keeps apart keys of one name that come from different parts of a request.

use std::hash::BuildHasher;

use foldhash::HashSet;
use foldhash::fast::FixedState;

use crate::records::Draft;
use crate::row::{Span, Value};

/// The hashes of one row's keys.
#[derive(Default)]
pub(super) struct Keys(HashSet<u64>);

impl Keys {
    /// Starts a row, with the keys that it has so far.
    pub(super) fn restart(&mut self, draft: &Draft<'_>) {
        self.0.clear();
        self.0.extend(draft.cells().iter().map(|cell| hash(draft.read(cell.key))));
    }

    /// A key that the row has already becomes `origin.key`.
    pub(super) fn push(&mut self, draft: &mut Draft<'_>, origin: &str, mut key: Span, written: Span, value: Value) {
        if !self.0.insert(hash(draft.read(key))) {
            let origin = draft.span(origin);
            key = draft.nested_key(origin, key);
        }
        draft.push(key, written, value);
    }
}

fn hash(key: &str) -> u64 {
    FixedState::default().hash_one(key)
}
