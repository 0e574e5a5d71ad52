//! Widening a key from UInt64 to Int64 to Float64, or from Int64 to UInt64. Only the schema changes: rows keep the form
//! that they were stored in, and are widened as they are read. So every stored value must be exact in the wider type.

use std::sync::Arc;

use grainlog_index::{ColumnId, Domain};
use grainlog_types::ColumnType;

use super::Table;
use super::history::SchemaChange;
use super::misfits::{exact_word, integer};
use crate::column::ColumnLayout;
use crate::platform::Step;
use crate::segment::ListedSegment;
use crate::{ColumnSchema, Result, TableSchema};

impl Table {
    /// Gives a key a wider type of number, if nothing depends on its type and every value that it has stays exact.
    /// Otherwise the schema is returned as it is. Like a new key, the type is as durable as the first row that has it.
    pub fn widen(&self, id: ColumnId, to: ColumnType) -> Result<Arc<TableSchema>> {
        // An earlier process may have written its log in a format that leaves the types to the schema.
        self.flush_if_inherited()?;
        let _no_parcels = self.close_inbox()?;
        let history = &mut *self.admitting.lock();
        self.check_writable()?;
        let (before, widening) = (self.schema(), (id, to.base().clone()));
        let Some(key) = before.column(id).filter(|key| key.is_narrower_than(&to) || key.could_lose_sign(&to)) else {
            return Ok(before);
        };
        if history.obstacles.get(&widening).is_some_and(|obstacle| obstacle.strong_count() > 0)
            || history.under_way.as_ref().is_some_and(|migration| migration.involves(key) || key.could_lose_sign(&to))
            || before.depends_on(key)
        {
            return Ok(before);
        }
        let domain = ColumnLayout::of(&to).domain;
        let segments = self.all_segments();
        segments.iter().for_each(|segment| segment.ask_to_open());
        for segment in &segments {
            if !stays_exact(&**segment, key, domain)? {
                history.obstacles.insert(widening, Arc::downgrade(segment));
                return Ok(before);
            }
        }
        self.keep_room_for([key].into_iter())?;
        let mut schema = TableSchema::clone(&before);
        schema.set_number_type(id, &to);
        schema.generation += 1;
        if key.could_lose_sign(&to) {
            // A replay takes a record's Int64 for the wider type, and would undo this. So no earlier record may be left.
            self.flush()?;
            self.store_schema(schema).inspect_err(|error| self.disk.note_failure(error))?;
        } else {
            self.publish_keys(schema);
        }
        history.changes.push(SchemaChange::Widening(id, domain));
        Ok(self.schema())
    }

    /// Every row that has been appended, committed or not.
    fn all_segments(&self) -> Vec<Arc<dyn ListedSegment>> {
        // While their fsync lasts, rows are neither in the log's list nor in the memtable.
        let _syncing = self.syncing.lock();
        let unsynced = self.log.lock().unsynced.clone();
        self.snapshot().segments().chain(unsynced.into_iter().map(|chunk| chunk as Arc<dyn ListedSegment>)).collect()
    }
}

/// Judges by the segment's summary. One that is damaged could hold anything, but an outage decides nothing.
fn stays_exact(segment: &dyn ListedSegment, key: &ColumnSchema, to: Domain) -> Result<bool> {
    let (_step, layout) = (Step::begin(), ColumnLayout::of(&key.ty));
    let fits = |bound| integer(bound, layout.domain).and_then(|number| exact_word(number, to)).is_some();
    match segment.whole_summary(key.id, layout) {
        Err(error) if error.is_unavailable() => Err(error),
        whole => Ok(whole.is_ok_and(|whole| whole.range.is_none_or(|(min, max)| fits(min) && fits(max)))),
    }
}
