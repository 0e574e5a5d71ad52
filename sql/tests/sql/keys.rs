//! Tables with many keys: each is found by its name, and `*`, `_extra` and `_row` stay small.

use grainlog_types::keys::extra_type;
use grainlog_types::{ColumnType, ErrorCode, Field};

use crate::harness::{Fixture, query};

fn add_keys(fixture: &Fixture, keys: impl IntoIterator<Item = (String, ColumnType)>) {
    let fields: Vec<_> = keys.into_iter().map(|(name, ty)| Field::new(name, ty.nullable())).collect();
    fixture.database.engine().table("default", "t").unwrap().add_keys(&fields).unwrap();
}

fn texts(count: usize) -> impl Iterator<Item = (String, ColumnType)> {
    (1..=count).map(|number| (format!("k{number}"), ColumnType::String))
}

/// `n` and `k1` to `k999` are shown. The keys after them are not.
fn wide() -> Fixture {
    let mut fixture = Fixture::with(&["CREATE TABLE t (n UInt8) ORDER BY n"]);
    add_keys(&fixture, texts(3000));
    let late = [("Status", ColumnType::Int64), ("Status_str", ColumnType::String), ("message", ColumnType::String)];
    add_keys(&fixture, late.map(|(name, ty)| (name.to_owned(), ty)));
    fixture.run(
        "INSERT INTO t (n, k999, k1000, Status, Status_str, message) VALUES
         (1, 'red oak', 'tall cedar', 200, NULL, 'one'), (2, NULL, NULL, NULL, 'failed', 'two'), (3, 'cedar', NULL, NULL, NULL, NULL)",
    );
    fixture
}

fn found(fixture: &mut Fixture, search: &str) -> String {
    fixture.run(&format!("SELECT n FROM t WHERE search('{search}') ORDER BY n")).concat()
}

#[test]
fn an_asterisk_ends_with_a_map_of_the_later_keys() {
    let mut fixture = wide();
    fixture.run("ALTER TABLE t ADD COLUMN declared UInt8");
    for _ in 0..2 {
        let names: Vec<_> = fixture.rows("SELECT * FROM t").fields().iter().map(|field| field.name.clone()).collect();
        assert_eq!(names[999..], ["k999", "declared", "_extra"]);
        let rows = fixture.run("SELECT * FROM t ORDER BY n");
        assert!(rows[0].ends_with("\\N\tred oak\t0\t{'k1000':'tall cedar','Status':'200','message':'one'}"));
        assert!(rows[2].ends_with("\tcedar\t0\t{}"));
        let row = r#"{"n":2,"Status_str":"failed","message":"two","declared":0}"#;
        assert_eq!(fixture.run("SELECT _row FROM t WHERE n = 2"), [row]);
        fixture.run("OPTIMIZE TABLE t FINAL");
    }
}

#[test]
fn an_entry_of_extra_is_what_the_sender_gave_under_that_name() {
    let mut fixture = wide();
    fixture.run("INSERT INTO t (n, _extra) VALUES (4, {'k1000': 'stored', 'other': 'x'})");
    let entries = "_extra['k1000'], _extra['Status'], _extra['other'], _extra['k999'], mapContains(_extra, 'k1000')";
    for from in ["t", "(SELECT * FROM t)"] {
        let rows = fixture.run(&format!("SELECT {entries} FROM {from} ORDER BY n"));
        assert_eq!(rows, ["tall cedar\t200\t\t\t1", "\tfailed\t\t\t0", "\t\t\t\t0", "stored\t\tx\t\t1"]);
    }
    assert_eq!(
        fixture.run("SELECT _extra['k1000'] AS k FROM t GROUP BY _extra ORDER BY k DESC LIMIT 1"),
        ["tall cedar"]
    );
    fixture.run("ALTER TABLE t ADD COLUMN tree String MATERIALIZED _extra['k1000']");
    fixture.run("INSERT INTO t (n, k1000) VALUES (5, 'elm')");
    assert_eq!(fixture.run("SELECT tree FROM t WHERE n IN (1, 4, 5) ORDER BY n"), ["tall cedar", "stored", "elm"]);
}

#[test]
fn a_copy_of_a_wide_table_loses_no_value() {
    let mut fixture = wide();
    let create = fixture.run("SHOW CREATE TABLE t").concat().replace("\\n", " ").replace("default.t", "copy");
    fixture.run(&create);
    fixture.run("INSERT INTO copy SELECT * FROM t");
    let rows = fixture.run("SELECT * FROM t ORDER BY n");
    assert_eq!(fixture.run("SELECT * FROM copy ORDER BY n"), rows);
    fixture.run("TRUNCATE TABLE t");
    fixture.run("INSERT INTO t SELECT * FROM copy");
    assert_eq!(fixture.run("SELECT * FROM t ORDER BY n"), rows);
}

