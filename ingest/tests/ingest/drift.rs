//! Keys whose values change their type.

use fastrand::Rng;
use grainlog_ingest::Records;
use grainlog_ingest::file::{self, Ending, Format, Options};

use crate::memory::{Contents, Memory, Stream};

/// The type of the column `key`, and for each row its value and its sibling's, as `value|sibling`.
fn outcome(memory: &Memory, key: &str) -> (String, Vec<String>) {
    let table = &memory.tables["t"];
    let ty = table.columns.iter().find(|column| column.0 == key).map(|column| column.1.ty.base().to_string());
    let both = |row: &std::collections::BTreeMap<String, String>| {
        [key.to_owned(), format!("{key}_str")].map(|name| row.get(&name).cloned().unwrap_or_default()).join("|")
    };
    (ty.unwrap_or_default(), table.rows().expect("values as text").iter().map(both).collect())
}

/// Sends each value in a line of its own. `flushes` says after which of them the rows are handed over.
fn send(key: &str, values: &[&str], mut flushes: impl FnMut() -> bool) -> (String, Vec<String>) {
    let mut stream = Stream::new();
    for value in values {
        stream.send(format!("t {key}={value}\n"));
        if flushes() {
            stream.writer.flush().expect("memory takes every row");
        }
    }
    outcome(&stream.end(), key)
}

#[track_caller]
fn check(key: &str, values: &[&str], ty: &str, rows: &[&str]) {
    for flushes in [false, true] {
        let (found_type, found_rows) = send(key, values, || flushes);
        assert_eq!((&*found_type, found_rows), (ty, rows.iter().map(|row| row.to_string()).collect()), "{values:?}");
    }
}

fn load(format: Format, text: &str) -> Memory {
    let options = Options { format: Some(format), ..Options::default() };
    let (mut stream, mut records, mut memory) =
        (file::Stream::new("", &options), Records::for_table("t"), Memory::default());
    stream.push(text);
    stream.parse(Ending::End, &mut records).expect("a readable file");
    assert_eq!(records.hand_to(&mut memory, 0).expect("memory takes every row"), []);
    memory
}

#[test]
fn a_number_column_widens_if_every_value_stays_exact() {
    check("n", &["5i", "2.0", "\"7\""], "Int64", &["5|", "2|", "7|"]);
    check("n", &["5i", "0.5", "-7i"], "Float64", &["5|", "0.5|", "-7|"]);
    check("n", &["5u", "-1i", "NaN"], "Float64", &["5|", "-1|", "nan|"]);
    check("n", &["5i", "18446744073709551615u"], "UInt64", &["5|", "18446744073709551615|"]);
    check("n", &["-5i", "18446744073709551615u"], "Int64", &["-5|", "|18446744073709551615"]);
    check("n", &["18446744073709551615u", "-5i", "0.5"], "UInt64", &["18446744073709551615|", "|-5", "|0.5"]);
    check("n", &["9007199254740993i", "0.5", "1i"], "Int64", &["9007199254740993|", "|0.5", "1|"]);
    check("n", &["1.0", "9007199254740993i"], "Float64", &["1|", "|9007199254740993"]);
    check("n", &["5i", "1e999", "t", "\"slow\""], "Int64", &["5|", "|1e999", "|true", "|slow"]);
}

#[test]
fn a_quoted_decimal_counts_and_keeps_its_spelling() {
    check("n", &["1i", "\"10.50\"", "\"10.5\"", "\"-3.0\""], "Float64", &["1|", "10.5|10.50", "10.5|", "-3|-3.0"]);
    check("n", &["1i", "\"2.00\"", "\"-0\""], "Int64", &["1|", "2|2.00", "0|-0"]);
    for text in ["007", "-01.5", "+1", "2e5", ".5", "5.", "1.2.3", " 1", "", "inf", "9007199254740993"] {
        check("n", &["0.5", &format!("\"{text}\"")], "Float64", &["0.5|", &format!("|{text}")]);
    }
    check("n", &["\"1.10\"", "\"2\""], "String", &["1.10|", "2|"]);
}

#[test]
fn a_dash_decides_no_type() {
    check("n", &["\"-\""], "", &["|-"]);
    check("n", &["\"-\"", "502i", "\"-\""], "Int64", &["|-", "502|", "|-"]);
    check("n", &["\"-\"", "t"], "Bool", &["|-", "true|"]);
    check("message", &["\"-\""], "String", &["-|"]);
    let memory = load(Format::Csv, "n,user\n-,-\n-,ann\n7,-\n");
    assert_eq!(outcome(&memory, "n"), ("Int64".into(), vec!["|-".into(), "|-".into(), "7|".into()]));
    assert_eq!(memory.tables["t"].values("user"), ["-", "ann", "-"]);
}

