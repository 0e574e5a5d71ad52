//! What an alert's runs have found so far, and how the next run changes that.

use std::collections::BTreeMap;
use std::time::{Duration, SystemTime};

use serde::{Deserialize, Serialize};

use super::definition::Definition;
use super::row::{Findings, Labels, cut};
use crate::User;

/// The label, with its value, of an instance that stands for a failure.
pub const ERROR_LABEL: (&str, &str) = ("grainlog_state", "error");
/// The annotation that says why something failed.
pub const ERROR_ANNOTATION: &str = "error";

/// A digest of a user's `--only` and `--rows`. What a run has found is shown to a confined user only while theirs are
/// the same, so narrowing them hides it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub(crate) struct Confinement(Option<u32>);

impl Confinement {
    pub(super) fn of(user: &User) -> Self {
        let limits = serde_json::json!([user.only, user.rows, user.sees_all_rows()]);
        Self(user.is_confined().then(|| crc32fast::hash(limits.to_string().as_bytes())))
    }

    pub(super) fn shows(self, found_under: Self) -> bool {
        self.0.is_none() || self == found_under
    }
}

/// One set of labels that an alert's query gives, or that query's failure.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Instance {
    /// Without the alert's name.
    pub labels: Labels,
    /// As the latest run gave them.
    pub annotations: Labels,
    /// When it entered its state.
    pub since: SystemTime,
    pub(crate) state: State,
    pub(super) confinement: Confinement,
}

/// Of an alert, or of one of its instances. An alert has the last of its instances' states.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
pub(crate) enum State {
    Ok,
    Pending,
    Firing,
    Error,
}

impl State {
    pub(super) const ALL: [Self; 4] = [Self::Ok, Self::Pending, Self::Firing, Self::Error];

    pub(crate) fn name(self) -> &'static str {
        match self {
            Self::Ok => "ok",
            Self::Pending => "pending",
            Self::Firing => "firing",
            Self::Error => "error",
        }
    }
}

impl Instance {
    /// Whether receivers are told of it.
    pub fn is_sent(&self) -> bool {
        self.state >= State::Firing
    }
}

/// An instance that has entered its state, or has ended.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Change {
    /// If it has ended, as it last was.
    pub instance: Instance,
    /// Whether the query no longer gives it.
    pub has_ended: bool,
}

impl Change {
    pub(super) fn begun(instance: &Instance) -> Self {
        Self { instance: instance.clone(), has_ended: false }
    }

    pub(super) fn ended(instance: &Instance) -> Self {
        Self { instance: instance.clone(), has_ended: true }
    }

    /// As `system.alert_history` has it.
    pub(crate) fn name(&self) -> &'static str {
        match (self.instance.state, self.has_ended) {
            (state, false) => state.name(),
            (State::Firing, true) => "resolved",
            (State::Error, true) => "recovered",
            (State::Ok | State::Pending, true) => "cleared",
        }
    }
}

/// One run of an alert's query.
pub struct Run {
    time: SystemTime,
    confinement: Confinement,
    result: Result<Findings, String>,
}

impl Run {
    /// `time` is when it was due, so that FOR counts whole periods. `owner` is `None` if that user is gone.
    pub fn new(time: SystemTime, owner: Option<&User>, result: Result<Findings, String>) -> Self {
        Self { time, confinement: owner.map(Confinement::of).unwrap_or_default(), result: result.map_err(cut) }
    }

    pub(super) fn time(&self) -> SystemTime {
        self.time
    }

    /// The instances after this run, and which of them have changed their state.
    pub(super) fn follow(self, before: &[Instance], definition: &Definition) -> (Vec<Instance>, Vec<Change>) {
        let Self { time, confinement, result } = self;
        let mut earlier: BTreeMap<_, _> = before.iter().map(|instance| (&instance.labels, instance)).collect();
        let (found, first_state) = match result {
            Ok(Findings(found)) => (found, State::Pending),
            Err(error) => {
                let mut labels = definition.fixed_labels.clone();
                labels.insert(ERROR_LABEL.0.to_owned(), ERROR_LABEL.1.to_owned());
                ([(labels, [(ERROR_ANNOTATION.to_owned(), error)].into())].into(), State::Error)
            }
        };
        let (mut after, mut changes) = (Vec::new(), Vec::new());
        for (labels, annotations) in found {
            let known = earlier.remove(&labels);
            let (mut state, mut since) = known.map_or((first_state, time), |known| (known.state, known.since));
            let has_lasted = time.duration_since(since).unwrap_or_default();
            if state == State::Pending && has_lasted >= Duration::from_secs(definition.for_seconds) {
                (state, since) = (State::Firing, time);
            }
            let instance = Instance { labels, annotations, since, state, confinement };
            changes.extend(known.is_none_or(|known| known.state != state).then(|| Change::begun(&instance)));
            after.push(instance);
        }
        // A query that fails says nothing of the others, so they stay as they were.
        if first_state == State::Error {
            after.extend(earlier.into_values().cloned());
        } else {
            changes.extend(earlier.into_values().map(Change::ended));
        }
        (after, changes)
    }
}
