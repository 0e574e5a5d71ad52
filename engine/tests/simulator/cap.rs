//! The cap on the disk takes the oldest rows, and no more than it must.

use std::iter::repeat_n;
use std::time::Duration;

use grainlog_engine::{DEFAULT_DATABASE, Engine, Table};

use crate::days::{self, DAY, create, distinct, machine, open, store};

fn bytes(table: &Table) -> u64 {
    table.snapshot().parts().unwrap().iter().map(|part| part.bytes_on_disk).sum()
}

/// Whether the tables then fit.
fn cap(engine: &Engine, max_bytes: u64) -> bool {
    let mut retention = engine.retention();
    retention.max_bytes = Some(max_bytes);
    engine.set_retention(retention);
    engine.keep_room().unwrap()
}

#[test]
fn nothing_is_dropped_for_a_log_whose_parts_fit() {
    let engine = open(&machine());
    let (old, busy) = (create(&engine, "old"), create(&engine, "busy"));
    store(&old, -29..=0);
    // In memory a row takes 32 bytes, and 8 or 9 in a part.
    days::write(&busy, repeat_n(0, 10_000)).unwrap();
    assert!(cap(&engine, bytes(&old) + 120_000));
    assert_eq!((distinct(&old).len(), busy.snapshot().rows()), (30, 10_000));
}

#[test]
fn rows_from_the_future_do_not_cost_today() {
    let engine = open(&machine());
    let table = create(&engine, "t");
    store(&table, [-2, -1, 1, 400].into_iter().chain(repeat_n(0, 2000)));
    assert!(!cap(&engine, 1000));
    assert_eq!(distinct(&table), [0, 1, 400]);
}

#[test]
fn rows_from_the_future_go_by_when_they_came() {
    let machine = machine();
    let engine = open(&machine);
    let table = create(&engine, "t");
    store(&table, (100..200).chain([-1]));
    machine.state().now += Duration::from_secs(3 * DAY as u64);
    store(&table, [2, 3]);
    assert!(cap(&engine, bytes(&table) - 1));
    assert_eq!(distinct(&table).len(), 102);
    assert!(cap(&engine, bytes(&table) - 1));
    assert_eq!(distinct(&table), [2, 3]);

    store(&table, repeat_n(500, 5000));
    assert!(cap(&engine, 10_000));
    assert_eq!(distinct(&table), [3]);
}

#[test]
fn one_wrong_date_does_not_make_an_old_partition_new() {
    let engine = open(&machine());
    let table = create(&engine, "t");
    // Partitioned by something else than the time.
    for (partition, days) in [(7, [-9, 400]), (8, [-5, -4]), (9, [-1, 0])] {
        let mut batch = days::batch(&days);
        batch.block.columns[1] = days::batch(&[partition; 2]).block.columns.remove(1);
        table.append(&[batch]).and_then(|_| table.flush()).unwrap();
    }
    assert!(cap(&engine, bytes(&table) - 1));
    assert_eq!(distinct(&table), [-5, -4, -1, 0]);
}

#[test]
fn a_mixed_part_gives_up_its_oldest_rows_only() {
    let engine = open(&machine());
    let table = create(&engine, "t");
    store(&table, (-3000..-100).chain([-1, 0]));
    assert!(cap(&engine, bytes(&table) * 3 / 4));
    let kept = distinct(&table);
    assert!((-2300..-2000).contains(&kept[0]), "{}", kept[0]);
    assert_eq!(kept, Vec::from_iter((kept[0]..-100).chain([-1, 0])));
}

#[test]
fn it_makes_room_on_a_disk_that_writes_have_filled() {
    for restarts in [false, true] {
        let machine = machine();
        let mut engine = open(&machine);
        let mut table = create(&engine, "t");
        engine.keep_room().unwrap();
        machine.state().set_room(Some(1 << 20));
        let refused = (-30..0).find(|&day| days::write(&table, repeat_n(day, 10_000)).is_err()).unwrap();
        assert!(engine.health().is_disk_full);
        if restarts {
            machine.state().reboot(true);
            engine = open(&machine);
            table = engine.table(DEFAULT_DATABASE, "t").unwrap();
        }
        assert!(cap(&engine, 400_000));
        days::write(&table, repeat_n(0, 10_000)).unwrap();
        assert_eq!(distinct(&table), Vec::from_iter((refused - 4..refused).chain([0])));
        assert!(!engine.health().is_disk_full);
    }
}
