//! One sender's rows, from being held to being durable.

use std::collections::{BTreeMap, HashMap};
use std::sync::{Arc, Weak};
use std::time::{Duration, Instant};

use arrow::buffer::BooleanBuffer;
use grainlog_engine::{self as engine, Batch, DEFAULT_DATABASE, MarkChange, Once, Table, TableName, Ticket};
use grainlog_index::ColumnId;
use grainlog_ingest::FailedRow;
use grainlog_types::{ColumnType, Error, Result};

use super::allowance::Allowance;
use super::feeding::{Feeding, Omission};
use super::held::{HeldRows, memory_of};
use super::ruled::{self, RuledBatch, Survivors};
use super::{BoundTable, Sender, TableCounts, TableVersion, TableWriter, Written};
use crate::rule::{KeyedRows, RuleList};

/// No rule can read a line that gave no row.
const WITHHELD: &[u8] = b"(withheld, since a rule hides values)";

/// One sender's write to the tables of one database. Rows that it still holds when it is dropped are not stored.
pub struct OpenWrite {
    pub(super) writer: Arc<TableWriter>,
    pub(super) sender: Sender,
    pub(super) database: String,
    /// The error for the last table that the sender has no right to.
    pub(super) denial: Option<Error>,
    /// Names the sender in `system.rejected_lines`.
    source: String,
    allowance: Allowance,
    /// By the table's name. A table has several only if another took its name in between.
    held: BTreeMap<String, Vec<HeldRows>>,
    /// The last append to each table. A long-lived sender must not keep a dropped table's memory and files.
    uncommitted: HashMap<String, (Weak<Table>, Ticket)>,
    /// The engine's, when the write began.
    term: u64,
    /// Whether any line has been rejected since the last commit.
    has_rejected: bool,
    /// Whether a rule of any table in the database hides values, as was found since the last store.
    any_table_hides: Option<bool>,
    /// The time spent on storing since the last commit, if any rows were. A sender's own pauses are not in it.
    storing: Option<Duration>,
    stored: Written,
    expired_rows: u64,
    dropped_rows: u64,
}

impl OpenWrite {
    pub(super) fn new(
        writer: Arc<TableWriter>,
        sender: Sender,
        database: &str,
        source: String,
        allowance: Allowance,
    ) -> Self {
        Self {
            term: writer.engine.term(),
            writer,
            sender,
            database: database.to_owned(),
            denial: None,
            source,
            allowance,
            held: BTreeMap::new(),
            uncommitted: HashMap::new(),
            has_rejected: false,
            any_table_hides: None,
            storing: None,
            stored: Written::default(),
            expired_rows: 0,
            dropped_rows: 0,
        }
    }

    /// Holds all of the batch's rows, or fails. `defaulted` names rows that want a DEFAULT although the batch has its
    /// column.
    pub(crate) fn hold_all(
        &mut self,
        table: &BoundTable,
        batch: Batch,
        defaulted: &[(ColumnId, BooleanBuffer)],
    ) -> Result<()> {
        let (count, rules) = (batch.block.rows, self.writer.rules.of(&table.version.table)?);
        let RuledBatch { schema, batch, rules } = RuledBatch::new(table, rules, batch, defaulted)?;
        self.dropped_rows += (count - batch.block.rows) as u64;
        self.keep(&TableVersion { schema, ..table.version.clone() }, batch, rules)
    }

    /// Holds the batch's rows, but for those on which an expression of the table fails.
    pub(super) fn hold_each(
        &mut self,
        version: &TableVersion,
        batch: grainlog_ingest::Batch,
    ) -> Result<Vec<FailedRow>> {
        let (count, rules) = (batch.rows, self.writer.rules.of(&version.table)?);
        let Survivors { table, batch, numbers } = match rules.is_empty() {
            true => Survivors { table: BoundTable::new(version.clone())?, batch, numbers: None },
            false => {
                ruled::obey(&*rules, version, KeyedRows::new(Some(&version.table), version.schema.clone(), batch))?
            }
        };
        self.dropped_rows += (count - batch.rows) as u64;
        let (completed, mut failed) = table.complete_each_row(batch)?;
        numbers.iter().for_each(|numbers| failed.iter_mut().for_each(|row| row.number = numbers[row.number]));
        completed.map_or(Ok(()), |batch| self.keep(&table.version, batch, rules)).map(|()| failed)
    }

