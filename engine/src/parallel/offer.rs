//! Offers a caller's work to the pool's threads.
//!
//! The caller does the work too, and takes the offer back when it is done. So it never waits for a busy pool, as it
//! would with scoped tasks, each of which must run before their scope can end.

use std::any::Any;
use std::collections::VecDeque;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Mutex, RwLock};
use tokio::runtime::Handle;

use super::placement::wake_pool;
use super::pool::{STAY_AWAKE, query_pool, without_holding_the_pool};

/// A helper lets the pool's other tasks run this often.
const TURN: Duration = Duration::from_millis(2);

/// Does a piece of the work, and says whether there may be more.
type Step<'a> = &'a (dyn Fn() -> bool + Sync);

struct Offer {
    /// Helpers hold the read lock for each step. `None` once the offer is withdrawn.
    step: RwLock<Option<Step<'static>>>,
    panic: Mutex<Option<Box<dyn Any + Send>>>,
}

struct Board {
    /// An offer is here once for each helper that it still wants.
    offers: VecDeque<Arc<Offer>>,
    /// The helpers that have started, or soon will, and have no offer yet.
    seeking: usize,
}

static BOARD: Mutex<Board> = Mutex::new(Board { offers: VecDeque::new(), seeking: 0 });

/// Whether each step is a moment's work, as in a query, or may take seconds, as in a merge.
#[derive(Clone, Copy)]
pub(super) enum StepLength {
    Short,
    Long,
}

/// Repeats `step` on this thread until it returns false, and on up to `helpers` others meanwhile.
pub(super) fn share(helpers: usize, length: StepLength, step: Step<'_>) {
    // SAFETY: only the lifetime changes. The reference lives in the offer alone, and is used only under its read lock.
    // Dropping `Posted`, on return or on a panic, removes it under the write lock, before `step` can go.
    let offered = unsafe { std::mem::transmute::<Step<'_>, Step<'static>>(step) };
    let posted = Posted(Arc::new(Offer { step: RwLock::new(Some(offered)), panic: Mutex::new(None) }));
    // If the system has no thread to give, this one does all the work.
    if let Some(pool) = (helpers > 0).then(query_pool).and_then(Result::ok) {
        match length {
            StepLength::Short => {
                (0..post(&posted.0, helpers)).for_each(|_| _ = wake_pool(|| pool.spawn(help_with_short_steps())))
            }
            StepLength::Long => {
                for offer in std::iter::repeat_n(posted.0.clone(), helpers) {
                    pool.spawn_blocking(move || while offer.step() {});
                }
            }
        }
    }
    while step() {}
}

/// Gives the number of helpers to start.
fn post(offer: &Arc<Offer>, helpers: usize) -> usize {
    let mut board = BOARD.lock();
    board.offers.extend(std::iter::repeat_n(offer.clone(), helpers));
    let lacking = board.offers.len().saturating_sub(board.seeking);
    board.seeking += lacking;
    lacking
}

async fn help_with_short_steps() {
    let mut turn_began = Instant::now();
    while let Some(offer) = seek() {
        loop {
            let has_more = offer.step();
            if turn_began.elapsed() > TURN {
                tokio::task::yield_now().await;
                turn_began = Instant::now();
            }
            if !has_more {
                break;
            }
        }
        BOARD.lock().seeking += 1;
    }
}

/// The oldest offer, if one comes soon, and before the pool has other work.
fn seek() -> Option<Arc<Offer>> {
    let (began, pool) = (Instant::now(), Handle::current().metrics());
    loop {
        let mut board = BOARD.lock();
        let offer = board.offers.pop_front();
        if offer.is_some() || began.elapsed() > STAY_AWAKE || pool.global_queue_depth() > 0 {
            board.seeking -= 1;
            return offer;
        }
        drop(board);
        std::thread::yield_now();
    }
}

impl Offer {
    fn step(&self) -> bool {
        let step = self.step.read();
        let Some(step) = *step else { return false };
        catch_unwind(AssertUnwindSafe(step)).unwrap_or_else(|panic| {
            *self.panic.lock() = Some(panic);
            false
        })
    }
}

/// Withdraws the offer, waits for the steps that are under way, and passes on a helper's panic.
struct Posted(Arc<Offer>);

impl Drop for Posted {
    fn drop(&mut self) {
        BOARD.lock().offers.retain(|offer| !Arc::ptr_eq(offer, &self.0));
        let began = Instant::now();
        let mut step = loop {
            match self.0.step.try_write() {
                Some(step) => break step,
                None if began.elapsed() < STAY_AWAKE => std::thread::yield_now(),
                None => break without_holding_the_pool(|| self.0.step.write()),
            }
        };
        *step = None;
        if let Some(panic) = self.0.panic.lock().take().filter(|_| !std::thread::panicking()) {
            resume_unwind(panic);
        }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn no_step_outlasts_the_sharing() {
        let running = AtomicUsize::new(0);
        for (round, length) in (0..500).zip([StepLength::Short, StepLength::Long].into_iter().cycle()) {
            let steps = AtomicUsize::new(0);
            share(3, length, &|| {
                running.fetch_add(1, SeqCst);
                (0..round % 4).for_each(|_| std::thread::yield_now());
                running.fetch_sub(1, SeqCst);
                steps.fetch_add(1, SeqCst) < 20
            });
            assert_eq!(running.load(SeqCst), 0);
        }
    }

    #[test]
    fn a_helpers_panic_reaches_the_caller() {
        for length in [StepLength::Short, StepLength::Long] {
            let (both_there, caller) = (Barrier::new(2), std::thread::current().id());
            let step = || {
                both_there.wait();
                assert!(std::thread::current().id() == caller, "in a helper");
                false
            };
            let panic = catch_unwind(AssertUnwindSafe(|| share(1, length, &step))).unwrap_err();
            assert_eq!(panic.downcast_ref(), Some(&"in a helper"));
        }
    }
}
