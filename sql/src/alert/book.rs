//! All that is known of the alerts at one moment, and the records of which that is made.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::SystemTime;

use serde::{Deserialize, Serialize};

use super::definition::Definition;
use super::history;
use super::name::AlertName;
use super::status::{Change, Instance};
use crate::journal::{Journaled, StoredAt, is_worth_tidying};

/// What a tidying keeps of the delivered events, and again of those that wait. Each may double before the next.
const HISTORY_BYTES: usize = 4 << 20;

/// An alert, with what its runs have found.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Alert {
    /// As it was made, or last replaced.
    pub definition: Definition,
    /// In no order.
    pub instances: Vec<Instance>,
    pub(crate) created: SystemTime,
}

impl Alert {
    /// Whether the two come of one statement, whatever their runs have found.
    pub fn is_same_as(&self, other: &Self) -> bool {
        std::ptr::eq(self, other) || (self.created == other.created && self.definition == other.definition)
    }
}

/// What one run or one statement did to an alert. It is history, and it is what receivers are sent.
#[derive(Clone, Debug, Serialize, Deserialize)]
pub struct Event {
    /// Counts all events from 1, so a gap shows that some have been forgotten.
    pub id: u64,
    /// It may have been dropped since.
    pub alert: AlertName,
    /// When it happened.
    pub time: SystemTime,
    /// What became of the instances.
    pub changes: Vec<Change>,
    pub(crate) cause: Cause,
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Cause {
    Run,
    Created,
    Replaced,
    Dropped,
    /// Nothing has changed, but this receiver is new, and does not know what fires.
    NewReceiver(String),
}

impl Event {
    /// Whether the receiver with this key is to be told.
    pub fn is_news_to(&self, receiver: &str) -> bool {
        let is_for_another = matches!(&self.cause, Cause::NewReceiver(only) if only != receiver);
        !is_for_another && self.changes.iter().any(|change| change.instance.is_sent())
    }
}

/// Stored as JSON, so these names are part of the file format. A later record of an alert or a receiver replaces the
/// earlier ones.
#[derive(Serialize, Deserialize)]
#[serde(rename_all = "snake_case")]
pub(crate) enum Record {
    Alert(Arc<Alert>),
    Dropped(AlertName),
    Event(Arc<Event>),
    Delivered { receiver: String, through: u64 },
}

/// The alerts, their history, and how much of that each receiver has had.
#[derive(Clone, Default)]
pub struct Book {
    alerts: BTreeMap<AlertName, (Arc<Alert>, StoredAt)>,
    events: BTreeMap<u64, (Arc<Event>, StoredAt)>,
    delivered: BTreeMap<String, (u64, StoredAt)>,
    /// Of all records so far, outdated or not.
    bytes: usize,
    history_bytes: usize,
}

impl Book {
    /// By owner, and then by name.
    pub fn alerts(&self) -> impl ExactSizeIterator<Item = &Arc<Alert>> {
        self.alerts.values().map(|(alert, _)| alert)
    }

    /// The one with this name.
    pub fn alert(&self, name: &AlertName) -> Option<&Arc<Alert>> {
        self.alerts.get(name).map(|(alert, _)| alert)
    }

    /// Those after the one with this id, oldest first.
    pub fn events_after(&self, id: u64) -> impl Iterator<Item = &Arc<Event>> {
        self.events.range(id + 1..).map(|(_, (event, _))| event)
    }

    /// The id of the last event that a receiver is known to have had. `None` for a new one.
    pub fn delivered(&self, receiver: &str) -> Option<u64> {
        self.delivered.get(receiver).map(|(through, _)| *through)
    }

    /// A damaged part may have been set aside with the newest events. A receiver would pass over their ids if they
    /// were used again.
    pub(super) fn last_event(&self) -> u64 {
        let delivered = self.delivered.values().map(|(through, _)| through);
        delivered.chain(self.events.keys().next_back()).copied().max().unwrap_or(0)
    }

    /// The `_seq` of the records that are still needed, if it is time to remove the others.
    pub(super) fn records_to_keep(&self, receivers: &[String]) -> Option<Vec<u64>> {
        let current = self.alerts.values().map(|(_, at)| at).chain(self.delivered.values().map(|(_, at)| at));
        let needed_bytes = current.clone().map(|at| at.bytes).sum::<usize>() + self.history_bytes;
        let last = self.last_event();
        let through = receivers.iter().filter_map(|key| self.delivered(key)).min().unwrap_or(last);
        let (delivered, waiting) = (self.events.range(..=through), self.events.range(through + 1..));
        let waiting_bytes: usize = waiting.clone().map(|(_, (_, at))| at.bytes).sum();
        if waiting_bytes.max(self.history_bytes - waiting_bytes) <= 2 * HISTORY_BYTES
            && !is_worth_tidying(self.bytes, needed_bytes)
        {
            return None;
        }
        let mut kept = Vec::from_iter(current.map(|at| at.seq));
        for events in [delivered, waiting] {
            let sizes = Vec::from_iter(events.clone().map(|(_, (event, at))| (&event.alert, at.bytes)));
            let fitting = events.zip(history::fit(&sizes, HISTORY_BYTES));
            // The next event's id follows from that of the last.
            let staying = fitting.filter(|((id, _), fits)| *fits || **id == last);
            kept.extend(staying.map(|((_, (_, at)), _)| at.seq));
        }
        Some(kept)
    }
}

impl Journaled for Book {
    const TABLE: &'static str = "alert_journal";
    type Record = Record;

    fn take(&mut self, record: Record, at: StoredAt) {
        self.bytes += at.bytes;
        match record {
            Record::Alert(alert) => _ = self.alerts.insert(alert.definition.name.clone(), (alert, at)),
            Record::Dropped(name) => _ = self.alerts.remove(&name),
            Record::Event(event) => {
                self.history_bytes += at.bytes;
                self.events.insert(event.id, (event, at));
            }
            Record::Delivered { receiver, through } => _ = self.delivered.insert(receiver, (through, at)),
        }
    }
}

#[cfg(test)]
mod tests {
    use serde_json::{Value, json};

    use super::*;

    /// Stored data has these forms. Add to them, and change none.
    #[test]
    fn each_kind_of_stored_record_is_read_whole() {
        let (name, time) =
            (json!({"owner": "pay", "name": "a"}), json!({"secs_since_epoch": 9, "nanos_since_epoch": 1}));
        let instances = [("pending", Value::Null), ("firing", json!(7)), ("error", Value::Null)].map(|(state, confinement)| {
            json!({"labels": {"k": "v"}, "annotations": {"n": "1"}, "since": time, "state": state, "confinement": confinement})
        });
        let definition = json!({
            "name": name, "database": "d", "query": "SELECT {n:UInt8}", "parameters": [["n", "1"]],
            "every_seconds": 60, "for_seconds": 0, "fixed_labels": {"team": "pay"},
        });
        let mut records = vec![
            json!({"alert": {"definition": definition, "instances": instances, "created": time}}),
            json!({"dropped": name}),
            json!({"delivered": {"receiver": "0f", "through": 3}}),
        ];
        let changes = json!([{"instance": instances[1], "has_ended": true}]);
        for cause in
            [json!("run"), json!("created"), json!("replaced"), json!("dropped"), json!({"new_receiver": "0f"})]
        {
            records.push(json!({"event": {"id": 1, "alert": name, "time": time, "changes": changes, "cause": cause}}));
        }
        for stored in records {
            let record: Record = serde_json::from_value(stored.clone()).unwrap();
            assert_eq!(serde_json::to_value(record).unwrap(), stored);
        }
    }
}
