//! One seeded life of a store. Beside its writer there is a standby, which follows it and may take over at any moment,
//! and perhaps an old writer that does not know that it has been replaced. Every restart loses its disk.

use std::path::Path;
use std::sync::Arc;
use std::sync::atomic::Ordering::Relaxed;
use std::time::Duration;

use grainlog_engine::{DEFAULT_DATABASE, Engine, Error, Result, Snapshot};
use grainlog_store::{Node, Purpose, READ_LEASE, Store};
use parking_lot::Mutex;

use super::bucket::{Client, Cloud, Flaw};
use crate::actions::{Action, Subject};
use crate::machine::Machine;
use crate::model::Model;
use crate::rows::{self, Content, RowSet};
use crate::schedule::Verdict;

/// A row that only old writers are given, so that it must never show.
const FENCED_ROW: i64 = RowSet::BITS as i64 - 1;

#[derive(Clone)]
struct Process {
    node: Arc<Node>,
    client: Arc<Client>,
}

impl Process {
    fn engine(&self) -> &Arc<Engine> {
        self.node.engine()
    }

    fn is_dead(&self) -> bool {
        self.client.is_dead.load(Relaxed)
    }
}

struct Schedule {
    machine: Machine,
    cloud: Cloud,
    subjects: [Subject; 2],
    started: Mutex<u128>,
}

struct Nodes {
    writer: Process,
    standby: Process,
    replaced: Option<Process>,
    /// A query that has begun on the standby, or on the writer, and what it must find.
    slow_read: Option<(Process, Snapshot, Model)>,
}

pub(super) fn run(machine: &Machine, flaw: Option<Flaw>) -> Verdict {
    let subjects = [Subject::new("kept", false, machine), Subject::new("expiring", true, machine)];
    let schedule =
        Arc::new(Schedule { machine: machine.clone(), cloud: Cloud::new(machine, flaw), subjects, started: 0.into() });
    let (failure_rate, tables) = ([0.0, 0.0, 0.02, 0.1][schedule.below(4)], 1 + schedule.below(2));
    schedule.cloud.state().failure_rate = failure_rate;
    let writer = schedule.recover(None)?;
    let mut nodes = Nodes { writer, standby: schedule.start()?, replaced: None, slow_read: None };
    for _ in 0..5 + schedule.below(35) {
        schedule.wait(Duration::from_secs(schedule.below(8) as u64));
        schedule.step(&schedule.subjects[schedule.below(tables)], &mut nodes)?;
    }
    schedule.finish(nodes)
}

impl Schedule {
    fn below(&self, bound: usize) -> usize {
        self.machine.state().random.usize(..bound)
    }

    fn wait(&self, time: Duration) {
        self.machine.state().now += time;
    }

    fn note(&self, event: &str) {
        self.machine.state().note(event);
    }

    /// `None` if the step failed as the store could not be used. It may fail in no other way, least of all with damage.
    fn attempt<T>(&self, step: impl FnOnce() -> Result<T>) -> Verdict<Option<T>> {
        match step() {
            Ok(value) => Ok(Some(value)),
            Err(error) if error.is_unavailable() => Ok(None),
            Err(error) => Err(error.to_string()),
        }
    }

    /// A new process, with an empty disk.
    fn start(&self) -> Verdict<Process> {
        loop {
            *self.started.lock() += 1;
            let id = *self.started.lock();
            let (client, clock) = (self.cloud.client(format!("node {id}")), self.machine.platform().clock);
            let open = || {
                let store = Store::open_to_write(client.clone(), clock, "s3://logs", Purpose::Tables)?;
                Node::open(store, id << 32, Some(format!("node {id}")), Path::new("/"))
            };
            if let Some(node) = self.attempt(open)? {
                return Ok(Process { node: Arc::new(node), client });
            }
        }
    }

    /// Has this process become the writer, or else new ones, and checks what it finds.
    fn recover(&self, mut process: Option<Process>) -> Verdict<Process> {
        for _ in 0..1000 {
            let candidate = process.take().filter(|it| !it.is_dead()).map_or_else(|| self.start(), Ok)?;
            if self.try_to_lead(&candidate, true)? && !candidate.is_dead() {
                for subject in &self.subjects {
                    let mut state = subject.state();
                    state.tickets.clear();
                    state.model.recover(self.observe(candidate.engine(), subject.name)?, false)?;
                }
                return Ok(candidate);
            }
            process = Some(candidate);
        }
        Err("No node can become the writer".into())
    }

    /// Without `reads_first` it claims the store as it last saw it, which may be long ago.
    fn try_to_lead(&self, Process { node, .. }: &Process, reads_first: bool) -> Verdict<bool> {
        let lead = || {
            if reads_first {
                node.follow()?;
            }
            node.claim()?;
            self.wait(READ_LEASE);
            node.lead_if_due()
        };
        Ok(self.attempt(lead)? == Some(true))
    }

