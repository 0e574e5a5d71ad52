//! The side that has the rows.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use grainlog_client::Client;
use grainlog_engine::{Mark, MarkChange};
use grainlog_ingest::{Batch, Column, FailedRow, HoldingCatalog, Records, Rejection, TableState, Tables, Widening};
use grainlog_protocol::Data;
use grainlog_sql::Link;
use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::{Block, Field, Result};
use serde::de::DeserializeOwned;

use crate::message::{
    BatchHead, ColumnHead, Manner, NamedType, Opening, Receipt, RejectedLine, Request, Step, TableAnswer, TableColumn,
    TableMark, TableMarkChange, TableName, decode,
};

/// Until the receiver has said how much it has room for.
const FIRST_BATCH_BYTES: usize = 1 << 20;

/// As [`grainlog_sql::TableWriter::marks`], on the server.
pub fn read_marks(
    client: &mut Client,
    database: &str,
    table: Option<&str>,
    keys: Vec<RangeInclusive<u128>>,
) -> Result<Vec<(String, Mark)>> {
    let request = Request::Marks { database: database.to_owned(), table: table.map(str::to_owned), keys };
    let marks: Vec<TableMark> = decode(&client.import(request.to_bytes([])?)?)?;
    Ok(marks.into_iter().map(|TableMark { table, key, value }| (table, Mark { key, value })).collect())
}

/// A write whose rows a server holds. None of them is stored before [`Self::store`].
pub struct ForwardedWrite<L> {
    link: L,
    /// Goes with the first request.
    opening: Option<Opening>,
    rejected: Vec<RejectedLine>,
    /// By the name of their table.
    columns: HashMap<String, KnownColumns>,
    /// The rows that have been stored, and those of them that had expired.
    pub(crate) rows: (u64, u64),
    /// For a stream: how large the receiver wants its next batch.
    pub(crate) batch_bytes: usize,
}

/// The way through a server's native port.
pub struct NativeLink<'a>(&'a mut Client);

impl Link for NativeLink<'_> {
    fn ask(&mut self, request: Vec<u8>) -> Result<Vec<u8>> {
        self.0.import(request)
    }
}

/// What the server has said of one table's columns, which spares a request for each key.
#[derive(Default)]
struct KnownColumns {
    version: u64,
    /// `None` for a name that is free.
    by_name: HashMap<String, Option<Column>>,
    /// The names that go along with the next question.
    expected: Vec<String>,
}

/// One of the server's tables, as it was at one moment.
#[derive(PartialEq)]
pub struct RemoteTable {
    name: TableName,
    time_column: Option<String>,
    declares_message: bool,
}

impl TableState for RemoteTable {
    fn extends(&self, earlier: &Self) -> bool {
        self.name == earlier.name
    }

    fn time_column(&self) -> Option<String> {
        self.time_column.clone()
    }

    fn declares_message(&self) -> bool {
        self.declares_message
    }
}

impl<'a> ForwardedWrite<NativeLink<'a>> {
    /// For one piece of a file. `source` names the sender in the server's `system.rejected_lines`.
    pub fn new(client: &'a mut Client, database: &str, source: &str) -> Self {
        Self::open(NativeLink(client), database, source, Manner::Piece)
    }

    /// Stores the rows, each table's with its mark, and returns once they are durable.
    pub fn store(mut self, marks: HashMap<String, MarkChange>) -> Result<Receipt> {
        self.store_with(marks.into_iter().map(TableMarkChange::of).collect(), None)
    }
}

impl<L: Link> ForwardedWrite<L> {
    pub(crate) fn open(link: L, database: &str, source: &str, manner: Manner) -> Self {
        let opening = Some(Opening { database: database.to_owned(), source: source.to_owned(), manner });
        Self {
            link,
            opening,
            rejected: Vec::new(),
            columns: HashMap::new(),
            rows: (0, 0),
            batch_bytes: FIRST_BATCH_BYTES,
        }
    }

    pub(crate) fn store_with(&mut self, marks: Vec<TableMarkChange>, digest: Option<u128>) -> Result<Receipt> {
        let step = Step::Store { marks, digest, rejected: std::mem::take(&mut self.rejected) };
        self.ask(step, []).inspect(|receipt: &Receipt| self.rows = (receipt.rows, receipt.expired_rows))
    }

    /// Has a stream's batch stored, with the lines that have been rejected since the last.
    pub(crate) fn append(&mut self, batch: Option<(&RemoteTable, Batch)>) -> Result<()> {
        if batch.is_some() || !self.rejected.is_empty() {
            let (batch, blocks) = batch.map(|(table, batch)| split(table, batch)).unzip();
            let step = Step::Append { batch, rejected: std::mem::take(&mut self.rejected) };
            self.batch_bytes = self.ask(step, blocks.unwrap_or_default())?;
        }
        Ok(())
    }

