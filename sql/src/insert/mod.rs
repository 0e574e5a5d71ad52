//! INSERT.

mod target;
mod values;

use arrow::buffer::BooleanBuffer;
use grainlog_engine::{ColumnRole, ColumnSchema};
use grainlog_types::{Block, Error, Field, Result};

pub(crate) use target::InsertTarget;

use crate::process::RunningQuery;
use crate::settings::Format;
use crate::write::Written;

/// An INSERT whose rows come as blocks: its SQL ends at VALUES or at the name of a FORMAT.
///
/// If it fails, or is dropped before [`Self::finish`], it stores nothing, unless it had grown too large to hold.
pub struct Insert {
    target: Box<InsertTarget>,
    format: Format,
    /// The first error takes its place, and every later call gives that error again.
    running: Result<RunningQuery, Error>,
}

impl Insert {
    pub(crate) fn new(target: Box<InsertTarget>, format: Format, running: RunningQuery) -> Self {
        Self { target, format, running: Ok(running) }
    }

    /// The columns that a block should hold.
    pub fn fields(&self) -> &[Field] {
        self.target.fields()
    }

    /// The columns of [`Self::fields`] and those that their DEFAULTs read, in the table's order.
    pub fn columns_with_inputs(&self) -> impl Iterator<Item = &ColumnSchema> {
        let schema = &self.target.table.version.schema;
        let mut ids = self.target.table.with_inputs(self.target.ids.iter().copied().collect());
        ids.sort_by_cached_key(|&id| schema.columns.position(id));
        ids.dedup();
        ids.into_iter().filter_map(|id| schema.column(id)).filter(|column| !column.is_hidden())
    }

    /// Finds the keys that are not among [`Self::fields`], and that a block may hold all the same.
    pub fn later_keys(&self) -> impl Fn(&str) -> Option<Field> + use<> {
        let schema = self.target.takes_later_keys.then(|| self.target.table.version.schema.clone());
        move |name| {
            let schema = schema.as_ref()?;
            let key = schema.column_named(name).filter(|key| schema.is_later_key(key.id))?;
            Some(Field::new(name, key.ty.clone()))
        }
    }

    /// The FORMAT that the rows come in. `None` after VALUES.
    pub fn format(&self) -> Option<&str> {
        self.format.name.as_deref()
    }

    /// The value in force of a setting that a format obeys. A switch is `0` or `1`.
    pub fn setting(&self, name: &str) -> &str {
        self.format.setting(name)
    }

    /// Whether a column has a DEFAULT expression.
    pub fn has_default(&self, column: &str) -> bool {
        let known = self.target.table.version.schema.column_named(column);
        known.is_some_and(|known| self.target.ids.contains(&known.id) && matches!(known.role, ColumnRole::Default(_)))
    }

    /// While this is on, nothing is stored before [`Self::finish`], however much memory the rows take.
    pub fn keep_whole(&mut self, is_on: bool) {
        self.target.stays_whole = is_on;
    }

    /// Ends it with an error of the caller's, and gives that error with a word on the rows that were stored.
    pub fn fail(mut self, error: Error) -> Error {
        self.end_with(error)
    }

    /// Columns are matched by name and converted to their types. One that the block lacks takes its default.
    pub fn write(&mut self, fields: &[Field], block: Block) -> Result<()> {
        self.write_sparse(fields, block, &[])
    }

    /// As [`Self::write`], for a format whose rows may each leave columns out. `omitted` has the position of such a
    /// field, and the rows that lack it. They hold their type's default, and take the column's DEFAULT if it has one.
    pub fn write_sparse(&mut self, fields: &[Field], block: Block, omitted: &[(usize, BooleanBuffer)]) -> Result<()> {
        let running = self.running.as_mut().map_err(|error| error.clone())?;
        let result = running.check_cancelled().and_then(|()| self.target.write_named(fields, block, omitted));
        running.written = self.target.stored();
        result.map_err(|error| self.end_with(error))
    }

    /// What has been committed so far.
    pub(crate) fn stored(&self) -> Written {
        self.target.stored()
    }

    fn end_with(&mut self, error: Error) -> Error {
        let error = self.target.explain_failure(error);
        match std::mem::replace(&mut self.running, Err(error.clone())) {
            Ok(running) => running.fail(error),
            Err(first) => first,
        }
    }

    /// Returns once the rows are fsynced and visible.
    pub fn finish(mut self) -> Result<Written> {
        let mut running = self.running?;
        let result = running.check_cancelled().and_then(|()| self.target.store());
        running.written = self.target.stored();
        running.finish(result.map(|()| self.target.stored()).map_err(|error| self.target.explain_failure(error)))
    }
}
