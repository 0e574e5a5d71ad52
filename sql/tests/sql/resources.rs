//! Limits on time, memory and running statements.

use std::sync::Arc;

use grainlog_sql::{MAX_QUERY_BYTES, Outcome, Query, TableCounts};
use grainlog_types::ErrorCode;

use crate::harness::{Fixture, lines, pairs, query};

const ENDLESS: &str = "SELECT sum(number) FROM system.numbers";

#[test]
fn a_query_with_no_end_is_stopped_at_its_time_limit() {
    let mut fixture = Fixture::with(&["CREATE TABLE t (n UInt64) ORDER BY n"]);
    for sql in [
        ENDLESS,
        r"SELECT sum(match('a', concat('\\pL{5}', toString(number)))) FROM numbers()",
        "SELECT (SELECT max(number) FROM numbers())",
        "EXPLAIN ANALYZE SELECT count() FROM numbers() a JOIN numbers(3) b ON a.number = b.number",
        "SELECT max(length(r)) FROM (SELECT groupArray(number) OVER (ORDER BY number) r FROM numbers(1000000))",
        "SELECT count() FROM numbers(100000) a, numbers(100000000) b WHERE a.number + b.number = 0.5",
        "SELECT number FROM numbers() ORDER BY -number LIMIT 1",
        "INSERT INTO t SELECT number FROM numbers() WHERE number = 1",
    ] {
        let error =
            fixture.send(Query { settings: pairs(&[("max_execution_time", "0.05")]), ..query(sql) }).unwrap_err();
        assert!(error.code == ErrorCode::TimeoutExceeded && error.message.contains("0.05 s"), "{sql}: {error}");
    }
    assert_eq!(fixture.run("SELECT count() FROM t SETTINGS max_execution_time = 1000"), ["0"]);
    assert_eq!(fixture.run("SELECT count() FROM system.query_log WHERE exception_code = 159"), ["8"]);
}

#[test]
fn each_step_that_cannot_spill_obeys_both_memory_limits() {
    let holders = [
        "SELECT quantileExact(number) FROM numbers({})",
        "SELECT length(groupArray(number)) FROM numbers({}) GROUP BY number < 0",
        "SELECT count() FROM numbers({}) a JOIN numbers({}) b USING number",
        "SELECT 1 IN (SELECT number FROM numbers({}))",
    ];
    let mut fixture = Fixture::with(&["SET max_memory_usage = '2Mi'"]);
    for cause in ["max_memory_usage", "together"] {
        for sql in holders {
            let error = fixture.error(&sql.replace("{}", "1000000000000"));
            assert!(error.code == ErrorCode::MemoryLimitExceeded && error.message.contains(cause), "{sql}: {error}");
            // It has given back all that it held.
            assert_eq!(fixture.run(&sql.replace("{}", "1000")).len(), 1);
        }
        fixture.run("SET max_memory_usage = 0");
        fixture.database.limit_query_memory(2 << 20);
    }
}

#[test]
fn kill_query_stops_the_queries_that_it_names() {
    let mut fixture = Fixture::new();
    let mut other = fixture.database.session("").unwrap();
    let [doomed, spared] = [("doomed", ENDLESS), ("spared", "SELECT 7")].map(|(id, sql)| {
        let Ok(Outcome::Rows(rows)) = other.execute(Query { id: id.into(), ..query(sql) }, Arc::default()) else {
            panic!()
        };
        rows
    });
    let running = std::thread::spawn(|| lines(doomed));
    assert_eq!(
        fixture.run("KILL QUERY WHERE query LIKE '%numbers%' SYNC"),
        [format!("finished\tdoomed\tdefault\t{ENDLESS}")]
    );
    assert_eq!(running.join().unwrap().unwrap_err().code, ErrorCode::QueryWasCancelled);
    assert_eq!(lines(spared).unwrap(), ["7"]);
}

#[test]
fn a_crowded_server_refuses_all_but_kill_query() {
    let mut fixture = Fixture::new();
    let mut open: Vec<_> = (0..256).map(|_| fixture.start(query(ENDLESS)).unwrap()).collect();
    assert_eq!(fixture.error("SELECT 1").code, ErrorCode::TooManySimultaneousQueries);
    assert_eq!(fixture.run("KILL QUERY WHERE 1").len(), 256);
    open.pop();
    assert_eq!(fixture.run("SELECT 1"), ["1"]);
    let counts = fixture.database.query_counts();
    assert_eq!((counts.started, counts.failed, counts.running), (259, 2, 255));
}

