//! The statements that are running, and the latest that have ended.

use std::collections::{BTreeMap, BTreeSet, VecDeque};
use std::sync::atomic::AtomicBool;
use std::sync::atomic::Ordering::Relaxed;
use std::sync::{Arc, OnceLock, Weak};
use std::thread;
use std::time::{Duration, Instant, SystemTime};

use grainlog_engine::{ReadCounts, ReadProgress};
use grainlog_types::{Error, ErrorCode, Result};
use parking_lot::Mutex;

use crate::memory::{QueryMemory, Working};
use crate::settings::Settings;
use crate::{FailedWrites, Latencies, User, Written};

const KEPT_QUERIES: usize = 10_000;
/// Of a query's text, of its id, and of its error's message.
const KEPT_BYTES: usize = 4096;
/// How often the time limits are looked at. Waking a timer for each query would cost more than a short query does.
const TIMER_ROUND: Duration = Duration::from_millis(25);

/// Since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct QueryCounts {
    /// Statements of every kind.
    pub started: u64,
    /// Those that ended with an error, or were given up.
    pub failed: u64,
    /// Those that have not ended.
    pub running: u64,
    /// Of the SELECTs that have ended, well or not.
    pub selects: Latencies,
    /// The same of all other statements.
    pub others: Latencies,
}

#[derive(Default)]
pub(crate) struct Processes(Mutex<State>);

#[derive(Default)]
struct State {
    started: u64,
    failed: u64,
    failed_writes: FailedWrites,
    selects: Latencies,
    others: Latencies,
    has_timer: bool,
    running: BTreeMap<u64, Process>,
    finished: VecDeque<Arc<Finished>>,
}

#[derive(Clone)]
pub(crate) struct Process {
    pub start: Arc<Start>,
    pub progress: Arc<ReadProgress>,
    pub memory: Arc<QueryMemory>,
}

/// A statement that is about to start.
pub(crate) struct NewQuery<'a> {
    /// If this is empty, one is made up.
    pub id: &'a str,
    pub text: &'a str,
    pub database: &'a str,
    pub user: Arc<User>,
    pub time: SystemTime,
    pub progress: Arc<ReadProgress>,
    pub memory: Arc<QueryMemory>,
}

pub(crate) struct Start {
    /// Counts from 1, in the order of starting.
    pub number: u64,
    pub id: String,
    pub text: String,
    pub database: String,
    pub user: Arc<User>,
    pub time: SystemTime,
    pub instant: Instant,
    /// The other nodes that have done a share of it.
    pub helpers: Arc<Mutex<BTreeSet<String>>>,
    time_limit: OnceLock<Duration>,
    /// Whether it then ends with what it has read, and does not fail.
    breaks_on_timeout: AtomicBool,
}

pub(crate) struct Finished {
    pub start: Arc<Start>,
    pub text_length: usize,
    pub kind: &'static str,
    pub has_started: bool,
    pub duration: Duration,
    pub read: ReadCounts,
    pub peak_memory: u64,
    pub written: Written,
    pub result_rows: u64,
    pub error: Option<Error>,
}

/// A query's place in `system.processes`. It moves to the log when this is finished or dropped.
pub(crate) struct RunningQuery {
    processes: Arc<Processes>,
    process: Process,
    /// The queries that were running when it started, itself included.
    pub crowd: usize,
    text_length: usize,
    pub kind: &'static str,
    /// Whether it got past parsing and binding.
    pub has_started: bool,
    pub written: Written,
    pub result_rows: u64,
    /// None until [`Self::finish`].
    outcome: Option<Result<()>>,
}

fn cut(text: &str) -> String {
    text[..text.floor_char_boundary(KEPT_BYTES)].to_owned()
}

impl Start {
    /// Whether a viewer may know how much it has read. Under a row filter that counts hidden rows too.
    pub(crate) fn shows_work_to(&self, viewer: &User) -> bool {
        self.user.rows.is_none() || viewer.oversees_all()
    }

