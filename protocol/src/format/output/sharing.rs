//! Lends a writer its caller's threads.

use std::sync::{Mutex, PoisonError};

type RunTasks = dyn Fn(usize, &(dyn Fn(usize) + Sync)) + Send + Sync;

/// By default, all work is done on the caller's thread.
pub struct Sharing(Box<RunTasks>);

impl Default for Sharing {
    fn default() -> Self {
        Self::new(|count, task| (0..count).for_each(task))
    }
}

impl Sharing {
    /// `run` calls its task once with each number below its count, on any threads, and returns when all have ended.
    pub fn new(run: impl Fn(usize, &(dyn Fn(usize) + Sync)) + Send + Sync + 'static) -> Self {
        Self(Box::new(run))
    }

    /// What `change` makes of each item, in their order.
    pub(super) fn map<T: Send, U: Send>(&self, items: Vec<T>, change: impl Fn(T) -> U + Sync) -> Vec<U> {
        let slots: Vec<_> = items.into_iter().map(|item| Mutex::new((Some(item), None))).collect();
        self.0(slots.len(), &|number| {
            let mut slot = slots[number].lock().unwrap_or_else(PoisonError::into_inner);
            slot.1 = slot.0.take().map(&change);
        });
        slots.into_iter().filter_map(|slot| slot.into_inner().unwrap_or_else(PoisonError::into_inner).1).collect()
    }
}
