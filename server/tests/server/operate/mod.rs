//! Checks, backups, retention and limits, through the real binary.

mod backup;
mod check;
mod formats;
mod limits;
mod privacy;
mod rejected_lines;
mod retention;

use std::fs;
use std::path::Path;
use std::process::{Command, Stdio};

use crate::cli;
use crate::harness::{BINARY, Server};

/// Whether it succeeded, its standard output and its standard error.
fn grainlog(arguments: &[&str]) -> (bool, String, String) {
    cli::finish(Command::new(BINARY).args(arguments).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
}

#[track_caller]
fn succeeds(arguments: &[&str]) -> String {
    let (success, stdout, stderr) = grainlog(arguments);
    assert!(success, "{stdout}{stderr}");
    stdout
}

/// Gives its standard output.
#[track_caller]
fn fails(arguments: &[&str], cause: &str) -> String {
    let (success, stdout, stderr) = grainlog(arguments);
    assert!(!success && stderr.contains(cause), "{stdout}{stderr}");
    stdout
}

/// A server on the data folder that `make` leaves at a path.
fn serve(make: impl FnOnce(&Path)) -> Server {
    let mut server = Server::start();
    server.kill();
    fs::remove_dir_all(server.data()).unwrap();
    make(server.data());
    server.restart();
    server
}

fn restored(backups: &Path, flags: &[&str]) -> Server {
    serve(|data| _ = succeeds(&[&["restore", "--from", text(backups), "--data", text(data)], flags].concat()))
}

fn text(path: &Path) -> &str {
    path.to_str().unwrap()
}

/// A line for each number, a second apart, from the start of a day in March 2026.
fn lines(table: &str, day: u64, numbers: std::ops::Range<u64>) -> String {
    let time = |number| 1_772_323_200 + (day - 1) * 86_400 + number;
    numbers.map(|number| format!("{table} n={number}i {}000000000\n", time(number))).collect()
}

fn flip_bit(path: &Path, offset: impl FnOnce(usize) -> usize) {
    let mut bytes = fs::read(path).unwrap();
    let offset = offset(bytes.len());
    bytes[offset] ^= 4;
    fs::write(path, bytes).unwrap();
}
