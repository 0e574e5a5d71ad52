//! What the binder needs to know of the statement and the server around a query.

use std::sync::Arc;
use std::time::SystemTime;

use grainlog_engine::{ReadProgress, TableSchema};
use grainlog_types::{Field, Result};

use crate::expr::DeferredValue;
use crate::memory::QueryMemory;
use crate::plan::{Deferred, StoredExpressions, Tables};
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
