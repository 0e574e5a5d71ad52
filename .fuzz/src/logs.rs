//! Reading logs into a table that only remembers its rows.

use std::collections::BTreeMap;

use grainlog_ingest::Records;
use grainlog_ingest::file::{Ending, Options, Stream};
use grainlog_ingest::memory::Memory;
use grainlog_types::Result;

/// The text of each value that is not NULL, by its column's name.
pub type StoredRow = BTreeMap<String, String>;

/// What became of some records.
#[derive(Debug, Default, PartialEq)]
pub struct Stored {
    pub rows: Vec<StoredRow>,
    /// The reason for each line that gave no row.
    pub rejected: Vec<String>,
}

/// The records of a whole file. An error means that it was refused as a whole.
pub fn parse(text: &str, options: &Options) -> Result<Records> {
    let (mut stream, mut records) = (Stream::for_shipper(options), Records::for_table("t"));
    stream.push(text);
    stream.parse(Ending::End, &mut records)?;
    Ok(records)
}

/// Puts the records through the writer.
pub fn store(records: &Records) -> Stored {
    let mut memory = Memory::default();
    let rejected = records.hand_to(&mut memory, 0).unwrap().into_iter().map(|rejection| rejection.reason).collect();
    Stored { rows: memory.tables.values().flat_map(|table| table.rows().unwrap()).collect(), rejected }
}
