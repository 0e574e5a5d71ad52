//! What `import` and `query` take, say and refuse.

use std::io::Write;
use std::process::Stdio;

use super::scratch::{Scratch, assert_says, failure, gzip, numbered, row_count, rows, success, tidy};
use crate::credentials::Credentials;
use crate::harness::{Server, wait_until};

#[test]
fn the_summary_has_the_rows_and_their_times() {
    let scratch = Scratch::new();
    scratch.append("a.jsonl", numbered(0..61));
    let summary = scratch.import(&["a.jsonl", "--table", "my.table"]);
    assert_says(
        &summary,
        &[
            "a.jsonl: 61 rows, as NDJSON",
            "61 rows into my.table",
            "from 2026-03-01 10:00:00 to 2026-03-01 10:01:00 UTC",
        ],
    );
    assert_eq!(
        scratch.query("SELECT n FROM `my.table` WHERE hasToken(message, 'padding') ORDER BY ts DESC LIMIT 2"),
        ["60", "59"]
    );
}

#[test]
fn a_folder_is_read_without_its_hidden_files_and_the_data() {
    let scratch = Scratch::of("one\n", &[]);
    scratch.append("deep/er/b.log", "two\n");
    scratch.append(".git/HEAD", "three\n");
    std::os::unix::fs::symlink("..", scratch.path("deep/circle")).unwrap();
    scratch.append(".elsewhere", "four\n");
    std::os::unix::fs::symlink("../.elsewhere", scratch.path("deep/link.log")).unwrap();
    scratch.import(&["."]);
    assert_eq!(scratch.rows("message, _file"), ["one|app.log", "two|./deep/er/b.log", "four|./deep/link.log"]);
}

#[test]
fn a_file_that_cannot_be_read_costs_no_other() {
    let scratch = Scratch::new();
    let packed = gzip(numbered(0..3000));
    scratch.append("cut.gz", &packed[..packed.len() / 2]);
    scratch.append("sheet.xlsx", b"PK\x03\x04");
    scratch.append("program", b"\x7fELF\x02\0\0\0");
    scratch.append("good", "up\n");
    let complaint = scratch.refuse(&["cut.gz", "sheet.xlsx", "program", "good"]);
    assert_says(
        &complaint,
        &["cut.gz: ", "cut short", "a spreadsheet", "program: It is not text", "3 files could not be read"],
    );
    assert_eq!(scratch.query("SELECT DISTINCT _file FROM logs ORDER BY _file"), ["cut.gz", "good"]);

    std::fs::write(scratch.path("cut.gz"), packed).unwrap();
    scratch.import(&["cut.gz"]);
    assert_eq!(scratch.query("SELECT count(n), uniqExact(n) FROM logs"), ["3000|3000"]);
}

#[test]
fn a_mistake_is_named_before_anything_is_made() {
    let scratch = Scratch::new();
    assert_says(&scratch.refuse(&["missing.log"]), &["Cannot read missing.log"]);
    assert_says(&scratch.refuse(&["-", "--host", "127.0.0.1"]), &["--data", "--host"]);
    assert_says(
        &failure(scratch.command(&["query", "--data", "data", "SELECT 1"]).output().unwrap()),
        &["not a data folder"],
    );
    assert!(!scratch.path("data").exists());
    scratch.append("a", "text\n");
    assert_says(&scratch.refuse(&["a", "--format", "json"]), &["Every line was rejected"]);
}

#[test]
fn a_table_can_be_declared_before_the_first_import() {
    let scratch = Scratch::new();
    scratch.query("create table logs (at DateTime, n UInt8) ENGINE = MergeTree ORDER BY at");
    scratch.append("a", numbered(255..257));
    scratch.import(&["a"]);
    assert_eq!(scratch.rows("at, n, n_str"), ["2026-03-01 10:04:15|255|NULL", "2026-03-01 10:04:16|0|256"]);
}

#[test]
fn query_has_formats_and_errors() {
    let scratch = Scratch::of("a,b\n1,x\n", &[]);
    let query =
        |arguments: &[&str]| scratch.command(&[&["query", "--data", "data"], arguments].concat()).output().unwrap();
    assert_eq!(success(query(&["--format", "CSV", "SELECT a, b FROM logs;"])), "1,\"x\"\n");
    assert_eq!(success(query(&["SELECT b FROM logs FORMAT JSONEachRow"])), "{\"b\":\"x\"}\n");
    assert_says(&failure(query(&["SELECT nothing FROM logs"])), &["nothing"]);
    success(query(&["INSERT INTO logs (ts, a) VALUES (0, 2)"]));
    assert_eq!(scratch.rows("a"), ["1", "2"]);
}

#[test]
fn standard_input_is_stored_as_it_comes_and_has_no_fingerprint() {
    let (server, scratch) = (Server::start(), Scratch::new());
    for run in 0..2 {
        let mut import = scratch.remote_command(&server, &["-"]).stdin(Stdio::piped()).spawn().unwrap();
        let mut input = import.stdin.take().unwrap();
        input.write_all(b"2026-03-01 10:00:00 first\n").unwrap();
        wait_until("the line is stored", || row_count(&server) == run * 2 + 1);
        input.write_all(b"2026-03-01 10:00:01 last").unwrap();
        drop(input);
        success(import.wait_with_output().unwrap());
    }
    assert_eq!(rows(&server, "message, _file"), ["first|-", "last|-", "first|-", "last|-"]);
}

