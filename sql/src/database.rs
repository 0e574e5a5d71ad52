//! What all sessions and listeners share.

use std::num::NonZero;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};

use grainlog_engine::{DEFAULT_DATABASE, Engine, Error as EngineError, SYSTEM_DATABASE};
use grainlog_types::{Error, Result};

use crate::alert::{Alerts, Book};
use crate::bind::BoundSchemas;
use crate::memory::ServerMemory;
use crate::process::Processes;
use crate::saved_search::SavedSearches;
use crate::spill::SpillSpace;
use crate::write::TableWriter;
use crate::{Cluster, Errand, FailedWrites, Link, NodeState, QueryCounts, User};

/// An engine, with SQL on top.
pub struct Database {
    pub(crate) engine: Arc<Engine>,
    pub(crate) processes: Arc<Processes>,
    pub(crate) memory: Arc<ServerMemory>,
    pub(crate) spill: Arc<SpillSpace>,
    pub(crate) bound_schemas: BoundSchemas,
    pub(crate) writer: Arc<TableWriter>,
    /// Asked once, as the system's answer costs more than a small query does.
    pub(crate) cores: usize,
    pub(crate) saved_searches: SavedSearches,
    alerts: Alerts,
    cluster: OnceLock<Weak<dyn Cluster>>,
    pub(crate) native_port: OnceLock<u16>,
}

impl Database {
    /// It starts no thread until a query needs one.
    pub fn new(engine: Arc<Engine>) -> Result<Arc<Self>> {
        let cores = std::thread::available_parallelism().map_or(1, NonZero::get);
        let (processes, memory, bound_schemas): (_, Arc<ServerMemory>, _) = Default::default();
        let spill = Arc::new(SpillSpace::new(engine.scratch_folder().to_owned()));
        Ok(Arc::new_cyclic(|database: &Weak<Self>| {
            let writer = TableWriter::new(engine.clone(), database.clone(), memory.clone());
            let (alerts, saved_searches) = (Alerts::new(engine.clone()), SavedSearches::new(engine.clone()));
            Self {
                engine,
                alerts,
                saved_searches,
                processes,
                memory,
                spill,
                bound_schemas,
                writer,
                cores,
                cluster: OnceLock::new(),
                native_port: OnceLock::new(),
            }
        }))
    }

    /// The tables.
    pub fn engine(&self) -> &Arc<Engine> {
        &self.engine
    }

    /// Makes it a node of a cluster, which in turn holds the database. Only the first call counts.
    pub fn join(&self, cluster: Weak<dyn Cluster>) {
        self.cluster.get_or_init(|| cluster);
    }

    /// Sets what `tcpPort()` gives, which is 0 until then. Only the first call counts.
    pub fn announce_native_port(&self, port: u16) {
        self.native_port.get_or_init(|| port);
    }

    pub(crate) fn cluster(&self) -> Option<Arc<dyn Cluster>> {
        self.cluster.get()?.upgrade()
    }

    /// As [`Cluster::writer`]. A server that runs alone gives `None`.
    pub fn link_to_writer(&self, errand: Errand) -> Result<Option<Box<dyn Link>>> {
        self.cluster().map_or(Ok(None), |cluster| cluster.writer(errand))
    }

    pub(crate) fn catch_up(&self) -> Result<()> {
        self.cluster().map_or(Ok(()), |cluster| cluster.catch_up())
    }

    /// A server that runs alone is one node, with no address.
    pub(crate) fn nodes(&self) -> Vec<NodeState> {
        let alone = || vec![NodeState { address: String::new(), is_writer: self.engine.is_writer() }];
        self.cluster().map_or_else(alone, |cluster| cluster.nodes())
    }

    /// Sets what all running queries may hold together. It is 4 GiB until then.
    pub fn limit_query_memory(&self, bytes: usize) {
        self.memory.limit.store(bytes, Relaxed);
    }

    /// Has `trim` called whenever heavy queries have freed a good part of their limit, on each thread that is about to
    /// wait for memory, and after OPTIMIZE. Only the first call counts.
    pub fn trim_freed_memory_with(&self, trim: fn()) {
        self.memory.trim.get_or_init(|| trim);
    }

    /// Sets what all running queries may spill to the data folder together. It is 32 GiB until then.
    pub fn limit_spill(&self, bytes: u64) {
        self.spill.limit.store(bytes, Relaxed);
    }

    /// What queries have on disk now, and what they have written there since the start, in bytes.
    pub fn spilled_bytes(&self) -> (u64, u64) {
        (self.spill.held(), self.spill.written())
    }

    /// The one way by which rows reach a table.
    pub fn writer(&self) -> &Arc<TableWriter> {
        &self.writer
    }

    /// The stored alerts, which it does not run itself.
    pub fn alerts(&self) -> &Alerts {
        &self.alerts
    }

    /// `None` unless this node is sure that it is the writer, so that no two run or deliver alerts at once.
    pub fn alerts_to_run(&self) -> Result<Option<Arc<Book>>> {
        let leads = self.engine.is_writer() && self.catch_up().map(|()| self.engine.is_writer())?;
        leads.then(|| self.alerts.book()).transpose()
    }

    /// Since the start.
    pub fn query_counts(&self) -> QueryCounts {
        self.processes.counts()
    }

    /// Of the writes that this node has taken.
    pub fn failed_writes(&self) -> FailedWrites {
        self.processes.failed_writes()
    }

    /// For whoever took a write, as only they know how it ended. An INSERT counts by itself.
    pub fn note_failed_write(&self, error: &Error) {
        self.processes.note_failed_write(error);
    }

    /// One that is hidden from the user counts as missing.
    pub(crate) fn has_database(&self, name: &str, user: &User) -> bool {
        let is_stored = || self.engine.databases().iter().any(|known| known == name);
        user.knows_of(name) && (name == DEFAULT_DATABASE || name == SYSTEM_DATABASE || is_stored())
    }

    pub(crate) fn require_database(&self, name: &str, user: &User) -> Result<()> {
        // Another node may just have made it.
        let exists = self.has_database(name, user) || self.catch_up().map(|()| self.has_database(name, user))?;
        if exists { Ok(()) } else { Err(EngineError::UnknownDatabase(name.to_owned()).into()) }
    }
}