    fn step(self: &Arc<Self>, subject: &Subject, nodes: &mut Nodes) -> Verdict {
        let requests = self.below(8) as u32;
        let (choice, meanwhile) = (self.below(20), Arc::new(Mutex::new(Ok(()))));
        match self.below(24) {
            0 => self.cloud.state().requests_to_live = Some(requests),
            1 => self.cloud.state().outage = 5 + 3 * requests,
            // Whichever of the two is at work stands still, and the other goes on.
            2..6 if choice != 0 => {
                let (schedule, outcome) = (self.clone(), meanwhile.clone());
                let (writer, standby) = (nodes.writer.clone(), nodes.standby.clone());
                let other = move || {
                    *outcome.lock() = if choice < 5 { schedule.move_on(&writer) } else { schedule.overtake(&standby) }
                };
                self.cloud.state().pause = Some((requests / 2, Box::new(other)));
            }
            _ => {}
        }
        let failures = self.cloud.state().failures;
        match choice {
            0 => self.read_slowly(subject, nodes)?,
            1..4 => self.follow(subject, nodes)?,
            4 => self.overtake(&nodes.standby)?,
            5..8 => self.tidy(nodes)?,
            8 | 9 => nodes.replaced.iter().try_for_each(|replaced| self.write_in_vain(subject, replaced))?,
            _ => self.act(subject, &nodes.writer)?,
        }
        self.cloud.state().pause = None;
        meanwhile.lock().clone()?;
        let has_failed = self.cloud.state().failures > failures;
        self.settle(nodes, has_failed)
    }

    /// Sees to it that there is a writer and a standby again.
    fn settle(&self, nodes: &mut Nodes, has_failed: bool) -> Verdict {
        self.cloud.state().requests_to_live = None;
        // A claim whose reply was lost fences the writer too, so it is the store that knows who has it.
        self.cloud.state().is_observing = true;
        let owner = self.start()?.node.store().writer().map(|writer| writer.node);
        self.cloud.state().is_observing = false;
        let Nodes { writer, standby, replaced, .. } = nodes;
        if owner == Some(standby.node.id()) {
            *replaced = Some(std::mem::replace(writer, self.recover(Some(standby.clone()))?));
            *standby = self.start()?;
        } else if writer.is_dead() || owner != Some(writer.node.id()) || self.below(30) == 0 {
            self.note("The writer is started again, with no disk");
            writer.client.is_dead.store(true, Relaxed);
            *writer = self.recover(None)?;
        } else if let Some(loss) = writer.node.loss() {
            if !has_failed {
                return Err(format!("The writer has stopped for no reason: {loss}"));
            }
            *writer = self.recover(Some(writer.clone()))?;
        }
        if standby.is_dead() || standby.node.has_claim() {
            *standby = self.start()?;
        }
        Ok(())
    }

    fn act(&self, subject: &Subject, writer: &Process) -> Verdict {
        let (action, engine) = (Action::choose(&mut self.machine.state().random), writer.engine());
        let table =
            self.attempt(|| engine.table(DEFAULT_DATABASE, subject.name).or_else(|_| subject.create(engine)))?;
        let Some(table) = table.filter(|_| subject.next_id() < FENCED_ROW - 8) else { return Ok(()) };
        self.attempt(|| subject.act(action, engine, &table))?;
        if action == Action::Append && self.below(4) == 0 {
            let writes = subject.state().tickets.last().map(|(_, writes)| *writes);
            if let (Some(()), Some(writes)) =
                (self.attempt(|| engine.commit_together())?.filter(|()| table.is_writable()), writes)
            {
                subject.state().model.acknowledge(writes);
            }
        }
        Ok(())
    }

    /// The standby takes over from a writer that is alive, and tidies up behind it.
    fn overtake(&self, standby: &Process) -> Verdict {
        self.note("The standby takes over");
        if self.try_to_lead(standby, self.below(3) > 0)? && self.below(2) == 0 {
            self.wait(Duration::from_secs(10));
            // It does not know yet who is reading.
            self.attempt(|| standby.node.tidy(None))?;
        }
        Ok(())
    }

    /// The writer makes a few commits, and deletes them again behind a checkpoint.
    fn move_on(&self, Process { node, .. }: &Process) -> Verdict {
        let name = format!("d{}", self.below(usize::MAX));
        self.attempt(|| node.engine().create_database(&name).and_then(|()| node.engine().drop_database(&name)))?;
        self.wait(Duration::from_secs(60));
        self.attempt(|| node.tidy(None)).map(drop)
    }

