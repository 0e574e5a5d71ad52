//! Aggregates give the same within the scan and outside it, and those that estimate do so alike under every setting.

use fastrand::Rng;

use crate::harness::{Fixture, pick};

/// A limit keeps the grouping out of the scan.
const OUTSIDE: &str = "(SELECT * FROM t LIMIT 1000000000)";

/// Two parts and some rows in memory, with pages of every form.
fn table(rows: usize, granule_rows: usize) -> Fixture {
    let mut fixture = Fixture::with(&[&format!(
        "CREATE TABLE t (n UInt32, ts DateTime64(3, 'UTC'), level LowCardinality(String), pod Nullable(String), id String, \
         message Nullable(String), status UInt16, took Nullable(Float64), rare Nullable(Int64)) \
         ORDER BY (level, n) SETTINGS index_granularity = {granule_rows}"
    )]);
    for (first, count) in [(0, rows / 2), (rows / 2, rows / 2), (rows, 50)] {
        fixture.run(&format!(
            "INSERT INTO t SELECT number AS n, toDateTime64(1772000000 + intDiv(n, 3) * 601, 3, 'UTC'), \
             ['info', 'info', 'warn', ''][cityHash64(n, 1) % 4 + 1], if(n % 11 = 0, NULL, concat('pod-', toString(cityHash64(n, 2) % 9))), \
             lower(hex(cityHash64(intDiv(n, 4)))), \
             if(n % 7 = 0, NULL, concat(['took ', 'sent ', 'lost '][n % 3 + 1], toString(cityHash64(n, 3) % 500), ' bytes')), \
             [200, 200, 404, 503][cityHash64(n, 4) % 4 + 1], \
             multiIf(n % 13 = 0, NULL, n % 17 = 0, nan, n % 19 = 0, -0., cityHash64(n, 5) % 400 / 4), \
             if(n % 41 = 0, toInt64(n % 5), NULL) FROM numbers({first}, {count})"
        ));
        if first < rows {
            fixture.run("SYSTEM FLUSH TABLE t");
        }
    }
    fixture
}

#[test]
fn each_aggregate_is_the_same_within_the_scan_and_outside_it() {
    let (random, mut fixture) = (&mut Rng::with_seed(1), table(3000, 256));
    let values =
        ["level", "pod", "id", "message", "status", "took", "rare", "ts", "upper(level)", "length(pod)", "n % 5"];
    let words = ["status", "took", "rare", "ts", "n % 5", "length(pod)"];
    for _ in 0..400 {
        let aggregate = |random: &mut Rng| {
            let (value, word) = (pick(random, &values), pick(random, &words));
            let (name, parameters, arguments) = match random.u8(..17) {
                0 | 1 => ("uniqExact", "", value.to_owned()),
                2 => ("uniq", "", value.to_owned()),
                3 => ("quantilesExact", "(0, 0.3, 1)", word.to_owned()),
                4 => ("quantile", "(0.9)", word.to_owned()),
                5 => ("topK", "(3)", value.to_owned()),
                6 | 7 => (pick(random, &["argMin", "argMax"]), "", format!("{value}, {word}")),
                8 => (pick(random, &["any", "anyLast"]), "", value.to_owned()),
                9 => ("count", "", value.to_owned()),
                10 => (pick(random, &["min", "max"]), "", word.to_owned()),
                11 => ("groupUniqArray", pick(random, &["", "(3)"]), value.to_owned()),
                12 => ("quantilesExactWeighted", "(0, 0.3, 1)", format!("{word}, status")),
                13 => (pick(random, &["quantileTiming", "quantileTDigest"]), "(0.7)", "took".to_owned()),
                14 => (pick(random, &["varSamp", "stddevPop"]), "", pick(random, &["status", "rare"]).to_owned()),
                15 => ("anyOrNull", "", value.to_owned()),
                _ => return "count()".to_owned(),
            };
            match pick(random, &["", "", "", "status = 503", "pod = 'pod-3'", "n < 0"]) {
                "" => format!("{name}{parameters}({arguments})"),
                condition => format!("{name}If{parameters}({arguments}, {condition})"),
            }
        };
        let keys = ["level", "pod", "status", "rare", "message", "toDate(ts)", "toStartOfHour(ts)", "lower(pod)"];
        let keys: Vec<_> = (0..random.u8(..3)).map(|_| pick(random, &keys).to_owned()).collect();
        let columns = [keys.clone(), (0..random.u8(1..4)).map(|_| aggregate(random)).collect()].concat().join(", ");
        let condition = pick(random, &["1", "1", "status != 200", "rare IS NOT NULL", "n > 100000"]);
        let grouping = if keys.is_empty() { String::new() } else { format!("GROUP BY {}", keys.join(", ")) };
        let sql = |from: &str| format!("SELECT {columns} FROM {from} WHERE {condition} {grouping}");
        let [mut within, mut outside] = ["t", OUTSIDE].map(|from| fixture.run(&sql(from)));
        within.sort();
        outside.sort();
        assert_eq!(within, outside, "{}", sql("t"));
    }
}

