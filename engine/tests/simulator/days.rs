//! A table of logs that is partitioned by day, for the tests that need a calendar.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::{AsArray, Int64Array};
use arrow::datatypes::Int64Type;
use grainlog_engine::{
    Batch, ColumnRole, DEFAULT_DATABASE, Engine, ReadOptions, ReadRequest, Result, SortKey, Table, TableSchema,
};
use grainlog_index::{ColumnId, Predicate};
use grainlog_types::{Block, ColumnType};

use crate::machine::Machine;
use crate::schedule::DATA;

pub(crate) const DAY: i64 = 86_400;
/// In 2026.
const TODAY: i64 = 20_500;
const TIME: ColumnId = ColumnId(1);

/// It is noon.
pub(crate) fn machine() -> Machine {
    let machine = Machine::new(1);
    machine.state().now = Duration::from_secs(noon(0) as u64);
    machine
}

pub(crate) fn open(machine: &Machine) -> Arc<Engine> {
    Engine::open_on(machine.platform(), Path::new(DATA)).unwrap()
}

fn noon(day: i64) -> i64 {
    (TODAY + day) * DAY + DAY / 2
}

pub(crate) fn schema() -> TableSchema {
    let mut schema = TableSchema::default();
    schema.order_by = vec![schema.add_column("ts", ColumnType::DateTime64(0, None), ColumnRole::Plain, Vec::new())];
    schema.partition_by =
        vec![schema.add_column("day", ColumnType::Int64, ColumnRole::Hidden("day(ts)".into()), Vec::new())];
    schema.add_column("noise", ColumnType::Int64, ColumnRole::Plain, Vec::new());
    schema
}

pub(crate) fn create(engine: &Engine, name: &str) -> Arc<Table> {
    engine.create_table(DEFAULT_DATABASE, name, schema()).unwrap()
}

/// A row at noon of each day, counted from today. Each takes at least 8 bytes, however it is encoded.
pub(crate) fn batch(days: &[i64]) -> Batch {
    let mut random = fastrand::Rng::with_seed(1);
    let columns = [
        Int64Array::from_iter_values(days.iter().map(|&day| noon(day))),
        Int64Array::from_iter_values(days.iter().copied()),
        Int64Array::from_iter_values(days.iter().map(|_| random.i64(..))),
    ];
    let block = Block::new(columns.map(|column| Arc::new(column) as _).into());
    Batch::dense((1..=3).map(ColumnId).collect(), block)
}

pub(crate) fn write(table: &Table, days: impl IntoIterator<Item = i64>) -> Result<()> {
    table.commit(table.append(&[batch(&Vec::from_iter(days))])?)
}

pub(crate) fn store(table: &Table, days: impl IntoIterator<Item = i64>) {
    write(table, days).and_then(|()| table.flush()).unwrap();
}

pub(crate) fn drop_day(table: &Table, day: i64) -> Result<u64> {
    table.drop_partition(&Block::new(vec![Arc::new(Int64Array::from(vec![day]))]))
}

/// Each row's day, as the table's key orders them.
pub(crate) fn read(table: &Table) -> Vec<i64> {
    let request = ReadRequest {
        entries: Vec::new(),
        columns: vec![TIME],
        predicate: Predicate::Constant(Some(true)),
        order: vec![SortKey { column: TIME, descending: false, nulls_first: false }],
        offset: 0,
        limit: None,
        options: ReadOptions::default(),
    };
    let blocks = table.snapshot().read(request, Vec::new(), Arc::default()).unwrap();
    let times = blocks.flat_map(|block| block.unwrap().columns[0].as_primitive::<Int64Type>().values().to_vec());
    times.map(|time| time.div_euclid(DAY) - TODAY).collect()
}

pub(crate) fn distinct(table: &Table) -> Vec<i64> {
    let mut days = read(table);
    days.dedup();
    days
}
