//! Rows that are dated far from the present are kept, and make no flood of parts.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use arrow::array::Int64Array;
use grainlog_engine::{DEFAULT_DATABASE, Error, Table, Ttl};

use crate::days::{self, DAY, create, machine, open, read, store};

fn parts(table: &Table) -> (usize, usize) {
    let parts = table.snapshot().parts().unwrap();
    (parts.len(), parts.iter().filter(|part| part.partition.is_none()).count())
}

#[test]
fn days_without_end_share_two_parts_and_today_keeps_its_own() {
    let table = create(&open(&machine()), "t");
    store(&table, (-30_000..-100).chain([-1, 0]).chain(100..30_000));
    assert_eq!(parts(&table), (4, 2));
    assert_eq!(read(&table).len(), 2 * 29_900 + 2);
}

#[test]
fn a_slow_drip_of_wrong_days_is_bounded_too() {
    let table = create(&open(&machine()), "t");
    (100..300).for_each(|day| store(&table, [day]));
    table.optimize().unwrap();
    assert_eq!(parts(&table), (41, 1));
    assert_eq!(read(&table), Vec::from_iter(100..300));
}

#[test]
fn old_logs_that_are_loaded_late_keep_their_days() {
    let table = create(&open(&machine()), "t");
    store(&table, -365..0);
    assert_eq!(parts(&table), (365, 0));
    store(&table, (-3000..-400).chain([-3001; 1024]).chain([-200]));
    assert_eq!(parts(&table), (368, 1));
}

#[test]
fn whatever_is_mixed_a_dropped_day_goes_whole_and_alone() {
    for seed in 0..10 {
        let (machine, mut random, mut expected) = (machine(), fastrand::Rng::with_seed(seed), Vec::new());
        let mut table = create(&open(&machine), "t");
        for _ in 0..25 {
            let mut day = || random.i64(-60..60) * [1, 300][random.usize(..2)];
            let (some_day, new_days) = (day(), Vec::from_iter((0..60).map(|_| day())));
            match random.u8(..6) {
                0 => table.optimize().unwrap(),
                1 => {
                    machine.state().reboot(true);
                    table = open(&machine).table(DEFAULT_DATABASE, "t").unwrap();
                }
                2 => {
                    let (day, before) = (random.choice(&expected).map_or(some_day, |&day| day), expected.len());
                    expected.retain(|&kept| kept != day);
                    assert_eq!(days::drop_day(&table, day).unwrap(), (before - expected.len()) as u64, "seed {seed}");
                }
                _ => {
                    days::write(&table, new_days.clone()).unwrap();
                    expected.extend(new_days);
                    expected.sort_unstable();
                }
            }
            assert_eq!(read(&table), expected, "seed {seed}");
        }
        table.flush().unwrap();
        assert!(parts(&table).1 > 0, "seed {seed} mixes nothing");
    }
}

#[test]
fn mixed_rows_expire_one_by_one_and_are_counted_as_they_come() {
    let mut schema = days::schema();
    schema.ttl = Some(Ttl { column: schema.order_by[0], seconds: 500 * DAY as u64 + 3600, whole_parts_only: true });
    let table = open(&machine()).create_table(DEFAULT_DATABASE, "t", schema).unwrap();
    let batch = days::batch(&Vec::from_iter(-1000..-100));
    assert_eq!(table.admit(&table.schema(), &[batch], None).unwrap().append().unwrap().expired_rows, 500);
    table.flush().unwrap();
    table.expire_if_due(&AtomicBool::new(false)).unwrap();
    assert_eq!(read(&table), Vec::from_iter(-500..-100));
}

#[test]
fn a_table_that_has_run_out_of_parts_gathers_its_small_ones() {
    let machine = machine();
    let table = create(&open(&machine), "t");
    let start = machine.state().now;
    // These rows are dated today, so none of them is mixed as it comes.
    for first in [1, 10_001] {
        let mut batch = days::batch(&[0; 10_000]);
        batch.block.columns[1] = Arc::new(Int64Array::from_iter_values(first..first + 10_000));
        table.append(&[batch]).and_then(|_| table.flush()).unwrap();
    }
    assert!(matches!(days::write(&table, [0]), Err(Error::TooManyParts)));
    machine.state().now = start + Duration::from_secs(100 * DAY as u64);
    days::write(&table, [100]).unwrap();
    assert!(matches!(parts(&table), (..20_000, 1)));
    assert_eq!(table.snapshot().rows(), 20_001);
}