#[test]
fn the_limit_on_length_leaves_out_the_rows_of_an_insert() {
    let mut fixture = Fixture::with(&["CREATE TABLE t (s String) ORDER BY tuple()"]);
    let text = "x".repeat(MAX_QUERY_BYTES);
    for sql in ["SELECT", "INSERT INTO t SELECT"] {
        assert_eq!(fixture.error(&format!("{sql} '{text}'")).code, ErrorCode::TooManyBytes);
    }
    fixture.run(&format!("INSERT INTO t VALUES ('{text}'), ('')"));
    let counts = TableCounts { written_rows: 2, ..TableCounts::default() };
    assert_eq!(fixture.database.writer().table_counts(), [("default".to_owned(), "t".to_owned(), counts)]);
    fixture.run("DROP TABLE t");
    assert_eq!(fixture.database.writer().table_counts(), []);
}

#[test]
fn large_results_of_functions_count_as_memory_unless_fewer_rows_at_a_time_will_do() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (n UInt64) ORDER BY n",
        "INSERT INTO t SELECT number FROM numbers(100)",
        "SET max_memory_usage = '10Mi'",
    ]);
    for sql in [
        "SELECT length(s) FROM (SELECT repeat(repeat('x', 1000 + n), {}) AS s FROM t)",
        "SELECT count() FROM t WHERE repeat(repeat('x', 1000 + n), {}) < repeat('y', n)",
        "SELECT sum(repeat(repeat('x', 1000 + n), {}) < repeat('y', n)) FROM t",
        "SELECT length(repeat(repeat('x', 1000), {}))",
    ] {
        assert_eq!(fixture.error(&sql.replace("{}", "20000")).code, ErrorCode::MemoryLimitExceeded, "{sql}");
        assert!(!fixture.run(&sql.replace("{}", "300")).is_empty());
    }
}

#[test]
fn patterns_are_limited_in_length_in_compiled_size_and_in_number() {
    let mut fixture = Fixture::new();
    let ids: Vec<_> = (0..300u64).map(|n| format!("{:016x}", n.wrapping_mul(0x9e37_79b9_7f4a_7c15))).collect();
    for pattern in [ids.join("|"), ".{1,1000}".to_owned()] {
        assert_eq!(fixture.run(&format!("SELECT match('{}', '{pattern}')", ids[7])), ["1"]);
    }
    for (call, cause) in [
        (format!("match('a', '{}')", "a".repeat(2 << 20)), "1 MiB"),
        (format!("ilike('a', '{}')", "a".repeat(2 << 20)), "1 MiB"),
        ("extract('a', '(.{1000}){1000}')".to_owned(), "size limit"),
        (format!("multiMatchAny('a', [{}])", ["'a'"; 501].join(", ")), "500 regular expressions"),
        (["replaceRegexpAll('a', 'a', '')"; 501].join(", "), "500 regular expressions"),
    ] {
        let error = fixture.error(&format!("SELECT {call}"));
        assert!(error.message.contains(cause), "{call:.80}: {:.300}", error.message);
    }
}

#[test]
fn inserts_and_queries_go_on_beside_a_query_that_asks_for_every_thread() {
    let mut fixture = Fixture::with(&["CREATE TABLE t (n UInt64) ORDER BY n"]);
    let heavy = query(&format!("{ENDLESS} SETTINGS max_threads = 1024"));
    let Ok(Outcome::Rows(rows)) = fixture.start(heavy) else { panic!() };
    let heavy = std::thread::spawn(|| lines(rows));
    for n in 1..=20 {
        fixture.run(&format!("INSERT INTO t VALUES ({n})"));
        assert_eq!(fixture.run("SELECT n FROM t ORDER BY n DESC LIMIT 1"), [n.to_string()]);
    }
    assert_eq!(fixture.run("KILL QUERY WHERE 1 SYNC").len(), 1);
    assert_eq!(heavy.join().unwrap().unwrap_err().code, ErrorCode::QueryWasCancelled);
}
