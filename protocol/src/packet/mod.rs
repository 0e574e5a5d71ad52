//! Packets. Each opens with its number as a varint and carries no length, so its reader must know every field.

mod client;
mod columns;
mod events;
mod hello;
mod query;
mod server;
mod settings;

use std::io::BufRead;

pub use client::ClientPacket;
pub use columns::TableColumn;
pub use events::Granules;
use grainlog_types::{Error, ErrorCode, Result};
pub use hello::{ClientHello, ServerHello};
pub use query::Query;
pub use server::{ProfileInfo, Progress, ServerPacket};

use crate::block::{PackedData, read_block, write_block};
use crate::frame::{FrameReader, write_frames};
use crate::wire::{Input, Limit, Output, malformed};
use crate::{Data, Revision};

/// The one packet of Grainlog's own, in either direction. Its number is far from ClickHouse's.
const IMPORT: u64 = 1000;
/// ClickHouse asks after one table at a time.
const MAX_TABLES_IN_STATUS: u64 = 1000;

/// What both sides of a connection have agreed on.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Codec {
    /// The lower of the two sides' revisions.
    pub revision: Revision,
    /// Whether blocks travel in compressed frames. Each [`Query`] decides it anew.
    pub compressed: bool,
}

/// The codec for the handshake, before anything is agreed.
impl Default for Codec {
    fn default() -> Self {
        Self { revision: Revision::LATEST, compressed: false }
    }
}

impl Codec {
    /// Whether the client waits for [`ServerPacket::ProfileEvents`] after each block of an INSERT.
    pub fn acknowledges_blocks(self) -> bool {
        self.revision >= Revision::INSERT_PROFILE_EVENTS
    }

    /// The body of a Data packet: the name of an external table, which is empty otherwise, and a block.
    fn write_data(self, table: &str, data: &Data, out: &mut Vec<u8>) {
        out.put_string(table);
        if self.compressed {
            let mut plain = Vec::new();
            write_block(&data.fields, &data.block, self.revision, &mut plain);
            write_frames(&plain, out);
        } else {
            write_block(&data.fields, &data.block, self.revision, out);
        }
    }

    fn read_data(self, source: &mut dyn BufRead) -> Result<(String, PackedData)> {
        let table = Input::new(source, Limit::PACKET).string()?;
        if !self.compressed {
            return Ok((table, read_block(source, self.revision, str::parse)?));
        }
        let mut frames = FrameReader::new(source);
        let data = read_block(&mut frames, self.revision, str::parse)?;
        if !frames.is_at_end_of_frame() {
            return Err(malformed("A compressed frame goes on after the end of its block"));
        }
        Ok((table, data))
    }
}

/// The body of a TablesStatus packet. In the server's, a `status` follows each name.
fn write_table_names(tables: &[(String, String)], status: &[u8], out: &mut Vec<u8>) {
    out.put_varint(tables.len() as u64);
    for (database, table) in tables {
        out.put_string(database);
        out.put_string(table);
        out.extend_from_slice(status);
    }
}

fn read_table_names(input: &mut Input, skip_status: fn(&mut Input) -> Result<()>) -> Result<Vec<(String, String)>> {
    let count = input.varint()?;
    if count > MAX_TABLES_IN_STATUS {
        return Err(malformed(format!("The status of {count} tables is more than {MAX_TABLES_IN_STATUS} at once")));
    }
    let read_one = |_| {
        let names = (input.string()?, input.string()?);
        skip_status(input).map(|()| names)
    };
    (0..count).map(read_one).collect()
}

fn unknown_packet(code: ErrorCode, number: u64) -> Error {
    Error::new(code, format!("Packet {number} is not part of the native protocol as Grainlog speaks it"))
}
