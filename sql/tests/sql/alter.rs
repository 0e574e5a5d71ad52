//! ALTER TABLE and retention, where Grainlog goes beyond ClickHouse or must refuse.

use std::time::Duration;

use grainlog_engine::Engine;
use grainlog_sql::{Database, Outcome};
use grainlog_types::{Block, ColumnType, ErrorCode, Field};

use crate::harness::{Fixture, pick, query};

#[test]
fn a_new_type_takes_back_what_now_fits_and_keeps_what_does_not() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (n UInt8, v Nullable(Int64), v_str Nullable(String)) ORDER BY n",
        "INSERT INTO t VALUES (1, 5, NULL), (2, NULL, '1.50'), (3, NULL, '007'), (4, NULL, NULL), (5, 6, '7')",
        "SYSTEM FLUSH TABLE t",
        "INSERT INTO t VALUES (6, 9007199254740993, NULL), (7, NULL, 'true'), (8, NULL, '18446744073709551617')",
        "ALTER TABLE t MODIFY COLUMN v Nullable(Float64)",
    ])
    .reopen();
    let mut values = |ty: &str| {
        fixture.run(&format!("ALTER TABLE t MODIFY COLUMN v {ty}"));
        fixture.run("SELECT v, v_str FROM t ORDER BY n").join(" | ").replace('\t', " ").replace("\\N", "-")
    };
    assert_eq!(
        values("Nullable(Float64)"),
        "5 - | 1.5 - | - 007 | - - | 6 7 | - 9007199254740993 | - true | - 18446744073709551617"
    );
    assert_eq!(
        values("Int64 DEFAULT -1"),
        "5 - | -1 1.5 | -1 007 | -1 - | 6 7 | 9007199254740993 - | -1 true | -1 18446744073709551617"
    );
    assert_eq!(
        values("String"),
        "5 - | 1.5 - | 007 - | -1 - | 6 7 | 9007199254740993 - | true - | 18446744073709551617 -"
    );
}

#[test]
fn no_chain_of_types_loses_a_value() {
    let texts =
        "['0', '1', '-1', '300', '0.1', '2.5', '16777217', '007', '', 'x', 'nan', '18446744073709551615', NULL]";
    let types = ["UInt8", "Int8", "Int32", "Int64", "UInt64", "Float32", "Float64", "String"];
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (was Nullable(String), v Nullable(String)) ORDER BY tuple()",
        // A Float32 widens to the number that it really is, which for 0.1 has more digits.
        &format!("INSERT INTO t SELECT arrayJoin({texts}) AS text, text WHERE ifNull(text, '') != '0.1'"),
        "ALTER TABLE t MODIFY COLUMN v Nullable(UInt8)",
    ]);
    let mut random = fastrand::Rng::with_seed(5);
    for _ in 0..25 {
        let ty = pick(&mut random, &types);
        fixture.run(&format!("ALTER TABLE t MODIFY COLUMN v Nullable({ty})"));
        let differences = "SELECT * FROM t WHERE ifNull(was, '-') != coalesce(toString(v), v_str, '-')";
        assert_eq!(fixture.run(differences), [""; 0], "{ty}");
    }
}

#[test]
fn a_sibling_is_added_only_for_a_value_that_needs_it() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (a String, b String, at String, flag UInt8) ORDER BY tuple()",
        "INSERT INTO t VALUES ('1', 'n/a', '2030-01-02T03:04:05Z', 1), ('2', '3', '2030-01-02 03:04:05.5', 0)",
        "ALTER TABLE t MODIFY COLUMN a UInt8, MODIFY COLUMN b UInt8, MODIFY COLUMN at DateTime, MODIFY COLUMN flag Bool",
    ]);
    assert_eq!(
        fixture.run("SELECT * FROM t ORDER BY a"),
        ["1\t0\t2030-01-02 03:04:05\ttrue\tn/a\t\\N", "2\t3\t1970-01-01 00:00:00\tfalse\t\\N\t2030-01-02 03:04:05.5"]
    );
}

#[test]
fn stored_expressions_follow_the_column_that_they_read() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (v Nullable(Int64), v_str Nullable(String), twice Nullable(Float64) MATERIALIZED v * 2,
             INDEX next twice + v TYPE minmax) ORDER BY tuple()",
        "INSERT INTO t VALUES (1, NULL), (NULL, '2.25')",
        "ALTER TABLE t MODIFY COLUMN v Float64",
    ]);
    assert_eq!(fixture.run("SELECT v, twice FROM t WHERE twice + v > 6"), ["2.25\t4.5"]);
    fixture.run("ALTER TABLE t MODIFY COLUMN twice Float64 MATERIALIZED v * 20");
    assert_eq!(fixture.run("SELECT v FROM t WHERE v * 20 = 20 AND twice + v = 21"), ["1"]);
}