    fn keep(&mut self, version: &TableVersion, batch: Batch, rules: RuleList) -> Result<()> {
        if batch.block.rows == 0 {
            return Ok(());
        }
        self.allowance.take(memory_of(&batch))?;
        let tables = self.held.entry(version.name.clone()).or_default();
        let earlier = tables.pop_if(|earlier| Arc::ptr_eq(&earlier.table, &version.table));
        let mut held = earlier.unwrap_or_else(|| HeldRows::none(version.table.clone()));
        // An INSERT names its columns itself, so nothing of it spills or widens.
        if !self.allowance.is_insert() {
            held.note_keys(&version.schema, &batch);
        }
        held.push(RuledBatch { schema: version.schema.clone(), batch, rules });
        tables.push(held);
        Ok(())
    }

    /// Whether each value that is held for a key is exact in another type of number.
    pub(super) fn stays_exact(&self, version: &TableVersion, id: ColumnId, ty: &ColumnType) -> bool {
        let mut tables = self.held.get(&version.name).into_iter().flatten();
        tables.all(|held| !Arc::ptr_eq(&held.table, &version.table) || held.stays_exact(id, ty))
    }

    /// How much a sender that can be stored in steps should gather for the next.
    pub fn step_bytes(&self) -> usize {
        self.allowance.step_bytes(self.stored.rows == 0)
    }

    /// Whether so much is held that a sender that can be stored in steps should take one.
    pub(crate) fn is_step_due(&self) -> bool {
        self.allowance.held_bytes() > self.step_bytes()
    }

    /// Records input that gave no row in `system.rejected_lines`. It is stored and committed with the rows.
    pub fn reject_line(&mut self, table: &str, reason: &str, line: &[u8]) {
        let (user, database) = (&self.sender.user, &self.database);
        // A sender cannot put a line before the readers of a table that is not its own.
        let is_own = user.sees(database, table) || (table.is_empty() && user.sees_into(database));
        let meant_for = if is_own { TableName::new(database, table) } else { TableName::new("", "") };
        let known = self.writer.engine.table(database, table).ok();
        let (exists, line) = (is_own && known.is_some(), if self.may_hold_a_secret(known) { WITHHELD } else { line });
        self.has_rejected = true;
        self.writer.rejected_lines.push(&meant_for, &self.source, reason, line);
        // It counts for its table only if that exists, so that bad lines cannot make counters without end.
        let (database, table) = if exists { (&*self.database, table) } else { (DEFAULT_DATABASE, "") };
        self.writer.counters.add(database, table, TableCounts { rejected_lines: 1, ..TableCounts::default() });
    }

    /// Whether a rejected line could be one that a rule would have changed. Its table may not be known.
    fn may_hold_a_secret(&mut self, table: Option<Arc<Table>>) -> bool {
        let TableWriter { engine, rules, .. } = &*self.writer;
        let hides = |table| rules.of(&table).map_or(true, |rules| rules.iter().any(|rule| rule.hides_values()));
        let any_hides = || {
            let names = engine.table_names().into_iter().filter(|(database, _)| *database == self.database);
            names.filter_map(|(database, name)| engine.table(&database, &name).ok()).any(hides)
        };
        table.map_or_else(|| *self.any_table_hides.get_or_insert_with(any_hides), hides)
    }

