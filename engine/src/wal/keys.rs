//! The keys with which a record's payload may start: those of its rows that the table's files lack, or have narrower.
//!
//! ```text
//! 0, 16 bytes of FF, length varint, the keys as in a file of keys
//! ```
//!
//! That is the form of a mark, under a key that no mark has. Each record repeats the keys that it needs until a
//! manifest has them, so the loss of one record costs no other its meaning.

use std::io;
use std::sync::Arc;

use grainlog_index::{ByteReader, Damage, put_varint};

use crate::schema::{keys_from_stored, keys_to_stored};
use crate::{ColumnSchema, TableSchema, stored};

const TAG: [u8; 17] = *b"\0\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff\xff";

/// The start of a payload. It is empty if the rows need no keys.
#[derive(Default)]
pub(crate) struct LoggedKeys(Vec<u8>);

impl LoggedKeys {
    pub(crate) fn new(keys: &[&ColumnSchema]) -> io::Result<Self> {
        if keys.is_empty() {
            return Ok(Self::default());
        }
        let (mut bytes, body) = (TAG.to_vec(), stored::serialize(&keys_to_stored(keys.iter().copied()))?);
        put_varint(&mut bytes, body.len() as u64);
        bytes.extend(body);
        Ok(Self(bytes))
    }

    pub(super) fn bytes(&self) -> &[u8] {
        &self.0
    }
}

/// A table's schema, as the records of its log extend it.
pub(super) struct ReplayedSchema {
    stored: Arc<TableSchema>,
    pub(super) current: Arc<TableSchema>,
}

impl ReplayedSchema {
    pub(super) fn new(stored: &Arc<TableSchema>) -> Self {
        Self { stored: stored.clone(), current: stored.clone() }
    }

    /// Takes in the keys with which a payload starts, and returns the rest of it.
    pub(super) fn take_keys<'a>(&mut self, payload: &'a [u8]) -> Result<&'a [u8], Damage> {
        let Some(tagged) = payload.strip_prefix(&TAG) else { return Ok(payload) };
        let mut reader = ByteReader::new(tagged);
        let length = reader.varint()? as usize;
        let schema = Arc::make_mut(&mut self.current);
        for key in keys_from_stored(stored::deserialize(reader.take(length)?)?)? {
            // The manifest may be newer than the record, and then knows better what has become of its own columns.
            if key.id.0 < self.stored.next_column || schema.column(key.id).is_some() {
                schema.widen(key.id, &key.ty);
            } else if schema.column_named(&key.name).is_none() {
                schema.push(key);
            } else {
                return Err(Damage("a record gives a key the name of another column"));
            }
        }
        Ok(reader.rest())
    }

    /// Writers need not reach the log in the order in which they made their keys, so this restores it.
    pub(super) fn finish(&self) -> Arc<TableSchema> {
        let mut schema = self.current.clone();
        if schema.columns.len() > self.stored.columns.len() {
            Arc::make_mut(&mut schema).sort_columns_from(self.stored.columns.len());
        }
        schema
    }
}
