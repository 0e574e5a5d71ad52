//! The [marks](Mark) that a table keeps: the latest value under each key.

use std::ops::Range;
use std::sync::Arc;

use super::Table;
use super::receipts::RECEIPTS_KEY;
use crate::limits::MAX_MARKS;
use crate::mark::PARCEL_KEY;
use crate::{Error, Mark, MarkChange, Result};

/// In the order of their last change.
#[derive(Clone, Default)]
pub(super) struct Marks(pub(super) Arc<Vec<Mark>>);

impl Marks {
    pub(super) fn check(&self, change: &MarkChange) -> Result<()> {
        match self.position(change.mark.key) {
            Some(at) if Some(self.0[at].split().1) != change.replaces.as_deref() => Err(Error::MarkMoved),
            _ => Ok(()),
        }
    }

    pub(super) fn set(&mut self, mark: Mark) {
        let outdated = self.position(mark.key).or((self.0.len() >= MAX_MARKS).then_some(0));
        let marks = Arc::make_mut(&mut self.0);
        if let Some(at) = outdated {
            marks.remove(at);
        }
        marks.push(mark);
    }

    /// Adds the table's receipts or its outbox as more marks, which is how a manifest holds them.
    pub(super) fn with(mut self, own: impl IntoIterator<Item = Mark>) -> Self {
        own.into_iter().for_each(|mark| Arc::make_mut(&mut self.0).push(mark));
        self
    }

    /// The opposite of [`Self::with`].
    pub(super) fn split(mut self) -> (Self, Vec<Mark>) {
        let is_own = |mark: &mut Mark| mark.key == RECEIPTS_KEY || mark.is_of_outbox();
        let own = Arc::make_mut(&mut self.0).extract_if(.., is_own).collect();
        (self, own)
    }

    pub(super) fn of_outbox(&self) -> impl Iterator<Item = Mark> {
        self.0.iter().filter(|mark| mark.is_of_outbox()).cloned()
    }

    pub(super) fn has_parcels(&self) -> bool {
        self.position(PARCEL_KEY).is_some()
    }

    /// What they add to a manifest, which holds everything twice.
    pub(super) fn stored_bytes(&self) -> u64 {
        self.0.iter().map(|mark| 2 * (size_of::<Mark>() + mark.value.len()) as u64).sum()
    }

    /// The `_seq` of the provisional rows that came with a mark.
    pub(super) fn provisional_rows(&self, key: u128) -> Option<Range<u64>> {
        self.0[self.position(key)?].split().0
    }

    fn position(&self, key: u128) -> Option<usize> {
        self.0.iter().rposition(|mark| mark.key == key)
    }
}

impl Table {
    /// The marks of all that has been appended, of those whose key `is_wanted`.
    pub fn marks(&self, mut is_wanted: impl FnMut(u128) -> bool) -> Vec<Mark> {
        let Marks(marks) = self.log.lock().marks.clone();
        let as_given = |mark: &Mark| Mark { key: mark.key, value: mark.split().1.to_vec() };
        marks.iter().filter(|mark| is_wanted(mark.key)).map(as_given).collect()
    }
}
