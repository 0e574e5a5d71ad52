//! Each scalar function on the awkward rows of `functions/values.sql`. The answers are ClickHouse's own.
//!
//! A line of a table is `expression => type: value | value | value`, or `expression => !` and its error's name.

use std::fs;
use std::path::Path;
use std::sync::LazyLock;

use grainlog_sql::Outcome;

use crate::harness::{Fixture, lines, query};

static TABLES: LazyLock<String> = LazyLock::new(|| text_of_files("tests/sql/functions", "txt"));

/// Every file of that kind in a folder of this crate, one after another.
fn text_of_files(folder: &str, extension: &str) -> String {
    let entries = fs::read_dir(Path::new(env!("CARGO_MANIFEST_DIR")).join(folder)).unwrap();
    let paths = entries.map(|entry| entry.unwrap().path()).filter(|path| path.extension() == Some(extension.as_ref()));
    paths.map(|path| fs::read_to_string(path).unwrap()).collect()
}

fn values() -> Fixture {
    Fixture::with(&include_str!("functions/values.sql").split_terminator(";\n").collect::<Vec<_>>())
}

fn cases() -> impl Iterator<Item = (&'static str, &'static str)> {
    TABLES.lines().map(|line| line.split_once(" => ").unwrap())
}

fn answer(fixture: &mut Fixture, sql: &str) -> String {
    let answer = fixture.start(query(sql)).and_then(|outcome| {
        let Outcome::Rows(rows) = outcome else { panic!("{sql} gave no rows") };
        let ty = rows.fields()[0].ty.clone();
        let values = lines(rows)?.into_iter().map(|value| if value.is_empty() { "(empty)".to_owned() } else { value });
        Ok(format!("{ty}: {}", values.collect::<Vec<_>>().join(" | ")))
    });
    answer.unwrap_or_else(|error| format!("! {}", error.code.name()))
}

#[test]
fn types_and_values_are_clickhouses() {
    let mut fixture = values();
    let differences = cases().filter_map(|(expression, expected)| {
        let got = answer(&mut fixture, &format!("SELECT {expression} FROM v ORDER BY id"));
        (got != expected).then(|| format!("{expression}\n  expected {expected}\n  got      {got}"))
    });
    let differences: Vec<_> = differences.collect();
    assert!(differences.is_empty(), "{}", differences.join("\n"));
}

/// A kernel must heed where a column starts in its buffers, and what a block of one row means.
#[test]
fn a_row_alone_gives_what_it_does_among_others() {
    let mut fixture = values();
    for (expression, expected) in cases().filter(|(_, expected)| !expected.starts_with('!')) {
        let last = format!("SELECT {expression} FROM (SELECT * FROM v ORDER BY id + 0 LIMIT 2, 1)");
        let got = answer(&mut fixture, &last);
        assert_eq!(got.split_once(": ").unwrap().1, expected.rsplit(" | ").next().unwrap(), "{expression}");
    }
}

#[test]
fn every_function_is_in_a_table_and_in_the_manual() {
    let has_word =
        |text: &str, name: &str| text.split(|c: char| !c.is_ascii_alphanumeric() && c != '_').any(|word| word == name);
    let (tested, manual) = (&*TABLES, text_of_files("../docs", "md"));
    // The manual gives each of these families once.
    let family = |name: &'static str| match name.strip_prefix("subtract") {
        Some(unit) => format!("add{unit}"),
        None if name.starts_with("to") || name.starts_with("parse") => {
            name.trim_end_matches("OrNull").trim_end_matches("OrZero").trim_end_matches("OrDefault").to_owned()
        }
        None if name.starts_with("multiSearch") => {
            name.trim_end_matches("UTF8").trim_end_matches("CaseInsensitive").to_owned()
        }
        None if name.starts_with("emptyArray") && name != "emptyArrayToSingle" => "emptyArrayString".to_owned(),
        None => name.to_owned(),
    };
    // These are not ClickHouse's, and are tested with the search.
    let is_tested = |name: &str| matches!(name, "logTemplate" | "logShape" | "hasShape") || has_word(tested, name);
    let missing = grainlog_functions::names().filter(|name| !is_tested(name) || !has_word(&manual, &family(name)));
    assert_eq!(missing.collect::<Vec<_>>(), [""; 0]);
}
