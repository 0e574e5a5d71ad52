//! Shares the server's memory for queries out among them.
//!
//! Only what grows with the input is counted: groups, sorts, windows, the held side of a join, IN's members, rows that
//! are read ahead, large results of functions, and the rows that an INSERT has not yet stored.
//!
//! Queries that each hold some memory and wait for more could wait for one another for ever. So there are three tiers.
//!
//! | tier | size | who may use it |
//! | --- | --- | --- |
//! | allowance | 1/256 of the limit | Every query, at once. So a cheap query never waits. |
//! | common room | 1/4 of the limit | Any query, as long as twice as much as it holds is left for the others. |
//! | the turn | all the rest | One query at a time, in the order of asking. It never waits, so it always ends. |

use std::collections::VecDeque;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use grainlog_engine::{MemoryBudget, Need, ReadProgress, without_holding_the_pool};
use grainlog_functions::Meter;
use grainlog_types::{Error, ErrorCode, Result};
use parking_lot::{Condvar, Mutex, MutexGuard};

const DEFAULT_SERVER_BYTES: usize = 4 << 30;
const ALLOWANCES: usize = 256;
const COMMON_ROOMS: usize = 4;
/// A step spills when its query would hold more than half of the limit. The other half is for the copies that
/// spilling makes, for a hash table while it doubles, and for the steps that cannot spill.
const SPILLING_SHARES: usize = 2;
const WORKING_ROOMS: usize = 16;
/// An allocator keeps freed memory for a while, and cannot always use it again. This bounds that to a share of the limit.
const TRIMS_FOR_THE_LIMIT: usize = 4;
/// How often a waiting query looks whether it has been cancelled, and whether the turn is being used.
const WAITING_ROUND: Duration = Duration::from_millis(25);
/// A query loses the turn once it has been seen this often to make no use of it, as while its client reads slowly.
const IDLE_ROUNDS: usize = 40;

/// What all queries hold together.
pub(crate) struct ServerMemory {
    pub limit: AtomicUsize,
    /// Asks the allocator to give freed memory back to the system.
    pub trim: OnceLock<fn()>,
    ledger: Mutex<Ledger>,
    changed: Condvar,
}

#[derive(Default)]
struct Ledger {
    held: usize,
    freed_since_trim: usize,
    turn: Option<Turn>,
    /// A query is here once for each of its threads that waits.
    waiting: VecDeque<Arc<Account>>,
}

struct Turn {
    account: Arc<Account>,
    idle_rounds: usize,
}

/// What other queries may need to know of one.
#[derive(Default)]
struct Account {
    /// Changed only under the ledger's lock.
    held: AtomicUsize,
    /// The threads that are running it. There are none while it waits for its client.
    workers: AtomicUsize,
    /// Those of them that wait for a lock, whose holder may be waiting for the turn.
    blocked: AtomicUsize,
}

impl Account {
    fn is_at_work(&self) -> bool {
        self.workers.load(Relaxed) > 0 && self.blocked.load(Relaxed) == 0
    }
}

impl Default for ServerMemory {
    fn default() -> Self {
        Self {
            limit: DEFAULT_SERVER_BYTES.into(),
            trim: OnceLock::new(),
            ledger: Mutex::default(),
            changed: Condvar::new(),
        }
    }
}

impl ServerMemory {
    pub(crate) fn trim_now(&self) {
        self.trim.get().inspect(|trim| trim());
    }
}

impl Ledger {
    fn has_turn(&self, account: &Arc<Account>) -> bool {
        self.turn.as_ref().is_some_and(|turn| Arc::ptr_eq(&turn.account, account))
    }

    /// Whether a query without the turn may hold `wanted` bytes, which is `more` than now.
    fn has_common_room(&self, wanted: usize, more: usize, limit: usize) -> bool {
        let in_common = self.held + more - self.turn.as_ref().map_or(0, |turn| turn.account.held.load(Relaxed));
        in_common + 2 * wanted <= limit / COMMON_ROOMS && self.held + more <= limit
    }

    /// Gives the turn to this query, if it is free and no other has waited longer.
    fn take_turn(&mut self, account: &Arc<Account>) {
        let is_free = self.turn.as_ref().is_none_or(|turn| turn.idle_rounds >= IDLE_ROUNDS);
        if is_free && self.waiting.front().is_none_or(|first| Arc::ptr_eq(first, account)) {
            self.turn = Some(Turn { account: account.clone(), idle_rounds: 0 });
        }
    }
}

/// One query's share.
pub(crate) struct QueryMemory {
    server: Arc<ServerMemory>,
    account: Arc<Account>,
    /// Ends a wait when the query is cancelled.
    progress: Weak<ReadProgress>,
    /// `max_memory_usage`. Zero means only the server's limit.
    pub limit: AtomicUsize,
    peak: AtomicUsize,
}

/// While this lives, a query counts as using its turn.
pub(crate) struct Working(Arc<Account>);

impl Drop for Working {
    fn drop(&mut self) {
        self.0.workers.fetch_sub(1, Relaxed);
    }
}

