use std::fs;

use super::{fails, flip_bit, lines, succeeds, text};
use crate::harness::Server;
use crate::line_sender::send;

/// Table 1 is `logs`, with a part for each of three days. Table 2 is `other`.
fn three_parts() -> Server {
    let server = Server::start();
    for day in 1..=3 {
        send(server.line, &lines("logs", day, 0..100)).unwrap();
        server.sql("SYSTEM FLUSH TABLE logs");
    }
    send(server.line, &lines("other", 1, 0..5)).unwrap();
    server
}

#[test]
fn a_folder_in_use_can_be_checked_but_not_changed() {
    let server = three_parts();
    let data = text(server.data());
    assert_eq!(succeeds(&["check", "--data", data]), "Checked 2 tables, 3 parts and 305 rows: no damage.\n");
    fails(&["check", "--data", data, "--set-aside"], "in use");
    let missing = server.data().join("typo");
    fails(&["check", "--data", text(&missing), "--set-aside"], "is not a data folder");
    assert!(!missing.exists());
}

#[test]
fn damaged_parts_are_set_aside_with_their_times() {
    let mut server = three_parts();
    server.kill();
    let data = server.data().to_owned();
    flip_bit(&data.join("tables/1/2.part"), |len| len - 30);
    server.restart();
    let count_of = |day: u32| format!("SELECT count() FROM logs WHERE toDate(ts) = '2026-03-0{day}'");
    let error = server.client().query(&count_of(2)).err().unwrap();
    assert!(error.message.contains("2.part is damaged"), "{error}");
    assert_eq!(server.sql(&count_of(1)), "100\n");
    server.kill();
    fs::remove_file(data.join("tables/1/3.part")).unwrap();
    server.restart();
    let error = server.client().query(&count_of(1)).err().unwrap();
    assert!(error.message.contains("3.part: No such file"), "{error}");
    assert_eq!(server.sql("SELECT count() FROM other"), "5\n");
    server.kill();

    let report = fails(&["check", "--data", text(&data)], "--set-aside");
    assert!(report.contains("It held 100 rows from 2026-03-02 00:00:00 UTC to 2026-03-02 00:01:39 UTC.\n"), "{report}");
    assert!(report.contains("3.part") && report.contains("from 2026-03-03 00:00:00 UTC"), "{report}");
    assert_eq!(succeeds(&["check", "--data", text(&data), "--set-aside"]).matches("Set aside.").count(), 2);
    let aside = fs::read_dir(data.join("damaged")).unwrap().next().unwrap().unwrap().path();
    assert!(aside.join("tables/1/2.part").exists());
    assert!(succeeds(&["check", "--data", text(&data)]).contains("no damage"));
    server.restart();
    assert_eq!(server.sql("SELECT count(), max(ts) FROM logs"), "100\t2026-03-01 00:01:39.000000000\n");
}

#[test]
fn a_damaged_log_keeps_its_other_writes() {
    let mut server = Server::start();
    (0..3).for_each(|write| send(server.line, &lines("logs", 1, write * 10..write * 10 + 10)).unwrap());
    server.kill();
    let data = server.data().to_owned();
    flip_bit(&data.join("tables/1/1.wal"), |len| len / 2);
    assert!(fails(&["check", "--data", text(&data)], "--set-aside").contains("The log lacks 10 rows"));
    succeeds(&["check", "--data", text(&data), "--set-aside"]);
    server.restart();
    send(server.line, &lines("logs", 1, 30..31)).unwrap();
    assert_eq!(server.sql("SELECT count(), countIf(n BETWEEN 10 AND 19), max(_seq) FROM logs"), "21\t0\t30\n");
}

#[test]
fn metadata_is_mended_from_its_second_copy_and_a_lost_manifest_is_reported() {
    let mut server = three_parts();
    server.kill();
    let data = server.data().to_owned();
    flip_bit(&data.join("catalog"), |_| 3);
    flip_bit(&data.join("tables/1/manifest"), |len| len - 40);
    assert_eq!(fails(&["check", "--data", text(&data)], "--set-aside").matches("No row is lost.").count(), 2);
    succeeds(&["check", "--data", text(&data), "--set-aside"]);
    assert!(succeeds(&["check", "--data", text(&data)]).contains("305 rows: no damage"));

    fs::write(data.join("tables/1/manifest"), "junk").unwrap();
    fails(&["check", "--data", text(&data), "--set-aside"], "restore a backup or drop the table");
    assert!(data.join("tables/1/1.part").exists());
}
