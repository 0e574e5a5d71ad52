//! New keys. A key is at first only in memory. Each record of the log that needs it has it, until the next manifest
//! puts it in a [file of keys](super::key_files). So it costs no fsync, and is as durable as its first row.

use std::sync::Arc;

use grainlog_types::Field;

use super::Table;
use crate::memtable::Rows;
use crate::wal::{LoggedKeys, Record};
use crate::{ColumnSchema, Error, Mark, Result, TableSchema};

/// More than a key takes in a file, beside its name.
const KEY_BYTES: u64 = 64;

impl Table {
    /// Adds an inferred column, with automatic indexes, for each field whose name is free, while the table has
    /// [room](TableSchema::room_for_keys). Another writer may have taken a name first, with another type.
    pub fn add_keys(&self, fields: &[Field]) -> Result<Arc<TableSchema>> {
        let _admitting = self.admitting.lock();
        self.check_writable()?;
        let before = self.schema();
        if !fields.iter().any(|field| before.takes_key(field)) {
            return Ok(before);
        }
        let mut schema = TableSchema::clone(&before);
        for field in fields {
            if schema.takes_key(field) {
                schema.add_key(field)?;
            }
        }
        let added = (before.columns.len()..schema.columns.len()).map(|position| &schema.columns[position]);
        self.keep_room_for(added)?;
        Ok(self.publish_keys(schema))
    }

    /// Claims room on the disk for the file that these keys will go to, which holds each twice.
    pub(super) fn keep_room_for<'a>(&self, keys: impl Iterator<Item = &'a ColumnSchema>) -> Result<()> {
        let claim = self.disk.flush_reserve.claim(keys.map(|key| 2 * (KEY_BYTES + key.name.len() as u64)).sum());
        let claim = claim.inspect_err(|error| self.disk.note_failure(error))?;
        self.log.lock().flush_claim.absorb(claim);
        Ok(())
    }

    /// The caller holds `admitting`.
    pub(super) fn publish_keys(&self, schema: TableSchema) -> Arc<TableSchema> {
        let schema = Arc::new(schema);
        self.publish(|version| version.schema = schema.clone());
        schema
    }

    pub(super) fn has_stored_all_keys(&self) -> bool {
        let stored = self.stored_schema.read().clone();
        Arc::ptr_eq(&stored, &self.schema())
    }

    /// The record for rows of `schema`, with the keys that it takes to read them after a crash.
    pub(super) fn record(&self, schema: &TableSchema, write: &[Rows], mark: Option<&Mark>) -> Result<Record> {
        let stored = self.stored_schema.read().clone();
        let mut keys = Vec::new();
        if !std::ptr::eq(&*stored, schema) {
            let used = write.iter().flat_map(|rows| &rows.columns).filter_map(|(id, _)| schema.column(*id));
            keys.extend(
                used.filter(|key| key.is_inferred() && stored.column(key.id).is_none_or(|old| old.ty != key.ty)),
            );
            keys.sort_unstable_by_key(|key| key.id);
            keys.dedup_by_key(|key| key.id);
        }
        let keys = LoggedKeys::new(&keys).map_err(Error::io("encode keys for", &self.folder))?;
        Ok(Record::new(&keys, write, mark))
    }
}
