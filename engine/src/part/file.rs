//! A part's bytes, each of them under a checksum that is verified when it is first touched.
//!
//! ```text
//! data
//! a CRC-32 u32 for each 4 KiB block of the data
//! the footer, with the trailer of every stored structure
//! ```
//!
//! A flipped bit in a checksum fails its block just as one in the data does, so the checksums need none of their own.

use std::io;
use std::ops::Range;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use grainlog_index::{ByteReader, Damage, Storage};
use parking_lot::Mutex;

use super::bytes::PartBytes;
use super::footer::{Extent, Footer};
use super::read_ahead::DiskWaits;
use crate::error::NOT_FETCHED;
use crate::platform::{BLOCK_BYTES, Step, VerifiedBlocks};
use crate::{AppendFile, Error, Result, stored};

/// A first read of this many blocks asks the disk for all of them at once.
const READ_AHEAD_BLOCKS: usize = 3;
/// Enough to parse a page by. The rest is fetched once it is opened.
const PAGE_HEAD_BYTES: usize = 256;
const WRITE_BYTES: usize = 1 << 20;
/// How much of a part is in memory at once while all of it is verified or copied.
const VERIFY_BYTES: usize = 32 << 20;

pub(super) struct FileWriter {
    file: Arc<dyn AppendFile>,
    buffer: Vec<u8>,
    checksums: Vec<u8>,
    len: u64,
}

impl FileWriter {
    pub(super) fn new(file: Arc<dyn AppendFile>) -> Self {
        Self { file, buffer: Vec::new(), checksums: Vec::new(), len: 0 }
    }

    pub(super) fn len(&self) -> u64 {
        self.len
    }

    pub(super) fn write(&mut self, bytes: &[u8]) -> io::Result<Extent> {
        let extent = Extent { start: self.len, len: bytes.len() as u64 };
        self.len += extent.len;
        for piece in bytes.chunks(WRITE_BYTES) {
            self.buffer.extend_from_slice(piece);
            if self.buffer.len() >= WRITE_BYTES {
                self.write_out(self.buffer.len() / BLOCK_BYTES * BLOCK_BYTES)?;
            }
        }
        Ok(extent)
    }

    fn write_out(&mut self, len: usize) -> io::Result<()> {
        let blocks = self.buffer[..len].chunks(BLOCK_BYTES);
        self.checksums.extend(blocks.flat_map(|block| crc32fast::hash(block).to_le_bytes()));
        self.file.append(&self.buffer[..len])?;
        self.buffer.drain(..len);
        Ok(())
    }

    pub(super) fn finish(mut self, footer: &Footer) -> io::Result<()> {
        self.write_out(self.buffer.len())?;
        self.file
            .append(&[self.checksums, stored::seal(stored::serialize(footer)?, stored::FORMAT_VERSION)].concat())?;
        self.file.sync()
    }
}

/// For a part's first damage: the query gets the error, but it is the operator who must act.
pub(super) fn log_damage(error: &Error) {
    tracing::error!("{error}. Run `grainlog check`");
}

pub(super) struct PartFile {
    path: PathBuf,
    bytes: PartBytes,
    data_len: usize,
    verified: VerifiedBlocks,
    /// Whether a read has met damage.
    is_damaged: AtomicBool,
    /// Why the store last failed to give some bytes.
    last_failure: Mutex<Option<Error>>,
    waits: DiskWaits,
}