    /// The time limit, if the query has run past it.
    fn exceeded_limit(&self) -> Option<Duration> {
        self.time_limit.get().copied().filter(|limit| self.instant.elapsed() >= *limit)
    }
}

impl Processes {
    pub(crate) fn start(self: &Arc<Self>, query: NewQuery<'_>) -> RunningQuery {
        let id = if query.id.is_empty() { uuid::Uuid::new_v4().to_string() } else { cut(query.id) };
        let (text, database) = (cut(query.text), cut(query.database));
        let mut state = self.0.lock();
        state.started += 1;
        let start = Arc::new(Start {
            number: state.started,
            id,
            text,
            database,
            user: query.user,
            time: query.time,
            instant: Instant::now(),
            helpers: Arc::default(),
            time_limit: OnceLock::new(),
            breaks_on_timeout: AtomicBool::new(false),
        });
        let process = Process { start, progress: query.progress, memory: query.memory };
        state.running.insert(process.start.number, process.clone());
        RunningQuery {
            processes: self.clone(),
            crowd: state.running.len(),
            text_length: process.start.text.len(),
            process,
            kind: "",
            has_started: false,
            written: Written::default(),
            result_rows: 0,
            outcome: None,
        }
    }

    pub(crate) fn counts(&self) -> QueryCounts {
        let State { started, failed, selects, others, ref running, .. } = *self.0.lock();
        QueryCounts { started, failed, running: running.len() as u64, selects, others }
    }

    pub(crate) fn failed_writes(&self) -> FailedWrites {
        self.0.lock().failed_writes
    }

    pub(crate) fn note_failed_write(&self, error: &Error) {
        self.0.lock().failed_writes.note(error);
    }

    pub(crate) fn running(&self, viewer: &User) -> Vec<Process> {
        self.0.lock().running.values().filter(|process| viewer.oversees(&process.start.user)).cloned().collect()
    }

    pub(crate) fn is_running(&self, process: &Process) -> bool {
        self.0.lock().running.contains_key(&process.start.number)
    }

    pub(crate) fn finished(&self, viewer: &User) -> Vec<Arc<Finished>> {
        self.0.lock().finished.iter().filter(|query| viewer.oversees(&query.start.user)).cloned().collect()
    }

    fn start_timer(self: &Arc<Self>) -> Result<()> {
        let mut state = self.0.lock();
        if !state.has_timer {
            let processes = Arc::downgrade(self);
            thread::Builder::new()
                .name("time limits".into())
                .spawn(move || cancel_overdue(&processes))
                .map_err(|error| Error::new(ErrorCode::SystemError, format!("Cannot start a thread: {error}")))?;
            state.has_timer = true;
        }
        Ok(())
    }
}

/// Runs for as long as the database is open.
fn cancel_overdue(processes: &Weak<Processes>) {
    while let Some(processes) = processes.upgrade() {
        for process in processes.0.lock().running.values().filter(|process| process.start.exceeded_limit().is_some()) {
            if process.start.breaks_on_timeout.load(Relaxed) {
                process.progress.stop_reading()
            } else {
                process.progress.cancel()
            }
        }
        thread::sleep(TIMER_ROUND);
    }
}

impl RunningQuery {
    pub(crate) fn start(&self) -> &Arc<Start> {
        &self.process.start
    }

    /// Logs only so many bytes of the text, which leaves out the rows of an INSERT.
    pub(crate) fn keep_text(&mut self, length: usize) {
        self.text_length = self.text_length.min(length);
    }

