//! An open data folder: its databases and tables, and what they share.
//!
//! ```text
//! lock
//! catalog
//! reserve
//! flush-room
//! last-backup
//! tables/<id>/
//! ```

mod health;
mod naming;
mod retention;
mod roles;

use std::any::Any;
use std::collections::{BTreeMap, BTreeSet};
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};

use parking_lot::{Mutex, RwLock};

pub use self::health::Health;
pub use self::naming::{NameChange, UnlistedTable};
pub use self::retention::Retention;
use crate::catalog::{
    CACHE_MARKER_FILE, CATALOG_FILE, Catalog, DAMAGED_FOLDER, DEFAULT_DATABASE, LAST_BACKUP_FILE, SYSTEM_DATABASE,
    TABLES_FOLDER,
};
use crate::disk::{DROP_RESERVE_FILE, Disk, FLUSH_RESERVE_FILE};
use crate::error::WriteFailure;
use crate::limits::{DEFAULT_UNFLUSHED_BYTES, MAX_DATABASES};
use crate::platform::LOCK_FILE;
use crate::table::{Replica, TableContext, UnflushedBudget};
use crate::table_name::{TableId, TableName};
use crate::{Error, Platform, Result, Table, TableSchema};

/// A data folder that is locked for this process, or the tables of a store.
pub struct Engine {
    /// On a store, it only reads.
    platform: Platform,
    folder: PathBuf,
    scratch: PathBuf,
    state: RwLock<State>,
    /// Held for the whole of a change, so that readers wait only for the moment that it is published.
    /// It keeps the error of a change that may or may not be on the disk, after which there can be no other.
    changing: Mutex<Option<Error>>,
    retention: Mutex<Retention>,
    pub(crate) disk: Arc<Disk>,
    pub(crate) budget: Arc<UnflushedBudget>,
    is_writer: AtomicBool,
    term: AtomicU64,
    catalog_changes: AtomicU64,
    replicas: Mutex<BTreeMap<TableId, Replica>>,
    _lock: Box<dyn Any + Send + Sync>,
}

struct State {
    /// What its tables are written through.
    platform: Platform,
    catalog: Catalog,
    /// A table that failed to open keeps its error, and the others keep working.
    tables: BTreeMap<TableId, Result<Arc<Table>>>,
}

impl State {
    fn name_tables(&self) {
        for (name, id) in self.catalog.tables() {
            self.tables.get(&id).into_iter().flatten().for_each(|table| table.name.set(name.clone()));
        }
    }
}

impl Engine {
    /// Opens the folder, making it if need be, and recovers from whatever ended its last use.
    pub fn open(folder: &Path) -> Result<Arc<Self>> {
        Self::open_on(Platform::real(), folder)
    }

    /// A local folder in which to keep files that have no name.
    pub fn scratch_folder(&self) -> &Path {
        &self.scratch
    }

    /// Whether its tables are in an object store.
    pub fn is_remote(&self) -> bool {
        self.platform.is_remote()
    }

    /// Whether this is a data folder already, or the cache of a store.
    pub fn exists(folder: &Path) -> bool {
        [CATALOG_FILE, CACHE_MARKER_FILE].iter().any(|name| folder.join(name).exists())
    }

    /// As [`Self::open`], with another disk and clock.
    pub fn open_on(platform: Platform, folder: &Path) -> Result<Arc<Self>> {
        Self::open_with_budget(platform, folder, DEFAULT_UNFLUSHED_BYTES)
    }

    /// As [`Self::open_on`], with so much memory for the unflushed rows of all tables.
    pub fn open_with_budget(platform: Platform, folder: &Path, unflushed_bytes: usize) -> Result<Arc<Self>> {
        Catalog::refuse_cache(&platform, folder)?;
        platform.create_folder(&folder.join(TABLES_FOLDER))?;
        let lock = platform.lock(folder)?;
        let catalog = Catalog::load_or_create(&platform, folder)?;
        let ours = [
            LOCK_FILE,
            CATALOG_FILE,
            DROP_RESERVE_FILE,
            FLUSH_RESERVE_FILE,
            TABLES_FOLDER,
            DAMAGED_FOLDER,
            LAST_BACKUP_FILE,
        ];
        platform.make_private(folder, |name| ours.contains(&name))?;

        let mut engine = Self::without_tables(platform, folder, catalog.clone(), unflushed_bytes, lock);
        Catalog::upgrade(&engine.platform, folder, &engine.disk)?;
        *engine.state.get_mut() = engine.open_state(engine.platform.clone(), catalog)?;
        engine.disk.flush_reserve.fit();
        Ok(Arc::new(engine))
    }

