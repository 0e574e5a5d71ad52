//! From a data folder to an empty store.

use super::take::files_of;
use crate::catalog::{CATALOG_FILE, LAST_BACKUP_FILE, TABLES_FOLDER};
use crate::disk::{DROP_RESERVE_FILE, FLUSH_RESERVE_FILE};
use crate::error::WriteFailure;
use crate::image::FolderImage;
use crate::table::MANIFEST_FILE;
use crate::{DataFolder, Error, Result};

impl DataFolder {
    /// Whether it has a table, or a database of a user's making.
    pub fn has_tables(&self) -> Result<bool> {
        let names = self.platform.list(&self.path)?;
        let has = |wanted| names.iter().any(|name| name == wanted);
        // Tables that have lost their catalog are still someone's rows.
        if !has(CATALOG_FILE) {
            return Ok(has(TABLES_FOLDER) && !self.platform.list(&self.path.join(TABLES_FOLDER))?.is_empty());
        }
        let catalog = FolderImage::catalog_of(self)?;
        Ok(catalog.listed().count() > 1 || catalog.tables().next().is_some())
    }

    /// Verifies and copies every table. The store commits only at the end, so it gets all of them or none.
    /// `before_commit` is the last step before that.
    pub fn copy_to_store(
        &self,
        Self { platform, path }: &Self,
        before_commit: impl FnOnce() -> Result<()>,
    ) -> Result<()> {
        let FolderImage { catalog, tables, .. } = FolderImage::take(&self.platform, &self.path)?;
        for (_, id, image) in tables {
            let (mut image, folder) = (image?, id.folder(path));
            platform.create_folder(&folder)?;
            platform.write(&folder.join(MANIFEST_FILE), &std::mem::take(&mut image.manifest_file))?;
            files_of(image)?
                .1
                .iter()
                .try_for_each(|(file, content)| content.write_to(platform, &file.path(&folder)))?;
        }
        before_commit()?;
        catalog.store(platform, path).map_err(WriteFailure::into_error)
    }

    /// Removes its catalog and tables. Any files that a check has set aside stay.
    pub fn remove_tables(&self) -> Result<()> {
        for name in [CATALOG_FILE, TABLES_FOLDER, DROP_RESERVE_FILE, FLUSH_RESERVE_FILE, LAST_BACKUP_FILE] {
            let path = self.path.join(name);
            match self.platform.files.remove(&path).map_err(Error::io("remove", &path)) {
                Err(error) if error.is_missing_file() => {}
                removed => removed?,
            }
        }
        self.platform.sync(&self.path)
    }
}
