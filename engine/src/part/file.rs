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
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::Relaxed};

use grainlog_index::{ByteReader, Damage, Storage};

use super::footer::{Extent, Footer};
use super::read_ahead::DiskWaits;
use crate::{AppendFile, Error, Mapping, Result, stored};

/// A page of memory, so that verifying a read touches nothing that the read itself would not.
const BLOCK_BYTES: usize = 4096;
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
    mapping: Box<dyn Mapping>,
    data_len: usize,
    /// A bit for each block.
    verified: Vec<AtomicU64>,
    /// Whether a read has met damage.
    is_damaged: AtomicBool,
    waits: DiskWaits,
}

impl PartFile {
    /// `before_footer` is the length of the data and its checksums together.
    pub(super) fn new(path: &Path, mapping: Box<dyn Mapping>, data_len: u64, before_footer: usize) -> Result<Self> {
        let data_len = data_len as usize;
        let blocks = data_len.div_ceil(BLOCK_BYTES);
        if before_footer.checked_sub(data_len) != Some(blocks * size_of::<u32>()) {
            return Err(Error::damaged(path)(Damage("it is not as long as its footer says")));
        }
        let verified = (0..blocks.div_ceil(64)).map(|_| AtomicU64::new(0)).collect();
        Ok(Self {
            path: path.to_owned(),
            mapping,
            data_len,
            verified,
            is_damaged: AtomicBool::new(false),
            waits: DiskWaits::default(),
        })
    }

    pub(super) fn path(&self) -> &Path {
        &self.path
    }

    pub(super) fn len(&self) -> u64 {
        self.mapping.bytes().len() as u64
    }

    /// A hint that this span of the section at `start` will be read soon. It verifies nothing, and so waits for nothing.
    pub(super) fn prefetch(&self, start: usize, span: Range<usize>) {
        let range = start.saturating_add(span.start)..start.saturating_add(span.end);
        let Some(bytes) = self.mapping.bytes()[..self.data_len].get(range.clone()) else { return };
        crate::vector::prefetch(&bytes[..bytes.len().min(PAGE_HEAD_BYTES)]);
        if self.waits.is_cold() && self.unverified_blocks(range.clone()).is_some() {
            self.mapping.read_ahead(range);
        }
    }

    /// Asks for bytes that will soon be read in order. The system reads nothing ahead by itself.
    pub(super) fn read_ahead(&self, Extent { start, len }: Extent) {
        self.mapping.read_ahead(start as usize..start.saturating_add(len) as usize);
    }

    pub(super) fn release_memory(&self) {
        self.mapping.release();
    }

    pub(super) fn verify_all(&self) -> Result<(), Damage> {
        (0..self.data_len).step_by(VERIFY_BYTES).try_for_each(|start| {
            self.verify_range(start..self.data_len.min(start + VERIFY_BYTES))?;
            self.release_memory();
            Ok(())
        })
    }

    /// Fails if the file has been cut short, or has lost a sector, since it was opened. Blocks that were verified
    /// before then may have turned to zeros, so nothing that was read from it counts.
    pub(super) fn check_intact(&self) -> Result<(), Damage> {
        if stored::has_trailer(self.mapping.bytes()) {
            return Ok(());
        }
        Err(self.report(Damage("it has been cut short, or the disk cannot read it")))
    }

    pub(super) fn is_damaged(&self) -> bool {
        self.is_damaged.load(Relaxed)
    }

    #[cold]
    fn report(&self, damage: Damage) -> Damage {
        if !self.is_damaged.swap(true, Relaxed) {
            log_damage(&Error::damaged(&self.path)(damage));
        }
        damage
    }

    /// A hash of the checksums and the footer, which between them depend on every byte.
    pub(super) fn fingerprint(&self) -> u128 {
        self.mapping.read_ahead(self.data_len..self.mapping.bytes().len());
        xxhash_rust::xxh3::xxh3_128(&self.mapping.bytes()[self.data_len..])
    }

    pub(super) fn copy(&self, mut write: impl FnMut(&[u8]) -> Result<()>) -> Result<()> {
        for (piece, start) in self.mapping.bytes().chunks(VERIFY_BYTES).zip((0..).step_by(VERIFY_BYTES)) {
            self.mapping.read_ahead(start..start + piece.len());
            write(piece)?;
            self.release_memory();
        }
        self.check_intact().map_err(Error::damaged(&self.path))
    }

    #[inline]
    fn verify_range(&self, range: Range<usize>) -> Result<(), Damage> {
        self.unverified_blocks(range).map_or(Ok(()), |blocks| self.verify_blocks(blocks))
    }

    /// The blocks of these bytes, from the first that has not been verified.
    #[inline]
    fn unverified_blocks(&self, range: Range<usize>) -> Option<Range<usize>> {
        let (mut block, end) = (range.start / BLOCK_BYTES, range.end.div_ceil(BLOCK_BYTES));
        while block < end {
            match (self.verified[block / 64].load(Relaxed) >> (block % 64)).trailing_ones() {
                0 => return Some(block..end),
                verified => block += verified as usize,
            }
        }
        None
    }

    #[cold]
    fn verify_blocks(&self, blocks: Range<usize>) -> Result<(), Damage> {
        if blocks.len() >= READ_AHEAD_BLOCKS {
            self.mapping.read_ahead(blocks.start * BLOCK_BYTES..blocks.end * BLOCK_BYTES);
        }
        let is_verified = |block: &usize| self.verified[block / 64].load(Relaxed) >> (block % 64) & 1 == 1;
        blocks.filter(|block| !is_verified(block)).try_for_each(|block| self.waits.time(|| self.verify(block)))
    }

    fn verify(&self, block: usize) -> Result<(), Damage> {
        let (data, checksums) = self.mapping.bytes().split_at(self.data_len);
        let expected = ByteReader::new(&checksums[block * size_of::<u32>()..]).u32()?;
        if crc32fast::hash(&data[block * BLOCK_BYTES..data.len().min((block + 1) * BLOCK_BYTES)]) != expected {
            return Err(Damage("a block does not match its checksum"));
        }
        self.verified[block / 64].fetch_or(1 << (block % 64), Relaxed);
        Ok(())
    }
}

impl Storage for PartFile {
    fn read(&self, range: Range<usize>) -> Result<&[u8], Damage> {
        self.check_intact()?;
        let bytes = self.mapping.bytes()[..self.data_len].get(range.clone()).ok_or(Damage::OUT_OF_BOUNDS)?;
        self.verify_range(range).map_err(|damage| self.report(damage))?;
        Ok(bytes)
    }
}
