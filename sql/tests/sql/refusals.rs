//! What cannot be done is an error that names the cause.

use grainlog_types::ErrorCode;

use crate::harness::Fixture;

const TABLE: &str = "CREATE TABLE t (a UInt8, s String) ENGINE = MergeTree ORDER BY a";

#[track_caller]
fn assert_errors(code: ErrorCode, cases: &[(&str, &str)]) {
    let mut fixture = Fixture::with(&[TABLE]);
    for (sql, cause) in cases {
        let error = fixture.error(sql);
        assert!(error.code == code && error.message.contains(cause), "{sql}: {error}");
    }
    assert_eq!(fixture.run("SHOW TABLES"), ["t"]);
}

#[test]
fn a_clause_that_is_not_implemented_is_named() {
    assert_errors(
        ErrorCode::NotImplemented,
        &[
            ("SELECT * FROM t ASOF JOIN t u ON t.a < u.a", "ASOF"),
            ("SELECT * FROM t ANY INNER JOIN t u USING a", "ANY"),
            ("SELECT * FROM t SAMPLE 0.1", "SAMPLE"),
            ("SELECT a FROM t GROUP BY a WITH TOTALS", "WITH TOTALS"),
            ("SELECT s FROM t ORDER BY s DESC COLLATE 'de'", "COLLATE"),
            ("SELECT 1 INTO OUTFILE 'x'", "INTO OUTFILE"),
            ("SELECT 1 SETTINGS join_use_nulls = 1", "join_use_nulls"),
            ("SELECT * FROM (SELECT 1 SETTINGS max_execution_time = 5)", "subquery"),
            ("EXPLAIN PIPELINE SELECT 1", "EXPLAIN PIPELINE"),
            ("DELETE FROM t IN PARTITION 1 WHERE 1", "IN PARTITION"),
            ("OPTIMIZE TABLE t FINAL DEDUPLICATE", "DEDUPLICATE"),
            ("INSERT INTO t FORMAT CSV 1,x", "CSV"),
            ("CREATE TABLE u (a Date) ENGINE = MergeTree ORDER BY a TTL a + 1 TO DISK 'cold'", "TTL"),
            ("CREATE TABLE u (a Date TTL a + 1) ENGINE = MergeTree ORDER BY a", "TTL"),
            ("CREATE TABLE u (s String, INDEX i s TYPE text(tokenizer = 'sparseGrams')) ORDER BY s", "tokenizer"),
        ],
    );
}

#[test]
fn a_syntax_error_points_at_its_place() {
    assert_errors(
        ErrorCode::SyntaxError,
        &[
            ("SELECT a\n  FROM t\n  WHER a = 1", "line 3, column 8, at `a = 1`"),
            ("SELECT 'é', (1 2)", "line 1, column 16, at `2)`. Expected `,` or `)`"),
            ("SELECT FROM t", "at `FROM t`. Expected an expression"),
            ("SELECT * FROM t WHERE s = ‘x’", "typographic quote"),
            ("SELECT 1 /* open", "comment is never closed"),
            ("SELECT 1; SELECT 2", "one statement"),
            ("  ", "at the end of the query. Expected a statement"),
            ("INSERT INTO t VALUES (1, 'a'), (2)", "Row 2"),
        ],
    );
}

#[test]
fn an_unknown_name_suggests_the_nearest() {
    assert_errors(ErrorCode::UnknownSetting, &[("SET use_skip_index = 0", "`use_skip_indexes`")]);
    assert_errors(ErrorCode::UnknownIdentifier, &[("SELECT A FROM t", "`a`")]);
    assert_errors(ErrorCode::UnknownTable, &[("SELECT * FROM system.querylog", "`query_log`")]);
}

