//! Random queries must give what the same query gives when the engine does none of its work.

use fastrand::Rng;
use grainlog_sql::{Rights, User};

use crate::harness::{Fixture, pick, run_in};

const TABLE: &str = "CREATE TABLE t (k Nullable(UInt8), n Nullable(Int16), f Nullable(Float64), s String,
    size UInt64 MATERIALIZED length(s), INDEX a n TYPE set(3), INDEX b lower(s) TYPE text(tokenizer = 'splitByNonAlpha'),
    INDEX c n % 3 TYPE bloom_filter) PARTITION BY s = '' ORDER BY (k, lower(s)) SETTINGS index_granularity = 4";

fn fill(random: &mut Rng) -> Fixture {
    let mut fixture = Fixture::with(&[TABLE]);
    for then in ["SYSTEM FLUSH TABLE t", "OPTIMIZE TABLE t FINAL", "SYSTEM FLUSH TABLE t", "SELECT 1"] {
        let rows = (0..random.usize(1..40)).map(|_| {
            let cells = [
                pick(random, &["0", "1", "2", "NULL"]),
                pick(random, &["-3", "0", "1", "2", "7", "NULL"]),
                pick(random, &["-0.0", "0", "1.5", "-inf", "nan", "NULL"]),
                pick(random, &["''", "'Disk full'", "'disk'", "'12'", "'up'"]),
            ];
            format!("({})", cells.join(","))
        });
        fixture.run(&format!("INSERT INTO t VALUES {}", rows.collect::<Vec<_>>().join(",")));
        fixture.run(then);
    }
    fixture
}

fn condition(random: &mut Rng, depth: u32) -> String {
    let compare = pick(random, &["=", "!=", "<", "<=", ">", ">="]);
    let subject = pick(random, &["k", "n", "f", "n % 3", "length(s)", "n + k", "_seq"]);
    let number = pick(random, &["0", "1", "1.5", "-3", "4", "nan", "NULL", "70000"]);
    match random.u32(if depth == 0 { 3..8 } else { 0..8 }) {
        0 => format!("({} AND {})", condition(random, depth - 1), condition(random, depth - 1)),
        1 => format!("({} OR {})", condition(random, depth - 1), condition(random, depth - 1)),
        2 => format!("(NOT {})", condition(random, depth - 1)),
        3 => format!("{subject} {compare} {number}"),
        4 => format!("{number} {compare} {subject}"),
        5 => format!("{subject} {} ({number}, 2)", pick(random, &["IN", "NOT IN"])),
        6 => format!("{subject} {}", pick(random, &["", "IS NULL", "IS NOT NULL"])),
        _ => pick(
            random,
            &[
                "hasToken(lower(s), 'disk')",
                "s LIKE '%isk%'",
                "(n != 0 AND intDiv(7, n) > 2)",
                "(s != '12' OR toUInt8(s) > 3)",
            ],
        )
        .to_owned(),
    }
}

#[test]
fn the_engine_and_the_plain_steps_agree_on_rows_and_on_ties() {
    for seed in 0..4 {
        let random = &mut Rng::with_seed(seed);
        let mut fixture = fill(random);
        for _ in 0..60 {
            let keys = (0..random.usize(1..3)).map(|_| {
                let key = pick(random, &["k", "n", "f", "s", "lower(s)", "length(s)"]);
                format!("{key} {} {}", pick(random, &["ASC", "DESC"]), pick(random, &["", "NULLS FIRST"]))
            });
            let order = keys.collect::<Vec<_>>().join(", ");
            let page = pick(random, &["", "LIMIT 1", "LIMIT 7", "LIMIT 5 OFFSET 11"]);
            let rest = format!("WHERE {} ORDER BY {order} {page}", condition(random, 3));
            let switches = [
                "use_skip_indexes",
                "use_skip_indexes_for_top_k",
                "use_top_k_dynamic_filtering",
                "optimize_read_in_order",
                "use_sorted_in_filter",
                "use_adaptive_join_driver",
            ];
            let settings = switches.map(|name| format!("{name} = {}", random.bool())).join(", ");
            // Nothing can be moved below a LIMIT.
            let plain = fixture.run(&format!("SELECT * FROM (SELECT *, _seq FROM t LIMIT 1000) {rest}"));
            let direct = fixture.run(&format!("SELECT *, _seq FROM t {rest} SETTINGS {settings}"));
            assert_eq!(direct, plain, "seed {seed}: {rest} SETTINGS {settings}");
        }
    }
}

#[test]
fn a_row_filter_gives_what_a_table_of_only_its_rows_does() {
    // The last two need the test of each row, as no index knows of them.
    for (search, seed) in
        ["k:1", "s:disk* -n:0", "k:0 OR n:>1", "s:>5", "size:[2 TO 4] s:/^.2|k$/"].into_iter().zip(0..)
    {
        let random = &mut Rng::with_seed(seed);
        let mut fixture = fill(random);
        let user = User { rows: Some(search.to_owned()), ..User::new("ann", Rights::Read) };
        let mut filtered = fixture.database.session_for(user, "").unwrap();
        let own = format!("(SELECT *, _seq FROM t WHERE search('{search}') LIMIT 1000)");
        assert_ne!(
            fixture.run(&format!("SELECT count() IN (0, (SELECT count() FROM t)) FROM {own}")),
            ["1"],
            "{search}"
        );
        for _ in 0..40 {
            let shape = pick(
                random,
                &[
                    "SELECT k, n, f, s FROM $t WHERE $c ORDER BY _seq DESC LIMIT 5",
                    "SELECT count(), min(n), max(s), uniqExact(k) FROM $t WHERE $c",
                    "SELECT s, count(), countIf(n > 0), countIf(n < 2) FROM $t WHERE $c GROUP BY s ORDER BY s",
                    "SELECT count() FROM $t AS a JOIN (SELECT k FROM $t WHERE $c) AS b ON a.n = b.k",
                    "SELECT number FROM numbers(9) WHERE number IN (SELECT n FROM $t WHERE $c)",
                    "SELECT count(), min(k), max(k) FROM $t",
                ],
            );
            let sql = shape.replace("$c", &condition(random, 2));
            let (skips, adapts) = (random.bool(), random.bool());
            let settings = format!("SETTINGS use_skip_indexes = {skips}, use_adaptive_join_driver = {adapts}");
            let direct = run_in(&mut filtered, &format!("{} {settings}", sql.replace("$t", "t")));
            assert_eq!(direct, fixture.run(&sql.replace("$t", &own)), "{search}: {sql} {settings}");
        }
    }
}

#[test]
fn threads_change_no_answer() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (n UInt32, g UInt8) ORDER BY g",
        "INSERT INTO t SELECT number, number % 7 FROM numbers(140000)",
        "SYSTEM FLUSH TABLE t",
    ]);
    for sql in [
        "SELECT n FROM t ORDER BY n % 3 DESC LIMIT 5 OFFSET 20",
        "SELECT n % 100 AS k, count() AS rows FROM t GROUP BY k ORDER BY rows LIMIT 5",
        "SELECT g, sum(n), any(n), argMax(n, n % 2), groupArray(2)(n) FROM t GROUP BY g ORDER BY g",
    ] {
        let [one, several] = [1, 4].map(|threads| fixture.run(&format!("{sql} SETTINGS max_threads = {threads}")));
        assert!(one.len() >= 5);
        assert_eq!(one, several, "{sql}");
    }
}
