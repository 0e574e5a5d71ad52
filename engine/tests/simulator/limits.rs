//! What is past a limit is refused, and changes nothing. The simulated disk makes thousands of changes quick.

use std::path::Path;
use std::sync::Arc;

use arrow::array::Int64Array;
use grainlog_engine::{Batch, ColumnRole, DEFAULT_DATABASE, Engine, Error, MAX_COLUMNS, TableSchema};
use grainlog_types::{Block, ColumnType};

use crate::machine::Machine;
use crate::schedule::DATA;

fn engine() -> Arc<Engine> {
    Engine::open_on(Machine::new(1).platform(), Path::new(DATA)).unwrap()
}

fn add_columns(schema: &mut TableSchema, count: usize) {
    for _ in 0..count {
        schema.add_column(&format!("c{}", schema.columns.len()), ColumnType::Int64, ColumnRole::Plain, Vec::new());
    }
}

#[test]
fn columns_and_the_partitions_of_a_write_are_bounded() {
    let mut schema = TableSchema::default();
    add_columns(&mut schema, MAX_COLUMNS);
    let columns = vec![schema.columns[0].id];
    schema.partition_by = columns.clone();
    let table = engine().create_table(DEFAULT_DATABASE, "t", schema).unwrap();
    assert!(matches!(table.alter(|schema| add_columns(schema, 1)), Err(Error::Limit(_))));
    assert_eq!(table.schema().columns.len(), MAX_COLUMNS);

    let spread = |partitions: i64| {
        let block =
            Block::new(vec![Arc::new(Int64Array::from_iter_values((0..20_000i64).map(|row| row % partitions)))]);
        table.append(&[Batch::dense(columns.clone(), block)])
    };
    assert!(matches!(spread(10_001), Err(Error::TooManyPartitions)));
    table.commit(spread(10_000).unwrap()).unwrap();
    assert_eq!(table.snapshot().rows(), 20_000);
}

#[test]
fn databases_are_bounded() {
    let engine = engine();
    let refused = (0..).find_map(|number| engine.create_database(&format!("d{number}")).err());
    assert!(matches!(refused, Some(Error::Limit(_))) && engine.databases().len() == 1000);
}
