//! The changes to a table's schema since it was opened, for writes that were made before some of them.

use std::sync::Weak;

use foldhash::HashMap;
use grainlog_index::{ColumnId, Domain};
use grainlog_types::ColumnType;

use super::Table;
use super::migration::Migration;
use super::misfits::Misfits;
use crate::Result;
use crate::memtable::Rows;
use crate::segment::ListedSegment;

#[derive(Default)]
pub(super) struct SchemaHistory {
    /// A write that was made for a schema of generation `n` goes through those from position `n` on.
    pub(super) changes: Vec<SchemaChange>,
    /// A migration that is writing parts again, as it began.
    pub(super) under_way: Option<Migration>,
    /// For each widening that was refused, the segment with a value in its way. The refusal holds while that exists.
    pub(super) obstacles: HashMap<(ColumnId, ColumnType), Weak<dyn ListedSegment>>,
}

pub(super) enum SchemaChange {
    Migration(Migration),
    Widening(ColumnId, Domain),
}

impl Table {
    /// Turns rows that were made for schemas of these generations into rows of the current one. Returns whether any has changed.
    pub(super) fn bring_up_to_date(
        &self,
        history: &SchemaHistory,
        generations: &[usize],
        write: &mut [Rows],
    ) -> Result<bool> {
        let mut has_changed = false;
        for (rows, &generation) in write.iter_mut().zip(generations) {
            let mut misfits = Vec::new();
            for missed in history.changes.iter().skip(generation) {
                match *missed {
                    SchemaChange::Migration(ref migration) => migration.convert(rows)?,
                    SchemaChange::Widening(id, _) if rows.column(id).is_none() => continue,
                    SchemaChange::Widening(id, domain) => misfits.extend(Misfits::of_widening(rows, id, domain)),
                }
                has_changed = true;
            }
            misfits.into_iter().try_for_each(|misfits| self.keep_as_text(misfits, rows))?;
        }
        Ok(has_changed)
    }
}
