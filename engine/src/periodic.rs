//! Threads that each repeat one step.

use std::thread::JoinHandle;
use std::time::Duration;

use crossbeam::channel::{self, Receiver, RecvTimeoutError, Sender};

use crate::{Error, Result};

/// Dropping this stops the threads and waits for them.
pub struct Periodic {
    /// Never sent on: closing it wakes the threads.
    awake: Option<Sender<()>>,
    closed: Receiver<()>,
    threads: Vec<JoinHandle<()>>,
}

impl Default for Periodic {
    fn default() -> Self {
        let (awake, closed) = channel::bounded(0);
        Self { awake: Some(awake), closed, threads: Vec::new() }
    }
}

impl Periodic {
    /// Starts a thread that pauses for `period` before each call of `step`.
    pub fn repeat(&mut self, name: &str, period: Duration, mut step: impl FnMut() + Send + 'static) -> Result<()> {
        let closed = self.closed.clone();
        let thread = std::thread::Builder::new().name(name.into()).spawn(move || {
            while closed.recv_timeout(period) == Err(RecvTimeoutError::Timeout) {
                step();
            }
        });
        self.threads.push(thread.map_err(Error::io("start the thread for", name.as_ref()))?);
        Ok(())
    }
}

impl Drop for Periodic {
    fn drop(&mut self) {
        self.awake = None;
        // A thread that panicked has said so already.
        self.threads.drain(..).for_each(|thread| drop(thread.join()));
    }
}
