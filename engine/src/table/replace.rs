//! Writing new parts, and putting them in the place of old ones in one atomic step.

use std::collections::BTreeSet;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;

use super::Table;
use super::files::TableFile;
use super::manifest::{ListedPart, Manifest, bounded_columns};
use crate::error::WriteFailure;
use crate::part::{Part, PartId, PartSpec, PartWriter};
use crate::segment::ListedSegment;
use crate::{Result, TableSchema};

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
        self.disk.flush_reserve.lend_to(|| self.replace_parts(parts, Vec::new()))?;
        Ok(rows_in(parts))
    }

    /// As [`Self::replace_parts`], together with a change to the schema or to where the log starts. To change the
    /// schema, hold `admitting`.
    pub(super) fn change_parts(
        &self,
        old: &[Arc<Part>],
        mut new: Drafts<'_>,
        change: impl FnOnce(&mut Manifest) -> Result<()>,
    ) -> Result<()> {
        let only_drops = new.parts.is_empty();
        if !only_drops {
            old.iter().try_for_each(|part| part.check_intact())?;
            // A manifest must never outlast the name of a part that it lists.
            self.platform.sync(&self.folder)?;
        }
        let (replaced, old): (_, BTreeSet<_>) = (old, old.iter().map(|part| part.id).collect());
        let mut manifest = self.manifest.lock();
        self.check_writable()?;
        // A new part may have any key that the table has by now.
        let current = self.schema();
        let mut changed = Manifest { schema: current.clone(), ..manifest.clone() };
        change(&mut changed)?;
        changed.parts.retain(|part| !old.contains(&part.id));
        for part in &new.parts {
            changed.parts.push(ListedPart::of(part, &changed.schema)?);
        }

        let store = || changed.store(&manifest.schema, &self.platform, &self.folder);
        let stored = if only_drops { self.disk.drop_reserve.spend_on(store) } else { store() };
        if let Err(WriteFailure::Undone(error)) = stored {
            return Err(error);
        }
        // From here on the disk may hold the new manifest, so its files must stay.
        let new = std::mem::take(&mut new.parts);
        let changed = stored.map_err(|failure| self.fail_if_in_doubt(failure))?;
        let covered = manifest.first_wal..changed.first_wal;
        *self.stored_schema.write() = changed.schema.clone();
        *manifest = changed;
        self.publish(|version| {
            if !Arc::ptr_eq(&manifest.schema, &current) {
                version.schema = manifest.schema.clone();
            }
            version.parts.retain(|part| !old.contains(&part.id));
            version.add_parts(new);
            if !covered.is_empty() {
                version.chunks.drain(..std::mem::take(&mut version.frozen_chunks));
            }
        });
        drop(manifest);
        replaced.iter().for_each(|part| part.keep_readable());
        old.into_iter().map(TableFile::Part).chain(covered.map(TableFile::Wal)).for_each(|file| self.discard(file));
        Ok(())
    }

    /// What a crash left of an unfinished write may hold the very values that a user wants gone, and so may parcels.
    pub(super) fn erase_leftovers(&self) -> Result<()> {
        self.erase_parcels();
        let files = TableFile::list(&self.platform, &self.folder)?;
        files.into_iter().filter(|file| matches!(file, TableFile::Torn(_))).for_each(|file| self.discard(file));
        Ok(())
    }

    /// Writes a part that no manifest names yet, or leaves no file.
    pub(super) fn write_part(
        &self,
        schema: &TableSchema,
        partition: Vec<u8>,
        level: u32,
        fill: impl FnOnce(&mut PartWriter<'_>) -> Result<()>,
    ) -> Result<Arc<Part>> {
        let id = PartId(self.next_part.fetch_add(1, Relaxed));
        let path = TableFile::Part(id).path(&self.folder);
        let spec = PartSpec { path: path.clone(), partition, level };
        let written = PartWriter::create(&self.platform, schema, spec).and_then(|mut writer| {
            fill(&mut writer)?;
            Part::opened(&self.platform, id, writer.finish()?, &bounded_columns(schema))
        });
        written.map(Arc::new).inspect_err(|_| self.platform.discard(&path))
    }

    pub(super) fn discard(&self, file: TableFile) {
        self.platform.discard(&file.path(&self.folder));
    }
}
