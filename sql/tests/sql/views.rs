//! Views, and the engines that serve them.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use grainlog_types::ErrorCode;

use crate::harness::{Fixture, query};
use crate::scripts::play;
use crate::tables::unescaped;

#[test]
fn views_give_clickhouses_answers() {
    play(include_str!("scripts/views.txt"));
}

#[test]
fn a_view_reads_back_after_a_restart_and_goes_on() {
    let declarations = [
        ("v", "CREATE VIEW default.v\n(\n    n UInt8\n)\nCOMMENT 'plain'\nAS SELECT n FROM t"),
        ("copier", "CREATE MATERIALIZED VIEW default.copier TO default.copy\n(\n    n UInt8\n)\nAS SELECT n FROM t"),
        (
            "total",
            "CREATE MATERIALIZED VIEW default.total\n(\n    n UInt64,\n    m UInt8\n)\nENGINE = SummingMergeTree((n, m))\n\
             ORDER BY tuple()\nSETTINGS index_granularity = 1024\nAS SELECT sum(n) AS n FROM t",
        ),
    ];
    let mut fixture =
        Fixture::with(&["CREATE TABLE t (n UInt8) ENGINE = Null", "CREATE TABLE copy AS t ENGINE = Memory"]);
    declarations.iter().for_each(|(_, declaration)| _ = fixture.run(declaration));
    fixture.run("INSERT INTO t VALUES (1), (2)");
    // The first start replays the logs, and the second finds what that one has flushed.
    let mut fixture = fixture.reopen().reopen();
    fixture.run("INSERT INTO t VALUES (4)");
    assert_eq!(fixture.run("SELECT (SELECT sum(n) FROM copy), sum(n) FROM total"), ["7\t7"]);
    for (name, declaration) in declarations {
        assert_eq!(unescaped(fixture.run(&format!("SHOW CREATE {name}"))), declaration);
    }
    let search = "engine = 'MaterializedView' AND create_table_query LIKE '%TO default.copy%'";
    assert_eq!(
        fixture.run(&format!("SELECT name, as_select FROM system.tables WHERE {search}")),
        ["copier\tSELECT n FROM t"]
    );
}

#[test]
fn rules_hold_on_both_sides_of_a_view() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (n UInt8, secret String) ORDER BY n",
        "CREATE TABLE copy AS t",
        "CREATE MATERIALIZED VIEW copier TO copy AS SELECT * FROM t",
        "ALTER TABLE t ADD RULE hide REMOVE secret",
        "ALTER TABLE copy ADD RULE thin DROP WHERE n = 2",
        "INSERT INTO t VALUES (1, 'hunter2'), (2, 'swordfish')",
    ]);
    assert_eq!(fixture.run("SELECT * FROM copy"), ["1\t"]);
    assert_eq!(fixture.run("SELECT count() FROM t"), ["2"]);
}

#[test]
fn a_cycle_that_a_rename_closes_refuses_an_insert() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE a (n UInt8) ENGINE = Memory",
        "CREATE TABLE b AS a",
        "CREATE TABLE c AS a",
        "CREATE MATERIALIZED VIEW first TO b AS SELECT n FROM a",
        "CREATE MATERIALIZED VIEW second TO c AS SELECT n FROM b",
        "DROP TABLE a",
        "RENAME TABLE first TO kept, c TO gone",
        "CREATE TABLE a AS b",
        "CREATE MATERIALIZED VIEW closing TO a AS SELECT n FROM gone",
        "RENAME TABLE closing TO c",
    ]);
    let error = fixture.error("INSERT INTO a VALUES (1)");
    assert!(error.code == ErrorCode::BadArguments && error.message.contains("cycle"), "{error}");
    assert_eq!(fixture.run("SELECT (SELECT count() FROM a), count() FROM b"), ["0\t0"]);
}

#[test]
fn populate_beside_a_writer_gives_each_row_once() {
    let mut fixture =
        Fixture::with(&["CREATE TABLE t (n UInt64) ORDER BY n", "INSERT INTO t SELECT * FROM numbers(50000)"]);
    let (database, is_done) = (fixture.database.clone(), AtomicBool::new(false));
    std::thread::scope(|scope| {
        scope.spawn(|| {
            let mut session = database.session("").unwrap();
            for n in (50_000..).take_while(|_| !is_done.load(Relaxed)) {
                session.execute(query(&format!("INSERT INTO t VALUES ({n})")), Arc::default()).map(drop).unwrap();
            }
        });
        let made = (0..4).try_for_each(|number| {
            fixture
                .send(query(&format!("CREATE MATERIALIZED VIEW v{number} ORDER BY n POPULATE AS SELECT n FROM t")))
                .map(drop)
        });
        is_done.store(true, Relaxed);
        made.unwrap();
    });
    let totals = |fixture: &mut Fixture, table: &str| fixture.run(&format!("SELECT count(), sum(n) FROM {table}"));
    for number in 0..4 {
        assert_eq!(totals(&mut fixture, &format!("v{number}")), totals(&mut fixture, "t"));
    }
}

#[test]
fn sums_are_those_of_the_rows_however_they_were_merged() {
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let (granule_rows, keys) = ([1, 2, 7][random.usize(..3)], [1, 4, 150][random.usize(..3)]);
        let mut fixture = Fixture::with(&[&format!(
            "CREATE TABLE t (shard UInt8, key String, n Int16, first UInt32) ENGINE = SummingMergeTree(n) \
             PARTITION BY shard ORDER BY (key, shard) SETTINGS index_granularity = {granule_rows}"
        )]);
        let (mut model, mut number) = (BTreeMap::new(), 0);
        for _ in 0..30 {
            let rows = (0..random.usize(1..20)).map(|_| {
                let (shard, key, n) = (random.u8(..2), format!("k{}", random.u8(..keys)), random.i16(1..100));
                number += 1;
                model.entry((shard, key.clone())).or_insert((0, number)).0 += n;
                format!("({shard}, '{key}', {n}, {number})")
            });
            fixture.run(&format!("INSERT INTO t VALUES {}", Vec::from_iter(rows).join(", ")));
            match random.u8(..8) {
                0 => _ = fixture.run("OPTIMIZE TABLE t"),
                1..4 => _ = fixture.run("SYSTEM FLUSH TABLE t"),
                _ => fixture.database.engine().table("default", "t").unwrap().merge_if_due(&false.into()).unwrap(),
            }
        }
        let expected =
            Vec::from_iter(model.iter().map(|((shard, key), (n, first))| format!("{shard}\t{key}\t{n}\t{first}")));
        assert_eq!(fixture.run("SELECT * FROM t FINAL ORDER BY shard, key"), expected, "seed {seed}");
        fixture.run("OPTIMIZE TABLE t FINAL");
        assert_eq!(fixture.run("SELECT * FROM t ORDER BY shard, key"), expected, "seed {seed}");
    }
}
