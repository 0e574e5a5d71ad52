//! A write that goes to this node's own tables if it is the writer, and is forwarded to the writer if not.

use std::sync::Arc;

use grainlog_ingest::{
    Batch, Catalog, Column, FailedRow, HoldingCatalog, Records, Rejection, TableState, Tables, Widening,
};
use grainlog_sql::{Database, Link, OpenWrite, RowStream, Sender, TableVersion, TableWriter};
use grainlog_types::{Error, ErrorCode, Field, Result};

use crate::message::Manner;
use crate::{ForwardedWrite, Relay, RemoteTable, WriteReceiver};

/// The one or the other, of a write or of its tables.
#[derive(PartialEq)]
pub enum Routed<H, F> {
    /// This node is the writer.
    Here(H),
    /// Another is.
    Forwarded(F),
}

type Forwarded = Box<ForwardedWrite<Relay>>;
type RoutedTable = Routed<TableVersion, RemoteTable>;

/// As [`TableWriter::open_request`].
pub type RoutedRequest = Routed<OpenWrite, Forwarded>;
/// As [`TableWriter::open_stream`].
pub type RoutedStream = Routed<RowStream, Forwarded>;

impl<H> Routed<H, Forwarded> {
    fn open_as(
        (node, sender): (&Database, Sender),
        (database, source, manner): (&str, String, Manner),
        open_here: impl FnOnce(&Arc<TableWriter>, Sender, &str, String) -> H,
    ) -> Result<Self> {
        Ok(match Relay::open(node, &sender)? {
            Some(link) => Self::Forwarded(Box::new(ForwardedWrite::open(link, database, &source, manner))),
            None => Self::Here(open_here(node.writer(), sender, database, source)),
        })
    }
}

impl RoutedRequest {
    /// While there is no writer, it waits for one.
    pub fn open(node: &Database, sender: Sender, database: &str, source: String) -> Result<Self> {
        Self::open_as((node, sender), (database, source, Manner::Request), TableWriter::open_request)
    }

    /// As [`OpenWrite::store`], or with a digest as [`OpenWrite::store_once`].
    pub fn store(&mut self, digest: Option<u128>) -> Result<()> {
        match (self, digest) {
            (Self::Here(write), Some(digest)) => write.store_once(digest),
            (Self::Here(write), None) => write.store(),
            (Self::Forwarded(write), _) => write.store_with(Vec::new(), digest).map(drop),
        }
    }

    /// As [`OpenWrite::commit`].
    pub fn commit(&mut self) -> Result<()> {
        // The writer has committed whatever it has stored.
        if let Self::Here(write) = self { write.commit() } else { Ok(()) }
    }

    /// The rows that have been stored, and those of them that were past their table's TTL.
    pub fn rows(&self) -> (u64, u64) {
        match self {
            Self::Here(write) => (write.stored().rows, write.expired_rows()),
            Self::Forwarded(write) => write.rows,
        }
    }
}

impl RoutedStream {
    /// While there is no writer, it waits for one.
    pub fn open(node: &Database, sender: Sender, database: &str, source: String) -> Result<Self> {
        Self::open_as((node, sender), (database, source, Manner::Stream), TableWriter::open_stream)
    }

    /// As [`RowStream::batch_bytes`].
    pub fn batch_bytes(&self) -> usize {
        match self {
            Self::Here(stream) => stream.batch_bytes(),
            Self::Forwarded(stream) => stream.batch_bytes,
        }
    }

    /// As [`RowStream::reject_line`].
    pub fn reject_line(&mut self, table: &str, reason: &str, line: &[u8]) {
        match self {
            Self::Here(stream) => stream.reject_line(table, reason, line),
            Self::Forwarded(stream) => stream.reject_line(table, reason, line),
        }
    }

    /// As [`RowStream::commit`].
    pub fn commit(&mut self) -> Result<()> {
        match self {
            Self::Here(stream) => stream.commit(),
            Self::Forwarded(stream) => stream.store_with(Vec::new(), None).map(drop),
        }
    }
}

/// Answers the requests of one `grainlog import`, or passes them on to the writer as they are.
pub struct RoutedImport {
    node: Arc<Database>,
    sender: Sender,
    here: WriteReceiver,
    /// For the write that is under way there.
    link: Option<Relay>,
}

impl RoutedImport {
    /// With no write begun.
    pub fn new(node: Arc<Database>, sender: Sender) -> Self {
        Self { here: WriteReceiver::new(node.writer().clone()), node, sender, link: None }
    }

