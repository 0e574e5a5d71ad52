//! The bytes of a request and of its answer. Each travels as one Import packet.
//!
//! ```text
//! request: "GLW", the VERSION as one byte, a Request in bincode, and then a Data packet for each column that it announces
//! answer:  in bincode, the type that the request's variant names
//! ```
//!
//! Both sides must have the same [`VERSION`], so any change to the types here needs only a new one.

use std::collections::BTreeMap;
use std::fmt::Display;
use std::ops::RangeInclusive;

use bincode::config::{Config, standard};
use grainlog_engine::{Mark, MarkChange};
use grainlog_ingest::{Column, ColumnOrigin, TableState};
use grainlog_protocol::{ClientPacket, Codec, Data};
use grainlog_sql::OpenWrite;
use grainlog_types::{ColumnType, Error, ErrorCode, Field, Result};
use serde::de::DeserializeOwned;
use serde::{Deserialize, Serialize};

const MAGIC: [u8; 3] = *b"GLW";
const VERSION: u8 = 5;
const MAX_MESSAGE_BYTES: usize = 256 << 20;

#[derive(Serialize, Deserialize)]
pub(crate) enum Request {
    /// The marks whose keys lie in `keys`, which are sorted, in one table or in all. Answered with `Vec<TableMark>`.
    Marks { database: String, table: Option<String>, keys: Vec<RangeInclusive<u128>> },
    /// A write's first step has its opening, and ends any earlier write that was never stored.
    Write { opening: Option<Opening>, step: Step },
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Opening {
    pub(crate) database: String,
    /// Names the sender in `system.rejected_lines`.
    pub(crate) source: String,
    pub(crate) manner: Manner,
}

#[derive(Clone, Copy, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) enum Manner {
    /// A piece of a file. It ends when it is stored.
    Piece,
    /// A shipper's request to another node, which may be stored in several steps.
    Request,
    /// A stream to another node, whose batches are appended as they come.
    Stream,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct BatchHead {
    pub(crate) table: TableName,
    pub(crate) rows: usize,
    pub(crate) columns: Vec<ColumnHead>,
}

#[derive(Serialize, Deserialize)]
pub(crate) enum Step {
    /// Answered with a [`TableAnswer`].
    Table { name: String, wanted: Vec<NamedType> },
    /// Answered with an `Option<TableAnswer>`: none if it is refused, and the same version if it is done.
    Widen { table: TableName, to: NamedType },
    /// Answered with an `Option<TableColumn>` for each name.
    Columns { table: TableName, names: Vec<String> },
    /// Answered with `Vec<(usize, String)>`: the number of each row that failed, and why.
    Hold(BatchHead),
    /// Stores a stream's batch, and does not wait for its commit. Answered with how large the next may be, as a `usize`.
    Append { batch: Option<BatchHead>, rejected: Vec<RejectedLine> },
    /// Answered with a [`Receipt`].
    Store { marks: Vec<TableMarkChange>, digest: Option<u128>, rejected: Vec<RejectedLine> },
}

/// A column's name, and its type as SQL writes it.
#[derive(Serialize, Deserialize)]
pub(crate) struct NamedType(String, String);

impl NamedType {
    pub(crate) fn of(field: &Field) -> Self {
        Self(field.name.clone(), field.ty.to_string())
    }

