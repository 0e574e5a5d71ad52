//! Runs the same work on several streams at once.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread;

use grainlog_types::{Block, Error, ErrorCode, Result};

use super::Blocks;

/// Gives each stream a thread, the first the caller's, and gathers what `reduce` makes of them in stream order.
/// When one fails, the others end at their next block.
pub(super) fn reduce_each(streams: Vec<Blocks>, reduce: impl Fn(Blocks) -> Result<Blocks> + Sync) -> Result<Blocks> {
    let failed = Arc::new(AtomicBool::new(false));
    let run = |blocks: Blocks| {
        let others_failed = failed.clone();
        let reduced = reduce(Box::new(blocks.take_while(move |_| !others_failed.load(Relaxed))));
        reduced.and_then(Iterator::collect::<Result<Vec<Block>>>).inspect_err(|_| failed.store(true, Relaxed))
    };
    let mut streams = streams.into_iter();
    let first = streams.next();
    let results: Vec<_> = thread::scope(|scope| {
        let spawn = |blocks| {
            let spawned = thread::Builder::new().name("query".into()).spawn_scoped(scope, || run(blocks));
            spawned.inspect_err(|_| failed.store(true, Relaxed))
        };
        let others: Vec<_> = streams.map(spawn).collect();
        let joined = others.into_iter().map(|spawned| match spawned {
            Ok(thread) => thread.join().unwrap_or_else(|panic| std::panic::resume_unwind(panic)),
            Err(error) => Err(Error::new(ErrorCode::SystemError, format!("Cannot start a thread: {error}"))),
        });
        first.map(run).into_iter().chain(joined).collect()
    });
    Ok(Box::new(results.into_iter().collect::<Result<Vec<_>>>()?.into_iter().flatten().map(Ok)))
}
