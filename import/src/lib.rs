//! `grainlog import` and `grainlog query`.

mod destination;
mod fingerprint;
mod follow;
mod inputs;
mod load;
mod query;
mod source;
mod summary;

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use anyhow::{Context, Result, ensure};
use grainlog_client::ConnectOptions;
use grainlog_ingest::DEFAULT_TABLE;
use grainlog_ingest::file::{self, Format, Precision};
use grainlog_ingest::time::{TimeOptions, TimePattern};
use grainlog_types::Zone;
use signal_hook::consts::{SIGINT, SIGTERM};

use self::destination::Destination;
use self::inputs::Input;
use self::load::Failure;
use self::summary::Summary;

/// As a shell reports a program that SIGINT ended.
const INTERRUPTED: i32 = 130;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Load log files into a data folder or a running server
    Import(Box<ImportOptions>),
    /// Run SQL on a data folder, with no server
    Query(query::QueryOptions),
}

#[derive(clap::Args)]
pub(crate) struct ImportOptions {
    /// Files, folders of files, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The data folder, which is made if it is missing. Without it, the rows go to a server
    #[arg(long, value_name = "DIR", conflicts_with_all = ["host", "port", "user", "password", "secure", "ca_cert"])]
    data: Option<PathBuf>,
    /// The table [default: logs, or for line protocol each line's measurement]
    #[arg(long, short)]
    table: Option<String>,
    /// Keep up with the files as they grow and rotate, until Ctrl-C
    #[arg(long)]
    follow: bool,
    /// Load the files from their start, even what an earlier run has loaded
    #[arg(long)]
    again: bool,
    /// json, logfmt, csv, tsv, line-protocol, docker, cri, access, syslog or plain [default: told from the content]
    #[arg(long)]
    format: Option<Format>,
    /// The time zone of times that state none, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = parse_zone, allow_hyphen_values = true)]
    timezone: Option<Zone>,
    /// The key or column that holds the time
    #[arg(long, value_name = "NAME")]
    time_field: Option<String>,
    /// How times are spelled, as for strptime: '%d/%m/%Y %H:%M:%S'
    #[arg(long, value_name = "FORMAT")]
    time_format: Option<TimePattern>,
    /// The unit of line protocol's timestamps: ns, us, ms or s [default: ns]
    #[arg(long, value_name = "UNIT")]
    precision: Option<Precision>,
    #[command(flatten, next_help_heading = "Server")]
    server: ConnectOptions,
}

/// What all the files of one run share.
struct Import<'a> {
    options: &'a ImportOptions,
    reading: file::Options,
    table: &'a str,
    destination: Destination,
    summary: Summary,
    stopping: Arc<AtomicBool>,
}

impl Command {
    pub(crate) fn run(self) -> Result<()> {
        match self {
            Self::Import(options) => import(&options),
            Self::Query(options) => query::run(options),
        }
    }
}

pub(crate) fn parse_zone(name: &str) -> Result<Zone, &'static str> {
    let found = chrono_tz::TZ_VARIANTS.into_iter().find(|zone| zone.name().eq_ignore_ascii_case(name));
    found.ok_or("it is not the name of a time zone, such as UTC, Europe/Berlin or America/New_York")
}

fn import(options: &ImportOptions) -> Result<()> {
    let paths = inputs::list(&options.files, options.data.as_deref())?;
    ensure!(options.follow || !paths.is_empty(), "The folder holds no files");
    let times =
        TimeOptions { zone: options.timezone, field: options.time_field.clone(), pattern: options.time_format.clone() };
    let (format, precision) = (options.format, options.precision.unwrap_or_default());
    let import = Import {
        options,
        reading: file::Options { format, times, has_one_table: options.table.is_some(), precision },
        table: options.table.as_deref().unwrap_or(DEFAULT_TABLE),
        destination: Destination::open(options.data.as_deref(), &options.server)?,
        summary: Summary::new(inputs::total_bytes(&paths).filter(|_| !options.follow)),
        stopping: Arc::default(),
    };
    for signal in [SIGINT, SIGTERM] {
        // The first signal asks to stop, and a second one ends the process.
        signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED, import.stopping.clone())
            .and_then(|_| signal_hook::flag::register(signal, import.stopping.clone()))
            .context("Cannot catch signals")?;
    }
    let loaded = if options.follow { follow::run(&import) } else { import.load_each(&paths) };
    let was_interrupted = import.is_stopping() && !options.follow;
    let closed = import.destination.close();
    let verdict = import.summary.finish();
    loaded.and(closed)?;
    ensure!(!was_interrupted, "Interrupted. With files, the same command goes on from where this one stopped");
    verdict
}

impl Import<'_> {
    fn is_stopping(&self) -> bool {
        self.stopping.load(Relaxed)
    }

    /// A file that cannot be read costs no other. An error is the destination's.
    fn load_each(&self, paths: &[PathBuf]) -> Result<()> {
        for path in paths.iter().take_while(|_| !self.is_stopping()) {
            let input = Input::open(path).map_err(Failure::from);
            match input.and_then(|input| load::run(self, &input, None, self.options.again)) {
                Ok(()) => {}
                Err(Failure::File(cause)) => self.summary.fail(path, &cause),
                Err(Failure::Destination(error)) => anyhow::bail!("Cannot store {}: {}", path.display(), error.message),
            }
        }
        Ok(())
    }
}
