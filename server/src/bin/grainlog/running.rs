//! What the commands that run queries share.

use std::io::{self, ErrorKind};
use std::path::Path;
use std::sync::Arc;
use std::thread;

use anyhow::{Result, anyhow, ensure};
use grainlog_engine::Engine;
use grainlog_import::open_folder;
use grainlog_server::STACK_BYTES;
use grainlog_sql::Database;

/// Runs a command that prints results, on a thread whose stack is deep enough for SQL.
pub(crate) fn on_query_thread(command: impl FnOnce() -> Result<()> + Send + 'static) -> Result<()> {
    let thread = thread::Builder::new().stack_size(STACK_BYTES).spawn(command)?;
    match thread.join().unwrap_or_else(|_| Err(anyhow!("The query met a bug in Grainlog"))) {
        // The reader has all that it wants, as with `| head`.
        Err(error) if error.downcast_ref().map(io::Error::kind) == Some(ErrorKind::BrokenPipe) => Ok(()),
        result => result,
    }
}

/// Opening a folder makes it a data folder, which a mistyped path must not become. `instead` is as for [`open_folder`].
pub(crate) fn open_existing_folder(data: &Path, instead: &str) -> Result<Arc<Database>> {
    ensure!(
        Engine::exists(data),
        "{} is not a data folder. `grainlog import FILE --data DIR` makes one",
        data.display()
    );
    open_folder(data, instead)
}
