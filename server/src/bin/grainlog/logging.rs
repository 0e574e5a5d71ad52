//! The program's own log, on standard error.

use std::io::{self, IsTerminal};

use tracing::Level;
use tracing_subscriber::filter::Targets;
use tracing_subscriber::prelude::*;

#[derive(clap::Args)]
#[command(next_help_heading = "Logging")]
pub(crate) struct LogOptions {
    /// How the log is written
    #[arg(long, value_name = "FORMAT", default_value = "text")]
    log_format: LogFormat,
    /// The least that is logged: error, warn, info or debug
    #[arg(long, value_name = "LEVEL", default_value = "info")]
    log_level: Level,
}

#[derive(Clone, Copy, clap::ValueEnum)]
enum LogFormat {
    Text,
    /// An object on each line
    Json,
}

impl LogOptions {
    /// For every command but `serve`.
    pub(crate) const WARNINGS: Self = Self { log_format: LogFormat::Text, log_level: Level::WARN };

    pub(crate) fn start(&self) {
        let log = tracing_subscriber::fmt().with_writer(io::stderr).with_target(false).with_max_level(self.log_level);
        // Below WARN, the MCP SDK tells of every request, and quotes its log text.
        let quieter = Targets::new().with_default(self.log_level).with_target("rmcp", self.log_level.min(Level::WARN));
        match self.log_format {
            LogFormat::Text => log.with_ansi(io::stderr().is_terminal()).finish().with(quieter).init(),
            LogFormat::Json => log.json().flatten_event(true).finish().with(quieter).init(),
        }
    }
}
