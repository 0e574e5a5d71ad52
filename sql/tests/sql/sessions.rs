//! Settings, parameters, cancelling, and the record of queries.

use std::sync::Arc;

use grainlog_engine::{NameChange, ReadProgress, TableName};
use grainlog_sql::{Outcome, Query, User};
use grainlog_types::ErrorCode;

use crate::harness::{Fixture, lines, pairs, query, run_in};

const THREADS: &str = "SELECT value, changed FROM system.settings WHERE name = 'max_threads'";

#[test]
fn a_query_overrides_its_request_which_overrides_its_session() {
    let mut fixture = Fixture::new();
    assert_eq!(fixture.run(THREADS), ["0\t0"]);
    fixture.run("SET max_threads = 1, use_skip_indexes = false");
    assert_eq!(fixture.error("SET max_threads = 9, use_skip_indexes = 'maybe'").code, ErrorCode::BadArguments);
    let mut with_two =
        |sql: &str| fixture.send(Query { settings: pairs(&[("max_threads", "2")]), ..query(sql) }).unwrap();
    assert_eq!(with_two(THREADS), ["2\t1"]);
    assert_eq!(with_two(&format!("{THREADS} FORMAT TSV SETTINGS max_threads = 3")), ["3\t1"]);
    assert_eq!(fixture.run(THREADS), ["1\t1"]);
    fixture.run("SET max_threads = DEFAULT");
    assert_eq!(fixture.run("SELECT name FROM system.settings WHERE changed"), ["use_skip_indexes"]);
}

#[test]
fn what_drivers_send_is_obeyed_taken_or_refused() {
    let mut fixture = Fixture::new();
    let mut send =
        |name, value| fixture.send(Query { settings: pairs(&[(name, value)]), ..query("SELECT * FROM numbers(3)") });
    assert_eq!(send("limit", "2").unwrap(), ["0", "1"]);
    for (name, value) in
        [("async_insert", "True"), ("max_block_size", "1"), ("max_execution_time", "0"), ("extremes", "False")]
    {
        assert_eq!(send(name, value).unwrap().len(), 3);
    }
    assert_eq!(send("max_result_rows", "2").unwrap_err().code, ErrorCode::TooManyRowsOrBytes);
    assert_eq!(send("no_such_thing", "1").unwrap_err().code, ErrorCode::UnknownSetting);
}

#[test]
fn parameters_stay_values() {
    let mut fixture = Fixture::new();
    let parameters = pairs(&[
        ("text", r"it\'s\t'); DROP TABLE t --"),
        ("ids", "[1,3]"),
        ("names", r"['a\'b']"),
        ("none", r"\N"),
        ("rows", "1"),
        ("column", "number"),
    ]);
    let mut send = |sql| fixture.send(Query { parameters: parameters.clone(), ..query(sql) });
    let sql = "SELECT {text:String}, {names: Array(String)}[1], {none:Nullable(UInt8)}, {column:Identifier} FROM numbers(9) \
               WHERE number IN {ids:Array(UInt8)} LIMIT {rows:UInt32}";
    assert_eq!(send(sql).unwrap(), ["it\\'s\\t\\'); DROP TABLE t --\ta\\'b\t\\N\t1"]);
    assert_eq!(send("SELECT {missing:UInt8}").unwrap_err().code, ErrorCode::UnknownQueryParameter);
    assert_eq!(send("SELECT {text:Nullable(UInt8)}").unwrap_err().code, ErrorCode::CannotParseText);
}

#[test]
fn cancelling_stops_a_query_with_no_end() {
    let mut fixture = Fixture::new();
    for sql in [
        "SELECT count() FROM system.numbers",
        "SELECT number % 2 AS k, max(number) FROM system.numbers GROUP BY k",
        "SELECT number FROM system.numbers ORDER BY number LIMIT 1",
        "SELECT (SELECT number FROM system.numbers WHERE number + 1 = 0)",
    ] {
        let (mut session, progress) = (fixture.database.session("").unwrap(), Arc::<ReadProgress>::default());
        let running = std::thread::spawn({
            let progress = progress.clone();
            move || match session.execute(Query { id: "endless".into(), ..query(sql) }, progress)? {
                Outcome::Rows(rows) => lines(rows),
                _ => panic!("a SELECT has rows"),
            }
        });
        while fixture.run("SELECT query FROM system.processes WHERE query_id = 'endless' AND read_rows > 0") != [sql] {
            assert!(!running.is_finished(), "{sql}: {:?}", running.join());
        }
        progress.cancel();
        assert_eq!(running.join().unwrap().unwrap_err().code, ErrorCode::QueryWasCancelled, "{sql}");
        assert_eq!(fixture.run("SELECT count() FROM system.processes"), ["1"]);
    }
}

