//! One seeded life of a data folder: actions, faults, crashes and restarts, checked against the model throughout.

use std::path::Path;
use std::sync::Arc;
use std::time::Duration;

use grainlog_engine::{Backups, DEFAULT_DATABASE, Engine, Error, Result};

use crate::actions::{Action, Subject};
use crate::machine::Machine;
use crate::model::Model;
use crate::rows::{self, Content};

pub(crate) const DATA: &str = "/srv/data";
const BACKUPS: &str = "/mnt/backups";
const RESTORED: &str = "/opt/restored";

/// `Err` says which promise was broken.
pub(crate) type Verdict<T = ()> = std::result::Result<T, String>;

struct Schedule {
    machine: Machine,
    subjects: [Subject; 2],
}

/// A backup's number, and what each table may hold in it.
type Promised = (u64, [Model; 2]);

pub(crate) fn run(machine: &Machine) -> Verdict {
    let subjects = [Subject::new("kept", false, machine), Subject::new("expiring", true, machine)];
    let schedule = Schedule { machine: machine.clone(), subjects };
    // Each kind of fault is left out of some schedules, so that the others get far enough to matter.
    let (tables, fills_up) = (1 + schedule.below(2), schedule.below(3) == 0);
    let first_table = schedule.below(3 - tables);
    let failure_rate = [0.0, 0.0, 0.01, 0.05][schedule.below(4)];
    machine.state().failure_rate = failure_rate;

    let mut engine = schedule.recover(true)?;
    let (backs_up, mut last_backup) = (schedule.below(4) == 0, None);
    for _ in 0..5 + schedule.below(35) {
        let seconds = schedule.below(8) as u64;
        machine.state().now += Duration::from_secs(seconds);
        if fills_up && schedule.below(6) == 0 {
            let room =
                [None, Some(0), Some(schedule.below(2000)), Some(20_000 + schedule.below(8000))][schedule.below(4)];
            machine.state().set_room(room);
        }
        if schedule.below(8) == 0 {
            schedule.die_within(16);
        }
        let action = Action::choose(&mut machine.state().random);
        let subject = &schedule.subjects[first_table + schedule.below(tables)];
        schedule.act(action, subject, &engine)?;
        if backs_up && schedule.below(8) == 0 {
            last_backup = schedule.back_up(subject, &engine, last_backup)?;
        }
        let is_down = machine.state().is_dead;
        let has_failed = machine.state().has_failed;
        if is_down || schedule.below(if has_failed { 3 } else { 20 }) == 0 {
            drop(engine);
            schedule.reboot();
            engine = schedule.recover(true)?;
        }
    }
    drop(engine);
    schedule.finish()?;
    last_backup.map_or(Ok(()), |backup| schedule.restore(&backup))
}

impl Schedule {
    fn below(&self, bound: usize) -> usize {
        self.machine.state().random.usize(..bound)
    }

    fn die_within(&self, steps: usize) {
        let steps = self.below(steps) as u32;
        self.machine.state().steps_to_live = Some(steps);
    }

    fn reboot(&self) {
        let cuts_power = self.below(3) > 0;
        self.machine.state().reboot(cuts_power);
    }

    /// `None` if the step failed for a fault that it met. It may fail for no other reason.
    fn attempt<T>(&self, step: impl FnOnce() -> Result<T>) -> Verdict<Option<T>> {
        let refusals = self.machine.state().refusals;
        let outcome = step();
        let state = self.machine.state();
        match outcome {
            Ok(value) => Ok(Some(value)),
            Err(Error::Io { .. }) if state.has_failed || state.refusals > refusals => Ok(None),
            Err(error) => Err(error.to_string()),
        }
    }

    fn act(&self, action: Action, subject: &Subject, engine: &Arc<Engine>) -> Verdict {
        let table =
            self.attempt(|| engine.table(DEFAULT_DATABASE, subject.name).or_else(|_| subject.create(engine)))?;
        let Some(table) = table else { return Ok(()) };
        self.attempt(|| subject.act(action, engine, &table))?;
        // Reads go on whatever has failed.
        if self.below(8) == 0 {
            subject.state().model.allows(self.observe(engine, subject.name)?)?;
        }
        Ok(())
    }