impl PartFile {
    /// `before_footer` is the length of the data and its checksums together.
    pub(super) fn new(path: &Path, bytes: PartBytes, data_len: u64, before_footer: usize) -> Result<Self> {
        let data_len = data_len as usize;
        if before_footer.checked_sub(data_len) != Some(data_len.div_ceil(BLOCK_BYTES) * size_of::<u32>()) {
            return Err(Error::damaged(path)(Damage("it is not as long as its footer says")));
        }
        let (verified, (is_damaged, last_failure, waits)) = (bytes.verified_blocks(), Default::default());
        Ok(Self { path: path.to_owned(), bytes, data_len, verified, is_damaged, last_failure, waits })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn len(&self) -> u64 {
        self.bytes.all().len() as u64
    }

    pub(super) fn is_remote(&self) -> bool {
        matches!(self.bytes, PartBytes::Remote(..))
    }

    /// The error for a read of this file that failed.
    pub(super) fn explain(&self, damage: Damage) -> Error {
        let failure = self.last_failure.lock().clone().filter(|_| damage == NOT_FETCHED);
        failure.unwrap_or_else(|| Error::damaged(&self.path)(damage))
    }

    /// A hint that this span of the section at `start` will be read soon. It verifies nothing, and so waits for nothing.
    pub(super) fn prefetch(&self, start: usize, span: Range<usize>) {
        let range = start.saturating_add(span.start)..start.saturating_add(span.end);
        let Some(bytes) = self.bytes.all()[..self.data_len].get(range.clone()) else { return };
        crate::vector::prefetch(&bytes[..bytes.len().min(PAGE_HEAD_BYTES)]);
        if self.waits.is_cold() && !self.is_remote() && self.verified.missing(range.clone()).is_some() {
            self.bytes.read_ahead(range);
        }
    }

    /// Asks the disk for bytes that will soon be read in order. The system reads nothing ahead by itself.
    pub(super) fn read_ahead(&self, extent: Extent) {
        if !self.is_remote() {
            self.bytes.read_ahead(extent.range());
        }
    }

    /// Asks the store for those of these ranges that have not been read yet, and for their checksums.
    pub(super) fn ask_for(&self, mut ranges: Vec<Range<usize>>) {
        let PartBytes::Remote(file, _) = &self.bytes else { return };
        ranges.retain(|range| !range.is_empty() && range.end <= self.data_len);
        let blocks: Vec<_> = ranges.iter().filter_map(|range| self.verified.missing(range.clone())).collect();
        if !blocks.is_empty() {
            file.ask_for(blocks.into_iter().flat_map(|blocks| self.with_checksums(blocks)).collect());
        }
    }

    pub(super) fn release_memory(&self) {
        self.bytes.release();
    }

    pub(super) fn verify_all(&self) -> Result<(), Damage> {
        (0..self.data_len).step_by(VERIFY_BYTES).try_for_each(|start| {
            let _step = Step::begin();
            self.verify_range(start..self.data_len.min(start + VERIFY_BYTES))?;
            self.release_memory();
            Ok(())
        })
    }

    /// Fails if the file has been cut short, or has lost a sector, since it was opened. Blocks that were verified
    /// before then may have turned to zeros, so nothing that was read from it counts.
    #[inline]
    pub(super) fn check_intact(&self) -> Result<(), Damage> {
        match self.bytes.has_failed() {
            false => Ok(()),
            true if self.is_remote() => Err(self.not_fetched(io::Error::other("the disk cannot read its cached copy"))),
            true => Err(self.report(Damage("it has been cut short, or the disk cannot read it"))),
        }
    }

    pub(super) fn is_damaged(&self) -> bool {
        self.is_damaged.load(Relaxed)
    }

    #[cold]
    fn report(&self, damage: Damage) -> Damage {
        if damage != NOT_FETCHED && !self.is_damaged.swap(true, Relaxed) {
            log_damage(&Error::damaged(&self.path)(damage));
        }
        damage
    }

    #[cold]
    fn not_fetched(&self, cause: io::Error) -> Damage {
        if cause.kind() == io::ErrorKind::NotFound {
            return Damage("the store has lost some of it");
        }
        *self.last_failure.lock() = Some(Error::io("read", &self.path)(cause));
        NOT_FETCHED
    }

    /// Gives bytes that have not been verified.
    fn fetch(&self, range: Range<usize>) -> Result<&[u8], Damage> {
        self.bytes.fetch(range.clone()).map(|()| &self.bytes.all()[range]).map_err(|cause| self.not_fetched(cause))
    }

    /// A hash of the checksums and the footer, which between them depend on every byte.
    pub(super) fn fingerprint(&self) -> Result<u128, Damage> {
        let (_step, range) = (Step::begin(), self.data_len..self.bytes.all().len());
        self.bytes.read_ahead(range.clone());
        self.fetch(range).map(xxhash_rust::xxh3::xxh3_128)
    }

    /// Gives every byte, and verifies the data on the way.
    pub(super) fn copy(&self, mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        let len = self.bytes.all().len();
        for start in (0..len).step_by(VERIFY_BYTES) {
            let (_step, end) = (Step::begin(), len.min(start + VERIFY_BYTES));
            let verified = self.verify_range(start.min(self.data_len)..end.min(self.data_len));
            write(verified.and_then(|()| self.fetch(start..end)).map_err(|damage| self.explain(damage))?)?;
            self.release_memory();
        }
        self.check_intact().map_err(|damage| self.explain(damage))
    }

    #[inline]
    fn verify_range(&self, range: Range<usize>) -> Result<(), Damage> {
        self.bytes.borrow(range.clone());
        self.verified.missing(range).map_or(Ok(()), |blocks| self.verify_blocks(blocks))
    }

    /// Where these blocks are, and where their checksums are.
    fn with_checksums(&self, Range { start, end }: Range<usize>) -> [Range<usize>; 2] {
        let checksum = |block: usize| self.data_len + block * size_of::<u32>();
        [start * BLOCK_BYTES..self.data_len.min(end * BLOCK_BYTES), checksum(start)..checksum(end)]
    }

    #[cold]
    fn verify_blocks(&self, blocks: Range<usize>) -> Result<(), Damage> {
        let ranges = self.with_checksums(blocks.clone());
        if blocks.len() >= READ_AHEAD_BLOCKS {
            self.bytes.read_ahead(ranges[0].clone());
        }
        let verify = || {
            ranges.iter().try_for_each(|range| self.fetch(range.clone()).map(drop))?;
            let mut unverified = blocks.clone().filter(|&block| !self.verified.has(block));
            unverified.try_for_each(|block| self.waits.time(|| self.verify(block)))
        };
        match verify() {
            // It may be only the cache's copy that is damaged.
            Err(MISMATCH) if ranges.iter().all(|range| self.bytes.distrust(range.clone())) => verify(),
            verified => verified,
        }
    }

    fn verify(&self, block: usize) -> Result<(), Damage> {
        let [data, checksum] = self.with_checksums(block..block + 1).map(|range| &self.bytes.all()[range]);
        if crc32fast::hash(data) != ByteReader::new(checksum).u32()? {
            return self.check_intact().and(Err(MISMATCH));
        }
        self.verified.add(block);
        Ok(())
    }
}

const MISMATCH: Damage = Damage("a block does not match its checksum");

impl Storage for PartFile {
    fn read(&self, range: Range<usize>) -> Result<&[u8], Damage> {
        self.check_intact()?;
        let bytes = self.bytes.all()[..self.data_len].get(range.clone()).ok_or(Damage::OUT_OF_BOUNDS)?;
        self.verify_range(range).map_err(|damage| self.report(damage))?;
        Ok(bytes)
    }
}