#[test]
fn every_key_is_listed() {
    let mut fixture = wide();
    assert_eq!(fixture.run("DESCRIBE t").len(), 3004);
    assert_eq!(fixture.run("SELECT count() FROM system.columns WHERE database = 'default' AND table = 't'"), ["3004"]);
    assert_eq!(fixture.run("SELECT count() FROM system.columns WHERE table = 't' OR table = 'one'"), ["3005"]);
    assert_eq!(fixture.run("SELECT message_column FROM system.tables WHERE name = 't'"), ["message"]);
}

#[test]
fn a_key_may_have_the_name_of_a_column_that_is_put_together() {
    let mut fixture = Fixture::with(&["CREATE TABLE t (n UInt8) ORDER BY n"]);
    add_keys(&fixture, texts(1000).chain(["_row", "_extra"].map(|name| (name.to_owned(), ColumnType::String))));
    fixture.run("INSERT INTO t (n, _row, _extra) VALUES (1, 'a', 'b')");
    let row = r#"{"n":1,"_row":"a","_extra":"b"}"#;
    assert_eq!(
        fixture.run("SELECT _row, _extra, _row_2, _extra_2 FROM t"),
        [format!("a\tb\t{row}\t{{'_row':'a','_extra':'b'}}")]
    );
    assert_eq!(fixture.run("SELECT row_column FROM system.tables WHERE name = 't'"), ["_row_2"]);
}

#[test]
fn a_kept_plan_holds_only_the_keys_that_it_reads() {
    let mut fixture = wide();
    let plan =
        fixture.plan_bytes("SELECT k1000 FROM t WHERE Status = (SELECT max(Status) FROM t) ORDER BY k2000").unwrap();
    assert!(plan.len() < 2000, "{}", plan.len());
    fixture.run("ALTER TABLE t DROP COLUMN k5");
    assert_eq!(fixture.run_plan(&plan).unwrap(), ["tall cedar"]);
    fixture.run("ALTER TABLE t DROP COLUMN k2000");
    assert_eq!(fixture.run_plan(&plan).unwrap_err().code, ErrorCode::NoSuchColumnInTable);
}

#[test]
fn a_search_finds_a_key_wherever_it_is() {
    let mut fixture = wide();
    assert!(
        fixture.send(query("SELECT 1 FROM t WHERE search('k9x9:a')")).unwrap_err().message.contains("Did you mean")
    );
    fixture.run("INSERT INTO t (n, _extra) VALUES (4, {'Status_str': 'failing', 'tree': 'cedar', 'took': '12'})");
    add_keys(&fixture, [("took".to_owned(), ColumnType::Int64)]);
    fixture.run("INSERT INTO t (n, took) VALUES (5, 7)");
    for (search, rows) in [
        ("two", "2"),
        ("status:200", "1"),
        ("status:fail*", "24"),
        ("status:*", "124"),
        ("-status:*", "35"),
        ("-status:>100", "2345"),
        ("tree:cedar", "4"),
        ("-tree:cedar", "1235"),
        ("took:>5", "45"),
        ("took:<10", "5"),
        ("_extra.k1000:tall*", "1"),
        ("*:cedar", "134"),
        ("-*:cedar", "25"),
        ("*:200", "1"),
        ("*:\"tall cedar\" *:\"red oak\"", "1"),
        ("*:/^cedar$/", "34"),
        ("*:/^(red|tall)/", "1"),
        ("*:fai*", "24"),
        ("*:k1000 OR *:k10*", ""),
    ] {
        assert_eq!(found(&mut fixture, search), rows, "{search}");
    }
}

#[test]
fn a_term_also_tests_what_did_not_fit_its_field() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (n UInt8, at Nullable(DateTime('Asia/Tokyo')), at_str Nullable(String), took Nullable(Int64),
                         took_str Nullable(String), took_str_str Nullable(String), Code_str Nullable(String)) ORDER BY n",
        "INSERT INTO t VALUES (1, '2026-03-01 10:00:00', NULL, 5, NULL, NULL, '-'), (2, NULL, 'soon', NULL, '9000.25', NULL, NULL),
                              (3, NULL, '2026-03-01 10:30:00.5', NULL, 'slow', '2000', NULL)",
    ]);
    let table = fixture.database.engine().table("default", "t").unwrap();
    table.add_keys(&[Field::new("_extra", extra_type())]).unwrap();
    for (search, rows) in [
        ("took:>1000", "23"),
        ("-took:>1000", "1"),
        ("took:IN [5 slow]", "13"),
        ("took:/^9/", "2"),
        ("at:>2026-03-01T10:15", "3"),
        ("-at:>2026-03-01T10:15", "12"),
        ("at:soon", "2"),
        ("code:*", "1"),
    ] {
        assert_eq!(found(&mut fixture, search), rows, "{search}");
    }
}
