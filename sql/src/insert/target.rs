//! Converts an INSERT's rows to a table's columns, and hands them to the table writer.

use std::sync::Arc;

use arrow::array::{Array, ArrayRef};
use arrow::buffer::BooleanBuffer;
use foldhash::HashSet;
use grainlog_engine::{Batch, ColumnRole, ColumnSchema, Table, TableSchema};
use grainlog_index::ColumnId;
use grainlog_types::keys::extra_type;
use grainlog_types::{Block, Error, ErrorCode, Field, Result};

use crate::Link;
use crate::bind::with_zone;
use crate::context::Context;
use crate::execute::Blocks;
use crate::forwarded::Request;
use crate::schema::{asterisk, unknown_column};
use crate::syntax::ast::TableName;
use crate::write::{BoundTable, OpenWrite, TableVersion, Written, convert};

/// The table and the columns that an INSERT names.
pub(crate) struct InsertTarget {
    pub(super) table: BoundTable,
    pub(super) columns: Vec<ColumnSchema>,
    fields: Vec<Field>,
    /// The ids of `columns`.
    pub(super) ids: HashSet<ColumnId>,
    /// With no list of columns, rows that name their values may give later keys too.
    pub(super) takes_later_keys: bool,
    write: OpenWrite,
    /// If another node is the writer, it gets the blocks in place of `write`.
    writer: Option<Box<dyn Link>>,
    /// While this is on, nothing is stored in steps.
    pub(super) stays_whole: bool,
    /// What has been committed.
    stored: Written,
}

impl InsertTarget {
    /// `names` is the INSERT's list of columns.
    pub(crate) fn new(context: &Context, name: &TableName, names: Option<&[String]>) -> Result<Self> {
        let table = context.table_behind(name)?;
        // `*` puts a row's later keys in `_extra`, so that must be able to take them back.
        let (schema, extra_name) = (table.schema(), table.schema().extra_name());
        if schema.has_later_keys() && names.is_none_or(|names| names.contains(&extra_name)) {
            let is_new =
                table.add_keys(&[Field::new(extra_name, extra_type())])?.extra_column() != schema.extra_column();
            // Other nodes know only of keys that are stored, and one of them may be about to read this INSERT's rows.
            if is_new && context.database.engine.is_remote() {
                table.flush()?;
            }
        }
        Self::of_table(context, table, names)
    }

    /// For an INSERT that the writer has begun, and whose blocks are read here.
    pub(crate) fn on_writer(
        context: &Context,
        name: &TableName,
        names: Option<&[String]>,
        writer: Box<dyn Link>,
    ) -> Result<Self> {
        Ok(Self { writer: Some(writer), ..Self::of_table(context, context.table_behind(name)?, names)? })
    }

    fn of_table(context: &Context, table: Arc<Table>, names: Option<&[String]>) -> Result<Self> {
        let name = table.name();
        let version = TableVersion::current(&name.table, table);
        let schema = &version.schema;
        let mut columns: Vec<_> = match names {
            Some(names) => find_columns(schema, names.iter(), |_| true)?.into_iter().cloned().collect(),
            None => {
                let stored = |id| if id == ColumnId::LATER_KEYS { schema.extra_column() } else { Some(id) };
                asterisk(schema).filter_map(|id| schema.column(stored(id)?)).cloned().collect()
            }
        };
        if let Some(alias) = columns.iter().find(|column| matches!(column.role, ColumnRole::Alias(_))) {
            let message = format!("Column `{}` is an ALIAS, so an INSERT cannot give it", alias.name);
            return Err(Error::new(ErrorCode::NoSuchColumnInTable, message));
        }
        if let Some(column) = columns.iter().find(|column| matches!(column.role, ColumnRole::Materialized(_))) {
            let message = format!("Column `{}` is MATERIALIZED, so an INSERT cannot give it", column.name);
            return Err(Error::new(ErrorCode::IllegalColumn, message));
        }
        // Text is read in the session's zone. The instants that come of it are stored alike under either type.
        let zone = context.settings.zone;
        zone.into_iter().for_each(|zone| columns.iter_mut().for_each(|column| column.ty = with_zone(&column.ty, zone)));
        let fields = columns.iter().map(|column| Field::new(&column.name, column.ty.clone())).collect();
        let write = context.database.writer.open_insert(
            context.user.clone(),
            &name.database,
            context.memory.clone(),
            context.progress.clone(),
        );
        let table = BoundTable::new(version)?;
        let (ids, takes_later_keys) = (columns.iter().map(|column| column.id).collect(), names.is_none());
        Ok(Self {
            table,
            columns,
            fields,
            ids,
            takes_later_keys,
            write,
            writer: None,
            stays_whole: false,
            stored: Written::default(),
        })
    }

