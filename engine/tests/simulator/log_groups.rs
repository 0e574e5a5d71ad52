//! Only the very last group of the log may be taken for a torn one.

use std::path::Path;
use std::sync::Arc;

use grainlog_engine::{DEFAULT_DATABASE, Engine, Error, FileSystem};

use crate::machine::Machine;
use crate::rows;
use crate::schedule::DATA;

#[test]
fn damage_to_a_group_is_noticed_though_all_of_the_next_came_while_it_was_synced() {
    let machine = Machine::new(1);
    let engine = Engine::open_on(machine.platform(), Path::new(DATA)).unwrap();
    let table = engine.create_table(DEFAULT_DATABASE, "t", rows::schema(false, 8)).unwrap();
    let writer = Arc::clone(&table);
    let append = move |id| writer.append(&[rows::batch(&writer.schema(), &[id])]).unwrap();
    let first = append(0);
    machine.with_other_thread(|| table.commit(first).unwrap(), move |_| _ = append(1));
    table.commit(table.append(&[]).unwrap()).unwrap();

    let log = Path::new(DATA).join("tables/1/1.wal");
    let mut bytes = machine.read(&log).unwrap();
    bytes[40] ^= 1;
    machine.create(&log).unwrap().append(&bytes).unwrap();
    let reopened = Engine::open_on(machine.platform(), Path::new(DATA)).unwrap().table(DEFAULT_DATABASE, "t");
    assert!(matches!(reopened, Err(Error::Damaged { path, .. }) if path == log));
}
