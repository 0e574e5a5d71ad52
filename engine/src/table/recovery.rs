//! Opening a table: the manifest's parts, and then the log that they do not cover.

use std::collections::BTreeSet;
use std::path::{Path, PathBuf};
use std::sync::atomic::{AtomicBool, AtomicU64, AtomicUsize};
use std::sync::{Arc, OnceLock};
use std::time::Duration;

use parking_lot::{Mutex, RwLock};

use super::admit::PART_BYTES_PER_LOG_BYTE;
use super::files::TableFile;
use super::manifest::Manifest;
use super::write::Log;
use super::{Table, UnflushedBudget, Version};
use crate::disk::Disk;
use crate::error::WriteFailure;
use crate::memtable::{self, Chunk};
use crate::part::PartId;
use crate::table_name::{CurrentName, TableId, TableName};
use crate::throttle::Throttle;
use crate::wal::{Replay, Replayed};
use crate::{Error, Platform, Result, TableSchema};

/// What a table is given by its data folder: a name, a subfolder, and what all tables share.
pub(crate) struct TableContext {
    pub(crate) platform: Platform,
    pub(crate) disk: Arc<Disk>,
    pub(crate) budget: Arc<UnflushedBudget>,
    pub(crate) folder: PathBuf,
    pub(crate) id: TableId,
    pub(crate) name: TableName,
}

/// What to do if rows that were synced are missing from the log: fail, or go on with the rest.
#[derive(PartialEq, Eq)]
enum Gaps {
    Refused,
    Skipped,
}

impl Table {
    pub(crate) fn create(context: TableContext, mut schema: TableSchema) -> Result<Arc<Self>> {
        let TableContext { platform, folder, .. } = &context;
        schema.generation = 0;
        schema.record_main_columns();
        platform.create_folder(folder)?;
        let manifest = Manifest::of_empty_table(Arc::new(schema));
        let manifest = manifest.store(&TableSchema::default(), platform, folder).map_err(WriteFailure::into_error)?;
        Self::recover(context, manifest, Gaps::Refused)
    }

    pub(crate) fn open(context: TableContext) -> Result<Arc<Self>> {
        // The last process may have died before it synced the manifest by which this one is about to remove files.
        context.platform.sync(&context.folder)?;
        let manifest = Manifest::load(&context.platform, &context.folder)?;
        Self::recover(context, manifest, Gaps::Refused)
    }

    /// Gives up some parts, and whatever the log has lost. The log's whole records go to new parts.
    pub(crate) fn salvage(context: TableContext, lost: &[PartId]) -> Result<()> {
        let mut manifest = Manifest::load(&context.platform, &context.folder)?;
        manifest.parts.retain(|part| !lost.contains(&part.id));
        // All keys are written anew, which mends a file that has lost one of its copies.
        manifest.key_files.forget();
        let stored = manifest.store(&TableSchema::default(), &context.platform, &context.folder);
        let manifest = stored.map_err(WriteFailure::into_error)?;
        Self::recover(context, manifest, Gaps::Skipped)?.flush()
    }

