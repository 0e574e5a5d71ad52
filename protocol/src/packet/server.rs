//! What a server sends.

use std::io::BufRead;
use std::time::Duration;

use grainlog_types::{Error, ErrorCode, Result};

use super::events::{read_events, write_events};
use super::{Codec, Granules, IMPORT, ServerHello, read_table_names, unknown_packet, write_table_names};
use crate::wire::{Input, Limit, Output};
use crate::{Data, Revision};

const HELLO: u64 = 0;
const DATA: u64 = 1;
const EXCEPTION: u64 = 2;
const PROGRESS: u64 = 3;
const PONG: u64 = 4;
const END_OF_STREAM: u64 = 5;
const PROFILE_INFO: u64 = 6;
const TABLES_STATUS: u64 = 9;
const TABLE_COLUMNS: u64 = 11;
const PROFILE_EVENTS: u64 = 14;

const NOT_A_REPLICA: u8 = 0;

/// A packet from the server.
#[derive(Clone, Debug)]
pub enum ServerPacket {
    /// Accepts the client's Hello.
    Hello(ServerHello),
    /// Rows of a result, or with no rows the columns of a result or of an INSERT.
    Data(Data),
    /// Ends a query in place of `EndOfStream`.
    Exception(Error),
    /// Comes any number of times while a query runs.
    Progress(Progress),
    /// Answers a Ping.
    Pong,
    /// Ends a query that has succeeded.
    EndOfStream,
    /// Follows the rows of a result.
    ProfileInfo(ProfileInfo),
    /// Comes before an INSERT's header, if the client is new enough. [`super::TableColumn::describe`] makes the text.
    TableColumns(String),
    /// It is left out for a client too old to know it.
    ProfileEvents(Option<Granules>),
    /// Answers a [`super::ClientPacket::TablesStatus`]: none of these tables is a replica that could lag.
    TablesStatus(Vec<(String, String)>),
    /// Answers a [`super::ClientPacket::Import`].
    Import(Vec<u8>),
}

impl ServerPacket {
    /// Appends the packet to `out`, unless the client is too old to know it.
    pub fn write(&self, codec: Codec, out: &mut Vec<u8>) {
        match self {
            Self::Hello(hello) => {
                out.put_varint(HELLO);
                hello.write(out);
            }
            Self::Data(data) => {
                out.put_varint(DATA);
                codec.write_data("", data, out);
            }
            Self::Exception(error) => {
                out.put_varint(EXCEPTION);
                write_exception(error, out);
            }
            Self::Progress(progress) => {
                out.put_varint(PROGRESS);
                progress.write(codec.revision, out);
            }
            Self::Import(answer) => {
                out.put_varint(IMPORT);
                out.put_string(answer);
            }
            Self::TablesStatus(tables) => {
                out.put_varint(TABLES_STATUS);
                write_table_names(tables, &[NOT_A_REPLICA], out);
            }
            Self::Pong => out.put_varint(PONG),
            Self::EndOfStream => out.put_varint(END_OF_STREAM),
            Self::ProfileInfo(info) => {
                out.put_varint(PROFILE_INFO);
                info.write(out);
            }
            Self::TableColumns(_) if codec.revision < Revision::TABLE_COLUMNS => {}
            Self::TableColumns(description) => {
                out.put_varint(TABLE_COLUMNS);
                // The name of an external table. Neither string is ever compressed.
                out.put_string("");
                out.put_string(description);
            }
            Self::ProfileEvents(_) if codec.revision < Revision::PROFILE_EVENTS => {}
            Self::ProfileEvents(granules) => {
                out.put_varint(PROFILE_EVENTS);
                write_events(*granules, codec.revision, out);
            }
        }
    }

    /// Reads one packet.
    pub fn read(source: &mut dyn BufRead, codec: Codec) -> Result<Self> {
        let input = &mut Input::new(source, Limit::PACKET);
        Ok(match input.varint()? {
            HELLO => Self::Hello(ServerHello::read(input)?),
            DATA => Self::Data(codec.read_data(source)?.1.unpack()?),
            EXCEPTION => Self::Exception(read_exception(input)?),
            PROGRESS => Self::Progress(Progress::read(input, codec.revision)?),
            IMPORT => Self::Import(input.bytes()?),
            TABLES_STATUS => Self::TablesStatus(read_table_names(input, |input| input.byte().map(drop))?),
            PONG => Self::Pong,
            END_OF_STREAM => Self::EndOfStream,
            PROFILE_INFO => Self::ProfileInfo(ProfileInfo::read(input)?),
            TABLE_COLUMNS => Self::TableColumns(input.string().and_then(|_table| input.string())?),
            PROFILE_EVENTS => Self::ProfileEvents(read_events(source, codec.revision)?),
            number => return Err(unknown_packet(ErrorCode::UnknownPacketFromServer, number)),
        })
    }
}

