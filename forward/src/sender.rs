//! The side that has the rows.

use std::collections::HashMap;
use std::ops::RangeInclusive;

use grainlog_client::Client;
use grainlog_engine::{Mark, MarkChange};
use grainlog_ingest::{Batch, Column, FailedRow, HoldingCatalog, Rejection};
use grainlog_protocol::Data;
use grainlog_types::{Block, Field, Result};
use serde::de::DeserializeOwned;

use crate::message::{
    BlockHead, NamedType, Opening, Receipt, RejectedLine, Request, Step, TableAnswer, TableColumn, TableMark, decode,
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
}

/// One of the server's tables, as it was at one moment.
pub struct RemoteTable {
    name: String,
    version: u64,
    columns: Vec<Column>,
}

impl PartialEq for RemoteTable {
    fn eq(&self, other: &Self) -> bool {
        self.version == other.version
    }
}

impl<'a> ForwardedWrite<'a> {
    /// `source` names the sender in the server's `system.rejected_lines`.
    pub fn new(client: &'a mut Client, database: &str, source: &str) -> Self {
        let opening = Some(Opening { database: database.to_owned(), source: source.to_owned() });
        Self { client, opening, rejected: Vec::new() }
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
}

impl HoldingCatalog for ForwardedWrite<'_> {
    type Table = RemoteTable;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<RemoteTable> {
        let step = Step::Table { name: name.to_owned(), wanted: wanted.iter().map(NamedType::of).collect() };
        let TableAnswer { version, columns } = self.ask(step, [])?;
        let columns = columns.into_iter().map(TableColumn::into_column).collect::<Result<_>>()?;
        Ok(RemoteTable { name: name.to_owned(), version, columns })
    }

    fn columns(&self, table: &RemoteTable) -> Vec<Column> {
        table.columns.clone()
    }

    fn hold(&mut self, table: &RemoteTable, batches: &[Batch]) -> Result<Vec<FailedRow>> {
        let heads = batches.iter().map(|batch| BlockHead { columns: batch.columns.clone(), rows: batch.block.rows });
        let blocks = batches.iter().map(|batch| Data {
            fields: batch.columns.iter().map(|&position| table.columns[position].field.clone()).collect(),
            block: Block::new(batch.block.columns.clone()),
        });
        let step = Step::Hold { table: table.name.clone(), version: table.version, blocks: heads.collect() };
        let failed: Vec<(usize, String)> = self.ask(step, blocks)?;
        Ok(failed.into_iter().map(|(number, reason)| FailedRow { number, reason }).collect())
    }

    fn reject(&mut self, rejection: &Rejection) {
        let Rejection { table, reason, excerpt, .. } = rejection.clone();
        self.rejected.push(RejectedLine { table, reason, excerpt });
    }
}
