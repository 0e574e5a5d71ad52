//! One seeded life of a source and its views' tables, on a disk or in a store.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use grainlog_engine::{DEFAULT_DATABASE, Engine, Error, Result, Table};
use parking_lot::Mutex;

use super::tables::{self, MAX_ROWS, NAMES, SUMS};
use crate::machine::Machine;
use crate::rows::{self, Retype, RowSet, rows_where};
use crate::schedule::Verdict;

/// Where the tables are, and what can go wrong there.
pub(crate) trait Site {
    /// Ends the process, and starts others until one has opened the tables with no fault.
    fn restart(&mut self) -> Verdict<Arc<Engine>>;

    /// Perhaps lets one of the next steps fail.
    fn plant_fault(&mut self);

    /// Until there is a fault, a commit must show its rows in every table at once.
    fn has_had_fault(&self) -> bool;

    fn is_down(&self) -> bool;

    fn excuses(&self, error: &Error) -> bool;

    /// No fault strikes while the schedule itself looks at the tables.
    fn set_observing(&self, is_on: bool);
}

/// What the engine's answers so far allow.
#[derive(Clone, Default)]
pub(super) struct Promises {
    next_id: i64,
    /// Since the last commit or restart.
    appended: RowSet,
    acknowledged: RowSet,
    /// For each table, the rows that a TRUNCATE may have removed, and those that it has for sure.
    may_be_gone: [RowSet; 4],
    gone: [RowSet; 4],
}

pub(super) struct Schedule {
    machine: Machine,
    keeps_source: bool,
    promises: Mutex<Promises>,
}

pub(crate) fn run(machine: &Machine, mut site: impl Site) -> Verdict {
    let mut engine = site.restart()?;
    let schedule = Schedule::new(machine, &engine).map_err(|error| error.to_string())?;
    for steps_left in (0..10 + schedule.below(40)).rev() {
        let seconds = schedule.below(8) as u64;
        machine.state().now += Duration::from_secs(seconds);
        site.plant_fault();
        match schedule.act(&engine) {
            Err(error) if !site.excuses(&error) => return Err(error.to_string()),
            _ => {}
        }
        let is_settled =
            if steps_left == 0 || site.is_down() || schedule.below(if site.has_had_fault() { 5 } else { 15 }) == 0 {
                drop(engine);
                engine = site.restart()?;
                schedule.promises.lock().appended = 0;
                true
            } else {
                !site.has_had_fault() && schedule.promises.lock().appended == 0
            };
        site.set_observing(true);
        schedule.check(&engine, is_settled)?;
        site.set_observing(false);
    }
    Ok(())
}

fn tables_of(engine: &Engine) -> Result<Vec<Arc<Table>>> {
    NAMES.iter().map(|name| engine.table(DEFAULT_DATABASE, name)).collect()
}

impl Schedule {
    /// Makes the tables.
    pub(super) fn new(machine: &Machine, engine: &Engine) -> Result<Self> {
        let keeps_source = machine.state().random.u8(..3) > 0;
        for (name, schema) in NAMES.into_iter().zip(tables::schemas(keeps_source)) {
            engine.create_table(DEFAULT_DATABASE, name, schema)?;
        }
        Ok(Self { machine: machine.clone(), keeps_source, promises: Mutex::default() })
    }

    fn below(&self, bound: usize) -> usize {
        self.machine.state().random.usize(..bound)
    }

    pub(super) fn promises(&self) -> Promises {
        self.promises.lock().clone()
    }

    /// For a backup, which need not have what came after it began.
    pub(super) fn go_back_to(&self, earlier: Promises) {
        let promises = &mut *self.promises.lock();
        (promises.appended, promises.acknowledged, promises.gone) = (0, earlier.acknowledged, earlier.gone);
    }

