//! Keeps a pool thread off the core of the query that has just woken it.
//!
//! Linux likes to wake a thread on its waker's core, above all in a virtual machine, whose idle cores look busy. The
//! two then take turns on one core for a millisecond or more, which is most of a short query.

pub(super) use self::system::leave_wakers_core;
pub use self::system::wake_pool;

#[cfg(target_os = "linux")]
mod system {
    use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

    use nix::sched::{sched_getaffinity, sched_getcpu, sched_setaffinity};
    use nix::unistd::Pid;

    const NO_CORE: usize = usize::MAX;

    static WAKERS_CORE: AtomicUsize = AtomicUsize::new(NO_CORE);

    /// Runs `spawn`, which gives the pool work. A thread that wakes on this core gets a moment in which to leave it.
    pub fn wake_pool<T>(spawn: impl FnOnce() -> T) -> T {
        WAKERS_CORE.store(sched_getcpu().unwrap_or(NO_CORE), Relaxed);
        let spawned = spawn();
        std::thread::yield_now();
        spawned
    }

    /// For a pool thread that has just woken. If it cannot move, as when it may use only one core, it stays.
    pub(in crate::parallel) fn leave_wakers_core() {
        let (this_thread, core) = (Pid::from_raw(0), WAKERS_CORE.swap(NO_CORE, Relaxed));
        if sched_getcpu() == Ok(core)
            && let Ok(allowed) = sched_getaffinity(this_thread)
        {
            let mut others = allowed;
            if others.unset(core).is_ok() && sched_setaffinity(this_thread, &others).is_ok() {
                _ = sched_setaffinity(this_thread, &allowed);
            }
        }
    }
}

#[cfg(not(target_os = "linux"))]
mod system {
    /// Runs `spawn`, which gives the pool work.
    pub fn wake_pool<T>(spawn: impl FnOnce() -> T) -> T {
        spawn()
    }

    pub(in crate::parallel) fn leave_wakers_core() {}
}
