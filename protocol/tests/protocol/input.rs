//! Reading formats. The top-level `tests/` compare both directions with ClickHouse.

use std::io::BufReader;

use fastrand::Rng;
use grainlog_protocol::{Data, Format, FormatOptions, InputBlock, read_rows};
use grainlog_types::{ErrorCode, Field, Result};

use crate::formats::write;
use crate::random;

const TEXT_FORMATS: [&str; 6] =
    ["TSV", "CSVWithNamesAndTypes", "JSON", "JSONCompact", "JSONEachRow", "JSONCompactEachRowWithNames"];
const BINARY_FORMATS: [&str; 5] = ["RowBinary", "RowBinaryWithNamesAndTypes", "Arrow", "ArrowStream", "Parquet"];

fn read(format: Format, columns: &[Field], bytes: &[u8]) -> Result<Vec<InputBlock>> {
    let mut blocks = Vec::new();
    read_rows(format, FormatOptions::default(), columns, &mut BufReader::with_capacity(4099, bytes), &mut |block| {
        blocks.push(block);
        Ok(())
    })?;
    Ok(blocks)
}

fn as_bytes(blocks: &[InputBlock]) -> Vec<u8> {
    blocks.iter().flat_map(|rows| write(Format::TAB_SEPARATED, None, &rows.fields, &rows.block)).collect()
}

fn as_text(blocks: &[InputBlock]) -> String {
    String::from_utf8(as_bytes(blocks)).unwrap()
}

#[test]
fn row_binary_gives_back_any_block() {
    for seed in 0..300 {
        let Data { fields, block } = random::data(&mut Rng::with_seed(seed));
        for format in ["RowBinary", "RowBinaryWithNames", "RowBinaryWithNamesAndTypes"] {
            let format = Format::named(format).unwrap();
            let blocks = read(format, &fields, &write(format, None, &fields, &block)).unwrap();
            assert_eq!(as_bytes(&blocks), write(Format::TAB_SEPARATED, None, &fields, &block), "seed {seed}");
        }
    }
}

/// The input is longer than one read, and each seed cuts it at another place in a row.
#[test]
fn a_row_is_the_same_wherever_a_read_ends() {
    let columns = ["a", "b"].map(|name| Field::new(name, "String".parse().unwrap()));
    for (format, row) in [
        ("TSV", "é\"語\\\\\\n\t-1.5e+3\r\n"),
        ("CSV", "\"é\"\"語\\\n\" , -1.5e+3\r\n"),
        ("JSONEachRow", "{\"b\":-1.5e+3,\"x\":[null],\"a\":\"\\u00e9\\\"語\\\\\\n\"},\r\n"),
    ] {
        let first = row.replace("-1.5", &"1".repeat((256 << 10) - 3 * row.len()));
        for shift in 0..row.len() {
            let input = first.replacen('1', &"1".repeat(shift + 1), 1) + &row.repeat(4);
            let text = as_text(&read(Format::named(format).unwrap(), &columns, input.as_bytes()).unwrap());
            assert_eq!(text.split_once('\n').unwrap().1, "é\"語\\\\\\n\t-1.5e+3\n".repeat(4), "{format} at {shift}");
        }
    }
}

#[test]
fn damaged_input_is_read_or_blamed_on_the_data() {
    let mut refused = 0;
    for seed in 0..100 {
        let rng = &mut Rng::with_seed(seed);
        let Data { fields, block } = random::data(rng);
        for format in TEXT_FORMATS.iter().chain(&BINARY_FORMATS).map(|name| Format::named(name).unwrap()) {
            let mut bytes = write(format, None, &fields, &block);
            let rows: usize = read(format, &fields, &bytes).unwrap().iter().map(|rows| rows.block.rows).sum();
            assert_eq!(rows, block.rows, "seed {seed} in {}", format.name());
            if let Some(last) = bytes.len().checked_sub(1) {
                bytes[rng.usize(..=last)] = rng.choice([0, 1, 0x7F, 0xFF, b'"', b'\\', b'\n']).unwrap();
                bytes.truncate(rng.usize(..4 * bytes.len()));
            }
            if let Err(error) = read(format, &fields, &bytes) {
                assert_ne!(error.code, ErrorCode::LogicalError, "seed {seed} in {}: {error}", format.name());
                refused += 1;
            }
        }
    }
    assert!(refused > 100);
}
