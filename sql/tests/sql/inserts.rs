//! INSERT whose rows come as blocks.

use std::sync::Arc;

use arrow::array::UInt64Array;
use grainlog_sql::{Insert, Outcome, insert_data_offset};
use grainlog_types::{Block, ColumnType, ErrorCode, Field, Result, StringColumn};

use crate::harness::{Fixture, query};

const TABLE: &str = "CREATE TABLE t (a UInt8, b UInt16 DEFAULT a + 1, c UInt32 MATERIALIZED b * 2) ORDER BY a";

fn start(fixture: &mut Fixture, sql: &str) -> Insert {
    let Outcome::Insert(insert) = fixture.start(query(sql)).unwrap() else { panic!("{sql} takes no blocks") };
    insert
}

fn write_text(insert: &mut Insert, column: &str, value: &str) -> Result<()> {
    insert.write(
        &[Field::new(column, ColumnType::String)],
        Block::new(vec![Arc::new(StringColumn::from_iter_values([value]))]),
    )
}

#[test]
fn blocks_are_matched_by_name_and_stored_at_the_end() {
    let mut fixture = Fixture::with(&[TABLE]);
    let mut insert = start(&mut fixture, "INSERT INTO t FORMAT Native");
    assert_eq!(insert.fields(), [Field::new("a", ColumnType::UInt8), Field::new("b", ColumnType::UInt16)]);
    assert_eq!(insert.format(), Some("Native"));
    write_text(&mut insert, "a", "7").unwrap();
    let fields = ["b", "a"].map(|name| Field::new(name, ColumnType::UInt64));
    let block = Block::new(vec![Arc::new(UInt64Array::from(vec![50])), Arc::new(UInt64Array::from(vec![1]))]);
    insert.write(&fields, block).unwrap();
    assert_eq!(fixture.run("SELECT count() FROM t"), ["0"]);
    assert_eq!(insert.finish().unwrap().rows, 2);
    assert_eq!(fixture.reopen().run("SELECT a, b, c FROM t ORDER BY a"), ["1\t50\t100", "7\t8\t16"]);
}

#[test]
fn an_insert_that_fails_or_is_dropped_stores_nothing() {
    let mut fixture = Fixture::with(&[TABLE]);
    for (column, value, code) in
        [("a", "seven", ErrorCode::CannotParseText), ("b", "1", ErrorCode::NoSuchColumnInTable)]
    {
        let mut insert = start(&mut fixture, "INSERT INTO t (a) VALUES");
        write_text(&mut insert, "a", "7").unwrap();
        assert_eq!(write_text(&mut insert, column, value).unwrap_err().code, code);
        assert_eq!(insert.finish().unwrap_err().code, code);
    }
    write_text(&mut start(&mut fixture, "INSERT INTO t VALUES"), "a", "7").unwrap();
    fixture.error("INSERT INTO t (a) SELECT intDiv(1, number - 70000) FROM numbers(80000)");
    assert_eq!(fixture.run("SELECT count() FROM t"), ["0"]);
}

#[test]
fn rows_begin_after_the_format_and_one_line_ending() {
    for header in [
        "INSERT INTO t FORMAT Native\n",
        "\u{feff}insert into db.format (`format`, b) /* FORMAT x */ SETTINGS a = 'FORMAT y' format Native \r\n",
        "INSERT INTO {table:Identifier} FORMAT Native\n",
    ] {
        let body = [header.as_bytes(), b"\n \xff"].concat();
        assert_eq!(insert_data_offset(&body), Some(header.len()), "{header}");
    }
    for sql in [
        "SELECT 1 FORMAT Native\n",
        "INSERT INTO t SELECT 1 FORMAT Native",
        "INSERT INTO t FORMAT Values (1)",
        "INSERT INTO",
        "",
    ] {
        assert_eq!(insert_data_offset(sql.as_bytes()), None, "{sql}");
    }
}
