//! An INSERT refuses a value that its column cannot hold, where ClickHouse would store another.

use std::sync::Arc;

use grainlog_sql::Outcome;
use grainlog_types::{Block, ColumnType, ErrorCode, Field, StringColumn};

use crate::harness::{Fixture, query};

fn table(ty: &str) -> Fixture {
    Fixture::with(&[&format!("CREATE TABLE t (x {ty}) ORDER BY tuple()")])
}

#[test]
fn a_value_that_does_not_fit_is_named_with_its_column() {
    for (ty, value, shown) in [
        ("UInt8", "256", "256"),
        ("UInt8", "'300'", "300"),
        ("UInt64", "-1", "-1"),
        ("UInt64", "18446744073709551616", "18446744073709551616"),
        ("Int64", "9223372036854775808", "9223372036854775808"),
        ("Nullable(Int8)", "100 + 28", "128"),
        ("Int32", "1.7", "1.7"),
        ("Int32", "nan", "nan"),
        ("Int16", "toDateTime(40000)", "1970-01-01 11:06:40"),
        ("Bool", "2", "2"),
        ("Float32", "1e39", "1e39"),
        ("Float64", "'1e999'", "1e999"),
        ("Date", "'1969-12-31'", "1969-12-31"),
        ("Date", "toDateTime64('2149-06-07 00:00:00', 0)", "2149-06-07 00:00:00"),
        ("DateTime", "1772971200123", "1772971200123"),
        ("DateTime", "-0.5", "-0.5"),
        ("DateTime('Asia/Tokyo')", "'1970-01-01 08:59:59'", "1970-01-01 08:59:59"),
        ("DateTime", "toDate('2106-02-08')", "2106-02-08"),
        ("DateTime64(3)", "1772971200123", "1772971200123"),
        ("DateTime64(9)", "'2300-01-01'", "2300-01-01"),
        ("Array(UInt8)", "[1, 256]", "256"),
        ("Map(String, Array(Int8))", "'{''a'': [-129]}'", "-129"),
        ("Tuple(String, UInt16)", "('a', 65536)", "65536"),
    ] {
        let mut fixture = table(ty);
        for rows in [format!("VALUES ({value})"), format!("SELECT {value}")] {
            let error = fixture.error(&format!("INSERT INTO t {rows}"));
            assert_eq!(error.code, ErrorCode::ValueIsOutOfRangeOfDataType, "{ty} {rows}: {error}");
            let is_named = error.message.contains(shown) || rows == "SELECT 18446744073709551616";
            assert!(is_named && error.message.ends_with("in column `x`"), "{ty} {rows}: {error}");
        }
        assert_eq!(fixture.run("SELECT count() FROM t"), ["0"]);
    }
}

#[test]
fn the_ends_of_a_range_fit_and_a_coarser_type_drops_digits() {
    for (ty, value, stored) in [
        ("UInt8", "255", "255"),
        ("UInt8", "toUInt8(300)", "44"),
        ("UInt8", "4 / 2", "2"),
        ("Int64", "'-9223372036854775808'", "-9223372036854775808"),
        ("Nullable(UInt8)", "nullIf(300, 300)", "\\N"),
        ("Float32", "0.123456789", "0.12345679"),
        ("Float32", "'-inf'", "-inf"),
        ("Date", "toDateTime64('2149-06-06 23:59:59', 0)", "2149-06-06"),
        ("Date", "1772971200", "2026-03-08"),
        ("Date32", "'1965-06-10'", "1965-06-10"),
        ("DateTime", "4294967295.5", "2106-02-07 06:28:15"),
        ("DateTime", "'Sun, 08 Mar 2026 10:00:00.9 +0100'", "2026-03-08 09:00:00"),
        ("DateTime64(3)", "-1.001", "1969-12-31 23:59:58.999"),
    ] {
        let mut fixture = table(ty);
        fixture.run(&format!("INSERT INTO t VALUES ({value})"));
        fixture.run(&format!("INSERT INTO t SELECT {value}"));
        assert_eq!(fixture.run("SELECT x FROM t"), [stored; 2], "{ty} {value}");
    }
}

#[test]
fn text_in_a_block_must_fit_and_mean_one_day() {
    for (ty, text, says) in [
        ("UInt8", "300", "The value 300 does not fit UInt8, in column `x`"),
        ("DateTime", "03/08/2026 10:00", "it could mean more than one day"),
    ] {
        let mut fixture = table(ty);
        let Ok(Outcome::Insert(mut insert)) = fixture.start(query("INSERT INTO t FORMAT Native")) else { panic!() };
        let block = Block::new(vec![Arc::new(StringColumn::from_iter_values([text]))]);
        let error = insert.write(&[Field::new("x", ColumnType::String)], block).unwrap_err();
        assert!(error.message.contains(says), "{error}");
    }
}
