//! `system.rejected_lines`: the latest lines that ingest could not take.
//!
//! A sender whose write is acknowledged keeps no copy of its bad lines. So they are rows of a stored table, and as
//! durable as the good ones.

use std::collections::VecDeque;
use std::sync::Arc;
use std::time::SystemTime;

use arrow::array::{Array, ArrayRef, AsArray, Int64Array};
use arrow::buffer::BooleanBuffer;
use arrow::datatypes::UInt64Type;
use grainlog_engine::{
    self as engine, Batch, ColumnRole, Engine, ReadOptions, ReadRequest, Reader, SYSTEM_DATABASE, SortKey, Table,
    TableName, TableSchema, Ticket,
};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Predicate};
use grainlog_types::{Block, ColumnType, Field, Result, StringColumn};
use parking_lot::Mutex;

use crate::User;
use crate::columns::{concat_blocks, filter, micros};
use crate::grant::is_covered;

pub(crate) const REJECTED_LINES: &str = "rejected_lines";

const KEPT_LINES: usize = 10_000;
const KEPT_BYTES: usize = 1024;

pub(crate) struct RejectedLines {
    engine: Arc<Engine>,
    state: Mutex<State>,
}

#[derive(Default)]
struct State {
    /// Not yet in the table's log.
    waiting: VecDeque<RejectedLine>,
    last_write: Option<(Arc<Table>, Ticket)>,
}

struct RejectedLine {
    time: SystemTime,
    source: String,
    reason: String,
    line: String,
    database: String,
    table: String,
}

impl RejectedLines {
    pub(super) fn new(engine: Arc<Engine>) -> Self {
        Self { engine, state: Mutex::default() }
    }

    /// Whoever sees all rows of `meant_for` can read the line. Either part of that name is empty if it is not known.
    pub(super) fn push(&self, meant_for: &TableName, source: &str, reason: &str, line: &[u8]) {
        let [source, reason, database, table] =
            [source, reason, &meant_for.database, &meant_for.table].map(|text| cut(text.as_bytes()));
        let waiting = &mut self.state.lock().waiting;
        if waiting.len() == KEPT_LINES {
            waiting.pop_front();
        }
        waiting.push_back(RejectedLine { time: SystemTime::now(), source, reason, line: cut(line), database, table });
    }

    /// Writes to the log all that was pushed. It is durable after the next commit, the background's included.
    pub(super) fn append(&self) -> Result<()> {
        let State { waiting, last_write } = &mut *self.state.lock();
        if waiting.is_empty() {
            return Ok(());
        }
        // A table that cannot be opened is logged already, and a bad line must not cost the good ones beside it.
        let Ok(stored) = self.stored() else { return Ok(()) };
        let table = stored.map_or_else(|| self.engine.create_table(SYSTEM_DATABASE, REJECTED_LINES, schema()), Ok)?;
        if table.snapshot().rows() >= 2 * KEPT_LINES as u64
            && let Err(error) = trim(&table)
        {
            tracing::warn!("Cannot remove the oldest rejected lines. {error}");
        }
        if table.schema().columns.len() < rejected_line_fields().len() {
            table.alter(add_missing_columns)?;
        }
        let block = block_of(waiting);
        let ticket = table.append(&[Batch::dense(column_ids(&table), block)])?;
        waiting.clear();
        *last_write = Some((table, ticket));
        Ok(())
    }

    /// Returns once all that was pushed is durable.
    pub(super) fn commit(&self) -> Result<()> {
        self.append()?;
        let last_write = self.state.lock().last_write.clone();
        match last_write.map(|(table, ticket)| table.commit(ticket)) {
            None | Some(Ok(()) | Err(engine::Error::UnknownTable { .. })) => Ok(()),
            Some(Err(error)) => Err(error.into()),
        }
    }

    /// Returns how many lines there were. The table is dropped, as that works even on a damaged one.
    pub(crate) fn truncate(&self) -> Result<u64> {
        let mut state = self.state.lock();
        let stored = self.stored().ok().flatten().map_or(0, |table| table.snapshot().rows());
        match self.engine.drop_table(SYSTEM_DATABASE, REJECTED_LINES) {
            Ok(()) | Err(engine::Error::UnknownDatabase(_) | engine::Error::UnknownTable { .. }) => {}
            Err(error) => return Err(error.into()),
        }
        Ok((stored + std::mem::take(&mut *state).waiting.len() as u64).min(KEPT_LINES as u64))
    }

