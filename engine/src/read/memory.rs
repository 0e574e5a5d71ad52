//! How a read asks for memory before it takes it, and gives it back.

use std::sync::Arc;

use grainlog_types::Result;

/// The blocks that pass between steps are not reserved, so their size follows the memory that there is.
const MAX_BLOCK_BYTES: usize = 1 << 20;
const BLOCKS_IN_WORKING_ROOM: usize = 64;

/// What the asker would do without the memory.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Need {
    /// Fail. So it waits for its turn, and a refusal is an error.
    Required,
    /// Move rows to disk, or hand them on unfinished. It waits for its turn, and is refused while some room is left.
    Spillable,
    /// Work in smaller steps. It never waits.
    Optional,
}

/// One query's share of the memory.
pub trait MemoryBudget: Send + Sync {
    /// Counts the bytes, or returns false.
    fn take(&self, bytes: usize, need: Need) -> Result<bool>;

    /// Stops counting bytes that were taken.
    fn release(&self, bytes: usize);

    /// What a step that can spill may always have, however much the query's other steps hold.
    fn working_room(&self) -> usize;

    /// Counts the bytes until the query ends, or until they are released.
    fn hold(&self, bytes: usize) -> Result<()> {
        self.take(bytes, Need::Required).map(drop)
    }
}

/// Bytes that one step has counted against its query. Dropping it gives them back.
#[derive(Default)]
pub struct Reservation {
    /// With none, there is no limit.
    budget: Option<Arc<dyn MemoryBudget>>,
    bytes: usize,
}

impl Reservation {
    /// Of no bytes yet.
    pub fn new(budget: Option<Arc<dyn MemoryBudget>>) -> Self {
        Self { budget, bytes: 0 }
    }

    /// Makes it this many bytes, or fails.
    pub fn resize(&mut self, bytes: usize) -> Result<()> {
        self.try_resize(bytes, Need::Required).map(drop)
    }

    /// Makes it this many bytes, or returns false and leaves it as it was.
    pub fn try_resize(&mut self, bytes: usize, need: Need) -> Result<bool> {
        match &self.budget {
            Some(budget) if bytes > self.bytes => {
                let is_too_little_to_spill = need == Need::Spillable && bytes <= budget.working_room();
                if !budget.take(bytes - self.bytes, if is_too_little_to_spill { Need::Required } else { need })? {
                    return Ok(false);
                }
                self.bytes = bytes;
            }
            _ => self.shrink_to(bytes),
        }
        Ok(true)
    }

    /// As [`Self::try_resize`], by so many bytes more.
    pub fn try_grow(&mut self, bytes: usize, need: Need) -> Result<bool> {
        self.try_resize(self.bytes.saturating_add(bytes), need)
    }

    /// Gives back whatever it has over this many bytes.
    pub fn shrink_to(&mut self, bytes: usize) {
        if let Some(budget) = self.budget.as_ref().filter(|_| bytes < self.bytes) {
            budget.release(self.bytes - bytes);
            self.bytes = bytes;
        }
    }

    /// The size at which a step that rows come from should end a block.
    pub fn block_bytes(&self) -> usize {
        (self.working_room() / BLOCKS_IN_WORKING_ROOM).clamp(1, MAX_BLOCK_BYTES)
    }

    /// See [`MemoryBudget::working_room`].
    pub fn working_room(&self) -> usize {
        self.budget.as_ref().map_or(usize::MAX, |budget| budget.working_room())
    }
}

impl Drop for Reservation {
    fn drop(&mut self) {
        self.shrink_to(0);
    }
}
