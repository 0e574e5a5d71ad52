//! Blocks and their columns.

use std::sync::Arc;

use arrow::array::{Array, AsArray};
use fastrand::Rng;
use grainlog_protocol::{Codec, Data, Format, Revision, ServerPacket};
use grainlog_types::{Block, ErrorCode, Field, Result, StringColumn};

use crate::formats::write;
use crate::random;

fn encode(data: &Data, codec: Codec) -> Vec<u8> {
    let mut bytes = Vec::new();
    ServerPacket::Data(data.clone()).write(codec, &mut bytes);
    bytes
}

/// One column `c` of `FORMAT Native`.
fn native(rows: &[u8], ty: &str, values: &[u8]) -> Vec<u8> {
    [&[1], rows, &[1, b'c', ty.len() as u8], ty.as_bytes(), values].concat()
}

fn read_native(bytes: &[u8]) -> Result<Data> {
    Data::read_native(&mut &bytes[..])
}

fn words(numbers: &[u64]) -> Vec<u8> {
    numbers.iter().flat_map(|number| number.to_le_bytes()).collect()
}

#[test]
fn every_type_round_trips() {
    for seed in 0..1500 {
        let rng = &mut Rng::with_seed(seed);
        let sent = random::data(rng);
        let codec = Codec { revision: Revision::agree(rng.u64(54412..=54460)).unwrap(), compressed: rng.bool() };
        let bytes = encode(&sent, codec);
        let mut rest = &bytes[..];
        let ServerPacket::Data(received) = ServerPacket::read(&mut rest, codec).unwrap() else { panic!("seed {seed}") };
        assert!(rest.is_empty(), "seed {seed}");
        assert_eq!((&received.fields, &received.block.columns), (&sent.fields, &sent.block.columns), "seed {seed}");
    }
}

#[test]
fn a_dictionary_widens_its_positions_as_it_grows() {
    let fields = [Field::new("c", "LowCardinality(String)".parse().unwrap())];
    for distinct in [255, 256, 65_535, 65_536] {
        let block = Block::new(vec![Arc::new(StringColumn::from_iter_values((0..distinct).map(|n| n.to_string())))]);
        assert_eq!(read_native(&write(Format::NATIVE, None, &fields, &block)).unwrap().block.columns, block.columns);
    }
}

/// The bytes are ClickHouse's own for these values.
#[test]
fn native_matches_clickhouse() {
    let uuid = b"\x77\x66\x55\x44\x33\x22\x11\x00\xff\xee\xdd\xcc\xbb\xaa\x99\x88".to_vec();
    let nullable = [&words(&[1, 0x600, 3])[..], b"\0\0\x01a", &words(&[1]), b"\x02"].concat();
    let array = [&words(&[1, 1, 0x600, 2])[..], b"\0\x01a", &words(&[1]), b"\x01"].concat();
    for (ty, values, text) in [
        ("UUID", uuid, "00112233-4455-6677-8899-aabbccddeeff\n"),
        ("LowCardinality(Nullable(String))", nullable, "a\n"),
        ("Array(LowCardinality(String))", array, "['a']\n"),
        ("Array(LowCardinality(String))", words(&[1, 0]), "[]\n"),
        ("Nullable(Nothing)", b"\x010".to_vec(), "\\N\n"),
        ("Array(Nothing)", words(&[0]), "[]\n"),
    ] {
        let bytes = native(&[1], ty, &values);
        let Data { fields, block } = read_native(&bytes).unwrap();
        assert_eq!(write(Format::TAB_SEPARATED, None, &fields, &block), text.as_bytes(), "{ty}");
        assert_eq!(write(Format::NATIVE, None, &fields, &block), bytes, "{ty}");
    }
}

#[test]
fn bytes_that_are_not_utf8_are_kept() {
    // Joined, the two strings would be a valid "é".
    let data = read_native(&native(&[2], "String", b"\x02a\xC3\x01\xA9")).unwrap();
    assert_eq!(data.block.columns[0].as_binary::<i64>(), &StringColumn::from_iter_values([&b"a\xc3"[..], b"\xa9"]));
}

#[test]
fn a_bad_block_names_its_fault() {
    const HUGE: &[u8] = b"\xFF\xFF\xFF\xFF\xFF\xFF\xFF\xFF\x7F";
    let dictionary = |flags, position: u8| [&words(&[1, flags, 1])[..], b"\x01a", &words(&[1]), &[position]].concat();
    // 16,384 rows that each name one string of 128 KiB.
    let bomb =
        [&words(&[1, 0x600, 1])[..], b"\x80\x80\x08", &[b'x'; 1 << 17], &words(&[1 << 14]), &[0; 1 << 14]].concat();
    for (bytes, code, cause) in [
        (native(HUGE, "UInt64", b""), ErrorCode::TooManyBytes, "at most 1024 MiB"),
        (native(&[1], "String", HUGE), ErrorCode::TooManyBytes, "Column `c`"),
        (native(b"\x80\x80\x01", "LowCardinality(String)", &bomb), ErrorCode::TooManyBytes, "at most"),
        (native(&[2], "UInt8", &[1]), ErrorCode::IncorrectData, "middle of a block"),
        (native(&[2], "Array(UInt8)", &words(&[2, 1])), ErrorCode::IncorrectData, "offsets"),
        (native(&[1], "LowCardinality(String)", &dictionary(0x600, 1)), ErrorCode::IncorrectData, "Position 1"),
        (native(&[1], "LowCardinality(String)", &dictionary(0x700, 0)), ErrorCode::IncorrectData, "own dictionary"),
        (native(&[1], "Point", &[0; 16]), ErrorCode::UnknownType, "Point"),
        ([&[0], HUGE].concat(), ErrorCode::IncorrectData, "no columns"),
    ] {
        let error = read_native(&bytes).unwrap_err();
        assert!(error.code == code && error.message.contains(cause), "{cause}: {error}");
    }
}

#[test]
fn a_damaged_block_is_an_error_or_a_valid_block() {
    for seed in 0..3000 {
        let rng = &mut Rng::with_seed(seed);
        let mut bytes = encode(&random::data(rng), Codec::default());
        let cut = rng.usize(..bytes.len());
        assert!(ServerPacket::read(&mut &bytes[..cut], Codec::default()).is_err(), "seed {seed}");

        bytes[cut] = rng.choice([0, 1, 2, 0x7F, 0x80, 0xFF]).unwrap();
        if let Ok(ServerPacket::Data(data)) = ServerPacket::read(&mut &bytes[..], Codec::default()) {
            for (field, column) in data.fields.iter().zip(&data.block.columns) {
                assert_eq!(
                    (column.data_type(), column.len()),
                    (&field.ty.arrow_type(), data.block.rows),
                    "seed {seed}"
                );
                column.to_data().validate_full().unwrap();
            }
        }
    }
}
