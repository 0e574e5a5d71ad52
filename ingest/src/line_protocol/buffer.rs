//! Input that has been read but not yet parsed.

use std::io::{self, Read};

/// The size at which the buffer starts. A sender of a few lines at a time never needs more.
const MIN_READ_BYTES: usize = 4096;

#[derive(Default)]
pub(super) struct ReadBuffer {
    bytes: Vec<u8>,
    start: usize,
    end: usize,
    next_read: usize,
}

impl ReadBuffer {
    #[inline]
    pub(super) fn unread(&self) -> &[u8] {
        &self.bytes[self.start..self.end]
    }

    #[inline]
    pub(super) fn consume(&mut self, count: usize) -> &[u8] {
        self.start += count;
        &self.bytes[self.start - count..self.start]
    }

    pub(super) fn read_from(&mut self, source: &mut impl Read, max_bytes: usize) -> io::Result<usize> {
        let wanted = self.next_read.min(max_bytes).max(MIN_READ_BYTES);
        let count = source.read(self.room(wanted))?;
        self.end += count;
        self.next_read = if count == wanted { wanted * 2 } else { wanted };
        Ok(count)
    }

    pub(super) fn push(&mut self, byte: u8) {
        self.room(1)[0] = byte;
        self.end += 1;
    }

    pub(super) fn shrink(&mut self) {
        self.next_read = MIN_READ_BYTES;
        self.room(MIN_READ_BYTES);
        self.bytes.truncate(self.end + MIN_READ_BYTES);
        self.bytes.shrink_to_fit();
    }

    /// Moves what is unread to the front, and gives `count` bytes after it.
    fn room(&mut self, count: usize) -> &mut [u8] {
        if self.start > 0 {
            self.bytes.copy_within(self.start..self.end, 0);
            self.end -= std::mem::take(&mut self.start);
        }
        if self.bytes.len() < self.end + count {
            self.bytes.resize(self.end + count, 0);
        }
        &mut self.bytes[self.end..self.end + count]
    }
}
