use std::fs;
use std::path::Path;
use std::sync::atomic::{AtomicBool, AtomicU64, Ordering::SeqCst};
use std::thread;

use tempfile::TempDir;

use super::{fails, flip_bit, lines, restored, succeeds, text};
use crate::harness::{Server, wait_until};
use crate::line_sender::send;

fn stored_files(backups: &Path) -> Vec<std::path::PathBuf> {
    fs::read_dir(backups.join("files")).unwrap().map(|entry| entry.unwrap().path()).collect()
}

#[test]
fn a_backup_under_writes_flushes_and_merges_has_every_acknowledged_row_once() {
    let (server, backups) = (Server::start(), TempDir::new().unwrap());
    let (acknowledged, is_done) = (AtomicU64::new(0), AtomicBool::new(false));
    let promised: Vec<_> = thread::scope(|scope| {
        scope.spawn(|| {
            for write in (0..300).take_while(|_| !is_done.load(SeqCst)) {
                send(server.line, &lines("logs", 1, write * 20..write * 20 + 20)).unwrap();
                acknowledged.store(write * 20 + 20, SeqCst);
                server.sql(["SELECT 1", "SYSTEM FLUSH TABLE logs", "OPTIMIZE TABLE logs FINAL"][write as usize % 3]);
            }
        });
        wait_until("rows arrive", || acknowledged.load(SeqCst) > 40);
        let back_up = |_| {
            let promised = acknowledged.load(SeqCst);
            succeeds(&["backup", "--data", text(server.data()), "--to", text(backups.path())]);
            promised
        };
        let promised = (0..3).map(back_up).collect();
        is_done.store(true, SeqCst);
        promised
    });
    for (number, rows) in (1..).zip(promised) {
        let copy = restored(backups.path(), &["--backup", &format!("{number}")]);
        let sql = format!("SELECT count() >= {rows}, count() = uniqExact(n), count() = max(n) + 1 FROM logs");
        assert_eq!(copy.sql(&sql), "1\t1\t1\n");
    }
}

#[test]
fn a_later_backup_copies_only_what_is_new_and_old_ones_can_go() {
    let (mut server, backups) = (Server::start(), TempDir::new().unwrap());
    let (data, to) = (server.data().to_owned(), text(backups.path()));
    let back_up = |flags: &[&str]| succeeds(&[&["backup", "--data", text(&data), "--to", to], flags].concat());
    let write = |server: &Server, day| {
        send(server.line, &lines("logs", day, 0..50)).unwrap();
        server.sql("SYSTEM FLUSH TABLE logs");
    };
    write(&server, 1);
    // A clean stop leaves the audit log in a part, so that it changes no file later.
    server.terminate();
    server.restart();
    assert!(back_up(&[]).contains("1 table, 50 rows"));
    assert!(back_up(&[]).ends_with("Copied 0 B.\n"));
    write(&server, 2);
    back_up(&[]);
    // Two parts, the file of keys, and the audit log's part.
    assert_eq!(stored_files(backups.path()).len(), 4);

    // The new part has the name of one that is backed up.
    server.sql("TRUNCATE TABLE logs");
    server.terminate();
    server.restart();
    write(&server, 3);
    assert!(data.join("tables/1/1.part").exists());
    assert!(back_up(&["--keep", "1"]).ends_with("Removed 3 older backups.\n"));
    assert_eq!(stored_files(backups.path()).len(), 4);
    assert!(succeeds(&["restore", "--from", to, "--list"]).starts_with("backup 4 of "));
    assert_eq!(restored(backups.path(), &[]).sql("SELECT count(), toDate(min(ts)) FROM logs"), "50\t2026-03-03\n");
}

#[test]
fn damage_and_wrong_folders_are_refused() {
    let (server, scratch) = (Server::start(), TempDir::new().unwrap());
    let (data, backups, copy) = (text(server.data()), scratch.path().join("backups"), scratch.path().join("copy"));
    send(server.line, &lines("logs", 1, 0..50)).unwrap();
    server.sql("SYSTEM FLUSH TABLE logs");
    fails(&["backup", "--data", data, "--to", data], "a folder of their own");
    fails(&["restore", "--from", data, "--data", text(&copy)], "There is no backup");
    succeeds(&["backup", "--data", data, "--to", text(&backups)]);
    fails(&["restore", "--from", text(&backups), "--data", data], "is not empty");
    fails(&["restore", "--from", text(&backups), "--data", text(&copy), "--backup", "7"], "only the backups [1]");
    assert_eq!(succeeds(&["check", "--backups", text(&backups)]), "Checked 1 backup: no damage.\n");

    let stored = stored_files(&backups).remove(0);
    flip_bit(&stored, |_| 10);
    assert!(fails(&["check", "--backups", text(&backups)], "There is damage").contains(text(&stored)));
    fails(&["restore", "--from", text(&backups), "--data", text(&copy)], text(&stored));
    fs::remove_file(&stored).unwrap();
    succeeds(&["backup", "--data", data, "--to", text(&backups)]);
    succeeds(&["restore", "--from", text(&backups), "--data", text(&copy), "--backup", "1"]);

    flip_bit(&copy.join("tables/1/1.part"), |_| 10);
    fails(&["backup", "--data", text(&copy), "--to", text(&scratch.path().join("more"))], "1.part is damaged");
}
