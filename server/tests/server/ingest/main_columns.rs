//! Everything agrees on a table's time, message and level columns.

use serde_json::{Value, json};

use super::requests::{answer, post};
use super::scratch::{Scratch, success, tidy};
use crate::harness::Server;
use crate::line_sender::send;

fn explorer_description(server: &Server, database: &str, table: &str, query: &str) -> Value {
    let question = json!({ "database": database, "table": table, "query": query });
    answer(&post(server, "/ui/api/table", "", question.to_string()), 200)
}

fn search(server: &Server, arguments: &[&str]) -> String {
    let port = server.native.port().to_string();
    let arguments = [&["search", "--host", "127.0.0.1", "--port", &port], arguments].concat();
    success(Scratch::new().command(&arguments).output().unwrap())
}

#[test]
fn a_rows_time_is_read_from_the_column_that_it_was_written_to() {
    let (server, scratch) = (Server::start(), Scratch::new());
    let port = server.native.port().to_string();
    scratch.append("a.json", "{\"time\":\"2026-03-01T10:00:01Z\",\"msg\":\"imported\"}\n");
    let tables = [
        ("birthday Date, seen DateTime", "ORDER BY ()", "seen"),
        ("began DateTime, ended DateTime", "ORDER BY ()", "began"),
        ("deadline DateTime, ts DateTime", "ORDER BY deadline", "ts"),
        ("deadline DateTime, Timestamp DateTime", "ORDER BY ()", "Timestamp"),
        ("time DateTime, timestamp DateTime", "ORDER BY ()", "timestamp"),
        ("timestamp DateTime, got DateTime DEFAULT now()", "PARTITION BY toDate(got) ORDER BY got", "timestamp"),
        ("got DateTime DEFAULT now(), timestamp DateTime", "PARTITION BY toDate(got) ORDER BY got", "timestamp"),
        ("got DateTime, timestamp DateTime", "ORDER BY () TTL got + INTERVAL 18000 DAY", "got"),
        ("signed_up DateTime, at DateTime", "PARTITION BY toYYYYMM(at) ORDER BY signed_up", "at"),
        ("signed_up DateTime, at DateTime", "ORDER BY at", "at"),
        ("at DateTime, time Nullable(DateTime)", "ORDER BY ()", "at"),
        ("at DateTime, ts Nullable(DateTime)", "ORDER BY () TTL at + INTERVAL 18000 DAY", "at"),
        ("hour DateTime MATERIALIZED toStartOfHour(at), at DateTime", "ORDER BY hour", "at"),
        ("day Date", "PARTITION BY day ORDER BY ()", "ts"),
    ];
    for (number, (columns, arrangement, time)) in tables.into_iter().enumerate() {
        let table = format!("t{number}");
        server.sql(&format!("CREATE TABLE {table} ({columns}) {arrangement}"));
        send(server.line, &format!("{table} message=\"sent\" 1772359200000000000\n")).unwrap();
        let import = ["import", "--host", "127.0.0.1", "--port", &port, "--table", &table, "--again", "a.json"];
        success(scratch.command(&import).output().unwrap());

        let case = format!("({columns}) {arrangement}");
        let written = tidy(&server.sql(&format!("SELECT {time} FROM {table} ORDER BY _seq")));
        assert_eq!(written, ["2026-03-01 10:00:00", "2026-03-01 10:00:01"], "{case}");
        let listed = server.sql(&format!("SELECT time_column FROM system.tables WHERE name = '{table}'"));
        assert_eq!(listed.trim(), time, "{case}");
        assert_eq!(explorer_description(&server, "", &table, "")["time"], time, "{case}");
        let printed = search(&server, &["--table", &table, "sent"]);
        assert!(printed.starts_with("2026-03-01T10:00:00"), "{case}: {printed}");
    }
}

#[test]
fn materialized_columns_are_searched_and_shown_like_any_other() {
    let server = Server::start();
    server.sql(
        "CREATE TABLE logs (n UInt32, line String, ts DateTime MATERIALIZED toDateTime(n), level Array(String),
         Msg String MATERIALIZED substring(line, 6), severity String MATERIALIZED substring(line, 1, 4)) ORDER BY ()",
    );
    server.sql("INSERT INTO logs (n, line) VALUES (60, 'WARN full'), (0, 'INFO warn')");
    let listed = "SELECT time_column, message_column, level_column FROM system.tables WHERE name = 'logs'";
    assert_eq!(server.sql(listed), "ts\tMsg\tseverity\n");
    assert_eq!(server.sql("SELECT line FROM logs WHERE search('warn')"), "INFO warn\n");
    assert_eq!(search(&server, &["warn"]), "1970-01-01T00:00:00Z INFO warn n=0 line=\"INFO warn\" level=[]\n");
    assert_eq!(search(&server, &["warn", "--json"]), "{\"n\":0,\"line\":\"INFO warn\",\"level\":[]}\n");

    let page = explorer_description(&server, "default", "logs", "warn");
    assert_eq!([&page["time"], &page["message"], &page["level"]], ["ts", "Msg", "severity"]);
    let (list, condition) = (page["selectList"].as_str().unwrap(), page["translation"]["condition"].as_str().unwrap());
    let rows = tidy(&server.sql(&format!("SELECT {list} FROM logs WHERE {condition}")));
    assert_eq!(rows, ["0|INFO warn|[]|1970-01-01 00:00:00|INFO|warn"]);
}

#[test]
fn a_table_may_have_no_main_columns() {
    let server = Server::start();
    server.sql("CREATE TABLE bare (day Date, n UInt8) ORDER BY day");
    let listed = "SELECT time_column, message_column, level_column FROM system.tables WHERE name = 'bare'";
    assert_eq!(server.sql(listed), "\t\t\n");
    assert_eq!(explorer_description(&server, "", "bare", "")["time"], Value::Null);
}

#[test]
fn a_view_is_said_to_be_no_table() {
    let server = Server::start();
    server.sql("CREATE VIEW v AS SELECT 'text' AS message");
    let question = json!({ "database": "", "table": "v", "query": "" });
    let refusal = post(&server, "/ui/api/table", "", question.to_string()).text().to_string();
    let port = server.native.port().to_string();
    let searched = Scratch::new().command(&["search", "--port", &port, "--table", "v", "text"]).output().unwrap();
    for message in [refusal, String::from_utf8(searched.stderr).unwrap()] {
        assert!(message.contains("`v` is a view"), "{message}");
    }
}
