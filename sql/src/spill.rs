//! Files for the rows that a query cannot hold in memory.
//!
//! They are in the data folder, and have no name. So the system removes each when it is closed, even by a crash.

use std::fs::File;
use std::io;
use std::os::unix::fs::FileExt;
use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};

use grainlog_types::{Block, Error, ErrorCode, Result};

use crate::block_encoding::{decode, encode};

const DEFAULT_LIMIT: u64 = 32 << 30;

/// The room for all queries' files together.
pub(crate) struct SpillSpace {
    folder: PathBuf,
    pub limit: AtomicU64,
    held: AtomicU64,
    /// Since the start.
    written: AtomicU64,
}

impl SpillSpace {
    pub(crate) fn new(folder: PathBuf) -> Self {
        Self { folder, limit: DEFAULT_LIMIT.into(), held: 0.into(), written: 0.into() }
    }

    pub(crate) fn held(&self) -> u64 {
        self.held.load(Relaxed)
    }

    pub(crate) fn written(&self) -> u64 {
        self.written.load(Relaxed)
    }

    pub(crate) fn writer(self: &Arc<Self>) -> SpillWriter {
        SpillWriter { space: self.clone(), file: None }
    }

    fn create_file(self: &Arc<Self>) -> Result<Arc<SpillFile>> {
        let file = tempfile::tempfile_in(&self.folder).map_err(|error| self.failure(error))?;
        Ok(Arc::new(SpillFile { space: self.clone(), file, length: 0.into() }))
    }

    /// Queries never take more than they leave free, so that a large one cannot stop ingest.
    fn check_room(&self, file: &File) -> Result<()> {
        let disk = rustix::fs::fstatvfs(file).map_err(|error| self.failure(error.into()))?;
        let (held, limit) = (self.held(), self.limit.load(Relaxed));
        let exceeded = match held {
            _ if held > limit => format!("more than the {limit} bytes of --max-spill"),
            _ if held > disk.f_bavail.saturating_mul(disk.f_frsize) => "more than half of the free disk".to_owned(),
            _ => return Ok(()),
        };
        let message = format!("The rows that queries cannot hold in memory would take {exceeded}. Filter more");
        Err(Error::new(ErrorCode::NotEnoughSpace, message))
    }

    fn failure(&self, error: io::Error) -> Error {
        let is_full = matches!(error.kind(), io::ErrorKind::StorageFull | io::ErrorKind::QuotaExceeded);
        let message = format!("Cannot keep a query's rows in a temporary file in {}: {error}", self.folder.display());
        Error::new(if is_full { ErrorCode::NotEnoughSpace } else { ErrorCode::SystemError }, message)
    }
}

/// Appends to one file, which it makes with the first block, since most queries spill none.
pub(crate) struct SpillWriter {
    space: Arc<SpillSpace>,
    file: Option<Arc<SpillFile>>,
}

impl SpillWriter {
    pub(crate) fn append(&mut self, block: &Block) -> Result<SpilledBlock> {
        match &mut self.file {
            Some(file) => file.append(block),
            none => none.insert(self.space.create_file()?).append(block),
        }
    }
}

/// Blocks, end to end. It lasts as long as any [`SpilledBlock`] of it does.
struct SpillFile {
    space: Arc<SpillSpace>,
    file: File,
    length: AtomicU64,
}

pub(crate) struct SpilledBlock {
    file: Arc<SpillFile>,
    offset: u64,
    length: usize,
    checksum: u32,
}

impl SpillFile {
    fn append(self: &Arc<Self>, block: &Block) -> Result<SpilledBlock> {
        let (bytes, space) = (encode(block)?, &self.space);
        let offset = self.length.fetch_add(bytes.len() as u64, Relaxed);
        space.held.fetch_add(bytes.len() as u64, Relaxed);
        space.check_room(&self.file)?;
        self.file.write_all_at(&bytes, offset).map_err(|error| space.failure(error))?;
        space.written.fetch_add(bytes.len() as u64, Relaxed);
        Ok(SpilledBlock { file: self.clone(), offset, length: bytes.len(), checksum: crc32fast::hash(&bytes) })
    }
}

impl Drop for SpillFile {
    fn drop(&mut self) {
        self.space.held.fetch_sub(self.length.load(Relaxed), Relaxed);
    }
}

impl SpilledBlock {
    /// About what it takes in memory.
    pub(crate) fn bytes(&self) -> usize {
        self.length
    }

    pub(crate) fn read(&self) -> Result<Block> {
        let (mut bytes, space) = (vec![0; self.length], &self.file.space);
        self.file.file.read_exact_at(&mut bytes, self.offset).map_err(|error| space.failure(error))?;
        if crc32fast::hash(&bytes) != self.checksum {
            return Err(space.failure(io::Error::other("it does not hold what was written")));
        }
        decode(bytes)
    }
}
