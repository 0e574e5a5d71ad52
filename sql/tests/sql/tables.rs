//! Declaring tables, and showing them.

use grainlog_engine::{ColumnRole, IndexKind};
use grainlog_types::{ColumnType, ErrorCode};

use crate::harness::Fixture;

const DECLARATION: &str = r"CREATE TABLE default.`my events`
(
    at DateTime64(9) CODEC(Delta(8), ZSTD(1)),
    second DateTime DEFAULT toDateTime(at) COMMENT 'it\'s cut',
    `from` Map(LowCardinality(String), String),
    `k8s.pod` LowCardinality(String) MATERIALIZED `from`['pod'],
    INDEX keys mapKeys(`from`) TYPE bloom_filter(0.01) GRANULARITY 1
)
ENGINE = MergeTree
PARTITION BY toDate(second)
PRIMARY KEY toStartOfHour(second)
ORDER BY (toStartOfHour(second), at)
TTL second + toIntervalDay(30)
SETTINGS index_granularity = 8192, ttl_only_drop_parts = 1
COMMENT 'all of them'";

pub(crate) fn unescaped(lines: Vec<String>) -> String {
    String::from_utf8(grainlog_types::text::unescape(lines.concat().as_bytes())).unwrap()
}

#[test]
fn a_declaration_reads_back_after_a_restart() {
    let mut fixture = Fixture::with(&[DECLARATION]).reopen();
    assert_eq!(unescaped(fixture.run("SHOW CREATE TABLE `my events`")), DECLARATION);
    let described = [
        "at\tDateTime64(9)\t\t\t\tDelta(8), ZSTD(1)\t",
        "second\tDateTime\tDEFAULT\ttoDateTime(at)\tit\\'s cut\t\t",
        "from\tMap(LowCardinality(String), String)\t\t\t\t\t",
        "k8s.pod\tLowCardinality(String)\tMATERIALIZED\t`from`[\\'pod\\']\t\t\t",
    ];
    assert_eq!(fixture.run("DESCRIBE TABLE `my events`"), described);
    fixture.run("INSERT INTO `my events` (at, from) VALUES ('2101-03-04 10:00:00.5', {'pod': 'a'})");
    fixture.run("SYSTEM FLUSH TABLE `my events`");
    assert_eq!(fixture.run("SELECT second, k8s.pod FROM `my events`"), ["2101-03-04 10:00:00\ta"]);
    assert_eq!(fixture.run("SELECT table, partition, rows, active FROM system.parts"), ["my events\t2101-03-04\t1\t1"]);
    assert_eq!(
        fixture.run("SELECT total_rows, partition_key FROM system.tables WHERE database = 'default'"),
        ["1\ttoDate(second)"]
    );
}

#[test]
fn a_log_table_is_partitioned_by_day_and_shows_the_columns_that_ingest_adds() {
    let mut fixture = Fixture::new();
    let table = fixture.database.writer().log_table(&Default::default(), "default", "app.log").unwrap();
    let added = table.alter(|schema| {
        schema.add_column("wait ms", ColumnType::Int64.nullable(), ColumnRole::Plain, vec![IndexKind::Automatic]);
    });
    added.unwrap();
    fixture.database.writer().log_table(&Default::default(), "default", "app.log").unwrap();
    fixture.run("INSERT INTO `app.log` (ts) VALUES ('1970-01-01 00:00:00'), ('1970-01-02 00:00:00')");
    table.flush().unwrap();
    assert_eq!(fixture.run("SELECT partition FROM system.parts ORDER BY 1"), ["19700101", "19700102"]);
    assert_eq!(fixture.run("SELECT * FROM `app.log` ORDER BY ts LIMIT 1"), ["1970-01-01 00:00:00.000000000\t\\N"]);
    let shown = unescaped(fixture.run("SHOW CREATE `app.log`"));
    assert!(shown.contains("(\n    ts DateTime64(9, 'UTC'),\n    `wait ms` Nullable(Int64)\n)"), "{shown}");
}

