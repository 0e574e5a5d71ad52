//! Any bytes give rows or rejected lines, and the same ones however the stream is cut into reads.
#![no_main]

use grainlog_ingest::line_protocol::Parser;
use grainlog_ingest::memory::Memory;
use grainlog_ingest::{Catalog, ColumnOrigin, RowWriter};
use grainlog_types::Field;

/// The table `t` starts with these, so that short keys meet each conversion.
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

fn ingest(stream: &[u8], piece: usize) -> Vec<String> {
    let (mut parser, mut writer) = (Parser::default(), RowWriter::new(Memory::default()));
    let declared = DECLARED.map(|(name, ty)| (Field::new(name, ty.parse().unwrap()), ColumnOrigin::Declared));
    writer.catalog().declare("t", declared.into());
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
    let memory = writer.catalog();
    let tables = memory.tables.iter().map(|(name, table)| format!("{name} {:?} {:?}", table.columns, table.batches));
    tables.chain([format!("{:?}", memory.rejected)]).collect()
}
