//! Indexes that see into maps and arrays, and through `lower`.

use crate::harness::{Fixture, pick};

const INDEXES: &str = "INDEX k mapKeys(m) TYPE bloom_filter(0.001), INDEX v mapValues(m) TYPE bloom_filter(0.001),
    INDEX t tags TYPE bloom_filter(0.001), INDEX b lower(body) TYPE tokenbf_v1(32768, 3, 0)";

fn table() -> Fixture {
    Fixture::with(&[&format!(
        "CREATE TABLE t (n UInt32, m Map(LowCardinality(String), String), tags Array(String), body Nullable(String), {INDEXES})
         ORDER BY n SETTINGS index_granularity = 4"
    )])
}

#[test]
fn conditions_give_what_their_functions_do_on_each_row() {
    let words = ["''", "'a'", "'A'", "'b'", "'ab'", "'k'", "'\u{212a}'", "'é'", "'É'", "'Ab1f'", "'ab1f'"];
    let conditions = [
        "m[$] = $",
        "m[$] != $",
        "$ < m[$]",
        "m[$] IN ($, $)",
        "m[$] NOT IN ($, NULL)",
        "m[$] = NULL",
        "m[$] IS NULL",
        "m[$] IS NOT NULL",
        "notEmpty(m[$])",
        "empty(m[$])",
        "m[$] LIKE '%b%'",
        "m[$] NOT ILIKE $",
        "match(m[$], '^a|k')",
        "toString(m[$]) = $",
        "mapContains(m, $)",
        "has(m, $)",
        "has(mapKeys(m), $)",
        "has(mapValues(m), $)",
        "hasAll(mapKeys(m), [$, $])",
        "has(tags, $)",
        "has(tags, NULL)",
        "hasAny(tags, [$, $])",
        "hasAll(tags, [$, $])",
        "hasAll(tags, [])",
        "hasAny(tags, [$, NULL])",
        "hasToken(lower(body), $)",
        "hasAllTokens(lower(body), [$, $])",
        "hasAnyTokens(lower(body), $)",
        "hasTokenCaseInsensitive(lower(body), $)",
        "lower(body) LIKE concat('%', $, '%')",
        "lower(body) NOT LIKE concat($, '%')",
        "startsWith(lower(body), $)",
        "lower(m[$]) LIKE $",
        "lower(body) ILIKE $",
        "lower(body) = $",
        "multiSearchAny(lower(body), [$, $])",
    ];
    let mut random = fastrand::Rng::with_seed(7);
    let fill = |random: &mut fastrand::Rng, template: &str| {
        template.split('$').map(str::to_owned).reduce(|text, rest| text + pick(random, &words) + &rest).unwrap()
    };
    let mut fixture = table();
    for n in 0..8 {
        let rows = (0..20).map(|row| {
            let m = pick(&mut random, &["map()", "map($, $)", "map($, $, $, $)"]);
            let tags = pick(&mut random, &["[]", "[$]", "[$, $]"]);
            let body = pick(&mut random, &["NULL", "$", "concat($, ' ', $)"]);
            fill(&mut random, &format!("({}, {m}, {tags}, {body})", n * 20 + row))
        });
        let rows: Vec<_> = rows.collect();
        fixture.run(&format!("INSERT INTO t VALUES {}", rows.join(", ")));
        if n % 3 == 2 {
            fixture.run("SYSTEM FLUSH TABLE t");
        }
    }
    for template in conditions.iter().cycle().take(conditions.len() * 12) {
        let condition = format!("{} ({})", pick(&mut random, &["", "", "NOT"]), fill(&mut random, template));
        assert_eq!(
            fixture.run(&format!("SELECT n FROM t WHERE {condition} ORDER BY n")),
            fixture.run(&format!("SELECT n FROM t WHERE materialize({condition}) ORDER BY n")),
            "{condition}"
        );
    }
}

#[test]
fn each_of_them_reads_only_the_granule_that_matches() {
    let mut fixture = table();
    // Every granule has the key `user` and the value `7`, and only one has them as a pair.
    fixture.run(
        "INSERT INTO t SELECT number, if(number = 345, map('user', '7', 'rare', 'x'), map('user', '1', 'tries', '7')),
             [toString(number)], if(number = 345, 'Disk FULL', 'fine') FROM numbers(1000)",
    );
    fixture.run("SYSTEM FLUSH TABLE t");
    for condition in [
        "m['user'] = '7'",
        "m['user'] IN ('7', '8')",
        "m['rare'] != ''",
        "m['rare'] LIKE '%x%'",
        "mapContains(m, 'rare')",
        "has(mapValues(m), 'x')",
        "has(tags, '345')",
        "hasToken(lower(body), 'full')",
        "lower(body) LIKE '%disk full%'",
        "body LIKE '%FULL%'",
    ] {
        let sql = format!("SELECT n FROM t WHERE {condition}");
        assert_eq!(fixture.run(&sql), ["345"], "{condition}");
        let read: u32 = fixture.logged(&sql, "granules_read").parse().unwrap();
        assert!(read <= 3, "{condition} read {read} of 250 granules");
    }
}
