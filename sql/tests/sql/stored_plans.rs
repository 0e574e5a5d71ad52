//! A plan is data: it can be kept, and run later or by another database.

use std::time::Duration;

use grainlog_types::ErrorCode;

use crate::harness::{Fixture, query};

const TABLE: &str = "CREATE TABLE t (n UInt8, ts DateTime64(3) DEFAULT now64()) ORDER BY n";

#[test]
fn a_plan_finds_its_rows_its_subqueries_and_the_time_anew_at_each_run() {
    let sql = "SELECT n, n - (SELECT min(n) FROM t) FROM t WHERE n IN (SELECT max(n) FROM t) AND ts <= now64()";
    let mut planner = Fixture::with(&[TABLE]);
    let plan = planner.plan_bytes(sql).unwrap();
    assert_eq!(planner.run("SELECT max(granules_total) FROM system.query_log"), ["0"]);
    drop(planner);

    std::thread::sleep(Duration::from_millis(2));
    let mut worker = Fixture::with(&[TABLE, "INSERT INTO t (n) VALUES (3), (5)"]);
    assert_eq!(worker.run_plan(&plan).unwrap(), ["5\t2"]);
    worker.run("ALTER TABLE t ADD COLUMN s String");
    worker.run("INSERT INTO t (n) VALUES (1), (9)");
    assert_eq!(worker.run_plan(&plan).unwrap(), ["9\t8"]);

    worker.run("ALTER TABLE t MODIFY COLUMN ts DateTime");
    assert!(worker.run_plan(&plan).unwrap_err().message.contains("have changed since"));
    worker.run("DROP TABLE t");
    assert_eq!(worker.run_plan(&plan).unwrap_err().code, ErrorCode::UnknownTable);
}

#[test]
fn a_query_whose_shape_depends_on_a_value_runs_but_cannot_be_kept() {
    let mut fixture = Fixture::new();
    for (sql, answer) in [
        ("SELECT number FROM numbers(9) LIMIT (SELECT 1)", "0"),
        ("SELECT quantileExact((SELECT 1))(number) FROM numbers(9)", "8"),
        ("SELECT today() IN (yesterday(), today())", "1"),
        ("SELECT number + (SELECT 1) FROM numbers(1) GROUP BY number + (SELECT 1)", "1"),
    ] {
        assert_eq!(fixture.run(sql), [answer], "{sql}");
        assert_eq!(fixture.session.plan(&query(sql)).err().map(|error| error.code), Some(ErrorCode::NotImplemented));
    }
}

#[test]
fn a_subquerys_value_acts_as_the_same_constant_would() {
    let mut fixture = Fixture::new();
    for (sql, answer) in [
        ("SELECT toDateTime64(1.5, (SELECT 1))", "1970-01-01 00:00:01.5"),
        ("SELECT if((SELECT 0) = 0, 7, intDiv(1, (SELECT 0)))", "7"),
        ("SELECT toDate(now()) = toString(today())", "1"),
        (
            "SELECT toTypeName(concat(toLowCardinality(toString(number)), toString(now()))) FROM numbers(1)",
            "LowCardinality(String)",
        ),
    ] {
        assert_eq!(fixture.run(sql), [answer], "{sql}");
    }
    assert_eq!(fixture.error("SELECT intDiv(1, (SELECT 0))").code, ErrorCode::IllegalDivision);
}

#[test]
fn explain_shows_subqueries_and_gives_their_results_to_the_indexes() {
    let mut fixture = Fixture::with(&[TABLE, "INSERT INTO t (n) VALUES (3), (5)"]);
    let lines = fixture.run("EXPLAIN SELECT n FROM t WHERE n > (SELECT min(n) + 4 FROM t)").join("\n");
    for piece in ["Where: greater(n, 7)", "minmax index of n: 0", "Output of subquery 1: plus(min(n), 4)"] {
        assert!(lines.contains(piece), "{piece} is not in {lines}");
    }
}
