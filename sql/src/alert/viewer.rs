//! What one user may see of the alerts.

use std::sync::Arc;

use super::book::{Alert, Book, Cause, Event};
use super::status::{Change, Confinement, ERROR_ANNOTATION, Instance, State};
use crate::User;

/// An alert, with only those of its instances that the viewer may see.
pub(crate) struct ShownAlert<'a> {
    pub alert: &'a Alert,
    pub instances: Vec<&'a Instance>,
}

impl ShownAlert<'_> {
    pub(crate) fn state(&self) -> State {
        self.instances.iter().map(|instance| instance.state).max().unwrap_or(State::Ok)
    }

    pub(crate) fn count(&self, state: State) -> u64 {
        self.instances.iter().filter(|instance| instance.state == state).count() as u64
    }

    pub(crate) fn error(&self) -> &str {
        let failure = self.instances.iter().find(|instance| instance.state == State::Error);
        failure.and_then(|failure| failure.annotations.get(ERROR_ANNOTATION)).map_or("", String::as_str)
    }
}

/// A row of the history. One with no change tells of a statement.
pub(crate) struct HistoryRow<'a> {
    pub event: &'a Event,
    pub what: &'static str,
    pub change: Option<&'a Change>,
}

impl Book {
    pub(crate) fn alerts_shown_to(&self, viewer: &User) -> Vec<ShownAlert<'_>> {
        let confinement = Confinement::of(viewer);
        let alerts = self.alerts().map(Arc::as_ref).filter(|alert| alert.definition.name.is_overseen_by(viewer));
        let shown = alerts.map(|alert| {
            let instances = alert.instances.iter().filter(|instance| confinement.shows(instance.confinement));
            ShownAlert { alert, instances: instances.collect() }
        });
        shown.collect()
    }

    /// Oldest first.
    pub(crate) fn history_shown_to(&self, viewer: &User) -> Vec<HistoryRow<'_>> {
        let (confinement, mut rows) = (Confinement::of(viewer), Vec::new());
        for event in self.events_after(0).filter(|event| event.alert.is_overseen_by(viewer)) {
            let statement = match event.cause {
                Cause::NewReceiver(_) => continue,
                Cause::Run => None,
                Cause::Created => Some("created"),
                Cause::Replaced => Some("replaced"),
                Cause::Dropped => Some("dropped"),
            };
            let changes = event.changes.iter().filter(|change| confinement.shows(change.instance.confinement));
            rows.extend(changes.map(|change| HistoryRow { event, what: change.name(), change: Some(change) }));
            rows.extend(statement.map(|what| HistoryRow { event, what, change: None }));
        }
        rows
    }
}
