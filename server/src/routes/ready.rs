//! `/ready`: whether the server takes writes, and what is wrong with it.

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::routing::get;
use grainlog_engine::{Engine, Health};

pub(super) fn routes(engine: Arc<Engine>) -> Router {
    Router::new().route("/ready", get(async move || answer(engine.health())))
}

/// Damage is named and leaves the status alone: a load balancer would otherwise cut everyone off for one bad block.
fn answer(health: Health) -> (StatusCode, String) {
    let Health { is_disk_full, failed_tables, unopened_tables, damaged_parts, .. } = health;
    let problems = [
        is_disk_full.then(|| "The disk is full".to_owned()),
        (failed_tables > 0).then(|| format!("Tables that refuse writes until a restart: {failed_tables}")),
        (unopened_tables > 0).then(|| format!("Tables that are damaged or cannot be opened: {unopened_tables}")),
        (damaged_parts > 0).then(|| format!("Parts that are damaged: {damaged_parts}")),
    ];
    let problems: String = problems.into_iter().flatten().map(|problem| problem + "\n").collect();
    match problems.as_str() {
        "" => (StatusCode::OK, "ready\n".to_owned()),
        _ if is_disk_full || failed_tables > 0 => (StatusCode::SERVICE_UNAVAILABLE, format!("not ready\n{problems}")),
        _ => (StatusCode::OK, format!("degraded\n{problems}")),
    }
}
