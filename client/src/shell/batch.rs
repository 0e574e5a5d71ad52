//! Statements from `--query` or from piped standard input. The first that fails ends the run.

use std::io::{self, IsTerminal, Read};
use std::sync::Arc;

use super::runner::Runner;
use super::{Failure, ShellOptions};
use crate::Client;
use crate::script::statements;

pub(super) fn run(options: &ShellOptions) -> Result<(), Failure> {
    let mut client = options.connect()?;
    // Ctrl-C ends the process, and the server takes the hang-up as a cancellation.
    let mut runner = Runner::new(options, Arc::default());
    if options.query.is_empty() {
        return run_script(&read_standard_input()?, &mut client, &mut runner);
    }
    runner.has_input = !io::stdin().is_terminal();
    options.query.iter().try_for_each(|script| run_script(script, &mut client, &mut runner))
}

fn read_standard_input() -> Result<String, Failure> {
    let mut bytes = Vec::new();
    io::stdin().read_to_end(&mut bytes).map_err(Failure::of_input)?;
    if let [0xFF, 0xFE, ..] | [0xFE, 0xFF, ..] = bytes[..] {
        return Err(Failure::Other("Standard input is UTF-16. Save the file as UTF-8.".into()));
    }
    Ok(String::from_utf8_lossy(&bytes).into_owned())
}

fn run_script(script: &str, client: &mut Client, runner: &mut Runner) -> Result<(), Failure> {
    for statement in statements(script) {
        match runner.run(client, &statement) {
            Err(Failure::Statement(error)) if statement.start > 0 => {
                let line = script[..statement.start].matches('\n').count() + 1;
                return Err(Failure::Other(format!("In the statement at line {line}: {error}")));
            }
            result => result?,
        };
    }
    Ok(())
}
