//! The prompt.

use std::path::PathBuf;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use console::style;
use grainlog_types::ErrorCode;
use grainlog_types::text::Masked;
use rustyline::error::ReadlineError;
use rustyline::history::{FileHistory, History};
use rustyline::{CompletionType, Config, Editor};
use signal_hook::consts::SIGINT;

use super::editor::{Command, SqlHelper};
use super::report::{footer, say};
use super::runner::Runner;
use super::{Failure, ShellOptions};
use crate::Client;
use crate::script::{begins_with, statements};

const PROMPT: &str = "grainlog> ";
const HISTORY_FILE: &str = ".grainlog_history";
const HISTORY_ENTRIES: usize = 10_000;
/// The status of a process that SIGINT ends.
const INTERRUPTED: i32 = 130;

const HELP: &str = r"End a statement with ; for a table, or with \G for a line for each value but NULL. It may span lines.

  Tab       completes keywords, functions, tables, columns and settings
  Up, Down  walk the history, and Ctrl-R searches it
  Ctrl-C    cancels the running statement, or clears the line
  Ctrl-D    leaves, as does exit

To look around:
  SHOW TABLES;
  DESCRIBE logs;
  SELECT * FROM logs WHERE hasToken(message, 'refused') ORDER BY ts DESC LIMIT 10;
";

impl From<ReadlineError> for Failure {
    fn from(error: ReadlineError) -> Self {
        Self::Other(format!("Cannot use the terminal: {error}"))
    }
}

pub(super) fn run(options: &ShellOptions, runner: &mut Runner) -> Result<(), Failure> {
    runner.interrupted = handle_ctrl_c().map_err(ReadlineError::from)?;
    let mut session = Session { options, client: options.connect()?, state: Vec::new(), runner };
    let config = Config::builder().completion_type(CompletionType::List).max_history_size(HISTORY_ENTRIES)?.build();
    let mut history = FileHistory::with_config(&config);
    let mut history_file = std::env::home_dir().map(|home| home.join(HISTORY_FILE));
    use_history(&mut history_file, |path| if path.exists() { history.load(path) } else { Ok(()) });

    let (version, address) = (env!("CARGO_PKG_VERSION"), options.server.address());
    say(format_args!("Grainlog {version}, connected to {address}. End statements with ; or type help.\n"));
    loop {
        // A new helper knows no names yet, so it completes those that the last statement made.
        let helper = SqlHelper::new(options.clone(), session.state.clone());
        let text = match read_input(&config, &mut history, helper) {
            Ok(text) => text,
            Err(ReadlineError::Interrupted) => continue,
            Err(ReadlineError::Eof) => return Ok(()),
            Err(error) => return Err(error.into()),
        };
        match Command::parse(&text) {
            Some(Command::Exit) => return Ok(()),
            Some(Command::Help) => say(HELP),
            None => {
                if history.add(text.trim())? {
                    use_history(&mut history_file, |path| history.append(path));
                }
                match session.run(&text) {
                    Ok(()) => {}
                    Err(failure @ Failure::Output(_)) => return Err(failure),
                    Err(failure) => {
                        failure.print(session.runner.output_format);
                        say("");
                    }
                }
            }
        }
    }
}

/// An editor keeps SIGINT to itself for as long as it exists, so each prompt has its own.
fn read_input(config: &Config, history: &mut FileHistory, helper: SqlHelper) -> rustyline::Result<String> {
    let mut editor = Editor::with_history(config.clone(), std::mem::take(history))?;
    editor.set_helper(Some(helper));
    let text = editor.readline(PROMPT);
    std::mem::swap(history, editor.history_mut());
    text
}

/// The first Ctrl-C sets the flag. A second one while it is still set ends the process, in case the server is stuck.
fn handle_ctrl_c() -> std::io::Result<Arc<AtomicBool>> {
    let interrupted = Arc::<AtomicBool>::default();
    signal_hook::flag::register_conditional_shutdown(SIGINT, INTERRUPTED, interrupted.clone())?;
    signal_hook::flag::register(SIGINT, interrupted.clone())?;
    Ok(interrupted)
}

/// A history file that cannot be used is worth one warning.
fn use_history(file: &mut Option<PathBuf>, action: impl FnOnce(&PathBuf) -> rustyline::Result<()>) {
    if let Some(path) = file
        && let Err(error) = action(path)
    {
        say(format_args!("History will not be kept in {}: {error}", path.display()));
        *file = None;
    }
}

struct Session<'a> {
    options: &'a ShellOptions,
    client: Client,
    /// The SET and USE statements so far, which bring a new connection to where the old one was.
    state: Vec<String>,
    runner: &'a mut Runner,
}

impl Session<'_> {
    fn run(&mut self, text: &str) -> Result<(), Failure> {
        self.runner.interrupted.store(false, Relaxed);
        for statement in statements(text) {
            self.reconnect_if_lost()?;
            let summary = self.runner.run(&mut self.client, &statement, Masked::plain(text)).map_err(explain_loss)?;
            if begins_with(statement.sql, &["SET", "USE"]) {
                self.state.push(statement.sql.to_owned());
            }
            say(format_args!("{}\n", style(footer(statement.sql, &summary)).dim().for_stderr()));
            if self.runner.interrupted.load(Relaxed) {
                break;
            }
        }
        Ok(())
    }

    /// Checks before a statement, and never repeats one: the server may have run it before the connection broke.
    fn reconnect_if_lost(&mut self) -> Result<(), Failure> {
        if self.client.is_alive() {
            return Ok(());
        }
        self.client = self.options.connect()?;
        say(format_args!("Reconnected to {}.", self.options.server.address()));
        // One that fails is forgotten, but stops the statement that would have run without it.
        let mut failure = None;
        self.state.retain(|sql| {
            self.client.query(sql).map_err(|error| failure = Some(format!("Cannot repeat {sql}: {error}"))).is_ok()
        });
        failure.map_or(Ok(()), |message| Err(Failure::Other(message)))
    }
}

fn explain_loss(failure: Failure) -> Failure {
    match failure {
        Failure::Statement(error) if error.code == ErrorCode::NetworkError => {
            Failure::Other(format!("The connection broke: {}. The next statement will reconnect.", error.message))
        }
        failure => failure,
    }
}
