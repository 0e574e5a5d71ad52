//! The SQL that a query becomes. tests/explorer/test_language.py checks the rows that it finds.

use grainlog_search::{term_for, translate, translate_in, translate_row_filter};
use grainlog_types::lexer::{quote_name, quote_string};
use grainlog_types::{ColumnType, Field, Zone};

fn columns() -> Vec<Field> {
    let columns = [
        ("ts", "DateTime64(9, 'UTC')"),
        ("level", "LowCardinality(Nullable(String))"),
        ("a", "UInt8"),
        ("took", "Float64"),
        ("took_str", "String"),
        ("ok", "Bool"),
        ("tags", "Array(String)"),
        ("attributes", "Map(String, String)"),
        ("odd `name`:", "String"),
        ("message", "String"),
    ];
    columns.into_iter().flat_map(|(name, ty)| Some(Field::new(name, ty.parse().ok()?))).collect()
}

fn without_map() -> Vec<Field> {
    columns().into_iter().filter(|column| column.name != "attributes").collect()
}

#[test]
fn each_form_becomes_its_sql() {
    for (query, condition) in [
        (" ", "true"),
        ("*", "true"),
        ("Refused", "hasWords(`message`, 'Refused')"),
        (r#""a b""#, "hasWords(`message`, 'a b')"),
        ("time*", "hasWords(`message`, 'time*')"),
        (r#""5*3""#, r"hasWords(`message`, '5\\*3')"),
        ("don't", r"hasWords(`message`, 'don\'t')"),
        ("10:15", "hasWords(`message`, '10:15')"),
        ("/a b+/", "match(`message`, 'a b+')"),
        ("LEVEL:Err", "logSeverity(`level`) IN ('error')"),
        ("level:>warning", "logSeverity(`level`) IN ('error', 'fatal')"),
        ("level:[info TO warn}", "logSeverity(`level`) IN ('info', 'notice')"),
        ("level:audit", "`level` ILIKE 'audit'"),
        (r#"level: "it's""#, r"`level` = 'it\'s'"),
        ("-level:e*", "NOT (`level` ILIKE 'e%' AND `level` IS NOT NULL)"),
        ("level:*", "notEmpty(`level`)"),
        (r#"level:IN [a "b]"]"#, "(`level` = 'a' OR `level` = 'b]')"),
        ("a:>= 5 +a:{1 TO 7]", "`a` >= 5 AND `a` > 1 AND `a` <= 7"),
        ("a:4*", "toString(`a`) ILIKE '4%'"),
        ("took:-1e3 took:slow", "(`took` = -1000.0 OR `took_str` ILIKE '-1e3') AND `took_str` ILIKE 'slow'"),
        ("took:*", "(`took` IS NOT NULL OR notEmpty(`took_str`))"),
        ("ok:TRUE tags:x", "`ok` = true AND has(`tags`, 'x')"),
        ("attributes.http.code:200", "`attributes`['http.code'] = '200'"),
        ("http.code:200", "`attributes`['http.code'] = '200'"),
        ("k:/^$/", "mapContains(`attributes`, 'k') AND match(`attributes`['k'], '^$')"),
        ("severity:err", "logSeverity(`attributes`['severity']) IN ('error')"),
        ("k: v", "(`attributes`['k'] ILIKE 'v' OR hasWords(`message`, 'k:') AND hasWords(`message`, 'v'))"),
        (r#"message:="a b""#, "`message` = 'a b'"),
        (r#"took:="007" took:nan"#, "`took_str` = '007' AND (isNaN(`took`) OR `took_str` ILIKE 'nan')"),
        ("ts:>2026-03-01T10:00Z ts:2026-03-01", "`ts` > '2026-03-01T10:00Z' AND toDate(`ts`) = '2026-03-01'"),
        (r"odd\ `name`\::1", r"`odd \`name\`:` = '1'"),
        (r#"_pattern:"took <*> ms""#, "`message` LIKE 'took % ms' AND logTemplate(`message`) = 'took <*> ms'"),
        ("a:1 AND a:2 a:3 AND a:4", "`a` = 1 AND `a` = 2 AND `a` = 3 AND `a` = 4"),
        ("a:1 a:2 OR NOT a:3", "(`a` = 1 AND `a` = 2 OR NOT (`a` = 3))"),
        ("a:(1 OR 2) -(a:3 a:4)", "(`a` = 1 OR `a` = 2) AND NOT (`a` = 3 AND `a` = 4)"),
    ] {
        assert_eq!(translate(query, &columns()).map(|search| search.condition), Ok(condition.into()), "{query}");
    }
}

#[test]
fn an_error_points_at_its_cause() {
    for (query, culprit, words) in [
        (r#"é "open end"#, r#""open end"#, "quote is never closed"),
        ("x (y z", "(", "never closed"),
        ("x y) z", ")", "closes nothing"),
        ("x AND", "AND", "must follow `AND`"),
        ("OR x", "OR", "each side"),
        ("level:", "level:", "must follow `level:`"),
        ("x y levle:5", "levle", "Did you mean `level`?"),
        ("x y panic:boom", "panic", "put it in quotes"),
        ("x nosuch:5", "nosuch", "put it in quotes"),
        ("-panic: boom", "panic", "put it in quotes"),
        (r#"message:="a"#, r#"="a"#, "quote is never closed"),
        ("level:>=loud", ">=loud", "holds levels such as trace, debug"),
        ("a:many", "many", "holds numbers"),
        ("ts:>noon", ">noon", "holds times"),
        ("a:[1 5]", "[1 5]", "[1 TO 5]"),
        ("a:>", ">", "[1 TO 5]"),
        (r#""a b"~2"#, r#""a b"~2"#, "no slop"),
    ] {
        let error = translate(query, &without_map()).unwrap_err();
        let pointed_at: String = query.chars().take(error.characters.end).skip(error.characters.start).collect();
        assert!(pointed_at == culprit && error.message.contains(words), "{query}: {error:?}");
    }
}

#[test]
fn pasted_text_is_sought_as_words() {
    for (query, words) in [
        ("Caused by: a.BException: <no>", &["Caused", "by:", "a.BException:", "<no>"][..]),
        ("at a.B.run(B.java:42)", &["at", "a.B.run", "B.java:42"]),
        ("sshd[7]:bad addr=db:5 /srv/a.py:3", &["sshd[7]:bad", "addr=db:5", "/srv/a.py:3"]),
        ("error: [Errno 2] open() failed:", &["error:", "[Errno", "2]", "open", "failed:"]),
        (r#"{"x":1} "a b","#, &[r#"{"x":1}"#, r#""a b","#]),
    ] {
        let condition = Vec::from_iter(words.iter().map(|word| format!("hasWords(`message`, '{word}')"))).join(" AND ");
        for columns in [columns(), without_map()] {
            assert_eq!(translate(query, &columns).map(|search| search.condition), Ok(condition.clone()), "{query}");
        }
    }
    assert!(translate("cannot reach db:5432", &without_map()).unwrap().condition.ends_with("'db:5432')"));
}

#[test]
fn a_name_like_a_columns_is_in_doubt() {
    let doubts = translate("levle:a other:b", &columns()).unwrap().doubts;
    let doubts: Vec<_> = doubts.iter().map(|doubt| (&*doubt.has_key, &*doubt.error.message)).collect();
    assert_eq!(doubts, [("notEmpty(`attributes`['levle'])", "There is no field `levle`. Did you mean `level`?")]);
}

#[test]
fn a_row_filter_reads_only_what_it_names() {
    for (filter, condition) in [
        (r#"tenant:"pay""#, "false"),
        ("tenant: pay", "false"),
        (r#"-tenant:"hr""#, "NOT (true)"),
        (r#"attributes.tenant:"pay""#, "`attributes`['tenant'] = 'pay'"),
    ] {
        assert_eq!(translate_row_filter(filter, &columns()), Ok(condition.into()), "{filter}");
    }
    assert!(translate("*:x", &columns()).unwrap().condition.contains("`tags`"));
    assert!(!translate_row_filter("*:x", &columns()).unwrap().contains("`tags`"));
}

#[test]
fn only_a_time_without_an_offset_takes_the_zone() {
    let search = translate_in("ts:[2026-03-01T10:00 TO 2026-03-01T10:00Z]", &columns(), Some(Zone::Asia__Tokyo));
    let condition = "`ts` >= toDateTime64('2026-03-01T10:00', 9, 'Asia/Tokyo') AND `ts` <= '2026-03-01T10:00Z'";
    assert_eq!(search.unwrap().condition, condition);
}

#[test]
fn any_name_and_value_make_a_term() {
    let pieces = ["a", "é", "1", ":", " ", "\n", "\"", "'", "\\", "(", "[", "/", "*", "-", "+", ".", "=", "OR"];
    for number in 0..pieces.len().pow(3) {
        let text: String = (0..3).map(|place| pieces[number / pieces.len().pow(place) % pieces.len()]).collect();
        let columns = vec![Field::new(&text, ColumnType::String)];
        let condition = translate(&term_for(&text, &text), &columns).map(|search| search.condition);
        assert_eq!(condition, Ok(format!("{} = {}", quote_name(&text), quote_string(&text))), "{text:?}");
    }
}

#[test]
fn a_huge_or_deep_query_is_refused() {
    for (piece, times, words) in [("(", 5000, "levels deep"), ("NOT ", 2000, "levels deep"), ("é ", 9000, "16 KiB")] {
        assert!(translate(&piece.repeat(times), &columns()).unwrap_err().message.contains(words), "{piece}");
    }
}

#[test]
fn only_what_is_sought_is_highlighted() {
    let search = translate(r#"time*out -retry "a b" level:error"#, &columns()).unwrap();
    let marks: Vec<_> = search.highlights.iter().map(|mark| (&*mark.text, mark.starts_word, mark.ends_word)).collect();
    assert_eq!(marks, [("time", true, false), ("out", false, true), ("a b", true, true)]);
    let search = translate(r"/(?i)at \w+\.(charge|refund)/ /\d+/ -/other/", &columns()).unwrap();
    assert_eq!(Vec::from_iter(search.highlights.iter().map(|mark| &*mark.text)), ["charge", "refund"]);
}

#[test]
fn no_mix_of_punctuation_panics_or_points_outside_the_query() {
    let pieces = ["a", "é", ":", " ", "\"", "'", "\\", "(", ")", "[", "}", "/", "*", "-", ">", "IN ", " OR "];
    let columns = columns();
    for number in 0..pieces.len().pow(4) {
        let query: String = (0..4).map(|place| pieces[number / pieces.len().pow(place) % pieces.len()]).collect();
        if let Err(error) = translate(&query, &columns) {
            assert!(!error.characters.is_empty() && error.characters.end <= query.chars().count(), "{query}");
        }
    }
}
