//! The threads that schedule a server's commits, flushes, merges and retention.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::time::{Duration, Instant};

use crate::{Engine, Error, Periodic, Result, Table};

/// With the fsync itself, this is how long a row on an open connection waits to be seen.
const COMMIT_PERIOD: Duration = Duration::from_millis(25);
/// Each commit to a store is a request that is paid for. A writer who waits does one at once.
const STORE_COMMIT_PERIOD: Duration = Duration::from_millis(200);
const FLUSH_PERIOD: Duration = Duration::from_millis(25);
const MERGE_PERIOD: Duration = Duration::from_millis(250);
const RETENTION_PERIOD: Duration = Duration::from_secs(1);
/// A full disk or a damaged part fails every attempt, and should fill neither the log nor a core.
const RETRY_AFTER: Duration = Duration::from_secs(10);

/// Does what is due for one table. A long step gives up once the flag is set.
type Step = fn(&Table, &AtomicBool) -> Result<()>;

/// Dropping this stops the threads and waits for them.
pub struct Maintenance {
    stopping: Arc<AtomicBool>,
    threads: Periodic,
}

impl Maintenance {
    /// Starts a thread for each kind of step, so that a long merge delays no commit.
    pub fn start(engine: &Arc<Engine>) -> Result<Self> {
        Self::start_with(engine, Table::merge_if_due)
    }

    /// The same for a process that loads rows and then ends. It leaves large merges to a server.
    pub fn start_for_load(engine: &Arc<Engine>) -> Result<Self> {
        Self::start_with(engine, Table::merge_small_if_due)
    }

    fn start_with(engine: &Arc<Engine>, merge: Step) -> Result<Self> {
        let mut maintenance = Self { stopping: Arc::default(), threads: Periodic::default() };
        let mut steps: Vec<(&str, Duration, Step)> = vec![
            ("flush", FLUSH_PERIOD, |table, _| table.flush_if_due()),
            ("merge", MERGE_PERIOD, merge),
            ("expiry", RETENTION_PERIOD, Table::expire_if_due),
        ];
        if engine.is_remote() {
            // A failure ends the writer's term, which the store reports.
            let engine = engine.clone();
            maintenance.threads.repeat("commit", STORE_COMMIT_PERIOD, move || _ = engine.commit_together())?;
        } else {
            steps.push(("commit", COMMIT_PERIOD, |table, _| table.commit_all().map(drop)));
        }
        for (name, period, step) in steps {
            let work = on_each_table(engine.clone(), name, step, maintenance.stopping.clone());
            maintenance.threads.repeat(name, period, work)?;
        }
        let (budget, stopping) = (engine.budget.clone(), maintenance.stopping.clone());
        let flush_largest = move || while !stopping.load(Relaxed) && budget.flush_largest_if_due() {};
        maintenance.threads.repeat("budget", FLUSH_PERIOD, flush_largest)?;
        maintenance.threads.repeat("room", RETENTION_PERIOD, keep_room(engine.clone()))?;
        Ok(maintenance)
    }
}

fn on_each_table(engine: Arc<Engine>, name: &'static str, step: Step, stopping: Arc<AtomicBool>) -> impl FnMut() {
    let mut failed: Vec<(Arc<Table>, Instant)> = Vec::new();
    move || {
        failed.retain(|(_, at)| at.elapsed() < RETRY_AFTER);
        for table in engine.written_tables() {
            if failed.iter().any(|(other, _)| Arc::ptr_eq(other, &table)) {
                continue;
            }
            match step(&table, &stopping) {
                Ok(()) | Err(Error::Cancelled | Error::UnknownTable { .. }) => {}
                Err(error) => {
                    tracing::error!(table = %table.name, "A background {name} failed. {error}");
                    failed.push((table, Instant::now()));
                }
            }
        }
    }
}

/// Holds the tables under the cap, and the reserve in place. A complaint is logged when it is new.
fn keep_room(engine: Arc<Engine>) -> impl FnMut() {
    let mut last_complaint = None;
    move || {
        let complaint = match engine.keep_room() {
            _ if engine.disk.is_full() => Some("The disk is full".to_owned()),
            Err(error) => Some(error.to_string()),
            Ok(false) => Some("The tables are over the cap, and have no older partition to drop".to_owned()),
            Ok(true) => None,
        };
        if let Some(complaint) = complaint.as_ref().filter(|_| complaint != last_complaint) {
            tracing::warn!("{complaint}");
        }
        last_complaint = complaint;
    }
}

impl Drop for Maintenance {
    fn drop(&mut self) {
        self.stopping.store(true, Relaxed);
    }
}
