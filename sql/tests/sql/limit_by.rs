//! LIMIT BY gives what numbering each key's rows does, and reads few of them.

use fastrand::Rng;

use crate::harness::{Fixture, pick};

/// One service has nearly all rows, and some have only the oldest.
fn skewed(rows: u64) -> Fixture {
    Fixture::with(&[
        "CREATE TABLE t (at UInt32, svc String, zone Nullable(UInt8), attrs Map(String, String), INDEX s svc TYPE set(0))
            ORDER BY at SETTINGS index_granularity = 64",
        &format!(
            "INSERT INTO t SELECT intDiv(number, 2), multiIf(number < 9, toString(number % 3), number % 997 = 0, 'rare', 'busy'),
                nullIf(intHash64(number) % 5, 0), map('pod', toString(intHash64(number) % 700)) FROM numbers({rows})"
        ),
        "SYSTEM FLUSH TABLE t",
    ])
}

#[test]
fn the_searches_give_what_a_window_does() {
    let (mut fixture, random) = (skewed(6000), &mut Rng::with_seed(1));
    for _ in 0..30 {
        let keys = pick(random, &["svc", "zone", "svc, at % 2", "svc, zone", "attrs['pod']", "at"]);
        let (column, direction) = (pick(random, &["at", "zone"]), pick(random, &["ASC", "DESC"]));
        let (offset, count) = ([0, 0, 2][random.usize(..3)], [1, 3, 400][random.usize(..3)]);
        let filter = pick(random, &["1", "zone != 2", "at % 3 = 0"]);
        let order = format!("ORDER BY {column} {direction}, _seq {direction}");
        let direct = format!("SELECT _seq FROM t WHERE {filter} {order} LIMIT {offset}, {count} BY {keys}");
        let numbered = format!(
            "SELECT _seq FROM t WHERE {filter}
            QUALIFY row_number() OVER (PARTITION BY {keys} {order}) BETWEEN {offset} + 1 AND {offset} + {count} {order}"
        );
        assert_eq!(fixture.run(&direct), fixture.run(&numbered), "{direct}");
    }
}

#[test]
fn the_rows_of_a_full_key_are_skipped() {
    let mut fixture = skewed(50_000);
    let sql = "SELECT svc, at FROM t ORDER BY at DESC LIMIT 1 BY svc";
    assert_eq!(fixture.run(sql), ["busy\t24999", "rare\t24925", "2\t4", "1\t3", "0\t3"]);
    assert_eq!(fixture.logged(sql, "read_rows < 5000"), "1");
}

#[test]
fn too_many_keys_spill() {
    let sql = "SELECT count(), sum(cityHash64(n)) FROM
        (SELECT number AS n FROM numbers(400000) LIMIT 1, 2 BY toString(intHash64(number % 100000)))";
    let expected = "SELECT count(), sum(cityHash64(number)) FROM numbers(100000, 200000)";
    let mut fixture = Fixture::new();
    assert_eq!(fixture.run(&format!("{sql} SETTINGS max_memory_usage = '8Mi'")), fixture.run(expected));
}
