//! What all sessions and listeners share.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use grainlog_engine::{DEFAULT_DATABASE, Engine, Error as EngineError};
use grainlog_types::Result;

use crate::memory::ServerMemory;
use crate::process::Processes;
use crate::system;
use crate::write::TableWriter;
use crate::{QueryCounts, Session, User};

/// An engine, with SQL on top.
pub struct Database {
    pub(crate) engine: Arc<Engine>,
    pub(crate) processes: Arc<Processes>,
    pub(crate) memory: Arc<ServerMemory>,
    pub(crate) writer: Arc<TableWriter>,
    /// Asked once, as the system's answer costs more than a small query does.
    pub(crate) cores: usize,
}

impl Database {
    pub fn new(engine: Arc<Engine>) -> Result<Arc<Self>> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let (processes, memory) = Default::default();
        let writer = TableWriter::new(engine.clone());
        Ok(Arc::new(Self { engine, processes, memory, writer, cores }))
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

    /// The one way by which rows reach a table.
    pub fn writer(&self) -> &Arc<TableWriter> {
        &self.writer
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
