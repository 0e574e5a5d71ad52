//! The pieces of large files that are at hand. Each **patch** is a range that was fetched or written together. It is one
//! file of the cache's folder, and is mapped at its place in the large file's [`Patchwork`].
//!
//! So a warm read costs what a local one does. To evict a patch is to remove its file at once, and to unmap it as soon
//! as no read has it on loan. Nothing here is synced: a part's checksums show a torn patch, and it is fetched again.

mod evict;
mod fetch;
mod plan;

use std::collections::{BTreeMap, BTreeSet};
use std::fs::{self, File};
use std::io::{self, ErrorKind, Write};
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::PathBuf;
use std::sync::Arc;

use grainlog_engine::{Patchwork, Platform, next_turn};
use parking_lot::{Condvar, Mutex};

use crate::Bucket;
use crate::journal::format::FileId;

/// A smaller cache could not hold what one step of a query reads.
pub const MIN_CACHE_BYTES: u64 = 1 << 20;
/// For a check or a backup, which reads each byte once.
const BYTES_WITHOUT_FOLDER: u64 = 128 << 20;
/// Larger requests would be no quicker for each byte, and would be evicted in larger lumps.
const MAX_PATCH_BYTES: usize = 4 << 20;

/// Where a cache is, and how large.
pub struct CacheOptions {
    /// For the cache alone. With none, it is in memory.
    pub folder: Option<PathBuf>,
    /// The most that its files may take.
    pub max_bytes: u64,
}

/// What a cache holds, and how well it has served since the start.
#[derive(Clone, Copy, Debug)]
pub struct CacheUsage {
    /// What its files take.
    pub bytes: u64,
    /// The most that they may take.
    pub max_bytes: u64,
    /// The reads that had to wait for the store.
    pub misses: u64,
    /// What it has dropped to make room.
    pub evicted_bytes: u64,
}

pub(crate) struct Cache {
    bucket: Arc<dyn Bucket>,
    folder: Option<PathBuf>,
    /// As it was asked for.
    max_bytes: u64,
    state: Mutex<State>,
    /// Signalled whenever a request ends.
    arrived: Condvar,
}

#[derive(Default)]
struct State {
    /// Less than was asked for, once the disk has been full.
    max_bytes: u64,
    files: BTreeMap<FileId, CachedFile>,
    /// Of the patches that are kept, and of those that are being written.
    bytes: u64,
    /// No fewer than the patches that are mapped.
    mapped: usize,
    misses: u64,
    evicted_bytes: u64,
}

#[derive(Default)]
struct CachedFile {
    /// How many [`Hold`]s it has.
    holds: usize,
    patchwork: Option<Arc<Patchwork>>,
    /// By where each starts. None overlap.
    patches: BTreeMap<usize, Patch>,
    /// Of its latest request that failed.
    failure: Option<(ErrorKind, String)>,
}

struct Patch {
    end: usize,
    stage: Stage,
    /// When it came.
    turn: u32,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Stage {
    Coming,
    /// In the folder, and not mapped.
    Filed,
    /// Mapped from the folder, or from memory if there is none.
    Mapped,
    /// It has no file, and stays mapped only until it is no longer on loan.
    Evicted,
}

/// While one lives, its file is not deleted from the store.
pub(crate) struct Hold {
    cache: Arc<Cache>,
    id: FileId,
}

impl Drop for Hold {
    fn drop(&mut self) {
        self.cache.state.lock().files.entry(self.id).and_modify(|file| file.holds -= 1);
    }
}

impl CachedFile {
    /// The patches that have any of these bytes, in order.
    fn overlapping(&self, range: &Range<usize>) -> impl Iterator<Item = (Range<usize>, Stage)> {
        let first = self.patches.range(..=range.start).next_back().filter(|(_, patch)| patch.end > range.start);
        let patches = self.patches.range(first.map_or(range.start, |(start, _)| *start)..range.end);
        patches.map(|(&start, patch)| (start..patch.end, patch.stage))
    }

    fn set(&mut self, range: Range<usize>, stage: Stage) {
        self.patches.insert(range.start, Patch { end: range.end, stage, turn: next_turn() });
    }
}

impl Cache {
    pub(crate) fn without_folder(bucket: Arc<dyn Bucket>) -> Arc<Self> {
        Self::new(bucket, &CacheOptions { folder: None, max_bytes: BYTES_WITHOUT_FOLDER })
    }

    fn new(bucket: Arc<dyn Bucket>, CacheOptions { folder, max_bytes }: &CacheOptions) -> Arc<Self> {
        let (state, arrived) = (Mutex::new(State { max_bytes: *max_bytes, ..State::default() }), Condvar::new());
        Arc::new(Self { bucket, folder: folder.clone(), max_bytes: *max_bytes, state, arrived })
    }

