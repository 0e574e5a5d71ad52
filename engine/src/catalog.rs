//! The catalog: a data folder's databases, and which of their tables lives in which subfolder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use grainlog_index::Damage;

use crate::disk::Disk;
use crate::error::WriteFailure;
use crate::stored::{self, FORMAT_VERSION, v2};
use crate::table_name::{TableId, TableName};
use crate::{Error, Platform, Result};

/// Every data folder has this database, and it cannot be dropped.
pub const DEFAULT_DATABASE: &str = "default";
/// It holds the tables that a server keeps for itself. They are not listed, and count against no limit.
pub const SYSTEM_DATABASE: &str = "system";

/// A folder with this file is the cache of a store, and no data folder. Its first line is the store's URL.
pub const CACHE_MARKER_FILE: &str = "store";
/// `grainlog backup` leaves its time under this name, beside the tables that it has read.
pub const LAST_BACKUP_FILE: &str = "last-backup";

pub(crate) const CATALOG_FILE: &str = "catalog";
pub(crate) const TABLES_FOLDER: &str = "tables";
pub(crate) const DAMAGED_FOLDER: &str = "damaged";

#[derive(Clone)]
pub(crate) struct Catalog {
    pub(crate) databases: BTreeMap<String, BTreeMap<String, TableId>>,
    pub(crate) next_table: u64,
}

impl TableId {
    pub(crate) fn folder(self, data_folder: &Path) -> PathBuf {
        data_folder.join(TABLES_FOLDER).join(self.0.to_string())
    }
}

impl Catalog {
    /// With only the default database.
    pub(crate) fn new() -> Self {
        Self { databases: [(DEFAULT_DATABASE.to_owned(), BTreeMap::new())].into(), next_table: 1 }
    }

    /// Refuses the cache of a store, which would look like a folder with no tables.
    pub(crate) fn refuse_cache(platform: &Platform, folder: &Path) -> Result<()> {
        let names = platform.files.list(folder).unwrap_or_default();
        if !names.iter().any(|name| name == CACHE_MARKER_FILE) {
            return Ok(());
        }
        let marker = platform.read(&folder.join(CACHE_MARKER_FILE))?;
        let (folder, marker) = (folder.display(), String::from_utf8_lossy(&marker));
        let url = marker.lines().next().unwrap_or_default();
        Err(Error::Invalid(format!("{folder} is the cache of the store {url}. Serve it with --store {url}")))
    }

    pub(crate) fn load_or_create(platform: &Platform, folder: &Path) -> Result<Self> {
        let path = folder.join(CATALOG_FILE);
        if platform.list(folder)?.iter().any(|name| name == CATALOG_FILE) {
            // The last process may have died before it synced a rename that this one is about to rely on.
            platform.sync(folder)?;
            return stored::load::<v2::Catalog>(platform, &path).map(Self::from);
        }
        // A new catalog would name none of these, and they would be removed as leftovers.
        if !platform.list(&folder.join(TABLES_FOLDER))?.is_empty() {
            return Err(Error::damaged(&path)(Damage("it is missing, though there are tables")));
        }
        let catalog = Self::new();
        // First, as no later start does this once there is a catalog.
        platform.sync_parents(folder)?;
        catalog.store(platform, folder).map_err(WriteFailure::into_error)?;
        Ok(catalog)
    }

    pub(crate) fn parse(file: &[u8], path: &Path) -> Result<Self> {
        stored::parse::<v2::Catalog>(file, path).map(|(_, form)| Self::from(form))
    }

    pub(crate) fn store(&self, platform: &Platform, folder: &Path) -> Result<(), WriteFailure> {
        stored::store(platform, folder, CATALOG_FILE, &v2::Catalog::from(self))
    }

    /// Comes before any other write to a folder. An older release then refuses the whole folder, where it might
    /// otherwise take a newer log for a torn one.
    pub(crate) fn upgrade(platform: &Platform, folder: &Path, disk: &Disk) -> Result<()> {
        let path = folder.join(CATALOG_FILE);
        let file = platform.read(&path)?;
        if stored::sound_copy(&file, &path)?.0 == FORMAT_VERSION {
            return Ok(());
        }
        let catalog = Self::parse(&file, &path)?;
        let store = || disk.drop_reserve.spend_on(|| catalog.store(platform, folder));
        disk.flush_reserve.lend_to(|| store().map_err(WriteFailure::into_error))
    }

    pub(crate) fn tables(&self) -> impl Iterator<Item = (TableName, TableId)> {
        self.databases.iter().flat_map(|(database, tables)| {
            tables.iter().map(|(table, &id)| (TableName { database: database.clone(), table: table.clone() }, id))
        })
    }

    /// The databases of users, with their tables.
    pub(crate) fn listed(&self) -> impl Iterator<Item = (&String, &BTreeMap<String, TableId>)> {
        self.databases.iter().filter(|(name, _)| *name != SYSTEM_DATABASE)
    }

    pub(crate) fn tables_of(&mut self, database: &str) -> Result<&mut BTreeMap<String, TableId>> {
        self.databases.get_mut(database).ok_or_else(|| Error::UnknownDatabase(database.to_owned()))
    }
}

impl From<&Catalog> for v2::Catalog {
    fn from(catalog: &Catalog) -> Self {
        let ids = |tables: &BTreeMap<String, TableId>| tables.iter().map(|(name, id)| (name.clone(), id.0)).collect();
        let databases = catalog.databases.iter().map(|(name, tables)| (name.clone(), ids(tables))).collect();
        Self { databases, next_table: catalog.next_table }
    }
}

impl From<v2::Catalog> for Catalog {
    fn from(stored: v2::Catalog) -> Self {
        let ids = |tables: BTreeMap<String, u64>| tables.into_iter().map(|(name, id)| (name, TableId(id))).collect();
        let databases = stored.databases.into_iter().map(|(name, tables)| (name, ids(tables))).collect();
        Self { databases, next_table: stored.next_table }
    }
}
