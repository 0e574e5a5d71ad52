//! `grainlog client` in scripts. The top-level `tests/` drive its prompt through a terminal.

use std::io::{Read, Write};
use std::net::SocketAddr;
use std::process::{Child, Command, Stdio};

use socket2::{Domain, Socket, Type};

use crate::harness::{BINARY, Server};

pub(crate) fn spawn(address: SocketAddr, arguments: &[&str]) -> Child {
    let mut command = Command::new(BINARY);
    command.args(["client", "--host", "127.0.0.1", "--port", &address.port().to_string()]).args(arguments);
    command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap()
}

/// Whether it succeeded, its standard output and its standard error.
pub(crate) fn finish(client: Child) -> (bool, String, String) {
    let output = client.wait_with_output().unwrap();
    (output.status.success(), String::from_utf8(output.stdout).unwrap(), String::from_utf8(output.stderr).unwrap())
}

fn pipe(server: &Server, script: &[u8]) -> (bool, String, String) {
    let mut client = spawn(server.native, &[]);
    client.stdin.take().unwrap().write_all(script).unwrap();
    finish(client)
}

pub(crate) fn printed(stdout: &str) -> (bool, String, String) {
    (true, stdout.into(), String::new())
}

#[track_caller]
pub(crate) fn assert_fails((success, stdout, stderr): (bool, String, String), printed: &str, causes: &[&str]) {
    assert!(!success && stdout == printed && causes.iter().all(|cause| stderr.contains(cause)), "{stdout}{stderr}");
}

#[test]
fn queries_print_in_the_format_asked_for() {
    let server = Server::start();
    for (arguments, expected) in [
        (&["--query", "SELECT 1, 'a\tb'; SELECT 2", "-q", "-- note\nSELECT 3;"][..], "1\ta\\tb\n2\n3\n"),
        (&["--format", "CSVWithNames", "--query", "SELECT 'a' AS s WHERE 0"], "\"s\"\n"),
        (&["--format", "CSV", "--query", "SELECT 1 AS n FORMAT JSONEachRow; SELECT 1 FORMAT Null"], "{\"n\":1}\n"),
        (&["--format", "Table", "--query", "SELECT 1 AS n"], "┌───┐\n│ n │\n├───┤\n│ 1 │\n└───┘\n"),
        (&["--query", r"SELECT 1 AS n\G"], "Row 1:\n──────\nn: 1\n"),
        (&["--database", "system", "--query", "SELECT currentDatabase()"], "system\n"),
    ] {
        assert_eq!(finish(spawn(server.native, arguments)), printed(expected));
    }
}

#[test]
fn a_script_runs_as_it_was_saved() {
    let server = Server::start();
    let script = "\u{FEFF}-- it's a table;\r\nCREATE TABLE t (s String)\r\nENGINE = MergeTree ORDER BY s;\r\n\r\n\
        INSERT INTO t VALUES ('a;b'); /* ; */\r\nSET limit = 1;\r\nSELECT s FROM t -- no terminator";
    assert_eq!(pipe(&server, script.as_bytes()), printed("a;b\n"));
    assert_eq!(pipe(&server, b""), printed(""));
    assert_fails(pipe(&server, b"\xFF\xFES\0E\0"), "", &["UTF-16"]);
}

#[test]
fn the_first_failure_ends_the_run_and_says_where() {
    let server = Server::start();
    assert_fails(pipe(&server, b"SELECT 1;\n\nSELECT * FROM missing;\nSELECT 2;"), "1\n", &["line 3", "UNKNOWN_TABLE"]);
    assert_fails(pipe(&server, b"SELECT 1 FORMAT Avro"), "", &["UNKNOWN_FORMAT"]);
    assert_fails(pipe(&server, b"SELECT * FROM `\x1b[2J`"), "", &[r"\u{1b}[2J"]);
    server.sql("CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n");
    assert_fails(pipe(&server, b"INSERT INTO t FORMAT Avro"), "", &["UNKNOWN_FORMAT"]);
    assert_fails(pipe(&server, b"INSERT INTO t VALUES"), "", &["within the statement"]);
    assert_fails(pipe(&server, b"INSERT INTO t FORMAT CSV\n1\n2,3\n"), "", &["Row 2"]);
    assert_fails(pipe(&server, b"INSERT INTO t FORMAT CSV\n1\nx\n"), "", &["`n`", "'x'"]);
    assert_eq!(server.sql("SELECT count() FROM t"), "0\n");
    assert_fails(finish(spawn(server.native, &["--format", "Avro"])), "", &["Avro", "TabSeparated"]);
    assert_fails(finish(spawn(server.native, &["--database", "missing"])), "", &["UNKNOWN_DATABASE"]);
}

