//! A folder of files to import, with a data folder beside them.

use std::fs::{self, File};
use std::io::Write;
use std::path::PathBuf;
use std::process::{Command, Output, Stdio};

use flate2::write::GzEncoder;
use tempfile::TempDir;

use crate::harness::{BINARY, Server};

pub(super) struct Scratch(TempDir);

impl Scratch {
    pub(super) fn new() -> Self {
        Self(TempDir::new().unwrap())
    }

    /// With `app.log` made and imported.
    #[track_caller]
    pub(super) fn of(content: impl AsRef<[u8]>, flags: &[&str]) -> Self {
        let scratch = Self::new();
        scratch.append("app.log", content);
        scratch.import(&[&["app.log"], flags].concat());
        scratch
    }

    pub(super) fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    pub(super) fn append(&self, name: &str, content: impl AsRef<[u8]>) -> File {
        fs::create_dir_all(self.path(name).parent().unwrap()).unwrap();
        let mut file = File::options().create(true).append(true).open(self.path(name)).unwrap();
        file.write_all(content.as_ref()).unwrap();
        file
    }

    pub(super) fn rename(&self, from: &str, to: &str) {
        fs::rename(self.path(from), self.path(to)).unwrap();
    }

    pub(super) fn command(&self, arguments: &[&str]) -> Command {
        let mut command = Command::new(BINARY);
        // The machine's own zone must never matter.
        command.args(arguments).current_dir(&self.0).env("TZ", "Asia/Tokyo");
        command.stdout(Stdio::piped()).stderr(Stdio::piped());
        command
    }

    pub(super) fn import_command(&self, arguments: &[&str]) -> Command {
        self.command(&[&["import", "--data", "data"], arguments].concat())
    }

    pub(super) fn remote_command(&self, server: &Server, arguments: &[&str]) -> Command {
        self.command(
            &[&["import", "--host", "127.0.0.1", "--port", &server.native.port().to_string()], arguments].concat(),
        )
    }

    /// Returns the summary.
    #[track_caller]
    pub(super) fn import(&self, arguments: &[&str]) -> String {
        success(self.import_command(arguments).output().unwrap())
    }

    /// Returns the complaint.
    #[track_caller]
    pub(super) fn refuse(&self, arguments: &[&str]) -> String {
        failure(self.import_command(arguments).output().unwrap())
    }

    #[track_caller]
    pub(super) fn query(&self, sql: &str) -> Vec<String> {
        tidy(&success(self.command(&["query", "--data", "data", sql]).output().unwrap()))
    }

    /// The columns of `logs`, in order of arrival.
    #[track_caller]
    pub(super) fn rows(&self, columns: &str) -> Vec<String> {
        self.query(&select(columns))
    }
}

pub(super) fn select(columns: &str) -> String {
    format!("SELECT {columns} FROM logs ORDER BY _seq")
}

/// As [`Scratch::rows`].
#[track_caller]
pub(super) fn rows(server: &Server, columns: &str) -> Vec<String> {
    tidy(&server.sql(&select(columns)))
}

/// Zero until there is a table.
pub(super) fn row_count(server: &Server) -> usize {
    let answer = server.client().query("SELECT count() FROM logs");
    answer.map_or(0, |answer| answer.to_tab_separated().unwrap().trim().parse().unwrap())
}

/// TabSeparated with `|` between the values, `NULL` for NULL, and no fraction on a whole second.
pub(super) fn tidy(text: &str) -> Vec<String> {
    text.lines().map(|line| line.replace('\t', "|").replace("\\N", "NULL").replace(".000000000", "")).collect()
}

#[track_caller]
pub(super) fn success(output: Output) -> String {
    assert!(output.status.success(), "{}", String::from_utf8_lossy(&output.stderr));
    String::from_utf8(output.stdout).unwrap()
}

#[track_caller]
pub(super) fn failure(output: Output) -> String {
    assert!(matches!(output.status.code(), Some(1 | 2)), "{output:?}");
    String::from_utf8(output.stderr).unwrap()
}

#[track_caller]
pub(super) fn assert_says(text: &str, parts: &[&str]) {
    assert!(parts.iter().all(|part| text.contains(part)), "{text}");
}

pub(super) fn gzip(content: impl AsRef<[u8]>) -> Vec<u8> {
    let mut encoder = GzEncoder::new(Vec::new(), flate2::Compression::fast());
    encoder.write_all(content.as_ref()).unwrap();
    encoder.finish().unwrap()
}

/// NDJSON whose `n` counts through `numbers`.
pub(super) fn numbered(numbers: std::ops::Range<usize>) -> String {
    numbers
        .map(|n| format!("{{\"ts\":{},\"n\":{n},\"msg\":\"{}\"}}\n", 1_772_359_200 + n, "padding ".repeat(25)))
        .collect()
}
