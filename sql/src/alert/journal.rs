//! The stored table of [`Record`]s, from which the [`Book`] is read.
//!
//! As a table of the engine it is in backups and stores, and a follower sees it as it does any other. One change is one
//! write, so an alert's state and the event that receivers must hear of are stored together, or not at all.

use std::sync::{Arc, OnceLock, Weak};

use arrow::array::AsArray;
use arrow::datatypes::UInt64Type;
use grainlog_engine::{
    self as engine, Batch, ColumnRole, Engine, ReadRequest, SYSTEM_DATABASE, Snapshot, Table, TableSchema,
};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Predicate};
use grainlog_types::{Block, ColumnType, Error, ErrorCode, Result, StringColumn};
use parking_lot::Mutex;

use super::book::{Book, Record, StoredAt};

/// It has no column of times, so the cap on the disk never takes its rows.
const TABLE: &str = "alert_journal";

pub(super) struct Journal {
    engine: Arc<Engine>,
    /// Held from reading the book until the change that was made of it is stored.
    writing: Mutex<()>,
    seen: Mutex<Seen>,
    /// The keys of those for whom events are kept until they have had them.
    pub receivers: OnceLock<Vec<String>>,
}

/// What has been read of the table.
#[derive(Default)]
struct Seen {
    table: Weak<Table>,
    rows: u64,
    next_seq: u64,
    book: Arc<Book>,
}

impl Journal {
    pub(super) fn new(engine: Arc<Engine>) -> Self {
        Self { engine, writing: Mutex::default(), seen: Mutex::default(), receivers: OnceLock::new() }
    }

    pub(super) fn book(&self) -> Result<Arc<Book>> {
        self.table()?.map_or_else(|| Ok(Arc::default()), |table| self.read(&table))
    }

    /// Stores the records that `change` makes of the book. They are durable once it returns.
    pub(super) fn write(&self, change: impl FnOnce(&Book) -> Result<Vec<Record>>) -> Result<()> {
        let _writing = self.writing.lock();
        // The table that was read is the one written. It refuses if another node has been the writer meanwhile.
        let table = self.table()?;
        let records = change(&*table.as_ref().map_or_else(|| Ok(Arc::default()), |table| self.read(table))?)?;
        if records.is_empty() {
            return Ok(());
        }
        let table = table.map_or_else(|| self.engine.create_table(SYSTEM_DATABASE, TABLE, schema()), Ok)?;
        let texts = records.iter().map(serde_json::to_vec).collect::<Result<Vec<_>, _>>().map_err(unusable)?;
        let block = Block::new(vec![Arc::new(StringColumn::from_iter_values(texts))]);
        table.commit(table.append(&[Batch::dense(record_column(&table.schema()), block)])?)?;
        if let Err(error) = self.tidy(&table) {
            tracing::warn!("Cannot remove the alerts' outdated records. {}", error.message);
        }
        Ok(())
    }

    /// `None` until the first record.
    fn table(&self) -> Result<Option<Arc<Table>>> {
        match self.engine.table(SYSTEM_DATABASE, TABLE) {
            Err(engine::Error::UnknownDatabase(_) | engine::Error::UnknownTable { .. }) => Ok(None),
            table => Ok(Some(table?)),
        }
    }

    /// Reads only the new records, unless some have been removed, or the node's role has changed.
    fn read(&self, table: &Arc<Table>) -> Result<Arc<Book>> {
        let seen = &mut *self.seen.lock();
        let (snapshot, is_same_table) = (table.snapshot(), seen.table.ptr_eq(&Arc::downgrade(table)));
        let mut records = if is_same_table { records_from(&snapshot, seen.next_seq)? } else { Vec::new() };
        if !is_same_table || seen.rows + records.len() as u64 != snapshot.rows() {
            records = records_from(&snapshot, 0)?;
            *seen = Seen { table: Arc::downgrade(table), ..Seen::default() };
        }
        for (record, at) in records {
            (seen.rows, seen.next_seq) = (seen.rows + 1, at.seq + 1);
            Arc::make_mut(&mut seen.book).take(record, at);
        }
        Ok(seen.book.clone())
    }

    fn tidy(&self, table: &Arc<Table>) -> Result<()> {
        let receivers = self.receivers.get().map_or(&[][..], Vec::as_slice);
        let Some(kept) = self.read(table)?.records_to_keep(receivers) else { return Ok(()) };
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
fn records_from(snapshot: &Snapshot, seq: u64) -> Result<Vec<(Record, StoredAt)>> {
    let is_new = ColumnTest::Compare(Comparison::GreaterOrEqual, Literal::Int(seq.into()));
    let columns = [vec![ColumnId::SEQ], record_column(snapshot.schema())].concat();
    let request = ReadRequest::new(columns, Predicate::Column(ColumnId::SEQ, is_new));
    let mut records = Vec::new();
    for block in snapshot.read(request, Vec::new(), Arc::default())? {
        let columns = block?.columns;
        let (seqs, texts) = (columns[0].as_primitive::<UInt64Type>(), columns[1].as_binary::<i64>());
        for (&seq, text) in seqs.values().iter().zip(texts.iter().flatten()) {
            records.push((serde_json::from_slice(text).map_err(unusable)?, StoredAt { seq, bytes: text.len() }));
        }
    }
    records.sort_by_key(|(_, at)| at.seq);
    Ok(records)
}

fn unusable(error: serde_json::Error) -> Error {
    Error::new(ErrorCode::CorruptedData, format!("A record of system.{TABLE} cannot be used: {error}"))
}
