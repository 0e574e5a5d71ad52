//! All tables share one budget for their unflushed rows. No background thread runs here, so writers do every flush.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use grainlog_engine::{Batch, ColumnRole, DEFAULT_DATABASE, Engine, Maintenance, Result, Table, TableSchema};
use grainlog_types::{Block, ColumnType, StringColumn};

use crate::machine::{Machine, Moment};
use crate::schedule::DATA;

const BUDGET: usize = 64 << 10;
/// With its offset and its `_seq`.
const ROW_BYTES: usize = 256;
const BUDGET_ROWS: usize = BUDGET / ROW_BYTES;

fn open(machine: &Machine, budget: usize) -> Arc<Engine> {
    Engine::open_with_budget(machine.platform(), Path::new(DATA), budget).unwrap()
}

fn create(engine: &Engine, count: usize) -> Vec<Arc<Table>> {
    let mut schema = TableSchema::default();
    schema.add_column("message", ColumnType::String, ColumnRole::Plain, Vec::new());
    (0..count)
        .map(|number| engine.create_table(DEFAULT_DATABASE, &format!("t{number}"), schema.clone()).unwrap())
        .collect()
}

fn batch(table: &Table, rows: usize) -> [Batch; 1] {
    let messages = StringColumn::from_iter_values(vec!["x".repeat(ROW_BYTES - 16); rows]);
    [Batch::dense(vec![table.schema().columns[0].id], Block::new(vec![Arc::new(messages)]))]
}

fn insert(table: &Table, rows: usize) -> Result<()> {
    table.commit(table.append(&batch(table, rows))?)
}

fn parts(table: &Table) -> usize {
    table.snapshot().parts().unwrap().len()
}

fn all_rows(engine: &Engine) -> Vec<u64> {
    let rows = |(database, name): &(String, String)| engine.table(database, name).unwrap().snapshot().rows();
    engine.table_names().iter().map(rows).collect()
}

#[test]
fn many_tables_stay_within_it_and_keep_every_row() {
    let machine = Machine::new(1);
    let engine = open(&machine, BUDGET);
    let tables = create(&engine, 30);
    for table in tables.iter().cycle().take(30 * 20) {
        insert(table, 4).unwrap();
        assert!(engine.unflushed_bytes() < BUDGET + 4 * ROW_BYTES);
    }
    machine.state().reboot(true);
    assert_eq!(all_rows(&open(&machine, BUDGET)), [80; 30]);
}

#[test]
fn the_largest_table_is_flushed_and_a_dropped_one_gives_its_share_back() {
    let engine = open(&Machine::new(1), BUDGET);
    let tables = create(&engine, 3);
    for (table, eighths) in tables.iter().zip([1, 4, 3]) {
        insert(table, BUDGET_ROWS / 8 * eighths).unwrap();
    }
    insert(&tables[0], 1).unwrap();
    assert_eq!(tables.iter().map(|table| parts(table)).collect::<Vec<_>>(), [0, 1, 0]);
    engine.drop_table(DEFAULT_DATABASE, "t2").unwrap();
    assert_eq!(engine.unflushed_bytes(), BUDGET / 8 + ROW_BYTES);
}

#[test]
fn a_request_may_be_larger_than_it_in_each_of_several_tables() {
    let engine = open(&Machine::new(1), BUDGET);
    let tables = create(&engine, 4);
    let schema = tables[0].schema();
    for _ in 0..2 {
        let admit = |table| Table::admit(table, &schema, &batch(table, 2 * BUDGET_ROWS), None).unwrap();
        let admitted: Vec<_> = tables.iter().map(|table| admit(table)).collect();
        for (table, admitted) in tables.iter().zip(admitted) {
            table.commit(admitted.append().unwrap().ticket).unwrap();
        }
    }
    assert_eq!(all_rows(&engine), [4 * BUDGET_ROWS as u64; 4]);
    engine.flush().unwrap();
    assert_eq!(engine.unflushed_bytes(), 0);
}

#[test]
fn tables_that_cannot_flush_refuse_only_their_own_writes() {
    let machine = Machine::new(1);
    let engine = open(&machine, BUDGET);
    let tables = create(&engine, 3);
    machine.state().refuses_file =
        |path| path.extension().is_some_and(|end| end == "part") && !path.parent().unwrap().ends_with("3");

    insert(&tables[0], 2 * BUDGET_ROWS).unwrap();
    assert!(insert(&tables[0], 1).is_err());
    (0..BUDGET_ROWS).for_each(|_| insert(&tables[2], 1).unwrap());
    assert_eq!(parts(&tables[2]), 3, "it has a quarter of the budget");

    insert(&tables[1], BUDGET_ROWS / 2).unwrap();
    assert!(insert(&tables[1], 1).is_err());
    (0..5).for_each(|_| insert(&tables[2], 1).unwrap());
    assert_eq!(engine.unflushed_bytes(), 2 * BUDGET + BUDGET / 2 + ROW_BYTES);

    machine.state().refuses_file = |_| false;
    tables.iter().for_each(|table| insert(table, 1).unwrap());
    assert_eq!(all_rows(&engine), [2 * BUDGET_ROWS + 1, BUDGET_ROWS / 2 + 1, BUDGET_ROWS + 6].map(|rows| rows as u64));
}

#[test]
fn a_flush_that_hangs_holds_up_no_other_table() {
    let machine = Machine::new(1);
    let engine = open(&machine, BUDGET);
    let tables = create(&engine, 2);
    insert(&tables[0], 2 * BUDGET_ROWS).unwrap();
    let (clock, other) = (machine.clone(), tables[1].clone());
    let write_meanwhile = move |moment| {
        if moment == Moment::WritingPart && other.snapshot().rows() == 0 {
            clock.state().now += Duration::from_secs(60);
            (0..16).for_each(|_| insert(&other, BUDGET_ROWS / 8).unwrap());
        }
    };
    machine.with_other_thread(|| tables[0].flush().unwrap(), write_meanwhile);
    assert_eq!(all_rows(&engine), [2 * BUDGET_ROWS as u64; 2]);
    assert!(engine.unflushed_bytes() <= BUDGET / 4);
}

#[test]
fn a_restart_flushes_the_logs_that_it_has_no_room_for() {
    let machine = Machine::new(1);
    create(&open(&machine, 100 * BUDGET), 20).iter().for_each(|table| insert(table, BUDGET_ROWS / 3).unwrap());
    machine.state().reboot(true);
    let engine = open(&machine, BUDGET);
    assert!((1..BUDGET).contains(&engine.unflushed_bytes()));
    assert_eq!(all_rows(&engine), [BUDGET_ROWS as u64 / 3; 20]);
}

#[test]
fn writers_on_many_threads_share_it_with_the_background() {
    const WRITERS: usize = 6;
    let engine = open(&Machine::new(1), BUDGET);
    let (tables, _maintenance) = (create(&engine, 10), Maintenance::start(&engine).unwrap());
    let write = |first| {
        for table in tables.iter().cycle().skip(first).take(100) {
            insert(table, 8).unwrap();
            assert!(engine.unflushed_bytes() < BUDGET + WRITERS * 8 * ROW_BYTES);
        }
    };
    std::thread::scope(|scope| (0..WRITERS).for_each(|first| _ = scope.spawn(move || write(first))));
    assert_eq!(all_rows(&engine), [WRITERS as u64 * 80; 10]);
}