#[test]
fn a_definition_that_cannot_work_makes_no_table() {
    assert_errors(
        ErrorCode::BadArguments,
        &[
            ("CREATE TABLE u (a UInt8 DEFAULT b, b UInt8 DEFAULT a) ORDER BY a", "cycle"),
            ("CREATE TABLE u (a UInt8) ORDER BY a + rand()", "rand()"),
            ("CREATE TABLE u (a DateTime) PARTITION BY a < now() ORDER BY a", "now()"),
            ("CREATE TABLE u (a UInt8 DEFAULT (SELECT 1)) ORDER BY a", "subquery"),
            ("CREATE TABLE u (a UInt8) ORDER BY a SETTINGS index_granularity = 0", "index_granularity"),
            ("CREATE TABLE u (a UInt8, INDEX i a TYPE set) ORDER BY a", "`i`"),
        ],
    );
    assert_errors(ErrorCode::DuplicateColumn, &[("CREATE TABLE u (a UInt8, a String) ORDER BY a", "`a`")]);
    assert_errors(
        ErrorCode::Readonly,
        &[("INSERT INTO system.one VALUES (1)", "system"), ("DROP DATABASE system", "system")],
    );
}

#[test]
fn no_piece_of_a_statement_panics() {
    // Words are cut at spaces. `numbers(2)` is one, since `numbers()` is valid and has no end.
    let statements = [
        "WITH 1 AS x, c AS (SELECT * FROM t) SELECT DISTINCT CASE a WHEN 1 THEN 'é' END , quantile(0.5)(a) OVER ( \
         PARTITION BY s ORDER BY a ROWS 1 PRECEDING ) , CAST( a AS Nullable( Int8 ) ) , if( a , 1 , intDiv( 1 , x ) ) , \
         {1: [ .5e1 ]} FROM c WHERE ( a , s ) IN ( ( 1 , '' ) ) AND now() - INTERVAL 1 DAY > 0 ORDER BY 1 LIMIT 1 , 2",
        "SELECT s , argMaxIf( a , s , a ) , uniq( a , s ) , count( DISTINCT a ) FROM t GROUP BY s , NULL HAVING 1 \
         UNION DISTINCT SELECT '' , plus( INTERVAL 1 DAY , today() ) > today() , multiIf( 0 , 1 , 2 ) , not( 1 ) IN [ 1 ]",
        "EXPLAIN ANALYZE SELECT * , topK( 2 )( v.s ) OVER () FROM t FULL JOIN ( SELECT 1 AS a , NULL AS n ) u USING ( a ) , numbers(2) \
         LEFT SEMI JOIN t v ON ( v.a , 1 ) = ( number , u.a ) AND n IS NULL WHERE t.a = number",
        "CREATE TABLE u ( a UInt8 DEFAULT 1 CODEC( ZSTD( 1 ) ) , INDEX i ( a , - a ) TYPE set( 2 ) ) ORDER BY tuple( a )",
        "INSERT INTO t ( a , s ) VALUES ( - 0 , 'a\\'' ) , ( DEFAULT , NULL )",
    ];
    let mut fixture = Fixture::with(&[TABLE, "INSERT INTO t VALUES (1, 'x'), (2, '')"]);
    let mut random = fastrand::Rng::with_seed(7);
    for statement in statements {
        fixture.run(statement);
        let words: Vec<_> = statement.split(' ').collect();
        let prefixes = statement.char_indices().map(|(end, _)| statement[..end].to_owned());
        let changed = (0..300).map(|_| {
            let mut changed = words.clone();
            let start = random.usize(..words.len());
            let end = words.len().min(start + random.usize(..4));
            changed.splice(start..end, random.bool().then(|| words[random.usize(..words.len())]));
            changed.join(" ")
        });
        for sql in prefixes.chain(changed) {
            let outcome = fixture.start(crate::harness::query(&sql)).and_then(|outcome| match outcome {
                grainlog_sql::Outcome::Rows(rows) => crate::harness::lines(rows).map(drop),
                _ => Ok(()),
            });
            assert!(
                outcome.as_ref().err().is_none_or(|error| error.code != ErrorCode::LogicalError),
                "{sql}: {outcome:?}"
            );
        }
    }
}
