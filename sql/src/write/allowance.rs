//! How much memory rows may take before they are in a log, for one write and for all of them together.
//!
//! | write | counts towards | when that is used up |
//! | --- | --- | --- |
//! | an INSERT | its query's memory, and so that of all queries | It fails as a query does. |
//! | a request | [`Limits::shared`] | It waits for other requests, and then is told to try again. |
//! | a stream | its share of [`STREAM_BYTES`] | It stores what it has. |
//!
//! The three are apart so that no query, however heavy or slow, can hold up a shipper.
//!
//! Requests that each hold some memory and wait for more could wait for one another for ever. So when the shared memory
//! is used up, one of them leaves it, and goes on *alone* under no limit but its own. That one never waits, and when it
//! has stored its rows the next takes its place.

use std::sync::Arc;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::time::{Duration, Instant};

use grainlog_engine::MemoryBudget;
use grainlog_types::{Error, ErrorCode, Result};
use parking_lot::{Condvar, Mutex};

use super::feeding::QueryMeans;

/// Input of up to this size, once decompressed, is stored whole or not at all.
pub const ATOMIC_INPUT_BYTES: usize = 64 << 20;
/// What that input may be expected to take as columns. An INSERT that holds more is stored in steps.
const FIRST_STEP_BYTES: usize = 4 * ATOMIC_INPUT_BYTES;
/// Once an INSERT is no longer atomic, smaller steps need less memory.
const LATER_STEP_BYTES: usize = 32 << 20;

/// For all streams together.
const STREAM_BYTES: usize = 64 << 20;
/// Larger batches gain nothing, and smaller ones spend their time on the cost of an append.
const MAX_STREAM_BATCH_BYTES: usize = 2 << 20;
const MIN_STREAM_BATCH_BYTES: usize = 64 << 10;

/// The limits on requests. Sizes are in bytes.
struct Limits {
    /// For one request. Its rows can take far more than its body, which states what they share only once.
    each: usize,
    /// For all requests together, but the one that goes on alone.
    shared: usize,
    /// A request of up to this size may use `spare` as well, so that it does not queue behind large ones.
    small: usize,
    spare: usize,
    wait: Duration,
}

impl Default for Limits {
    fn default() -> Self {
        Self { each: 512 << 20, shared: 256 << 20, small: 4 << 20, spare: 64 << 20, wait: Duration::from_secs(10) }
    }
}

/// The memory of all writes that are not queries.
#[derive(Default)]
pub(super) struct SenderMemory {
    limits: Limits,
    requests: Mutex<Requests>,
    freed: Condvar,
    streams: AtomicUsize,
}

#[derive(Default)]
struct Requests {
    shared_bytes: usize,
    is_one_alone: bool,
}

impl SenderMemory {
    /// Finds room for a request that has `held` bytes of the shared memory and needs `more`. Returns whether it now goes
    /// on alone.
    fn make_room(&self, held: usize, more: usize) -> Result<bool> {
        let Limits { shared, small, spare, wait, .. } = self.limits;
        let limit = if held + more <= small { shared + spare } else { shared };
        let deadline = Instant::now() + wait;
        let mut requests = self.requests.lock();
        loop {
            if requests.shared_bytes + more <= limit {
                requests.shared_bytes += more;
                return Ok(false);
            }
            if !requests.is_one_alone {
                requests.is_one_alone = true;
                requests.shared_bytes -= held;
                self.freed.notify_all();
                return Ok(true);
            }
            if self.freed.wait_until(&mut requests, deadline).timed_out() {
                let message = "Other requests' rows take all the memory that there is for rows on their way to storage";
                return Err(Error::new(ErrorCode::TooManySimultaneousQueries, format!("{message}. Try again")));
            }
        }
    }
}

/// The memory that one write holds. Dropping it gives that back.
pub(super) struct Allowance {
    payer: Payer,
    held_bytes: usize,
}

enum Payer {
    Insert(QueryMeans),
    Request { memory: Arc<SenderMemory>, is_alone: bool },
    Stream(Arc<SenderMemory>),
}

impl Allowance {
    pub(super) fn for_insert(means: QueryMeans) -> Self {
        Self { payer: Payer::Insert(means), held_bytes: 0 }
    }

    pub(super) fn for_request(memory: Arc<SenderMemory>) -> Self {
        Self { payer: Payer::Request { memory, is_alone: false }, held_bytes: 0 }
    }

    pub(super) fn for_stream(memory: Arc<SenderMemory>) -> Self {
        memory.streams.fetch_add(1, Relaxed);
        Self { payer: Payer::Stream(memory), held_bytes: 0 }
    }

    pub(super) fn is_insert(&self) -> bool {
        matches!(self.payer, Payer::Insert(_))
    }