    /// As [`WriteReceiver::is_within_write`].
    pub fn is_within_write(&self) -> bool {
        self.here.is_within_write() || self.link.is_some()
    }

    /// As [`WriteReceiver::abandon`].
    pub fn abandon(&mut self) {
        self.here.abandon();
        self.link = None;
    }

    /// As [`WriteReceiver::answer`].
    pub fn answer(&mut self, request: Vec<u8>) -> Result<Vec<u8>> {
        self.route(request).inspect_err(|error| self.node.note_failed_write(error))
    }

    fn route(&mut self, request: Vec<u8>) -> Result<Vec<u8>> {
        let (opens, ends) = crate::message::Request::from_bytes(&request)?.0.bounds();
        if opens {
            self.abandon();
            self.link = Relay::open(&self.node, &self.sender)?;
        }
        let Some(link) = &mut self.link else { return self.here.answer(&request, &self.sender) };
        let answer = link.ask(request);
        self.link.take_if(|_| ends);
        answer
    }
}

fn mixed_up() -> Error {
    Error::new(ErrorCode::LogicalError, "A write was given a table of another write")
}

impl TableState for RoutedTable {
    fn extends(&self, earlier: &Self) -> bool {
        match (self, earlier) {
            (Self::Here(table), Self::Here(earlier)) => table.extends(earlier),
            (Self::Forwarded(table), Self::Forwarded(earlier)) => table.extends(earlier),
            _ => false,
        }
    }

    fn time_column(&self) -> Option<String> {
        match self {
            Self::Here(table) => table.time_column(),
            Self::Forwarded(table) => table.time_column(),
        }
    }

    fn declares_message(&self) -> bool {
        match self {
            Self::Here(table) => table.declares_message(),
            Self::Forwarded(table) => table.declares_message(),
        }
    }
}

impl<H: Tables<Table = TableVersion>> Tables for Routed<H, Forwarded> {
    type Table = RoutedTable;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<RoutedTable> {
        match self {
            Self::Here(write) => write.table(name, wanted).map(Routed::Here),
            Self::Forwarded(write) => write.table(name, wanted).map(Routed::Forwarded),
        }
    }

    fn column(&mut self, table: &RoutedTable, name: &str) -> Result<Option<Column>> {
        match (self, table) {
            (Self::Here(write), Routed::Here(table)) => write.column(table, name),
            (Self::Forwarded(write), Routed::Forwarded(table)) => write.column(table, name),
            _ => Err(mixed_up()),
        }
    }

    fn widen(&mut self, table: &RoutedTable, to: &Field) -> Result<Widening<RoutedTable>> {
        match (self, table) {
            (Self::Here(write), Routed::Here(table)) => Ok(write.widen(table, to)?.map(Routed::Here)),
            (Self::Forwarded(write), Routed::Forwarded(table)) => Ok(write.widen(table, to)?.map(Routed::Forwarded)),
            _ => Err(mixed_up()),
        }
    }
}

impl HoldingCatalog for RoutedRequest {
    fn expect(&mut self, records: &Records) {
        if let Self::Forwarded(write) = self {
            write.expect(records);
        }
    }

    fn hold(&mut self, table: &RoutedTable, batch: Batch) -> Result<Vec<FailedRow>> {
        match (self, table) {
            (Self::Here(write), Routed::Here(table)) => write.hold(table, batch),
            (Self::Forwarded(write), Routed::Forwarded(table)) => write.hold(table, batch),
            _ => Err(mixed_up()),
        }
    }

    fn reject(&mut self, rejection: &Rejection) {
        match self {
            Self::Here(write) => write.reject(rejection),
            Self::Forwarded(write) => write.reject(rejection),
        }
    }
}

impl Catalog for RoutedStream {
    fn append(&mut self, table: &RoutedTable, batch: Batch) -> Result<()> {
        match (self, table) {
            (Self::Here(stream), Routed::Here(table)) => stream.append(table, batch),
            (Self::Forwarded(stream), Routed::Forwarded(table)) => stream.append(Some((table, batch))),
            _ => Err(mixed_up()),
        }
    }

    fn reject(&mut self, reason: &str, line: &[u8]) {
        self.reject_line("", reason, line);
    }

    fn flush_rejected(&mut self) -> Result<()> {
        match self {
            Self::Here(stream) => stream.flush_rejected(),
            Self::Forwarded(stream) => stream.append(None),
        }
    }
}
