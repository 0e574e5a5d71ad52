//! A remote file's place in memory, over which the cache maps the pieces that it has.
//!
//! So a part in a store is one slice of bytes, as a local one is, and is read by the same code at the same speed.

use std::ffi::{c_int, c_void};
use std::fs::File;
use std::io;
use std::ops::Range;
use std::os::fd::AsRawFd;

use super::blocks::VerifiedBlocks;
use super::loans::Lender;
use super::mapping::Guard;

/// Addresses for all of a file's bytes. Those that no patch covers read as zeros, and take no memory.
pub struct Patchwork {
    /// Given up before the addresses are.
    guard: Option<Guard>,
    start: usize,
    len: usize,
    lender: Lender,
    pub(crate) verified: VerifiedBlocks,
}

const ZEROS: c_int = libc::MAP_PRIVATE | libc::MAP_ANONYMOUS;

impl Patchwork {
    /// A patch starts at a multiple of this, and ends at one or with the file.
    pub fn alignment() -> usize {
        rustix::param::page_size().max(16 << 10)
    }

    /// With no patch yet.
    pub fn new(len: usize) -> io::Result<Self> {
        // SAFETY: the system chooses the addresses, so no memory that is in use changes.
        let start = checked(unsafe { libc::mmap(std::ptr::null_mut(), len.max(1), libc::PROT_READ, ZEROS, -1, 0) })?;
        let (guard, verified) = (Some(Guard::over(start, len)), VerifiedBlocks::none_of(len));
        Ok(Self { guard, start, len, lender: Lender::new(len), verified })
    }

    /// Shows, in one step, a file that holds just these bytes and never changes.
    pub fn place(&self, range: Range<usize>, file: &File) -> io::Result<()> {
        self.replace(range, libc::MAP_SHARED, file.as_raw_fd())
    }

    /// Takes a patch away, unless any of it is on loan. No fetch of this file may return meanwhile.
    pub fn try_clear(&self, range: Range<usize>) -> bool {
        // A borrower from before could still mark a block as verified.
        if self.lender.is_lent(range.clone()) {
            return false;
        }
        self.verified.forget(range.clone());
        // A reader takes its loan and then looks at the marks. So either it shows here, or it finds them gone.
        !self.lender.is_lent(range.clone()) && self.replace(range, ZEROS, -1).is_ok()
    }

    /// The [turn](super::next_turn) in which these bytes, or some near them, were last read.
    pub fn last_turn(&self, range: Range<usize>) -> u32 {
        self.lender.last_turn(range)
    }

    /// Only those count that are on loan, and have been fetched or verified since.
    pub(crate) fn bytes(&self) -> &[u8] {
        // SAFETY: all of the range stays mapped and readable until this is dropped. Bytes on loan are replaced only by
        // the same bytes, or, if they are damaged or a disk fails, by others. Decoders take any bytes.
        unsafe { std::slice::from_raw_parts(self.start as *const u8, self.len) }
    }

    /// Keeps the patches of these bytes in place until the end of this thread's step.
    #[inline]
    pub(crate) fn borrow(&self, range: Range<usize>) {
        self.lender.lend(range);
    }

    /// Whether a patch's file could not be read, so that all bytes have turned to zeros.
    pub(crate) fn has_failed(&self) -> bool {
        self.guard.as_ref().is_some_and(Guard::has_failed)
    }

    /// Says that the bytes read so far need not stay in this process's memory.
    pub(crate) fn release(&self) {
        // SAFETY: the mappings are read-only, so a dropped page comes back with the same bytes.
        unsafe { libc::madvise(self.start as *mut c_void, self.len, libc::MADV_DONTNEED) };
    }

    fn replace(&self, range: Range<usize>, flags: c_int, file: c_int) -> io::Result<()> {
        let is_boundary = |at: usize| at.is_multiple_of(Self::alignment());
        if range.end > self.len || !is_boundary(range.start) || !(is_boundary(range.end) || range.end == self.len) {
            return Err(io::Error::new(io::ErrorKind::InvalidInput, "a patch does not fit its file"));
        }
        let address = (self.start + range.start) as *mut c_void;
        // SAFETY: these are whole pages of our own range, and they stay readable.
        checked(unsafe { libc::mmap(address, range.len(), libc::PROT_READ, flags | libc::MAP_FIXED, file, 0) })
            .map(drop)
    }
}

impl Drop for Patchwork {
    fn drop(&mut self) {
        self.guard = None;
        // SAFETY: the range is our own, and nothing borrows from it any more.
        unsafe { libc::munmap(self.start as *mut c_void, self.len.max(1)) };
    }
}

fn checked(address: *mut c_void) -> io::Result<usize> {
    if address == libc::MAP_FAILED { Err(io::Error::last_os_error()) } else { Ok(address.expose_provenance()) }
}