    fn without_tables(
        platform: Platform,
        folder: &Path,
        catalog: Catalog,
        unflushed_bytes: usize,
        lock: Box<dyn Any + Send + Sync>,
    ) -> Self {
        Self {
            state: RwLock::new(State { platform: platform.clone(), catalog, tables: BTreeMap::new() }),
            changing: Mutex::default(),
            retention: Mutex::default(),
            disk: Disk::new(&platform, folder),
            budget: UnflushedBudget::new(unflushed_bytes, platform.clock.clone()),
            platform,
            folder: folder.to_owned(),
            scratch: folder.to_owned(),
            is_writer: AtomicBool::new(true),
            term: AtomicU64::new(0),
            catalog_changes: AtomicU64::new(0),
            replicas: Mutex::default(),
            _lock: lock,
        }
    }

    fn open_state(&self, platform: Platform, mut catalog: Catalog) -> Result<State> {
        let mut tables = BTreeMap::new();
        for (name, id) in catalog.tables() {
            let opened = Table::open(self.context(&platform, id, name.clone()));
            if let Err(error) = &opened {
                tracing::error!(table = %name, "A table cannot be used. {error}");
            }
            tables.insert(id, opened);
            // If no table can be flushed, as on a disk that is full, their rows must still be readable.
            self.budget.make_room();
        }
        // What a crash left of a CREATE or a DROP.
        let found = platform.list(&self.folder.join(TABLES_FOLDER))?;
        let leftovers =
            found.iter().filter_map(|name| name.parse().ok().map(TableId)).filter(|id| !tables.contains_key(id));
        leftovers.for_each(|id| platform.discard(&id.folder(&self.folder)));
        // In a backup, a table may know of one that was made just too late to be in it. No other may get that id.
        let highest = tables.values().flatten().filter_map(|table| table.find_peers(&tables)).max();
        catalog.next_table = catalog.next_table.max(highest.map_or(0, |id| id.0.saturating_add(1)));
        tables.values().flatten().for_each(|table| table.deliver());
        Ok(State { platform, catalog, tables })
    }

    fn context(&self, platform: &Platform, id: TableId, name: TableName) -> TableContext {
        let (platform, disk, budget) = (platform.clone(), self.disk.clone(), self.budget.clone());
        TableContext { platform, disk, budget, folder: id.folder(&self.folder), id, name }
    }

    /// What the tables are written through just now.
    fn writing_platform(&self) -> Platform {
        self.state.read().platform.clone()
    }

    /// The memory that all tables' unflushed rows take.
    pub fn unflushed_bytes(&self) -> usize {
        self.budget.bytes()
    }

    /// What [`Self::set_retention`] last set.
    pub fn retention(&self) -> Retention {
        *self.retention.lock()
    }

    /// It holds until the engine is dropped, and is not stored.
    pub fn set_retention(&self, retention: Retention) {
        *self.retention.lock() = retention;
    }

    /// The names of all but [`SYSTEM_DATABASE`], sorted.
    pub fn databases(&self) -> Vec<String> {
        self.state.read().catalog.listed().map(|(name, _)| name.clone()).collect()
    }

    /// Every (database, table), sorted. [`Self::table`] may still fail for one whose files are damaged.
    pub fn table_names(&self) -> Vec<(String, String)> {
        let state = self.state.read();
        let names = state.catalog.tables().map(|(name, _)| (name.database, name.table));
        names.filter(|(database, _)| database != SYSTEM_DATABASE).collect()
    }

    /// Whether the name is taken, even by a table that cannot be opened.
    pub fn has_table(&self, TableName { database, table }: &TableName) -> bool {
        self.state.read().catalog.databases.get(database).is_some_and(|tables| tables.contains_key(table))
    }

    /// Fails if there is no such table, or with the error that kept it from opening.
    pub fn table(&self, database: &str, name: &str) -> Result<Arc<Table>> {
        let state = self.state.read();
        let tables = state.catalog.databases.get(database).ok_or_else(|| Error::UnknownDatabase(database.into()))?;
        let table = tables.get(name).and_then(|id| state.tables.get(id));
        table.ok_or_else(|| Error::UnknownTable { database: database.into(), table: name.into() })?.clone()
    }

    /// Rises after each change to what [`Self::table`] gives.
    pub fn catalog_changes(&self) -> u64 {
        self.catalog_changes.load(SeqCst)
    }

    /// None, unless it is the writer.
    pub(crate) fn written_tables(&self) -> Vec<Arc<Table>> {
        if self.is_writer() { self.open_tables() } else { Vec::new() }
    }

    /// All that could be opened.
    pub fn open_tables(&self) -> Vec<Arc<Table>> {
        self.state.read().tables.values().flatten().cloned().collect()
    }

