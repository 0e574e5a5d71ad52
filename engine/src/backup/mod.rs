//! Numbered backups of a data folder, which share the files that they have in common.
//!
//! ```text
//! lock
//! <number>.backup    its listing: the catalog, and for each table its manifest and which files it has
//! files/<hash>       a part, a file of keys or a file of the log, named by its content
//! ```
//!
//! A backup exists once its listing does, which is written last.

mod file;
mod move_up;
mod restore;
mod take;

use std::collections::BTreeSet;
use std::path::PathBuf;

use self::file::BackedUpFile;
use crate::catalog::Catalog;
use crate::stored::{self, v2};
use crate::table_name::TableId;
use crate::{DataFolder, Error, Platform, Result};

const FILES_FOLDER: &str = "files";
const EXTENSION: &str = ".backup";

/// A folder of backups.
pub struct Backups {
    platform: Platform,
    folder: PathBuf,
}

/// What one backup holds, in figures.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Backup {
    /// Backups count up from 1 within their folder.
    pub number: u64,
    /// In seconds since 1970.
    pub taken_at: u64,
    /// How many tables it has, without the server's own.
    pub tables: usize,
    /// The rows of those.
    pub rows: u64,
    /// The size of all its files, shared ones included.
    pub bytes: u64,
    /// The bytes of the files that no earlier backup had.
    pub copied_bytes: u64,
}

/// What one backup holds.
struct Listing {
    taken_at: u64,
    copied_bytes: u64,
    catalog: Catalog,
    tables: Vec<BackedUpTable>,
}

struct BackedUpTable {
    id: TableId,
    rows: u64,
    manifest_file: Vec<u8>,
    files: Vec<BackedUpFile>,
}

impl Listing {
    fn files(&self) -> impl Iterator<Item = &BackedUpFile> {
        self.tables.iter().flat_map(|table| &table.files)
    }

    fn describe(&self, number: u64) -> Backup {
        let listed = BTreeSet::from_iter(self.catalog.listed().flat_map(|(_, tables)| tables.values()));
        let of_users = self.tables.iter().filter(|table| listed.contains(&table.id));
        Backup {
            number,
            taken_at: self.taken_at,
            tables: of_users.clone().count(),
            rows: of_users.map(|table| table.rows).sum(),
            bytes: self.files().map(|file| file.len).sum(),
            copied_bytes: self.copied_bytes,
        }
    }
}

impl Backups {
    /// Touches no file: the folder is made by the first backup.
    pub fn new(DataFolder { platform, path }: DataFolder) -> Self {
        Self { platform, folder: path }
    }

    /// Oldest first. It is an error if there are none.
    pub fn list(&self) -> Result<Vec<Result<Backup>>> {
        Ok(self.existing()?.into_iter().map(|number| Ok(self.listing(number)?.describe(number))).collect())
    }

    /// Reads every file of every backup, and gives an error for each that is damaged or missing.
    pub fn verify(&self) -> Result<Vec<Error>> {
        let (mut seen, mut errors) = (BTreeSet::new(), Vec::new());
        for number in self.existing()? {
            match self.listing(number) {
                Ok(listing) => {
                    let unseen = listing.files().filter(|file| seen.insert(file.name()));
                    for file in unseen {
                        match file.open(&self.platform, &self.files_folder()).and_then(|content| content.verify()) {
                            Err(error) if error.is_unavailable() => return Err(error),
                            verified => errors.extend(verified.err()),
                        }
                    }
                }
                Err(error) => errors.push(error),
            }
        }
        Ok(errors)
    }

    /// Removes all but the newest `count` backups, and the files that only they had. Returns how many have gone.
    pub fn keep_newest(&self, count: usize) -> Result<usize> {
        let _lock = self.platform.lock(&self.folder)?;
        let numbers = self.existing()?;
        let (old, kept) = numbers.split_at(numbers.len().saturating_sub(count));
        let mut needed = BTreeSet::new();
        for &number in kept {
            needed.extend(self.listing(number)?.files().map(BackedUpFile::name));
        }
        for path in old.iter().map(|&number| self.path_of(number)) {
            self.platform.files.remove(&path).map_err(Error::io("remove", &path))?;
        }
        // A backup must not outlast its files.
        self.platform.sync(&self.folder)?;
        let names = self.platform.list(&self.files_folder())?.into_iter();
        let unneeded = names.filter(|name| BackedUpFile::is_name(name) && !needed.contains(name));
        unneeded.for_each(|name| self.platform.discard(&self.files_folder().join(name)));
        Ok(old.len())
    }

    fn numbers(&self) -> Result<Vec<u64>> {
        let names = self.platform.list(&self.folder)?;
        let mut numbers: Vec<_> = names.iter().filter_map(|name| name.strip_suffix(EXTENSION)?.parse().ok()).collect();
        numbers.sort_unstable();
        Ok(numbers)
    }

    fn existing(&self) -> Result<Vec<u64>> {
        let numbers = Some(self.numbers()?).filter(|numbers| !numbers.is_empty());
        numbers.ok_or_else(|| Error::Invalid(format!("There is no backup in {}", self.folder.display())))
    }

    fn listing(&self, number: u64) -> Result<Listing> {
        stored::load::<v2::Backup>(&self.platform, &self.path_of(number)).map(Listing::from)
    }

    fn path_of(&self, number: u64) -> PathBuf {
        self.folder.join(name_of(number))
    }

    fn files_folder(&self) -> PathBuf {
        self.folder.join(FILES_FOLDER)
    }
}

fn name_of(number: u64) -> String {
    format!("{number}{EXTENSION}")
}

impl From<&Listing> for v2::Backup {
    fn from(listing: &Listing) -> Self {
        let Listing { taken_at, copied_bytes, ref catalog, ref tables } = *listing;
        let tables = tables.iter().map(|BackedUpTable { id, rows, manifest_file, files }| v2::BackedUpTable {
            id: id.0,
            rows: *rows,
            manifest_file: manifest_file.clone(),
            files: files.iter().map(Into::into).collect(),
        });
        Self { taken_at, copied_bytes, catalog: catalog.into(), tables: tables.collect() }
    }
}

impl From<v2::Backup> for Listing {
    fn from(v2::Backup { taken_at, copied_bytes, catalog, tables }: v2::Backup) -> Self {
        let tables = tables.into_iter().map(|v2::BackedUpTable { id, rows, manifest_file, files }| BackedUpTable {
            id: TableId(id),
            rows,
            manifest_file,
            files: files.into_iter().map(Into::into).collect(),
        });
        Self { taken_at, copied_bytes, catalog: catalog.into(), tables: tables.collect() }
    }
}