    /// How many of the values that are held did not fit their column, by the `<key>_str` that has them as text.
    pub fn spilled(&self) -> BTreeMap<String, u64> {
        let mut counts = BTreeMap::new();
        for (name, count) in self.held.values().flatten().flat_map(|held| &held.spilled) {
            *counts.entry(name.clone()).or_default() += count;
        }
        counts
    }

    /// Appends the rows that are held to their tables' logs. If any table refuses its rows, none gets any: the sender
    /// will try again, and would double the others. Either way, nothing is held afterwards.
    pub fn store(&mut self) -> Result<()> {
        self.store_with(|_| None)
    }

    /// As [`Self::store`], and with each table's rows its mark. A mark alone makes no table.
    pub fn store_marked(&mut self, marks: &HashMap<String, MarkChange>) -> Result<()> {
        for name in marks.keys() {
            if !self.held.contains_key(name)
                && self.sender.user.sees(&self.database, name)
                && let Ok(table) = self.writer.engine.table(&self.database, name)
            {
                super::refuse_system(&self.database)?;
                self.held.insert(name.clone(), vec![HeldRows::none(table)]);
            }
        }
        self.store_with(|table| marks.get(table).map(Once::ByMark))
    }

    /// As [`Self::store`], but a table that has taken a request with this digest in the last ten minutes takes nothing.
    pub fn store_once(&mut self, digest: u128) -> Result<()> {
        self.store_with(|_| Some(Once::ByDigest(digest)))
    }

