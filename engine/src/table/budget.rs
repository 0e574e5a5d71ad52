//! One budget for the memory of all tables' unflushed rows.
//!
//! Rows count from when they are appended until their flush has ended. While the budget is spent, a writer flushes the
//! table that holds most, or waits for the flushes under way. Two things are left out of the count on purpose:
//!
//! - A write that is admitted and not yet appended. No flush could free it, so a request that admits to many tables
//!   would wait for itself. The budget can therefore be passed by one request of each writer, whatever its size.
//! - What a table holds beyond its own limit. A table that cannot flush then still leaves room for the others.

use std::collections::BTreeMap;
use std::sync::{Arc, Weak};
use std::time::Duration;

use parking_lot::{Condvar, Mutex, MutexGuard};

use super::Table;
use crate::{Clock, Result};

/// How long to wait for a flush, or for its lock, before looking at the tables again.
pub(super) const RECHECK_AFTER: Duration = Duration::from_millis(5);
/// Writers to other tables stop waiting for a flush that has taken this long.
const STUCK_AFTER: Duration = Duration::from_secs(5);
/// A table that could not be flushed is passed over for this long.
const RETRY_AFTER: Duration = Duration::from_secs(10);

pub(crate) struct UnflushedBudget {
    limit: usize,
    clock: Arc<dyn Clock>,
    /// No other lock is taken while this one is held.
    ledger: Mutex<Ledger>,
    flush_ended: Condvar,
}

#[derive(Default)]
struct Ledger {
    entries: BTreeMap<u64, Entry>,
    next_id: u64,
    /// The sum of the entries' bytes, each up to the limit of one table.
    spent: usize,
}

/// What the budget knows of one table.
#[derive(Default)]
struct Entry {
    table: Weak<Table>,
    bytes: usize,
    /// How many [`Flushing`] guards the table has, and when the first of them was made.
    flushes: usize,
    flush_began: Duration,
    passed_over_until: Duration,
}

/// A table's entry in the budget. Dropping it gives the table's bytes back.
pub(super) struct Account {
    pub(super) budget: Arc<UnflushedBudget>,
    id: u64,
}

/// While this lives, the budget expects a table's memory to be freed, and picks other tables to flush.
pub(super) struct Flushing<'a> {
    budget: &'a UnflushedBudget,
    id: u64,
}

impl UnflushedBudget {
    pub(crate) fn new(limit: usize, clock: Arc<dyn Clock>) -> Arc<Self> {
        Arc::new(Self { limit: limit.max(4), clock, ledger: Mutex::default(), flush_ended: Condvar::new() })
    }

    /// A table is flushed in the background once it holds this much.
    pub(super) fn memtable_bytes(&self) -> usize {
        self.limit / 3
    }

    /// A table's writers wait once it holds this much: a memtable being flushed, the next one full, and a little more.
    pub(super) fn table_limit(&self) -> usize {
        self.limit / 4 * 3
    }

    /// The memory of all tables' unflushed rows.
    pub(crate) fn bytes(&self) -> usize {
        self.ledger.lock().entries.values().map(|entry| entry.bytes).sum()
    }

    pub(super) fn open_account(self: &Arc<Self>, table: Weak<Table>) -> Account {
        let mut ledger = self.ledger.lock();
        let id = ledger.next_id;
        ledger.next_id += 1;
        ledger.entries.insert(id, Entry { table, ..Entry::default() });
        Account { budget: self.clone(), id }
    }

    /// Flushes the largest tables, or waits for flushes under way, until the budget has room. Returns false if there
    /// will be none, because it is all held by tables that are stuck or fail to flush.
    pub(crate) fn make_room(&self) -> bool {
        loop {
            let now = self.clock.elapsed();
            let mut ledger = self.ledger.lock();
            if ledger.spent < self.limit {
                return true;
            }
            let freeing: usize = ledger.entries.values().filter(|entry| entry.is_freeing(now)).map(|e| e.bytes).sum();
            // A flush takes a few times the memory of its rows, so not every waiting writer may begin one.
            match ledger.largest_flushable(now).filter(|_| freeing < self.limit / 2) {
                Some(id) => self.flush(id, ledger, now),
                None if freeing > 0 => _ = self.flush_ended.wait_for(&mut ledger, RECHECK_AFTER),
                None => return false,
            }
        }
    }

