//! `import --follow`.

use std::fs;
use std::io::Write;
use std::process::{Child, Command};

use super::scratch::{Scratch, assert_says, gzip, numbered, row_count, rows, success};
use crate::harness::{Server, wait_until};

struct Follower(Option<Child>);

impl Follower {
    fn start(scratch: &Scratch, server: &Server, path: &str) -> Self {
        Self(Some(scratch.remote_command(server, &["--follow", path]).spawn().unwrap()))
    }

    /// Returns the summary.
    fn interrupt(mut self) -> String {
        let process = self.0.take().unwrap();
        assert!(Command::new("sh").args(["-c", &format!("kill -INT {}", process.id())]).status().unwrap().success());
        success(process.wait_with_output().unwrap())
    }
}

impl Drop for Follower {
    fn drop(&mut self) {
        if let Some(process) = &mut self.0 {
            _ = process.kill();
            _ = process.wait();
        }
    }
}

#[track_caller]
fn wait_for(server: &Server, count: usize) {
    wait_until(&format!("there are {count} rows"), || row_count(server) >= count);
}

#[test]
fn a_file_is_followed_across_both_kinds_of_rotation() {
    let (server, scratch) = (Server::start(), Scratch::new());
    let mut old = scratch.append("app.log", numbered(0..3));
    let follower = Follower::start(&scratch, &server, "app.log");
    wait_for(&server, 3);

    scratch.rename("app.log", "app.log.1");
    scratch.append("app.log", numbered(5..7));
    old.write_all(numbered(3..5).as_bytes()).unwrap();
    wait_for(&server, 7);
    // Truncated, and at once longer than before.
    fs::write(scratch.path("app.log"), numbered(7..20)).unwrap();
    wait_for(&server, 20);
    assert_says(&follower.interrupt(), &["Imported 20 rows"]);

    scratch.append("app.log", numbered(20..21));
    success(scratch.remote_command(&server, &["app.log", "app.log.1"]).output().unwrap());
    assert_eq!(server.sql("SELECT count(), uniqExact(n) FROM logs"), "21\t21\n");
}

#[test]
fn a_line_waits_for_its_end() {
    let (server, scratch) = (Server::start(), Scratch::new());
    scratch.append("app.log", "");
    let _follower = Follower::start(&scratch, &server, "app.log");
    scratch.append("app.log", b"2026-03-01 10:00:00 failed\n  at a.B\n2026-03-01 10:00:01 caf\xc3");
    wait_for(&server, 1);
    scratch.append("app.log", b"\xa9\n");
    wait_for(&server, 2);
    assert_eq!(rows(&server, "message"), [r"failed\n  at a.B", "café"]);
}

#[test]
fn a_folders_new_files_are_followed_and_its_rotated_ones_are_not_doubled() {
    let (server, scratch) = (Server::start(), Scratch::new());
    scratch.append("logs/old.gz", gzip(numbered(0..2)));
    scratch.append("logs/a", numbered(2..4));
    let follower = Follower::start(&scratch, &server, "logs");
    wait_for(&server, 4);
    scratch.rename("logs/a", "logs/a.1");
    scratch.append("logs/a.1.gz", gzip(numbered(2..4)));
    scratch.append("logs/new/b", numbered(4..6));
    wait_for(&server, 6);
    assert_says(&follower.interrupt(), &["Imported 6 rows"]);
}

#[test]
fn following_goes_on_when_the_server_is_back() {
    let (mut server, scratch) = (Server::start(), Scratch::new());
    scratch.append("app.log", numbered(0..3));
    let follower = Follower::start(&scratch, &server, "app.log");
    wait_for(&server, 3);
    server.kill();
    scratch.append("app.log", numbered(3..6));
    std::thread::sleep(std::time::Duration::from_millis(400));
    server.restart_on_its_native_port();
    wait_for(&server, 6);
    follower.interrupt();
    assert_eq!(rows(&server, "n"), ["0", "1", "2", "3", "4", "5"]);
}

#[test]
fn following_ends_when_no_file_can_be_read() {
    let scratch = Scratch::new();
    scratch.append("a", "01/02/2026 10:00:00 up\n");
    assert_says(&scratch.refuse(&["--follow", "a"]), &["--time-format"]);
}

#[test]
fn copytruncate_neither_loses_nor_doubles_a_line() {
    for (followed, compresses) in [("logs/app.log", false), ("logs", false), ("logs/app.log", true)] {
        let (server, scratch) = (Server::start(), Scratch::new());
        scratch.append("logs/app.log", numbered(0..1));
        let follower = Follower::start(&scratch, &server, followed);
        for round in 0..6 {
            wait_for(&server, 1 + round * 10);
            // These lines are in the file for far less time than the import takes to look at it again.
            let live = scratch.append("logs/app.log", numbered(1 + round * 10..11 + round * 10));
            let text = fs::read(scratch.path("logs/app.log")).unwrap();
            match compresses {
                true => fs::write(scratch.path(&format!("logs/app.log-2026040{round}.gz")), gzip(text)).unwrap(),
                false => fs::write(scratch.path("logs/app.log.1"), text).unwrap(),
            }
            live.set_len(0).unwrap();
        }
        scratch.append("logs/app.log", numbered(61..62));
        wait_for(&server, 62);
        assert_says(&follower.interrupt(), &["Imported 62 rows"]);
        assert_eq!(server.sql("SELECT count(), uniqExact(n) FROM logs"), "62\t62\n", "{followed}");
    }
}