#[test]
fn a_wrong_port_gets_advice() {
    // Bound and not listening, so that nothing else can take the port meanwhile.
    let closed = Socket::new(Domain::IPV4, Type::STREAM, None).unwrap();
    closed.bind(&SocketAddr::from(([127, 0, 0, 1], 0)).into()).unwrap();
    let address = closed.local_addr().unwrap().as_socket().unwrap();
    assert_fails(finish(spawn(address, &[])), "", &[&address.to_string(), "grainlog serve"]);
    let server = Server::start();
    assert_fails(finish(spawn(server.http, &[])), "", &["HTTP port"]);
}

#[test]
fn a_closed_pipe_ends_the_client_quietly() {
    let server = Server::start();
    let mut client = spawn(server.native, &["--query", "SELECT number FROM numbers(1000000000000000)"]);
    let mut start = [0; 4];
    client.stdout.take().unwrap().read_exact(&mut start).unwrap();
    assert_eq!((&start, finish(client)), (b"0\n1\n", printed("")));
}

#[test]
fn a_closed_pipe_does_not_hide_a_change_that_was_not_made() {
    let server = Server::start();
    let cut_off = |rest: &str| {
        let script = format!("SELECT number FROM numbers(1000000000000000);\n{rest}");
        let mut client = spawn(server.native, &["--query", &script]);
        drop(client.stdout.take());
        finish(client)
    };
    assert_eq!(cut_off("SELECT 1"), printed(""));
    assert_fails(cut_off("SELECT 1;\nINSERT INTO t VALUES (1)"), "", &["line 3", "not run"]);
}

/// Each statement, and what the person who ran it is told.
const REMOVALS: [(&str, &str); 8] = [
    ("CREATE TABLE t (n UInt64) PARTITION BY n % 2 ORDER BY n", ""),
    ("INSERT INTO t SELECT number FROM numbers(3000)", ""),
    ("DELETE FROM t WHERE n < 1000", "Removed 1,000 rows.\n"),
    ("/* again */ delete from t where n < 1000", "Removed 0 rows.\n"),
    ("ALTER TABLE t DELETE WHERE n = 1000", "Removed 1 row.\n"),
    ("ALTER TABLE t DROP PARTITION 0", "Removed 999 rows.\n"),
    ("ALTER TABLE t ADD COLUMN s String DEFAULT 'DELETE WHERE'", ""),
    ("TRUNCATE TABLE t", "Removed 1,000 rows.\n"),
];

#[test]
fn the_client_says_how_many_rows_were_removed() {
    let server = Server::start();
    for (sql, note) in REMOVALS {
        assert_eq!(finish(spawn(server.native, &["--query", sql])), (true, String::new(), note.into()), "{sql}");
    }
}

#[test]
fn a_query_on_a_folder_says_how_many_rows_were_removed_and_obeys_the_settings_of_formats() {
    let data = tempfile::tempdir().unwrap();
    let query = |sql| {
        let mut command = Command::new(BINARY);
        command.args(["query", sql, "--data"]).arg(data.path());
        finish(command.stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap())
    };
    for (sql, note) in REMOVALS {
        assert_eq!(query(sql), (true, String::new(), note.into()), "{sql}");
    }
    assert_eq!(query("SELECT 1, 2 SETTINGS format_csv_delimiter = ';' FORMAT CSV"), printed("1;2\n"));
}

#[test]
fn a_bad_value_ends_an_endless_pipe() {
    let server = Server::start();
    server.sql("CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n");
    let mut client = spawn(server.native, &["--query", "INSERT INTO t FORMAT TSV"]);
    let (mut rows, row) = (client.stdin.take().unwrap(), format!("{}\n", "x".repeat(100_000)));
    while rows.write_all(row.as_bytes()).is_ok() {}
    assert_fails(finish(client), "", &["CANNOT_PARSE_TEXT"]);
}
