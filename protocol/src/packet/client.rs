//! What a client sends after the handshake.

use std::io::BufRead;

use grainlog_types::{Error, ErrorCode, Result};

use super::{Codec, IMPORT, Query, read_table_names, unknown_packet, write_table_names};
use crate::block::{Data, PackedData};
use crate::wire::{Input, Limit, Output};

const HELLO: u64 = 0;
const QUERY: u64 = 1;
const DATA: u64 = 2;
const CANCEL: u64 = 3;
const PING: u64 = 4;
const TABLES_STATUS: u64 = 5;
const SCALAR: u64 = 7;

/// A packet from a client. One that has been read holds its rows as [`PackedData`].
#[derive(Clone, Debug)]
pub enum ClientPacket<Rows = Data> {
    /// Always followed by a run of Data packets: its external tables, and then an end.
    Query(Query),
    /// A block of rows.
    Data {
        /// The name of an external table. It is empty for the rows of an INSERT.
        table: String,
        /// The rows, or none to end a run of blocks.
        data: Rows,
    },
    /// Stops the running query.
    Cancel,
    /// Asks for a Pong.
    Ping,
    /// The database and name of each table that ClickHouse's `remote()` is about to read. It asks how stale they are.
    TablesStatus(Vec<(String, String)>),
    /// A value that ClickHouse sends with a query that it relays, such as the number of shards. Only the name is kept.
    Scalar(String),
    /// A request of `grainlog import`. The answer is [`super::ServerPacket::Import`] or an Exception.
    Import(Vec<u8>),
}

impl ClientPacket {
    /// The whole of a Cancel packet, for a server that looks for one without blocking.
    pub const CANCEL_BYTE: u8 = CANCEL as u8;

    /// The empty block that ends a query's external tables, or the rows of an INSERT.
    pub fn end_of_data() -> Self {
        Self::Data { table: String::new(), data: Data::default() }
    }

    /// Appends the packet to `out`.
    pub fn write(&self, codec: Codec, out: &mut Vec<u8>) {
        match self {
            Self::Query(query) => {
                out.put_varint(QUERY);
                query.write(codec.revision, out);
            }
            Self::Data { table, data } => {
                out.put_varint(DATA);
                codec.write_data(table, data, out);
            }
            Self::Cancel => out.put_varint(CANCEL),
            Self::Ping => out.put_varint(PING),
            Self::TablesStatus(tables) => {
                out.put_varint(TABLES_STATUS);
                write_table_names(tables, &[], out);
            }
            Self::Scalar(name) => {
                out.put_varint(SCALAR);
                codec.write_data(name, &Data::default(), out);
            }
            Self::Import(request) => {
                out.put_varint(IMPORT);
                out.put_string(request);
            }
        }
    }
}

impl ClientPacket<PackedData> {
    /// Reads one packet.
    pub fn read(source: &mut dyn BufRead, codec: Codec) -> Result<Self> {
        let mut input = Input::new(source, Limit::PACKET);
        match input.varint()? {
            HELLO => Err(Error::new(ErrorCode::UnexpectedPacketFromClient, "A connection has only one Hello")),
            QUERY => Query::read(&mut input, codec.revision).map(Self::Query),
            DATA => codec.read_data(source).map(|(table, data)| Self::Data { table, data }),
            CANCEL => Ok(Self::Cancel),
            PING => Ok(Self::Ping),
            TABLES_STATUS => read_table_names(&mut input, |_| Ok(())).map(Self::TablesStatus),
            SCALAR => codec.read_data(source).map(|(name, _)| Self::Scalar(name)),
            IMPORT => input.bytes().map(Self::Import),
            number => Err(unknown_packet(ErrorCode::UnknownPacketFromClient, number)),
        }
    }

    /// The packet as its sender wrote it.
    pub fn unpack(self) -> Result<ClientPacket> {
        Ok(match self {
            Self::Query(query) => ClientPacket::Query(query),
            Self::Data { table, data } => ClientPacket::Data { table, data: data.unpack()? },
            Self::Cancel => ClientPacket::Cancel,
            Self::Ping => ClientPacket::Ping,
            Self::TablesStatus(tables) => ClientPacket::TablesStatus(tables),
            Self::Scalar(name) => ClientPacket::Scalar(name),
            Self::Import(request) => ClientPacket::Import(request),
        })
    }
}
