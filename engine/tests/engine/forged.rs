//! A part whose bytes are wrong under checksums that match gives rows or an error, and never a panic.

use std::fs;
use std::sync::Arc;

use grainlog_engine::{Engine, IndexKind, Input, Measure, ReadRequest, Table};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Pattern, Predicate};

use crate::model::{self, EVERY_ROW, Model, Value};

const BLOCK_BYTES: usize = 4096;
const TRAILER_BYTES: usize = 24;

/// The layout is in docs/file-format.md.
fn mend_checksums(part: &mut [u8]) {
    let trailer = part.len() - TRAILER_BYTES;
    let footer = trailer - u64::from_le_bytes(part[trailer..][..8].try_into().unwrap()) as usize;
    let checksum = crc32fast::hash(&part[footer..trailer + 12]);
    part[trailer + 12..][..4].copy_from_slice(&checksum.to_le_bytes());

    let blocks = footer.div_ceil(BLOCK_BYTES + 4);
    let (data, checksums) = part[..footer].split_at_mut(footer - 4 * blocks);
    for (block, checksum) in data.chunks(BLOCK_BYTES).zip(checksums.as_chunks_mut().0) {
        *checksum = crc32fast::hash(block).to_le_bytes();
    }
}

/// Returns how many of the reads failed.
fn read_every_way(table: &Table, searches: &[Predicate]) -> usize {
    let mut requests = vec![model::request(&[0, 1, 2, 3, 4, 5], EVERY_ROW)];
    requests.extend(searches.iter().map(|search| model::request(&[1], search.clone())));
    requests.extend([2, 3].map(|column| ReadRequest {
        order: vec![model::key(column, true)],
        limit: Some(3),
        ..model::request(&[3, 4], EVERY_ROW)
    }));
    let (keys, measures) = ([Input::Column(ColumnId(5))], [Measure::Max(Input::Column(ColumnId(2)))]);
    let grouped = table.snapshot().group(model::request(&[], EVERY_ROW), Vec::new(), Arc::default(), &keys, &measures);
    let grouped = grouped.and_then(|mut groups| groups.next_block());
    usize::from(grouped.is_err())
        + requests.into_iter().filter(|request| model::read(table, request.clone()).is_err()).count()
}

#[test]
fn no_changed_byte_causes_a_panic() {
    let (bloom, set) = (IndexKind::Bloom { false_positive_rate: 0.1 }, IndexKind::Set { max_values: 8 });
    let columns: [(&str, &[IndexKind]); 5] = [
        ("Int64", &[]),
        ("Nullable(Int64)", &[bloom]),
        ("Nullable(String)", &[IndexKind::Token]),
        ("Nullable(Float64)", &[]),
        ("Nullable(String)", &[set]),
    ];
    let mut model = Model::new(model::schema(&columns, &[1], 32));
    let rows = model::log_rows(740..804).into_iter().zip(0..).map(|(row, n): (_, usize)| {
        let took = if n % 5 == 0 { Value::Null } else { Value::Float((n * 37 % 101) as f64 / 10.0) };
        [row, vec![took, Value::Text(["info", "warn"][n % 2].into())]].concat()
    });
    model.insert(rows.collect());
    model.table.flush().unwrap();
    let path = model.table_folder().join("1.part");
    let Model { engine, table, folder, .. } = model;
    drop((engine, table));

    let token = |word| Predicate::Column(ColumnId(3), ColumnTest::Text(Pattern::token(word, false).unwrap()));
    let equals = |column, literal| Predicate::Column(ColumnId(column), ColumnTest::Compare(Comparison::Equal, literal));
    let searches = [
        Predicate::Or(vec![token("refused"), token("30")]),
        Predicate::Column(ColumnId(3), ColumnTest::Text(Pattern::like("%fuse%", false).unwrap())),
        Predicate::Or(vec![equals(2, Literal::Int(5)), equals(5, Literal::Bytes(b"warn".to_vec()))]),
    ];
    let (whole, mut random, mut refusals) = (fs::read(&path).unwrap(), fastrand::Rng::with_seed(1), 0);
    // The part starts with a table of summaries, in which this byte says whether the bounds are strings.
    // A term index starts with its number of granules, 2, and its FST's version, also 2, comes 12 bytes later.
    let is_term_index =
        |bytes: &[u8]| bytes.starts_with(&[2, 0, 0, 0]) && bytes[6..].starts_with(&[0, 0, 0, 0, 0, 0, 2, 0, 0, 0]);
    let found = [(4, 0), (whole.windows(16).position(is_term_index).unwrap() + 3, 0xff)];
    let drawn = std::iter::repeat_with(|| {
        let at = random.usize(..whole.len() - TRAILER_BYTES);
        (at, [0, 0xff, whole[at] ^ 1 << random.u8(..8), random.u8(..)][random.usize(..4)])
    });
    for (at, byte) in found.into_iter().chain(drawn.take(800)) {
        let mut part = whole.clone();
        part[at] = byte;
        mend_checksums(&mut part);
        fs::write(&path, part).unwrap();
        let table = Engine::open(folder.path()).unwrap().table("default", "t");
        refusals += table.map_or(1, |table| read_every_way(&table, &searches));
    }
    assert!(refusals > 0);
}
