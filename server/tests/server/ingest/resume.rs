//! A second run loads only what is new.

use std::fs;

use super::scratch::{Scratch, assert_says, gzip, numbered, row_count, rows, success};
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

fn timed(lines: &[&str]) -> String {
    lines.iter().zip(1..).map(|(line, second)| format!("2026-04-07 09:00:0{second} INFO {line}\n")).collect()
}

#[test]
fn an_older_shorter_copy_doubles_no_row_and_is_named() {
    let scratch = Scratch::new();
    scratch.append("d/app.log", timed(&["one", "two", "three"]));
    scratch.append("d/app.log.bak", timed(&["one", "two"]));
    scratch.append("d/other.log", timed(&["one", "twa"]));
    assert_says(&scratch.import(&["d"]), &["app.log.bak: nothing new, as it is a copy of", "other.log: 2 rows"]);
    assert_eq!(scratch.query("SELECT count() FROM logs"), ["5"]);

    // The same holds once the original has gone, wherever the copy was cut.
    let scratch = Scratch::of(numbered(0..500), &[]);
    std::fs::remove_file(scratch.path("app.log")).unwrap();
    scratch.append("a.gz", gzip(numbered(0..1)));
    scratch.append("b", &numbered(0..400)[..77_777]);
    scratch.append("c", numbered(0..100) + &numbered(1000..1100));
    assert_says(&scratch.import(&["a.gz", "b", "c"]), &["a.gz: nothing new", "b: nothing new", "c: 200 rows"]);
}

#[test]
fn lines_with_no_time_are_no_proof_that_one_file_is_a_copy_of_another() {
    for names in [["mon.log", "tue.log"], ["tue.log", "mon.log"]] {
        let scratch = Scratch::new();
        scratch.append("mon.log", "backup started\n");
        scratch.append("tue.log", "backup started\nbackup failed\n");
        scratch.import(&names);
        scratch.rename("mon.log", "old.txt");
        scratch.import(&["tue.log", "old.txt"]);
        assert_eq!(scratch.query("SELECT count() FROM logs"), ["3"]);
    }
}

#[test]
fn a_row_that_was_half_written_at_one_import_is_whole_after_the_next() {
    let scratch = Scratch::new();
    scratch.append("a.csv", "time,status,bytes\n2026-04-07 09:00:01,50");
    scratch.import(&["a.csv"]);
    scratch.append("a.csv", "3,12345\n");
    scratch.import(&["a.csv"]);
    assert_eq!(scratch.rows("status, bytes"), ["503|12345"]);
}

#[test]
fn imports_of_a_file_cut_anywhere_give_the_rows_of_one_import() {
    let (server, mut random) = (Server::start(), fastrand::Rng::with_seed(1));
    let plain = timed(&["one", "für zwei", "three"]).repeat(2);
    let container = plain.replace(" 09", "T09").replace(" INFO", "Z stdout F");
    let logfmt = "time=2026-04-07T09:00:01Z level=info msg=\"für eins\"\n".repeat(6);
    for (text, columns) in
        [(plain, "message"), (container, "message"), (logfmt, "message, level"), (numbered(0..6), "n")]
    {
        let (whole, growing) = (Scratch::of(&text, &[]), Scratch::new());
        let first_line = text.find('\n').unwrap() + 1;
        let mut cuts: Vec<_> = (0..8).map(|_| random.usize(first_line..text.len())).collect();
        cuts.extend([0, text.rfind('ü').map_or(text.len() - 1, |at| at + 1), text.len() - 1, text.len()]);
        cuts.sort_unstable();
        for cut in cuts.windows(2) {
            growing.append("app.log", &text.as_bytes()[cut[0]..cut[1]]);
            success(growing.remote_command(&server, &["app.log"]).output().unwrap());
        }
        assert_eq!(rows(&server, columns), whole.rows(columns), "{cuts:?}");
        server.sql("DROP TABLE logs");
    }
}
