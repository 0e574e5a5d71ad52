//! Deep queries are refused before they overflow a stack, and long flat ones work.

use grainlog_types::ErrorCode;

use crate::harness::{Fixture, query};

const TABLE: [&str; 2] = ["CREATE TABLE t (x UInt32) ORDER BY x", "INSERT INTO t VALUES (1), (2), (70000)"];

fn on_a_small_stack(test: impl FnOnce() + Send + 'static) {
    std::thread::Builder::new().stack_size(2 << 20).spawn(test).unwrap().join().unwrap();
}

fn joined(count: usize, separator: &str, item: impl Fn(usize) -> String) -> String {
    (0..count).map(item).collect::<Vec<_>>().join(separator)
}

/// `shape` holds `@` where the next level goes.
fn nest(shape: &str, core: &str, depth: usize) -> String {
    let (open, close) = shape.split_once('@').unwrap();
    format!("{}{core}{}", open.repeat(depth), close.repeat(depth))
}

/// Runs ever deeper queries, up to one that is refused. Gives the greatest depth that worked.
fn deepest(fixture: &mut Fixture, sql: impl Fn(usize) -> String) -> usize {
    let depths: Vec<_> = (1..=300).collect();
    let mut works = |depth| match fixture.send(query(&sql(depth))) {
        Ok(_) => true,
        Err(error) if matches!(error.code, ErrorCode::TooDeepAst | ErrorCode::TooBigAst) => false,
        Err(error) => panic!("{:.200}: {error}", sql(depth)),
    };
    assert!(!works(5000), "{}", sql(2));
    depths.partition_point(|depth| works(*depth))
}

#[test]
fn expressions_nest_up_to_a_limit() {
    on_a_small_stack(|| {
        let mut fixture = Fixture::with(&TABLE);
        for shape in [
            "(@)",
            "NOT @",
            "@ + 1",
            "@::UInt32",
            "abs(@)",
            "(x AND (@) OR x = 1)",
            "if(x = 1, intDiv(1, x), @)",
            "CASE WHEN x THEN @ ELSE 0 END",
            "CAST(@ AS UInt32)",
            "(x IN (1, @))",
            "[@][1]",
            "toUInt8(today() + INTERVAL (@) DAY > today())",
        ] {
            let depth = deepest(&mut fixture, |depth| format!("SELECT {0} FROM t WHERE {0}", nest(shape, "x", depth)));
            assert!(depth >= 30, "{shape}: {depth}");
        }
    });
}

#[test]
fn subqueries_nest_up_to_a_limit() {
    on_a_small_stack(|| {
        let mut fixture = Fixture::with(&TABLE);
        for shape in [
            "SELECT x FROM (@)",
            "SELECT x FROM t WHERE x IN (@)",
            "SELECT (@ LIMIT 1) AS x",
            "SELECT x FROM t UNION DISTINCT (@)",
            "SELECT DISTINCT max(avg(t.x + rand())) OVER () AS x FROM (@) t GROUP BY t.x HAVING count() ORDER BY -x LIMIT 9",
        ] {
            let depth = deepest(&mut fixture, |depth| nest(shape, "SELECT x FROM t", depth));
            assert!(depth >= 12, "{shape}: {depth}");
        }
    });
}

#[test]
fn aliases_and_ctes_cannot_multiply_without_bound() {
    on_a_small_stack(|| {
        let mut fixture = Fixture::with(&TABLE);
        let aliases = |step: &'static str| {
            move |count| {
                let steps = joined(count, ", ", |n| format!("{} AS a{}", step.replace('@', &format!("a{n}")), n + 1));
                format!("WITH x AS a0, {steps} SELECT a{count} FROM t")
            }
        };
        assert!(deepest(&mut fixture, aliases("@ + 1")) >= 50);
        assert!(deepest(&mut fixture, aliases("[@]")) >= 8);
        assert!(deepest(&mut fixture, aliases("sumIf(1, 1) OVER (ORDER BY 1) + @")) >= 30);
        assert_eq!(fixture.error(&aliases("@ + @")(60)).code, ErrorCode::TooBigAst);
        let ctes = joined(17, ", ", |n| format!("c{} AS (SELECT 1 FROM c{n} UNION ALL SELECT 1 FROM c{n})", n + 1));
        let error = fixture.error(&format!("WITH c0 AS (SELECT 1), {ctes} SELECT * FROM c17"));
        assert!(matches!(error.code, ErrorCode::TooBigAst | ErrorCode::TooDeepAst), "{error}");
    });
}

#[test]
fn joins_chain_up_to_a_limit() {
    on_a_small_stack(|| {
        let mut fixture = Fixture::with(&TABLE);
        for kind in ["INNER", "FULL"] {
            let depth = deepest(&mut fixture, |count| {
                let joins = joined(count, " ", |n| format!("{kind} JOIN t t{} ON t{n}.x = t{}.x", n + 1, n + 1));
                format!(
                    "EXPLAIN ANALYZE {}",
                    nest("SELECT max(x) AS x FROM (@) ORDER BY -x", &format!("SELECT t0.x AS x FROM t t0 {joins}"), 17)
                )
            });
            assert_eq!(depth, 32);
        }
    });
}

#[test]
fn long_flat_queries_work() {
    on_a_small_stack(|| {
        let mut fixture = Fixture::with(&TABLE);
        let mut count = |condition: String| fixture.run(&format!("SELECT count() FROM t WHERE {condition}"));
        assert_eq!(count(joined(5000, " OR ", |n| format!("x = {n}"))), ["2"]);
        assert_eq!(count(joined(5000, " AND ", |n| format!("x != {n}"))), ["1"]);
        assert_eq!(count(format!("x IN ({})", joined(100_000, ",", |n| (2 * n).to_string()))), ["2"]);
        assert_eq!(fixture.run(&joined(1000, " UNION ALL ", |n| format!("SELECT {n}"))).len(), 1000);
        fixture.run(&format!("INSERT INTO t VALUES {}", joined(100_000, ",", |n| format!("({n})"))));
        assert_eq!(fixture.run("SELECT count(), sum(x) FROM t"), ["100003\t5000020003"]);
    });
}
