//! The table writer as the `ingest` crate sees it: tables and columns are made as rows need them.

use grainlog_engine::{self as engine, ColumnRole, SEQ_NAME};
use grainlog_index::ColumnId;
use grainlog_ingest::{Batch, Catalog, Column, ColumnOrigin, FailedRow, HoldingCatalog, Rejection, Tables, Widening};
use grainlog_types::text::{Style, ValueWriter};
use grainlog_types::{ColumnType, ErrorCode, Field, Result};

use super::{OpenWrite, TableVersion};

impl Tables for OpenWrite {
    type Table = TableVersion;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<TableVersion> {
        loop {
            let table = self.writer.log_table(&self.sender, &self.database, name).inspect_err(|error| {
                if error.code == ErrorCode::AccessDenied && self.denial.replace(error.clone()).is_none() {
                    let event = self.sender.event("Insert", "", &self.database, name);
                    self.writer.audit_log.push_repeatable(event.failed(error.code));
                }
            })?;
            let schema = if wanted.is_empty() { Ok(table.schema()) } else { table.add_keys(wanted) };
            match schema {
                // It was dropped just now, so the next turn makes it again.
                Err(engine::Error::UnknownTable { .. }) => {}
                schema => return Ok(TableVersion { name: name.to_owned(), table, schema: schema? }),
            }
        }
    }

    fn column(&mut self, version: &TableVersion, name: &str) -> Result<Option<Column>> {
        let seq = || Column { id: ColumnId::SEQ.0, ty: ColumnType::UInt64, origin: ColumnOrigin::Computed };
        let Some(column) = version.schema.column_named(name) else { return Ok((name == SEQ_NAME).then(seq)) };
        let origin = match column.role {
            ColumnRole::Materialized(_) | ColumnRole::Hidden(_) | ColumnRole::Alias(_) => ColumnOrigin::Computed,
            _ if column.is_inferred() => ColumnOrigin::Inferred,
            ColumnRole::Plain | ColumnRole::Default(_) | ColumnRole::Ephemeral(_) => ColumnOrigin::Declared,
        };
        Ok(Some(Column { id: column.id.0, ty: column.ty.clone(), origin }))
    }

    fn widen(&mut self, version: &TableVersion, to: &Field) -> Result<Widening<TableVersion>> {
        let Some(id) = version.schema.column_named(&to.name).map(|key| key.id) else { return Ok(Widening::Refused) };
        let widened = match self.stays_exact(version, id, &to.ty) {
            true => version.table.widen(id, to.ty.clone()),
            false => Ok(version.table.schema()),
        };
        let schema = match widened {
            // The rows go with the table.
            Err(engine::Error::UnknownTable { .. }) => return Ok(Widening::Refused),
            schema => schema?,
        };
        let is_widened = schema.column(id).is_some_and(|key| key.is_inferred() && key.ty == to.ty);
        let changes = schema.generation - version.schema.generation;
        let later = TableVersion { schema, ..version.clone() };
        Ok(match changes {
            0 => Widening::Refused,
            1 if is_widened => Widening::Done(later),
            _ => Widening::Overtaken(later),
        })
    }
}

impl HoldingCatalog for OpenWrite {
    fn hold(&mut self, version: &TableVersion, batch: Batch) -> Result<Vec<FailedRow>> {
        self.hold_each(version, batch)
    }

    fn reject(&mut self, rejection: &Rejection) {
        self.reject_line(&rejection.table, &rejection.reason, rejection.excerpt.as_bytes());
    }
}

impl OpenWrite {
    /// Holds and stores a batch of a stream. A row on which an expression of the table fails is rejected.
    pub fn store_batch(&mut self, version: &TableVersion, batch: Batch) -> Result<()> {
        let failed = self.hold(version, batch.clone())?;
        for (row, line) in failed.iter().zip(describe_rows(version, &batch, &failed)?) {
            self.reject_line(&version.name, &row.reason, &line);
        }
        self.store()
    }
}

/// A write that stores each batch as it comes.
pub struct RowStream(OpenWrite);

impl RowStream {
    pub(super) fn new(write: OpenWrite) -> Self {
        Self(write)
    }

    /// For a caller that does the storing itself, with [`OpenWrite::store_batch`].
    pub fn into_write(self) -> OpenWrite {
        self.0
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

impl Tables for RowStream {
    type Table = TableVersion;

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<TableVersion> {
        self.0.table(name, wanted)
    }

    fn column(&mut self, version: &TableVersion, name: &str) -> Result<Option<Column>> {
        self.0.column(version, name)
    }

    fn widen(&mut self, version: &TableVersion, to: &Field) -> Result<Widening<TableVersion>> {
        self.0.widen(version, to)
    }
}

impl Catalog for RowStream {
    fn append(&mut self, version: &TableVersion, batch: Batch) -> Result<()> {
        self.0.store_batch(version, batch)
    }

    fn reject(&mut self, reason: &str, line: &[u8]) {
        self.reject_line("", reason, line);
    }

    fn flush_rejected(&mut self) -> Result<()> {
        self.0.store()
    }
}

/// Each row as `table column=value,…`, as the line that it came from is gone by now.
fn describe_rows(version: &TableVersion, batch: &Batch, rows: &[FailedRow]) -> Result<Vec<Vec<u8>>> {
    let mut lines = vec![version.name.clone().into_bytes(); rows.len()];
    let mut columns: Vec<_> = batch.columns.iter().filter(|_| !rows.is_empty()).collect();
    columns.sort_by_key(|given| version.schema.columns.position(ColumnId(given.column.id)));
    for given in columns {
        let Some(column) = version.schema.column(ColumnId(given.column.id)) else { continue };
        let writer = ValueWriter::new(&given.values, &column.ty, Style::Quoted)?;
        for at in 0..given.values.len() {
            let Ok(found) = rows.binary_search_by_key(&given.row_of(at), |row| row.number) else { continue };
            let line = &mut lines[found];
            line.push(if line.len() == version.name.len() { b' ' } else { b',' });
            line.extend(column.name.bytes().chain(*b"="));
            writer.write(at, line);
        }
    }
    Ok(lines)
}
