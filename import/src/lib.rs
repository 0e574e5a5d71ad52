//! Loads log files into a data folder or a server, so that no line is stored twice or left out.
//!
//! `inputs` lists the files, and `source` reads one. `load` has the `ingest` crate parse its text a piece at a time, and
//! the `sink` gives each piece to the `destination` together with a *mark*: a note of how far the file has come, which the table
//! stores in one step with the rows. `fingerprint` makes the marks, and finds from them where a later run must go on.
//! `follow` keeps up with files that grow, and `rotation` finds the copies that are made of them.

#![warn(missing_docs)]

mod destination;
mod digest;
mod fingerprint;
mod follow;
mod inputs;
mod load;
mod mark;
mod rotation;
mod sink;
mod source;
mod summary;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Result, ensure};
use grainlog_client::ConnectOptions;
use grainlog_ingest::file;

use self::destination::Destination;
pub use self::destination::open_folder;
use self::inputs::Input;
use self::load::{LoadFailure, Reading};
use self::summary::Summary;

/// What to load, and where to.
pub struct ImportJob {
    /// Files, folders of files, or `-` for standard input.
    pub files: Vec<PathBuf>,
    /// The data folder. Without it, the rows go to the server.
    pub data: Option<PathBuf>,
    /// Its database counts for a data folder too.
    pub server: ConnectOptions,
    /// For the rows that name no table themselves.
    pub table: String,
    /// How the files' text is parsed.
    pub reading: file::Options,
    /// Whether to keep up with the files as they grow and rotate, until told to stop.
    pub follow: bool,
    /// Whether to load even what an earlier run has loaded.
    pub again: bool,
}

/// One run, whose destination is open. It reports to the user itself, on standard output and standard error.
pub struct Import {
    job: ImportJob,
    /// The files that there were at the start.
    paths: Vec<PathBuf>,
    destination: Destination,
    summary: Summary,
    stopping: Arc<AtomicBool>,
}

impl Import {
    /// Finds the files, and then opens the data folder or connects to the server.
    pub fn open(job: ImportJob) -> Result<Self> {
        let paths = inputs::list(&job.files, job.data.as_deref())?;
        ensure!(job.follow || !paths.is_empty(), "The folder holds no files");
        let destination = Destination::open(job.data.as_deref(), &job.server, job.follow)?;
        let summary = Summary::new(inputs::total_bytes(&paths).filter(|_| !job.follow));
        Ok(Self { job, paths, destination, summary, stopping: Arc::default() })
    }

    /// Setting this ends the run after the piece at hand.
    pub fn stop_flag(&self) -> Arc<AtomicBool> {
        self.stopping.clone()
    }

    /// Returns once every row is durable, and the summary is printed.
    pub fn run(self) -> Result<()> {
        let loaded = if self.job.follow { follow::run(&self) } else { self.load_each() };
        let was_interrupted = self.is_stopping() && !self.job.follow;
        let closed = self.destination.close();
        let verdict = self.summary.finish();
        loaded.and(closed)?;
        ensure!(!was_interrupted, "Interrupted. With files, the same command goes on from where this one stopped");
        verdict
    }

    fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    /// A file that cannot be read costs no other. An `Err` means that the destination failed.
    fn load_each(&self) -> Result<()> {
        for path in self.paths.iter().take_while(|_| !self.is_stopping()) {
            let input = Input::open(path).map_err(LoadFailure::from);
            match input.and_then(|input| load::run(self, &input, Reading::Whole, self.job.again)) {
                Ok(_) => {}
                Err(LoadFailure::File(cause)) => self.summary.fail(path, &cause),
                Err(LoadFailure::Destination(error)) => {
                    anyhow::bail!("Cannot store {}: {}", path.display(), error.message)
                }
            }
        }
        Ok(())
    }
}
