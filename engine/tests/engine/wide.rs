//! Wide, sparse tables: rare keys, columns that a pod determines, and keys that widen, against a plain scan.

use std::sync::Arc;

use fastrand::Rng;
use grainlog_engine::{Batch, ReadRequest, SparseColumn};
use grainlog_index::{ColumnId, ColumnTest, Comparison, Literal, Predicate};
use grainlog_types::{Block, ColumnType, Field};

use crate::model::{self, EVERY_ROW, Model, Row, Value};
use crate::plain_scan::{check_request, pick, predicate};

/// After the time come a pod's four columns, and then this many keys, by turns whole numbers, floats and text.
const KEYS: usize = 54;
const FIRST_KEY: u32 = 6;

fn wide_model(granule_rows: u32, order_by: &[u32]) -> Model {
    let model = Model::new(model::schema(&[("Int64", &[])], order_by, granule_rows));
    let types = [ColumnType::Int64, ColumnType::Float64, ColumnType::String];
    let pod = [2, 2, 0, 2].map(|kind| &types[kind]).into_iter();
    let fields = pod.chain(types.iter().cycle().take(KEYS)).enumerate();
    let fields: Vec<_> = fields.map(|(number, ty)| Field::new(format!("k{number}"), ty.clone().nullable())).collect();
    model.table.add_keys(&fields).unwrap();
    model
}

fn pod(number: usize, has_moved: bool) -> [Value; 4] {
    let or_null = |is_null: bool, value| if is_null { Value::Null } else { value };
    [
        or_null(number == 0, Value::Text(format!("api-7d9f{number:x}-pod"))),
        Value::Text(format!("node {}", number % 3 + usize::from(has_moved))),
        or_null(number % 4 == 1, Value::Int(8000 + number as i64 / 2)),
        or_null(number.is_multiple_of(3), Value::Text(["", "v1.2.0"][number % 2].into())),
    ]
}

/// Each write has its own idea of which keys are common, so a key is rare in some runs and not in others.
fn rows(random: &mut Rng, start: i64, count: usize, is_float: &[bool]) -> Vec<Row> {
    let rarities: Vec<_> = (0..KEYS).map(|_| pick(random, &[1, 2, 9, 20, 20, 40, 300, 3000, u32::MAX])).collect();
    let spreads: Vec<_> = (0..KEYS).map(|_| pick(random, &[1, 5, 1000, 1 << 40])).collect();
    let row = |number: usize| {
        let (time, own_pod) = (start + number as i64 / 2, random.usize(..12));
        let mut row = [&[Value::Int(time)][..], &pod(own_pod, own_pod == 5 && number % 700 > 600)].concat();
        row.extend((0..KEYS).map(|key| match (key % 3, random.i64(..=0) % spreads[key] + 3) {
            _ if random.u32(..rarities[key]) > 0 => Value::Null,
            (0, whole) if !is_float[key] => Value::Int(whole),
            (2, number) => Value::Text(format!("job {number} of user-{}", number % 7)),
            (_, 0) => Value::Float(f64::NAN),
            (_, number) => Value::Float(number as f64 / 4.0),
        }));
        row
    };
    (0..count).map(row).collect()
}

/// Gives each column but the time in the form that lists its rows.
fn insert_sparse(model: &mut Model, rows: Vec<Row>) {
    let Batch { columns, block, .. } = model::batch(&model.table.schema(), &rows);
    let sparse = columns.iter().zip(&block.columns).skip(1).map(|(&column, values)| {
        let held = arrow::compute::is_not_null(values).unwrap();
        let rows = held.values().set_indices().map(|row| row as u32).collect();
        SparseColumn { column, rows, values: arrow::compute::filter(values, &held).unwrap() }
    });
    let time = Block::new(vec![block.columns[0].clone()]);
    let batch = Batch { sparse: sparse.collect(), columns: vec![columns[0]], block: time };
    model.table.commit(model.table.append(&[batch]).unwrap()).unwrap();
    model.remember(rows);
}

fn widen(model: &mut Model, column: u32) {
    let schema = model.table.widen(ColumnId(column), ColumnType::Float64.nullable()).unwrap();
    assert_eq!(schema.column(ColumnId(column)).unwrap().ty, ColumnType::Float64.nullable());
    for value in model.rows.iter_mut().map(|row| &mut row[column as usize]) {
        if let Value::Int(whole) = *value {
            *value = Value::Float(whole as f64);
        }
    }
}

fn table(random: &mut Rng) -> Model {
    let mut model = wide_model(pick(random, &[4, 16, 64]), pick(random, &[&[1][..], &[]]));
    let mut is_float = [false; KEYS];
    for write in 0..5 {
        let key = 3 * random.usize(..KEYS / 3);
        if !std::mem::replace(&mut is_float[key], true) {
            widen(&mut model, FIRST_KEY + key as u32);
        }
        let count = pick(random, &[1, 40, 700, 1500]);
        let rows = rows(random, write * 200, count, &is_float);
        if random.bool() {
            insert_sparse(&mut model, rows)
        } else {
            model.insert(rows)
        }
        match random.u8(..6) {
            0..=2 => model.table.flush().unwrap(),
            3 => model.table.optimize().unwrap(),
            4 => model = model.reopen(|_| {}).unwrap(),
            _ => {}
        }
    }
    // The port, which the pod determines.
    if random.bool() {
        widen(&mut model, 4);
    }
    model
}