impl QueryMemory {
    /// The reads of `progress` are counted in it.
    pub(crate) fn new(server: Arc<ServerMemory>, progress: &Arc<ReadProgress>) -> Arc<Self> {
        let (account, limit, peak) = Default::default();
        let memory = Arc::new(Self { server, account, progress: Arc::downgrade(progress), limit, peak });
        progress.count_memory_in(Arc::<Self>::downgrade(&memory));
        memory
    }

    pub(crate) fn held(&self) -> usize {
        self.account.held.load(Relaxed)
    }

    pub(crate) fn peak(&self) -> u64 {
        self.peak.load(Relaxed) as u64
    }

    pub(crate) fn working(&self) -> Working {
        self.account.workers.fetch_add(1, Relaxed);
        Working(self.account.clone())
    }

    /// For taking a lock that another query may hold while it waits for memory. This one can lose its turn meanwhile.
    pub(crate) fn while_blocked<T>(&self, take_lock: impl FnOnce() -> T) -> T {
        self.account.blocked.fetch_add(1, Relaxed);
        let guard = take_lock();
        self.account.blocked.fetch_sub(1, Relaxed);
        guard
    }

    /// Counts the bytes if they fit, and never waits. Rows on their way to a table must not queue behind queries.
    pub(crate) fn hold_at_once(&self, bytes: usize) -> Result<()> {
        self.grant(&mut self.server.ledger.lock(), bytes)
    }

    /// Counts the bytes, unless they are past a limit.
    fn grant(&self, ledger: &mut Ledger, bytes: usize) -> Result<()> {
        let (wanted, server_limit) = (self.held().saturating_add(bytes), self.server.limit.load(Relaxed));
        let own_limit = self.limit.load(Relaxed);
        let exceeded = if own_limit != 0 && wanted > own_limit {
            format!("The query needs more than max_memory_usage, which is {own_limit} bytes")
        } else if ledger.held.saturating_add(bytes) > server_limit && wanted > server_limit / ALLOWANCES {
            format!("The running queries need more than the {server_limit} bytes that the server gives them together")
        } else {
            ledger.held += bytes;
            self.account.held.store(wanted, Relaxed);
            self.peak.fetch_max(wanted, Relaxed);
            return Ok(());
        };
        let message =
            format!("Memory limit exceeded. {exceeded}. Filter more, or hold less in a join, an IN or an array");
        Err(Error::new(ErrorCode::MemoryLimitExceeded, message))
    }

    /// The lower of the two limits.
    fn most(&self) -> usize {
        let server_limit = self.server.limit.load(Relaxed);
        Some(self.limit.load(Relaxed)).filter(|own| *own != 0).map_or(server_limit, |own| own.min(server_limit))
    }

    fn may_grow(&self, ledger: &Ledger, bytes: usize) -> bool {
        let (wanted, limit) = (self.held() + bytes, self.server.limit.load(Relaxed));
        wanted <= limit / ALLOWANCES || ledger.has_turn(&self.account) || ledger.has_common_room(wanted, bytes, limit)
    }

    /// Returns once this query may grow, by having the turn or because others have left room.
    fn wait_for_turn(&self, ledger: &mut MutexGuard<'_, Ledger>, bytes: usize) -> Result<()> {
        ledger.waiting.push_back(self.account.clone());
        // An allocator also keeps freed memory for each thread, and this one will have no use for it.
        MutexGuard::unlocked(ledger, || self.server.trim_now());
        let outcome = loop {
            ledger.take_turn(&self.account);
            if self.may_grow(ledger, bytes) {
                break Ok(());
            }
            if let Some(Err(cancelled)) = self.progress.upgrade().map(|progress| progress.check_cancelled()) {
                break Err(cancelled.into());
            }
            let has_timed_out = self.server.changed.wait_for(ledger, WAITING_ROUND).timed_out();
            let is_first = ledger.waiting.front().is_some_and(|first| Arc::ptr_eq(first, &self.account));
            if let Some(Turn { account, idle_rounds }) = ledger.turn.as_mut().filter(|_| has_timed_out && is_first) {
                let holds_little = account.held.load(Relaxed) <= self.server.limit.load(Relaxed) / ALLOWANCES;
                *idle_rounds += usize::from(holds_little || !account.is_at_work());
            }
        };
        if let Some(own) = ledger.waiting.iter().rposition(|waiting| Arc::ptr_eq(waiting, &self.account)) {
            ledger.waiting.remove(own);
        }
        outcome
    }
}

impl MemoryBudget for QueryMemory {
    fn take(&self, bytes: usize, need: Need) -> Result<bool> {
        let mut ledger = self.server.ledger.lock();
        let wanted = self.held().saturating_add(bytes);
        if need != Need::Required && wanted > self.most() / SPILLING_SHARES {
            return Ok(false);
        }
        // What could never be granted is refused with no wait.
        if wanted <= self.most() && !self.may_grow(&ledger, bytes) {
            if need == Need::Optional {
                return Ok(false);
            }
            ledger.take_turn(&self.account);
            if !ledger.has_turn(&self.account) {
                without_holding_the_pool(|| self.wait_for_turn(&mut ledger, bytes))?;
            }
        }
        match self.grant(&mut ledger, bytes) {
            Err(error) if need == Need::Required => Err(error),
            granted => Ok(granted.is_ok()),
        }
    }