    pub(super) fn fields(&self) -> &[Field] {
        &self.fields
    }

    pub(super) fn stored(&self) -> Written {
        self.stored
    }

    /// `INSERT … SELECT`, which matches columns by position.
    pub(crate) fn insert_result(mut self, fields: &[Field], mut blocks: Blocks) -> Result<Written> {
        if fields.len() != self.columns.len() {
            let message = format!("The INSERT has {} columns, and its SELECT {}", self.columns.len(), fields.len());
            return Err(Error::new(ErrorCode::NumberOfColumnsDoesntMatch, message));
        }
        let written = blocks.try_for_each(|block| {
            let (batch, defaulted) = convert(self.columns.iter().collect(), fields, block?, &[])?;
            self.hold(batch, &defaulted)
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
        if let Some(writer) = &mut self.writer {
            return Request::of_rows(fields, block, omitted, self.stays_whole)?.send(writer).map(|it| self.stored = it);
        }
        let schema = &self.table.version.schema;
        let is_given = |id| self.ids.contains(&id) || (self.takes_later_keys && schema.is_later_key(id));
        let targets = find_columns(schema, fields.iter().map(|field| &field.name), is_given)?;
        let (batch, defaulted) = convert(targets, fields, block, omitted)?;
        self.hold(batch, &defaulted)
    }

    pub(super) fn hold(&mut self, batch: Batch, defaulted: &[(ColumnId, BooleanBuffer)]) -> Result<()> {
        if batch.block.rows > 0 && !self.stays_whole && self.write.is_step_due() {
            self.store()?;
        }
        self.write.hold_all(&self.table, batch, defaulted)
    }

    /// Writes what is held as one record, and waits until it is fsynced and visible.
    pub(super) fn store(&mut self) -> Result<()> {
        if let Some(writer) = &mut self.writer {
            return Request::Finish.send(writer).map(|stored| self.stored = stored);
        }
        self.write.store()?;
        self.write.commit()?;
        self.stored = self.write.stored();
        Ok(())
    }

    pub(super) fn explain_failure(&self, error: Error) -> Error {
        match self.stored.rows {
            0 => error,
            // The writer has said so already.
            _ if self.writer.is_some() && error.message.ends_with("rows were stored") => error,
            rows => Error::new(
                error.code,
                format!("{}. The first {rows} rows were stored", error.message.trim_end_matches('.')),
            ),
        }
    }
}

fn find_columns<'a, 'b>(
    schema: &'a TableSchema,
    names: impl Iterator<Item = &'b String>,
    is_allowed: impl Fn(ColumnId) -> bool,
) -> Result<Vec<&'a ColumnSchema>> {
    let mut seen = HashSet::default();
    let find = |name: &String| match schema.column_named(name).filter(|column| is_allowed(column.id)) {
        Some(column) if seen.insert(column.id) => Ok(column),
        Some(_) => Err(Error::new(ErrorCode::DuplicateColumn, format!("Column `{name}` is given twice"))),
        None => Err(unknown_column(schema, name)),
    };
    names.map(find).collect()
}