    fn store_with<'m>(&mut self, once_for: impl Fn(&str) -> Option<Once<'m>>) -> Result<()> {
        let (held, writer) = (std::mem::take(&mut self.held), self.writer.clone());
        let began = (!held.is_empty()).then(Instant::now);
        let _rules_stay = match self.allowance.query_means() {
            Some(insert) => insert.memory.while_blocked(|| writer.rules.hold_still()),
            None => writer.rules.hold_still(),
        };
        self.any_table_hides = None;
        let appended = self.append(held, once_for);
        self.allowance.give_back();
        match began.filter(|_| appended.is_ok()).map(|began| began.elapsed()) {
            // It waits for no fsync until it ends.
            Some(took) if self.allowance.is_stream() => writer.counters.latencies.lock().add(took),
            Some(took) => *self.storing.get_or_insert_default() += took,
            None => {}
        }
        appended
    }

    fn append<'m>(
        &mut self,
        mut held: BTreeMap<String, Vec<HeldRows>>,
        once_for: impl Fn(&str) -> Option<Once<'m>>,
    ) -> Result<()> {
        let (writer, views) = (self.writer.clone(), self.writer.views()?);
        let user = self.sender.user.clone();
        let mut feeding =
            (!views.is_empty()).then(|| Feeding::new(&writer, &views, &user, self.allowance.query_means()));
        let mut admitted = Vec::new();
        for (name, tables) in &mut held {
            let count = tables.len();
            for (held, number) in tables.iter_mut().zip(1..) {
                // The engine makes its own copy, so ours is freed at once.
                let (batches, rules) = (held.take_batches().into_iter(), self.writer.rules.of(&held.table)?);
                let batches = batches.map(|it| it.catch_up(name, &held.table, &rules)).collect::<Result<Vec<_>>>()?;
                let batches: Vec<_> = batches.iter().map(|it| (&*it.schema, &it.batch)).collect();
                // The earlier tables of this name have been dropped or renamed.
                let (held, once) = (&*held, once_for(name).filter(|_| number == count));
                let mut record = self.unless_dropped(held.table.admit_each(&batches, once))?;
                if let Some((feeding, record)) = feeding.as_mut().zip(record.as_mut()) {
                    feeding.feed(record, &held.table, &[held.table.name()])?;
                }
                admitted.push((name, held, record));
            }
        }
        for Omission { source, shown_with, reason, row } in feeding.iter().flat_map(|feeding| &feeding.omissions) {
            self.has_rejected = true;
            writer.rejected_lines.push(shown_with, &self.source, reason, row);
            let counts = TableCounts { rejected_lines: 1, ..TableCounts::default() };
            writer.counters.add(&source.database, &source.table, counts);
        }
        // Before the rows, whose mark would keep a sender from reading these lines again.
        if self.has_rejected {
            self.writer.rejected_lines.append()?;
        }
        for (name, HeldRows { table, size, spilled, .. }, record) in admitted {
            let appended = record.map(|record| self.unless_dropped(record.append())).transpose()?.flatten();
            let Some(appended) = appended else {
                self.stored += *size;
                continue;
            };
            let earlier = self.uncommitted.insert(name.clone(), (Arc::downgrade(table), appended.ticket));
            // A table that had this name may live on under another.
            if let Some((earlier, ticket)) = earlier.filter(|(earlier, _)| earlier.as_ptr() != Arc::as_ptr(table)) {
                self.commit_table(&earlier, ticket)?;
            }
            if appended.rows > 0 {
                let (written_rows, expired_rows) = (appended.rows, appended.expired_rows);
                let spilled_values = spilled.values().sum();
                let counts = TableCounts { written_rows, spilled_values, expired_rows, rejected_lines: 0 };
                self.writer.counters.add(&self.database, name, counts);
                self.stored += *size;
                self.expired_rows += expired_rows;
            }
        }
        for (name, rows) in feeding.iter().flat_map(|feeding| &feeding.written) {
            writer.counters.add(
                &name.database,
                &name.table,
                TableCounts { written_rows: *rows, ..TableCounts::default() },
            );
        }
        Ok(())
    }

    /// Fails if any row was for a table that the sender has no right to.
    pub fn check_nothing_denied(&self) -> Result<()> {
        self.denial.clone().map_or(Ok(()), Err)
    }

    /// Returns once every row that was stored is durable and visible, and every rejected line is durable.
    ///
    /// Rows for a table of others are rejected, and cost no good row. But a sender that has had no good one is set up
    /// wrongly, and must hear of it.
    pub fn commit(&mut self) -> Result<()> {
        self.commit_stored()?;
        if self.stored.rows + self.dropped_rows == 0 { self.check_nothing_denied() } else { Ok(()) }
    }

    fn commit_stored(&mut self) -> Result<()> {
        let began = Instant::now();
        for (table, ticket) in std::mem::take(&mut self.uncommitted).into_values() {
            self.commit_table(&table, ticket)?;
        }
        if let Some(storing) = self.storing.take() {
            self.writer.counters.latencies.lock().add(storing + began.elapsed());
        }
        if std::mem::take(&mut self.has_rejected) { self.writer.rejected_lines.commit() } else { Ok(()) }
    }

    fn commit_table(&self, table: &Weak<Table>, ticket: Ticket) -> Result<()> {
        // A table also goes when its node stops being the writer, and its rows must then not be acknowledged.
        let engine = &self.writer.engine;
        let gone = || if engine.term() == self.term { Ok(()) } else { Err(engine.not_the_writer()) };
        self.unless_dropped(table.upgrade().map_or_else(gone, |table| table.commit(ticket))).map(drop)
    }

    /// A sender's rows go with a table that was dropped after they came, which is no error. An INSERT names a table
    /// that must exist, and so it fails.
    fn unless_dropped<T>(&self, outcome: engine::Result<T>) -> Result<Option<T>> {
        match outcome {
            Err(engine::Error::UnknownTable { .. }) if !self.allowance.is_insert() => Ok(None),
            outcome => Ok(Some(outcome?)),
        }
    }

    /// All that has been stored, without any repeat of an earlier request.
    pub fn stored(&self) -> Written {
        self.stored
    }

    /// Those of the stored rows that were past their table's TTL when they came.
    pub fn expired_rows(&self) -> u64 {
        self.expired_rows
    }

    /// The rows that a rule of their table has dropped.
    pub fn dropped_rows(&self) -> u64 {
        self.dropped_rows
    }
}
