//! Runs one call of a tool, on a thread that may block and for a limited time.

use std::sync::Arc;
use std::time::Duration;

use grainlog_engine::ReadProgress;
use grainlog_types::{Error, ErrorCode, Result};
use tokio::task::spawn_blocking;
use tokio::time::sleep;

use crate::execution::contain_panic;
use crate::source::StreamingSource;

/// Clients commonly give up after a minute, and an agent is better served by advice than by their silence.
pub(super) const TIME_LIMIT: Duration = Duration::from_secs(30);

/// Opens a session in a database, or in the usual one. Its queries must stop once the progress is cancelled.
pub(super) type OpenSource =
    dyn Fn(Option<&str>, Arc<ReadProgress>) -> Result<Box<dyn StreamingSource>> + Send + Sync + 'static;

pub(super) struct Call {
    pub(super) open: Arc<OpenSource>,
    pub(super) database: Option<String>,
    pub(super) time_limit: Duration,
}

/// However a call ends, its queries end with it.
struct StopOnDrop(Arc<ReadProgress>);

impl Drop for StopOnDrop {
    fn drop(&mut self) {
        self.0.cancel();
    }
}

impl Call {
    /// The limit is kept here and not by `max_execution_time`, which a statement's own SETTINGS could lift.
    pub(super) async fn run(
        self,
        cancelled: impl Future<Output = ()>,
        work: impl FnOnce(&mut dyn StreamingSource) -> Result<String> + Send + 'static,
    ) -> Result<String> {
        let Self { open, database, time_limit } = self;
        let stop = StopOnDrop(Arc::default());
        let progress = stop.0.clone();
        let worker = spawn_blocking(move || contain_panic(|| work(&mut *open(database.as_deref(), progress)?)));
        tokio::select! {
            worked = worker => worked.map_err(|cause| Error::new(ErrorCode::SystemError, cause.to_string()))?,
            () = cancelled => Err(Error::new(ErrorCode::QueryWasCancelled, "The call was cancelled")),
            () = sleep(time_limit) => {
                let seconds = time_limit.as_secs();
                let message = format!("The call was stopped after {seconds} s. Ask about less time or fewer rows");
                Err(Error::new(ErrorCode::TimeoutExceeded, message))
            }
        }
    }
}
