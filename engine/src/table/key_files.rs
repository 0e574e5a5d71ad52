//! The files that hold a table's keys. Each is written once, and counts only while the manifest names it.
//!
//! A new file has the keys that are new or have changed. It also takes in the latest files that are not much larger,
//! so a table has few files, and a key is seldom written again.

use std::path::Path;
use std::sync::Arc;

use foldhash::{HashMap, HashSet};
use grainlog_index::{ColumnId, Damage};

use super::files::TableFile;
use crate::schema::{keys_from_stored, keys_to_stored};
use crate::stored::{self, v2};
use crate::{ColumnSchema, Error, Platform, Result, TableSchema};

#[derive(Clone, Default)]
pub(super) struct KeyFiles {
    /// Oldest first.
    files: Vec<KeyFile>,
    last_number: u64,
}

#[derive(Clone)]
struct KeyFile {
    number: u64,
    ids: Arc<[ColumnId]>,
}

impl KeyFiles {
    /// Returns their keys too, in the table's order.
    pub(super) fn read(
        listing: v2::KeyFiles,
        folder: &Path,
        mut read: impl FnMut(TableFile) -> Result<Vec<u8>>,
    ) -> Result<(Self, Vec<ColumnSchema>)> {
        let (mut files, mut all, mut positions) = (Vec::new(), Vec::new(), HashMap::default());
        for v2::ListedKeyFile { number, keys: count } in listing.files {
            let path = TableFile::Keys(number).path(folder);
            let (_, keys) = stored::parse(&read(TableFile::Keys(number))?, &path)?;
            let keys = keys_from_stored(keys).map_err(Error::damaged(&path))?;
            if keys.len() != count as usize {
                return Err(Error::damaged(&path)(Damage("it does not have the keys that the manifest says")));
            }
            files.push(KeyFile { number, ids: keys.iter().map(|key| key.id).collect() });
            for key in keys {
                match *positions.entry(key.id).or_insert(all.len()) {
                    position if position < all.len() => all[position] = key,
                    _ => all.push(key),
                }
            }
        }
        Ok((Self { files, last_number: listing.last_number }, all))
    }

    pub(super) fn to_stored(&self) -> v2::KeyFiles {
        let files =
            self.files.iter().map(|file| v2::ListedKeyFile { number: file.number, keys: file.ids.len() as u32 });
        v2::KeyFiles { files: files.collect(), last_number: self.last_number }
    }

    pub(super) fn lists(&self, number: u64) -> bool {
        self.files.iter().any(|file| file.number == number)
    }

    /// Names no file any more, and still gives no number twice.
    pub(super) fn forget(&mut self) {
        self.files.clear();
    }

    /// These files have the keys of `stored`. Returns files that have those of `current`, and are durable.
    pub(super) fn update(
        &self,
        stored: &TableSchema,
        current: &TableSchema,
        platform: &Platform,
        folder: &Path,
    ) -> Result<Self> {
        // The keys of format version 1 are in no file yet.
        if self.files.is_empty() {
            return self.followed_by(0, current.keys().collect(), platform, folder);
        }
        if std::ptr::eq(stored, current) {
            return Ok(self.clone());
        }
        let (mut keys, mut changed) = (current.keys(), HashSet::default());
        for old in stored.keys() {
            match keys.next() {
                Some(new) if new.id == old.id => changed.extend((new != old).then_some(new.id)),
                // A key was dropped, moved or declared.
                _ => return self.followed_by(0, current.keys().collect(), platform, folder),
            }
        }
        changed.extend(keys.map(|key| key.id));
        let write = |kept: usize| {
            let mut ids = changed.clone();
            ids.extend(self.files[kept..].iter().flat_map(|file| file.ids.iter()));
            self.followed_by(kept, current.keys().filter(|key| ids.contains(&key.id)).collect(), platform, folder)
        };
        let (mut kept, mut count) = (self.files.len(), changed.len());
        while let Some(last) = self.files[..kept].last().filter(|last| last.ids.len() <= 2 * count) {
            (kept, count) = (kept - 1, count + last.ids.len());
        }
        match write(kept) {
            // Room was kept only for the new keys.
            Err(error) if error.is_disk_full() && kept < self.files.len() => write(self.files.len()),
            written => written,
        }
    }

    /// The first `kept` files, and then a new one with these keys, if there are any.
    fn followed_by(&self, kept: usize, keys: Vec<&ColumnSchema>, platform: &Platform, folder: &Path) -> Result<Self> {
        let mut updated = Self { files: self.files[..kept].to_vec(), last_number: self.last_number };
        if !keys.is_empty() {
            updated.last_number += 1;
            updated.files.push(KeyFile { number: updated.last_number, ids: keys.iter().map(|key| key.id).collect() });
            let path = TableFile::Keys(updated.last_number).path(folder);
            // A manifest must never outlast the name of a file that it lists.
            let written = stored::write(platform, &path, &keys_to_stored(keys)).and_then(|()| platform.sync(folder));
            written.inspect_err(|_| platform.discard(&path))?;
        }
        Ok(updated)
    }

    pub(super) fn discard_all_but(&self, kept: &Self, platform: &Platform, folder: &Path) {
        let outdated = self.files.iter().filter(|file| !kept.lists(file.number));
        outdated.for_each(|file| platform.discard(&TableFile::Keys(file.number).path(folder)));
    }
}