    /// The background's step, which spares writers the wait: flushes the largest table if half of the budget is ready
    /// to be flushed. Returns whether it was.
    pub(crate) fn flush_largest_if_due(&self) -> bool {
        let now = self.clock.elapsed();
        let ledger = self.ledger.lock();
        let ready: usize = ledger.entries.values().filter(|entry| entry.is_flushable(now)).map(|e| e.bytes).sum();
        let Some(id) = ledger.largest_flushable(now).filter(|_| ready >= self.limit / 2) else { return false };
        self.flush(id, ledger, now);
        true
    }

    /// Takes the lock under which the table was chosen, so that no other thread chooses it too.
    fn flush(&self, id: u64, mut ledger: MutexGuard<'_, Ledger>, now: Duration) {
        let Some(table) = ledger.entries.get(&id).map(|entry| entry.table.clone()) else { return };
        let _flushing = self.begin_flush(id, &mut ledger, now);
        drop(ledger);
        // The failure is that table's, and must not fail a write to another.
        let is_flushed = table.upgrade().is_some_and(|table| {
            let flushed = table.flush_unless_busy();
            flushed
                .inspect_err(|error| tracing::error!(table = %table.name, "A flush failed. {error}"))
                .unwrap_or(false)
        });
        if !is_flushed {
            let until = self.clock.elapsed() + RETRY_AFTER;
            self.ledger.lock().entries.entry(id).and_modify(|entry| entry.passed_over_until = until);
        }
    }

    fn begin_flush(&self, id: u64, ledger: &mut Ledger, now: Duration) -> Flushing<'_> {
        ledger.entries.entry(id).and_modify(|entry| {
            if entry.flushes == 0 {
                entry.flush_began = now;
            }
            entry.flushes += 1;
        });
        Flushing { budget: self, id }
    }
}

impl Ledger {
    fn largest_flushable(&self, now: Duration) -> Option<u64> {
        let flushable = self.entries.iter().filter(|(_, entry)| entry.is_flushable(now));
        flushable.max_by_key(|(_, entry)| entry.bytes).map(|(&id, _)| id)
    }
}

impl Entry {
    fn is_flushable(&self, now: Duration) -> bool {
        self.bytes > 0 && self.flushes == 0 && now >= self.passed_over_until
    }

    /// Whether a flush is under way that is worth waiting for.
    fn is_freeing(&self, now: Duration) -> bool {
        self.flushes > 0 && now < self.flush_began + STUCK_AFTER
    }
}

impl Account {
    pub(super) fn bytes(&self) -> usize {
        self.budget.ledger.lock().entries.get(&self.id).map_or(0, |entry| entry.bytes)
    }

    /// Records that the table holds `more` bytes in place of `fewer`.
    pub(super) fn exchange(&self, fewer: usize, more: usize) {
        let Ledger { entries, spent, .. } = &mut *self.budget.ledger.lock();
        let Some(Entry { bytes, .. }) = entries.get_mut(&self.id) else { return };
        *spent -= self.budget.table_limit().min(*bytes);
        *bytes = *bytes + more - fewer;
        *spent += self.budget.table_limit().min(*bytes);
    }

    pub(super) fn begin_flush(&self) -> Flushing<'_> {
        let now = self.budget.clock.elapsed();
        self.budget.begin_flush(self.id, &mut self.budget.ledger.lock(), now)
    }

    /// Takes the table out of the budget for good.
    pub(super) fn close(&self) {
        let mut ledger = self.budget.ledger.lock();
        let bytes = ledger.entries.remove(&self.id).map_or(0, |entry| entry.bytes);
        ledger.spent -= self.budget.table_limit().min(bytes);
    }
}

impl Drop for Account {
    fn drop(&mut self) {
        self.close();
    }
}

impl Flushing<'_> {
    /// The flush has succeeded, so the table need no longer be passed over.
    pub(super) fn succeed(self) {
        self.budget.ledger.lock().entries.entry(self.id).and_modify(|entry| entry.passed_over_until = Duration::ZERO);
    }
}

impl Drop for Flushing<'_> {
    fn drop(&mut self) {
        self.budget.ledger.lock().entries.entry(self.id).and_modify(|entry| entry.flushes -= 1);
        self.budget.flush_ended.notify_all();
    }
}

impl Table {
    /// Back-pressure on a writer to this table, for the rows of all tables.
    pub(super) fn wait_for_budget(&self) -> Result<()> {
        // If other tables keep the budget spent, this one still takes writes, but holds only one at a time.
        if self.unflushed.budget.make_room() || self.unflushed.bytes() == 0 { Ok(()) } else { self.flush() }
    }
}