/// A code, a class, a message, a stack trace, and whether a nested exception follows.
fn write_exception(error: &Error, out: &mut Vec<u8>) {
    out.extend_from_slice(&error.code.number().to_le_bytes());
    ["DB::Exception", &error.message, ""].into_iter().for_each(|text| out.put_string(text));
    out.push(0);
}

fn read_exception(input: &mut Input) -> Result<Error> {
    let number = i32::from_le_bytes(input.fixed()?);
    let (_class, message, _trace, _nested) = (input.string()?, input.string()?, input.string()?, input.byte()?);
    Ok(match ErrorCode::from_number(number) {
        Some(code) => Error::new(code, message),
        None => Error::new(ErrorCode::UnknownException, format!("{message} (code {number})")),
    })
}

/// Work done since the last such packet.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct Progress {
    /// Rows read from tables.
    pub read_rows: u64,
    /// The size of those rows.
    pub read_bytes: u64,
    /// Rows that the query may have to read.
    pub total_rows: u64,
    /// Rows stored.
    pub written_rows: u64,
    /// The size of those rows.
    pub written_bytes: u64,
    /// The time that this work took.
    pub elapsed: Duration,
}

impl Progress {
    /// Adds a later packet's work, to keep a total.
    pub fn add(&mut self, more: Self) {
        self.read_rows = self.read_rows.saturating_add(more.read_rows);
        self.read_bytes = self.read_bytes.saturating_add(more.read_bytes);
        self.total_rows = self.total_rows.saturating_add(more.total_rows);
        self.written_rows = self.written_rows.saturating_add(more.written_rows);
        self.written_bytes = self.written_bytes.saturating_add(more.written_bytes);
        self.elapsed = self.elapsed.saturating_add(more.elapsed);
    }

    fn write(&self, revision: Revision, out: &mut Vec<u8>) {
        [self.read_rows, self.read_bytes, self.total_rows].into_iter().for_each(|number| out.put_varint(number));
        if revision >= Revision::WRITTEN_PROGRESS {
            out.put_varint(self.written_rows);
            out.put_varint(self.written_bytes);
        }
        if revision >= Revision::ELAPSED_PROGRESS {
            out.put_varint(self.elapsed.as_nanos() as u64);
        }
    }

    fn read(input: &mut Input, revision: Revision) -> Result<Self> {
        let (read_rows, read_bytes, total_rows) = (input.varint()?, input.varint()?, input.varint()?);
        let mut since = |first| if revision >= first { input.varint() } else { Ok(0) };
        Ok(Self {
            read_rows,
            read_bytes,
            total_rows,
            written_rows: since(Revision::WRITTEN_PROGRESS)?,
            written_bytes: since(Revision::WRITTEN_PROGRESS)?,
            elapsed: Duration::from_nanos(since(Revision::ELAPSED_PROGRESS)?),
        })
    }
}

/// The size of a result.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct ProfileInfo {
    /// The rows that were sent.
    pub rows: u64,
    /// The blocks that held them.
    pub blocks: u64,
    /// Their size in memory.
    pub bytes: u64,
}

impl ProfileInfo {
    fn write(&self, out: &mut Vec<u8>) {
        [self.rows, self.blocks, self.bytes].into_iter().for_each(|number| out.put_varint(number));
        // "No limit was applied", so no rows before it: a query that skips work never learns that number. The last
        // byte is obsolete.
        out.extend_from_slice(&[0, 0, 1]);
    }

    fn read(input: &mut Input) -> Result<Self> {
        let info = Self { rows: input.varint()?, blocks: input.varint()?, bytes: input.varint()? };
        let (_limited, _rows_before_limit, _obsolete) = (input.byte()?, input.varint()?, input.byte()?);
        Ok(info)
    }
}
