//! Runs the files in `scripts/`, whose answers are ClickHouse's own.
//!
//! A line that opens with `>` is a statement, and the lines after it are its rows, or `!` and its error's name.
//! After `>>`, the names and the types of the columns come first. A row that is one empty string is `(empty)`.

use grainlog_sql::{Outcome, Query};
use grainlog_types::Field;

use crate::harness::{Fixture, lines, pairs, query};

fn shown(line: &str) -> &str {
    if line.is_empty() { "(empty)" } else { line }
}

fn answer(fixture: &mut Fixture, query: Query, has_header: bool) -> Vec<String> {
    let answer = fixture.start(query).and_then(|outcome| {
        let Outcome::Rows(rows) = outcome else { return Ok(Vec::new()) };
        let line = |part: fn(&Field) -> String| {
            let parts: Vec<_> = rows.fields().iter().map(part).collect();
            parts.join("\t").replace('\\', "\\\\").replace('\'', "\\'")
        };
        let header = [line(|field| field.name.clone()), line(|field| field.ty.to_string())];
        let body = lines(rows)?.into_iter().map(|line| shown(&line).to_owned());
        Ok(header.into_iter().filter(|_| has_header).chain(body).collect())
    });
    answer.unwrap_or_else(|error| vec![format!("! {}", error.code.name()), error.message])
}

pub(crate) fn play(script: &str) {
    let mut differences = Vec::new();
    for settings in [
        [("max_threads", "3"), ("use_skip_indexes", "1"), ("use_join_cardinality", "1")],
        [("max_threads", "1"), ("use_skip_indexes", "0"), ("use_join_cardinality", "0")],
    ] {
        let mut fixture = Fixture::new();
        let mut lines = script.lines().filter(|line| !line.is_empty() && !line.starts_with('#')).peekable();
        while let Some((mark, sql)) = lines.next().and_then(|line| line.split_once(' ')) {
            let expected: Vec<_> = std::iter::from_fn(|| lines.next_if(|line| !line.starts_with('>'))).collect();
            let got = answer(&mut fixture, Query { settings: pairs(&settings), ..query(sql) }, mark == ">>");
            let compared = if got.first().is_some_and(|line| line.starts_with('!')) { &got[..1] } else { &got };
            if compared != expected {
                differences.push(format!("{sql}\n  expected {expected:?}\n  got      {got:?}"));
            }
            // A plan must give the same once it has been through its serialised form.
            if !got.first().is_some_and(|line| line.starts_with('!'))
                && let Ok(plan) = fixture.plan_bytes(sql)
                && let got = fixture.run_plan(&plan).unwrap_or_else(|error| vec![error.to_string()])
                && !got.iter().map(|line| shown(line)).eq(expected[if mark == ">>" { 2 } else { 0 }..].iter().copied())
            {
                differences.push(format!("{sql}\n  expected {expected:?}\n  its stored plan gave {got:?}"));
            }
        }
        assert!(differences.is_empty(), "with {settings:?}:\n{}", differences.join("\n"));
    }
}

macro_rules! scripts {
    ($($name:ident),*) => {
        $(#[test]
        fn $name() {
            play(include_str!(concat!("scripts/", stringify!($name), ".txt")));
        })*
    };
}

scripts!(
    aggregates,
    alter,
    array_join,
    bytes,
    conditions,
    decimals,
    digits,
    inserts,
    joins,
    ordering,
    removal,
    scoping,
    syntax,
    tallies,
    windows,
    clauses,
    lambdas,
    text_indexes,
    time_zones
);
