//! Counts of several words, which the templates can often settle, are those of a plain scan.

use fastrand::Rng;

use crate::harness::{Fixture, pick};

const WORDS: &[&str] = &["connection", "refused", "timeout", "disk", "full", "Reset", "beef", "7", "absent"];

fn logs() -> Fixture {
    let mut fixture = Fixture::with(&["CREATE TABLE t (n UInt32, s Nullable(String),
        INDEX words s TYPE text(tokenizer = 'splitByNonAlpha')) ORDER BY n SETTINGS index_granularity = 32"]);
    let templated = "concat(['connection refused ', 'timeout after ', 'disk full ', 'disk ok ', 'connection Reset ', 'full of beef ']
        [1 + intHash64(number) % 6], toString(number % 100))";
    // These hardly repeat, so their run is stored as plain text, though it shares the others' lexicon.
    let plain = "concat('refused timeout ', replaceRegexpAll(base64Encode(toString(intHash64(number))), '[0-9]|(...)', '\\\\1 '))";
    fixture.run(&format!(
        "INSERT INTO t SELECT number, multiIf(number % 50 = 0, NULL, number < 4096, {templated}, {plain}) FROM numbers(6144)"
    ));
    fixture.run("SYSTEM FLUSH TABLE t");
    fixture
}

#[test]
fn they_are_those_of_a_plain_scan() {
    let (mut fixture, random) = (logs(), &mut Rng::with_seed(1));
    for _ in 0..40 {
        let tests = Vec::from_iter((0..random.usize(2..5)).map(|_| {
            let function = pick(random, &["hasToken", "hasToken", "hasTokenCaseInsensitive", "NOT hasToken"]);
            format!("{function}(s, '{}')", pick(random, WORDS))
        }));
        let condition = tests.join(pick(random, &[" AND ", " OR "]));
        let sql = format!("SELECT intDiv(n, 1024) AS k, count() FROM t WHERE {condition} GROUP BY k ORDER BY k");
        assert_eq!(fixture.run(&sql), fixture.run(&format!("{sql} SETTINGS use_skip_indexes = 0")), "{condition}");
        let sql = format!("SELECT count() FROM t WHERE {condition}");
        assert_eq!(fixture.run(&sql), fixture.run(&format!("{sql} SETTINGS use_skip_indexes = 0")), "{condition}");
    }
}

#[test]
fn words_that_exclude_or_imply_each_other_are_counted_without_reading() {
    let mut fixture = logs();
    for test in ["hasAnyTokens(s, 'refused timeout connection')", "hasAllTokens(s, 'connection refused')"] {
        let sql = format!("SELECT count() FROM t WHERE n < 4096 AND {test}");
        assert_ne!(fixture.run(&sql), ["0"]);
        assert_eq!(fixture.logged(&sql, "granules_read"), "0", "{test}");
    }
}

#[test]
fn a_word_that_is_also_the_start_of_a_numbered_one_is_counted_from_the_index() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (n UInt64, s String, INDEX w s TYPE text(tokenizer = 'splitByNonAlpha')) ORDER BY n",
        "INSERT INTO t SELECT number, concat(['ssh ', 'ssh', 'from ssh, to ssh'][1 + number % 3], toString(number)) FROM numbers(3000)",
        "OPTIMIZE TABLE t FINAL",
    ]);
    let sql = "SELECT count() FROM t WHERE hasWords(s, 'ssh')";
    assert_eq!((fixture.run(sql).concat(), fixture.logged(sql, "granules_read")), ("2000".into(), "0".into()));
}
