//! A table's folder, and the manifest that says which of its files count.
//!
//! ```text
//! manifest
//! <number>.wal
//! <number>.torn
//! <id>.part
//! ```

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use grainlog_index::{ColumnId, Damage};
use serde::{Deserialize, Serialize};

use super::Table;
use super::marks::Marks;
use crate::error::WriteFailure;
use crate::part::{Part, PartId, PartSpec, PartWriter};
use crate::segment::Segment;
use crate::{Error, Platform, Result, TableSchema, TimeSpan, metadata};

pub(crate) const MANIFEST_FILE: &str = "manifest";

/// Replaced whole and atomically, so a part and the end of the log that it covers are published together.
#[derive(Clone, Serialize, Deserialize)]
pub(super) struct Manifest {
    pub(super) schema: Arc<TableSchema>,
    pub(super) parts: Vec<ListedPart>,
    /// The parts hold every row of the log files before this one.
    pub(super) first_wal: u64,
    /// The `_seq` with which that file starts.
    pub(super) first_wal_seq: u64,
    /// As they were when that file started.
    pub(super) marks: Marks,
}

/// The rows and the times are here so that they can be told once the part itself is damaged.
#[derive(Clone, Copy, Serialize, Deserialize)]
pub(crate) struct ListedPart {
    pub(crate) id: PartId,
    pub(crate) rows: u32,
    pub(crate) times: Option<TimeSpan>,
}

impl ListedPart {
    pub(super) fn open(&self, platform: &Platform, folder: &Path) -> Result<Part> {
        let path = TableFile::Part(self.id).path(folder);
        let part = Part::open(platform, self.id, &path)?;
        if part.rows() != self.rows {
            return Err(Error::damaged(&path)(Damage("it does not have the rows that the manifest says")));
        }
        Ok(part)
    }
}

impl Manifest {
    pub(super) fn store(&self, platform: &Platform, folder: &Path) -> Result<(), WriteFailure> {
        metadata::store(platform, folder, MANIFEST_FILE, self)
    }
}

#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub(crate) enum TableFile {
    Wal(u64),
    Torn(u64),
    Part(PartId),
}

impl TableFile {
    /// In order of kind and number.
    pub(super) fn list(platform: &Platform, folder: &Path) -> Result<Vec<Self>> {
        let mut files: Vec<_> = platform.list(folder)?.iter().filter_map(|name| Self::parse(name)).collect();
        files.sort_unstable();
        Ok(files)
    }

    fn parse(name: &str) -> Option<Self> {
        match name.split_once('.')? {
            (number, "wal") => number.parse().ok().map(Self::Wal),
            (number, "torn") => number.parse().ok().map(Self::Torn),
            (id, "part") => id.parse().ok().map(PartId).map(Self::Part),
            _ => None,
        }
    }

    pub(crate) fn path(self, folder: &Path) -> PathBuf {
        folder.join(match self {
            Self::Wal(number) => format!("{number}.wal"),
            Self::Torn(number) => format!("{number}.torn"),
            Self::Part(PartId(id)) => format!("{id}.part"),
        })
    }
}

pub(super) fn rows_in(parts: &[Arc<Part>]) -> u64 {
    parts.iter().map(|part| u64::from(part.rows())).sum()
}

/// New parts that no manifest names yet. Dropping this removes their files.
pub(super) struct Drafts<'a> {
    table: &'a Table,
    parts: Vec<Arc<Part>>,
}

impl<'a> Drafts<'a> {
    pub(super) fn new(table: &'a Table) -> Self {
        Self { table, parts: Vec::new() }
    }

    pub(super) fn extend(&mut self, parts: impl IntoIterator<Item = Arc<Part>>) {
        self.parts.extend(parts);
    }

    pub(super) fn rows(&self) -> u64 {
        rows_in(&self.parts)
    }
}

impl Drop for Drafts<'_> {
    fn drop(&mut self) {
        self.parts.iter().for_each(|part| self.table.discard(TableFile::Part(part.id)));
    }
}

