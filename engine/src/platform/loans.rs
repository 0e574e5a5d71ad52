//! Which cached bytes a thread is reading, so that the cache does not take them away meanwhile.
//!
//! Decoders borrow a part's bytes as plain slices. So work is cut into [`Step`]s, such as the reading of one run, and
//! whatever a step has read is on loan until it ends. A slice must not outlive the step in which it was read. Steps nest,
//! and an inner one may use the slices of those around it.

use std::cell::RefCell;
use std::marker::PhantomData;
use std::ops::Range;
use std::sync::atomic::Ordering::{Relaxed, SeqCst};
use std::sync::atomic::{AtomicBool, AtomicU32, AtomicU64};
use std::sync::{Arc, OnceLock};

/// Loans are counted for stretches of this size. Smaller ones would cost a read more, and hold back less.
const ZONE_BYTES: usize = 256 << 10;
const REMEMBERED_LOANS: usize = 64;

/// A process with only local files does none of this.
static IS_NEEDED: AtomicBool = AtomicBool::new(false);
/// Stands for the time in the cache's choice of what to evict.
static TURN: AtomicU32 = AtomicU32::new(0);

thread_local! {
    static BORROWER: RefCell<Borrower> = const {
        RefCell::new(Borrower { loans: Vec::new(), positions: [0; REMEMBERED_LOANS], steps: 0, traffic: None })
    };
}

struct Borrower {
    loans: Vec<Loan>,
    /// Where in `loans` a zone with each hash was last put. It spares a second loan of the same zone.
    positions: [u32; REMEMBERED_LOANS],
    steps: usize,
    traffic: Option<Arc<StoreTraffic>>,
}

struct Loan(Arc<[Zone]>, usize);

impl Drop for Loan {
    fn drop(&mut self) {
        self.0[self.1].loans.fetch_sub(1, SeqCst);
    }
}

#[derive(Default)]
struct Zone {
    loans: AtomicU32,
    last_turn: AtomicU32,
}

/// The loans of one file's bytes.
pub(super) struct Lender(Arc<[Zone]>);

impl Lender {
    pub(super) fn new(len: usize) -> Self {
        Self((0..len.div_ceil(ZONE_BYTES)).map(|_| Zone::default()).collect())
    }

    /// Until the end of this thread's current step.
    pub(super) fn lend(&self, range: Range<usize>) {
        BORROWER.with_borrow_mut(|Borrower { loans, positions, steps, .. }| {
            // Such a loan would last as long as the thread, which is safe and wastes room.
            debug_assert!(*steps > 0, "a part in a store is read outside any step");
            for number in zones_of(range) {
                let zone = &self.0[number];
                let position = &mut positions[std::ptr::from_ref(zone).addr() / size_of::<Zone>() % REMEMBERED_LOANS];
                if !loans.get(*position as usize).is_some_and(|loan| std::ptr::eq(&loan.0[loan.1], zone)) {
                    zone.loans.fetch_add(1, SeqCst);
                    zone.last_turn.store(TURN.load(Relaxed), Relaxed);
                    *position = loans.len() as u32;
                    loans.push(Loan(self.0.clone(), number));
                }
            }
        });
    }

    pub(super) fn is_lent(&self, range: Range<usize>) -> bool {
        self.0[zones_of(range)].iter().any(|zone| zone.loans.load(SeqCst) > 0)
    }

    pub(super) fn last_turn(&self, range: Range<usize>) -> u32 {
        self.0[zones_of(range)].iter().map(|zone| zone.last_turn.load(Relaxed)).max().unwrap_or_default()
    }
}

fn zones_of(range: Range<usize>) -> Range<usize> {
    range.start / ZONE_BYTES..range.end.div_ceil(ZONE_BYTES)
}

/// Starts a new turn, and gives its number. Bytes that are read from now on count as more recently used.
pub fn next_turn() -> u32 {
    TURN.fetch_add(1, Relaxed).wrapping_add(1)
}

/// For before the first step that may read from a store.
pub fn count_loans() {
    IS_NEEDED.store(true, SeqCst);
}

/// What one query has asked of the store.
#[derive(Debug, Default)]
pub struct StoreTraffic {
    pub(crate) requests: AtomicU64,
    pub(crate) bytes: AtomicU64,
    /// Whether it has had to wait for any bytes, even ones that another query had asked for.
    pub(crate) has_waited: AtomicBool,
    /// Why the store has failed it. It then asks no more, as each request would wait out the same retries.
    pub(crate) outage: OnceLock<String>,
}

impl StoreTraffic {
    /// Counts requests for whichever query this thread is working for.
    pub fn note_requests(requests: u64, bytes: u64) {
        Self::of_this_thread().inspect(|traffic| traffic.add(requests, bytes));
    }

    /// Tells that query that it should ask for its bytes ahead from now on.
    pub fn note_wait() {
        Self::of_this_thread().inspect(|traffic| traffic.has_waited.store(true, Relaxed));
    }

    pub(crate) fn add(&self, requests: u64, bytes: u64) {
        self.requests.fetch_add(requests, Relaxed);
        self.bytes.fetch_add(bytes, Relaxed);
    }

    pub(crate) fn of_this_thread() -> Option<Arc<Self>> {
        IS_NEEDED.load(Relaxed).then(|| BORROWER.with_borrow(|borrower| borrower.traffic.clone())).flatten()
    }
}

/// A stretch of one thread's work, which ends when this is dropped.
pub(crate) struct Step {
    /// How many loans the thread had before it, and whose traffic it was counting.
    outer: Option<(usize, Option<Arc<StoreTraffic>>)>,
    _stays_on_its_thread: PhantomData<*const ()>,
}

impl Step {
    /// Its requests count for whoever the step around it works for.
    #[inline]
    pub(crate) fn begin() -> Self {
        Self::begin_for(None)
    }

    #[inline]
    pub(crate) fn begin_for(traffic: Option<&Arc<StoreTraffic>>) -> Self {
        let begin = |borrower: &mut Borrower| {
            borrower.steps += 1;
            let own = traffic.or(borrower.traffic.as_ref()).cloned();
            (borrower.loans.len(), std::mem::replace(&mut borrower.traffic, own))
        };
        Self {
            outer: IS_NEEDED.load(Relaxed).then(|| BORROWER.with_borrow_mut(begin)),
            _stays_on_its_thread: PhantomData,
        }
    }
}

impl Drop for Step {
    #[inline]
    fn drop(&mut self) {
        if let Some((loans, traffic)) = self.outer.take() {
            BORROWER.with_borrow_mut(|borrower| {
                borrower.loans.truncate(loans);
                (borrower.steps, borrower.traffic) = (borrower.steps - 1, traffic);
            });
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_loan_ends_with_the_step_that_took_it_first() {
        count_loans();
        let (lender, early, late) = (Lender::new(3 * ZONE_BYTES), 0..10, 2 * ZONE_BYTES..2 * ZONE_BYTES + 1);
        let outer = Step::begin();
        lender.lend(early.clone());
        for _ in 0..2 {
            let _inner = Step::begin();
            assert!(!lender.is_lent(late.clone()));
            lender.lend(early.clone());
            lender.lend(late.clone());
            assert!(lender.is_lent(late.clone()) && !lender.is_lent(ZONE_BYTES..2 * ZONE_BYTES));
        }
        assert!(lender.is_lent(early.clone()));
        drop(outer);
        assert!(!lender.is_lent(0..3 * ZONE_BYTES));
    }
}
