//! `system.saved_searches`.

use grainlog_types::Result;

use super::{Contents, Listing, Viewer};

pub(super) fn saved_searches(viewer: Option<Viewer<'_>>) -> Result<Contents> {
    let searches = viewer.map_or(Ok(Vec::new()), |viewer| viewer.database.saved_searches.shown_to(viewer.user))?;
    let listing = Listing::new(&searches)
        .text("name", |saved| &saved.name.name)
        .text("database", |saved| &saved.name.database)
        .text("table", |saved| &saved.name.table)
        .text("search", |saved| &saved.search)
        .text("parameters", |saved| &saved.parameters)
        .text("row_filter", |saved| saved.name.row_filter.as_deref().unwrap_or_default())
        .text("owner", |saved| &saved.owner)
        .seconds("modification_time", |saved| saved.time)
        .flag("can_change", |saved| viewer.is_some_and(|viewer| saved.may_be_changed_by(viewer.user)));
    Ok(listing.finish())
}
