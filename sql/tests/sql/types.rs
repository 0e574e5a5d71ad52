//! Column types beyond numbers, text and times.

use fastrand::Rng;

use crate::harness::{Fixture, pick};
use crate::scripts::play;

#[test]
fn enums_fixed_strings_addresses_and_named_tuples() {
    play(include_str!("scripts/types.txt"));
}

#[test]
fn json_and_its_paths() {
    play(include_str!("scripts/json.txt"));
}

/// `$` stands for a random choice.
fn fill_in(random: &mut Rng, template: &str, choices: &[&str]) -> String {
    template.split('$').map(str::to_owned).reduce(|text, rest| text + pick(random, choices) + &rest).unwrap()
}

/// Runs each query on the table `t`, and on its rows where the engine does none of the work.
fn assert_like_a_plain_scan(
    fixture: &mut Fixture,
    random: &mut Rng,
    conditions: &[&str],
    constants: &[&str],
    keys: &[&str],
) {
    for _ in 0..80 {
        let mut condition = || {
            let (negation, template) = (pick(random, &["", "", "NOT"]), pick(random, conditions));
            format!("{negation} ({})", fill_in(random, template, constants))
        };
        let (one, other, key) = (condition(), condition(), pick(random, keys));
        let filter =
            [format!("{one} AND {other}"), format!("{one} OR {other}"), one, "1".into()][random.usize(..4)].clone();
        let direction = pick(random, &["", "DESC", "NULLS FIRST", "DESC NULLS FIRST"]);
        for sql in [
            format!("SELECT *, {key} FROM ? WHERE {filter} ORDER BY {key} {direction} LIMIT {}", random.usize(1..9)),
            format!("SELECT {key} AS k, count() FROM ? WHERE {filter} GROUP BY k ORDER BY k"),
            format!("SELECT count(), min({key}), max({key}), count({key}) FROM ? WHERE {filter}"),
        ] {
            // Nothing can be moved below a LIMIT.
            let plain = fixture.run(&sql.replace('?', "(SELECT * FROM t LIMIT 100000)"));
            assert_eq!(fixture.run(&sql.replace('?', "t")), plain, "{sql}");
        }
    }
}

