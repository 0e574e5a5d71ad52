//! The one pool of threads for query work, with a thread for each core but one.
//!
//! A query runs on its caller's thread. The pool runs its other partitions, and helps with the engine's reads. No
//! task keeps a thread for long, so a short query never waits for the end of a long one.

use std::cell::Cell;
use std::pin::pin;
use std::sync::atomic::{AtomicBool, Ordering};
use std::sync::{Arc, OnceLock};
use std::task::{Context, Poll, Wake, Waker};
use std::thread::{self, Thread};
use std::time::{Duration, Instant};

use tokio::runtime::{Builder, Handle, Runtime};

use super::placement::leave_wakers_core;
use crate::{Error, Result};

/// A plan recurses once for each of its steps, and an expression once for each level of its nesting.
const STACK_BYTES: usize = 16 << 20;
/// Threads that wait, for memory or for the disk, and so do not count among the pool's own.
const MAX_WAITING_THREADS: usize = 4096;
/// A query's steps follow each other closely, and a core that has gone to sleep is slow to wake.
pub(super) const STAY_AWAKE: Duration = Duration::from_micros(200);

thread_local! {
    static IS_IN_POOL: Cell<bool> = const { Cell::new(false) };
}

/// The pool, as a runtime to spawn tasks on. It starts at the first call, and fails only if no thread can start.
pub(super) fn query_pool() -> Result<&'static Handle> {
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
        .on_thread_unpark(leave_wakers_core)
        .build()
        .map_err(|error| Error::Invalid(format!("Cannot start the threads for queries: {error}")))?;
    if let Err(second) = POOL.set(started) {
        second.shutdown_background();
    }
    query_pool()
}

/// Runs a future on this thread, with the pool as the runtime for the tasks that it spawns.
///
/// A runtime's own way to do so refuses a thread that is within another runtime, as an HTTP connection's is.
pub fn run_beside_pool<T>(future: impl Future<Output = T>) -> Result<T> {
    let _spawns_on = query_pool()?.enter();
    let signal = Arc::new(Signal { is_raised: AtomicBool::new(false), thread: thread::current() });
    // The other runtime would never get to renew a task's budget that ran out here.
    let (mut future, waker) = (pin!(tokio::task::unconstrained(future)), Waker::from(signal.clone()));
    loop {
        if let Poll::Ready(output) = future.as_mut().poll(&mut Context::from_waker(&waker)) {
            return Ok(output);
        }
        let began = Instant::now();
        while !signal.is_raised.swap(false, Ordering::Acquire) {
            if began.elapsed() < STAY_AWAKE { thread::yield_now() } else { thread::park() }
        }
    }
}

struct Signal {
    is_raised: AtomicBool,
    thread: Thread,
}

impl Wake for Signal {
    fn wake(self: Arc<Self>) {
        self.is_raised.store(true, Ordering::Release);
        self.thread.unpark();
    }
}

/// Runs work that may take long or wait. If this is one of the pool's threads, another takes its place meanwhile.
pub fn without_holding_the_pool<T>(work: impl FnOnce() -> T) -> T {
    if IS_IN_POOL.get() { tokio::task::block_in_place(work) } else { work() }
}