#[test]
fn a_level_is_text() {
    let values = ["50i", "\"Error\"", "30", "\"20\"", "3u", "0i", "40.0", "35i", "8i", "\"030\"", "-1i", "\"-\""];
    let rows = ["error|", "Error|", "info|", "debug|", "err|", "emerg|", "warn|", "35|", "8|", "030|", "-1|", "-|"];
    check("level", &values, "String", &rows);
    assert_eq!(load(Format::Logfmt, "level=60 a=1\nlevel=7 a=2\n").tables["t"].values("level"), ["fatal", "debug"]);
}

#[test]
fn a_declared_column_has_none_of_these_rules() {
    let mut stream = Stream::to_table(&["ts DateTime", "n Int64", "f Float64", "level String"]);
    let memory = stream.send("t n=0.5,f=\"10.50\",level=50i").end();
    assert_eq!(outcome(&memory, "n"), ("Int64".into(), vec!["|0.5".into()]));
    assert_eq!(outcome(&memory, "f"), ("Float64".into(), vec!["|10.50".into()]));
    assert_eq!(memory.tables["t"].values("level"), ["50"]);
}

#[test]
fn the_new_keys_of_many_records_are_added_in_one_step() {
    let memory = load(Format::Json, &(0..900).map(|key| format!("{{\"k{key}\":{key}}}\n")).collect::<String>());
    assert_eq!((memory.alterations, memory.tables["t"].batches.len()), (1, 1));
    assert_eq!(memory.tables["t"].declaration()[899..], ["k898 Nullable(Int64)", "k899 Nullable(Int64)"]);
}

/// Some values, with at least one bare number, that one type of number can hold.
fn drifting_values(random: &mut Rng) -> Vec<&'static str> {
    let families: [&[&str]; 3] = [
        &["5", "-7", "0.5", "1e3", "-2.25", "\"10.50\"", "\"3\"", "\"4.0\""],
        &["5", "0", "18446744073709551615", "9007199254740993", "\"18446744073709551613\"", "\"6.0\""],
        &["5", "-9007199254740993", "9223372036854775807", "\"-8\""],
    ];
    let family = families[random.usize(..families.len())];
    let mut values = vec![family[random.usize(..3)]];
    values.extend(
        (0..random.usize(1..7))
            .map(|_| if random.u8(..5) == 0 { "\"-\"" } else { family[random.usize(..family.len())] }),
    );
    values
}

#[test]
fn no_value_depends_on_the_order_of_arrival() {
    for seed in 0..400 {
        let mut random = Rng::with_seed(seed);
        let mut values = drifting_values(&mut random);
        let mut outcomes = Vec::new();
        for _ in 0..4 {
            random.shuffle(&mut values);
            let sorted = |rows: Vec<String>, values: &[&'static str]| {
                let mut pairs: Vec<_> = values.iter().copied().zip(rows).collect();
                pairs.sort();
                pairs
            };
            let lines: String = values.iter().map(|value| format!("{{\"n\":{value}}}\n")).collect();
            outcomes.push(sorted(outcome(&load(Format::Json, &lines), "n").1, &values));

            // A stream cannot look ahead, and there a key that starts with text is text.
            let is_bare = |value: &&str| !value.starts_with('"');
            let first = values.iter().position(|value| *value != "\"-\"").expect("a number");
            let bare = values.iter().position(is_bare).expect("a bare number");
            values.swap(first, bare);
            let suffixed = |value: &&str| match value.parse::<i128>() {
                Ok(number) => format!("{number}{}", if number > i64::MAX.into() { 'u' } else { 'i' }),
                Err(_) => value.to_string(),
            };
            let written: Vec<_> = values.iter().map(suffixed).collect();
            let (_, rows) = send("n", &written.iter().map(String::as_str).collect::<Vec<_>>(), || random.bool());
            outcomes.push(sorted(rows, &values));
        }
        assert!(outcomes.iter().all(|outcome| *outcome == outcomes[0]), "seed {seed}: {outcomes:?}");
        assert!(outcomes[0].iter().all(|(value, row)| row.starts_with('|') == (*value == "\"-\"")), "{outcomes:?}");
    }
}