    fn recover(context: TableContext, mut manifest: Manifest, gaps: Gaps) -> Result<Arc<Self>> {
        let TableContext { platform, disk, budget, folder, id, name } = context;
        let mut unseen: BTreeSet<_> = manifest.parts.iter().map(|part| part.id).collect();
        let parts = manifest.list_parts(&platform, &folder)?;

        let (mut next_wal, mut next_part, mut log_bytes) = (manifest.first_wal, 1, 0);
        let (mut replay, mut torn) = (Replay::starting_at(manifest.first_wal_seq, &manifest.schema), Vec::new());
        for file in TableFile::list(&platform, &folder)? {
            let path = file.path(&folder);
            match file {
                TableFile::Wal(number) if number >= manifest.first_wal => {
                    next_wal = number + 1;
                    // These rows are about to be visible, so they should outlast a power cut.
                    platform.sync(&path)?;
                    let mut bytes = platform.read(&path)?;
                    log_bytes += bytes.len() as u64;
                    let rest = bytes.split_off(replay.read(&path, &bytes)?);
                    torn.extend((!rest.is_empty()).then_some((TableFile::Torn(number), rest)));
                }
                TableFile::Keys(number) if manifest.key_files.lists(number) => {}
                TableFile::Keys(_) | TableFile::Wal(_) => platform.discard(&path),
                TableFile::Torn(_) => {}
                TableFile::Part(id) => {
                    next_part = id.0 + 1;
                    if !unseen.remove(&id) {
                        platform.discard(&path);
                    }
                }
            }
        }
        // A file that is missing is reported now, though any other damage waits for a query to meet it.
        parts.iter().filter(|part| unseen.contains(&part.id)).try_for_each(|part| part.open().map(drop))?;
        let next_seq = match replay.check() {
            Ok(()) => {
                torn.into_iter().for_each(|(file, bytes)| set_aside(&platform, &file.path(&folder), &bytes));
                replay.next_seq
            }
            Err(damage) if gaps == Gaps::Refused => return Err(damage),
            Err(_) => {
                let next_seq = replay.unused_seq();
                replay.records.append(&mut replay.stranded);
                next_seq
            }
        };
        let schema = replay.schema();
        let mut version = Version::of_parts(schema.clone(), parts);
        let (marks, mut later_marks) = manifest.marks.clone().split();
        for Replayed { mut first_seq, write, marks } in replay.records {
            version.chunks.extend(Chunk::of_write(write, &mut first_seq, schema.granule_rows));
            later_marks.extend(marks);
        }
        version.chunks = memtable::join_small(version.chunks, &schema)?;
        let flush_claim = disk.flush_reserve.owe(log_bytes * PART_BYTES_PER_LOG_BYTE + manifest.marks.stored_bytes());
        let mut log = Log::new(next_wal, next_seq, &version.chunks, flush_claim, platform.clock.elapsed());
        (log.marks, log.file_bytes, log.is_inherited) = (marks, log_bytes, next_wal > manifest.first_wal);
        log.has_parcels_in_manifest = manifest.marks.has_parcels();
        later_marks.into_iter().for_each(|mark| log.note(mark));
        let replayed_bytes = memtable::bytes_of(&version.chunks);
        let context = TableContext { platform, disk, budget, folder, id, name };
        let table = Self::assemble(context, manifest, log, version, next_part);
        table.unflushed.exchange(0, replayed_bytes);
        Ok(table)
    }

    /// For a [`Replica`](super::Replica), which gives it its rows.
    pub(super) fn without_rows(context: TableContext, manifest: Manifest) -> Arc<Self> {
        let log = Log::new(manifest.first_wal, 0, &[], context.disk.flush_reserve.owe(0), Duration::ZERO);
        let version = Version::of_parts(manifest.schema.clone(), []);
        Self::assemble(context, manifest, log, version, 0)
    }

    fn assemble(context: TableContext, manifest: Manifest, log: Log, version: Version, next_part: u64) -> Arc<Self> {
        let TableContext { platform, disk, budget, folder, id, name } = context;
        Arc::new_cyclic(|table| Self {
            id,
            itself: table.clone(),
            name: CurrentName::new(name),
            platform,
            folder,
            disk,
            unflushed: budget.open_account(table.clone()),
            merging: Mutex::new(()),
            inbox: RwLock::new(()),
            delivering: Mutex::new(()),
            peers: Mutex::default(),
            sends_parcels: AtomicBool::new(false),
            admitting: Mutex::default(),
            flushing: Mutex::new(()),
            syncing: Mutex::new(()),
            stored_schema: RwLock::new(manifest.schema.clone()),
            manifest: Mutex::new(manifest),
            committed: AtomicU64::new(log.next_seq),
            log: Mutex::new(log),
            version: RwLock::new(Arc::new(version)),
            next_part: AtomicU64::new(next_part),
            merge_waiters: AtomicUsize::new(0),
            are_merges_stopped: AtomicBool::new(false),
            failure: OnceLock::new(),
            expiry_warnings: Throttle::default(),
        })
    }
}

fn set_aside(platform: &Platform, path: &Path, torn: &[u8]) {
    match platform.files.create(path).and_then(|file| file.append(torn)) {
        Ok(()) => tracing::warn!("Set aside {} bytes of an unfinished write as {}", torn.len(), path.display()),
        Err(error) => tracing::warn!("Dropped an unfinished write. {}", Error::io("write", path)(error)),
    }
}
