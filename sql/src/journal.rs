//! A stored table of records, from which a book of alerts or of saved searches is read.
//!
//! As a table of the engine it is in backups and stores, and a follower sees it as it does any other. One change is one
//! write, so its records are stored together, or not at all. It has no column of times, so the cap on the disk never
//! takes its rows.

use std::sync::{Arc, Weak};

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use grainlog_engine::{
    self as engine, Batch, ColumnRole, Engine, ReadRequest, SYSTEM_DATABASE, Snapshot, Table, TableSchema,
};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Predicate};
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Result, StringColumn};
use parking_lot::Mutex;
use serde::Serialize;
use serde::de::DeserializeOwned;

/// Outdated records are left until they take this much, and more than the others do.
const MIN_OUTDATED_BYTES: usize = 1 << 20;

/// What the records of one journal add up to.
pub(crate) trait Journaled: Clone + Default {
    /// In the database `system`, where no statement can name it.
    const TABLE: &'static str;
    /// It is stored as JSON.
    type Record: Serialize + DeserializeOwned;

    /// Records come oldest first.
    fn take(&mut self, record: Self::Record, at: StoredAt);
}

/// Where a record is in its journal.
#[derive(Clone, Copy)]
pub(crate) struct StoredAt {
    pub seq: u64,
    pub bytes: usize,
}

/// Whether a journal of this size has enough outdated records that they should be removed.
pub(crate) fn is_worth_tidying(bytes: usize, needed_bytes: usize) -> bool {
    bytes - needed_bytes > needed_bytes.max(MIN_OUTDATED_BYTES)
}

pub(crate) struct Journal<Book> {
    engine: Arc<Engine>,
    /// Held from reading the book until the change that was made of it is stored.
    writing: Mutex<()>,
    seen: Mutex<Seen<Book>>,
}

/// What has been read of the table.
#[derive(Default)]
struct Seen<Book> {
    table: Weak<Table>,
    rows: u64,
    next_seq: u64,
    book: Arc<Book>,
}

impl<Book: Journaled> Journal<Book> {
    pub(crate) fn new(engine: Arc<Engine>) -> Self {
        Self { engine, writing: Mutex::default(), seen: Mutex::default() }
    }

    pub(crate) fn book(&self) -> Result<Arc<Book>> {
        self.table()?.map_or_else(|| Ok(Arc::default()), |table| self.read(&table))
    }

    /// Stores the records that `change` makes of the book. They are durable once it returns.
    ///
    /// `to_keep` then gives the `_seq` of the records that are still needed, if it is time to remove the others.
    pub(crate) fn write(
        &self,
        to_keep: impl FnOnce(&Book) -> Option<Vec<u64>>,
        change: impl FnOnce(&Book) -> Result<Vec<Book::Record>>,
    ) -> Result<()> {
        let _writing = self.writing.lock();
        // The table that was read is the one written. It refuses if another node has been the writer meanwhile.
        let table = self.table()?;
        let records = change(&*table.as_ref().map_or_else(|| Ok(Arc::default()), |table| self.read(table))?)?;
        if records.is_empty() {
            return Ok(());
        }
        let table = table.map_or_else(|| self.engine.create_table(SYSTEM_DATABASE, Book::TABLE, schema()), Ok)?;
        let texts = records.iter().map(serde_json::to_vec).collect::<Result<Vec<_>, _>>().map_err(unusable::<Book>)?;
        let block = Block::new(vec![Arc::new(StringColumn::from_iter_values(texts))]);
        table.commit(table.append(&[Batch::dense(record_column(&table.schema()), block)])?)?;
        if let Err(error) = self.tidy(&table, to_keep) {
            tracing::warn!("Cannot remove the outdated records of system.{}. {}", Book::TABLE, error.message);
        }
        Ok(())
    }

    /// `None` until the first record.
    fn table(&self) -> Result<Option<Arc<Table>>> {
        match self.engine.table(SYSTEM_DATABASE, Book::TABLE) {
            Err(engine::Error::UnknownDatabase(_) | engine::Error::UnknownTable { .. }) => Ok(None),
            table => Ok(Some(table?)),
        }
    }

    /// Reads only the new records, unless some have been removed, or the node's role has changed.
    fn read(&self, table: &Arc<Table>) -> Result<Arc<Book>> {
        let seen = &mut *self.seen.lock();
        let (snapshot, is_same_table) = (table.snapshot(), seen.table.ptr_eq(&Arc::downgrade(table)));
        let mut records = if is_same_table { records_from::<Book>(&snapshot, seen.next_seq)? } else { Vec::new() };
        if !is_same_table || seen.rows + records.len() as u64 != snapshot.rows() {
            records = records_from::<Book>(&snapshot, 0)?;
            *seen = Seen { table: Arc::downgrade(table), ..Seen::default() };
        }
        for (record, at) in records {
            (seen.rows, seen.next_seq) = (seen.rows + 1, at.seq + 1);
            Arc::make_mut(&mut seen.book).take(record, at);
        }
        Ok(seen.book.clone())
    }

    fn tidy(&self, table: &Arc<Table>, to_keep: impl FnOnce(&Book) -> Option<Vec<u64>>) -> Result<()> {
        let Some(kept) = to_keep(&*self.read(table)?) else { return Ok(()) };
        let is_kept = ColumnTest::In(kept.into_iter().map(|seq| Literal::Int(seq.into())).collect());
        let others = Predicate::Not(Box::new(Predicate::Column(ColumnId::SEQ, is_kept)));
        table.delete(&table.schema(), ReadRequest::new(Vec::new(), others), Vec::new(), &Arc::default())?;
        Ok(())
    }
}

fn schema() -> TableSchema {
    let mut schema = TableSchema::default();
    schema.add_column("record", ColumnType::String, ColumnRole::Plain, Vec::new());
    schema
}

fn record_column(schema: &TableSchema) -> Vec<ColumnId> {
    schema.columns.iter().map(|column| column.id).collect()
}

/// Oldest first.
fn records_from<Book: Journaled>(snapshot: &Snapshot, seq: u64) -> Result<Vec<(Book::Record, StoredAt)>> {
    let is_new = ColumnTest::Compare(Comparison::GreaterOrEqual, Literal::Int(seq.into()));
    let columns = [vec![ColumnId::SEQ], record_column(snapshot.schema())].concat();
    let request = ReadRequest::new(columns, Predicate::Column(ColumnId::SEQ, is_new));
    let mut records = Vec::new();
    for block in snapshot.read(request, Vec::new(), Arc::default())? {
        let columns = block?.columns;
        let (seqs, texts) = (columns[0].as_primitive::<UInt64Type>(), columns[1].as_binary::<i64>());
        for (&seq, text) in seqs.values().iter().zip(texts.iter().flatten()) {
            records
                .push((serde_json::from_slice(text).map_err(unusable::<Book>)?, StoredAt { seq, bytes: text.len() }));
        }
    }
    records.sort_by_key(|(_, at)| at.seq);
    Ok(records)
}

fn unusable<Book: Journaled>(error: serde_json::Error) -> Error {
    Error::new(ErrorCode::CorruptedData, format!("A record of system.{} cannot be used: {error}", Book::TABLE))
}
