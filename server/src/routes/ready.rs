//! `/ready`: whether the server takes writes, and what is wrong with it.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use grainlog_engine::{Engine, Health};

use crate::storage::StoreNode;

/// Anyone may ask, so a server that has users tells only what kind of problem it has.
pub(super) fn routes(engine: Arc<Engine>, node: Option<Arc<StoreNode>>, has_users: bool) -> Router {
    let has_no_writer = move || node.as_ref().is_some_and(|node| !node.takes_writes());
    Router::new().route("/ready", get(async move || answer(engine.health(), has_no_writer(), has_users)))
}

/// Damage is named and leaves the status alone: a load balancer would otherwise cut everyone off for one bad block.
fn answer(health: Health, has_no_writer: bool, hides_counts: bool) -> (StatusCode, String) {
    let Health { is_disk_full, failed_tables, unopened_tables, damaged_parts, .. } = health;
    let counted = |problem: &str, count: usize| {
        (count > 0).then(|| if hides_counts { format!("{problem}: some") } else { format!("{problem}: {count}") })
    };
    let problems = [
        has_no_writer.then(|| "The store cannot be written through this node just now".to_owned()),
        is_disk_full.then(|| "The disk is full".to_owned()),
        counted("Tables that refuse writes until a restart", failed_tables),
        counted("Tables that are damaged or cannot be opened", unopened_tables),
        counted("Parts that are damaged", damaged_parts),
    ];
    let problems: String = problems.into_iter().flatten().map(|problem| problem + "\n").collect();
    match problems.as_str() {
        "" => (StatusCode::OK, "ready\n".to_owned()),
        _ if has_no_writer || is_disk_full || failed_tables > 0 => {
            (StatusCode::SERVICE_UNAVAILABLE, format!("not ready\n{problems}"))
        }
        _ => (StatusCode::OK, format!("degraded\n{problems}")),
    }
}