    /// Whatever an old writer does, it must acknowledge nothing and harm nothing.
    fn write_in_vain(&self, subject: &Subject, replaced: &Process) -> Verdict {
        self.note("An old writer wakes");
        self.attempt(|| replaced.node.tidy(None))?;
        let Ok(table) = replaced.engine().table(DEFAULT_DATABASE, subject.name) else { return Ok(()) };
        let write = || match self.below(3) {
            0 => table.commit(table.append(&[rows::batch(&table.schema(), &[FENCED_ROW])])?),
            1 => table.append(&[rows::batch(&table.schema(), &[FENCED_ROW])]).and_then(|_| table.optimize()),
            _ => replaced.engine().drop_table(DEFAULT_DATABASE, subject.name),
        };
        self.attempt(write)?.map_or(Ok(()), |()| Err("A writer that was replaced has acknowledged a write".into()))
    }

    /// Every write that has been acknowledged shows on the standby.
    fn follow(&self, subject: &Subject, Nodes { writer, standby, .. }: &Nodes) -> Verdict {
        self.note("The standby follows");
        let after = standby.node.store().number();
        // A pause in the writer's own request would have it go on within that.
        let asks_writer = self.cloud.state().pause.is_none() && self.below(2) == 0;
        let follow = || match writer.node.store().commits_after(after).filter(|_| asks_writer) {
            Some(commits) => writer.node.confirm().and_then(|()| standby.node.follow_commits(after, &commits)),
            None => standby.node.follow(),
        };
        match self.attempt(follow)? {
            Some(()) => subject.state().model.allows(self.observe(standby.engine(), subject.name)?),
            None => Ok(()),
        }
    }

    fn tidy(&self, Nodes { writer, standby, slow_read, .. }: &Nodes) -> Verdict {
        self.note("The writer tidies");
        let others = [standby].into_iter().chain(slow_read.iter().map(|(reader, ..)| reader));
        let others = others.filter(|other| other.node.id() != writer.node.id());
        let is_ignored = self.cloud.state().flaw == Some(Flaw::ReadersAreIgnored);
        let reports = Vec::from_iter(others.filter(|_| !is_ignored).map(|other| other.node.report()));
        self.attempt(|| writer.node.tidy(Some(&reports))).map(drop)
    }

    /// Ends the query that is under way, however much has been merged and deleted since it began, and begins another.
    fn read_slowly(&self, subject: &Subject, nodes: &mut Nodes) -> Verdict {
        self.end_slow_read(nodes)?;
        let reader = if self.below(3) == 0 { &nodes.writer } else { &nodes.standby };
        if self.attempt(|| reader.node.follow())?.is_some()
            && let Ok(table) = reader.engine().table(DEFAULT_DATABASE, subject.name)
        {
            nodes.slow_read = Some((reader.clone(), table.snapshot(), subject.state().model.clone()));
        }
        Ok(())
    }

    fn end_slow_read(&self, nodes: &mut Nodes) -> Verdict {
        let Some((_, snapshot, model)) = nodes.slow_read.take().filter(|(reader, ..)| !reader.is_dead()) else {
            return Ok(());
        };
        model.allows(Some(self.observing(|| rows::observe(&snapshot))?))
    }

    /// Once the faults stop, a writer keeps a write, and leaves no damage and no object that nothing names.
    fn finish(&self, mut nodes: Nodes) -> Verdict {
        self.end_slow_read(&mut nodes)?;
        drop(nodes);
        let mut state = self.cloud.state();
        (state.failure_rate, state.outage) = (0.0, 0);
        drop(state);
        self.cloud.deliver_late(1.0);
        let writer = self.recover(None)?;
        let tables =
            self.subjects.iter().filter_map(|it| Some((it, writer.engine().table(DEFAULT_DATABASE, it.name).ok()?)));
        for (subject, table) in tables {
            let write = |action| subject.act(action, writer.engine(), &table).map_err(|error| error.to_string());
            [Action::Append, Action::Commit].into_iter().try_for_each(write)?;
        }
        writer.node.resign(Some(&[]), true).map_err(|error| error.to_string())?;
        let report =
            grainlog_engine::check(&self.start()?.node.committed_folder()).map_err(|error| error.to_string())?;
        if !report.findings.is_empty() || report.parts != self.cloud.large_files() {
            return Err(format!("The store has {} large files, and a check says {report:?}", self.cloud.large_files()));
        }
        self.recover(None).map(drop)
    }

    fn observe(&self, engine: &Engine, name: &str) -> Verdict<Option<Content>> {
        match engine.table(DEFAULT_DATABASE, name) {
            Ok(table) => self.observing(|| rows::observe(&table.snapshot())).map(Some),
            Err(Error::UnknownTable { .. }) => Ok(None),
            Err(error) => Err(error.to_string()),
        }
    }

    fn observing<T>(&self, look: impl FnOnce() -> T) -> T {
        self.cloud.state().is_observing = true;
        let seen = look();
        self.cloud.state().is_observing = false;
        seen
    }
}
