//! What all sessions and listeners share.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use grainlog_engine::{Batch, DEFAULT_DATABASE, Engine, Error as EngineError, Table, TableSchema};
use grainlog_types::{Error, ErrorCode, Result};

use crate::counters::Counters;
use crate::memory::ServerMemory;
use crate::process::Processes;
use crate::system::{self, RejectedLines};
use crate::table::{DerivedColumns, log_schema};
use crate::{QueryCounts, Session, TableCounts, User};

/// An engine, with SQL on top.
pub struct Database {
    pub(crate) engine: Arc<Engine>,
    pub(crate) processes: Arc<Processes>,
    pub(crate) memory: Arc<ServerMemory>,
    pub(crate) counters: Counters,
    pub(crate) rejected_lines: RejectedLines,
    /// Asked once, as the system's answer costs more than a small query does.
    pub(crate) cores: usize,
}

impl Database {
    pub fn new(engine: Arc<Engine>) -> Result<Arc<Self>> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let (processes, memory, counters) = Default::default();
        let rejected_lines = RejectedLines::new(engine.clone());
        Ok(Arc::new(Self { engine, processes, memory, counters, rejected_lines, cores }))
    }

    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// Sets what all running queries may hold together. It is 4 GiB until then.
    pub fn limit_query_memory(&self, bytes: usize) {
        self.memory.limit.store(bytes, Relaxed);
    }

    /// A session with every right.
    pub fn session(self: &Arc<Self>, database: &str) -> Result<Session> {
        self.session_for(User::default(), database)
    }

    /// A session that starts in `database`, or in `default` if that is empty.
    pub fn session_for(self: &Arc<Self>, user: User, database: &str) -> Result<Session> {
        let database = if database.is_empty() { DEFAULT_DATABASE } else { database };
        self.require_database(database)?;
        Ok(Session::new(self.clone(), user, database.to_owned()))
    }

    /// The table for schemaless ingest. A missing one is made, with the one column `ts` and the default retention.
    pub fn log_table(&self, database: &str, name: &str) -> Result<Arc<Table>> {
        refuse_system(database)?;
        let created = match self.engine.table(database, name) {
            Err(EngineError::UnknownTable { .. }) => {
                self.engine.create_table(database, name, log_schema(self.engine.retention().new_tables)?)
            }
            found => found,
        };
        Ok(match created {
            Err(EngineError::TableExists { .. }) => self.engine.table(database, name)?,
            created => created?,
        })
    }

    /// Computes each batch's MATERIALIZED and hidden columns, and the DEFAULT ones that it lacks.
    pub fn derive_columns(&self, schema: &Arc<TableSchema>, batches: Vec<Batch>) -> Result<Vec<Batch>> {
        let derived = DerivedColumns::bind(schema)?;
        batches.into_iter().map(|batch| derived.fill(batch, &[])).collect()
    }

    /// Records a line in `system.rejected_lines`, cut to 1 KiB. It stays in memory until one of the two calls below.
    pub fn reject_line(&self, source: &str, reason: &str, line: &[u8]) {
        self.rejected_lines.push(source, reason, line);
    }

    /// Writes the rejected lines to the log, where the next commit makes them durable.
    pub fn append_rejected_lines(&self) -> Result<()> {
        self.rejected_lines.append()
    }

    /// Returns once the rejected lines are durable.
    pub fn commit_rejected_lines(&self) -> Result<()> {
        self.rejected_lines.commit()
    }

    /// Adds to a table's counts. What belongs to no table goes under an empty name. An INSERT counts its own rows.
    pub fn count(&self, database: &str, table: &str, more: TableCounts) {
        self.counters.add(database, table, more);
    }

    /// The database, the name and the counts of each table that has any.
    pub fn table_counts(&self) -> Vec<(String, String, TableCounts)> {
        self.counters.all()
    }

    pub fn query_counts(&self) -> QueryCounts {
        self.processes.counts()
    }

    pub(crate) fn has_database(&self, name: &str) -> bool {
        name == DEFAULT_DATABASE
            || name == system::DATABASE
            || self.engine.databases().iter().any(|known| known == name)
    }

    pub(crate) fn require_database(&self, name: &str) -> Result<()> {
        if self.has_database(name) { Ok(()) } else { Err(EngineError::UnknownDatabase(name.to_owned()).into()) }
    }
}

pub(crate) fn refuse_system(database: &str) -> Result<()> {
    match database {
        system::DATABASE => Err(Error::new(ErrorCode::Readonly, "The database `system` can only be read")),
        _ => Ok(()),
    }
}
