//! What reaches the engine, as EXPLAIN and the counts in `system.query_log` show.

use crate::harness::Fixture;

/// A hundred granules of ten rows.
fn logs() -> Fixture {
    Fixture::with(&[
        "CREATE TABLE t (ts DateTime, ms UInt32, body String, tags Map(String, String), pod String MATERIALIZED tags['pod'],
            INDEX words lower(body) TYPE tokenbf_v1(1024, 2, 0) GRANULARITY 1)
         ENGINE = MergeTree PARTITION BY toDate(ts) ORDER BY (toStartOfHour(ts), ts) SETTINGS index_granularity = 10",
        "INSERT INTO t SELECT number * 60, number, if(number = 345, 'Disk FULL', 'fine'), map('pod', toString(intDiv(number, 10)))
         FROM numbers(1000)",
        "OPTIMIZE TABLE t FINAL",
    ])
}

#[test]
fn filter_order_and_limit_all_go_to_the_scan() {
    let plan = logs().run(
        "EXPLAIN SELECT time, upper(body) FROM (SELECT ts AS time, body, ms FROM t WHERE 5 < ms) \
         WHERE length(body) = 4 ORDER BY (toStartOfHour(time), time) DESC LIMIT 3, 10",
    );
    let expected = [
        "Output: ts, upper(body)",
        "  Scan default.t",
        "    Where: less(5, ms), equals(length(body), 4)",
        "    Tested without an index: equals(length(body), 4)",
        "    Order: toStartOfHour(ts) DESC, ts DESC",
        "    Limit: 10 after 3",
    ];
    assert_eq!(plan[..expected.len()], expected);
}

#[test]
fn explain_shows_what_each_index_and_the_kth_min_leave() {
    let mut fixture = logs();
    let search = fixture.run("EXPLAIN SELECT ms FROM t WHERE ms < 500 AND hasToken(lower(body), 'full')");
    let left: Vec<_> = search.iter().map(|line| line.trim()).filter(|line| line.starts_with("after")).collect();
    assert_eq!(
        (left[0], left[left.len() - 1]),
        ("after the minmax index of ms: 50", "after the token index of body: 1")
    );
    let top = fixture.run("EXPLAIN SELECT ms FROM t ORDER BY ms DESC LIMIT 15");
    assert_eq!(top[top.len() - 2..], ["    Granules: 100", "      after the k-th min, 980: 2"]);
}

#[test]
fn conditions_prune_however_they_are_written() {
    let mut fixture = logs();
    for sql in [
        "SELECT ms FROM t WHERE 345 = ms",
        "SELECT ms FROM t WHERE NOT (ms != 345 OR ms NOT IN (345, 346))",
        "SELECT ms FROM t WHERE ts = toDateTime(345 * 60)",
        "SELECT ms FROM t WHERE hasToken(lower(body), 'full')",
        "SELECT ms FROM t WHERE tags['pod'] = '34' AND ms % 10 = 5",
        "SELECT ms FROM t WHERE ms BETWEEN 341 AND 345 AND intDiv(1, 346 - ms) = 1",
        "SELECT n FROM (SELECT ms AS n, count() FROM t GROUP BY n) WHERE n = 345",
        "SELECT n FROM (SELECT DISTINCT ms AS n FROM t ORDER BY -n) WHERE n IN (SELECT 345)",
        "WITH c AS (SELECT ms FROM t UNION ALL SELECT 0) SELECT * FROM c WHERE ms = 345",
    ] {
        assert_eq!(fixture.run(sql), ["345"], "{sql}");
        assert_eq!(fixture.logged(sql, "granules_total, granules_disqualified"), "100\t99", "{sql}");
    }
}

#[test]
fn each_switch_changes_the_work_and_not_the_answer() {
    let mut fixture = logs();
    let mut read = |sql: &str, settings: &str| {
        let switched = format!("{sql} SETTINGS max_threads = 1, {settings}");
        assert_eq!(fixture.run(&switched), fixture.run(sql));
        fixture.logged(&switched, "granules_read").parse::<u64>().unwrap()
    };
    let search = "SELECT body FROM t WHERE ms = 7";
    assert_eq!((read(search, "use_skip_indexes = 1"), read(search, "use_skip_indexes = 0")), (1, 100));
    let top = "SELECT ms FROM t ORDER BY ms LIMIT 3";
    assert_eq!(read(top, "use_skip_indexes_for_top_k = 0, use_top_k_dynamic_filtering = 0"), 100);
    assert!(read(top, "use_skip_indexes_for_top_k = 0") < 100);
    assert!(read(top, "use_top_k_dynamic_filtering = 0") < 100);
}

#[test]
fn columns_that_nothing_uses_are_not_read() {
    let mut fixture = logs();
    assert_eq!(fixture.logged("SELECT count() FROM (SELECT *, lower(body) FROM t)", "read_bytes"), "0");
    assert_eq!(
        fixture.logged("SELECT total FROM (SELECT sum(ms) AS total, max(body) FROM t)", "read_bytes"),
        fixture.logged("SELECT sum(ms) FROM t", "read_bytes"),
    );
}

#[test]
fn a_column_that_may_differ_from_its_expression_never_stands_for_it() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (a UInt16, next UInt32 DEFAULT a + 1, low UInt8 MATERIALIZED a + 2) ORDER BY a",
        "INSERT INTO t VALUES (300, 0)",
    ]);
    assert_eq!(fixture.run("SELECT next, low FROM t WHERE a + 1 = 301 AND a + 2 = 302"), ["0\t46"]);
}
