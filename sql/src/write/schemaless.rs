//! The database, as schemaless ingest sees it.

use std::collections::{HashMap, HashSet};
use std::sync::{Arc, Weak};

use grainlog_engine::{self as engine, ColumnRole, DEFAULT_DATABASE, IndexKind, Once, Table, TableSchema, Ticket};
use grainlog_ingest::{Batch, Catalog, Column, Fill};
use grainlog_sql::{Database, TableCounts};
use grainlog_types::text::{Style, ValueWriter};
use grainlog_types::{ColumnType, ErrorCode, Field, Result};

const SEQ_NAME: &str = "_seq";

pub(crate) struct DatabaseCatalog<'a> {
    database: &'a Database,
    database_name: String,
    /// Names the sender in `system.rejected_lines`.
    source: String,
    /// The last write to each table. A long-lived sender must not keep a dropped table's memory and files.
    writes: HashMap<String, (Weak<Table>, Ticket)>,
    /// Whether any line has been rejected since the last commit.
    has_rejected: bool,
}

/// Derived batches for one table, which go to its log as one record.
pub(super) struct TableWrite<'a> {
    pub(super) version: &'a TableVersion,
    pub(super) batches: &'a [engine::Batch],
    pub(super) once: Option<Once<'a>>,
}

#[derive(Clone)]
pub(crate) struct TableVersion {
    pub(super) name: String,
    table: Arc<Table>,
    schema: Arc<TableSchema>,
}

pub(super) struct Derived {
    pub(super) batches: Vec<engine::Batch>,
    pub(super) failures: Vec<FailedRow>,
}

pub(super) struct FailedRow {
    pub(super) number: usize,
    pub(super) reason: String,
    values: Vec<u8>,
}

impl TableVersion {
    /// Whether batches that were made for `earlier` suit this version too.
    pub(super) fn extends(&self, earlier: &Self) -> bool {
        Arc::ptr_eq(&self.table, &earlier.table) && self.schema.generation == earlier.schema.generation
    }
}

impl PartialEq for TableVersion {
    fn eq(&self, other: &Self) -> bool {
        Arc::ptr_eq(&self.table, &other.table) && Arc::ptr_eq(&self.schema, &other.schema)
    }
}

impl<'a> DatabaseCatalog<'a> {
    pub(crate) fn new(database: &'a Database, database_name: &str, source: String) -> Self {
        Self { database, database_name: database_name.to_owned(), source, writes: HashMap::new(), has_rejected: false }
    }

    /// Returns once every row that was appended is durable and visible, or has gone with a dropped table, and every
    /// rejected line is durable.
    pub(crate) fn commit(&mut self) -> Result<()> {
        for (_, (table, ticket)) in self.writes.drain() {
            unless_dropped(table.upgrade().map_or(Ok(()), |table| table.commit(ticket)))?;
        }
        if std::mem::take(&mut self.has_rejected) { self.database.commit_rejected_lines() } else { Ok(()) }
    }

    /// Counts it for the table only if that exists, so that bad lines cannot make counters without end.
    pub(crate) fn reject_for(&mut self, table: &str, reason: &str, line: &[u8]) {
        self.has_rejected = true;
        self.database.reject_line(&self.source, reason, line);
        let table = if self.existing(table).is_some() { table } else { "" };
        let database = if table.is_empty() { DEFAULT_DATABASE } else { &self.database_name };
        self.database.count(database, table, TableCounts { rejected_lines: 1, ..TableCounts::default() });
    }

    pub(super) fn existing(&self, name: &str) -> Option<TableVersion> {
        let table = self.database.engine().table(&self.database_name, name).ok()?;
        Some(TableVersion { name: name.to_owned(), schema: table.schema(), table })
    }

    /// Computes the table's expressions. The rows on which one fails are found by halving, and numbered from `first`.
    pub(super) fn derive(&self, version: &TableVersion, batches: &[Batch], first: usize) -> Result<Derived> {
        let with_ids = |batch: &Batch| engine::Batch {
            columns: batch.columns.iter().map(|&position| version.schema.columns[position].id).collect(),
            block: batch.block.clone(),
        };
        let error = match self.database.derive_columns(&version.schema, batches.iter().map(with_ids).collect()) {
            Ok(batches) => return Ok(Derived { batches, failures: Vec::new() }),
            Err(error) if is_caused_by_a_value(error.code) && !batches.is_empty() => error,
            Err(error) => return Err(error),
        };
        let halves;
        let (earlier, later) = match batches {
            [row] if row.block.rows == 1 => {
                let reason = format!("An expression of the table fails on this row: {}", error.message);
                let failure = FailedRow { number: first, reason, values: describe_row(version, row)? };
                return Ok(Derived { batches: Vec::new(), failures: vec![failure] });
            }
            [Batch { columns, block }] => {
                let half = block.rows / 2;
                let blocks = [block.slice(0, half), block.slice(half, block.rows - half)];
                halves = blocks.map(|block| Batch { columns: columns.clone(), block });
                halves.split_at(1)
            }
            _ => batches.split_at(batches.len() / 2),
        };
        let mut derived = self.derive(version, earlier, first)?;
        let rest = self.derive(version, later, first + earlier.iter().map(|batch| batch.block.rows).sum::<usize>())?;
        derived.batches.extend(rest.batches);
        derived.failures.extend(rest.failures);
        Ok(derived)
    }

