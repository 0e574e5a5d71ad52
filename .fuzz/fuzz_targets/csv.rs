//! Any text gives rows or errors, and cells that are written as RFC 4180 says come back from import and from INSERT.
#![no_main]

use arrow::array::AsArray;
use grainlog_fuzz::{formats, logs};
use grainlog_ingest::file::{Format, Options};

const FORMATS: [&str; 4] = ["CSV", "CSVWithNames", "CSVWithNamesAndTypes", "TSVWithNames"];
const COLUMNS: [(&str, &str); 3] = [("a", "String"), ("b", "Tuple(UInt8, Tuple(Date, String))"), ("c", "Array(Int8)")];
/// Cuts the input into cells.
const CELL_END: char = '|';
/// A first row of text makes each column a String.
const START: &str = "id,a,b\nfirst,one,two\n";

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let options = &Options { format: Some(Format::Csv), ..Options::default() };
    _ = formats::read(FORMATS[input.len() % FORMATS.len()], &formats::fields(&COLUMNS), input);
    let text = String::from_utf8_lossy(input);
    if let Ok(records) = logs::parse(&text, options) {
        logs::store(&records);
    }

    let cells: Vec<_> = text.split(CELL_END).collect();
    let rows = cells.as_chunks::<2>().0;
    let lines = rows.iter().map(|[a, b]| format!("row,{},{}\n", write_cell(a), write_cell(b)));
    let file = START.to_owned() + &lines.collect::<String>();

    let columns = formats::fields(&[("a", "String"), ("b", "String")]);
    let inserted = &formats::read("CSVWithNames", &columns, file.as_bytes()).unwrap()[0].block;
    let stored = logs::store(&logs::parse(&file, options).unwrap());
    assert_eq!((inserted.rows, stored.rows.len()), (1 + rows.len(), 1 + rows.len()), "{stored:?}");
    for (row, cells) in (1..).zip(rows) {
        for ((cell, column), name) in cells.iter().zip(&inserted.columns).zip(["a", "b"]) {
            assert_eq!(column.as_binary::<i64>().value(row), cell.as_bytes());
            // Import drops padding and the CR of a line's end, and writes a boolean in lower case.
            let imported = stored.rows[row].get(name).map_or("", |text| text.trim_ascii());
            assert!(imported.eq_ignore_ascii_case(cell.replace("\r\n", "\n").trim_ascii()), "{stored:?}");
        }
    }
});

fn write_cell(cell: &str) -> String {
    let is_plain = cell.chars().all(|character| character.is_alphanumeric() || "-.:/".contains(character));
    if is_plain { cell.to_owned() } else { format!("\"{}\"", cell.replace('"', "\"\"")) }
}