    /// The lines that are kept and that the viewer may see, oldest first, with the columns of [`rejected_line_fields`].
    pub(crate) fn read(&self, viewer: &User) -> Result<Block> {
        // On a full disk this fails, and the lines that are stored can still be read.
        _ = self.commit();
        let (mut blocks, fields) = (vec![block_of(&VecDeque::new())], rejected_line_fields());
        // No row filter can be put to a line that gave no row.
        if let Some(table) = self.stored()?.filter(|_| viewer.sees_all_rows()) {
            for block in read_latest(&table, column_ids(&table))? {
                let Block { mut columns, rows } = block?;
                columns.extend(fields.iter().skip(columns.len()).map(|field| field.ty.defaults(rows)));
                blocks.push(filter(&columns, &shown_to(viewer, &columns))?);
            }
        }
        concat_blocks(&blocks)
    }

    /// `None` until the first line.
    fn stored(&self) -> engine::Result<Option<Arc<Table>>> {
        match self.engine.table(SYSTEM_DATABASE, REJECTED_LINES) {
            Err(engine::Error::UnknownDatabase(_) | engine::Error::UnknownTable { .. }) => Ok(None),
            table => table.map(Some),
        }
    }
}

fn shown_to(viewer: &User, columns: &[ArrayRef]) -> BooleanBuffer {
    let names = |column: &ArrayRef| column.as_any().downcast_ref::<StringColumn>().cloned();
    let [.., databases, tables] = columns else { return BooleanBuffer::new_unset(0) };
    let Some((databases, tables)) = names(databases).zip(names(tables)) else {
        return BooleanBuffer::new_unset(databases.len());
    };
    BooleanBuffer::collect_bool(tables.len(), |row| {
        let [database, table] = [&databases, &tables].map(|names| String::from_utf8_lossy(names.value(row)));
        is_covered(&viewer.only, &database, &table)
    })
}

fn cut(bytes: &[u8]) -> String {
    // A few bytes more are read, so that a character at the edge is left out whole and not shown as damaged.
    let text = String::from_utf8_lossy(&bytes[..bytes.len().min(KEPT_BYTES + char::MAX_LEN_UTF8)]);
    text[..text.floor_char_boundary(KEPT_BYTES)].to_owned()
}

pub(crate) fn rejected_line_fields() -> Vec<Field> {
    let texts = ["source", "reason", "line", "database", "table"].map(|name| Field::new(name, ColumnType::String));
    [Field::new("ts", ColumnType::DateTime64(6, None))].into_iter().chain(texts).collect()
}

fn block_of(lines: &VecDeque<RejectedLine>) -> Block {
    let texts = |text: fn(&RejectedLine) -> &str| -> ArrayRef {
        Arc::new(StringColumn::from_iter_values(lines.iter().map(text)))
    };
    let times = Arc::new(Int64Array::from_iter_values(lines.iter().map(|line| micros(line.time))));
    let (source, reason, line) = (texts(|it| &it.source), texts(|it| &it.reason), texts(|it| &it.line));
    Block::new(vec![times, source, reason, line, texts(|it| &it.database), texts(|it| &it.table)])
}

fn schema() -> TableSchema {
    let mut schema = TableSchema::default();
    add_missing_columns(&mut schema);
    schema
}

/// A stored table may have been made without the last two.
fn add_missing_columns(schema: &mut TableSchema) {
    for field in rejected_line_fields().into_iter().skip(schema.columns.len()) {
        schema.add_column(&field.name, field.ty, ColumnRole::Plain, Vec::new());
    }
}

fn column_ids(table: &Table) -> Vec<ColumnId> {
    table.schema().columns.iter().map(|column| column.id).collect()
}

/// The lines that are kept, oldest first.
fn read_latest(table: &Table, columns: Vec<ColumnId>) -> engine::Result<Reader> {
    let snapshot = table.snapshot();
    let request = ReadRequest {
        entries: Vec::new(),
        columns,
        predicate: Predicate::Constant(Some(true)),
        order: vec![SortKey { column: ColumnId::SEQ, descending: false, nulls_first: false }],
        offset: snapshot.rows().saturating_sub(KEPT_LINES as u64),
        limit: None,
        options: ReadOptions::default(),
    };
    snapshot.read(request, Vec::new(), Arc::default())
}

fn trim(table: &Table) -> engine::Result<()> {
    let Some(kept) = read_latest(table, vec![ColumnId::SEQ])?.next().transpose()? else { return Ok(()) };
    let first_kept = Literal::Int(kept.columns[0].as_primitive::<UInt64Type>().value(0).into());
    let is_older = Predicate::Column(ColumnId::SEQ, ColumnTest::Compare(Comparison::Less, first_kept));
    table.delete(&table.schema(), ReadRequest::new(Vec::new(), is_older), Vec::new(), &Arc::default()).map(drop)
}
