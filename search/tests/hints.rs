//! The searches that are offered in place of one. tests/explorer/test_hints.py checks the rows that they find.

use grainlog_search::{Hint, Probe, Reach, hints, translate};
use grainlog_types::{ColumnType, Field};

/// A table in which just these searches find a row.
struct Finds<'a>(&'a [&'a str]);

impl Probe for Finds<'_> {
    fn finds(&mut self, search: &str, _: Reach) -> bool {
        self.0.contains(&search)
    }

    fn keys(&mut self) -> Vec<String> {
        self.0.iter().filter_map(|search| search.strip_suffix(":*")).map(str::to_owned).collect()
    }
}

fn columns() -> Vec<Field> {
    let texts = ["level", "app", "path", "message"].map(|name| Field::new(name, ColumnType::String));
    let labels = ColumnType::Map(Box::new(ColumnType::String), Box::new(ColumnType::String));
    let others = [("ts", ColumnType::DateTime(None)), ("status", ColumnType::UInt16), ("labels", labels)];
    texts.into_iter().chain(others.map(|(name, ty)| Field::new(name, ty))).collect()
}

fn offers(query: &str, has_rows: bool, found: &[&str]) -> Vec<String> {
    hints(query, &columns(), has_rows, &mut Finds(found)).into_iter().flat_map(|hint| hint.searches).collect()
}

#[test]
fn other_languages_are_respelled_even_where_rows_were_found() {
    for (query, offer) in [
        ("level=error", "level:error"),
        (r#"level == "error" x"#, "level:error x"),
        ("app='a b'", r#"app:"a b""#),
        ("app:=a", "app:a"),
        ("app :a", "app:a"),
        ("app!=a", "-app:a"),
        ("app:!a", "-app:a"),
        ("-app<>a", "app:a"),
        ("app != ''", "app:*"),
        ("path=/api/", r#"path:"/api/""#),
        ("status >= 500 and (a or not b)", "status:>=500 AND (a OR NOT b)"),
        ("a&&b || !c", "a AND b OR -c"),
        ("http.method=GET other=1", "http.method:GET other=1"),
        ("app in ('a', b) and status is not null", r#"app:("a" OR b) AND status:*"#),
        ("app NOT LIKE 'a%'", "-app:a*"),
        ("app=~'^a/'", r"app:/^a\//"),
        ("“a b” ‘c d’ don’t", r#""a b" "c d" don’t"#),
        ("app:„a“", r#"app:"a""#),
        (r#"{app="x"} |= "y" != "z""#, r#"app:"x" "y" -"z""#),
        (r#"{app=~"a|b", path!="/"} |~ `\d+` | json | status>=500"#, r#"app:/^(a|b)$/ -path:"/" /\d+/ status:>=500"#),
        ("ts:>2026-12-28 10:00:00", "ts:>2026-12-28T10:00:00"),
        (r#"ts:>"2026-12-28 10:00""#, "ts:>2026-12-28T10:00"),
        ("ts >= 2026-12-28 10:00 x", "ts:>=2026-12-28T10:00 x"),
        ("ts:[2026-12-28 10:00 TO 2026-12-28 11:00]", "ts:[2026-12-28T10:00 TO 2026-12-28T11:00]"),
    ] {
        assert_eq!(offers(query, true, &["http.method:*"]), [offer], "{query}");
        assert!(translate(offer, &columns()).is_ok(), "{offer}");
    }
}

#[test]
fn a_search_in_the_language_gets_no_hint() {
    for query in [
        r#"a "b or c" OR -level:error status:>=500 status:>= 5"#,
        r#"app:"x=1 && “y”" message:="level=error or not" app:IN [a b]"#,
        r"/took \d+ or level=x/ http.method:GET",
        "no such file or directory",
        "2026-12-28 10:00:00 other=1 don’t stop!",
    ] {
        assert_eq!(hints(query, &columns(), true, &mut Finds(&["http.method:*"])), [], "{query}");
    }
}

#[test]
fn a_guess_is_offered_only_if_it_finds_rows() {
    for (query, found, offer) in [
        ("a or b", &["a OR b"][..], "a OR b"),
        ("Exception", &["*Exception*", "*Exception"], "*Exception"),
        ("a time", &["a", "*time*", "time*", "a time*"], "a time*"),
        (r#"app:"cart""#, &["app:*cart*", "app:cart"], "app:cart"),
        ("cron", &["*:cron"], "*:cron"),
        ("rm -rf (", &[r#""rm -rf (""#], r#""rm -rf (""#),
        ("took: >5", &["took:*", "took:>5"], "took:>5"),
        ("levle: error", &["level: error"], "level: error"),
    ] {
        assert_eq!(offers(query, false, found), [offer], "{query}");
        assert_eq!(offers(query, false, &[]), [""; 0], "{query}");
    }
}

#[test]
fn a_key_that_no_row_has_is_a_mistake() {
    let message = "There is no field `pod.name`. Did you mean `k8s.pod.name`?".to_owned();
    let hint = Hint { message, searches: vec!["a -k8s.pod.name:x".to_owned()], is_mistake: true };
    assert_eq!(hints("a -pod.name:x", &columns(), true, &mut Finds(&["k8s.pod.name:*"])), [hint]);
}

#[test]
fn no_mix_of_signs_panics_or_hangs() {
    struct Everything;
    impl Probe for Everything {
        fn finds(&mut self, search: &str, _: Reach) -> bool {
            search.contains('*')
        }

        fn keys(&mut self) -> Vec<String> {
            Vec::new()
        }
    }
    let pieces = ["app", "é", ":", " ", "\"", "'", "`", "\\", "(", "{a=", "}", "/", "!", "=", "|", "‘", " in ", ">"];
    let columns = columns();
    for number in (0..pieces.len().pow(5)).step_by(499) {
        let query: String = (0..5).map(|place| pieces[number / pieces.len().pow(place) % pieces.len()]).collect();
        let hints = hints(&query, &columns, false, &mut Everything);
        assert!(hints.iter().all(|hint| !hint.searches.contains(&query)), "{query}");
    }
}

#[test]
fn a_field_is_offered_in_its_tables_spelling() {
    assert_eq!(offers("k8s_pod_name:x", false, &["k8s.pod.name:*"]), ["k8s.pod.name:x"]);
    assert_eq!(offers("service:x", false, &["ServiceName:*"]), ["ServiceName:x"]);
}
