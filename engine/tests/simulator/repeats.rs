//! A write that comes again with its digest is stored once.

use std::time::Duration;

use grainlog_engine::{DEFAULT_DATABASE, Once, Result, Table};

use crate::days::{self, create, machine, open, read};

/// A row of that day, which also makes its digest. Returns how many rows were stored.
fn send(table: &Table, day: i64) -> Result<u64> {
    let digest = Some(Once::ByDigest((day as u128 + 1) << 64));
    let appended = table.admit(&table.schema(), &[days::batch(&[day])], digest)?.append()?;
    table.commit(appended.ticket).map(|()| appended.rows)
}

#[test]
fn a_sender_that_tries_until_it_succeeds_doubles_nothing_wherever_the_server_dies() {
    for steps in 0..60 {
        let machine = machine();
        let table = create(&open(&machine), "t");
        machine.state().steps_to_live = Some(steps);
        _ = (0..4)
            .try_for_each(|day| send(&table, day).and_then(|_| if day % 2 == 1 { table.flush() } else { Ok(()) }));
        machine.state().reboot(steps % 3 > 0);
        let table = open(&machine).table(DEFAULT_DATABASE, "t").unwrap();
        (0..4).for_each(|day| _ = send(&table, day).unwrap());
        assert_eq!(read(&table), [0, 1, 2, 3], "after {steps} steps");
    }
}

#[test]
fn a_digest_is_forgotten_after_ten_minutes_and_with_the_tables_rows() {
    let machine = machine();
    let table = create(&open(&machine), "t");
    let stored_after = |seconds| {
        machine.state().now += Duration::from_secs(seconds);
        send(&table, 0).unwrap()
    };
    assert_eq!([0, 600, 1, 1].map(stored_after), [1, 0, 1, 0]);
    assert_eq!(table.truncate().unwrap(), 2);
    machine.state().reboot(true);
    assert_eq!(send(&open(&machine).table(DEFAULT_DATABASE, "t").unwrap(), 0).unwrap(), 1);
}

#[test]
fn of_two_that_were_admitted_together_one_is_stored() {
    let table = create(&open(&machine()), "t");
    let schema = table.schema();
    let both = [(); 2].map(|()| table.admit(&schema, &[days::batch(&[0])], Some(Once::ByDigest(1 << 64))).unwrap());
    let [first, second] = both.map(|admitted| admitted.append().unwrap());
    table.commit(second.ticket).unwrap();
    assert_eq!((first.rows, second.rows, read(&table)), (1, 0, vec![0]));
}
