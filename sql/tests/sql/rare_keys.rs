//! What reads a run's rare keys all at once gives what a plain scan does.

use fastrand::Rng;
use grainlog_types::{ColumnType, Field};

use crate::harness::{Fixture, pick};

const OUTSIDE: &str = "(SELECT n, m, early, word, whole, fraction, flag, common, never, _extra FROM t LIMIT 1000000)";

/// All keys but `early` come too late for `*` to show. `word` is rare in some runs, common in some, and absent from others.
fn table() -> Fixture {
    let fixture =
        Fixture::with(&["CREATE TABLE t (n UInt64, m Map(String, String)) ORDER BY n SETTINGS index_granularity = 32"]);
    let text = |name: &str| (name.to_owned(), ColumnType::String);
    let fillers = (0..1000).map(|number| text(&format!("k{number}")));
    let numbers = [("whole", ColumnType::Int64), ("fraction", ColumnType::Float64), ("flag", ColumnType::Bool)];
    let keys = [text("early")].into_iter().chain(fillers).chain(["word", "common", "never"].map(text));
    let keys = keys.chain(numbers.map(|(name, ty)| (name.to_owned(), ty)));
    let keys = Vec::from_iter(keys.map(|(name, ty)| Field::new(name, ty.nullable())));
    fixture.database.engine().table("default", "t").unwrap().add_keys(&keys).unwrap();
    fixture
}

fn insert(fixture: &mut Fixture, which: &str) {
    fixture.run(&format!(
        "INSERT INTO t (n, m, early, word, whole, fraction, flag, common, _extra)
         SELECT number AS n, if(n % 37 = 0, map('a', ['', 'x', 'y'][1 + n % 3]), map()), if(n % 41 = 0, 'oak', NULL),
             if(n % if(n < 2048, 3, 29) = 0 AND n < 5000, ['red oak', 'elm', '', 'tall oak'][1 + n % 4], NULL),
             if(n % 31 = 0, n % 500 - 100, NULL), if(n % 43 = 0, if(n % 5 = 0, nan, n / 4), NULL),
             if(n % 47 = 0, n % 2 = 0, NULL), if(n % 2 = 0, concat('id', toString(n % 90)), NULL),
             if(n % 53 = 0, map('stored', 'ash'), map())
         FROM numbers(7000) WHERE {which}"
    ));
}

/// With rows in memory, in a part, in both, and merged.
fn in_each_state(mut check: impl FnMut(&mut Fixture)) {
    let mut fixture = table();
    for step in ["number % 3 = 0", "SYSTEM FLUSH TABLE t", "number % 3 > 0", "OPTIMIZE TABLE t FINAL"] {
        if step.starts_with("number") {
            insert(&mut fixture, step);
        } else {
            fixture.run(step);
        }
        check(&mut fixture);
    }
}

#[test]
fn totals_and_lists_of_rare_keys_are_those_of_a_plain_scan() {
    let totals = [
        "count()",
        "count(word), count(never), count(common), count(flag)",
        "sum(whole), avg(whole), min(whole), max(fraction), min(fraction)",
        "uniqExact(word), quantileExact(0.5)(whole), max(length(never))",
        "groupArray(word), groupArray(fraction), groupArray(flag), groupArray(never)",
        "groupArray(substring(word, 1, 3)), groupArray(nullIf(m['a'], '')), countIf(m['a'] != '')",
        "sum(ifNull(whole, 1)), countIf(word IS NULL), count(m['a']), countIf(m['none'] = '')",
        "any(whole), groupArray(common)",
    ];
    let conditions = ["1", "n >= 2048", "n BETWEEN 100 AND 4500", "n % 2 = 0", "word = 'elm'", "whole > 0", "n = 1"];
    let random = &mut Rng::with_seed(1);
    in_each_state(|fixture| {
        for _ in 0..40 {
            let (list, condition) =
                ([pick(random, &totals), pick(random, &totals)].join(", "), pick(random, &conditions));
            let groups = pick(random, &["", "", "GROUP BY n % 3 ORDER BY n % 3"]);
            let sql = |from| format!("SELECT {list} FROM {from} WHERE {condition} {groups}");
            assert_eq!(fixture.run(&sql("t")), fixture.run(&sql(OUTSIDE)), "{}", sql("t"));
        }
    });
}

#[test]
fn a_count_of_a_rare_key_reads_no_granule() {
    let mut fixture = table();
    insert(&mut fixture, "1");
    fixture.run("OPTIMIZE TABLE t FINAL");
    let sql = "SELECT count(whole), sum(whole) FROM t";
    assert_eq!((fixture.run(sql).concat(), fixture.logged(sql, "read_rows")), ("226\t34075".into(), "0".into()));
}

#[test]
fn a_search_of_every_key_is_that_of_a_plain_scan() {
    let words = ["oak", "red oak", "ash", "id7*", "148", "-7", "1075", "nan", "true", "2.25", "word", "absent"];
    let mut conditions = Vec::from_iter(words.map(|words| format!("hasWords(mapValues(_extra), '{words}')")));
    conditions.extend(["^$", "^[0-9]{2}$"].map(|regex| format!("matchAnyElement(mapValues(_extra), '{regex}')")));
    in_each_state(|fixture| {
        let mut found = 0;
        for (condition, sign) in conditions.iter().zip(["", "NOT ", "n > 3000 AND "].into_iter().cycle()) {
            for (list, end) in [("count(), sum(n)", ""), ("n", "ORDER BY n DESC LIMIT 7")] {
                let sql = |from| format!("SELECT {list} FROM {from} WHERE {sign}{condition} {end}");
                let rows = fixture.run(&sql("t"));
                assert_eq!(rows, fixture.run(&sql(OUTSIDE)), "{}", sql("t"));
                found += usize::from(rows.len() == 7);
            }
        }
        assert!(found >= 8, "{found}");
    });
}