    pub(crate) fn obey_limits(&self, settings: &Settings) -> Result<()> {
        self.process.memory.limit.store(settings.max_memory_usage.try_into().unwrap_or(usize::MAX), Relaxed);
        // A statement that writes must never do only part of its work.
        let (limits, may_break) = (&settings.limits, self.kind == "Select");
        self.process.start.breaks_on_timeout.store(may_break && limits.breaks_on_timeout, Relaxed);
        // Whether a limit is passed would tell a user with a row filter how much was read.
        if (limits.rows_to_read > 0 || limits.bytes_to_read > 0) && self.process.start.user.rows.is_none() {
            let most = [limits.rows_to_read, limits.bytes_to_read].map(|most| if most == 0 { u64::MAX } else { most });
            self.process.progress.limit_reads(most, may_break && limits.breaks_on_read);
        }
        if settings.max_execution_time.is_zero() {
            return Ok(());
        }
        self.process.start.time_limit.get_or_init(|| settings.max_execution_time);
        self.processes.start_timer()
    }

    /// To be held while a thread works on the query, and not while that waits for the client.
    pub(crate) fn working(&self) -> Working {
        self.process.memory.working()
    }

    pub(crate) fn check_cancelled(&self) -> Result<()> {
        Ok(self.process.progress.check_cancelled()?)
    }

    /// For after a read, which may have passed a limit with its last granule.
    pub(crate) fn check_read_limits(&self) -> Result<()> {
        self.process.progress.failed_limits().map_or(Ok(()), |_| self.check_cancelled())
    }

    /// Logs the query, and gives its result as the client should see it.
    pub(crate) fn finish<T>(mut self, result: Result<T>) -> Result<T> {
        self.outcome = Some(Ok(()));
        result.map_err(|error| self.fail(error))
    }

    pub(crate) fn fail(mut self, mut error: Error) -> Error {
        // A limit stops a query by cancelling it, and only here is the cause known.
        let Process { start, progress, .. } = &self.process;
        let time_limit = start.exceeded_limit().filter(|_| !start.breaks_on_timeout.load(Relaxed));
        if error.code == ErrorCode::QueryWasCancelled {
            let over = |code, what: &str, most| {
                Error::new(code, format!("The query has read more than max_{what}_to_read, which is {most}"))
            };
            error = match (progress.failed_limits(), time_limit) {
                (Some([rows, _]), _) if progress.counts().read_rows > rows => {
                    over(ErrorCode::TooManyRows, "rows", rows)
                }
                (Some([_, bytes]), _) => over(ErrorCode::TooManyBytes, "bytes", bytes),
                (None, Some(limit)) => {
                    let message =
                        format!("Timeout exceeded: max_execution_time is {} s. {}", limit.as_secs_f64(), error.message);
                    Error::new(ErrorCode::TimeoutExceeded, message)
                }
                (None, None) => error,
            };
        }
        self.outcome = Some(Err(Error::new(error.code, cut(&error.message))));
        error
    }
}

impl Drop for RunningQuery {
    fn drop(&mut self) {
        let abandoned = || Err(Error::new(ErrorCode::QueryWasCancelled, "The query was given up before its end"));
        let Process { start, progress, memory } = &self.process;
        // A LIMIT or an error may have left tasks at work whose rows nobody will read.
        let read = progress.end();
        let finished = Arc::new(Finished {
            start: start.clone(),
            text_length: self.text_length,
            kind: self.kind,
            has_started: self.has_started,
            duration: start.instant.elapsed(),
            read,
            peak_memory: memory.peak(),
            written: self.written,
            result_rows: self.result_rows,
            error: self.outcome.take().unwrap_or_else(abandoned).err(),
        });
        let mut state = self.processes.0.lock();
        state.running.remove(&start.number);
        state.failed += u64::from(finished.error.is_some());
        finished.error.iter().filter(|_| self.kind == "Insert").for_each(|error| state.failed_writes.note(error));
        let latencies = if self.kind == "Select" { &mut state.selects } else { &mut state.others };
        latencies.add(finished.duration);
        if state.finished.len() == KEPT_QUERIES {
            state.finished.pop_front();
        }
        state.finished.push_back(finished);
    }
}
