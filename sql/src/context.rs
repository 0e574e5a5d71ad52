//! What one statement runs with.

use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use grainlog_engine::{ReadProgress, RowPolicy, Snapshot, Table, TableSchema};
use grainlog_types::{Block, ErrorCode, Field, Result};
use parking_lot::Mutex;

use crate::bind::Environment;
use crate::error::not_implemented;
use crate::execute::{Executor, Origin, Resources, Spreading};
use crate::expr::DeferredValue;
use crate::memory::QueryMemory;
use crate::plan::{Deferred, FullTableName, StoredExpressions, Tables};
use crate::process::Start;
use crate::settings::Settings;
use crate::syntax::ast::TableName;
use crate::system::{self, Viewer};
use crate::write::{AUDIT_LOG, Destination, refuse_system};
use crate::{Database, Rights, User};

/// So that a small machine still runs, and tests, the plans that a large one does.
const MIN_THREAD_LIMIT: usize = 4;

pub(crate) struct Context {
    pub database: Arc<Database>,
    pub user: Arc<User>,
    pub current_database: String,
    pub settings: Settings,
    pub progress: Arc<ReadProgress>,
    pub memory: Arc<QueryMemory>,
    /// What `now()` gives throughout the statement.
    pub started: SystemTime,
    /// Each table as it was when the statement first named it.
    pub snapshots: Mutex<Vec<(FullTableName, Snapshot)>>,
    /// Whether the node has been brought up to the cluster's latest writes, once the statement has needed that.
    pub caught_up: OnceLock<Result<()>>,
    /// Its place among the running queries. A materialized view's query has none, and stays on this node.
    pub start: Option<Arc<Start>>,
}

impl Context {
    pub(crate) fn database_of<'a>(&'a self, name: &'a TableName) -> &'a str {
        name.database.as_deref().unwrap_or(&self.current_database)
    }

    pub(crate) fn full_name(&self, name: &TableName) -> grainlog_engine::TableName {
        grainlog_engine::TableName::new(self.database_of(name), &name.table)
    }

    /// A table with rows of its own.
    pub(crate) fn table(&self, name: &TableName) -> Result<Arc<Table>> {
        let table = self.table_or_view(name)?;
        if table.schema().row_policy == RowPolicy::Refuse {
            return Err(not_implemented(format!("This statement on a view, such as `{}`,", name.table)));
        }
        Ok(table)
    }

    /// As [`Self::table`], where a materialized view stands for the table that it writes to.
    pub(crate) fn table_behind(&self, name: &TableName) -> Result<Arc<Table>> {
        let table = self.table_or_view(name)?;
        if table.schema().row_policy == RowPolicy::Refuse {
            return Ok(self.destination_of(table)?.table);
        }
        Ok(table)
    }

    /// Where the rows go that are written to a table or a view, if the user may write there.
    pub(crate) fn destination_of(&self, table: Arc<Table>) -> Result<Destination> {
        let is_seen = |name: &grainlog_engine::TableName| self.user.sees(&name.database, &name.table);
        match Destination::of(&self.database.engine, table) {
            Ok(destination) if destination.names.iter().all(is_seen) => Ok(destination),
            Err(error) if self.user.only.is_empty() || error.code == ErrorCode::NotImplemented => Err(error),
            _ => Err(self.user.denial("has no table that this view writes to")),
        }
    }

    pub(crate) fn table_or_view(&self, name: &TableName) -> Result<Arc<Table>> {
        refuse_system(self.database_of(name))?;
        self.stored_table(self.database_of(name), &name.table)
    }

    /// Every table that a statement names is found here, so that none can be had without the right to it.
    fn stored_table(&self, database: &str, table: &str) -> Result<Arc<Table>> {
        self.catch_up()?;
        self.user.find_table(database, table)?;
        Ok(self.database.engine.table(database, table)?)
    }

    fn require_audit_rights(&self) -> Result<()> {
        match self.user.oversees_all() {
            true => Ok(()),
            false => Err(self.user.denial("may not read the audit log, which is for an admin with no limits")),
        }
    }

