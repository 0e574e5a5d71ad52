//! From a backup to a new data folder.

use super::{Backup, Backups, Listing};
use crate::catalog::TABLES_FOLDER;
use crate::error::WriteFailure;
use crate::platform::{LOCK_FILE, LOST_AND_FOUND};
use crate::table::MANIFEST_FILE;
use crate::{DataFolder, Error, Result};

impl Backups {
    /// Verifies and copies a backup, by default the newest, into a folder that is missing or empty.
    pub fn restore(&self, number: Option<u64>, data: &DataFolder) -> Result<Backup> {
        let (DataFolder { platform, path: data_folder }, numbers) = (data, self.existing()?);
        let Some(&number) = numbers.iter().rev().find(|&&found| number.is_none_or(|wanted| wanted == found)) else {
            return Err(Error::Invalid(format!("{} holds only the backups {numbers:?}", self.folder.display())));
        };
        let listing = self.listing(number)?;
        platform.create_folder(data_folder)?;
        let require_empty = || {
            if platform.list(data_folder)?.iter().all(|name| [LOCK_FILE, LOST_AND_FOUND].contains(&name.as_str())) {
                return Ok(());
            }
            Err(Error::Invalid(format!("{} is not empty. Restore to a new folder", data_folder.display())))
        };
        // Both before the lock, which leaves a file, and under it.
        let _lock = require_empty().and_then(|()| platform.lock(data_folder))?;
        require_empty()?;
        platform.make_private(data_folder, |name| name == LOCK_FILE)?;

        self.copy_tables(&listing, data).inspect_err(|_| platform.discard(&data_folder.join(TABLES_FOLDER)))?;
        // Last: a server refuses tables that have no catalog, so it never serves half a restore.
        listing.catalog.store(platform, data_folder).map_err(WriteFailure::into_error)?;
        Ok(listing.describe(number))
    }

    fn copy_tables(&self, listing: &Listing, DataFolder { platform, path: data_folder }: &DataFolder) -> Result<()> {
        let tables_folder = data_folder.join(TABLES_FOLDER);
        platform.create_folder(&tables_folder)?;
        for table in &listing.tables {
            let folder = table.id.folder(data_folder);
            platform.create_folder(&folder)?;
            for kept in &table.files {
                kept.open(&self.platform, &self.files_folder())?.write_to(platform, &kept.file.path(&folder))?;
            }
            platform.write(&folder.join(MANIFEST_FILE), &table.manifest_file)?;
            platform.sync(&folder)?;
        }
        platform.sync(&tables_folder)?;
        platform.sync_parents(&tables_folder)
    }
}
