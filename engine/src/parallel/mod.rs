//! Work that starts on the calling thread, and takes more threads only once it has proved long enough to repay them.

mod offer;
mod placement;
mod pool;

use std::num::NonZero;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{LazyLock, OnceLock};
use std::time::{Duration, Instant};

use parking_lot::Mutex;

use self::offer::StepLength;
pub use self::placement::wake_pool;
pub use self::pool::{run_beside_pool, without_holding_the_pool};
use crate::Result;
use crate::platform::{Step, StoreTraffic};

/// More than it costs to wake a thread, which the shortest reads would never repay.
const WORK_ALONE: Duration = Duration::from_micros(30);

/// Zero means one for each core, and more than that would gain nothing.
pub(crate) fn threads(wanted: usize) -> usize {
    static CORES: LazyLock<usize> = LazyLock::new(|| std::thread::available_parallelism().map_or(1, NonZero::get));
    if wanted == 0 { *CORES } else { wanted.min(*CORES) }
}

/// Calls `step` on up to `threads` threads, on each until it returns false, and on all until one call fails.
///
/// Each call is a [`Step`], so it must keep none of a part's bytes for a later one.
pub(crate) fn repeat(threads: usize, step: impl Fn() -> Result<bool> + Sync) -> Result<()> {
    let start = Instant::now();
    while threads <= 1 || start.elapsed() < WORK_ALONE {
        let _step = Step::begin();
        if !step()? {
            return Ok(());
        }
    }
    repeat_together(threads, StepLength::Short, step)
}

/// As [`repeat`], for the long steps of a flush or a merge. They get threads of their own, and hold up no query.
pub(crate) fn repeat_on_all(threads: usize, step: impl Fn() -> Result<bool> + Sync) -> Result<()> {
    repeat_together(threads, StepLength::Long, step)
}

fn repeat_together(threads: usize, length: StepLength, step: impl Fn() -> Result<bool> + Sync) -> Result<()> {
    let (failure, traffic) = (OnceLock::new(), StoreTraffic::of_this_thread());
    let step = || {
        let _step = Step::begin_for(traffic.as_ref());
        step()
    };
    let until_failure = || failure.get().is_none() && step().map_err(|error| failure.set(error)).unwrap_or(false);
    offer::share(threads.saturating_sub(1), length, &until_failure);
    failure.into_inner().map_or(Ok(()), Err)
}

/// When tasks get more threads than the caller's.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Start {
    /// A query's, once they have proved long enough.
    Alone,
    /// A query's, which are known to be many.
    AtOnce,
    /// Those of a flush or a merge, at once.
    Together,
}

/// Runs tasks `0..count` of a query, each at least long enough to wake a thread for. Zero threads are one for each core.
pub fn share_tasks(threads: usize, count: usize, task: &(dyn Fn(usize) + Sync)) {
    let task = |number| {
        task(number);
        Ok(())
    };
    _ = map(self::threads(threads), Start::AtOnce, count, task);
}

/// The results of tasks `0..count`, in order.
pub(crate) fn map<T: Send + 'static>(
    threads: usize,
    start: Start,
    count: usize,
    task: impl Fn(usize) -> Result<T> + Sync,
) -> Result<Vec<T>> {
    let (next, results) = (AtomicUsize::new(0), Mutex::new(Vec::with_capacity(count)));
    let step = || {
        let position = next.fetch_add(1, Relaxed);
        if position < count {
            let result = task(position)?;
            results.lock().push((position, result));
        }
        Ok(next.load(Relaxed) < count)
    };
    match start {
        Start::Alone => repeat(threads.min(count), step),
        Start::AtOnce => repeat_together(threads.min(count), StepLength::Short, step),
        Start::Together => repeat_on_all(threads.min(count), step),
    }?;
    let mut results = results.into_inner();
    results.sort_unstable_by_key(|(position, _)| *position);
    Ok(results.into_iter().map(|(_, result)| result).collect())
}
