//! A disk with no room at all, and the ways out of it.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use arrow::array::Int64Array;
use grainlog_engine::{DEFAULT_DATABASE, Engine, Result, Table};
use grainlog_types::{Block, ErrorCode};

use crate::machine::Machine;
use crate::rows::{self, rows_where};
use crate::schedule::DATA;

fn insert(table: &Table, ids: std::ops::Range<i64>) -> Result<()> {
    table.commit(table.append(&[rows::batch(&table.schema(), &ids.collect::<Vec<_>>())])?)
}

/// Rows 0 to 19 are in parts, and 20 to 29 in the log.
fn filled() -> (Machine, Arc<Engine>, Arc<Table>) {
    let machine = Machine::new(1);
    let engine = Engine::open_on(machine.platform(), Path::new(DATA)).unwrap();
    let table = engine.create_table(DEFAULT_DATABASE, "t", rows::schema(true, 8)).unwrap();
    engine.keep_room().unwrap();
    insert(&table, 0..20).and_then(|()| table.flush()).unwrap();
    // Just enough for one more write, whose room the next flush will need.
    machine.state().set_room(Some(24_000));
    insert(&table, 20..30).unwrap();
    machine.state().set_room(Some(0));
    (machine, engine, table)
}

#[test]
fn the_log_can_always_be_flushed() {
    for restarts in [false, true] {
        let (machine, mut engine, _) = filled();
        if restarts {
            machine.state().reboot(true);
            engine = Engine::open_on(machine.platform(), Path::new(DATA)).unwrap();
        }
        engine.flush().unwrap();
        let parts = engine.table(DEFAULT_DATABASE, "t").unwrap().snapshot().parts().unwrap();
        assert_eq!(parts.iter().map(|part| part.rows).sum::<u64>(), 30);
    }
}

#[test]
fn a_write_that_was_admitted_has_its_room() {
    let (machine, _engine, table) = filled();
    machine.state().set_room(None);
    let schema = table.schema();
    let admitted = table.admit(&schema, &[rows::batch(&schema, &[30, 31])], None).unwrap();
    machine.state().set_room(Some(0));
    table.commit(admitted.append().unwrap().ticket).unwrap();
    assert_eq!(rows::observe(&table.snapshot()).unwrap().rows, rows_where(|id| id < 32));
}

#[test]
fn it_refuses_writes_serves_reads_and_recovers_when_there_is_room() {
    let (machine, engine, table) = filled();
    table.flush().unwrap();
    machine.state().set_room(Some(0));
    for refused in [insert(&table, 30..40), table.optimize()] {
        assert_eq!(grainlog_types::Error::from(refused.unwrap_err()).code, ErrorCode::NotEnoughSpace);
    }
    assert_eq!(rows::observe(&table.snapshot()).unwrap().rows, rows_where(|id| id < 30));
    assert_eq!((engine.health().is_disk_full, engine.health().refused_writes), (true, 1));

    machine.state().reboot(true);
    let engine = Engine::open_on(machine.platform(), Path::new(DATA)).unwrap();
    let table = engine.table(DEFAULT_DATABASE, "t").unwrap();
    assert_eq!(rows::observe(&table.snapshot()).unwrap().rows, rows_where(|id| id < 30));
    machine.state().set_room(None);
    insert(&table, 40..50).unwrap();
    assert_eq!(rows::observe(&table.snapshot()).unwrap().rows, rows_where(|id| id < 30 || (40..50).contains(&id)));
}

#[test]
fn data_can_still_be_dropped() {
    type Removal = fn(&Table) -> Result<()>;
    let removals: [(Removal, u128); 3] = [
        (|table| table.truncate().map(drop), 0),
        (|table| table.expire(), 0),
        (
            |table| table.drop_partition(&Block::new(vec![Arc::new(Int64Array::from(vec![0]))])).map(drop),
            rows_where(|id| id < 30 && id % 2 == 1),
        ),
    ];
    for (remove, left) in removals {
        let (machine, _engine, table) = filled();
        machine.state().now = Duration::from_secs(1000);
        remove(&table).unwrap();
        assert_eq!(rows::observe(&table.snapshot()).unwrap().rows, left);
    }
    let (_, engine, _) = filled();
    engine.drop_table(DEFAULT_DATABASE, "t").unwrap();
    assert!(engine.table_names().is_empty());
}
