//! What a schedule can ask of one table, and what each answer tells the model.

use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use arrow::array::Int64Array;
use fastrand::Rng;
use grainlog_engine::{DEFAULT_DATABASE, Engine, ReadRequest, Result, Table, Ticket};
use grainlog_index::{ColumnTest, Literal, Predicate};
use grainlog_types::{Block, ColumnType};
use parking_lot::{Mutex, MutexGuard};

use crate::keys;
use crate::machine::{Machine, Moment};
use crate::model::Model;
use crate::rows::{self, Content, Retype, RowSet, rows_where};

#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(crate) enum Action {
    Append,
    /// Its key widens between the making of its batch and the write.
    AppendLate,
    Commit,
    Flush,
    Merge,
    Background,
    AddColumn,
    DropColumn,
    Retype,
    Delete,
    DropPartition,
    Truncate,
    Expire,
    DropTable,
}

const WEIGHTS: [(Action, usize); 14] = [
    (Action::Append, 14),
    (Action::AppendLate, 2),
    (Action::Commit, 10),
    (Action::Flush, 4),
    (Action::Merge, 2),
    (Action::Background, 2),
    (Action::AddColumn, 2),
    (Action::DropColumn, 1),
    (Action::Retype, 1),
    (Action::Delete, 2),
    (Action::DropPartition, 1),
    (Action::Truncate, 1),
    (Action::Expire, 1),
    (Action::DropTable, 1),
];

impl Action {
    pub(crate) fn choose(random: &mut Rng) -> Self {
        let all: Vec<_> = WEIGHTS.iter().flat_map(|&(action, weight)| std::iter::repeat_n(action, weight)).collect();
        all[random.usize(..all.len())]
    }
}

/// One table's name, through all the tables that come to have it.
#[derive(Clone)]
pub(crate) struct Subject {
    pub(crate) name: &'static str,
    has_ttl: bool,
    machine: Machine,
    state: Arc<Mutex<State>>,
}

pub(crate) struct State {
    pub(crate) model: Model,
    next_id: i64,
    /// Since this process opened the table, each with the model's count of writes.
    pub(crate) tickets: Vec<(Ticket, usize)>,
}

impl Subject {
    pub(crate) fn new(name: &'static str, has_ttl: bool, machine: &Machine) -> Self {
        let state = State { model: Model::of_no_table(), next_id: 0, tickets: Vec::new() };
        Self { name, has_ttl, machine: machine.clone(), state: Arc::new(Mutex::new(state)) }
    }