    /// Appends the writes, and returns the sums of their counts. If any table refuses its rows, none gets any: the
    /// sender will try again, and would double the others.
    pub(super) fn store(&mut self, writes: &[TableWrite<'_>]) -> Result<TableCounts> {
        let mut admitted = Vec::new();
        for write @ TableWrite { version, batches, once } in writes {
            admitted.push((write, unless_dropped(version.table.admit(&version.schema, batches, *once))?));
        }
        self.flush_rejected()?;
        let mut sums = TableCounts::default();
        for (TableWrite { version, batches, .. }, admitted) in admitted {
            let appended = admitted.map(|admitted| unless_dropped(admitted.append())).transpose()?.flatten();
            let Some(appended) = appended else {
                sums.written_rows += batches.iter().map(|batch| batch.block.rows as u64).sum::<u64>();
                continue;
            };
            self.writes.insert(version.name.clone(), (Arc::downgrade(&version.table), appended.ticket));
            if appended.rows > 0 {
                let spilled_values = spilled(version, batches).map(|(_, count)| count).sum();
                let (written_rows, expired_rows) = (appended.rows, appended.expired_rows);
                let counts = TableCounts { written_rows, spilled_values, expired_rows, rejected_lines: 0 };
                self.database.count(&self.database_name, &version.name, counts);
                sums += counts;
            }
        }
        Ok(sums)
    }
}

/// The rows of a table that was dropped after they came go with it, which is no error.
fn unless_dropped<T>(outcome: engine::Result<T>) -> Result<Option<T>> {
    match outcome {
        Err(engine::Error::UnknownTable { .. }) => Ok(None),
        outcome => Ok(Some(outcome?)),
    }
}

impl Catalog for DatabaseCatalog<'_> {
    type Table = TableVersion;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<TableVersion> {
        loop {
            let table = self.database.log_table(&self.database_name, name)?;
            let schema =
                if wanted.is_empty() { Ok(table.schema()) } else { table.alter(|schema| add_columns(schema, wanted)) };
            match schema {
                // It was dropped just now, so the next turn makes it again.
                Err(engine::Error::UnknownTable { .. }) => {}
                schema => return Ok(TableVersion { name: name.to_owned(), table, schema: schema? }),
            }
        }
    }

    fn columns(&self, version: &TableVersion) -> Vec<Column> {
        let columns = version.schema.columns.iter().map(|column| Column {
            field: Field::new(&column.name, column.ty.clone()),
            fill: match column.role {
                ColumnRole::Plain => Fill::TypeDefault,
                ColumnRole::Default(_) => Fill::Expression,
                ColumnRole::Materialized(_) | ColumnRole::Hidden(_) => Fill::AlwaysComputed,
            },
        });
        let seq = Column { field: Field::new(SEQ_NAME, ColumnType::UInt64), fill: Fill::AlwaysComputed };
        columns.chain([seq]).collect()
    }

    fn append(&mut self, version: &TableVersion, batches: Vec<Batch>) -> Result<()> {
        let Derived { batches, failures } = self.derive(version, &batches, 0)?;
        failures.iter().for_each(|row| self.reject_for(&version.name, &row.reason, &row.values));
        self.store(&[TableWrite { version, batches: &batches, once: None }]).map(drop)
    }

    fn reject(&mut self, reason: &str, line: &[u8]) {
        self.reject_for("", reason, line);
    }

    fn flush_rejected(&mut self) -> Result<()> {
        if self.has_rejected { self.database.append_rejected_lines() } else { Ok(()) }
    }
}

fn add_columns(schema: &mut TableSchema, wanted: &[Field]) {
    let taken: HashSet<&str> = schema.columns.iter().map(|column| column.name.as_str()).collect();
    let missing: Vec<&Field> = wanted.iter().filter(|field| !taken.contains(field.name.as_str())).collect();
    for Field { name, ty } in missing {
        schema.add_column(name, ty.clone(), ColumnRole::Plain, vec![IndexKind::Automatic]);
    }
}

/// The name of each `<key>_str` among the batches' columns, and how many values it has there.
pub(super) fn spilled<'a>(
    version: &'a TableVersion,
    batches: &'a [engine::Batch],
) -> impl Iterator<Item = (&'a str, u64)> {
    batches.iter().flat_map(|batch| batch.columns.iter().zip(&batch.block.columns)).filter_map(|(id, values)| {
        let name = version.schema.column(*id)?.name.as_str();
        let key = name.strip_suffix("_str")?;
        let is_sibling = version.schema.columns.iter().any(|column| column.name == key);
        is_sibling.then(|| (name, (values.len() - values.null_count()) as u64))
    })
}

/// Such an error would come again on every retry, so resetting the connection would block its sender for good. Any
/// code that storage might give is left out: to reject a row for that would acknowledge its loss.
fn is_caused_by_a_value(code: ErrorCode) -> bool {
    use ErrorCode::*;

    code.name().starts_with("CANNOT_PARSE_")
        || matches!(code, CannotConvertType | CannotInsertNullInOrdinaryColumn | DecimalOverflow | IllegalDivision)
}

/// A batch's one row as `table column=value,…`, as the line that it came from is gone by now.
fn describe_row(version: &TableVersion, batch: &Batch) -> Result<Vec<u8>> {
    let mut values: Vec<_> = batch.columns.iter().zip(&batch.block.columns).collect();
    values.sort_by_key(|(position, _)| **position);
    let mut text = version.name.clone().into_bytes();
    let mut separator = b' ';
    for (&position, array) in values.into_iter().filter(|(_, array)| array.is_valid(0)) {
        let column = &version.schema.columns[position];
        text.push(std::mem::replace(&mut separator, b','));
        text.extend(column.name.bytes().chain(*b"="));
        ValueWriter::new(array.as_ref(), &column.ty, Style::Quoted)?.write(0, &mut text);
    }
    Ok(text)
}
