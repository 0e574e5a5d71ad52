//! The [marks](Mark) that a table keeps: the latest value under each key.

use std::sync::Arc;

use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Predicate};

use super::Table;
use super::delete::RowsToRemove;
use super::receipts::RECEIPTS_KEY;
use crate::limits::MAX_MARKS;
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

    /// Adds the table's receipts as one more mark, which is how a manifest holds them.
    pub(super) fn with(mut self, receipts: Option<Mark>) -> Self {
        receipts.into_iter().for_each(|mark| Arc::make_mut(&mut self.0).push(mark));
        self
    }

    /// The opposite of [`Self::with`].
    pub(super) fn split(mut self) -> (Self, Option<Mark>) {
        let receipts = self.position(RECEIPTS_KEY).map(|at| Arc::make_mut(&mut self.0).remove(at));
        (self, receipts)
    }

    /// What they add to a manifest, which holds everything twice.
    pub(super) fn stored_bytes(&self) -> u64 {
        self.0.iter().map(|mark| 2 * (size_of::<Mark>() + mark.value.len()) as u64).sum()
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

    /// Removes the provisional rows of the mark that `change` replaces. That mark stays until the change is stored, so
    /// after a crash in between its writer asks for the same again.
    pub(super) fn retract(&self, change: &MarkChange) -> Result<()> {
        let marks = self.log.lock().marks.clone();
        marks.check(change)?;
        let Some(rows) = marks.position(change.mark.key).and_then(|at| marks.0[at].split().0) else { return Ok(()) };
        let bound = |comparison, seq: u64| {
            Predicate::Column(ColumnId::SEQ, ColumnTest::Compare(comparison, Literal::Int(seq.into())))
        };
        let within =
            Predicate::And(vec![bound(Comparison::GreaterOrEqual, rows.start), bound(Comparison::Less, rows.end)]);
        let _merging = self.interrupt_merges();
        self.flush()?;
        let version = self.version();
        self.remove_rows(&version.parts, &RowsToRemove::matching(&version.schema, within), &|| false).map(drop)
    }
}
