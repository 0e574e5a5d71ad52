//! Threads that wait to help with a caller's work.
//!
//! A new thread costs a short query more than it saves, mostly in the page faults of its fresh stack and heap. Work
//! never queues for a helper: if none is idle another is started, so one long query cannot hold up the rest.

use std::any::Any;
use std::panic::{AssertUnwindSafe, catch_unwind, resume_unwind};
use std::sync::Arc;
use std::time::{Duration, Instant};

use parking_lot::{Condvar, Mutex, MutexGuard};

const IDLE_PER_CORE: usize = 4;
/// A query's steps follow each other closely, and a core that has gone to sleep is slow to wake.
const STAY_AWAKE: Duration = Duration::from_micros(200);

static IDLE: Mutex<Vec<Arc<Helper>>> = Mutex::new(Vec::new());

type Work<'a> = &'a (dyn Fn() + Sync);

#[derive(Default)]
struct Helper {
    state: Mutex<State>,
    changed: Condvar,
}

#[derive(Default)]
enum State {
    #[default]
    Idle,
    Offered(Work<'static>),
    Working,
    Panicked(Box<dyn Any + Send>),
    Dismissed,
}

/// Calls `work` on this thread, and on each of up to `helpers` others that wakes before that call is over.
pub(super) fn share(helpers: usize, work: Work<'_>) {
    // SAFETY: only the lifetime changes. The reference lives in the crew's helpers alone, and dropping `Crew`, on
    // return or on a panic, takes it back from each or waits until that helper's call has ended.
    let offered = unsafe { std::mem::transmute::<Work<'_>, Work<'static>>(work) };
    let mut crew = Crew(Vec::with_capacity(helpers));
    // If the system has no thread to give, those that there are do the work.
    for helper in (0..helpers).map_while(|_| Helper::find()) {
        *helper.state.lock() = State::Offered(offered);
        helper.changed.notify_one();
        crew.0.push(helper);
    }
    work();
}

struct Crew(Vec<Arc<Helper>>);

impl Drop for Crew {
    fn drop(&mut self) {
        let panic = self.0.drain(..).fold(None, |panic, helper| helper.release().or(panic));
        if let Some(panic) = panic.filter(|_| !std::thread::panicking()) {
            resume_unwind(panic);
        }
    }
}

impl Helper {
    fn find() -> Option<Arc<Self>> {
        let idle = IDLE.lock().pop();
        idle.or_else(|| {
            let helper = Arc::new(Self::default());
            let own = helper.clone();
            std::thread::Builder::new().name("helper".into()).spawn(move || own.serve()).ok().map(|_| helper)
        })
    }

    fn serve(&self) {
        let mut state = self.state.lock();
        loop {
            match *state {
                State::Dismissed => return,
                State::Offered(work) => {
                    *state = State::Working;
                    drop(state);
                    let outcome = catch_unwind(AssertUnwindSafe(work));
                    state = self.state.lock();
                    *state = outcome.map_or_else(State::Panicked, |()| State::Idle);
                    self.changed.notify_one();
                }
                _ => self.wait_until(&mut state, |state| matches!(state, State::Offered(_) | State::Dismissed)),
            }
        }
    }

    fn wait_until(&self, state: &mut MutexGuard<'_, State>, is_reached: impl Fn(&State) -> bool) {
        let start = Instant::now();
        while !is_reached(state) && start.elapsed() < STAY_AWAKE {
            MutexGuard::unlocked(state, std::thread::yield_now);
        }
        self.changed.wait_while(state, |state| !is_reached(state));
    }

    /// Withdraws the work or waits for its end, and gives its panic if it had one.
    fn release(self: Arc<Self>) -> Option<Box<dyn Any + Send>> {
        let mut state = self.state.lock();
        self.wait_until(&mut state, |state| !matches!(state, State::Working));
        let ending = std::mem::take(&mut *state);
        let mut idle = IDLE.lock();
        if idle.len() < IDLE_PER_CORE * super::threads(0) {
            idle.push(self.clone());
        } else {
            *state = State::Dismissed;
            self.changed.notify_one();
        }
        if let State::Panicked(panic) = ending { Some(panic) } else { None }
    }
}

#[cfg(test)]
mod tests {
    use std::sync::Barrier;
    use std::sync::atomic::{AtomicUsize, Ordering::SeqCst};

    use super::*;

    #[test]
    fn no_call_outlasts_the_sharing() {
        let running = AtomicUsize::new(0);
        for round in 0..500 {
            share(3, &|| {
                running.fetch_add(1, SeqCst);
                (0..round % 4).for_each(|_| std::thread::yield_now());
                running.fetch_sub(1, SeqCst);
            });
            assert_eq!(running.load(SeqCst), 0);
        }
    }

    #[test]
    fn a_helpers_panic_reaches_the_caller() {
        let (all_there, caller) = (Barrier::new(3), std::thread::current().id());
        let work = || {
            all_there.wait();
            assert!(std::thread::current().id() == caller, "in a helper");
        };
        let panic = catch_unwind(AssertUnwindSafe(|| share(2, &work))).unwrap_err();
        assert_eq!(panic.downcast_ref(), Some(&"in a helper"));
    }
}