    fn unopened_tables(&self) -> usize {
        self.state.read().tables.values().filter(|table| table.is_err()).count()
    }

    /// Durable once it returns. Fails if the name is taken.
    pub fn create_database(&self, name: &str) -> Result<()> {
        self.change(|catalog| match catalog.databases.insert(name.to_owned(), BTreeMap::new()) {
            Some(_) => Err(Error::DatabaseExists(name.to_owned())),
            None if catalog.listed().count() > MAX_DATABASES => {
                Err(Error::Limit(format!("There may be at most {MAX_DATABASES} databases")))
            }
            None => Ok(None),
        })
    }

    /// Drops its tables too.
    pub fn drop_database(&self, name: &str) -> Result<()> {
        if name == DEFAULT_DATABASE {
            return Err(Error::Invalid(format!("The database `{name}` cannot be dropped")));
        }
        self.change(|catalog| catalog.databases.remove(name).map(|_| None).ok_or(Error::UnknownDatabase(name.into())))
    }

    /// Makes an empty table, durably. Fails if the name is taken or the schema is not valid.
    pub fn create_table(&self, database: &str, name: &str, schema: TableSchema) -> Result<Arc<Table>> {
        schema.validate()?;
        self.change(|catalog| {
            let id = TableId(catalog.next_table);
            catalog.next_table += 1;
            let name = TableName::new(database, name);
            if database == SYSTEM_DATABASE {
                catalog.databases.entry(database.to_owned()).or_default();
            }
            catalog.add(&name, id)?;
            let platform = self.writing_platform();
            let table = Table::create(self.context(&platform, id, name), schema)?;
            platform.sync(&self.folder.join(TABLES_FOLDER))?;
            Ok(Some((id, table)))
        })
        .inspect_err(|error| self.disk.note_failure(error))?;
        self.table(database, name)
    }

    /// Removes the table's files. Snapshots of it stay readable, and its writers fail. It works on a full disk.
    pub fn drop_table(&self, database: &str, name: &str) -> Result<()> {
        self.change(|catalog| match catalog.tables_of(database)?.remove(name) {
            Some(_) => Ok(None),
            None => Err(Error::UnknownTable { database: database.into(), table: name.into() }),
        })
    }

    /// Stores the edited catalog, adds the table that `edit` made, and removes those that it no longer names.
    fn change(&self, edit: impl FnOnce(&mut Catalog) -> Result<Option<(TableId, Arc<Table>)>>) -> Result<()> {
        let mut in_doubt = self.changing.lock();
        in_doubt.clone().map_or(Ok(()), Err)?;
        let platform = self.writing_platform();
        let mut catalog = self.state.read().catalog.clone();
        let created = edit(&mut catalog)?;
        let named: BTreeSet<_> = catalog.databases.values().flat_map(BTreeMap::values).collect();
        let store = || catalog.store(&platform, &self.folder);
        let stored = if created.is_none() { self.disk.drop_reserve.spend_on(store) } else { store() };
        if let Err(WriteFailure::InDoubt(error)) = &stored {
            // A restart may find these dropped, so they must acknowledge no more rows.
            let state = self.state.read();
            let dropped = state.tables.iter().filter(|(id, _)| !named.contains(id)).flat_map(|(_, table)| table);
            dropped.for_each(|table| drop(table.fail(error.clone())));
            *in_doubt = Some(error.clone());
        }
        stored.map_err(WriteFailure::into_error)?;

        let mut state = self.state.write();
        state.tables.extend(created.map(|(id, table)| (id, Ok(table))));
        let dropped: Vec<_> = state.tables.extract_if(.., |id, _| !named.contains(id)).collect();
        state.catalog = catalog;
        state.name_tables();
        self.catalog_changes.fetch_add(1, SeqCst);
        drop(state);
        for (id, table) in dropped {
            table.iter().for_each(|table| table.retire());
            platform.discard(&id.folder(&self.folder));
        }
        Ok(())
    }

    /// The background's step on a store: commits what has been appended to all tables, with one request.
    pub fn commit_together(&self) -> Result<()> {
        let platform = self.writing_platform();
        Table::commit_together(&self.written_tables(), || platform.sync(&self.folder))
    }

    /// Turns every table's rows in memory into parts: the last step of a clean shutdown.
    pub fn flush(&self) -> Result<()> {
        // A parcel that was delivered later would be in a log again. A flush reports what makes a commit fail.
        self.written_tables().iter().for_each(|table| _ = table.commit_all());
        let outcomes: Vec<_> = self.written_tables().iter().map(|table| table.flush()).collect();
        outcomes.into_iter().collect()
    }
}
