//! A second run loads only what is new.

use std::fs;

use super::scratch::{Scratch, assert_says, gzip, numbered, row_count, success};
use crate::harness::{Server, wait_until};

const COUNTS: &str = "SELECT count(), uniqExact(n) FROM logs";

#[test]
fn a_file_is_known_after_it_has_grown_and_been_renamed_and_compressed() {
    let scratch = Scratch::of(numbered(0..10), &[]);
    assert_says(&scratch.import(&["app.log"]), &["nothing new", "--again"]);
    fs::copy(scratch.path("app.log"), scratch.path("copy")).unwrap();
    scratch.append("app.log", numbered(10..20));
    scratch.rename("app.log", "app.log.1");
    scratch.append("app.log", numbered(100..105));
    assert_says(
        &scratch.import(&["app.log", "app.log.1", "copy"]),
        &["app.log: 5 rows", "app.log.1: 10 new rows", "copy: nothing new"],
    );
    scratch.append("app.log.2.gz", gzip(numbered(0..21)));
    scratch.import(&["app.log.2.gz"]);
    assert_eq!(scratch.query(COUNTS), ["26|26"]);
}

#[test]
fn again_or_another_table_loads_it_whole() {
    let scratch = Scratch::of(numbered(0..10), &[]);
    assert_says(&scratch.import(&["app.log", "--again"]), &["Imported 10 rows"]);
    assert_says(&scratch.import(&["app.log"]), &["nothing new"]);
    assert_says(&scratch.import(&["app.log", "--table", "other"]), &["Imported 10 rows"]);
    scratch.query("DROP TABLE logs");
    assert_says(&scratch.import(&["app.log"]), &["Imported 10 rows"]);
}

#[test]
fn a_run_that_stored_nothing_does_not_count() {
    let scratch = Scratch::of("one\n", &[]);
    scratch.append("other", "two\n");
    scratch.refuse(&["other", "--format", "json"]);
    assert_says(&scratch.import(&["other"]), &["Imported 1 row"]);
}

#[test]
fn files_that_only_start_alike_are_loaded_whole() {
    let scratch = Scratch::of(numbered(0..50) + &numbered(100..110), &[]);
    scratch.append("shorter", numbered(0..50) + &numbered(200..201));
    scratch.append("longer", numbered(0..50) + &numbered(300..330));
    assert_says(&scratch.import(&["shorter", "longer"]), &["shorter: 51 rows", "longer: 80 rows"]);
    assert_says(&scratch.import(&["app.log", "shorter", "longer"]), &["Imported 0 rows"]);
}

#[test]
fn each_format_goes_on_where_it_stopped() {
    let cases = [
        ("msg;n\na;1\n", "b;2\n"),
        ("{\"msg\":\"a\"}\n{\"msg\":", "\"b\"}\n"),
        ("{\"msg\":\"a\"}", "\n{\"msg\":\"b\"}\n"),
        ("Mar  1 10:00:00 gw cron[7]: a\n", "Mar  1 10:00:01 gw cron[7]: b\n"),
        ("logs message=\"a\" 1\nother n=1i 1\n", "other n=2i 2\nlogs message=\"b\" 2\n"),
    ];
    for (first, rest) in cases {
        let scratch = Scratch::of(first, &[]);
        scratch.append("app.log", rest);
        assert!(!scratch.import(&["app.log"]).contains("Rejected"));
        assert_eq!(scratch.rows("message"), ["a", "b"], "{first}");
    }
    let scratch = Scratch::of("[{\"msg\":\"a\"}]\n", &[]);
    fs::write(scratch.path("app.log"), "[{\"msg\":\"a\"},{\"msg\":\"b\"}]\n").unwrap();
    scratch.import(&["app.log"]);
    assert_eq!(scratch.rows("message"), ["a", "b"]);
}

#[test]
fn a_killed_import_neither_loses_nor_doubles_a_row() {
    let scratch = Scratch::new();
    scratch.append("a", numbered(0..20_000));
    let mut import = scratch.import_command(&["a"]).spawn().unwrap();
    let log = scratch.path("data/tables/1/1.wal");
    wait_until("rows are written", || {
        fs::metadata(&log).is_ok_and(|log| log.len() > 0) || import.try_wait().unwrap().is_some()
    });
    import.kill().unwrap();
    import.wait().unwrap();
    scratch.import(&["a"]);
    assert_eq!(scratch.query(COUNTS), ["20000|20000"]);
}

#[test]
fn two_imports_at_once_and_a_killed_server_double_no_row() {
    let (mut server, scratch) = (Server::start(), Scratch::new());
    scratch.append("a", numbered(0..20_000));
    let imports = [(); 2].map(|()| scratch.remote_command(&server, &["a"]).spawn().unwrap());
    wait_until("rows are stored", || row_count(&server) > 0);
    server.restart();
    imports.into_iter().for_each(|import| drop(import.wait_with_output()));
    success(scratch.remote_command(&server, &["a"]).output().unwrap());
    assert_eq!(server.sql(COUNTS), "20000\t20000\n");
}