    pub(crate) fn reject_line(&mut self, table: &str, reason: &str, line: &[u8]) {
        let (table, reason, excerpt) =
            (table.to_owned(), reason.to_owned(), String::from_utf8_lossy(line).into_owned());
        self.rejected.push(RejectedLine { table, reason, excerpt });
    }

    fn ask<T: DeserializeOwned>(&mut self, step: Step, blocks: impl IntoIterator<Item = Data>) -> Result<T> {
        let request = Request::Write { opening: self.opening.take(), step };
        decode(&self.link.ask(request.to_bytes(blocks)?)?)
    }

    /// Learns of a later state of a table, in which the columns `changed` may differ.
    fn note(
        &mut self,
        name: &str,
        TableAnswer { version, time_column, declares_message }: TableAnswer,
        changed: &[Field],
    ) -> RemoteTable {
        let known = self.columns.entry(name.to_owned()).or_default();
        if std::mem::replace(&mut known.version, version) != version {
            known.expected.extend(known.by_name.drain().map(|(name, _)| name));
        }
        known.expected.extend(changed.iter().filter_map(|field| Some(known.by_name.remove_entry(&field.name)?.0)));
        RemoteTable { name: TableName { name: name.to_owned(), version }, time_column, declares_message }
    }
}

impl<L: Link> Tables for ForwardedWrite<L> {
    type Table = RemoteTable;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<RemoteTable> {
        let step = Step::Table { name: name.to_owned(), wanted: wanted.iter().map(NamedType::of).collect() };
        let answer = self.ask(step, [])?;
        Ok(self.note(name, answer, wanted))
    }

    fn column(&mut self, RemoteTable { name: table, .. }: &RemoteTable, name: &str) -> Result<Option<Column>> {
        let mut known = self.columns.remove(&table.name).unwrap_or_default();
        if !known.by_name.contains_key(name) {
            let names: Vec<_> = known.expected.drain(..).chain([name.to_owned()]).collect();
            let found: Vec<Option<TableColumn>> =
                self.ask(Step::Columns { table: table.clone(), names: names.clone() }, [])?;
            for (name, column) in names.into_iter().zip(found) {
                known.by_name.insert(name, column.map(TableColumn::into_column).transpose()?);
            }
        }
        let column = known.by_name.get(name).cloned().flatten();
        self.columns.insert(table.name.clone(), known);
        Ok(column)
    }

    fn widen(&mut self, table: &RemoteTable, to: &Field) -> Result<Widening<RemoteTable>> {
        let step = Step::Widen { table: table.name.clone(), to: NamedType::of(to) };
        let Some(answer) = self.ask(step, [])? else { return Ok(Widening::Refused) };
        let later = self.note(&table.name.name, answer, std::slice::from_ref(to));
        Ok(if later.extends(table) { Widening::Done(later) } else { Widening::Overtaken(later) })
    }
}

impl<L: Link> HoldingCatalog for ForwardedWrite<L> {
    fn expect(&mut self, records: &Records) {
        for (table, keys) in records.keys() {
            let names = keys.flat_map(|key| [key.to_owned(), format!("{key}{SPILL_SUFFIX}")]);
            self.columns.entry(table.to_owned()).or_default().expected.extend(names);
        }
    }

    fn hold(&mut self, table: &RemoteTable, batch: Batch) -> Result<Vec<FailedRow>> {
        let (head, blocks) = split(table, batch);
        let failed: Vec<(usize, String)> = self.ask(Step::Hold(head), blocks)?;
        Ok(failed.into_iter().map(|(number, reason)| FailedRow { number, reason }).collect())
    }

    fn reject(&mut self, rejection: &Rejection) {
        self.reject_line(&rejection.table, &rejection.reason, rejection.excerpt.as_bytes());
    }
}

/// What a request says of a batch, and a block for each of its columns.
fn split(table: &RemoteTable, batch: Batch) -> (BatchHead, Vec<Data>) {
    let (columns, blocks) = (batch.columns.into_iter())
        .map(|given| {
            let data = Data { fields: [Field::new("", given.column.ty)].into(), block: Block::new(vec![given.values]) };
            (ColumnHead { id: given.column.id, rows: given.rows }, data)
        })
        .unzip();
    (BatchHead { table: table.name.clone(), rows: batch.rows, columns }, blocks)
}