    /// For before the statement looks at any table or database. One that looks at none works in an outage too.
    pub(crate) fn catch_up(&self) -> Result<()> {
        self.caught_up.get_or_init(|| self.database.catch_up()).clone()
    }

    pub(crate) fn threads(&self) -> usize {
        match self.settings.options.read.max_threads {
            0 => self.database.cores,
            // The system shares the cores out by thread, so any more would only take from ingest and other queries.
            threads => threads.min(self.database.cores.max(MIN_THREAD_LIMIT)),
        }
    }

    pub(crate) fn resources(&self) -> Resources {
        Resources { progress: self.progress.clone(), memory: self.memory.clone(), spill: self.database.spill.clone() }
    }

    pub(crate) fn executor(&self) -> Executor<'_> {
        let Settings { min_rows_to_spread, max_memory_usage, .. } = self.settings;
        let cluster = self.database.cluster().filter(|_| min_rows_to_spread > 0);
        let spreading = cluster.zip(self.start.as_ref()).map(|(cluster, start)| {
            let (user, id, text) = (User::clone(&self.user), start.id.clone(), start.text.clone());
            let origin = Origin { user, id, text, max_memory_usage };
            Spreading { cluster, min_rows: min_rows_to_spread, origin, helpers: start.helpers.clone() }
        });
        Executor::new(self, self.resources(), self.threads()).spreading(spreading)
    }
}

impl Tables for Context {
    fn snapshot(&self, name: &FullTableName) -> Result<Snapshot> {
        let mut snapshots = self.snapshots.lock();
        if let Some((_, snapshot)) = snapshots.iter().find(|(known, _)| known == name) {
            return Ok(snapshot.clone());
        }
        self.user.require(Rights::Read, "read rows")?;
        match (&*name.database, &*name.table) {
            (system::DATABASE, AUDIT_LOG) => self.require_audit_rights()?,
            (database, _) => refuse_system(database)?,
        }
        let snapshot = self.stored_table(&name.database, &name.table)?.snapshot();
        snapshots.push((name.clone(), snapshot.clone()));
        Ok(snapshot)
    }

    fn system_rows(&self, table: &str, about: Option<&str>) -> Result<Block> {
        if system::DESCRIBE_STORED_DATA.contains(&table) {
            self.catch_up()?;
        }
        system::rows(table, Viewer { database: &self.database, user: &self.user, settings: &self.settings, about })
    }
}

impl Environment for Context {
    fn settings(&self) -> &Settings {
        &self.settings
    }

    fn current_database(&self) -> &str {
        &self.current_database
    }

    fn user(&self) -> &User {
        &self.user
    }

    fn native_port(&self) -> Option<u16> {
        self.database.native_port.get().copied()
    }

    /// Only the audit log is, from its first row.
    fn is_stored_system_table(&self, table: &str) -> Result<bool> {
        if table != AUDIT_LOG {
            return Ok(false);
        }
        self.require_audit_rights()?;
        // On a full disk this fails, and the rows that are stored can still be read.
        _ = self.database.store_audit_log(true);
        self.database.catch_up()?;
        Ok(self.database.engine.has_table(&grainlog_engine::TableName::new(system::DATABASE, AUDIT_LOG)))
    }

    fn is_of_materialized_view(&self) -> bool {
        self.start.is_none()
    }

    fn started(&self) -> SystemTime {
        self.started
    }

    fn progress(&self) -> &Arc<ReadProgress> {
        &self.progress
    }

    fn memory(&self) -> &QueryMemory {
        &self.memory
    }

    fn system_fields(&self, table: &str) -> Result<Vec<Field>> {
        system::fields(table)
    }

    fn stored_expressions(&self, schema: &Arc<TableSchema>) -> StoredExpressions {
        self.database.bound_schemas.stored_expressions(schema)
    }

    fn evaluate(&self, deferred: Deferred) -> Result<DeferredValue> {
        self.executor().evaluate(deferred, &[], self.started)
    }
}
