//! Counts what running queries hold in memory, and refuses them more than their limits.
//!
//! Only what grows with the input is counted: groups, sorts, windows, the held side of a join, IN's members,
//! large results of functions, and the rows that an INSERT has not yet stored.

use std::fmt;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock};

use datafusion_common::DataFusionError;
use datafusion_execution::memory_pool::{MemoryPool, MemoryReservation};
use grainlog_engine::MemoryBudget;
use grainlog_types::{Block, Error, ErrorCode, Result};

use crate::columns::bytes_of;
use crate::execute::Blocks;

const DEFAULT_SERVER_BYTES: usize = 4 << 30;

/// What all queries hold together.
#[derive(Debug)]
pub(crate) struct ServerMemory {
    pub limit: AtomicUsize,
    held: AtomicUsize,
}

impl Default for ServerMemory {
    fn default() -> Self {
        Self { limit: DEFAULT_SERVER_BYTES.into(), held: 0.into() }
    }
}

#[derive(Debug)]
pub(crate) struct QueryMemory {
    server: Arc<ServerMemory>,
    /// `max_memory_usage`. Zero means only the server's limit.
    pub limit: AtomicUsize,
    held: AtomicUsize,
    peak: AtomicUsize,
    refusal: OnceLock<Error>,
}

impl QueryMemory {
    pub(crate) fn new(server: Arc<ServerMemory>) -> Self {
        Self { server, limit: 0.into(), held: 0.into(), peak: 0.into(), refusal: OnceLock::new() }
    }

    pub(crate) fn peak(&self) -> u64 {
        self.peak.load(Relaxed) as u64
    }

    /// Why DataFusion was refused memory, if it was. Its own error would speak of spilling to disk.
    pub(crate) fn refusal(&self) -> Option<Error> {
        self.refusal.get().cloned()
    }

    /// Gathers blocks, and counts each so many times: once more for each copy that the caller will make.
    pub(crate) fn gather(&self, blocks: Blocks, copies: usize) -> Result<Vec<Block>> {
        blocks.map(|block| block.and_then(|block| self.hold(copies * bytes_of(&block)?).map(|()| block))).collect()
    }

    /// Gives what the query and the server then hold.
    fn add(&self, bytes: usize) -> (usize, usize) {
        (self.held.fetch_add(bytes, Relaxed) + bytes, self.server.held.fetch_add(bytes, Relaxed) + bytes)
    }

    pub(crate) fn release(&self, bytes: usize) {
        self.held.fetch_sub(bytes, Relaxed);
        self.server.held.fetch_sub(bytes, Relaxed);
    }
}

impl MemoryBudget for QueryMemory {
    fn hold(&self, bytes: usize) -> Result<()> {
        let (own, all) = self.add(bytes);
        let (own_limit, server_limit) = (self.limit.load(Relaxed), self.server.limit.load(Relaxed));
        let exceeded = if own_limit != 0 && own > own_limit {
            format!("The query needs more than max_memory_usage, which is {own_limit} bytes")
        } else if all > server_limit {
            format!("The running queries need more than the {server_limit} bytes that the server gives them together")
        } else {
            self.peak.fetch_max(own, Relaxed);
            return Ok(());
        };
        self.release(bytes);
        let message = format!("Memory limit exceeded. {exceeded}. Filter more, group by less, or add a LIMIT");
        Err(Error::new(ErrorCode::MemoryLimitExceeded, message))
    }
}

impl Drop for QueryMemory {
    fn drop(&mut self) {
        self.release(self.held.load(Relaxed));
    }
}

impl fmt::Display for QueryMemory {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.name())
    }
}

impl MemoryPool for QueryMemory {
    fn name(&self) -> &str {
        "query"
    }

    fn grow(&self, _: &MemoryReservation, bytes: usize) {
        self.add(bytes);
    }

    fn shrink(&self, _: &MemoryReservation, bytes: usize) {
        self.release(bytes);
    }

    fn try_grow(&self, _: &MemoryReservation, bytes: usize) -> datafusion_common::Result<()> {
        self.hold(bytes).map_err(|error| DataFusionError::External(self.refusal.get_or_init(|| error).clone().into()))
    }

    fn reserved(&self) -> usize {
        self.held.load(Relaxed)
    }
}
