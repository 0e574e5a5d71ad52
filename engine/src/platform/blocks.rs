//! Which blocks of a file have been found to match their checksums.

use std::ops::Range;
use std::sync::atomic::{AtomicU64, Ordering::SeqCst};

/// A page of memory, so that verifying a read touches nothing that the read itself would not.
pub(crate) const BLOCK_BYTES: usize = 4096;

/// A bit for each block. Clones share the bits.
#[derive(Clone)]
pub(crate) struct VerifiedBlocks(std::sync::Arc<[AtomicU64]>);

impl VerifiedBlocks {
    pub(crate) fn none_of(len: usize) -> Self {
        Self((0..len.div_ceil(BLOCK_BYTES).div_ceil(64)).map(|_| AtomicU64::new(0)).collect())
    }

    /// The blocks of these bytes, from the first that has not been verified.
    #[inline]
    pub(crate) fn missing(&self, range: Range<usize>) -> Option<Range<usize>> {
        let Range { start: mut block, end } = blocks_of(range);
        while block < end {
            match (self.0[block / 64].load(SeqCst) >> (block % 64)).trailing_ones() {
                0 => return Some(block..end),
                verified => block += verified as usize,
            }
        }
        None
    }

    pub(crate) fn has(&self, block: usize) -> bool {
        self.0[block / 64].load(SeqCst) >> (block % 64) & 1 == 1
    }

    pub(crate) fn add(&self, block: usize) {
        self.0[block / 64].fetch_or(1 << (block % 64), SeqCst);
    }

    pub(super) fn forget(&self, range: Range<usize>) {
        blocks_of(range).for_each(|block| _ = self.0[block / 64].fetch_and(!(1 << (block % 64)), SeqCst));
    }
}

#[inline]
fn blocks_of(range: Range<usize>) -> Range<usize> {
    range.start / BLOCK_BYTES..range.end.div_ceil(BLOCK_BYTES)
}
