//! Statements from `--query` or from piped standard input. The first that fails ends the run.

use std::io::{self, ErrorKind, IsTerminal, Read};
use std::sync::Arc;

use super::report::{describe_removal, say};
use super::runner::Runner;
use super::{Failure, ShellOptions};
use crate::Client;
use crate::script::{Statement, changes_no_data, statements};

pub(super) fn run(options: &ShellOptions) -> Result<(), Failure> {
    let mut client = options.connect()?;
    // Ctrl-C ends the process, and the server takes the hang-up as a cancellation.
    let mut runner = Runner::new(options, Arc::default());
    if options.query.is_empty() {
        return run_scripts(&[read_standard_input()?], &mut client, &mut runner);
    }
    runner.has_input = !io::stdin().is_terminal();
    run_scripts(&options.query, &mut client, &mut runner)
}

fn read_standard_input() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(Failure::of_input)?;
    if let [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] = bytes[..] {
        return Err(Failure::Other("Standard input is UTF-16. Save the file as UTF-8.".into()));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn run_scripts(scripts: &[String], client: &mut Client, runner: &mut Runner) -> Result<(), Failure> {
    let line = |script: &str, statement: &Statement| script[..statement.start].matches('\n').count() + 1;
    let mut rest = scripts.iter().flat_map(|script| statements(script).map(move |statement| (script, statement)));
    while let Some((script, statement)) = rest.next() {
        match runner.run(client, &statement) {
            Ok(summary) => {
                if let Some(removal) = describe_removal(statement.sql, summary.progress.written_rows) {
                    say(format_args!("{removal}."));
                }
            }
            Err(Failure::Statement(error)) if statement.start > 0 => {
                return Err(Failure::Other(format!("In the statement at line {}: {error}", line(script, &statement))));
            }
            // A closed pipe counts as success, which must not hide a change that was never made.
            Err(Failure::Output(error))
                if error.kind() == ErrorKind::BrokenPipe
                    && let Some((script, skipped)) = rest.find(|(_, later)| !changes_no_data(later.sql)) =>
            {
                let line = line(script, &skipped);
                let message =
                    format!("The output was closed, so the statement at line {line} and any others were not run.");
                return Err(Failure::Other(message));
            }
            Err(failure) => return Err(failure),
        }
    }
    Ok(())
}
