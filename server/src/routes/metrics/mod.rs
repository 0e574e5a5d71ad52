//! `/metrics`, as far as the user who asks may know them.

mod tables;
mod text;
mod whole_server;

use std::sync::Arc;

use axum::http::header::CONTENT_TYPE;
use axum::routing::get;
use axum::{Extension, Router};
use grainlog_sql::Database;

use self::text::{MEDIA_TYPE, MetricsText};
use crate::access::{Gate, User};
use crate::storage::StoreNode;

pub(super) fn routes(database: Arc<Database>, gate: Arc<Gate>, node: Option<Arc<StoreNode>>) -> Router {
    // A store answers later than it is asked, and the first scrape should not find it without a backup.
    node.iter().for_each(|node| _ = node.store().last_backup());
    let metrics = async move |Extension(user): Extension<User>| {
        let mut text = MetricsText::default();
        tables::add(&mut text, &database, user.rights());
        // Free space or a count of writes moves with the rows of every table.
        if !user.rights().is_confined() {
            whole_server::add(&mut text, &database, &gate, node.as_deref());
        }
        text.add_by("build_info", "Always 1.", "version", &[(env!("CARGO_PKG_VERSION"), 1)]);
        ([(CONTENT_TYPE, MEDIA_TYPE)], text.0)
    };
    Router::new().route("/metrics", get(metrics))
}
