//! The real engine on a simulated disk and clock. A seed fixes every action and every fault, so it replays a failure.
//!
//! `SCHEDULES=100000` runs that many, and `SEED=7` runs one and prints its steps.

// Helpers fail a test by panicking, just as the tests themselves do.
#![allow(clippy::unwrap_used)]

mod actions;
mod budget;
mod cap;
mod days;
mod full_disk;
mod keys;
mod limits;
mod log_groups;
mod machine;
mod model;
mod repeats;
mod rows;
mod schedule;
mod storage;
mod store;
mod upgrade;
mod views;
mod wrong_clocks;

use std::path::Path;

use machine::Machine;

const QUICK_SCHEDULES: u64 = 1000;

fn variable(name: &str) -> Option<u64> {
    std::env::var(name).ok().map(|value| value.parse().unwrap())
}

fn run_schedules(usual: u64, run: impl Fn(&Machine) -> schedule::Verdict) {
    let replayed = variable("SEED");
    let seeds = replayed.map_or(0..variable("SCHEDULES").unwrap_or(usual), |seed| seed..seed + 1);
    let mut failures = Vec::new();
    for seed in seeds.clone() {
        let machine = Machine::new(seed);
        machine.state().prints_steps = replayed.is_some();
        let outcome = std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| run(&machine)));
        if let Err(broken) = outcome.unwrap_or_else(|_| Err("It panicked".into())) {
            println!("SEED={seed}: {}", if replayed.is_some() { &broken } else { broken.lines().next().unwrap() });
            failures.push(seed);
        }
    }
    println!("{} schedules, {} failed", seeds.count(), failures.len());
    assert!(failures.is_empty());
}

#[test]
fn every_acknowledged_row_is_there_exactly_once() {
    run_schedules(QUICK_SCHEDULES, schedule::run);
}

#[test]
fn a_seed_takes_the_same_steps_each_time() {
    let digest = |seed| {
        let machine = Machine::new(seed);
        schedule::run(&machine).unwrap();
        machine.state().digest()
    };
    for seed in 0..20 {
        assert_eq!(digest(seed), digest(seed));
        assert_ne!(digest(seed), digest(seed + 1));
    }
}

#[test]
fn each_removed_fsync_is_caught() {
    type Removed = fn(&Path) -> bool;
    let removals: [(&str, Removed); 9] = [
        ("the log", |path| path.extension().is_some_and(|extension| extension == "wal")),
        ("a part", |path| path.extension().is_some_and(|extension| extension == "part")),
        ("a file of keys", |path| path.extension().is_some_and(|extension| extension == "keys")),
        ("a manifest", |path| path.ends_with("manifest.new")),
        ("the catalog", |path| path.ends_with("catalog.new")),
        ("a table's folder", |path| path.parent().is_some_and(|parent| parent.ends_with("tables"))),
        ("the folder of tables", |path| path.ends_with("tables")),
        ("the data folder", |path| path == Path::new(schedule::DATA)),
        ("the data folder's parent", |path| Some(path) == Path::new(schedule::DATA).parent()),
    ];
    for (what, skips_sync) in removals {
        let caught = (0..QUICK_SCHEDULES).position(|seed| {
            let machine = Machine::new(seed);
            machine.state().skips_sync = skips_sync;
            schedule::run(&machine).is_err()
        });
        println!("Without the fsync of {what}, seed {} fails", caught.expect(what));
    }
}
