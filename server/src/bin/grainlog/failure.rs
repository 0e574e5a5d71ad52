//! How the program says that it has failed: as text or, if its results would be JSON, as JSON.

use std::io::{self, Write};
use std::{env, fmt};

use grainlog_client::failure_as_json;
use grainlog_protocol::{Format, printable};
use grainlog_types::{Error, ErrorCode};

/// An error for someone who has typed no SQL, and so has no use for ClickHouse's form of it.
#[derive(Debug)]
pub(crate) struct PlainError(pub(crate) Error);

impl fmt::Display for PlainError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.0.message)
    }
}

impl std::error::Error for PlainError {}

pub(crate) fn report(error: &anyhow::Error, as_json: bool) {
    let cause = error.downcast_ref::<Error>().or(error.downcast_ref().map(|PlainError(cause)| cause));
    let text = format!("{error:#}");
    match as_json {
        true => say(&failure_as_json(&text, cause.map(|cause| cause.code))),
        // A message may quote log text.
        false => say(&format!("grainlog: {}", printable(&text, &['\n', '\t']))),
    }
}

/// Also for `--help` and `--version`, which clap gives as errors.
pub(crate) fn report_wrong_flags(error: &clap::Error) {
    if error.use_stderr() && asks_for_json() {
        let text = error.to_string();
        say(&failure_as_json(text.trim_start_matches("error: ").trim_end(), Some(ErrorCode::BadArguments)));
    } else {
        _ = error.print();
    }
}

/// Clap stops at the first wrong flag, so the words are read here.
fn asks_for_json() -> bool {
    let words: Vec<_> = env::args_os().skip(1).map(|word| word.to_string_lossy().into_owned()).collect();
    let is_json = |name: &str| Format::named(name).is_ok_and(Format::is_json);
    let names_json = |(word, next): (&String, &str)| match word.as_str() {
        "--format" | "-f" => is_json(next),
        _ => ["--format=", "-f=", "-f"].iter().filter_map(|flag| word.strip_prefix(flag)).any(is_json),
    };
    match words.first().map(String::as_str) {
        Some("search" | "patterns" | "why") => words.iter().any(|word| word == "--json"),
        Some("client" | "query") => {
            words.iter().zip(words.iter().skip(1).map(String::as_str).chain([""])).any(names_json)
        }
        _ => false,
    }
}

/// With standard error closed there is nobody to tell.
fn say(line: &str) {
    _ = writeln!(io::stderr(), "{line}");
}
