//! Reading a table's log back, and telling a torn end from damage.

use std::path::{Path, PathBuf};
use std::sync::Arc;

use grainlog_index::Damage;

use super::keys::ReplayedSchema;
use super::{HEADER_BYTES, Header, MAGIC, decode_payload};
use crate::mark::PARCEL_KEY;
use crate::memtable::Rows;
use crate::{Error, Mark, Result, TableSchema};

/// One whole record.
pub(crate) struct Replayed {
    pub(crate) first_seq: u64,
    pub(crate) write: Vec<Rows>,
    pub(crate) marks: Vec<Mark>,
}

pub(crate) struct Replay {
    /// The records whose rows follow each other with no gap.
    pub(crate) records: Vec<Replayed>,
    /// The whole records that come after a gap.
    pub(crate) stranded: Vec<Replayed>,
    /// The `_seq` with which `records` end.
    pub(crate) next_seq: u64,
    synced_seq: u64,
    schema: ReplayedSchema,
    /// The first place after `records` at which something else was found.
    flaw: Option<(PathBuf, Damage)>,
}

impl Replayed {
    pub(crate) fn rows(&self) -> u64 {
        self.write.iter().map(|rows| u64::from(rows.len)).sum()
    }

    /// How many values of `_seq` it takes.
    fn numbers(&self) -> u64 {
        self.rows().max(self.marks.iter().any(|mark| mark.key == PARCEL_KEY).into())
    }
}

impl Replay {
    pub(crate) fn starting_at(first_seq: u64, stored: &Arc<TableSchema>) -> Self {
        let (records, stranded, schema) = (Vec::new(), Vec::new(), ReplayedSchema::new(stored));
        Self { records, stranded, next_seq: first_seq, synced_seq: first_seq, schema, flaw: None }
    }

    /// The stored schema, with the keys that the records have added or widened.
    pub(crate) fn schema(&self) -> Arc<TableSchema> {
        self.schema.finish()
    }

    /// Takes in the log's next file, and returns where the last of its `records` ends.
    pub(crate) fn read(&mut self, path: &Path, bytes: &[u8]) -> Result<usize> {
        let (mut offset, mut sound_len) = (0, 0);
        while offset < bytes.len() {
            let mut flaw = Damage("a record that was synced does not match its checksum");
            if let Some(header) = Header::parse(&bytes[offset..]) {
                self.synced_seq = self.synced_seq.max(header.synced_seq);
                let rest = &bytes[offset + HEADER_BYTES..];
                let payload = rest.get(..header.payload_len as usize).unwrap_or(rest);
                offset += HEADER_BYTES + payload.len();
                if payload.len() as u64 == header.payload_len && crc32fast::hash(payload) == header.payload_checksum {
                    let rows = self.schema.take_keys(payload).map_err(Error::damaged(path))?;
                    let record =
                        decode_payload(header.first_seq, rows, &self.schema.current).map_err(Error::damaged(path))?;
                    if record.first_seq == self.next_seq {
                        self.next_seq += record.numbers();
                        self.records.push(record);
                        (self.flaw, sound_len) = (None, offset);
                        continue;
                    }
                    self.stranded.push(record);
                    flaw = Damage("rows that came before it are missing from the log");
                }
            } else {
                let next_header = memchr::memmem::find(&bytes[offset + 1..], &MAGIC);
                offset = next_header.map_or(bytes.len(), |distance| offset + 1 + distance);
            }
            self.flaw.get_or_insert_with(|| (path.to_owned(), flaw));
        }
        Ok(sound_len)
    }

    /// Once every file is read: an error if `records` lack rows that are known to have been synced.
    pub(crate) fn check(&self) -> Result<()> {
        match &self.flaw {
            Some((path, damage)) if self.synced_seq > self.next_seq => Err(Error::damaged(path)(*damage)),
            _ => Ok(()),
        }
    }

    /// How many rows that were synced are in no whole record.
    pub(crate) fn lost_rows(&self) -> u64 {
        let synced = self.stranded.iter().filter(|record| record.first_seq < self.synced_seq);
        self.synced_seq.saturating_sub(self.next_seq + synced.map(Replayed::numbers).sum::<u64>())
    }

    /// A `_seq` that no row which was ever visible has had.
    pub(crate) fn unused_seq(&self) -> u64 {
        let ends = self.stranded.iter().map(|record| record.first_seq + record.numbers());
        ends.fold(self.next_seq.max(self.synced_seq), u64::max)
    }
}