#[test]
fn a_server_has_the_rows_and_the_rejected_lines_for_good() {
    let (mut server, scratch) = (Server::start(), Scratch::new());
    server.sql("CREATE TABLE logs (ts DateTime, n UInt32, share UInt32 MATERIALIZED intDiv(7, n)) ENGINE = MergeTree ORDER BY ts");
    scratch.append("a", numbered(1..6000) + "{\"torn\n" + &numbered(0..1));
    let summary = success(scratch.remote_command(&server, &["a"]).output().unwrap());
    assert_says(&summary, &["Imported 5999 rows", "a:6000: {\"torn", "An expression of the table fails", "a:6001: "]);
    assert_eq!(server.sql("SELECT count() FROM system.rejected_lines WHERE source = 'a'"), "2\n");
    server.restart();
    assert_says(&success(scratch.remote_command(&server, &["a"]).output().unwrap()), &["nothing new"]);
    assert_eq!(row_count(&server), 5999);

    let locked = scratch.command(&["import", "a", "--data", server.data().to_str().unwrap()]).output().unwrap();
    assert_says(&failure(locked), &["in use", "--host"]);
}

#[test]
fn a_server_takes_files_only_from_writers() {
    let (credentials, scratch) = (Credentials::new(), Scratch::new());
    let server = credentials.serve(&[]);
    scratch.append("a", "up\n");
    let import = |user: &str| {
        scratch
            .remote_command(&server, &["a", "--user", user, "--password", &format!("{user}-secret")])
            .output()
            .unwrap()
    };
    assert_says(&failure(import("reader")), &["may not import files"]);
    assert_says(&success(import("writer")), &["Imported 1 row"]);
}

#[test]
fn a_message_that_is_no_import_is_refused() {
    let server = Server::start();
    let mut client = server.client();
    let mut random = fastrand::Rng::with_seed(6);
    for length in 0..300 {
        let noise = (0..length % 60).map(|_| if random.bool() { random.u8(..3) } else { random.u8(..) });
        if let Err(error) = client.import(b"GLW\x05\x01".iter().copied().chain(noise).collect()) {
            assert_says(&error.message, &["An import's message cannot be read"]);
        }
    }
    assert_eq!(server.sql("SHOW TABLES"), "");
}

#[test]
fn an_import_of_another_release_is_told_so() {
    let server = Server::start();
    let mut client = server.client();
    for request in [&b"\x00\x07default\x00\x00"[..], b"GLW\x01\x00"] {
        assert_says(&client.import(request.to_vec()).unwrap_err().message, &["another release"]);
    }
}

#[test]
fn a_server_stores_and_reports_what_a_folder_does() {
    let declared = "CREATE TABLE declared (at DateTime('Asia/Tokyo'), small UInt8, id UUID, note String DEFAULT 'none', \
        share UInt32 MATERIALIZED intDiv(7, small)) ENGINE = MergeTree ORDER BY at";
    let values = ["0", "1", "300", "-2", "1.5", "true", "\"x\"", "[1]", "\"61f0c404-5cb3-11e7-907b-a6006ad31123\""];
    let (mut random, mut text) = (fastrand::Rng::with_seed(3), "{\"ts\":1772359200,\"a\":1}\n".to_owned());
    for row in 0..1500 {
        // More keys than a table makes columns for, so that the last go to `_extra`.
        let mut keys: Vec<_> = (0..if row % 100 == 0 { 80 } else { 0 }).map(|key| format!("k{row}_{key}")).collect();
        keys.extend(["small", "id", "note", "_seq", "a", "b"].map(String::from).into_iter().filter(|_| random.bool()));
        let cells: String =
            keys.iter().map(|key| format!(",\"{key}\":{}", values[random.usize(..values.len())])).collect();
        text +=
            &format!("{{\"ts\":{}{cells}}}\n{}", 1_772_359_200 + row, if row % 400 == 399 { "{\"torn\n" } else { "" });
    }
    let (server, scratch) = (Server::start(), Scratch::new());
    scratch.append("a", text);
    scratch.query(declared);
    server.sql(declared);
    for table in ["logs", "declared"] {
        let arguments = ["a", "--table", table];
        let summaries =
            [scratch.import(&arguments), success(scratch.remote_command(&server, &arguments).output().unwrap())];
        assert_says(&summaries[0], &["did not fit", "{\"torn"]);
        // That line has the time that it took.
        let [local, remote] =
            summaries.each_ref().map(|text| Vec::from_iter(text.lines().filter(|line| !line.starts_with("Imported"))));
        assert_eq!(local, remote);
        for sql in [format!("DESCRIBE {table}"), format!("SELECT * FROM {table} ORDER BY _seq")] {
            assert!(scratch.query(&sql) == tidy(&server.sql(&sql)), "{sql}");
        }
    }
    let rejected = "SELECT source, reason, line FROM system.rejected_lines";
    assert_eq!(scratch.query(rejected), tidy(&server.sql(rejected)));
}