    fn release(&self, bytes: usize) {
        let mut ledger = self.server.ledger.lock();
        ledger.held -= bytes;
        self.account.held.fetch_sub(bytes, Relaxed);
        // While nobody needs the turn there is memory to spare, and using freed pages again is quicker.
        ledger.freed_since_trim += if ledger.turn.is_some() { bytes } else { 0 };
        if ledger.freed_since_trim > self.server.limit.load(Relaxed) / TRIMS_FOR_THE_LIMIT {
            ledger.freed_since_trim = 0;
            drop(ledger);
            self.server.trim_now();
        }
    }

    fn working_room(&self) -> usize {
        self.most() / WORKING_ROOMS
    }
}

/// For calls on constants, which are folded as a query is bound. What stays of their results is counted afterwards.
pub(crate) struct FoldingMeter(pub Arc<QueryMemory>);

impl Meter for FoldingMeter {
    fn allow(&self, bytes: usize) -> Result<()> {
        self.0.hold(bytes).map(|()| self.0.release(bytes))
    }
}

impl Drop for QueryMemory {
    fn drop(&mut self) {
        self.release(self.held());
        let mut ledger = self.server.ledger.lock();
        if ledger.has_turn(&self.account) {
            ledger.turn = None;
            self.server.changed.notify_all();
        }
    }
}

#[cfg(test)]
mod tests {
    use std::thread;

    use super::*;

    const LIMIT: usize = 256_000;

    fn queries<const N: usize>() -> [(Arc<QueryMemory>, Arc<ReadProgress>); N] {
        let server = Arc::new(ServerMemory { limit: LIMIT.into(), ..ServerMemory::default() });
        [(); N].map(|()| Arc::default()).map(|progress| (QueryMemory::new(server.clone(), &progress), progress))
    }

    fn await_waiting(server: &ServerMemory, count: usize) {
        while server.ledger.lock().waiting.len() < count {
            thread::yield_now();
        }
    }

    #[test]
    fn heavy_queries_take_turns_in_order_and_cheap_ones_pass() -> Result<()> {
        let [(first, _), second, third, (cheap, _), (modest, _)] = queries();
        let (server, working, order) = (first.server.clone(), first.working(), &Mutex::new(Vec::new()));
        first.hold(LIMIT * 3 / 4)?;
        thread::scope(|scope| {
            for (number, (memory, progress)) in [second, third].into_iter().enumerate() {
                scope.spawn(move || {
                    let _working = (memory.working(), progress);
                    memory.hold(LIMIT * 3 / 4).unwrap();
                    order.lock().push(number);
                });
                await_waiting(&server, number + 1);
            }
            modest.hold(LIMIT / 16)?;
            assert!(!modest.take(LIMIT / 16, Need::Optional)?);
            first.hold(LIMIT * 3 / 16)?;
            cheap.hold(LIMIT / ALLOWANCES)?;
            assert!(order.lock().is_empty());
            drop((working, first));
            Ok::<_, Error>(())
        })?;
        assert_eq!(*order.lock(), [0, 1]);
        drop((cheap, modest));
        assert_eq!(server.ledger.lock().held, 0);
        Ok(())
    }

    #[test]
    fn a_wait_ends_when_it_is_cancelled_or_the_turn_lies_idle() -> Result<()> {
        let [(first, _), (cancelled, progress), (patient, _alive)] = queries();
        let working = first.working();
        first.hold(LIMIT / 4)?;
        progress.cancel();
        assert_eq!(cancelled.hold(LIMIT / 4).unwrap_err().code, ErrorCode::QueryWasCancelled);
        drop(working);
        patient.hold(LIMIT / 4)?;
        assert_eq!((first.held(), patient.held()), (LIMIT / 4, LIMIT / 4));
        Ok(())
    }

    #[test]
    fn the_turn_passes_to_the_holder_of_a_lock_that_its_query_waits_for() -> Result<()> {
        let ([(first, _), (holder, _alive)], lock) = (queries(), Mutex::new(()));
        let (_working, held) = (first.working(), lock.lock());
        first.hold(LIMIT / 4)?;
        thread::scope(|scope| {
            scope.spawn(|| drop(first.while_blocked(|| lock.lock())));
            holder.hold(LIMIT / 4).map(|()| drop(held))
        })?;
        assert_eq!(holder.held(), LIMIT / 4);
        Ok(())
    }

    #[test]
    fn a_step_is_told_to_spill_while_there_is_room_to_do_so() -> Result<()> {
        let [(memory, _)] = queries();
        assert!(memory.take(LIMIT / 2, Need::Spillable)? && !memory.take(1, Need::Spillable)?);
        memory.hold(LIMIT / 2)?;
        assert_eq!(memory.hold(1).unwrap_err().code, ErrorCode::MemoryLimitExceeded);
        Ok(())
    }
}
