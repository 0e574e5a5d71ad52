//! Any text gives rows or errors, and a value that `serde_json` reads has the same meaning to ingest and to INSERT.
#![no_main]

use arrow::array::AsArray;
use grainlog_fuzz::{formats, logs};
use grainlog_ingest::file::{Format, Options};
use serde_json::Value;

const FORMATS: [&str; 4] = ["JSONEachRow", "JSON", "JSONCompact", "JSONCompactEachRowWithNames"];
const COLUMNS: [(&str, &str); 5] = [
    ("a", "String"),
    ("b", "Array(Nullable(Int8))"),
    ("c", "Map(String, Array(Date))"),
    ("d", "Tuple(Float32, DateTime)"),
    ("e.f", "Bool"),
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let options = &Options { format: Some(Format::Json), ..Options::default() };
    _ = formats::read(FORMATS[input.len() % FORMATS.len()], &formats::fields(&COLUMNS), input);
    let text = String::from_utf8_lossy(input);
    if let Ok(records) = logs::parse(&text, options) {
        logs::store(&records);
    }

    let document = format!("{{\"k\":{text}}}\n");
    let (Ok(value), Ok(_)) = (serde_json::from_str::<Value>(&text), serde_json::from_str::<Value>(&document)) else {
        return;
    };
    let inserted = formats::read("JSONEachRow", &formats::fields(&[("k", "String")]), document.as_bytes()).unwrap();
    let inserted: Vec<_> = inserted[0].block.columns[0].as_binary::<i64>().iter().collect();
    assert!(matches!(inserted[..], [only] if means(only.and_then(|text| str::from_utf8(text).ok()), &value)), "{inserted:?}");

    // With a time of its own, the object is no wrapper of a list of events.
    let stored = logs::store(&logs::parse(&format!("{{\"ts\":1772359200,\"k\":{text}}}\n"), options).unwrap());
    assert!(stored.rejected.is_empty() && stored.rows.len() == 1, "{stored:?}");
    // An object is flattened, and its keys may then clash. Text loses its colour codes.
    if !value.is_object() && !value.as_str().is_some_and(|text| text.contains('\x1b')) {
        let row = &stored.rows[0];
        assert!(means(row.get("k").or(row.get("k_str")).map(String::as_str), &value), "{stored:?}");
    }
});

fn means(stored: Option<&str>, value: &Value) -> bool {
    match (stored, value) {
        (None, value) => value.is_null(),
        (Some(stored), Value::String(text)) => stored == text,
        (Some(stored), Value::Number(number)) if number.is_f64() => stored.parse().ok() == number.as_f64(),
        (Some(stored), value) => serde_json::from_str::<Value>(stored).is_ok_and(|read| read == *value),
    }
}