/// `GRAINLOG_SEEDS=200` runs many more.
#[test]
fn every_answer_on_a_wide_table_is_that_of_a_plain_scan() {
    for seed in 0..std::env::var("GRAINLOG_SEEDS").map_or(6, |seeds| seeds.parse().unwrap()) {
        let random = &mut Rng::with_seed(seed);
        let model = table(random);
        model.verify();
        let everything = Vec::from_iter(0..FIRST_KEY + KEYS as u32);
        for _ in 0..80 {
            let mut columns = [random.u32(2..FIRST_KEY), random.u32(FIRST_KEY..everything.len() as u32), 1].to_vec();
            columns.push(random.u32(FIRST_KEY..everything.len() as u32));
            let predicate = if random.u8(..8) == 0 { EVERY_ROW } else { predicate(random, &model, &columns, 2) };
            let shown = if random.u8(..10) == 0 { &everything[1..] } else { &columns };
            check_request(&model, model::request(&[&[0], shown].concat(), predicate), &columns, random, seed);
        }
        let unwanted = Predicate::Column(ColumnId(FIRST_KEY), ColumnTest::IsNull);
        let (schema, mut model) = (model.table.schema(), model);
        model.table.delete(&schema, model::request(&[], unwanted), Vec::new(), &Arc::default()).unwrap();
        model.rows.retain(|row| row[FIRST_KEY as usize] != Value::Null);
        model.verify();
    }
}

/// The size of a part of these rows, for each of them.
fn bytes_per_row(rows: impl Iterator<Item = Row>) -> f64 {
    let mut model = wide_model(1024, &[1]);
    model.insert(rows.collect());
    model.table.flush().unwrap();
    model.table.snapshot().parts().unwrap()[0].bytes_on_disk as f64 / model.rows.len() as f64
}

#[test]
fn a_pods_columns_together_cost_little_more_than_its_name() {
    let random = &mut Rng::with_seed(1);
    let pods: Vec<_> = (0..20_000).map(|_| pod(random.usize(..200), false)).collect();
    let with = |count: usize| {
        bytes_per_row(pods.iter().zip(0..).map(|(pod, time)| [&[Value::Int(time)], &pod[..count]].concat()))
    };
    assert!(with(4) < with(1) + 0.2, "{} against {}", with(4), with(1));
}

#[test]
fn a_rare_keys_value_costs_a_few_bytes() {
    let row = |time: i64| {
        let key = |key: i64| if key == time * 7 % (KEYS as i64 / 3) * 3 { Value::Int(time % 251) } else { Value::Null };
        [Value::Int(time)].into_iter().chain((-4..KEYS as i64).map(key)).collect()
    };
    let bytes = bytes_per_row((0..20_000).map(row));
    assert!(bytes < 3.5, "{bytes}");
}

#[test]
fn a_rare_key_settles_every_granule_and_feeds_the_kth_min() {
    let mut model = wide_model(64, &[1]);
    let row = |time: i64| {
        let key = if time % 50 == 0 { Value::Int(time / 50 % 10) } else { Value::Null };
        [vec![Value::Int(time)], vec![Value::Null; 4], vec![key]].concat()
    };
    model.insert((0..20_000).map(row).collect());
    model.table.flush().unwrap();
    let is_seven = Predicate::Column(ColumnId(FIRST_KEY), ColumnTest::Compare(Comparison::Equal, Literal::Int(7)));
    let (rows, counts) = model::read(&model.table, model::request(&[], is_seven.clone())).unwrap();
    assert_eq!((rows.len(), counts.granules_read), (40, 0));
    let newest = ReadRequest { order: vec![model::key(1, true)], limit: Some(3), ..model::request(&[1], is_seven) };
    let explanation = model.table.snapshot().explain(newest.clone(), Vec::new()).unwrap();
    assert_eq!(explanation.kth_min.map(|(_, granules)| granules), Some(3));
    assert_eq!(model::read(&model.table, newest.clone()).unwrap().0, model.expected(&newest));
}

#[test]
fn a_part_opens_only_when_a_query_reaches_it() {
    let mut model = Model::new(model::log_schema(64));
    for times in [0..500, 500..1000] {
        model.insert(model::log_rows(times));
        model.table.flush().unwrap();
    }
    let model = model.reopen(|folder| std::fs::write(folder.join("1.part"), "no part").unwrap()).unwrap();
    let newest = ReadRequest { order: vec![model::key(1, true)], limit: Some(3), ..model::request(&[3], EVERY_ROW) };
    let late = Predicate::Column(ColumnId(1), ColumnTest::Compare(Comparison::Greater, Literal::Int(990)));
    for request in [newest, model::request(&[3], late)] {
        assert_eq!(model::read(&model.table, request.clone()).unwrap().0, model.expected(&request));
    }
    assert_eq!(model.table.snapshot().damaged_parts(), 0);
    assert!(model::read(&model.table, model::everything(&model.table)).unwrap_err().to_string().contains("1.part"));
    assert_eq!(model.table.snapshot().damaged_parts(), 1);
}

#[test]
fn a_snapshot_still_reads_a_part_that_was_dropped_before_it_was_opened() {
    let mut model = Model::new(model::log_schema(64));
    model.insert(model::log_rows(0..100));
    model.table.flush().unwrap();
    let model = model.reopen(|_| {}).unwrap();
    let snapshot = model.table.snapshot();
    model.table.truncate().unwrap();
    let blocks = snapshot.read(model::everything(&model.table), Vec::new(), Arc::default()).unwrap();
    assert_eq!(blocks.map(|block| block.unwrap().rows).sum::<usize>(), 100);
}