    pub(crate) fn state(&self) -> MutexGuard<'_, State> {
        self.state.lock()
    }

    pub(crate) fn next_id(&self) -> i64 {
        self.state().next_id
    }

    fn below(&self, bound: usize) -> usize {
        self.machine.state().random.usize(..bound)
    }

    pub(crate) fn create(&self, engine: &Engine) -> Result<Arc<Table>> {
        self.machine.state().note(&format!("Create {}", self.name));
        let mut schema = rows::schema(self.has_ttl, [2, 1024][self.below(2)]);
        schema.definition = keys::HAS_KEYS.to_owned();
        let created = engine.create_table(DEFAULT_DATABASE, self.name, schema);
        self.state().tickets.clear();
        self.state().model.change(created.is_ok(), |_| Some(Content::default()));
        created
    }

    pub(crate) fn act(&self, action: Action, engine: &Arc<Engine>, table: &Arc<Table>) -> Result<()> {
        self.machine.state().note(&format!("{action:?} on {}", self.name));
        let (writes, schema) = (self.state().model.writes, table.schema());
        let remove = |doomed: RowSet, outcome: Result<()>| {
            self.state().model.remove(outcome.is_ok(), doomed);
            outcome
        };
        let change = |change: &dyn Fn(Content) -> Content, outcome: Result<()>| {
            self.state().model.change(outcome.is_ok(), |content| content.map(change));
            outcome
        };
        let beside =
            |others: &'static [Action], step: &dyn Fn() -> Result<()>| self.beside(others, engine, table, step);
        // The arms that do not return commit all that came before them.
        match action {
            Action::Append | Action::AppendLate => return self.append(table, action == Action::AppendLate),
            Action::Commit => {
                let tickets = self.state().tickets.clone();
                let Some(&(ticket, writes)) = tickets.iter().rev().nth(self.below(4) / 3) else { return Ok(()) };
                beside(&[], &|| table.commit(ticket))?;
                self.state().model.acknowledge(writes);
                return Ok(());
            }
            Action::Flush => beside(&[Action::Append, Action::Commit, Action::AddColumn], &|| table.flush())?,
            Action::Merge => {
                table.flush()?;
                beside(&[Action::Append, Action::Commit, Action::AddColumn, Action::Flush], &|| table.optimize())?;
            }
            Action::Background => {
                return self.expiring(|| {
                    table.flush_if_due()?;
                    table.merge_if_due(&AtomicBool::new(false))?;
                    table.expire_if_due(&AtomicBool::new(false))
                });
            }
            Action::AddColumn if !rows::has_note(&schema) => {
                let added = table.alter(rows::add_note).map(drop);
                return change(&|content| Content { noted: content.noted.or(Some(0)), ..content }, added);
            }
            Action::DropColumn if rows::has_note(&schema) => {
                let dropped = table.migrate(&Arc::default(), rows::drop_note);
                change(&|content| Content { noted: None, ..content }, dropped)?;
            }
            Action::Retype => {
                let to_text = !rows::amount_is_text(&schema);
                let retyped = table.migrate(&Arc::default(), |schema| Ok(Some(Retype { to_text }.change(schema))));
                change(&|content| Content { amount_is_text: to_text, ..content }, retyped)?;
            }
            Action::Delete => {
                let ids: Vec<_> = (0..self.state().next_id).filter(|_| self.below(3) == 0).collect();
                let members = ids.iter().map(|&id| Literal::Int(id.into())).collect();
                let predicate = Predicate::Column(rows::ID, ColumnTest::In(members));
                let deleted =
                    table.delete(&schema, ReadRequest::new(Vec::new(), predicate), Vec::new(), &Arc::default());
                remove(rows_where(|id| ids.contains(&id)), deleted.map(drop))?;
            }
            Action::DropPartition => {
                let shard = self.below(rows::SHARDS as usize) as i64;
                let doomed = rows_where(|id| id % rows::SHARDS == shard);
                let partition = Block::new(vec![Arc::new(Int64Array::from(vec![shard]))]);
                remove(doomed, self.partly_if_full(doomed, || table.drop_partition(&partition).map(drop)))?;
            }
            Action::Truncate => remove(RowSet::MAX, self.partly_if_full(RowSet::MAX, || table.truncate().map(drop)))?,
            Action::Expire if self.has_ttl => remove(self.expired(), self.expiring(|| table.expire()))?,
            Action::DropTable => {
                let dropped = engine.drop_table(DEFAULT_DATABASE, self.name);
                self.state().model.change(dropped.is_ok(), |_| None);
                return dropped;
            }
            Action::AddColumn | Action::DropColumn | Action::Expire => return Ok(()),
        }
        self.state().model.acknowledge(writes);
        Ok(())
    }

    /// A write that is refused is never stored, so the model hears only of the others.
    fn append(&self, table: &Table, is_late: bool) -> Result<()> {
        let first = self.state().next_id;
        let ids: Vec<_> = (first..RowSet::BITS.into()).take(1 + self.below(3)).collect();
        if ids.is_empty() {
            return Ok(());
        }
        self.state().next_id += ids.len() as i64;
        let schema = keys::prepare(table, &ids)?;
        let batch = |ids| {
            let mut batch = rows::batch(&schema, ids);
            keys::add_to(&mut batch, &schema, ids);
            batch
        };
        let admitted = table.admit(&schema, &ids.chunks(2).map(batch).collect::<Vec<_>>(), None)?;
        if is_late {
            table.widen(schema.column_named(&keys::name_of(first)).unwrap().id, ColumnType::Float64)?;
        }
        let ticket = admitted.append()?.ticket;
        let state = &mut *self.state();
        state.model.append(rows_where(|id| ids.contains(&id)), rows::has_note(&schema));
        state.tickets.push((ticket, state.model.writes));
        Ok(())
    }

    fn written(&self) -> RowSet {
        let next_id = self.state().next_id;
        rows_where(|id| id < next_id)
    }

    fn expired(&self) -> RowSet {
        let now = self.machine.state().now.as_secs();
        self.written() & rows_where(|id| self.has_ttl && u64::from(rows::time_of(id)) + rows::TTL_SECONDS <= now)
    }

    /// Time passes while a request to a store stands still, so the step may drop whatever has expired by its end.
    fn expiring(&self, step: impl FnOnce() -> Result<()>) -> Result<()> {
        let outcome = step();
        self.state().model.may_be_gone |= self.expired();
        outcome
    }

    /// On a full disk, a partition's parts go first, and its rows in memory only if that has made room.
    fn partly_if_full(&self, doomed: RowSet, step: impl FnOnce() -> Result<()>) -> Result<()> {
        let refusals = self.machine.state().refusals;
        step().inspect_err(|_| {
            if self.machine.state().refusals > refusals {
                let written = self.written();
                self.state().model.may_be_gone |= doomed & written;
            }
        })
    }

    /// Runs a step, and within it what other threads could do without waiting for it: append while it syncs the log,
    /// and `others` while it writes a part.
    fn beside(
        &self,
        others: &'static [Action],
        engine: &Arc<Engine>,
        table: &Arc<Table>,
        step: &dyn Fn() -> Result<()>,
    ) -> Result<()> {
        // The first write after a restart waits for a flush.
        let has_written = !self.state().tickets.is_empty();
        if !has_written || self.below(2) == 0 {
            return step();
        }
        let (subject, engine, table) = (self.clone(), engine.clone(), table.clone());
        self.machine.with_other_thread(step, move |moment| {
            let actions = match moment {
                Moment::SyncingLog => &[Action::Append],
                Moment::WritingPart => others,
                Moment::Reading => &[],
            };
            // A writer that finds no room flushes, and one that widens a key waits for the log's fsync.
            let next_id = subject.state().next_id;
            let widens = (next_id..next_id + 3).any(|id| keys::needs_widening(&table.schema(), id));
            let waits = subject.machine.state().may_fill_up() || (widens && matches!(moment, Moment::SyncingLog));
            let would_wait = |action: &&Action| **action == Action::Append && waits;
            if let Some(&action) =
                actions.get(subject.below(2 * actions.len().max(1))).filter(|action| !would_wait(action))
            {
                _ = subject.act(action, &engine, &table);
            }
        })
    }
}
