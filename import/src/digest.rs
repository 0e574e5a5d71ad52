//! Hashes of a text's starts, by which a longer or a shorter copy of it is known.

use xxhash_rust::xxh3::Xxh3;

const FIRST_CHECKPOINT: u64 = 16;

/// An offset in a text, and the hash of all before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) struct Point {
    pub(crate) offset: u64,
    pub(crate) hash: u64,
}

/// Follows a text from its start.
pub(crate) struct Digest {
    hasher: Xxh3,
    offset: u64,
    /// The low bits of the hash at fixed offsets, four to each doubling. So whatever a copy's length, they cover at
    /// least four fifths of it.
    checkpoints: Vec<u16>,
    next_checkpoint: u64,
}

impl Default for Digest {
    fn default() -> Self {
        Self { hasher: Xxh3::new(), offset: 0, checkpoints: Vec::new(), next_checkpoint: FIRST_CHECKPOINT }
    }
}

impl Digest {
    pub(crate) fn advance(&mut self, mut bytes: &[u8]) {
        while let Some((before, after)) = bytes.split_at_checked((self.next_checkpoint - self.offset) as usize) {
            self.hasher.update(before);
            self.checkpoints.push(self.hasher.digest() as u16);
            (bytes, self.offset) = (after, self.next_checkpoint);
            self.next_checkpoint += 1 << (self.offset.ilog2() - 2);
        }
        self.hasher.update(bytes);
        self.offset += bytes.len() as u64;
    }

    pub(crate) fn offset(&self) -> u64 {
        self.offset
    }

    pub(crate) fn point(&self) -> Point {
        Point { offset: self.offset, hash: self.hasher.digest() }
    }

    pub(crate) fn checkpoints(&self) -> &[u16] {
        &self.checkpoints
    }
}
