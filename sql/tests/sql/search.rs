//! The functions that ClickHouse lacks: `search` and `logTemplate`.

use grainlog_types::ErrorCode;

use crate::harness::Fixture;

fn logs() -> Fixture {
    Fixture::with(&[
        "CREATE TABLE t (n UInt32, status UInt16, message String, INDEX words message TYPE text(tokenizer = 'splitByNonAlpha'))
         ORDER BY n SETTINGS index_granularity = 10",
        "INSERT INTO t SELECT number, if(number % 2 = 1, 503, 200),
             concat(if(number IN (344, 345), 'Connection REFUSED by 10.0.0.', 'took '), toString(number)) FROM numbers(1000)",
        "OPTIMIZE TABLE t FINAL",
    ])
}

#[test]
fn a_search_is_a_condition_that_reaches_the_indexes() {
    let mut fixture = logs();
    let sql = "SELECT n, 0 AS status FROM t WHERE search('refused status:>=500')";
    assert_eq!(fixture.run(sql), ["345\t0"]);
    assert_eq!(fixture.logged(sql, "granules_read"), "1");
    assert_eq!(fixture.run("SELECT countIf(search('')), countIf(NOT search('took')) FROM t"), ["1000\t2"]);
    assert_eq!(fixture.run("SELECT count() FROM (SELECT status AS code FROM t) WHERE search('code:200')"), ["500"]);
}

#[test]
fn a_bad_search_names_its_fault() {
    let mut fixture = logs();
    let error = fixture.error("SELECT n FROM t WHERE search('(took')");
    assert!(error.code == ErrorCode::SyntaxError && error.message.contains("of the search"), "{error}");
    assert!(fixture.error("SELECT n FROM t WHERE search(message)").message.contains("constant"));
}

#[test]
fn messages_that_differ_in_numbers_and_ids_share_a_template() {
    let mut fixture = logs();
    assert_eq!(
        fixture.run("SELECT logTemplate(message) AS pattern, count() FROM t GROUP BY pattern ORDER BY pattern"),
        ["Connection REFUSED by <*>.<*>.<*>.<*>\t2", "took <*>\t998"]
    );
    assert_eq!(
        fixture.run("SELECT logTemplate('é 15ms id=9f8a7c6d5e4b3a21'), logTemplate(''), logTemplate(NULL)"),
        ["é <*> id=<*>\t\t\\N"]
    );
}