#[test]
fn the_log_has_each_query_however_it_ended() {
    let mut fixture = Fixture::with(&["CREATE TABLE t (a UInt8) ORDER BY a"]);
    let columns = "type, query_kind, exception_code, read_rows, written_rows, result_rows, query";
    for (sql, expected) in [
        ("INSERT INTO t VALUES (0), (1)", "QueryFinish\tInsert\t0\t0\t2\t0\tINSERT INTO t VALUES"),
        ("SELECT max(a + 1) FROM t", "QueryFinish\tSelect\t0\t2\t0\t1\tSELECT max(a + 1) FROM t"),
        ("SELECT (", "ExceptionBeforeStart\t\t62\t0\t0\t0\tSELECT ("),
        ("SELECT 1 % a FROM t", "ExceptionWhileProcessing\tSelect\t153\t2\t0\t0\tSELECT 1 % a FROM t"),
    ] {
        assert_eq!(fixture.logged(sql, columns), expected);
    }
    drop(fixture.start(Query { id: "dropped".into(), ..query("SELECT 1") }));
    assert_eq!(fixture.run("SELECT exception_code FROM system.query_log WHERE query_id = 'dropped'"), ["394"]);
}

#[test]
fn logs_keep_only_the_latest() {
    let mut fixture = Fixture::new();
    let mut write = fixture.database.writer().open_request(Default::default(), "default", "test".into());
    for n in 0..10_005 {
        write.reject_line("t", "bad", n.to_string().as_bytes());
        fixture.run("SYSTEM FLUSH LOGS");
    }
    write.reject_line("t", "long", format!("x{}", "é".repeat(600)).as_bytes());
    assert_eq!(
        fixture.run("SELECT count(), any(line), max(length(line)) FROM system.rejected_lines"),
        ["10000\t6\t1023"]
    );
    assert_eq!(fixture.run("SELECT count() FROM system.query_log"), ["10000"]);
}

#[test]
fn rejected_lines_that_were_stored_with_no_table_are_kept_for_admins() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE old (ts DateTime64(6), source String, reason String, line String) ORDER BY tuple()",
        "INSERT INTO old VALUES (0, 'a sender', 'bad', 'earlier')",
    ]);
    let (database, all) = (fixture.database.clone(), "SELECT line, database, table FROM system.rejected_lines");
    // The first line makes the database.
    let mut write = database.writer().open_request(Default::default(), "default", "test".into());
    write.reject_line("t", "bad", b"gone");
    write.commit().unwrap();
    fixture.run("TRUNCATE system.rejected_lines");
    let (from, to) = (TableName::new("default", "old"), TableName::new("system", "rejected_lines"));
    database.engine().rename_tables(&[NameChange::Rename(from, to)]).unwrap();
    assert_eq!(fixture.run(all), ["earlier\t\t"]);

    write.reject_line("t", "bad", b"later");
    assert_eq!(fixture.run(all), ["earlier\t\t", "later\tdefault\tt"]);
    let limited = User { only: vec!["default".parse().unwrap()], ..User::default() };
    assert_eq!(run_in(&mut database.session_for(limited, "").unwrap(), all), ["later\tdefault\tt"]);
}

#[test]
fn a_request_may_name_its_database_and_forbid_writes() {
    let mut fixture = Fixture::with(&["CREATE DATABASE other", "CREATE TABLE other.t (a UInt8) ORDER BY a"]);
    let mut send = |sql| fixture.send(Query { database: "other".into(), read_only: true, ..query(sql) });
    assert_eq!(send("SELECT currentDatabase(), count(other.t.a) FROM t").unwrap(), ["other\t0"]);
    assert_eq!(send("DROP TABLE t").unwrap_err().code, ErrorCode::Readonly);
    assert_eq!(fixture.run("SELECT currentDatabase()"), ["default"]);
    fixture.run("USE other");
    assert_eq!(fixture.run("SHOW TABLES LIKE 't%'"), ["t"]);
    assert_eq!(fixture.run("SHOW DATABASES"), ["default", "other", "system"]);
    fixture.run("DROP DATABASE other");
    assert_eq!(fixture.error("USE other").code, ErrorCode::UnknownDatabase);
}

#[test]
fn every_system_table_has_the_columns_that_it_lists() {
    let mut fixture = Fixture::new();
    let tables = fixture.run("SHOW TABLES FROM system");
    assert_eq!(tables.len(), 23);
    for table in tables {
        let listed = fixture
            .run(&format!("SELECT name, type FROM system.columns WHERE database = 'system' AND table = '{table}'"));
        let described = fixture.run(&format!("DESC system.{table}"));
        assert_eq!(described.iter().map(|line| line.trim_end()).collect::<Vec<_>>(), listed);
        fixture.run(&format!("SELECT * FROM system.{table} LIMIT 1"));
    }
}
