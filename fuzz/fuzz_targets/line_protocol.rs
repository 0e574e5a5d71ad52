//! Any bytes give rows or rejected lines, and the same ones however the stream is cut into reads.
#![no_main]

use std::collections::HashMap;

use grainlog_ingest::line_protocol::Parser;
use grainlog_ingest::{Batch, Catalog, Column, Fill, RowWriter};
use grainlog_types::{Field, Result};

/// Every table starts with these, so that short keys meet each conversion.
const DECLARED: [(&str, &str); 7] = [
    ("ts", "DateTime64(3)"),
    ("a", "UInt8"),
    ("b", "Nullable(Float32)"),
    ("c", "Bool"),
    ("d", "Date"),
    ("e", "UUID"),
    ("f", "Array(Int8)"),
];

libfuzzer_sys::fuzz_target!(|input: &[u8]| {
    let Some((&piece, stream)) = input.split_first() else { return };
    assert_eq!(ingest(stream, usize::MAX), ingest(stream, usize::from(piece % 16) + 1));
});

/// Notes all that it is given.
#[derive(Default)]
struct Recorder {
    tables: HashMap<String, Vec<Field>>,
    events: Vec<String>,
}

impl Catalog for Recorder {
    type Table = (String, usize);

    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<Self::Table> {
        let declared = || DECLARED.map(|(name, ty)| Field::new(name, ty.parse().unwrap())).into();
        let fields = self.tables.entry(name.to_owned()).or_insert_with(declared);
        fields.extend_from_slice(wanted);
        Ok((name.to_owned(), fields.len()))
    }

    fn columns(&self, (name, _): &Self::Table) -> Vec<Column> {
        self.tables[name]
            .iter()
            .map(|field| Column { field: field.clone(), fill: Fill::TypeDefault, time_rank: None })
            .collect()
    }

    fn append(&mut self, table: &Self::Table, batches: Vec<Batch>) -> Result<()> {
        self.events.push(format!("{table:?} {batches:?}"));
        Ok(())
    }

    fn reject(&mut self, reason: &str, line: &[u8]) {
        self.events.push(format!("{reason} {line:?}"));
    }
}

fn ingest(stream: &[u8], piece: usize) -> Vec<String> {
    let (mut parser, mut writer) = (Parser::default(), RowWriter::new(Recorder::default()));
    for mut piece in stream.chunks(piece).chain([&[][..]]) {
        loop {
            parser.read_from(&mut piece, 1 << 16).unwrap();
            while let Some(line) = parser.next_line() {
                match line {
                    Ok(row) => writer.write(&row).unwrap(),
                    Err(bad) => writer.catalog().reject(bad.reason, bad.excerpt),
                }
            }
            if piece.is_empty() {
                break;
            }
        }
    }
    writer.flush().unwrap();
    std::mem::take(&mut writer.catalog().events)
}
