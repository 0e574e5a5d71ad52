//! The catalog: a data folder's databases, and which of their tables lives in which subfolder.

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use grainlog_index::Damage;

use crate::error::WriteFailure;
use crate::stored::{self, Stored, v1};
use crate::table::TableName;
use crate::{Error, Platform, Result};

/// Every data folder has this database, and it cannot be dropped.
pub const DEFAULT_DATABASE: &str = "default";
/// It holds the tables that a server keeps for itself. They are not listed, and count against no limit.
pub const SYSTEM_DATABASE: &str = "system";

pub(crate) const CATALOG_FILE: &str = "catalog";
pub(crate) const TABLES_FOLDER: &str = "tables";
pub(crate) const DAMAGED_FOLDER: &str = "damaged";

/// Files are named by id, so a table's name may hold any character.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TableId(pub(crate) u64);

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
    pub(crate) fn load_or_create(platform: &Platform, folder: &Path) -> Result<Self> {
        let path = folder.join(CATALOG_FILE);
        if platform.list(folder)?.iter().any(|name| name == CATALOG_FILE) {
            // The last process may have died before it synced a rename that this one is about to rely on.
            platform.sync(folder)?;
            return stored::load(platform, &path);
        }
        // A new catalog would name none of these, and they would be removed as leftovers.
        if !platform.list(&folder.join(TABLES_FOLDER))?.is_empty() {
            return Err(Error::damaged(&path)(Damage("it is missing, though there are tables")));
        }
        let catalog = Self { databases: [(DEFAULT_DATABASE.to_owned(), BTreeMap::new())].into(), next_table: 1 };
        // First, as no later start does this once there is a catalog.
        platform.sync_parents(folder)?;
        stored::store(platform, folder, CATALOG_FILE, &catalog).map_err(WriteFailure::into_error)?;
        Ok(catalog)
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

impl Stored for Catalog {
    type V1 = v1::Catalog;

    fn to_v1(&self) -> Self::V1 {
        let ids = |tables: &BTreeMap<String, TableId>| tables.iter().map(|(name, id)| (name.clone(), id.0)).collect();
        let databases = self.databases.iter().map(|(name, tables)| (name.clone(), ids(tables))).collect();
        v1::Catalog { databases, next_table: self.next_table }
    }

    fn from_v1(stored: Self::V1) -> Result<Self, Damage> {
        let ids = |tables: BTreeMap<String, u64>| tables.into_iter().map(|(name, id)| (name, TableId(id))).collect();
        let databases = stored.databases.into_iter().map(|(name, tables)| (name, ids(tables))).collect();
        Ok(Self { databases, next_table: stored.next_table })
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn version_1_keeps_its_bytes() {
        crate::stored::fixture::assert_written_as_in_v1::<super::Catalog>(&["data/catalog"]);
    }
}
