//! The functions that ClickHouse lacks: `search`, `logTemplate`, `logShape` and `hasShape`.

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

/// One row of each stored template stands for the others, unless the indexes are off.
#[test]
fn shapes_by_template_are_those_of_every_row() {
    let random = &mut fastrand::Rng::with_seed(1);
    let message = |random: &mut fastrand::Rng| {
        let (number, name) = (random.u32(..100_000), ["ann", "bob", "x7k2p", "ffffffffff"][random.usize(..4)]);
        let clause = ["登录失败", "登录成功"][random.usize(..2)];
        match random.usize(..10) {
            0 => "NULL".to_owned(),
            1 => "''".to_owned(),
            2 => format!("'用户{number}{clause}'"),
            3 => format!(
                "'error for {name} {} ssh2'",
                if number % 3 == 0 { "a1b2x".to_owned() } else { format!("订单{number}{clause}") }
            ),
            4 => format!("'id {:08x}-beef-4abc-8abc-{:012x} is gone'", random.u32(..), random.u64(..1 << 48)),
            5 => format!("'key {} ends'", String::from_iter((0..24).map(|_| random.alphanumeric()))),
            6 => format!("'boom {number}\\n\\tat a.B.c(B.java:{})'", random.u8(..)),
            7 => "'the same line 7, again and again'".to_owned(),
            _ => format!("'user {name} left after {number} ms by /var/{name}/log over ssh2'"),
        }
    };
    for ty in ["String", "Nullable(String)"] {
        let mut fixture = Fixture::with(&[&format!(
            "CREATE TABLE t (n UInt32, message {ty}) ORDER BY n SETTINGS index_granularity = 256"
        )]);
        for batch in 0..3 {
            let rows: Vec<_> = (0..3000).map(|row| format!("({}, {})", 3000 * batch + row, message(random))).collect();
            fixture.run(&format!("INSERT INTO t VALUES {}", rows.join(", ")));
            if batch < 2 {
                fixture.run("OPTIMIZE TABLE t FINAL");
            }
        }
        let mut queries = vec![
            "SELECT logShape(message), count(), sum(n) FROM t GROUP BY 1 ORDER BY 1".to_owned(),
            "SELECT logShape(message), n % 2, count() FROM t WHERE n % 7 = 0 GROUP BY ALL ORDER BY ALL".to_owned(),
        ];
        for pattern in ["用户<*>登录失败", "user <_> left after <*> ms by <*> over <*>", "id <*> is gone", "boom <*>"]
        {
            for sign in ["", "-"] {
                queries.push(format!("SELECT count(), sum(n) FROM t WHERE search('{sign}_shape:\"{pattern}\"')"));
            }
        }
        for sql in queries {
            let answer = fixture.run(&sql);
            assert_eq!(answer, fixture.run(&format!("{sql} SETTINGS use_skip_indexes = 0")), "{sql}");
            assert!(!answer[0].starts_with("0\t"), "{sql}");
        }
        assert_eq!(fixture.run("SELECT logShape('took 5 ms'), hasShape('user ann', 'user <_>')"), ["took <*> ms\t1"]);
    }
}