    pub(crate) fn into_field(self) -> Result<Field> {
        Ok(Field { ty: parse_type(&self.1)?, name: self.0 })
    }
}

fn parse_type(text: &str) -> Result<ColumnType> {
    text.parse().map_err(|error: Error| unreadable(error.message))
}

/// A table that the sender has asked for in this write.
#[derive(Clone, PartialEq, Serialize, Deserialize)]
pub(crate) struct TableName {
    pub(crate) name: String,
    /// It stays the same as long as keys are only added, or widened by the sender.
    pub(crate) version: u64,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TableAnswer {
    pub(crate) version: u64,
    pub(crate) time_column: Option<String>,
    pub(crate) declares_message: bool,
}

impl TableAnswer {
    pub(crate) fn of(version: u64, table: &impl TableState) -> Self {
        Self { version, time_column: table.time_column(), declares_message: table.declares_message() }
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TableColumn {
    id: u32,
    ty: String,
    #[serde(with = "OriginForm")]
    origin: ColumnOrigin,
}

#[derive(Serialize, Deserialize)]
#[serde(remote = "ColumnOrigin")]
enum OriginForm {
    Inferred,
    Declared,
    Computed,
}

impl TableColumn {
    pub(crate) fn of(column: &Column) -> Self {
        Self { id: column.id, ty: column.ty.to_string(), origin: column.origin }
    }

    pub(crate) fn into_column(self) -> Result<Column> {
        Ok(Column { id: self.id, ty: parse_type(&self.ty)?, origin: self.origin })
    }
}

/// One column of a batch. Its values follow as a Native block of their own, as few rows may have one.
#[derive(Serialize, Deserialize)]
pub(crate) struct ColumnHead {
    pub(crate) id: u32,
    /// As [`grainlog_ingest::BatchColumn::rows`].
    pub(crate) rows: Option<Vec<u32>>,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct TableMark {
    pub(crate) table: String,
    pub(crate) key: u128,
    pub(crate) value: Vec<u8>,
}

/// As [`MarkChange`].
#[derive(Serialize, Deserialize)]
pub(crate) struct TableMarkChange {
    pub(crate) mark: TableMark,
    replaces: Option<Vec<u8>>,
    is_provisional: bool,
    retracts: bool,
}

impl TableMarkChange {
    pub(crate) fn of((table, change): (String, MarkChange)) -> Self {
        let MarkChange { mark: Mark { key, value }, replaces, is_provisional, retracts } = change;
        Self { mark: TableMark { table, key, value }, replaces, is_provisional, retracts }
    }

    pub(crate) fn into_change(self) -> (String, MarkChange) {
        let Self { mark: TableMark { table, key, value }, replaces, is_provisional, retracts } = self;
        (table, MarkChange { mark: Mark { key, value }, replaces, is_provisional, retracts })
    }
}

#[derive(Serialize, Deserialize)]
pub(crate) struct RejectedLine {
    pub(crate) table: String,
    pub(crate) reason: String,
    pub(crate) excerpt: String,
}

/// What became of the rows of a write that is stored.
#[derive(Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Receipt {
    /// How many values did not fit their column, by the `<key>_str` that has them.
    pub spilled: BTreeMap<String, u64>,
    /// The rows that were past their table's TTL already.
    pub expired_rows: u64,
    /// The rows that a rule of their table has dropped.
    pub dropped_rows: u64,
    /// All that the write has stored, without any repeat of an earlier request.
    pub rows: u64,
}

impl Receipt {
    /// For a write that has been stored. `spilled` is what it said before that.
    pub fn of(write: &OpenWrite, spilled: BTreeMap<String, u64>) -> Self {
        Self {
            spilled,
            expired_rows: write.expired_rows(),
            dropped_rows: write.dropped_rows(),
            rows: write.stored().rows,
        }
    }
}

impl Request {
    /// Whether it is the first request of a piece, and whether the last. One for marks is both.
    pub(crate) fn bounds(&self) -> (bool, bool) {
        match self {
            Self::Marks { .. } => (true, true),
            Self::Write { opening, step } => (opening.is_some(), matches!(step, Step::Store { .. })),
        }
    }

    pub(crate) fn to_bytes(&self, blocks: impl IntoIterator<Item = Data>) -> Result<Vec<u8>> {
        let mut bytes = [&MAGIC[..], &[VERSION], &encode(self)?].concat();
        for data in blocks {
            ClientPacket::Data { table: String::new(), data }.write(Codec::default(), &mut bytes);
        }
        Ok(bytes)
    }

    /// Also gives the bytes of its blocks, for [`read_block`].
    pub(crate) fn from_bytes(bytes: &[u8]) -> Result<(Self, &[u8])> {
        let Some([VERSION, rest @ ..]) = bytes.strip_prefix(&MAGIC) else {
            let message = "This `grainlog import` is of another release than the server. Use the same for both";
            return Err(Error::new(ErrorCode::IncorrectData, message));
        };
        let (request, length) = bincode::serde::decode_from_slice(rest, config()).map_err(unreadable)?;
        Ok((request, &rest[length..]))
    }
}

pub(crate) fn read_block(bytes: &mut &[u8]) -> Result<Data> {
    match ClientPacket::read(bytes, Codec::default()).map_err(|error| unreadable(error.message))? {
        ClientPacket::Data { data, .. } => data.unpack(),
        _ => Err(unreadable("a block is missing")),
    }
}

pub(crate) fn encode(message: &impl Serialize) -> Result<Vec<u8>> {
    bincode::serde::encode_to_vec(message, config()).map_err(unreadable)
}

pub(crate) fn decode<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    bincode::serde::decode_from_slice(bytes, config()).map(|(message, _)| message).map_err(unreadable)
}

fn config() -> impl Config {
    standard().with_limit::<MAX_MESSAGE_BYTES>()
}

pub(crate) fn unreadable(cause: impl Display) -> Error {
    Error::new(ErrorCode::IncorrectData, format!("An import's message cannot be read: {cause}"))
}
