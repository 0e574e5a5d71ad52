//! One write to a source and to the tables that its views feed, through every fault. Each row must be in all or in none.

mod schedule;
mod tables;

use std::path::Path;
use std::sync::Arc;

use grainlog_engine::{Backups, Engine, Error};

use self::schedule::Schedule;
pub(crate) use self::schedule::{Site, run};
use crate::machine::Machine;
use crate::schedule::{DATA, Verdict};

const QUICK_SCHEDULES: u64 = 200;

struct Disk {
    machine: Machine,
    failure_rate: f32,
    fills_up: bool,
}

impl Disk {
    fn new(machine: &Machine) -> Self {
        let random = &mut machine.state().random;
        Self {
            machine: machine.clone(),
            failure_rate: [0.0, 0.0, 0.005, 0.03][random.usize(..4)],
            fills_up: random.u8(..3) == 0,
        }
    }
}

impl Site for Disk {
    fn restart(&mut self) -> Verdict<Arc<Engine>> {
        for tries in 0.. {
            let mut state = self.machine.state();
            let (cuts_power, steps, is_calm) = (state.random.u8(..3) > 0, state.random.u32(..120), tries > 2);
            state.reboot(cuts_power);
            state.set_room(None);
            state.failure_rate = if is_calm { 0.0 } else { self.failure_rate };
            state.steps_to_live = (!is_calm && state.random.bool()).then_some(steps);
            drop(state);
            let opened = Engine::open_on(self.machine.platform(), Path::new(DATA));
            let mut state = self.machine.state();
            if !state.has_failed {
                (state.steps_to_live, state.failure_rate) = (None, 0.0);
                return opened.map_err(|error| error.to_string());
            }
        }
        unreachable!()
    }

    fn plant_fault(&mut self) {
        let state = &mut *self.machine.state();
        state.failure_rate = self.failure_rate;
        if state.random.u8(..6) == 0 {
            state.steps_to_live = Some(state.random.u32(..12));
        }
        if self.fills_up && state.random.u8(..6) == 0 {
            let room = [None, Some(0), Some(state.random.usize(..2000)), Some(40_000)][state.random.usize(..4)];
            state.set_room(room);
        }
    }

    fn has_had_fault(&self) -> bool {
        let state = self.machine.state();
        state.has_failed || state.refusals > 0
    }

    fn is_down(&self) -> bool {
        self.machine.state().is_dead
    }

    fn excuses(&self, error: &Error) -> bool {
        matches!(error, Error::Io { .. }) && self.has_had_fault()
    }

    fn set_observing(&self, is_on: bool) {
        self.machine.state().is_observing = is_on;
    }
}

#[test]
fn every_row_of_a_view_is_there_exactly_once() {
    crate::run_schedules(QUICK_SCHEDULES, |machine| run(machine, Disk::new(machine)));
}

#[test]
fn a_receiver_whose_log_is_not_synced_is_caught() {
    let fails = |seed| {
        let machine = Machine::new(seed);
        machine.state().skips_sync = |path| {
            path.parent().is_some_and(|it| it.ends_with("tables/2")) && path.extension().is_some_and(|it| it == "wal")
        };
        run(&machine, Disk::new(&machine)).is_err()
    };
    assert!((0..QUICK_SCHEDULES).any(fails));
}

#[test]
fn a_backup_has_a_view_and_its_source_at_one_moment() {
    crate::run_schedules(QUICK_SCHEDULES / 2, |machine| {
        let failed = |error: Error| error.to_string();
        let engine = Engine::open_on(machine.platform(), Path::new(DATA)).map_err(failed)?;
        let schedule = Arc::new(Schedule::new(machine, &engine).map_err(failed)?);
        (0..8).try_for_each(|_| schedule.act(&engine)).map_err(failed)?;
        let (backups, promised) = (Backups::new(machine.folder("/mnt/backups")), schedule.promises());
        let (server, busy, mut random) = (schedule.clone(), engine.clone(), machine.state().random.fork());
        let mut steps_left = 30;
        let other_thread = move |_| {
            if steps_left > 0 && random.u8(..3) == 0 {
                steps_left -= 1;
                server.act(&busy).unwrap();
            }
        };
        machine.with_other_thread(|| backups.take(&machine.folder(DATA)), other_thread).map_err(failed)?;
        backups.restore(None, &machine.folder("/opt/restored")).map_err(failed)?;
        let restored = Engine::open_on(machine.platform(), Path::new("/opt/restored")).map_err(failed)?;
        schedule.go_back_to(promised);
        schedule.check(&restored, true)?;
        // It must go on from there too.
        (0..8).try_for_each(|_| schedule.act(&restored)).and_then(|()| restored.flush()).map_err(failed)?;
        schedule.check(&restored, true)
    });
}