#[test]
fn declarations_give_clickhouses_answers() {
    crate::scripts::play(include_str!("scripts/tables.txt"));
}

#[test]
fn a_replicated_engine_is_the_plain_one() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE a ON CLUSTER '{cluster}' (n UInt8) ENGINE = ReplicatedMergeTree('/t/{shard}', '{replica}') ORDER BY n",
        "CREATE TABLE b (n UInt8, m UInt8) ENGINE = SharedSummingMergeTree('/t/{shard}', '{replica}', m) ORDER BY n",
    ]);
    assert_eq!(
        fixture.run("SELECT splitByChar(' ', engine_full)[1] FROM system.tables WHERE database = 'default'"),
        ["MergeTree", "SummingMergeTree(m)"]
    );
}

#[test]
fn what_is_not_implemented_is_named_in_full() {
    let mut fixture = Fixture::with(&["CREATE TABLE t (a Date, n UInt8) ORDER BY a"]);
    for (statement, name) in [
        ("CREATE ROW POLICY p ON t USING 1", "CREATE ROW POLICY is"),
        ("create or replace function f AS x -> x", "CREATE OR REPLACE FUNCTION is"),
        ("CREATE TEMPORARY TABLE u (a Date)", "CREATE TEMPORARY TABLE is"),
        ("DROP NAMED COLLECTION c", "DROP NAMED COLLECTION is"),
        ("SYSTEM DROP MARK CACHE", "SYSTEM DROP MARK CACHE is"),
        ("SHOW CREATE USER u", "SHOW CREATE USER is"),
        ("DETACH TABLE t", "DETACH TABLE is"),
        ("ALTER TABLE t MODIFY ORDER BY (a, n)", "MODIFY ORDER BY is"),
        ("CREATE TABLE u (a Date) ENGINE = ReplacingMergeTree ORDER BY a", "engine ReplacingMergeTree"),
        (
            "CREATE TABLE u (a Date) ENGINE = ReplicatedAggregatingMergeTree ORDER BY a",
            "ReplicatedAggregatingMergeTree",
        ),
        ("CREATE TABLE u (a Int8) ENGINE = CollapsingMergeTree(a) ORDER BY a", "CollapsingMergeTree"),
        ("CREATE TABLE u AS t ENGINE = Distributed(c, default, t)", "Distributed"),
        ("CREATE TABLE u (a Date) ORDER BY a SETTINGS storage_policy = 's3'", "storage_policy"),
        ("CREATE TABLE u (a Date) ORDER BY a TTL a + 1 TO DISK 'cold'", "TTL"),
        ("CREATE TABLE u (a Date, n UInt8) ENGINE = SummingMergeTree ORDER BY a TTL a + 1 WHERE n = 1", "sum `n`"),
        ("CREATE MATERIALIZED VIEW v REFRESH EVERY 1 HOUR TO t AS SELECT 1", "REFRESH"),
    ] {
        let error = fixture.error(statement);
        assert!(error.code == ErrorCode::NotImplemented && error.message.contains(name), "{statement}: {error}");
    }
}

#[test]
fn a_rename_and_a_renamed_key_outlast_a_restart() {
    let mut fixture = Fixture::with(&["CREATE DATABASE d"]);
    let table = fixture.database.writer().log_table(&Default::default(), "default", "logs").unwrap();
    table.add_keys(&[grainlog_types::Field::new("took", ColumnType::Int64.nullable())]).unwrap();
    drop(table);
    fixture.run("INSERT INTO logs VALUES (now(), 5)");
    fixture.run("ALTER TABLE logs RENAME COLUMN took TO ms");
    fixture.run("RENAME TABLE logs TO d.old");
    let mut fixture = fixture.reopen();
    assert_eq!(fixture.run("SELECT ms FROM d.old"), ["5"]);
    assert_eq!(fixture.run("EXISTS logs"), ["0"]);
}
