//! Which alert runs when.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::{Duration, SystemTime};

use grainlog_sql::Database;
use grainlog_sql::alert::{Alert, AlertName, Book};

use super::run::RunningAlert;
use super::stall::Stall;
use crate::access::Gate;
use crate::storage::StoreNode;

const MAX_RUNNING: usize = 64;
/// So that one team's alerts leave room for those of others.
const MAX_RUNNING_OF_OWNER: usize = 16;
/// A run that takes longer than this, or has yet to end after it, is slow.
const SLOW: Duration = Duration::from_secs(1);
/// An outcome that could not be stored is found again after this long, however rarely its alert runs.
const RETRY: Duration = Duration::from_secs(2);

pub(super) struct Schedule {
    database: Arc<Database>,
    gate: Arc<Gate>,
    node: Option<Arc<StoreNode>>,
    stall: Arc<Stall>,
    /// Empty on a node that is not the writer.
    entries: BTreeMap<AlertName, Entry>,
}

struct Entry {
    alert: Arc<Alert>,
    due: SystemTime,
    running: Option<RunningAlert>,
    was_slow: bool,
    /// Why the last run left no outcome.
    trouble: Option<String>,
}

impl Schedule {
    pub(super) fn new(
        database: Arc<Database>,
        gate: Arc<Gate>,
        node: Option<Arc<StoreNode>>,
        stall: Arc<Stall>,
    ) -> Self {
        Self { database, gate, node, stall, entries: BTreeMap::new() }
    }

    pub(super) fn step(&mut self) {
        let now = SystemTime::now();
        self.entries.values_mut().for_each(|entry| entry.attend(now));
        let trouble = match self.database.alerts_to_run() {
            Ok(Some(book)) => {
                self.follow(&book, now);
                self.start_due(now);
                self.entries.values().find_map(|entry| entry.trouble.clone())
            }
            Ok(None) => {
                self.entries.clear();
                self.node.as_ref().and_then(|node| node.outage())
            }
            Err(error) => Some(error.message),
        };
        let has_no_alerts = || self.database.alerts().book().is_ok_and(|book| book.alerts().len() == 0);
        self.stall.note(trouble.filter(|_| !has_no_alerts()));
    }

    /// An alert that is new, or new to this node, is due at once.
    fn follow(&mut self, book: &Book, now: SystemTime) {
        self.entries.retain(|name, entry| book.alert(name).is_some_and(|alert| alert.is_same_as(&entry.alert)));
        for alert in book.alerts() {
            if let Some(entry) = self.entries.get_mut(&alert.definition.name) {
                entry.alert = alert.clone();
            } else {
                let entry = Entry { alert: alert.clone(), due: now, running: None, was_slow: false, trouble: None };
                self.entries.insert(alert.definition.name.clone(), entry);
            }
        }
    }

    fn start_due(&mut self, now: SystemTime) {
        let (running, mut idle): (Vec<_>, Vec<_>) = self.entries.values_mut().partition(|it| it.running.is_some());
        let mut by_owner = BTreeMap::<String, usize>::new();
        running.iter().for_each(|entry| *by_owner.entry(entry.alert.definition.name.owner.clone()).or_default() += 1);
        let mut all = running.len();
        idle.retain(|entry| entry.due <= now);
        idle.sort_by_key(|entry| (entry.was_slow, entry.due));
        for entry in idle {
            let own = by_owner.entry(entry.alert.definition.name.owner.clone()).or_default();
            // Half of the places are kept for the quick ones.
            let share = if entry.was_slow { 2 } else { 1 };
            if all >= MAX_RUNNING / share || *own >= MAX_RUNNING_OF_OWNER / share {
                continue;
            }
            (all, *own) = (all + 1, *own + 1);
            let definition = &entry.alert.definition;
            // Runs that were missed are not made up for.
            let time = if entry.due + definition.period() <= now { now } else { entry.due };
            entry.due = time + definition.period();
            let owner = self.gate.rights_of(&definition.name.owner);
            match RunningAlert::start(self.database.clone(), entry.alert.clone(), owner, time) {
                Ok(running) => entry.running = Some(running),
                Err(error) => entry.fail(format!("Cannot start a thread: {error}"), now),
            }
        }
    }
}

impl Entry {
    fn attend(&mut self, now: SystemTime) {
        // The clock may have been set back.
        self.due = self.due.min(now + self.alert.definition.period());
        let Some(running) = &mut self.running else { return };
        let is_slow = running.started.elapsed() > SLOW;
        self.was_slow |= is_slow;
        let Some(stored) = running.poll() else { return };
        (self.running, self.was_slow, self.trouble) = (None, is_slow, None);
        if let Err(error) = stored {
            self.fail(error.message, now);
        }
    }

    fn fail(&mut self, why: String, now: SystemTime) {
        (self.trouble, self.due) = (Some(why), self.due.min(now + RETRY));
    }
}

impl Drop for Schedule {
    fn drop(&mut self) {
        self.entries.values_mut().filter_map(|entry| entry.running.take()).for_each(RunningAlert::stop);
    }
}
