//! The limits on what a query reads and gives, and what happens past them.

use grainlog_types::ErrorCode;

use crate::harness::Fixture;

fn table() -> Fixture {
    Fixture::with(&[
        "CREATE TABLE t (n UInt32) ORDER BY n SETTINGS index_granularity = 16",
        "INSERT INTO t SELECT number FROM numbers(20000)",
        "SYSTEM FLUSH TABLE t",
    ])
}

#[test]
fn a_query_past_a_limit_fails_and_names_it() {
    let mut fixture = table();
    for (sql, setting, code) in [
        ("SELECT sum(n % 7) FROM t", "max_rows_to_read", ErrorCode::TooManyRows),
        ("SELECT n FROM t WHERE n < 32 AND n % 7 = 0", "max_rows_to_read", ErrorCode::TooManyRows),
        ("SELECT max(number) FROM system.numbers", "max_rows_to_read", ErrorCode::TooManyRows),
        ("SELECT sum(n % 7) FROM t", "max_bytes_to_read", ErrorCode::TooManyBytes),
        ("SELECT n FROM t LIMIT 21", "max_result_rows", ErrorCode::TooManyRowsOrBytes),
        ("SELECT n FROM t LIMIT 21", "max_result_bytes", ErrorCode::TooManyRowsOrBytes),
        ("SELECT n % 21 AS k FROM t GROUP BY k ORDER BY k LIMIT 1", "max_rows_to_group_by", ErrorCode::TooManyRows),
    ] {
        let error = fixture.error(&format!("{sql} SETTINGS {setting} = 20"));
        assert!(error.code == code && error.message.contains(setting), "{sql}: {error}");
    }
    let within = "SELECT n FROM t ORDER BY n DESC LIMIT 1 SETTINGS max_rows_to_read = 100, max_result_rows = 1";
    assert_eq!(fixture.run(within), ["19999"]);
}

#[test]
fn a_query_that_breaks_ends_with_what_it_has_read() {
    let mut fixture = table();
    let reads = "SETTINGS max_rows_to_read = 100, read_overflow_mode = 'break'";
    for sql in [
        format!("SELECT countIf(n % 1 = 0) BETWEEN 100 AND 19999 FROM t {reads}"),
        format!("SELECT uniqExact(n) BETWEEN 100 AND 19999 AND quantileExact(0)(n) < 20000 FROM t {reads}"),
        format!("SELECT max(number) >= 100 FROM system.numbers {reads}"),
        "SELECT max(number) > 0 FROM system.numbers SETTINGS max_execution_time = 0.1, timeout_overflow_mode = 'break'".into(),
        "SELECT count() = 7 FROM (SELECT n % 7 AS k FROM t GROUP BY k) SETTINGS max_rows_to_group_by = 2, group_by_overflow_mode = 'any'".into(),
    ] {
        assert_eq!(fixture.run(&sql), ["1"], "{sql}");
    }
    let rows = fixture.run("SELECT * FROM system.numbers SETTINGS max_result_rows = 5, result_overflow_mode = 'break'");
    assert!((5..1_000_000).contains(&rows.len()));
}

#[test]
fn a_statement_that_writes_never_does_half_of_its_work() {
    let mut fixture = table();
    for sql in ["DELETE FROM t WHERE n % 2 = 0", "INSERT INTO t SELECT n FROM t WHERE n % 2 = 0"] {
        let error = fixture.error(&format!("{sql} SETTINGS max_rows_to_read = 100, read_overflow_mode = 'break'"));
        assert_eq!(error.code, ErrorCode::TooManyRows, "{sql}");
    }
    assert_eq!(fixture.run("SELECT count() FROM t"), ["20000"]);
}