#[test]
fn written_values_are_not_overwritten_by_an_expression() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (k UInt8, a UInt8, b UInt8 DEFAULT 5) ORDER BY k",
        "INSERT INTO t VALUES (1, 7, 8)",
    ]);
    for column in ["a", "b"] {
        let error = fixture.error(&format!("ALTER TABLE t MODIFY COLUMN {column} UInt8 MATERIALIZED k + 1"));
        assert!(error.message.contains("would overwrite"), "{error}");
    }
    assert_eq!(fixture.run("SELECT * FROM t"), ["1\t7\t8"]);
}

#[test]
fn a_refused_statement_changes_nothing() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (at DateTime, seen Date, k UInt8, v Nullable(Int64), v_str UInt8, s String, d DEFAULT v_str,
             INDEX words s TYPE tokenbf_v1(8, 1, 0)) PARTITION BY toYYYYMM(at) ORDER BY k TTL seen + INTERVAL 1 YEAR",
        "INSERT INTO t (at, seen, v) VALUES ('2100-01-01 00:00:00', '2100-01-01', 300), ('2100-01-01 00:00:00', '2100-01-01', NULL)",
    ]);
    let state = |fixture: &mut Fixture| [fixture.run("SHOW CREATE t"), fixture.run("SELECT * FROM t ORDER BY _seq")];
    let before = state(&mut fixture);
    for (change, cause) in [
        ("DROP COLUMN k", "key"),
        ("DROP COLUMN at", "partition"),
        ("DROP COLUMN s", "the index `words`"),
        ("DROP COLUMN seen", "the TTL"),
        ("DROP COLUMN v_str", "the column `d`"),
        ("DROP COLUMN sen", "Maybe you meant `seen`"),
        ("MODIFY COLUMN k UInt16", "key"),
        ("MODIFY COLUMN at DateTime64(3)", "partition"),
        ("MODIFY COLUMN v Int64", "Write Nullable(Int64)"),
        ("MODIFY COLUMN v Nullable(Int8)", "300 does not fit"),
        ("MODIFY COLUMN v Array(Int8)", "Cannot convert"),
        ("MODIFY COLUMN s UInt8", "text index"),
        ("ADD COLUMN bad DEFAULT intDiv(1, k)", "zero"),
        ("ADD COLUMN _seq UInt8", "already"),
        ("ADD INDEX words k TYPE minmax", "already"),
        ("MODIFY TTL k", "a date or a time"),
        ("MODIFY TTL now()", "columns alone"),
    ] {
        let error = fixture.error(&format!("ALTER TABLE t ADD COLUMN extra UInt8 DEFAULT 1, {change}"));
        assert!(error.message.contains(cause), "{change}: {error}");
    }
    // 4295177297 is 210001 once it has wrapped around.
    for partition in ["4295177297", "'210001x'", "210001.5", "NULL"] {
        let error = fixture.error(&format!("ALTER TABLE t DROP PARTITION {partition}"));
        assert_eq!(error.code, ErrorCode::InvalidPartitionValue, "{error}");
    }
    assert!(fixture.error("DELETE FROM t WHERE rand() > 0").message.contains("same answer"));
    assert_eq!(state(&mut fixture), before);
}

#[test]
fn rows_that_were_sent_before_an_alter_go_through_it() {
    let mut fixture = Fixture::with(&["CREATE TABLE t (s String) ORDER BY tuple()"]);
    let Ok(Outcome::Insert(mut insert)) = fixture.start(query("INSERT INTO t FORMAT Native")) else { panic!() };
    let texts = std::sync::Arc::new(grainlog_types::StringColumn::from_iter_values(["21"]));
    insert.write(&[Field::new("s", ColumnType::String)], Block::new(vec![texts])).unwrap();
    fixture.run("ALTER TABLE t MODIFY COLUMN s UInt8, ADD COLUMN twice MATERIALIZED s * 2");
    insert.finish().unwrap();
    assert_eq!(fixture.run("SELECT s + 1, twice FROM t"), ["22\t42"]);
}

#[test]
fn the_default_retention_is_for_tables_made_on_the_fly_from_then_on() {
    let folder = tempfile::TempDir::new().unwrap();
    let engine = Engine::open(folder.path()).unwrap();
    let database = Database::new(engine.clone()).unwrap();
    database.writer().log_table(&Default::default(), "default", "before").unwrap();
    let mut retention = engine.retention();
    retention.new_tables = Some(Duration::from_secs(36 * 3600));
    engine.set_retention(retention);
    let ttl = |name| {
        database.writer().log_table(&Default::default(), "default", name).unwrap().schema().ttl.map(|ttl| ttl.seconds)
    };
    assert_eq!((ttl("before"), ttl("after")), (None, Some(36 * 3600)));
}
