//! Statements from `--query` or from piped standard input. The first that fails ends the run.

use std::io::{self, ErrorKind, IsTerminal, Read};

use grainlog_types::text::{Masked, mask};

use super::report::{describe_removal, say};
use super::runner::Runner;
use super::{Failure, ShellOptions};
use crate::Client;
use crate::script::{Statement, changes_no_data, statements};

/// Ctrl-C ends the process, and the server takes the hang-up as a cancellation.
pub(super) fn run(options: &ShellOptions, runner: &mut Runner) -> Result<(), Failure> {
    let mut client = options.connect()?;
    if options.query.is_empty() {
        let bytes = &read_standard_input()?;
        return run_scripts(&[Masked { text: &mask(bytes), bytes }], &mut client, runner);
    }
    runner.has_input = !io::stdin().is_terminal();
    let scripts: Vec<_> = options.query.iter().map(|script| Masked::plain(script)).collect();
    run_scripts(&scripts, &mut client, runner)
}

fn read_standard_input() -> Result<Vec<u8>, Failure> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(Failure::of_input)?;
    if let [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] = bytes[..] {
        return Err(Failure::Other("Standard input is UTF-16. Save the file as UTF-8.".into()));
    }
    Ok(bytes)
}

fn run_scripts(scripts: &[Masked<'_>], client: &mut Client, runner: &mut Runner) -> Result<(), Failure> {
    let line = |script: Masked<'_>, statement: &Statement| script.text[..statement.start].matches('\n').count() + 1;
    let mut rest = scripts.iter().flat_map(|&script| statements(script.text).map(move |statement| (script, statement)));
    while let Some((script, statement)) = rest.next() {
        match runner.run(client, &statement, script) {
            Ok(summary) => {
                if let Some(removal) = describe_removal(statement.sql, summary.progress.written_rows) {
                    say(format_args!("{removal}."));
                }
            }
            Err(Failure::Statement(error)) if statement.start > 0 => {
                return Err(Failure::StatementAt(line(script, &statement), error));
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
