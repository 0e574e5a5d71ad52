//! The table writer as the `ingest` crate sees it: tables and columns are made as rows need them.

use grainlog_engine::{self as engine, ColumnRole};
use grainlog_ingest::{Batch, Catalog, Column, FailedRow, Fill, HoldingCatalog, Rejection};
use grainlog_types::text::{Style, ValueWriter};
use grainlog_types::{ColumnType, Field, Result};

use super::{BoundTable, OpenWrite, TableVersion};
use crate::schema::SEQ_NAME;

impl HoldingCatalog for OpenWrite {
    type Table = TableVersion;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<TableVersion> {
        loop {
            let table = self.writer.log_table(&self.database, name)?;
            let schema = if wanted.is_empty() { Ok(table.schema()) } else { table.add_keys(wanted) };
            match schema {
                // It was dropped just now, so the next turn makes it again.
                Err(engine::Error::UnknownTable { .. }) => {}
                schema => return Ok(TableVersion { name: name.to_owned(), table, schema: schema? }),
            }
        }
    }

    fn columns(&self, version: &TableVersion) -> Vec<Column> {
        let times = version.schema.ranked_times();
        let columns = version.schema.columns.iter().map(|column| Column {
            field: Field::new(&column.name, column.ty.clone()),
            fill: match column.role {
                ColumnRole::Plain => Fill::TypeDefault,
                ColumnRole::Default(_) => Fill::Expression,
                ColumnRole::Materialized(_) | ColumnRole::Hidden(_) => Fill::AlwaysComputed,
            },
            time_rank: times.iter().position(|time| time.id == column.id),
        });
        let seq =
            Column { field: Field::new(SEQ_NAME, ColumnType::UInt64), fill: Fill::AlwaysComputed, time_rank: None };
        columns.chain([seq]).collect()
    }

    fn hold(&mut self, version: &TableVersion, batches: &[Batch]) -> Result<Vec<FailedRow>> {
        let with_ids = |batch: &Batch| engine::Batch {
            columns: batch.columns.iter().map(|&position| version.schema.columns[position].id).collect(),
            block: batch.block.clone(),
            sparse: Vec::new(),
        };
        self.hold_each(&BoundTable::new(version.clone())?, batches.iter().map(with_ids))
    }

    fn reject(&mut self, rejection: &Rejection) {
        self.reject_line(&rejection.table, &rejection.reason, rejection.excerpt.as_bytes());
    }
}

/// A write that stores each batch as it comes.
pub struct RowStream(OpenWrite);

impl RowStream {
    pub(super) fn new(write: OpenWrite) -> Self {
        Self(write)
    }

    /// How much memory the sender's rows may take before it hands them over. It falls as more streams are open.
    pub fn batch_bytes(&self) -> usize {
        self.0.step_bytes()
    }

    /// As [`OpenWrite::reject_line`].
    pub fn reject_line(&mut self, table: &str, reason: &str, line: &[u8]) {
        self.0.reject_line(table, reason, line);
    }

    /// As [`OpenWrite::commit`].
    pub fn commit(&mut self) -> Result<()> {
        self.0.commit()
    }
}

impl Catalog for RowStream {
    type Table = TableVersion;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<TableVersion> {
        self.0.table(name, wanted)
    }

    fn columns(&self, version: &TableVersion) -> Vec<Column> {
        self.0.columns(version)
    }

    fn append(&mut self, version: &TableVersion, batches: Vec<Batch>) -> Result<()> {
        let mut failed = self.0.hold(version, &batches)?.into_iter().peekable();
        let mut first = 0;
        for batch in batches {
            while let Some(row) = failed.next_if(|row| row.number < first + batch.block.rows) {
                self.reject_line(&version.name, &row.reason, &describe_row(version, &batch, row.number - first)?);
            }
            first += batch.block.rows;
        }
        self.0.store()
    }

    fn reject(&mut self, reason: &str, line: &[u8]) {
        self.reject_line("", reason, line);
    }

    fn flush_rejected(&mut self) -> Result<()> {
        self.0.store()
    }
}

/// A row as `table column=value,…`, as the line that it came from is gone by now.
fn describe_row(version: &TableVersion, batch: &Batch, row: usize) -> Result<Vec<u8>> {
    let mut values: Vec<_> = batch.columns.iter().zip(&batch.block.columns).collect();
    values.sort_by_key(|(position, _)| **position);
    let mut text = version.name.clone().into_bytes();
    let mut separator = b' ';
    for (&position, array) in values.into_iter().filter(|(_, array)| array.is_valid(row)) {
        let column = &version.schema.columns[position];
        text.push(std::mem::replace(&mut separator, b','));
        text.extend(column.name.bytes().chain(*b"="));
        ValueWriter::new(array.as_ref(), &column.ty, Style::Quoted)?.write(row, &mut text);
    }
    Ok(text)
}
