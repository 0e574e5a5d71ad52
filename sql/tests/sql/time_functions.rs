//! The short cuts for functions that keep the order of times.

use crate::harness::{Fixture, pick};

/// A row every 7.3 seconds from 2030 on, and a few beyond where a DateTime reaches.
fn times() -> Fixture {
    Fixture::with(&[
        "CREATE TABLE t (n UInt32, ts Nullable(DateTime64(3)), second DateTime, berlin DateTime('Europe/Berlin'))
         ORDER BY n SETTINGS index_granularity = 100",
        "INSERT INTO t SELECT number, fromUnixTimestamp64Milli(1893456000000 + number * 7300) AS ts, ts, ts FROM numbers(20000)",
        "INSERT INTO t (n, ts) VALUES (20000, NULL), (20001, '1960-01-01 00:00:00'), (20002, '2166-02-07 07:28:16'), (20003, 0)",
        "OPTIMIZE TABLE t",
    ])
}

#[test]
fn a_comparison_gives_what_it_does_on_each_row() {
    let moments = ["'2030-01-01 01:00:00'", "'2030-01-02 00:00:00'", "toDate('2030-01-02')", "toDateTime(0)", "NULL"];
    let numbers = ["1893459600", "1893459600000", "20300101", "1893459600.5", "-1", "nan"];
    let values = [
        ("toDate(ts)", &["'2030-01-02'", "toDate('1970-01-01')", "toDateTime('2030-01-01 12:00:00')"][..]),
        ("toDateTime(ts)", &moments),
        ("CAST(second AS DateTime64(2))", &moments),
        ("toDateTime64(ts, 1)", &moments),
        ("toStartOfHour(ts)", &moments),
        ("toStartOfDay(berlin)", &moments),
        ("toStartOfInterval(toDateTime(ts), INTERVAL 7 MINUTE)", &moments),
        ("toUnixTimestamp(second)", &numbers),
        ("toUnixTimestamp64Milli(ts)", &numbers),
        ("toYYYYMMDD(second)", &numbers),
    ];
    let (mut fixture, mut random) = (times(), fastrand::Rng::with_seed(3));
    for (value, constants) in values.iter().cycle().take(values.len() * 15) {
        let (mut sides, operator) =
            ([*value, pick(&mut random, constants)], pick(&mut random, &["<", "<=", "=", ">", ">="]));
        random.shuffle(&mut sides);
        let condition = format!("{} ({} {operator} {})", pick(&mut random, &["", "NOT"]), sides[0], sides[1]);
        assert_eq!(
            fixture.run(&format!("SELECT count(), sum(n) FROM t WHERE {condition}")),
            fixture.run(&format!("SELECT count(), sum(n) FROM t WHERE materialize({condition})")),
            "{condition}"
        );
    }
}

#[test]
fn a_comparison_reads_only_the_granules_at_its_ends() {
    let mut fixture = times();
    for condition in ["toDate(ts) = '2030-01-01'", "toUnixTimestamp(second) BETWEEN 1893456000 AND 1893542399"] {
        let sql = format!("SELECT count() FROM t WHERE n < 20000 AND {condition}");
        assert_eq!((fixture.run(&sql).concat(), fixture.logged(&sql, "granules_read")), ("11836".into(), "1".into()));
    }
}

#[test]
fn buckets_are_those_of_each_row() {
    let mut fixture = times();
    for interval in ["10 SECOND", "4 MINUTE", "1 HOUR"] {
        let histogram = |time| {
            format!(
                "SELECT toStartOfInterval({time}, INTERVAL {interval}) AS slot, count(), sum(n) FROM t WHERE n % 3 != 0 GROUP BY slot ORDER BY slot"
            )
        };
        assert_eq!(fixture.run(&histogram("ts")), fixture.run(&histogram("materialize(ts)")), "{interval}");
    }
}

#[test]
fn buckets_between_given_bounds_are_those_of_each_row() {
    let (mut fixture, mut random) = (times(), fastrand::Rng::with_seed(4));
    for column in ["ts", "second", "berlin"] {
        let mut bounds: Vec<i64> = (0..12).map(|_| random.i64(1_893_456_000_000..1_893_600_000_000)).collect();
        bounds.extend([-86_400_000, 0]);
        let histogram = |time| {
            let slot = format!("roundDown(toUnixTimestamp64Milli(toDateTime64({time}, 3)), {bounds:?})");
            format!("SELECT {slot} AS slot, count(), sum(n) FROM t GROUP BY slot ORDER BY slot")
        };
        let counts = fixture.run(&histogram(column.to_owned()));
        assert!(counts.len() > 5);
        assert_eq!(counts, fixture.run(&histogram(format!("materialize({column})"))), "{column}");
    }
}