    /// Takes on what an earlier process has left.
    pub(crate) fn open(bucket: Arc<dyn Bucket>, options: &CacheOptions) -> io::Result<Arc<Self>> {
        let cache = Self::new(bucket, options);
        let Some(folder) = &options.folder else { return Ok(cache) };
        Platform::real().files.create_folder(folder)?;
        let mut found = Vec::new();
        for entry in fs::read_dir(folder)? {
            let (entry, metadata) = entry.and_then(|entry| entry.metadata().map(|metadata| (entry, metadata)))?;
            let name = entry.file_name();
            let patch =
                name.to_str().and_then(FileId::parse).and_then(|(id, start)| Some((id, start.parse::<usize>().ok()?)));
            found.extend(
                patch.map(|(id, start)| (metadata.modified().ok(), id, start..start + metadata.len() as usize)),
            );
        }
        found.sort_unstable_by_key(|(modified, ..)| *modified);
        let mut state = cache.state.lock();
        for (_, id, range) in found {
            let file = state.files.entry(id).or_default();
            if range.is_empty() || file.overlapping(&range).next().is_some() {
                cache.remove_file(id, range.start);
            } else {
                file.set(range.clone(), Stage::Filed);
                state.bytes += range.len() as u64;
            }
        }
        cache.make_room(&mut state, 0);
        drop(state);
        Ok(cache)
    }

    pub(crate) fn usage(&self) -> CacheUsage {
        let State { bytes, max_bytes, misses, evicted_bytes, .. } = *self.state.lock();
        CacheUsage { bytes, max_bytes, misses, evicted_bytes }
    }

    pub(crate) fn hold(self: &Arc<Self>, id: FileId) -> Hold {
        self.state.lock().files.entry(id).or_default().holds += 1;
        Hold { cache: self.clone(), id }
    }

    /// The files that this process is reading or writing, or may yet read.
    pub(crate) fn held(&self) -> BTreeSet<FileId> {
        self.state.lock().files.iter().filter(|(_, file)| file.holds > 0).map(|(id, _)| *id).collect()
    }

    /// Takes bytes of a file that is held, as they are uploaded. `start` is aligned.
    pub(crate) fn keep(&self, id: FileId, start: usize, bytes: &[u8]) {
        let patches = bytes.chunks(self.patch_bytes()).zip((start..).step_by(self.patch_bytes()));
        for (bytes, start) in patches.filter(|_| self.folder.is_some()) {
            let fits = self.reserve(bytes.len());
            let is_filed = fits && self.write_file(id, start, bytes).is_ok();
            let mut state = self.state.lock();
            match is_filed {
                true => state.files.entry(id).or_default().set(start..start + bytes.len(), Stage::Filed),
                false => state.bytes -= bytes.len() as u64,
            }
        }
    }

    /// The most that one patch holds.
    fn patch_bytes(&self) -> usize {
        MAX_PATCH_BYTES.min(self.max_bytes as usize / 16).next_multiple_of(Patchwork::alignment())
    }

    /// Counts bytes that are about to be written. Returns whether there is room for them in the folder.
    fn reserve(&self, bytes: usize) -> bool {
        let mut state = self.state.lock();
        self.make_room(&mut state, bytes as u64);
        state.bytes += bytes as u64;
        state.bytes <= state.max_bytes
    }

    fn path_of(&self, id: FileId, start: usize) -> io::Result<PathBuf> {
        Ok(self.folder.as_ref().ok_or(ErrorKind::NotFound)?.join(format!("{id}.{start}")))
    }

    fn write_file(&self, id: FileId, start: usize, bytes: &[u8]) -> io::Result<File> {
        let path = self.path_of(id, start)?;
        // Never over an old one, which may be mapped.
        let created = File::options().read(true).write(true).create_new(true).mode(0o600).open(path);
        created.and_then(|mut file| file.write_all(bytes).map(|()| file)).inspect_err(|error| {
            self.remove_file(id, start);
            self.recover_from(error);
        })
    }

    /// So that the next patch can be written.
    fn recover_from(&self, failure: &io::Error) {
        match failure.kind() {
            ErrorKind::NotFound => {
                self.folder.iter().for_each(|folder| _ = Platform::real().files.create_folder(folder))
            }
            ErrorKind::StorageFull | ErrorKind::QuotaExceeded => {
                let state = &mut *self.state.lock();
                let smaller = MIN_CACHE_BYTES.max(state.bytes - state.bytes / 5);
                if smaller < state.max_bytes {
                    tracing::warn!(bytes = smaller, "The disk is full, so the cache stays smaller until a restart");
                    state.max_bytes = smaller;
                }
            }
            _ => {}
        }
    }

    /// One that stays costs only its room, until the next start.
    fn remove_file(&self, id: FileId, start: usize) {
        _ = self.path_of(id, start).and_then(fs::remove_file);
    }
}
