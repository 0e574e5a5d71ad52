//! A table that another node writes. It is read from the store's files as a restart would, and then kept up to date.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::Arc;

use super::files::TableFile;
use super::manifest::{MANIFEST_FILE, Manifest};
use super::{Table, TableContext, Version};
use crate::memtable::{self, Chunk};
use crate::part::Part;
use crate::segment::ListedSegment;
use crate::wal::{Replay, Replayed};
use crate::{Error, Platform, RemoteFiles, Result};

pub(crate) struct Replica {
    /// It refuses every write.
    pub(crate) table: Arc<Table>,
    manifest: Manifest,
    /// Of the table's folder and of its manifest, when they were last read.
    revisions: Option<(u64, u64)>,
    replay: Replay,
    /// How much has been read of each file of the log.
    log_lengths: BTreeMap<u64, usize>,
}

impl Replica {
    pub(crate) fn open(context: TableContext, refusal: Error) -> Result<Self> {
        let manifest = Manifest::load(&context.platform, &context.folder)?;
        let replay = Replay::starting_at(manifest.first_wal_seq, &manifest.schema);
        let table = Table::without_rows(context, manifest.clone());
        _ = table.failure.set(refusal);
        let mut replica = Self { table, manifest, revisions: None, replay, log_lengths: BTreeMap::new() };
        replica.catch_up().map(|()| replica)
    }

    /// The files must not change meanwhile. After a failure, it must be opened again.
    pub(crate) fn catch_up(&mut self) -> Result<()> {
        let table = self.table.clone();
        let Table { platform, folder, .. } = &*table;
        let Some(files) = platform.files.remote() else { return Ok(()) };
        let revision = |path: &Path| files.revision(path).map_err(Error::io("read", path));
        let revisions = (revision(folder)?, revision(&folder.join(MANIFEST_FILE))?);
        if self.revisions == Some(revisions) {
            return Ok(());
        }
        let mut version = Version::clone(&table.version());
        if self.revisions.is_none_or(|(_, manifest)| manifest != revisions.1) {
            self.read_manifest(platform, folder, &mut version)?;
        }
        self.read_log(files, &mut version)?;
        self.revisions = Some(revisions);
        table.publish(|published| *published = version);
        Ok(())
    }

    fn read_manifest(&mut self, platform: &Platform, folder: &Path, version: &mut Version) -> Result<()> {
        let mut manifest = Manifest::load(platform, folder)?;
        let id_of = |part: &Part| part.remote().map(|file| file.id());
        let mut open: BTreeMap<_, _> = version.parts.drain(..).map(|part| (id_of(&part), part)).collect();
        let listed = manifest.list_parts(platform, folder)?.into_iter();
        version.add_parts(listed.map(|part| id_of(&part).and_then(|id| open.remove(&Some(id))).unwrap_or(part)));
        // A merge leaves the log as it is.
        if (manifest.first_wal, &manifest.schema) != (self.manifest.first_wal, &self.manifest.schema) {
            self.replay = Replay::starting_at(manifest.first_wal_seq, &manifest.schema);
            self.log_lengths.clear();
            version.chunks.clear();
        }
        self.manifest = manifest;
        Ok(())
    }

    fn read_log(&mut self, files: &dyn RemoteFiles, version: &mut Version) -> Result<()> {
        for file in TableFile::list(&self.table.platform, &self.table.folder)? {
            if let TableFile::Wal(number) = file
                && number >= self.manifest.first_wal
            {
                let (path, length) = (file.path(&self.table.folder), self.log_lengths.entry(number).or_default());
                let bytes = files.read_from(&path, *length).map_err(Error::io("read", &path))?;
                *length += bytes.len();
                self.replay.read(&path, &bytes)?;
            }
        }
        self.replay.check()?;
        // What is worked out from a schema is kept by its address.
        let schema = self.replay.schema();
        if schema != version.schema {
            version.schema = schema;
        }
        let mut chunks = Vec::from_iter(version.chunks.pop());
        for Replayed { mut first_seq, write, .. } in self.replay.records.drain(..) {
            chunks.extend(Chunk::of_write(write, &mut first_seq, version.schema.granule_rows));
        }
        version.chunks.extend(memtable::join_small(chunks, &version.schema)?);
        Ok(())
    }
}