#[test]
fn suffixes_formulas_and_weights_give_clickhouses_answers() {
    crate::scripts::play(include_str!("scripts/aggregate_forms.txt"));
}

#[test]
fn an_array_counts_as_its_elements_would_in_rows_of_their_own() {
    let mut fixture = table(3000, 256);
    let arrays = "SELECT status, rare, arraySlice([took, n % 7, toFloat64(rare)], 1, n % 4) AS items FROM t";
    for function in ["count", "min", "max", "uniq", "uniqExact", "groupUniqArray", "medianExact", "medianTiming"] {
        for key in ["status", "rare"] {
            let of_arrays =
                format!("{function}Array(items) FROM ({arrays}) GROUP BY {key} HAVING max(length(items)) > 0");
            let of_rows = format!("{function}(arrayJoin(items)) FROM ({arrays}) GROUP BY {key}");
            let [got, expected] =
                [of_arrays, of_rows].map(|rest| fixture.run(&format!("SELECT {key}, {rest} ORDER BY 1")));
            assert_eq!(got, expected, "{function} by {key}");
        }
    }
}

#[test]
fn a_digest_of_many_values_is_close_and_the_same_under_every_setting() {
    let mut fixture = table(40_000, 512);
    let sql = |from: &str| format!("SELECT quantileTDigestWeighted(0.9)(n / 7, toUInt8(3)) FROM {from}");
    let found = fixture.run(&sql("t"));
    for other in [OUTSIDE, "t SETTINGS max_threads = 1"] {
        assert_eq!(fixture.run(&sql(other)), found, "{other}");
    }
    assert!((found[0].parse::<f64>().unwrap() / (0.9 * 40_050.0 / 7.0) - 1.0).abs() < 0.0003, "{found:?}");
}

#[test]
fn sets_and_maps_spill_without_changing_an_answer() {
    let mut fixture = Fixture::with(&[]);
    let columns = "groupUniqArray(2)(n), medianTiming(n % 9), sumMap(map(n % 3, n)), maxArray(range(n % 3))";
    let sql = format!(
        "SELECT count(), sum(cityHash64(row)) FROM (SELECT tuple(n % 12000 AS key, {columns}) AS row \
         FROM (SELECT number AS n FROM numbers(36000)) GROUP BY key)"
    );
    assert_eq!(
        fixture.run(&format!("{sql} SETTINGS max_memory_usage = '4Mi', max_block_size = 1000")),
        fixture.run(&sql)
    );
}

#[test]
fn many_groups_and_little_memory_change_no_answer() {
    let mut fixture = table(150_000, 512);
    for columns in [
        "uniqExact(id), uniqExact(n)",
        "argMax(message, took), anyLast(id)",
        "sum(rare), max(took)",
        "medianExact(took)",
    ] {
        for key in ["status", "id"] {
            let sql = |from: &str, settings: &str| {
                format!(
                    "SELECT count(), sum(cityHash64(toString(row))) \
                     FROM (SELECT tuple({key}, {columns}) AS row FROM {from} GROUP BY {key}) {settings}"
                )
            };
            let expected = fixture.run(&sql(OUTSIDE, ""));
            for settings in ["", "SETTINGS max_memory_usage = '4Mi'"] {
                assert_eq!(fixture.run(&sql("t", settings)), expected, "{}", sql("t", settings));
            }
        }
    }
}

