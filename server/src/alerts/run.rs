//! One run of an alert's query, on a thread of its own.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::SeqCst};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant, SystemTime};

use grainlog_engine::ReadProgress;
use grainlog_sql::alert::{Alert, Definition, Findings, Run};
use grainlog_sql::{Database, Outcome, Query, Rights, User};
use grainlog_types::{Error, ErrorCode, Result};

use crate::execution::{STACK_BYTES, contain_panic};

/// It is kept from outside, so that the query's own SETTINGS cannot raise it.
const TIME_LIMIT: Duration = Duration::from_secs(30);
/// Unless the query's SETTINGS say otherwise. Past it a run spills to disk, and leaves the memory to people's queries.
const MEMORY_LIMIT: &str = "256Mi";

/// Dropping this cancels the query, and then nothing comes of it.
pub(super) struct RunningAlert {
    pub started: Instant,
    progress: Arc<ReadProgress>,
    is_abandoned: Arc<AtomicBool>,
    /// It gives the error of storing the outcome. That of the query is an outcome like any other.
    thread: Option<JoinHandle<Result<()>>>,
}

impl RunningAlert {
    /// `owner` is `None` if that user is gone.
    pub(super) fn start(
        database: Arc<Database>,
        alert: Arc<Alert>,
        owner: Option<User>,
        due: SystemTime,
    ) -> io::Result<Self> {
        let (progress, is_abandoned): (Arc<ReadProgress>, Arc<AtomicBool>) = Default::default();
        let (started, own_progress, is_unwanted) = (Instant::now(), progress.clone(), is_abandoned.clone());
        let work = move || {
            let found = match &owner {
                Some(owner) => contain_panic(|| find(&database, &alert.definition, owner, own_progress)),
                None => {
                    let message = format!("The alert's owner, `{}`, is no longer a user", alert.definition.name.owner);
                    Err(Error::new(ErrorCode::AccessDenied, message))
                }
            };
            if is_unwanted.load(SeqCst) {
                return Ok(());
            }
            let found = found.map_err(|error| match error.code {
                ErrorCode::QueryWasCancelled if started.elapsed() >= TIME_LIMIT => {
                    format!("An alert's query may take at most {} s, and this took longer", TIME_LIMIT.as_secs())
                }
                _ => error.message,
            });
            database.alerts().record(&alert, Run::new(due, owner.as_ref(), found))
        };
        let thread = thread::Builder::new().name("alert".into()).stack_size(STACK_BYTES);
        Ok(Self { started, progress, is_abandoned, thread: Some(thread.spawn(move || contain_panic(work))?) })
    }

    /// `None` while it runs. It is cancelled if it has run for too long.
    pub(super) fn poll(&mut self) -> Option<Result<()>> {
        if self.started.elapsed() >= TIME_LIMIT {
            self.progress.cancel();
        }
        self.thread.take_if(|thread| thread.is_finished())?.join().ok()
    }

    /// Returns once its thread can store nothing more.
    pub(super) fn stop(mut self) {
        let thread = self.thread.take();
        drop(self);
        thread.into_iter().for_each(|thread| drop(thread.join()));
    }
}

impl Drop for RunningAlert {
    fn drop(&mut self) {
        self.is_abandoned.store(true, SeqCst);
        self.progress.cancel();
    }
}

fn find(database: &Arc<Database>, alert: &Definition, owner: &User, progress: Arc<ReadProgress>) -> Result<Findings> {
    owner.require(Rights::Write, "keep an alert")?;
    let query = Query {
        sql: alert.query.clone(),
        id: format!("alert:{}", alert.name.name),
        settings: vec![("max_memory_usage".to_owned(), MEMORY_LIMIT.to_owned())],
        parameters: alert.parameters.clone(),
        read_only: true,
        ..Query::default()
    };
    match database.session_for(owner.clone(), &alert.database)?.execute(query, progress)? {
        Outcome::Rows(rows) => Findings::read(&Vec::from(rows.fields()), rows),
        Outcome::Done { .. } | Outcome::Insert(_) => Err(Error::new(ErrorCode::IncorrectQuery, "It is not a SELECT")),
    }
}
