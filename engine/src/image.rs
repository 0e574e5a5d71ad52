//! A data folder as another process can read it, whether or not a server is using it.

use std::collections::BTreeMap;
use std::path::Path;

use crate::catalog::{CATALOG_FILE, Catalog, TableId};
use crate::table::{TableImage, TableName};
use crate::{DataFolder, Error, Platform, Result};

pub(crate) struct FolderImage {
    pub(crate) catalog_file: Vec<u8>,
    pub(crate) catalog: Catalog,
    /// Those of the catalog, each as it was at some moment while the image was taken.
    pub(crate) tables: Vec<(TableName, TableId, Result<TableImage>)>,
}

impl FolderImage {
    pub(crate) fn catalog_of(DataFolder { platform, path }: &DataFolder) -> Result<Catalog> {
        let path = path.join(CATALOG_FILE);
        Catalog::parse(&platform.read(&path)?, &path)
    }

    pub(crate) fn take(platform: &Platform, folder: &Path) -> Result<Self> {
        let path = folder.join(CATALOG_FILE);
        let mut catalog_file = platform.read(&path).map_err(|error| match error.is_missing_file() {
            true => {
                Error::Invalid(format!("{} is not a data folder: it has no file `{CATALOG_FILE}`", folder.display()))
            }
            false => error,
        })?;
        let mut taken = BTreeMap::new();
        loop {
            let catalog = Catalog::parse(&catalog_file, &path)?;
            let take = |id: TableId| TableImage::take(platform, &id.folder(folder));
            let tables = catalog.tables().map(|(name, id)| (name, id, taken.remove(&id).unwrap_or_else(|| take(id))));
            let tables: Vec<_> = tables.collect();
            // A table that was dropped meanwhile has lost files, and that is no damage.
            let latest = platform.read(&path)?;
            let named: Vec<_> = Catalog::parse(&latest, &path)?.tables().map(|(_, id)| id).collect();
            if tables.iter().all(|(_, id, _)| named.contains(id)) {
                return Ok(Self { catalog_file, catalog, tables });
            }
            catalog_file = latest;
            taken = tables.into_iter().map(|(_, id, image)| (id, image)).collect();
        }
    }
}
