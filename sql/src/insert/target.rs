//! Converts an INSERT's rows to a table's columns, and holds them until they can be stored at once.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use grainlog_engine::{Batch, ColumnRole, ColumnSchema, MemoryBudget, Table, TableSchema};
use grainlog_functions::convert_for_insert;
use grainlog_index::ColumnId;
use grainlog_types::{Block, Error, ErrorCode, Field, Result};

use super::{Written, siblings};
use crate::bind::Relation;
use crate::columns::bytes_of;
use crate::context::Context;
use crate::error::unknown;
use crate::memory::QueryMemory;
use crate::syntax::ast::TableName;
use crate::table::{DerivedColumns, about_column, ordinary_columns, visible_columns};
use crate::{Database, TableCounts};

/// An INSERT of up to 64 MiB is all or nothing, and its rows may take several times that in memory.
const ATOMIC_BYTES: u64 = 256 << 20;
/// Once an INSERT has outgrown that, smaller steps need less memory.
const STEP_BYTES: u64 = 32 << 20;

pub(crate) struct Writer {
    database: Arc<Database>,
    /// The database's and the table's.
    names: [String; 2],
    table: Arc<Table>,
    /// What the rows are made for. An ALTER may have changed the table by the time that they are stored.
    pub(super) schema: Arc<TableSchema>,
    pub(super) derived: DerivedColumns,
    pub(super) columns: Vec<ColumnSchema>,
    fields: Vec<Field>,
    batches: Vec<Batch>,
    memory: Arc<QueryMemory>,
    pub(super) stays_whole: bool,
    held: Written,
    stored: Written,
}

impl Writer {
    /// `names` is the INSERT's list of columns.
    pub(crate) fn new(context: &Context, name: &TableName, names: Option<&[String]>) -> Result<Self> {
        let table = context.table(name)?;
        let schema = table.schema();
        let columns: Vec<_> = match names {
            Some(names) => {
                find_columns(visible_columns(&schema).collect(), names.iter())?.into_iter().cloned().collect()
            }
            None => ordinary_columns(&schema).cloned().collect(),
        };
        if let Some(column) = columns.iter().find(|column| matches!(column.role, ColumnRole::Materialized(_))) {
            let message = format!("Column `{}` is MATERIALIZED, so an INSERT cannot give it", column.name);
            return Err(Error::new(ErrorCode::IllegalColumn, message));
        }
        let fields = columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect();
        let (batches, held, stored) = Default::default();
        let (database, names) = (context.database.clone(), [context.database_of(name).to_owned(), name.table.clone()]);
        Ok(Self {
            database,
            names,
            derived: DerivedColumns::bind(&schema)?,
            schema,
            table,
            columns,
            fields,
            batches,
            memory: context.memory.clone(),
            stays_whole: false,
            held,
            stored,
        })
    }

    pub(super) fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(super) fn stored(&self) -> Written {
        self.stored
    }

    /// `INSERT … SELECT`, which matches columns by position.
    pub(crate) fn insert_result(mut self, relation: Relation, context: &Context) -> Result<Written> {
        let fields = relation.fields();
        if fields.len() != self.columns.len() {
            let message = format!("The INSERT has {} columns, and its SELECT {}", self.columns.len(), fields.len());
            return Err(Error::new(ErrorCode::NumberOfColumnsDoesntMatch, message));
        }
        let written = relation.run(context)?.try_for_each(|block| {
            let batch = self.convert(self.columns.iter().collect(), &fields, block?, &[])?;
            self.hold(batch)
        });
        written.and_then(|()| self.store()).map_err(|error| self.explain_failure(error))?;
        Ok(self.stored)
    }

    pub(super) fn write_named(
        &mut self,
        fields: &[Field],
        block: Block,
        omitted: &[(usize, BooleanBuffer)],
    ) -> Result<()> {
        let fits = |(field, column): (&Field, &ArrayRef)| {
            column.len() == block.rows && *column.data_type() == field.ty.arrow_type()
        };
        if fields.len() != block.columns.len()
            || !fields.iter().zip(&block.columns).all(fits)
            || omitted.iter().any(|(_, rows)| rows.len() != block.rows)
        {
            return Err(Error::new(ErrorCode::IncorrectData, "A block's columns do not match its fields"));
        }
        let targets = find_columns(self.columns.iter().collect(), fields.iter().map(|field| &field.name))?;
        let batch = self.convert(targets, fields, block, omitted)?;
        self.hold(batch)
    }

