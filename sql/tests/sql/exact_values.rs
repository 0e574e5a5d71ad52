//! Decimals and Strings of any bytes: indexes change no answer, and where ClickHouse loses a digit, Grainlog does not.

use fastrand::Rng;
use grainlog_types::ErrorCode;

use crate::harness::{Fixture, pick, query};

const TABLE: &str = "CREATE TABLE t (a Decimal32(2), b Nullable(Decimal64(3)), c Decimal128(20),
    d Nullable(Decimal(20, 1)), i Int16, f Float64, s String, INDEX x b TYPE set(3), INDEX y c TYPE bloom_filter,
    INDEX z s TYPE text(tokenizer = 'splitByNonAlpha')) PARTITION BY d > 0 ORDER BY (c, s)
    SETTINGS index_granularity = 4";
const VALUES: &[&str] = &["0", "0.29", "-0.29", "0.3", "-0.3", "1", "-1", "1.25", "300"];
const CONSTANTS: &[&str] = &[
    "0",
    "-1",
    "300",
    "0.29",
    "-0.29",
    "-0.295",
    "0.2900000000000000001",
    "-1e-30",
    "1e30",
    "-1e30",
    "inf",
    "nan",
    "18446744073709551615",
    "toDecimal32('1.25', 2)",
    "toDecimal64('-0.2901', 4)",
    "toDecimal128('0.3', 35)",
    "toDecimal128('-1e37', 0)",
];
const TEXTS: &[&str] = &["''", r"'\xff'", r"'a \xfe1 b'", r"'a \xff1 b'", r"'\xf8 12'", "'é'", r"'\xc3'", r"'\xa9'"];

fn fill(random: &mut Rng) -> Fixture {
    let mut fixture = Fixture::with(&[TABLE]);
    for then in ["SYSTEM FLUSH TABLE t", "OPTIMIZE TABLE t FINAL", "SYSTEM FLUSH TABLE t", "SELECT 1"] {
        let rows = (0..random.usize(1..40)).map(|_| {
            let cell = |column| match column {
                1 | 3 if random.u8(..5) == 0 => "NULL",
                4 => pick(random, &["-1", "0", "1", "300"]),
                6 => pick(random, TEXTS),
                _ => pick(random, VALUES),
            };
            format!("({})", (0..7).map(cell).collect::<Vec<_>>().join(","))
        });
        fixture.run(&format!("INSERT INTO t VALUES {}", rows.collect::<Vec<_>>().join(",")));
        fixture.run(then);
    }
    fixture
}

/// A condition on a constant, and the same one with a column in its place, which no index and no rounding can serve.
fn conditions(random: &mut Rng) -> [String; 2] {
    let (subject, constant) = match random.u8(..3) {
        0 => ("s", pick(random, TEXTS)),
        _ => (pick(random, &["a", "b", "c", "d", "i", "f"]), pick(random, CONSTANTS)),
    };
    // Only a literal has more digits than its float.
    let column = match constant {
        "0.2900000000000000001" if subject != "f" => format!("materialize(toDecimal128('{constant}', 20))"),
        _ => format!("materialize({constant})"),
    };
    match pick(random, &["=", "!=", "<", "<=", ">", ">=", "IN", "LIKE"]) {
        "LIKE" if subject == "s" => [constant, &column].map(|text| format!("s LIKE concat('%', {text}, '%')")),
        "IN" | "LIKE" => [format!("{subject} IN ({constant})"), format!("{subject} = {column}")],
        compare => [constant, &column].map(|value| format!("{subject} {compare} {value}")),
    }
}

#[test]
fn indexes_agree_with_a_comparison_of_each_row() {
    for seed in 0..3 {
        let random = &mut Rng::with_seed(seed);
        let mut fixture = fill(random);
        for _ in 0..150 {
            let ([indexed, plain], not) = (conditions(random), pick(random, &["", "NOT"]));
            let key = pick(random, &["a", "b", "c", "d", "s"]);
            let order = format!("ORDER BY {key} {}, _seq LIMIT 20", pick(random, &["ASC", "DESC"]));
            let shown = "SELECT a, b, c, d, hex(s)";
            // Nothing can be moved below a LIMIT.
            let expected = format!("{shown} FROM (SELECT *, _seq FROM t LIMIT 1000) WHERE {not} ({plain}) {order}");
            let direct = format!("{shown} FROM t WHERE {not} ({indexed}) {order}");
            assert_eq!(fixture.run(&direct), fixture.run(&expected), "seed {seed}: {direct}");
        }
    }
}