#[test]
fn indexes_on_paths_change_no_answer() {
    let numbers = ["0", "1", "7", "7.0", "7.5", "300", "1e30", "18446744073709551615", "9007199254740993"];
    let strings = [r#""""#, r#""7""#, r#""disk full""#, r#""Disk""#, r#""é""#];
    let others = ["-1", "-7.5", "-0.5", "true", "[7]", r#"{"w":7}"#, "\"\u{10FFFF})!!\\\\\"7\"", "null"];
    let conditions = [
        "doc.v = $",
        "doc.v != $",
        "doc.v > $",
        "doc.v <= $",
        "$ > doc.v",
        "doc.v IN (7, 0.0, 300)",
        "doc.v NOT IN ('7', '')",
        "doc.v IN ('disk full', '7', 300)",
        "doc.v IS NULL",
        "doc.v LIKE '%isk%'",
        "empty(doc.v)",
        "hasToken(doc.v::String, '7')",
        "hasToken(lower(doc.v::String), 'disk')",
        "doc.v::String = toString($)",
        "toString(doc.v) < toString($)",
        "doc.v.:String != toString($)",
        "doc.v.:Int64 >= toFloat64($)",
        "doc.v.:Float64 != toFloat64($)",
        "doc.v::UInt8 > toFloat64($)",
        "doc.v::Nullable(Int64) <= toFloat64($)",
        "toFloat32(doc.v) = toFloat64($)",
        "doc.n < toFloat64($)",
        "doc.s = toString($)",
        "doc.m IS NULL OR doc.m = 'a'",
        "doc.e = 'b'",
        "doc.t > 3",
    ];
    let keys =
        "doc.v|doc.v::UInt64|doc.v::Int8|doc.v::Nullable(Float64)|doc.v::String|doc.n|doc.s|doc.m|doc.e|doc.t|doc.none";
    for seed in 0..2 {
        let random = &mut Rng::with_seed(seed);
        let mut fixture = Fixture::with(&["CREATE TABLE t (id UInt32, doc JSON(n Int16, s LowCardinality(String),
            m Nullable(String), e Enum('a' = 2, 'b' = 5), t DateTime)) ORDER BY id SETTINGS index_granularity = 4"]);
        for (batch, then) in
            ["SYSTEM FLUSH TABLE t", "OPTIMIZE TABLE t", "SYSTEM FLUSH TABLE t", "SELECT 1"].iter().enumerate()
        {
            let (mut rows, all) = (Vec::new(), [&numbers[..], &strings, &others].concat());
            // Stretches of one kind make granules that an index can rule out. Only a long batch gives its paths pages.
            for _ in 0..if batch == 0 { 30 } else { 3 } {
                let values = random.choice([&numbers[..], &numbers[..6], &strings, &all, &["null"]]).unwrap();
                for _ in 0..random.usize(1..12) {
                    let typed = fill_in(random, r#""n":$,"s":$,"t":$"#, &["0", "7", "300", "null"]);
                    let named = fill_in(random, r#""m":$,"e":$"#, &[r#""a""#, r#""b""#, "null"]);
                    rows.push(format!(
                        r#"({}, '{{"v":{},{typed},{named}}}')"#,
                        1000 * batch + rows.len(),
                        pick(random, values)
                    ));
                }
            }
            fixture.run(&format!("INSERT INTO t VALUES {}", rows.join(",")));
            fixture.run(then);
        }
        let constants = ["0", "7", "7.5", "-1", "'7'", "9007199254740992.0", "18446744073709551615", "1e30"];
        assert_like_a_plain_scan(&mut fixture, random, &conditions, &constants, &Vec::from_iter(keys.split('|')));
    }
}

#[test]
fn indexes_on_enums_fixed_strings_and_addresses_change_no_answer() {
    let random = &mut Rng::with_seed(1);
    let mut fixture =
        Fixture::with(&["CREATE TABLE t (id UInt32, e Enum('1' = 3, '2' = -1, '10' = 2), f Nullable(FixedString(2)),
        a IPv4, b IPv6, s String) ORDER BY id SETTINGS index_granularity = 2"]);
    let constants = ["'1'", "'2'", "'10'"];
    for (batch, then) in ["SYSTEM FLUSH TABLE t", "SELECT 1"].iter().enumerate() {
        let row = |id| {
            format!(
                "({}, {})",
                100 * batch + id,
                fill_in(random, "$, nullIf($, $), '1.0.0.' || $, '::' || $, $", &constants)
            )
        };
        fixture.run(&format!("INSERT INTO t VALUES {}", Vec::from_iter((0..40).map(row)).join(",")));
        fixture.run(then);
    }
    let conditions = [
        "e < $",
        "e IN ($, 'other')",
        "e >= toInt8($)",
        "e = toFixedString($, 3)",
        "f <= $",
        "f > $ || '!!'",
        "f IN ($, $)",
        "s >= toFixedString($, 2)",
        "s = CAST($ AS Enum('1', '2', '10'))",
        "a > '1.0.0.' || $",
        "a <= toIPv6('1.0.0.' || $)",
        "b IN ('::' || $, '::3')",
        "b < toIPv4('1.0.0.' || $)",
    ];
    assert_like_a_plain_scan(&mut fixture, random, &conditions, &constants, &["e", "f", "a", "b"]);
}

#[test]
fn a_search_reaches_the_new_types() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (id UInt8, kind Enum('Warn' = 1, 'Error' = 2), cc FixedString(3), ip IPv4, doc JSON(n UInt8), message String)
         ORDER BY id",
        r#"INSERT INTO t VALUES (1, 'Warn', 'de', '10.0.0.9', '{"a":{"b":"Disk"},"ms":5,"n":1}', ''),
            (2, 'Error', 'usa', '10.0.0.10', '{"ms":500}', ''), (3, 'Error', '', '9.0.0.1', '{"ms":"slow"}', '')"#,
    ]);
    for (search, ids) in [
        ("kind:error", "[2,3]"),
        ("kind:other", "[]"),
        ("kind:>warn", "[2,3]"),
        ("cc:DE", "[1]"),
        ("ip:10.0.0.9", "[1]"),
        ("ip:[10.0.0.0 TO 10.0.0.255]", "[1,2]"),
        ("ip:10.*", "[1,2]"),
        ("doc.a.b:disk", "[1]"),
        ("doc.ms:5", "[1]"),
        ("-doc.ms:5", "[2,3]"),
        ("doc.ms:>100", "[2]"),
        ("-doc.ms:>100", "[1,3]"),
        ("doc.a.b:*", "[1]"),
        ("doc.n:1", "[1]"),
        ("*:slow", "[3]"),
    ] {
        assert_eq!(fixture.run(&format!("SELECT groupArray(id) FROM t WHERE search('{search}')")), [ids], "{search}");
    }
}

#[test]
fn paths_prune_granules() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (id UInt32, doc JSON(n UInt32, at DateTime64(3), name String)) ORDER BY id SETTINGS index_granularity = 10",
        r#"INSERT INTO t SELECT number, if(number % 3 = 0, '{}', concat('{"a":{"b":"', if(number = 500, 'x', 'y'), '"},"ms":', toString(number),
            ',"n":', toString(number), ',"at":', toString(number), ',"name":"n', toString(number), '","msg":"',
            if(number = 700, 'disk full', 'all well'), '"}')) FROM numbers(1000)"#,
        "SYSTEM FLUSH TABLE t",
    ]);
    for (rest, expected) in [
        ("WHERE doc.a.b = 'x'", "500"),
        ("WHERE doc.a.b::String IN ('x', 'z')", "500"),
        ("WHERE doc.ms > 997", "998"),
        ("WHERE doc.ms < 2", "1"),
        ("WHERE doc.ms = 5", "5"),
        ("WHERE doc.ms.:Int64 > 997.5", "998"),
        ("WHERE doc.ms::UInt64 > 997", "998"),
        ("WHERE doc.n > 997", "998"),
        ("WHERE doc.name = 'n5'", "5"),
        ("WHERE hasToken(doc.msg::String, 'disk')", "700"),
        ("ORDER BY doc.ms::UInt64 DESC LIMIT 1", "998"),
        ("ORDER BY doc.ms LIMIT 1", "1"),
        ("ORDER BY doc.n DESC LIMIT 1", "998"),
        ("ORDER BY doc.at DESC LIMIT 1", "998"),
    ] {
        let sql = format!("SELECT id FROM t {rest}");
        assert_eq!(fixture.run(&sql), [expected], "{sql}");
        let read: u32 = fixture.logged(&sql, "read_rows").parse().unwrap();
        assert!((1..=30).contains(&read), "{sql} read {read} rows");
    }
}