    /// Gives the newest backup that is known to be whole. The server flushes and merges while this one is taken.
    fn back_up(&self, subject: &Subject, engine: &Arc<Engine>, last: Option<Promised>) -> Verdict<Option<Promised>> {
        self.machine.state().note("Back up");
        let models = self.subjects.each_ref().map(|subject| subject.state().model.clone());
        let backups = Backups::new(self.machine.folder(BACKUPS));
        let (subject, engine, mut random) = (subject.clone(), engine.clone(), self.machine.state().random.fork());
        let server = move |_| {
            if let Some(table) = engine.table(DEFAULT_DATABASE, subject.name).ok().filter(|_| random.u8(..6) == 0) {
                _ = subject.act([Action::Flush, Action::Merge][random.usize(..2)], &engine, &table);
            }
        };
        let taken =
            self.attempt(|| self.machine.with_other_thread(|| backups.take(&self.machine.folder(DATA)), server))?;
        let Some(taken) = taken else { return Ok(last) };
        self.attempt(|| backups.keep_newest(1 + self.below(2)))?;
        Ok(Some((taken.number, models)))
    }

    fn restore(&self, (number, models): &Promised) -> Verdict {
        let backups = Backups::new(self.machine.folder(BACKUPS));
        if let Some([damage, ..]) = self.attempt(|| backups.verify())?.as_deref() {
            return Err(damage.to_string());
        }
        self.attempt(|| backups.restore(Some(*number), &self.machine.folder(RESTORED)))?;
        self.machine.state().reboot(true);
        let engine =
            Engine::open_on(self.machine.platform(), Path::new(RESTORED)).map_err(|error| error.to_string())?;
        self.subjects
            .iter()
            .zip(models)
            .try_for_each(|(subject, model)| model.allows(self.observe(&engine, subject.name)?))
    }

    /// Starts processes until one has opened every table.
    fn recover(&self, may_crash: bool) -> Verdict<Arc<Engine>> {
        loop {
            if may_crash && self.below(3) == 0 {
                self.die_within(16);
            }
            let opened = self.attempt(|| {
                let engine = Engine::open_on(self.machine.platform(), Path::new(DATA))?;
                engine.table_names().iter().try_for_each(|(database, name)| engine.table(database, name).map(drop))?;
                Ok(engine)
            })?;
            let has_failed = self.machine.state().has_failed;
            let is_dead = self.machine.state().is_dead;
            match opened {
                Some(engine) if !is_dead => {
                    let cache_is_ahead = self.machine.state().cache_is_ahead;
                    for subject in &self.subjects {
                        let mut state = subject.state();
                        state.tickets.clear();
                        state.model.recover(self.observe(&engine, subject.name)?, cache_is_ahead)?;
                    }
                    return Ok(engine);
                }
                None if !has_failed => return Err("A full disk kept a table from opening".into()),
                _ => self.reboot(),
            }
        }
    }

    /// Once the faults stop, every table takes a write again, and keeps it.
    fn finish(&self) -> Verdict {
        self.machine.state().failure_rate = 0.0;
        self.machine.state().set_room(None);
        self.reboot();
        let report = self.attempt(|| grainlog_engine::check(&self.machine.folder(DATA)))?;
        if let Some(report) = report.filter(|report| !report.findings.is_empty()) {
            return Err(format!("A check takes what a crash left for damage: {report:?}"));
        }
        let engine = self.recover(false)?;
        for subject in self.subjects.iter().filter(|subject| engine.table(DEFAULT_DATABASE, subject.name).is_ok()) {
            [Action::Append, Action::Commit].into_iter().try_for_each(|action| self.act(action, subject, &engine))?;
        }
        drop(engine);
        self.machine.state().reboot(true);
        self.recover(false).map(drop)
    }

    fn observe(&self, engine: &Engine, name: &str) -> Verdict<Option<Content>> {
        self.machine.state().is_observing = true;
        let content = match engine.table(DEFAULT_DATABASE, name) {
            Ok(table) => rows::observe(&table.snapshot()).map(Some),
            Err(Error::UnknownTable { .. }) => Ok(None),
            Err(error) => Err(error.to_string()),
        };
        self.machine.state().is_observing = false;
        content
    }
}
