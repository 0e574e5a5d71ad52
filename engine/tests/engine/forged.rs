//! A part whose bytes are wrong under checksums that match gives rows or an error, and never a panic.

use std::fs;
use std::sync::Arc;

use grainlog_engine::{Engine, IndexKind, Input, MapEntry, Measure, ReadRequest, Result, Table};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Pattern, Predicate};
use grainlog_types::{ColumnType, Field};

use crate::checksums::{TRAILER_BYTES, mend_checksums};
use crate::model::{self, EVERY_ROW, Model, Value};

/// Changes one byte of the table's only part at a time: the `chosen` ones, and then `drawn` others. Each time it makes
/// every request, and groups by `key`.
fn forge(model: Model, chosen: impl Fn(&[u8]) -> Vec<(usize, u8)>, drawn: usize, requests: &[ReadRequest], key: u32) {
    model.table.flush().unwrap();
    let path = model.table_folder().join("1.part");
    let Model { engine, table, folder, .. } = model;
    let failures = |table: &Table| {
        let (keys, measures) = ([Input::Column(ColumnId(key))], [Measure::Max(Input::Column(ColumnId(2)))]);
        let groups = table.snapshot().group(model::request(&[], EVERY_ROW), vec![], Arc::default(), &keys, &measures);
        let fails = |request: &&ReadRequest| {
            let blocks = table.snapshot().read((*request).clone(), Vec::new(), Arc::default());
            blocks.and_then(Iterator::collect::<Result<Vec<_>>>).is_err()
        };
        usize::from(groups.and_then(|mut groups| groups.next_batch()).is_err()) + requests.iter().filter(fails).count()
    };
    assert_eq!(failures(&table), 0);
    drop((engine, table));

    let (whole, mut random, mut refusals) = (fs::read(&path).unwrap(), fastrand::Rng::with_seed(1), 0);
    let draws = std::iter::repeat_with(|| {
        let at = random.usize(..whole.len() - TRAILER_BYTES);
        (at, [0, 0xff, whole[at] ^ 1 << random.u8(..8), random.u8(..)][random.usize(..4)])
    });
    let drawn = drawn * std::env::var("GRAINLOG_SEEDS").map_or(1, |seeds| seeds.parse().unwrap());
    for (at, byte) in chosen(&whole).into_iter().chain(draws.take(drawn)) {
        let mut part = whole.clone();
        part[at] = byte;
        mend_checksums(&mut part);
        fs::write(&path, part).unwrap();
        let table = Engine::open(folder.path()).unwrap().table("default", "t");
        refusals += table.map_or(1, |table| failures(&table));
    }
    assert!(refusals > 0);
}

fn equals(column: ColumnId, literal: Literal) -> Predicate {
    Predicate::Column(column, ColumnTest::Compare(Comparison::Equal, literal))
}

fn top_three(by: u32, columns: &[u32]) -> ReadRequest {
    ReadRequest { order: vec![model::key(by, true)], limit: Some(3), ..model::request(columns, EVERY_ROW) }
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

    let token = |word| Predicate::Column(ColumnId(3), ColumnTest::Text(Pattern::token(word, false).unwrap()));
    let searches = [
        Predicate::Or(vec![token("refused"), token("30")]),
        Predicate::Column(ColumnId(3), ColumnTest::Text(Pattern::like("%fuse%", false).unwrap())),
        Predicate::Or(vec![equals(ColumnId(2), Literal::Int(5)), equals(ColumnId(5), Literal::Bytes(b"warn".into()))]),
    ];
    let mut requests = vec![model::everything(&model.table), top_three(2, &[3, 4]), top_three(3, &[3, 4])];
    requests.extend(searches.map(|search| model::request(&[1], search)));
    // The part starts with a table of summaries, in which this byte says whether the bounds are strings.
    // A term index starts with its number of granules, 2, and flags. Its FST's version, also 2, comes 12 bytes later.
    let is_term_index =
        |bytes: &[u8]| bytes.starts_with(&[2, 0, 0, 0x40]) && bytes[6..].starts_with(&[0, 0, 0, 0, 0, 0, 2, 0, 0, 0]);
    let chosen = |whole: &[u8]| vec![(4, 0), (whole.windows(16).position(is_term_index).unwrap() + 3, 0xff)];
    forge(model, chosen, 800, &requests, 5);
}

#[test]
fn no_changed_byte_of_rare_keys_groups_or_maps_causes_a_panic() {
    let mut model =
        Model::new(model::schema(&[("Int64", &[]), ("Int64", &[]), ("Map(String, String)", &[])], &[1], 32));
    let types = [&[ColumnType::String, ColumnType::String, ColumnType::Int64][..]; 2].concat();
    let keys = types.into_iter().enumerate().map(|(number, ty)| Field::new(format!("k{number}"), ty.nullable()));
    model.table.add_keys(&keys.collect::<Vec<_>>()).unwrap();
    // The map, then a pod with its node and port, and then three rare keys.
    let row = |n: i64| {
        let (pod, text) = (n * 7 % 5, Value::Text);
        let every = |period: i64, value| if n % period == 0 { value } else { Value::Null };
        vec![
            Value::Int(n),
            Value::Int(n % 9),
            text(format!("zone=z{},key{}={n},zone=again", n % 2, n % 11)),
            text(format!("pod-{pod}")),
            text(format!("node-{}", pod % 3)),
            Value::Int(8000 + pod),
            every(7, text(format!("job {n}"))),
            every(30, text("same".into())),
            every(9, Value::Int(n * n)),
        ]
    };
    model.insert((0..256).map(row).collect());

    let entries = ["zone", "key3"].map(|key| MapEntry { map: ColumnId(3), key: key.into() }).to_vec();
    let [zone, rare_entry] = [0, 1].map(ColumnId::of_entry);
    let in_map = Predicate::And(vec![equals(zone, Literal::Bytes(b"z1".into())), equals(ColumnId(2), Literal::Int(3))]);
    let searches = [equals(ColumnId(5), Literal::Bytes(b"node-1".into())), equals(ColumnId(9), Literal::Int(81))];
    let mut requests = vec![model::everything(&model.table), top_three(9, &[ColumnId::ROW.0]), top_three(6, &[7, 8])];
    requests.push(ReadRequest { entries, ..model::request(&[rare_entry.0], in_map) });
    requests.extend(searches.map(|search| model::request(&[1], search)));
    forge(model, |_| Vec::new(), 800, &requests, 5);
}