    pub(super) fn is_stream(&self) -> bool {
        matches!(self.payer, Payer::Stream(_))
    }

    /// What its query runs with, if it is an INSERT.
    pub(super) fn query_means(&self) -> Option<QueryMeans> {
        if let Payer::Insert(means) = &self.payer { Some(means.clone()) } else { None }
    }

    /// How much a write that can be stored in steps should gather for the next.
    pub(super) fn step_bytes(&self, is_first: bool) -> usize {
        match &self.payer {
            Payer::Stream(memory) => {
                (STREAM_BYTES / memory.streams.load(Relaxed)).clamp(MIN_STREAM_BATCH_BYTES, MAX_STREAM_BATCH_BYTES)
            }
            _ if is_first => FIRST_STEP_BYTES,
            _ => LATER_STEP_BYTES,
        }
    }

    pub(super) fn held_bytes(&self) -> usize {
        self.held_bytes
    }

    pub(super) fn take(&mut self, bytes: usize) -> Result<()> {
        match &mut self.payer {
            Payer::Insert(means) => means.memory.hold_at_once(bytes)?,
            Payer::Request { memory, .. } if self.held_bytes + bytes > memory.limits.each => {
                let message = format!("One write's rows may take at most {} MiB. Send fewer", memory.limits.each >> 20);
                return Err(Error::new(ErrorCode::TooManyBytes, message));
            }
            Payer::Request { memory, is_alone } => *is_alone = *is_alone || memory.make_room(self.held_bytes, bytes)?,
            // It has kept to its share while it gathered them.
            Payer::Stream(_) => {}
        }
        self.held_bytes += bytes;
        Ok(())
    }

    pub(super) fn give_back(&mut self) {
        let bytes = std::mem::take(&mut self.held_bytes);
        match &mut self.payer {
            Payer::Insert(means) => means.memory.release(bytes),
            Payer::Request { memory, is_alone } => {
                let mut requests = memory.requests.lock();
                if std::mem::take(is_alone) {
                    requests.is_one_alone = false;
                } else {
                    requests.shared_bytes -= bytes;
                }
                memory.freed.notify_all();
            }
            Payer::Stream(_) => {}
        }
    }
}

impl Drop for Allowance {
    fn drop(&mut self) {
        self.give_back();
        if let Payer::Stream(memory) = &self.payer {
            memory.streams.fetch_sub(1, Relaxed);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    fn memory(wait: Duration) -> Arc<SenderMemory> {
        let limits = Limits { each: 200, shared: 100, small: 5, spare: 10, wait };
        Arc::new(SenderMemory { limits, ..SenderMemory::default() })
    }

    fn code(outcome: Result<()>) -> Option<ErrorCode> {
        outcome.err().map(|error| error.code)
    }

    #[test]
    fn full_memory_refuses_a_large_request_for_now_and_lets_a_small_one_pass() -> Result<()> {
        let memory = memory(Duration::ZERO);
        let [mut sharing, mut alone, mut late, mut small] = [(); 4].map(|()| Allowance::for_request(memory.clone()));
        sharing.take(100)?;
        alone.take(200)?;
        assert_eq!(code(alone.take(1)), Some(ErrorCode::TooManyBytes));
        assert_eq!(code(late.take(6)), Some(ErrorCode::TooManySimultaneousQueries));
        small.take(5)?;
        drop(alone);
        late.take(200)
    }

    #[test]
    fn requests_that_together_need_too_much_all_finish_within_the_bound() {
        let (memory, all_held) = (memory(Duration::from_secs(3600)), AtomicUsize::new(0));
        let request = |random: &mut fastrand::Rng| {
            let (mut allowance, wanted) = (Allowance::for_request(memory.clone()), random.usize(1..=180));
            while allowance.held_bytes() < wanted {
                let bytes = random.usize(1..=20);
                assert_eq!(allowance.take(bytes), Ok(()));
                assert!(all_held.fetch_add(bytes, Relaxed) + bytes <= 200 + 100 + 10);
                thread::yield_now();
            }
            all_held.fetch_sub(allowance.held_bytes(), Relaxed);
        };
        thread::scope(|scope| {
            for mut random in (0..8).map(fastrand::Rng::with_seed) {
                scope.spawn(move || (0..30).for_each(|_| request(&mut random)));
            }
        });
        let requests = memory.requests.lock();
        assert_eq!((requests.shared_bytes, requests.is_one_alone), (0, false));
    }

    #[test]
    fn streams_share_their_memory() {
        let memory = Arc::<SenderMemory>::default();
        let mut streams: Vec<_> = (0..128).map(|_| Allowance::for_stream(memory.clone())).collect();
        assert_eq!(streams[0].step_bytes(true), 512 << 10);
        streams.truncate(1);
        assert_eq!(streams[0].step_bytes(true), 2 << 20);
    }
}
