//! Counts the memory that a row group's pages, and the values made of them, take at once.

use std::sync::atomic::AtomicUsize;
use std::sync::atomic::Ordering::Relaxed;

use grainlog_types::Result;

use crate::wire::Limit;

/// Shared by the readers of a row group's columns. They run on one thread, but the library wants them to be `Send`.
#[derive(Default)]
pub(super) struct PageMemory {
    held: AtomicUsize,
    /// The part of `held` that only the batch being read still needs.
    passed: AtomicUsize,
    ended_batches: AtomicUsize,
}

impl PageMemory {
    /// Call it before the memory is taken.
    pub(super) fn hold(&self, bytes: usize) -> Result<()> {
        let held = self.held.load(Relaxed).saturating_add(bytes);
        Limit::PAGES.check(held).map(|()| self.held.store(held, Relaxed))
    }

    /// A column has moved on from a page, whose values are still in the batch.
    pub(super) fn pass(&self, bytes: usize) {
        self.passed.fetch_add(bytes, Relaxed);
    }

    pub(super) fn end_batch(&self) {
        self.held.fetch_sub(self.passed.swap(0, Relaxed), Relaxed);
        self.ended_batches.fetch_add(1, Relaxed);
    }

    /// The number of the batch that is being read.
    pub(super) fn batch(&self) -> usize {
        self.ended_batches.load(Relaxed)
    }
}