impl Table {
    /// Puts parts that [`Self::write_part`] made in the place of others, atomically, and removes the others' files.
    pub(super) fn replace_parts(&self, old: &[Arc<Part>], new: Vec<Arc<Part>>) -> Result<()> {
        self.change_parts(old, Drafts { table: self, parts: new }, |_| Ok(()))
    }

    /// Returns how many rows they held. It works on a full disk.
    pub(super) fn drop_parts(&self, parts: &[Arc<Part>]) -> Result<u64> {
        self.disk.flush_room.lend_to(|| self.replace_parts(parts, Vec::new()))?;
        Ok(rows_in(parts))
    }

    /// As [`Self::replace_parts`], together with a change to the schema or to where the log starts.
    pub(super) fn change_parts(
        &self,
        old: &[Arc<Part>],
        mut new: Drafts<'_>,
        change: impl FnOnce(&mut Manifest) -> Result<()>,
    ) -> Result<()> {
        let only_drops = new.parts.is_empty();
        if !only_drops {
            old.iter().try_for_each(|part| part.check_whole())?;
            // A manifest must never outlast the name of a part that it lists.
            self.platform.sync(&self.folder)?;
        }
        let old: BTreeSet<_> = old.iter().map(|part| part.id).collect();
        let mut manifest = self.manifest.lock();
        self.check_writable()?;
        let mut changed = manifest.clone();
        change(&mut changed)?;
        changed.parts.retain(|part| !old.contains(&part.id));
        for part in &new.parts {
            let times = TimeSpan::of(part, &changed.schema)?;
            changed.parts.push(ListedPart { id: part.id, rows: part.rows(), times });
        }

        let store = || changed.store(&self.platform, &self.folder);
        let stored = if only_drops { self.disk.reserve.spend_on(store) } else { store() };
        if let Err(WriteFailure::Undone(error)) = stored {
            return Err(error);
        }
        // From here on the disk may hold the new manifest, so its files must stay.
        let new = std::mem::take(&mut new.parts);
        stored.map_err(|failure| self.settle(failure))?;
        let covered = manifest.first_wal..changed.first_wal;
        *manifest = changed;
        self.publish(|version| {
            version.schema = manifest.schema.clone();
            version.parts.retain(|part| !old.contains(&part.id));
            version.add_parts(new);
            if !covered.is_empty() {
                version.chunks.drain(..std::mem::take(&mut version.frozen_chunks));
            }
        });
        drop(manifest);
        // A snapshot that still reads an old part has it mapped, and the mapping outlives the name.
        old.into_iter().map(TableFile::Part).chain(covered.map(TableFile::Wal)).for_each(|file| self.discard(file));
        Ok(())
    }

    /// What a crash left of an unfinished write may hold the very values that a user wants gone.
    pub(super) fn erase_torn_writes(&self) -> Result<()> {
        let files = TableFile::list(&self.platform, &self.folder)?;
        files.into_iter().filter(|file| matches!(file, TableFile::Torn(_))).for_each(|file| self.discard(file));
        Ok(())
    }

    /// Writes a part that no manifest names yet, or leaves no file.
    pub(super) fn write_part(
        &self,
        schema: &TableSchema,
        (partition, level): (Vec<u8>, u32),
        columns: BTreeSet<ColumnId>,
        fill: impl FnOnce(&mut PartWriter<'_>) -> Result<()>,
    ) -> Result<Arc<Part>> {
        let id = PartId(self.next_part.fetch_add(1, Relaxed));
        let path = TableFile::Part(id).path(&self.folder);
        let spec = PartSpec { id, path: path.clone(), partition, level, columns };
        let written = PartWriter::create(&self.platform, schema, spec).and_then(|mut writer| {
            fill(&mut writer)?;
            writer.finish()
        });
        written.map(Arc::new).inspect_err(|_| self.platform.discard(&path))
    }

    pub(super) fn discard(&self, file: TableFile) {
        self.platform.discard(&file.path(&self.folder));
    }
}
