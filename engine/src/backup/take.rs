//! From a data folder to a new backup.

use std::collections::BTreeSet;

use super::file::{BackedUpFile, Content};
use super::{BackedUpTable, Backup, Backups, EXTENSION, FILES_FOLDER, Listing, name_of};
use crate::error::WriteFailure;
use crate::image::FolderImage;
use crate::platform::{LOCK_FILE, LOST_AND_FOUND};
use crate::stored::{self, v2};
use crate::table::{TableFile, TableImage};
use crate::{DataFolder, Error, Result};

/// A file has this name until it is whole.
const DRAFT_FILE: &str = "draft";

impl Backups {
    /// Backs up a data folder, which a server may be using. Every row that was acknowledged before the call, and not
    /// deleted since, is in the backup. A damaged file fails it.
    pub fn take(&self, data: &DataFolder) -> Result<Backup> {
        let platform = &self.platform;
        let taken_at = platform.clock.since_epoch().as_secs();
        let FolderImage { catalog, tables, .. } = FolderImage::take(&data.platform, &data.path)?;
        self.require_own_folder()?;
        let _lock = platform.lock(&self.folder)?;
        platform.create_folder(&self.files_folder())?;
        platform.make_private(&self.folder, |name| {
            [LOCK_FILE, FILES_FOLDER].contains(&name) || name.ends_with(EXTENSION)
        })?;

        let mut held: BTreeSet<_> = platform.list(&self.files_folder())?.into_iter().collect();
        let mut listing = Listing { taken_at, copied_bytes: 0, catalog, tables: Vec::new() };
        for (_, id, image) in tables {
            let mut image = image?;
            let manifest_file = std::mem::take(&mut image.manifest_file);
            let (rows, files) = files_of(image)?;
            let mut table = BackedUpTable { id, rows, manifest_file, files: Vec::new() };
            for (file, content) in files {
                let kept = BackedUpFile::new(file, &content)?;
                if held.insert(kept.name()) {
                    self.copy_in(&content, &kept.name())?;
                    listing.copied_bytes += kept.len;
                }
                table.files.push(kept);
            }
            listing.tables.push(table);
        }
        platform.sync(&self.files_folder())?;
        platform.sync_parents(&self.files_folder())?;
        let number = self.numbers()?.last().map_or(1, |last| last + 1);
        stored::store(platform, &self.folder, &name_of(number), &v2::Backup::from(&listing))
            .map_err(WriteFailure::into_error)?;
        Ok(listing.describe(number))
    }

    /// Makes the folder, and refuses one that has another use.
    fn require_own_folder(&self) -> Result<()> {
        self.platform.create_folder(&self.folder)?;
        let names = self.platform.list(&self.folder)?;
        // What a first backup that did not finish may have left.
        let is_leftover = |name: &String| [LOCK_FILE, LOST_AND_FOUND, FILES_FOLDER, "1.new"].contains(&name.as_str());
        if self.numbers()?.is_empty() && !names.iter().all(is_leftover) {
            let folder = self.folder.display();
            return Err(Error::Invalid(format!("{folder} holds other files. Backups need a folder of their own")));
        }
        Ok(())
    }

    fn copy_in(&self, content: &Content, name: &str) -> Result<()> {
        let (draft, path) = (self.files_folder().join(DRAFT_FILE), self.files_folder().join(name));
        content.write_to(&self.platform, &draft).inspect_err(|_| self.platform.discard(&draft))?;
        self.platform.files.rename(&draft, &path).map_err(Error::io("rename", &draft))
    }
}

/// The table's rows and its files, without any record that was still being written.
pub(super) fn files_of(image: TableImage) -> Result<(u64, Vec<(TableFile, Content)>)> {
    let (replay, sound_lengths) = image.replay()?;
    replay.check()?;
    let rows = image.rows_with(&replay);
    let parts =
        image.parts.into_iter().map(|(listed, part)| Ok((TableFile::Part(listed.id), Content::Part(part?.into()))));
    let log = image.log.into_iter().zip(sound_lengths).map(|((number, mut bytes), sound_len)| {
        bytes.truncate(sound_len);
        Ok((TableFile::Wal(number), Content::Bytes(bytes)))
    });
    let keys = image.key_files.into_iter().map(|(file, bytes)| Ok((file, Content::Bytes(bytes))));
    Ok((rows, keys.chain(parts).chain(log).collect::<Result<_>>()?))
}
