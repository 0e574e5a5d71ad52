//! What the binder needs to know of the statement and the server around a query.

use std::sync::Arc;
use std::time::SystemTime;

use grainlog_engine::{ReadProgress, Snapshot, TableSchema};
use grainlog_types::{Block, Field, Result};

use crate::expr::DeferredValue;
use crate::memory::QueryMemory;
use crate::plan::{Deferred, FullTableName, StoredExpressions, Tables};
use crate::settings::Settings;

pub(crate) trait Environment: Tables {
    fn settings(&self) -> &Settings;

    fn current_database(&self) -> &str;

    fn user_name(&self) -> &str;

    /// When the statement began.
    fn started(&self) -> SystemTime;

    fn progress(&self) -> &Arc<ReadProgress>;

    fn memory(&self) -> &QueryMemory;

    /// The columns of a table of the database `system`.
    fn system_fields(&self, table: &str) -> Result<Vec<Field>>;

    fn stored_expressions(&self, schema: &Arc<TableSchema>) -> StoredExpressions;

    /// Finds a value now, for a query whose shape depends on it.
    fn evaluate(&self, deferred: Deferred) -> Result<DeferredValue>;
}

/// The same statement, with another current database.
pub(super) struct InDatabase<'a> {
    pub outer: &'a dyn Environment,
    pub database: &'a str,
}

impl Tables for InDatabase<'_> {
    fn snapshot(&self, name: &FullTableName) -> Result<Snapshot> {
        self.outer.snapshot(name)
    }

    fn system_rows(&self, table: &str, about: Option<&str>) -> Result<Block> {
        self.outer.system_rows(table, about)
    }
}

impl Environment for InDatabase<'_> {
    fn settings(&self) -> &Settings {
        self.outer.settings()
    }

    fn current_database(&self) -> &str {
        self.database
    }

    fn user_name(&self) -> &str {
        self.outer.user_name()
    }

    fn started(&self) -> SystemTime {
        self.outer.started()
    }

    fn progress(&self) -> &Arc<ReadProgress> {
        self.outer.progress()
    }

    fn memory(&self) -> &QueryMemory {
        self.outer.memory()
    }

    fn system_fields(&self, table: &str) -> Result<Vec<Field>> {
        self.outer.system_fields(table)
    }

    fn stored_expressions(&self, schema: &Arc<TableSchema>) -> StoredExpressions {
        self.outer.stored_expressions(schema)
    }

    fn evaluate(&self, deferred: Deferred) -> Result<DeferredValue> {
        self.outer.evaluate(deferred)
    }
}
