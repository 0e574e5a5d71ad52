//! Real nodes on a simulated object store. `SCHEDULES` and `SEED` work as for the disk.

mod bucket;
mod schedule;
mod views;

use self::bucket::Flaw;
use crate::machine::Machine;

const QUICK_SCHEDULES: u64 = 400;

#[test]
fn every_row_that_any_node_acknowledged_is_in_the_store_once() {
    crate::run_schedules(QUICK_SCHEDULES, |machine| schedule::run(machine, None));
}

#[test]
fn each_flaw_is_caught() {
    for flaw in [Flaw::PutHasNoCondition, Flaw::FencesAreDeleted, Flaw::ReadersAreIgnored] {
        let failures = (0..5 * QUICK_SCHEDULES).map(|seed| (seed, schedule::run(&Machine::new(seed), Some(flaw))));
        let mut failures = failures.filter_map(|(seed, verdict)| Some((seed, verdict.err()?)));
        let (seed, broken) = failures.next().unwrap_or_else(|| panic!("{flaw:?} goes unnoticed"));
        println!("With {flaw:?}, seed {seed} fails: {}", broken.lines().next().unwrap());
    }
}
