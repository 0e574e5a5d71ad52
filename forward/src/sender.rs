//! The side that has the rows.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use grainlog_client::Client;
use grainlog_engine::{Mark, MarkChange};
use grainlog_ingest::{Batch, Column, FailedRow, HoldingCatalog, Records, Rejection, TableState, Tables, Widening};
use grainlog_protocol::Data;
use grainlog_types::keys::SPILL_SUFFIX;
use grainlog_types::{Block, Field, Result};
use serde::de::DeserializeOwned;

use crate::message::{
    ColumnHead, NamedType, Opening, Receipt, RejectedLine, Request, Step, TableAnswer, TableColumn, TableMark,
    TableName, decode,
};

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
pub struct ForwardedWrite<'a> {
    client: &'a mut Client,
    /// Goes with the first request.
    opening: Option<Opening>,
    rejected: Vec<RejectedLine>,
    /// By the name of their table.
    columns: HashMap<String, KnownColumns>,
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
}

impl TableState for RemoteTable {
    fn extends(&self, earlier: &Self) -> bool {
        self.name == earlier.name
    }

    fn time_column(&self) -> Option<String> {
        self.time_column.clone()
    }
}

impl<'a> ForwardedWrite<'a> {
    /// `source` names the sender in the server's `system.rejected_lines`.
    pub fn new(client: &'a mut Client, database: &str, source: &str) -> Self {
        let opening = Some(Opening { database: database.to_owned(), source: source.to_owned() });
        Self { client, opening, rejected: Vec::new(), columns: HashMap::new() }
    }

    /// Stores the rows, each table's with its mark, and returns once they are durable.
    pub fn store(mut self, marks: HashMap<String, MarkChange>) -> Result<Receipt> {
        let marks = marks.into_iter().map(|(table, MarkChange { mark: Mark { key, value }, replaces })| {
            (TableMark { table, key, value }, replaces)
        });
        let step = Step::Store { marks: marks.collect(), rejected: std::mem::take(&mut self.rejected) };
        self.ask(step, [])
    }

    fn ask<T: DeserializeOwned>(&mut self, step: Step, blocks: impl IntoIterator<Item = Data>) -> Result<T> {
        let request = Request::Write { opening: self.opening.take(), step };
        decode(&self.client.import(request.to_bytes(blocks)?)?)
    }

    /// Learns of a later state of a table, in which the columns `changed` may differ.
    fn note(
        &mut self,
        name: &str,
        TableAnswer { version, time_column }: TableAnswer,
        changed: &[Field],
    ) -> RemoteTable {
        let known = self.columns.entry(name.to_owned()).or_default();
        if std::mem::replace(&mut known.version, version) != version {
            known.expected.extend(known.by_name.drain().map(|(name, _)| name));
        }
        known.expected.extend(changed.iter().filter_map(|field| Some(known.by_name.remove_entry(&field.name)?.0)));
        RemoteTable { name: TableName { name: name.to_owned(), version }, time_column }
    }
}

impl Tables for ForwardedWrite<'_> {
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

impl HoldingCatalog for ForwardedWrite<'_> {
    fn expect(&mut self, records: &Records) {
        for (table, keys) in records.keys() {
            let names = keys.flat_map(|key| [key.to_owned(), format!("{key}{SPILL_SUFFIX}")]);
            self.columns.entry(table.to_owned()).or_default().expected.extend(names);
        }
    }

    fn hold(&mut self, table: &RemoteTable, batch: Batch) -> Result<Vec<FailedRow>> {
        let (columns, blocks): (Vec<_>, Vec<_>) = (batch.columns.into_iter())
            .map(|given| {
                let data =
                    Data { fields: [Field::new("", given.column.ty)].into(), block: Block::new(vec![given.values]) };
                (ColumnHead { id: given.column.id, rows: given.rows }, data)
            })
            .unzip();
        let step = Step::Hold { table: table.name.clone(), rows: batch.rows, columns };
        let failed: Vec<(usize, String)> = self.ask(step, blocks)?;
        Ok(failed.into_iter().map(|(number, reason)| FailedRow { number, reason }).collect())
    }

    fn reject(&mut self, rejection: &Rejection) {
        let Rejection { table, reason, excerpt, .. } = rejection.clone();
        self.rejected.push(RejectedLine { table, reason, excerpt });
    }
}