    pub(super) fn act(&self, engine: &Engine) -> Result<()> {
        let (tables, position, choice) = (tables_of(engine)?, self.below(NAMES.len()), self.below(20));
        let table = &tables[position];
        self.machine.state().note(&format!("Step {choice} on {}", NAMES[position]));
        match choice {
            // A writer whose own rows are synced already must not deliver a later write's, which are not.
            1 => {
                let synced = tables[0].append(&[]).and_then(|ticket| tables[0].commit(ticket).map(|()| ticket))?;
                self.write(&tables, false).and_then(|()| tables[0].commit(synced))
            }
            0..7 => self.write(&tables, choice == 0),
            7..11 => {
                tables[0].commit_all()?;
                let promises = &mut *self.promises.lock();
                promises.acknowledged |= std::mem::take(&mut promises.appended);
                Ok(())
            }
            11 | 12 => tables[0].flush(),
            13 | 14 => table.flush(),
            15 => table.optimize(),
            16 => table.flush_if_due().and_then(|()| table.merge_if_due(&AtomicBool::new(false))),
            // The sums are what the others are compared with, so they stay whole.
            _ if position == SUMS => table.commit_all().map(drop),
            17 | 18 => retype(table),
            _ => self.truncate(position, table),
        }
    }

    /// If it `is_late`, a receiver's column changes its type between the making of its batch and the write.
    fn write(&self, tables: &[Arc<Table>], is_late: bool) -> Result<()> {
        let ids = Vec::from_iter((self.promises().next_id..MAX_ROWS).take(1 + self.below(3)));
        self.promises.lock().next_id += ids.len() as i64;
        if ids.is_empty() {
            return Ok(());
        }
        let batches = tables::batches(tables, &ids)?;
        let admit =
            |position: usize| tables[position].admit_each(&[(&batches[position].0, &batches[position].1)], None);
        let (mut source, mut copy) = (admit(0)?, admit(1)?);
        copy.send_on(admit(2)?)?;
        source.send_on(copy)?;
        source.send_on(admit(SUMS)?)?;
        if is_late {
            retype(&tables[1 + self.below(2)])?;
        }
        source.append()?;
        self.promises.lock().appended |= rows_where(|id| ids.contains(&id));
        Ok(())
    }

    fn truncate(&self, position: usize, table: &Table) -> Result<()> {
        let (next_id, shown) =
            (self.promises().next_id, tables::observe(position, &table.snapshot()).unwrap_or_default());
        self.promises.lock().may_be_gone[position] = rows_where(|id| id < next_id);
        table.truncate().map(|_| self.promises.lock().gone[position] |= shown)
    }

    /// If it `is_settled`, no row is on its way from one table to another.
    pub(super) fn check(&self, engine: &Engine, is_settled: bool) -> Verdict {
        let (tables, promises) = (tables_of(engine).map_err(|error| error.to_string())?, self.promises());
        let seen = tables.iter().enumerate().map(|(position, table)| tables::observe(position, &table.snapshot()));
        let seen = seen.collect::<Verdict<Vec<_>>>()?;
        let wrong = |what: &str| Err(format!("{what}. The tables {NAMES:?} have the rows {seen:x?}"));
        if is_settled && promises.acknowledged & !seen[SUMS] != 0 {
            return wrong("A row that was acknowledged is lost");
        }
        for position in usize::from(!self.keeps_source)..NAMES.len() {
            let compared = tables::share(position) & !promises.may_be_gone[position];
            if seen[position] & promises.gone[position] != 0 {
                return wrong("A row that was removed has come back");
            } else if is_settled && (seen[position] ^ seen[SUMS]) & compared != 0 {
                return wrong("A write is in some tables and not in others");
            } else if self.keeps_source && seen[position] & !seen[0] & !promises.may_be_gone[0] != 0 {
                return wrong("A view shows a row before its source does");
            }
        }
        Ok(())
    }
}

fn retype(table: &Table) -> Result<()> {
    let to_text = !rows::amount_is_text(&table.schema());
    table.migrate(&Arc::default(), |schema| Ok(Some(Retype { to_text }.change(schema))))
}