#[test]
fn no_digit_is_lost_where_clickhouse_loses_one() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (price Decimal(9, 2), long Decimal(38, 10), fee Decimal(9, 2) DEFAULT 1.15) ORDER BY price",
        "INSERT INTO t (price, long) SELECT materialize(0.29), '123456789012345678.0123456789'",
    ]);
    for (expression, expected) in [
        ("price", "0.29"),
        ("fee", "1.15"),
        ("price IN (0.29)", "1"),
        ("long = 123456789012345678.0123456789", "1"),
        ("long = 123456789012345678.0123456788", "0"),
        ("toDecimal128(1234567890.123456789012, 12)", "1234567890.123456789012"),
        ("(price + 7) % 2", "1.29"),
        ("positiveModulo(-price, 2)", "1.71"),
        ("(SELECT median(x) FROM (SELECT arrayJoin([long, long * 3]) AS x FROM t))", "246913578024691356.0246913578"),
        ("toTypeName(if(price > 0, price, 0.5))", "Float64"),
    ] {
        assert_eq!(fixture.run(&format!("SELECT {expression} FROM t")), [expected], "{expression}");
    }
    for (sql, code) in [
        ("SELECT long * long FROM t", ErrorCode::DecimalOverflow),
        ("SELECT now64() + price FROM t", ErrorCode::IllegalTypeOfArgument),
        ("INSERT INTO t (price) VALUES (10000000)", ErrorCode::ValueIsOutOfRangeOfDataType),
        ("INSERT INTO t (price) VALUES ('10000000')", ErrorCode::ValueIsOutOfRangeOfDataType),
        ("INSERT INTO t (price) SELECT toDecimal32(9999999, 2) + 1", ErrorCode::ValueIsOutOfRangeOfDataType),
        ("SELECT toDecimal256(1, 2)", ErrorCode::NotImplemented),
        ("CREATE TABLE wide (x Decimal(50, 2)) ORDER BY x", ErrorCode::NotImplemented),
    ] {
        let outcome = fixture.start(query(sql)).and_then(|outcome| match outcome {
            grainlog_sql::Outcome::Rows(rows) => crate::harness::lines(rows).map(drop),
            _ => Ok(()),
        });
        assert_eq!(outcome.map_err(|error| error.code), Err(code), "{sql}");
    }
}

#[test]
fn partitions_that_are_not_utf8_have_their_own_names() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (s String) PARTITION BY s ORDER BY s",
        r"INSERT INTO t VALUES ('\xfe'), ('\xff')",
        "SYSTEM FLUSH TABLE t",
    ]);
    assert_eq!(fixture.run("SELECT partition FROM system.parts WHERE table = 't' ORDER BY 1"), [r"\\xFE", r"\\xFF"]);
}

#[test]
fn a_change_of_type_keeps_what_a_decimal_cannot_hold_as_text() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (id UInt8, x Nullable(Float64), y Nullable(Decimal(38, 2))) ORDER BY id",
        "INSERT INTO t VALUES (1, 0.29, 0.29), (2, 0.291, 12345678901234567890.01), (3, 1000, NULL)",
        "ALTER TABLE t MODIFY COLUMN x Nullable(Decimal(5, 2)), MODIFY COLUMN y Nullable(Float64)",
    ]);
    let expected = ["0.29\t\\N\t0.29\t\\N", "\\N\t0.291\t\\N\t12345678901234567890.01", "\\N\t1000\t\\N\t\\N"];
    assert_eq!(fixture.run("SELECT x, x_str, y, y_str FROM t ORDER BY id"), expected);
}
