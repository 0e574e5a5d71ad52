//! `grainlog client`: a prompt for people, and a filter for scripts.

mod batch;
mod completion;
mod editor;
mod printer;
mod progress_line;
mod repl;
mod report;
mod runner;

use std::io::{self, IsTerminal};
use std::process::ExitCode;

use console::style;
use grainlog_protocol::{Format, printable};
use grainlog_types::{Error, ErrorCode};

pub use self::report::{counted, describe_removal};
use self::runner::Runner;
use crate::{Client, ConnectOptions, failure_as_json};

/// The flags of `grainlog client`.
#[derive(Clone, clap::Args)]
pub struct ShellOptions {
    #[command(flatten)]
    server: ConnectOptions,
    /// Statements to run, in place of a prompt or standard input
    #[arg(long, short, value_name = "SQL", allow_hyphen_values = true)]
    query: Vec<String>,
    /// The format of results [default: Table on a terminal, otherwise TabSeparated]
    #[arg(long, short, value_parser = |name: &str| Format::named(name).map_err(|error| error.message))]
    format: Option<Format>,
}

/// Why the shell could not go on.
#[derive(Debug, thiserror::Error)]
enum Failure {
    #[error("{0}")]
    Statement(#[from] Error),
    #[error("In the statement at line {0}: {1}")]
    StatementAt(usize, Error),
    #[error("{}", .0.message)]
    Unreachable(Error),
    #[error("Cannot write the result: {0}")]
    Output(#[from] io::Error),
    #[error("{0}")]
    Other(String),
}

impl Failure {
    fn of_input(error: io::Error) -> Self {
        Self::Other(format!("Cannot read standard input: {error}"))
    }

    fn print(&self, format: Format) {
        if format.is_json() {
            let code = match self {
                Self::Statement(error) | Self::StatementAt(_, error) | Self::Unreachable(error) => Some(error.code),
                Self::Output(_) | Self::Other(_) => None,
            };
            return report::say(failure_as_json(&self.to_string(), code));
        }
        // A server's message may quote log text.
        report::say(style(printable(&self.to_string(), &['\n', '\t'])).red().for_stderr());
    }
}

/// Runs `--query`, or else piped standard input, or else a prompt. It reports its own failure.
pub fn run_shell(options: &ShellOptions) -> ExitCode {
    let interactive = options.query.is_empty() && io::stdin().is_terminal();
    let mut runner = Runner::new(options);
    match if interactive { repl::run(options, &mut runner) } else { batch::run(options, &mut runner) } {
        Ok(()) => ExitCode::SUCCESS,
        // The reader has all that it wants, as with `| head`.
        Err(Failure::Output(error)) if error.kind() == io::ErrorKind::BrokenPipe => ExitCode::SUCCESS,
        Err(failure) => {
            failure.print(runner.output_format);
            ExitCode::FAILURE
        }
    }
}

impl ShellOptions {
    fn connect(&self) -> Result<Client, Failure> {
        self.server.connect().map_err(|error| match error.code {
            ErrorCode::NetworkError => Failure::Unreachable(error),
            _ => error.into(),
        })
    }

    fn default_format(&self) -> Format {
        self.format.unwrap_or(if io::stdout().is_terminal() { Format::TABLE } else { Format::TAB_SEPARATED })
    }
}