    fn convert(
        &self,
        targets: Vec<&ColumnSchema>,
        fields: &[Field],
        mut block: Block,
        omitted: &[(usize, BooleanBuffer)],
    ) -> Result<Batch> {
        let mut defaulted = Vec::new();
        for (position, ((target, field), column)) in targets.iter().zip(fields).zip(&mut block.columns).enumerate() {
            if matches!(target.role, ColumnRole::Default(_)) {
                let nulls = column.logical_nulls().filter(|_| takes_default_for_null(target));
                let left_out = omitted.iter().filter(|(at, _)| *at == position).map(|(_, rows)| rows.clone());
                let rows = left_out.chain(nulls.map(|nulls| !nulls.inner())).reduce(|a, b| &a | &b);
                defaulted.extend(rows.map(|rows| (target.id, rows)));
            }
            *column =
                convert_for_insert(column, &field.ty, &target.ty).map_err(|error| about_column(&target.name, error))?;
        }
        self.complete(Batch { columns: targets.iter().map(|target| target.id).collect(), block }, &defaulted)
    }

    pub(super) fn complete(&self, batch: Batch, defaulted: &[(ColumnId, BooleanBuffer)]) -> Result<Batch> {
        self.derived.fill(siblings::fill(&self.schema, batch)?, defaulted)
    }

    pub(super) fn hold(&mut self, batch: Batch) -> Result<()> {
        if batch.block.rows == 0 {
            return Ok(());
        }
        if !self.stays_whole && self.held.bytes > if self.stored.rows == 0 { ATOMIC_BYTES } else { STEP_BYTES } {
            self.store()?;
        }
        let bytes = bytes_of(&batch.block)?;
        self.memory.hold(bytes)?;
        self.held.rows += batch.block.rows as u64;
        self.held.bytes += bytes as u64;
        self.batches.push(batch);
        Ok(())
    }

    /// Writes what is held as one record, and waits until it is fsynced and visible.
    pub(super) fn store(&mut self) -> Result<()> {
        let mut counts = TableCounts::default();
        if !self.batches.is_empty() {
            let appended = self.table.admit(&self.schema, &std::mem::take(&mut self.batches), None)?.append()?;
            self.table.commit(appended.ticket)?;
            (counts.written_rows, counts.expired_rows) = (appended.rows, appended.expired_rows);
        }
        let held = std::mem::take(&mut self.held);
        self.memory.release(held.bytes as usize);
        let [database, table] = &self.names;
        self.database.count(database, table, counts);
        self.stored = Written { rows: self.stored.rows + held.rows, bytes: self.stored.bytes + held.bytes };
        Ok(())
    }

    pub(super) fn explain_failure(&self, error: Error) -> Error {
        match self.stored.rows {
            0 => error,
            rows => Error::new(
                error.code,
                format!("{}. The first {rows} rows were stored", error.message.trim_end_matches('.')),
            ),
        }
    }
}

/// A column that cannot hold NULL takes its DEFAULT in its place.
pub(super) fn takes_default_for_null(column: &ColumnSchema) -> bool {
    matches!(column.role, ColumnRole::Default(_)) && !column.ty.is_nullable()
}

fn find_columns<'a, 'b>(
    known: Vec<&'a ColumnSchema>,
    names: impl Iterator<Item = &'b String>,
) -> Result<Vec<&'a ColumnSchema>> {
    let mut found: Vec<&ColumnSchema> = Vec::new();
    for name in names {
        let Some(column) = known.iter().find(|column| column.name == *name) else {
            return Err(unknown(
                ErrorCode::NoSuchColumnInTable,
                "column",
                name,
                known.iter().map(|column| &*column.name),
            ));
        };
        if found.iter().any(|earlier| earlier.id == column.id) {
            return Err(Error::new(ErrorCode::DuplicateColumn, format!("Column `{name}` is given twice")));
        }
        found.push(column);
    }
    Ok(found)
}
