//! `system.alerts`, `system.active_alerts` and `system.alert_history`.

use grainlog_types::Result;

use super::{Contents, Listing, Viewer};
use crate::User;
use crate::alert::{Book, Labels, State};

static NO_LABELS: Labels = Labels::new();

/// `table` is one of the functions below.
pub(super) fn read(viewer: Option<Viewer<'_>>, table: fn(&Book, &User) -> Contents) -> Result<Contents> {
    Ok(match viewer {
        Some(viewer) => table(&*viewer.database.alerts().book()?, viewer.user),
        None => table(&Book::default(), &User::default()),
    })
}

pub(super) fn alerts(book: &Book, viewer: &User) -> Contents {
    Listing::new(&book.alerts_shown_to(viewer))
        .text("name", |shown| &shown.alert.definition.name.name)
        .text("state", |shown| shown.state().name())
        .text("error", |shown| shown.error())
        .count("firing", |shown| shown.count(State::Firing))
        .count("pending", |shown| shown.count(State::Pending))
        .text("owner", |shown| &shown.alert.definition.name.owner)
        .count("every_seconds", |shown| shown.alert.definition.every_seconds)
        .count("for_seconds", |shown| shown.alert.definition.for_seconds)
        .text("database", |shown| &shown.alert.definition.database)
        .text("query", |shown| &shown.alert.definition.query)
        .seconds("created", |shown| shown.alert.created)
        .finish()
}

pub(super) fn active(book: &Book, viewer: &User) -> Contents {
    let alerts = book.alerts_shown_to(viewer);
    let instances =
        alerts.iter().flat_map(|shown| shown.instances.iter().map(|it| (&shown.alert.definition.name, *it)));
    Listing::new(&Vec::from_iter(instances))
        .text("name", |(alert, _)| &alert.name)
        .text("state", |(_, instance)| instance.state.name())
        .microseconds("since", |(_, instance)| instance.since)
        .text_map("labels", |(_, instance)| &instance.labels)
        .text_map("annotations", |(_, instance)| &instance.annotations)
        .text("owner", |(alert, _)| &alert.owner)
        .finish()
}

pub(super) fn history(book: &Book, viewer: &User) -> Contents {
    Listing::new(&book.history_shown_to(viewer))
        .microseconds("ts", |row| row.event.time)
        .text("name", |row| &row.event.alert.name)
        .text("event", |row| row.what)
        .text_map("labels", |row| row.change.map_or(&NO_LABELS, |change| &change.instance.labels))
        .text_map("annotations", |row| row.change.map_or(&NO_LABELS, |change| &change.instance.annotations))
        .text("owner", |row| &row.event.alert.owner)
        .finish()
}
