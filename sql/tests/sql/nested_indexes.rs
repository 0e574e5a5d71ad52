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

#[test]
fn a_map_comes_back_as_it_was_written_whichever_way_its_keys_are_stored() {
    let mut fixture =
        Fixture::with(&["CREATE TABLE t (n UInt64, m Map(String, String)) ORDER BY n SETTINGS index_granularity = 32"]);
    // Keys that a pod determines, a common one, rare ones, an empty value, a repeated key, and one too long for a column.
    let rows = "(SELECT number AS n, toString(cityHash64(n) % 20) AS pod, multiIf(
        n % 97 = 0, map(),
        n % 89 = 0, map('twice', '1', repeat('long', 99), pod, 'twice', '2', '', 'no name', 'empty', ''),
        n % 2 = 0, map(concat('k', toString(n % 300)), toString(n), 'pod', pod, 'node', concat('n', pod), 'ip', hex(pod)),
        map('pod', pod, 'ip', hex(pod), 'node', concat('n', pod), 'took', toString(n * 7 % 1000))) AS m FROM numbers(5000))";
    let queries = [
        "SELECT n, m FROM $ ORDER BY n",
        "SELECT n, m['twice'], m['empty'], m[''], m[repeat('long', 99)], m['k8'], m['none'] FROM $ ORDER BY n",
        "SELECT m['node'] AS node, count(), max(m['took']), uniqExact(m['k8']) FROM $ GROUP BY node ORDER BY node",
        "SELECT n, m['took'] FROM $ WHERE m['pod'] = '7' AND m['k8'] = '' ORDER BY m['took'] DESC, n LIMIT 9",
        "SELECT n FROM $ ORDER BY m['k8'] DESC, n LIMIT 30",
        "SELECT m['pod'], count() FROM $ WHERE n % 2 = 1 GROUP BY m ORDER BY 2 DESC, 1 LIMIT 5",
        "SELECT number, m['pod'] FROM numbers(3) AS a LEFT JOIN $ AS b ON number * 4000 + 1 = n ORDER BY number",
    ];
    for step in ["n % 3 = 0", "SYSTEM FLUSH TABLE t", "n % 3 > 0", "OPTIMIZE TABLE t FINAL"] {
        let is_insert = step.starts_with('n');
        fixture.run(&if is_insert {
            format!("INSERT INTO t SELECT n, m FROM {rows} WHERE {step}")
        } else {
            step.into()
        });
        let stored = format!("(SELECT n, m FROM {rows} WHERE n IN (SELECT n FROM t))");
        for query in queries {
            assert_eq!(fixture.run(&query.replace('$', "t")), fixture.run(&query.replace('$', &stored)), "{query}");
        }
    }
    fixture.run("DELETE FROM t WHERE m['pod'] != '3'");
    assert_eq!(fixture.run("SELECT DISTINCT m['node'] FROM t"), ["n3"]);
}

#[test]
fn one_key_of_a_map_is_read_without_the_others() {
    let mut fixture = Fixture::with(&[
        "CREATE TABLE t (n UInt64, m Map(String, String)) ORDER BY n",
        "INSERT INTO t SELECT number, map('small', toString(number % 3), 'large', hex(cityHash64(number))) FROM numbers(20000)",
        "SYSTEM FLUSH TABLE t",
    ]);
    let mut read = |sql: &str| {
        fixture.run(sql);
        fixture.logged(sql, "read_bytes").parse::<u64>().unwrap()
    };
    let large = read("SELECT m['large'] FROM t");
    for sql in [
        "SELECT m['small'] FROM t",
        "SELECT count() FROM t WHERE length(m['small']) = 1",
        "SELECT m['small'], count() FROM t GROUP BY 1",
        "SELECT uniqExact(m['small']) FROM t",
    ] {
        assert!(read(sql) * 10 < large, "{sql}");
    }
}

#[test]
fn numerals_in_a_map_keep_their_spelling_and_are_found_by_it() {
    let mut fixture =
        Fixture::with(&["CREATE TABLE t (n UInt64, m Map(String, String), copy String MATERIALIZED m['pod'],
        INDEX v mapValues(m) TYPE bloom_filter) ORDER BY n SETTINGS index_granularity = 256"]);
    // The values recur all through the run, so they share one filter. Some keys have a spelling that is no numeral's.
    let rows = "(SELECT number AS n, cityHash64(n) % 1500 AS x, map(
        'size', if(x % 9 = 0, '', toString(x - 700)), 'took', concat(toString(x % 400), ['', '.0', '.50'][x % 3 + 1]),
        'pod', concat('pod-', toString(x % 30)), 'odd', if(n = 77, '007', toString(x)),
        concat('rare', toString(n % 40)), concat(if(n = 80, '+', ''), toString(x / 4))) AS m FROM numbers(6000))";
    fixture.run(&format!("INSERT INTO t SELECT n, m FROM {rows}"));
    fixture.run("SYSTEM FLUSH TABLE t");
    let mut check = |query: String| {
        let found = fixture.run(&query.replace('$', "t"));
        assert_eq!(found, fixture.run(&query.replace('$', rows).replace("copy", "m['pod']")), "{query}");
        found.len()
    };
    assert_eq!(check("SELECT m, copy FROM $ ORDER BY n".into()), 6000);
    assert!(check("SELECT n FROM $ WHERE copy = 'pod-7' ORDER BY n DESC LIMIT 150".into()) > 100);
    for value in ["", "7", "7.0", "7.5", "7.50", "-7", "007", "70", "pod-7"] {
        let values = format!("has(mapValues(m), '{value}')");
        let of_key = |key| ["=", "!=", "<"].map(|comparison| format!("m['{key}'] {comparison} '{value}'"));
        let tokens = ["took", "rare1"].map(|key| format!("m['{key}'] LIKE '%{value}'"));
        for condition in
            ["size", "took", "odd", "rare0", "rare1"].into_iter().flat_map(of_key).chain(tokens).chain([values])
        {
            check(format!("SELECT count(), sum(n) FROM $ WHERE {condition}"));
        }
    }
}
