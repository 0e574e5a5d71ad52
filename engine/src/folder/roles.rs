//! An engine on an object store, which several nodes may read and one of them writes.
//!
//! Its role changes in place, so whoever holds the engine goes on using it. Each change replaces every table. Those from
//! before stay readable, and refuse all writes.

use std::collections::BTreeMap;
use std::io;
use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::SeqCst;

use super::{Engine, State};
use crate::catalog::{CATALOG_FILE, Catalog, TABLES_FOLDER};
use crate::limits::DEFAULT_UNFLUSHED_BYTES;
use crate::table::Replica;
use crate::table_name::TableId;
use crate::{Error, Platform, Result, Table, UNAVAILABLE};

impl Engine {
    /// With no tables, until it [leads](Self::lead) or [follows](Self::follow). `reader` shows what the store has
    /// committed, under the path `root`. Queries spill to the local folder `scratch`.
    pub fn on_store(reader: Platform, root: &Path, scratch: &Path) -> Arc<Self> {
        let mut engine = Self::without_tables(reader, root, Catalog::new(), DEFAULT_UNFLUSHED_BYTES, Box::new(()));
        (engine.scratch, *engine.is_writer.get_mut()) = (scratch.to_owned(), false);
        *engine.changing.get_mut() = Some(engine.not_the_writer());
        Arc::new(engine)
    }

    /// Whether its tables take writes. With a local folder, they always do.
    pub fn is_writer(&self) -> bool {
        self.is_writer.load(SeqCst)
    }

    /// Changes whenever it stops being the writer.
    pub fn term(&self) -> u64 {
        self.term.load(SeqCst)
    }

    /// The error for a write to a node that is not the writer, or has stopped being so since the write began.
    pub fn not_the_writer(&self) -> Error {
        Error::io("write to", &self.folder)(io::Error::new(UNAVAILABLE, "this node is not its writer just now"))
    }

    /// Opens the tables for writing, through `writer`, as a restart would.
    pub fn lead(&self, writer: Platform) -> Result<()> {
        let mut refusal = self.changing.lock();
        writer.create_folder(&self.folder.join(TABLES_FOLDER))?;
        let catalog = Catalog::load_or_create(&writer, &self.folder)?;
        let state = self.open_state(writer, catalog)?;
        require_available(&state.tables)?;
        self.replicas.lock().clear();
        *self.state.write() = state;
        self.catalog_changes.fetch_add(1, SeqCst);
        *refusal = None;
        self.is_writer.store(true, SeqCst);
        Ok(())
    }

    /// Has every later write fail with this error. The writer's files must refuse all changes by now.
    pub fn stop_leading(&self, why: &Error) {
        if self.is_writer.swap(false, SeqCst) {
            self.term.fetch_add(1, SeqCst);
            *self.changing.lock() = Some(why.clone());
            self.open_tables().iter().for_each(|table| table.stop_writing(why.clone()));
        }
    }

    /// Brings the tables up to what the store has committed, which must not change meanwhile. It is not the writer, and
    /// `refusal` tells senders so.
    pub fn follow(&self, refusal: &Error) -> Result<()> {
        let catalog = match self.platform.list(&self.folder)?.iter().any(|name| name == CATALOG_FILE) {
            true => Catalog::load_or_create(&self.platform, &self.folder)?,
            false => Catalog::new(),
        };
        let mut replicas = self.replicas.lock();
        let (mut earlier, mut tables) = (std::mem::take(&mut *replicas), BTreeMap::new());
        for (name, id) in catalog.tables() {
            let replica = match earlier.remove(&id) {
                Some(mut replica) => replica.catch_up().map(|()| replica),
                None => Replica::open(self.context(&self.platform, id, name), refusal.clone()),
            };
            tables.insert(id, replica.map(|replica| replicas.entry(id).or_insert(replica).table.clone()));
        }
        require_available(&tables)?;
        let state = State { platform: self.platform.clone(), catalog, tables };
        state.name_tables();
        *self.state.write() = state;
        self.catalog_changes.fetch_add(1, SeqCst);
        *self.changing.lock() = Some(refusal.clone());
        Ok(())
    }
}

/// A table that is damaged leaves the others working. One that met an outage must be tried again.
fn require_available(tables: &BTreeMap<TableId, Result<Arc<Table>>>) -> Result<()> {
    let mut failures = tables.values().filter_map(|table| table.as_ref().err());
    failures.find(|error| error.is_unavailable()).cloned().map_or(Ok(()), Err)
}
