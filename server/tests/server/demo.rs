//! `grainlog demo`, outside a terminal.

use std::io::{BufRead, BufReader};
use std::process::{Command, Stdio};

use tempfile::TempDir;

use crate::harness::BINARY;

fn demo(rows: &str, temporary: &TempDir) -> Command {
    let mut command = Command::new(BINARY);
    command.args(["demo", "--rows", rows]).env("TMPDIR", temporary.path()).current_dir(temporary.path());
    command
}

// One test, as two demos that start at the same moment could both find a default port free.
#[test]
fn the_demo_leaves_nothing_behind_whether_it_ends_or_is_interrupted() {
    let temporary = TempDir::new().unwrap();
    let entries = || temporary.path().read_dir().unwrap().count();

    let output = demo("5000", &temporary).output().unwrap();
    let text = String::from_utf8(output.stdout).unwrap();
    assert!(output.status.success(), "{text}{}", String::from_utf8_lossy(&output.stderr));
    assert!(text.contains("5,000 lines") && text.contains("connection refused"), "{text}");
    assert_eq!(text.matches("The same answer").count(), 4, "{text}");
    let (_, incident) = text.split_once(" why --from ").unwrap();
    for found in ["new: ledger pool exhausted", ": upstream <*> timed out", "version=2.41.0", "/ui?view=why&from="] {
        assert!(incident.contains(found), "{found} is not in {incident}");
    }
    assert_eq!(entries(), 0);

    let too_few = demo("3", &temporary).output().unwrap();
    assert!(too_few.status.success() && String::from_utf8(too_few.stdout).unwrap().contains("With more lines"));

    let mut process = demo("1000000000", &temporary).stdout(Stdio::piped()).spawn().unwrap();
    let mut stdout = BufReader::new(process.stdout.take().unwrap());
    stdout.read_line(&mut String::new()).unwrap();
    let entries_while_running = entries();
    assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", process.id())]).status().unwrap().success());
    assert!(process.wait().unwrap().success());
    assert_eq!((entries_while_running, entries()), (1, 0));
}
