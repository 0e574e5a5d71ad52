//! The one pool of threads for query work, with a thread for each core but one.
//!
//! A query runs on its caller's thread. The pool runs its other partitions, and helps with the engine's reads. No
//! task keeps a thread for long, so a short query never waits for the end of a long one.

use std::cell::Cell;
use std::sync::OnceLock;

use tokio::runtime::{Builder, Handle, Runtime};

use crate::{Error, Result};

/// A plan recurses once for each of its steps, and an expression once for each level of its nesting.
const STACK_BYTES: usize = 16 << 20;
/// Threads that wait, for memory or for the disk, and so do not count among the pool's own.
const MAX_WAITING_THREADS: usize = 4096;

thread_local! {
    static IS_IN_POOL: Cell<bool> = const { Cell::new(false) };
}

/// The pool, as a runtime to spawn tasks on. It starts at the first call, and fails only if no thread can start.
pub fn query_pool() -> Result<&'static Handle> {
    static POOL: OnceLock<Runtime> = OnceLock::new();
    if let Some(pool) = POOL.get() {
        return Ok(pool.handle());
    }
    let started = Builder::new_multi_thread()
        .worker_threads((super::threads(0) - 1).max(1))
        .max_blocking_threads(MAX_WAITING_THREADS)
        .thread_name("query")
        .thread_stack_size(STACK_BYTES)
        .on_thread_start(|| IS_IN_POOL.set(true))
        .build()
        .map_err(|error| Error::Invalid(format!("Cannot start the threads for queries: {error}")))?;
    if let Err(second) = POOL.set(started) {
        second.shutdown_background();
    }
    query_pool()
}

/// Runs work that may take long or wait. If this is one of the pool's threads, another takes its place meanwhile.
pub fn without_holding_the_pool<T>(work: impl FnOnce() -> T) -> T {
    if IS_IN_POOL.get() { tokio::task::block_in_place(work) } else { work() }
}
