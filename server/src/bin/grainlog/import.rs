//! `grainlog import`.

use std::path::PathBuf;

use anyhow::{Context, Result};
use grainlog_client::ConnectOptions;
use grainlog_import::{Import, ImportJob};
use grainlog_ingest::DEFAULT_TABLE;
use grainlog_ingest::file::{self, Encoding, Format, Precision, parse_encoding};
use grainlog_ingest::time::{TimeOptions, TimePattern};
use grainlog_server::parse_zone;
use grainlog_types::Zone;
use signal_hook::consts::{SIGINT, SIGTERM};

/// As a shell reports a program that SIGINT ended.
const INTERRUPTED: i32 = 130;

#[derive(clap::Args)]
pub(crate) struct ImportOptions {
    /// Files, folders of files, or - for standard input
    #[arg(value_name = "FILE", required = true)]
    files: Vec<PathBuf>,
    /// The data folder, which is made if it is missing. Without it, the rows go to a server
    #[arg(long, value_name = "DIR", conflicts_with_all = ConnectOptions::SERVER_FLAGS)]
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
    /// json, logfmt, csv, tsv, line-protocol, docker, cri, compose, access, w3c, syslog or plain [default: told from the content]
    #[arg(long)]
    format: Option<Format>,
    /// The files' encoding, such as windows-1252 or shift_jis [default: UTF-8]
    #[arg(long, value_name = "NAME", value_parser = parse_encoding)]
    encoding: Option<&'static Encoding>,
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

pub(crate) fn run(options: ImportOptions) -> Result<()> {
    let ImportOptions { files, data, table, follow, again, format, encoding, server, .. } = options;
    let times = TimeOptions { zone: options.timezone, field: options.time_field, pattern: options.time_format };
    let precision = options.precision.unwrap_or_default();
    let reading = file::Options { format, encoding, times, has_one_table: table.is_some(), precision };
    let table = table.unwrap_or_else(|| DEFAULT_TABLE.to_owned());
    let import = Import::open(ImportJob { files, data, server, table, reading, follow, again })?;
    for signal in [SIGINT, SIGTERM] {
        // The first signal asks to stop, and a second one ends the process.
        signal_hook::flag::register_conditional_shutdown(signal, INTERRUPTED, import.stop_flag())
            .and_then(|_| signal_hook::flag::register(signal, import.stop_flag()))
            .context("Cannot catch signals")?;
    }
    import.run()
}