#[test]
fn estimates_are_close_and_the_same_under_every_setting() {
    let mut fixture = table(150_000, 512);
    let estimates = "uniq(n), uniq(id), quantile(0.99)(n / 7), median(status), topK(2)(if(n % 9 < 2, n % 9, n))";
    let found = fixture.run(&format!("SELECT {estimates} FROM t")).concat();
    for other in [OUTSIDE, "t SETTINGS max_threads = 1", "t SETTINGS use_skip_indexes = 0"] {
        assert_eq!(fixture.run(&format!("SELECT {estimates} FROM {other}")).concat(), found, "{other}");
    }
    let [many, few, high, status, frequent] = found.split('\t').collect::<Vec<_>>()[..] else { panic!("{found}") };
    let error = |estimate: &str, truth: f64| (estimate.parse::<f64>().unwrap() / truth - 1.0).abs();
    assert!(error(many, 150_050.0) < 0.015 && error(high, 0.99 * 150_049.0 / 7.0) < 0.0006, "{found}");
    assert_eq!(few, "37513");
    assert!(["200", "404"].contains(&status) && ["[0,1]", "[1,0]"].contains(&frequent), "{found}");
}

#[test]
fn a_spill_changes_no_frequent_value() {
    // Each group has too many values for the sketch. Its 8 and 9 come twice, first and last.
    let value = "if(number < 8 OR number >= 479992, 8 + intDiv(number, 4) % 2, 10 + intDiv(number, 4))";
    let mut fixture = Fixture::with(&[]);
    for settings in ["", "SETTINGS max_memory_usage = '24Mi'"] {
        let sql = format!("SELECT topK(3)({value}) FROM numbers(480000) GROUP BY number % 4 {settings}");
        assert_eq!(fixture.run(&sql), ["[8,9,12]"; 4], "{sql}");
    }
}

#[test]
fn estimates_keep_to_bounded_memory_and_hold_in_the_corners() {
    let mut fixture = Fixture::with(&["SET max_memory_usage = '16Mi'"]);
    for (sql, expected) in [
        ("SELECT uniq(number), median(number % 8192) FROM numbers(65536) WHERE number < 8192", "8192\t4095.5"),
        ("SELECT uniq(number) FROM numbers(65536)", "65536"),
        ("SELECT round(uniq(number), -5), round(median(number), -4) FROM numbers(3000000)", "3000000\t1500000"),
        (
            "SELECT quantiles(0, 0.5, 1)(multiIf(number < 9, -inf, number > 19990, inf, 7)) FROM numbers(20000)",
            "[-inf,7,inf]",
        ),
        ("SELECT median(1772000000 + number) FROM numbers(20001)", "1772010000"),
        ("SELECT median(if(number < 0, 1, nan)) FROM numbers(20000)", "nan"),
        ("SELECT groupUniqArray(3)(600000 - number) FROM numbers(600000)", "[1,2,3]"),
        ("SELECT round(medianTDigest(number), -4), medianTiming(number % 2001) FROM numbers(600300)", "300000\t1000"),
        // No value recurs, so the sketch has just forgotten them all.
        ("SELECT length(topK(3)(number)) FROM numbers(98305)", "3"),
        ("SELECT max(n) FROM (SELECT uniq(number) OVER (ROWS 2 PRECEDING) AS n FROM numbers(9))", "3"),
    ] {
        assert_eq!(fixture.run(sql), [expected], "{sql}");
    }
}

#[test]
fn times_whose_dates_wrap_around_to_one_are_grouped_apart_from_those_between() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (ts DateTime64(0, 'UTC')) ORDER BY ts",
        "INSERT INTO t SELECT toDateTime64(arrayJoin([10, 20000, 65546]) * 86400, 0, 'UTC')",
        "SYSTEM FLUSH TABLE t",
    ]);
    let [within, outside] = ["t", OUTSIDE]
        .map(|from| fixture.run(&format!("SELECT toDate(ts) AS day, count() FROM {from} GROUP BY day ORDER BY day")));
    assert!(within == outside && within.len() > 1, "{within:?} {outside:?}");
}
