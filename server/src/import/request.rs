//! What an import asks of a database, whether that is in its own process or behind the native port.

use std::collections::{BTreeMap, HashMap};

use bincode::config::{Config, standard};
use grainlog_engine::{Mark, MarkChange};
use grainlog_ingest::{Records, Rejection};
use grainlog_sql::{Database, OpenWrite};
use grainlog_types::{Error, ErrorCode, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

use super::fingerprint::key_matcher;
use crate::intake;

const MAX_MESSAGE_BYTES: usize = 256 << 20;

/// Released programs send these. So a variant never changes, and new ones go at the end.
#[derive(Serialize, Deserialize)]
pub(super) enum Request<R> {
    Marks(MarksRequest),
    Rows(RowsRequest<R>),
    /// Makes the table if it is missing.
    Table {
        database: String,
        table: String,
    },
}

/// For the marks of files that start with `head`, in one table or in all.
#[derive(Serialize, Deserialize)]
pub(super) struct MarksRequest {
    pub(super) database: String,
    pub(super) table: Option<String>,
    pub(super) head: Vec<u8>,
}

#[derive(Serialize, Deserialize)]
pub(super) struct RowsRequest<R> {
    pub(super) database: String,
    pub(super) file: String,
    pub(super) records: R,
    /// By table.
    pub(super) marks: HashMap<String, MarkChange>,
}

/// The answer to a [`RowsRequest`].
#[derive(Serialize, Deserialize)]
pub(super) struct Stored {
    /// The records' own, and those of rows that could not be stored.
    pub(super) rejections: Vec<Rejection>,
    /// The values that did not fit, by the `<key>_str` that has them.
    pub(super) spilled: BTreeMap<String, u64>,
    /// The rows that were past their table's TTL already.
    pub(super) expired_rows: u64,
}

impl MarksRequest {
    pub(super) fn answer(&self, database: &Database) -> Vec<(String, Mark)> {
        let engine = database.engine();
        let names = match &self.table {
            Some(table) => vec![(self.database.clone(), table.clone())],
            None => engine.table_names(),
        };
        let tables = names.into_iter().filter(|(database, _)| *database == self.database);
        let tables = tables.filter_map(|(database, name)| Some((engine.table(&database, &name).ok()?, name)));
        let marks = tables.flat_map(|(table, name)| {
            table.marks(key_matcher(&self.head)).into_iter().map(move |mark| (name.clone(), mark))
        });
        marks.collect()
    }
}

impl RowsRequest<&Records> {
    /// The rows are not durable until the write is committed.
    pub(super) fn store(&self, database: &Database) -> Result<(Stored, OpenWrite)> {
        let mut write = database.writer().open_request(&self.database, self.file.clone());
        let (rejections, spilled) = (self.records.hand_to(&mut write, intake::now())?, write.spilled());
        write.store_marked(&self.marks)?;
        Ok((Stored { rejections, spilled, expired_rows: write.expired_rows() }, write))
    }
}

/// Answers an Import packet.
pub(crate) fn answer(database: &Database, request: &[u8]) -> Result<Vec<u8>> {
    match decode::<Request<Records>>(request)? {
        Request::Marks(request) => encode(&request.answer(database)),
        Request::Rows(RowsRequest { database: name, file, records, marks }) => {
            if !records.is_sound() || !marks.values().all(|change| super::fingerprint::is_sound(&change.mark)) {
                return Err(unreadable("it points outside itself"));
            }
            let (stored, mut write) = RowsRequest { database: name, file, records: &records, marks }.store(database)?;
            write.commit()?;
            encode(&stored)
        }
        Request::Table { database: name, table } => {
            database.writer().log_table(&name, &table).and_then(|_| encode(&()))
        }
    }
}

pub(super) fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    bincode::serde::encode_to_vec(message, config()).map_err(unreadable)
}

pub(super) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    bincode::serde::decode_from_slice(bytes, config()).map(|(message, _)| message).map_err(unreadable)
}

fn config() -> impl Config {
    standard().with_limit::<MAX_MESSAGE_BYTES>()
}

fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::IncorrectData, format!("An import's message cannot be read: {cause}. Is the server older?"))
}

#[cfg(test)]
mod tests {
    use grainlog_ingest::file::{Ending, Options, Stream};

    use super::*;
    use crate::import::fingerprint::Fingerprint;

    /// A server must go on reading what older programs send, and the marks that they stored.
    #[test]
    fn the_bytes_of_a_request_and_of_a_mark_never_change() -> Result<()> {
        let (mut stream, mut records) = (Stream::new("", &Options::default()), Records::for_table("t"));
        stream.push(
            "{\"ts\":1772359200,\"a\":-1,\"b\":0.5,\"c\":true,\"d\":\"e\",\"f\":9223372036854775808,\"g\":01}\n{\n",
        );
        let mut fingerprint = Fingerprint::default();
        fingerprint.advance(stream.parse(Ending::End, &mut records)?.text);
        let marks = [("t".to_owned(), fingerprint.mark("t"))].into();
        let bytes = encode(&Request::Rows(RowsRequest { database: "d".into(), file: "f".into(), records, marks }))?;
        assert_eq!((bytes.len(), xxhash_rust::xxh3::xxh3_64(&bytes)), (231, 17_433_309_865_489_013_579));
        Ok(())
    }
}
