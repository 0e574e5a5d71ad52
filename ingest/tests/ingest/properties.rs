//! Seeded properties of whole streams.

use std::collections::BTreeMap;

use fastrand::Rng;

use crate::memory::{Contents, Memory, Rejected, Stream, ingest};

const AWKWARD: [&str; 14] = ["a", "b", "7", " ", ",", "=", "\\", "\"", "\n", "\r", "\t", "#", "é", "🌾"];

fn awkward_text(random: &mut Rng, max_pieces: usize) -> String {
    (0..random.usize(..=max_pieces)).map(|_| AWKWARD[random.usize(..AWKWARD.len())]).collect()
}

fn escape(text: &str, special: &str) -> String {
    text.chars().flat_map(|c| special.contains(c).then_some('\\').into_iter().chain([c])).collect()
}

fn escape_name(text: &str) -> String {
    escape(text, " ,=\\\n\r")
}

fn ingest_in_pieces(random: &mut Rng, mut bytes: &[u8]) -> Memory {
    let mut stream = Stream::new();
    let longest = random.usize(1..40);
    while !bytes.is_empty() {
        let (piece, rest) = bytes.split_at(random.usize(1..=longest).min(bytes.len()));
        stream.send(piece);
        match random.u8(..20) {
            0 => stream.writer.flush().expect("memory takes every row"),
            1 => stream.parser.shrink(),
            _ => {}
        }
        bytes = rest;
    }
    stream.end()
}

/// Every table's declaration and values.
fn contents(memory: &Memory) -> BTreeMap<(&str, String), Vec<String>> {
    let columns = memory.tables.iter().flat_map(|(name, table)| {
        let values = table.columns.iter().map(|column| table.values(&column.0));
        table.declaration().into_iter().map(|column| (name.as_str(), column)).zip(values)
    });
    columns.collect()
}

#[test]
fn any_chunking_gives_the_same_result() {
    let lines =
        ["t,k=v\\ w n=1i,s=\"a b\\\"\" 5\n", "u f=1.5,n=t\r\n", "t,k=v 6\n", "# note\n", "\u{feff}t s=\"x\ny\"\n"];
    let (mut rejected, mut values) = (0, 0);
    for seed in 0..400 {
        let mut random = Rng::with_seed(seed);
        let mut bytes: Vec<u8> = (0..12).flat_map(|_| lines[random.usize(..lines.len())].bytes()).collect();
        for _ in 0..random.usize(..12) {
            let at = random.usize(..bytes.len());
            let damage = if random.u8(..8) == 0 { vec![random.u8(..)] } else { awkward_text(&mut random, 2).into() };
            bytes.splice(at..at + random.usize(..2), damage);
        }
        let (whole, pieces) = (ingest(&bytes), ingest_in_pieces(&mut random, &bytes));
        assert_eq!(whole.rejected, pieces.rejected, "seed {seed}");
        assert_eq!(contents(&whole), contents(&pieces), "seed {seed}");
        rejected += whole.rejected.len();
        values += contents(&whole).values().map(Vec::len).sum::<usize>();
    }
    assert!(rejected > 400 && values > 4000, "{rejected} rejected lines and {values} values");
}

#[test]
fn escaped_names_and_values_come_back_unchanged() {
    for seed in 0..500 {
        let mut random = Rng::with_seed(seed);
        let [table, tag, field] = ["m", "k", "f"].map(|first| format!("{first}{}", awkward_text(&mut random, 6)));
        let values: Vec<_> = (0..4).map(|_| awkward_text(&mut random, 12)).collect();
        let line = |value: &String| {
            let [table, tag, field, as_tag] = [&table, &tag, &field, value].map(|text| escape_name(text));
            // A string may hold its newlines raw or escaped.
            let as_string = escape(value, if seed % 2 == 0 { "\"\\" } else { "\"\\\n\r" });
            format!("{table},{tag}={as_tag} {field}=\"{as_string}\"\n")
        };
        let memory = ingest_in_pieces(&mut random, values.iter().map(line).collect::<String>().as_bytes());
        assert_eq!(memory.rejected, [], "seed {seed}");
        assert_eq!(memory.tables[&table].values(&tag), values, "seed {seed}");
        assert_eq!(memory.tables[&table].values(&field), values, "seed {seed}");
    }
}

#[test]
fn a_bad_line_never_costs_another() {
    for seed in 0..500 {
        let mut random = Rng::with_seed(seed);
        let (mut text, mut good, mut bad) = (String::new(), Vec::new(), Vec::new());
        for number in 0..12 {
            let line = match random.u8(..5) {
                0 => format!("bad n={number}i,s=\"torn"),
                1 => format!("bad n=x{}.", awkward_text(&mut random, 10).replace('\n', "")),
                2 => format!("good n={number}i"),
                _ => format!("good n={number}i,s=\"w{}\" 1", escape(&awkward_text(&mut random, 10), "\"\\")),
            };
            text += &line;
            text += if random.bool() { "\n" } else { "\r\n" };
            if line.starts_with("good") { good.push(number.to_string()) } else { bad.push(line) }
        }
        let memory = ingest_in_pieces(&mut random, text.as_bytes());
        assert_eq!(memory.rejected_lines(), bad, "seed {seed}");
        assert_eq!(memory.tables.len(), 1, "seed {seed}");
        assert_eq!(memory.tables["good"].values("n"), good, "seed {seed}");
    }
}

#[test]
fn rows_with_any_keys_in_any_order_stay_aligned() {
    let keys = ["a", "b", "c", "d", "e"];
    for seed in 0..100 {
        let mut random = Rng::with_seed(seed);
        let rows: Vec<Vec<(&str, u16)>> = (0..40)
            .map(|_| (0..random.usize(1..7)).map(|_| (keys[random.usize(..keys.len())], random.u16(..))).collect())
            .collect();
        let line = |row: &Vec<(&str, u16)>| {
            let spell =
                |&(key, n): &(&str, u16)| if key < "c" { format!("{key}={n}i") } else { format!("{key}=\"{n}\"") };
            format!("t {}\n", row.iter().map(spell).collect::<Vec<_>>().join(","))
        };
        let memory = ingest_in_pieces(&mut random, rows.iter().map(line).collect::<String>().as_bytes());
        for key in keys {
            let last = |row: &Vec<(&str, u16)>| row.iter().rfind(|cell| cell.0 == key).map(|cell| cell.1.to_string());
            let expected: Vec<_> = rows.iter().map(|row| last(row).unwrap_or("NULL".to_owned())).collect();
            assert_eq!(memory.tables["t"].values(key), expected, "seed {seed}");
        }
    }
}
