//! The HTTP routes that log shippers write to. Each answers as the server that it stands in for does, and only once
//! the rows are durable.

mod elasticsearch;
mod influx;
mod loki;
mod otlp;
mod shipment;
mod text;

use std::sync::Arc;

use axum::Router;
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use axum::routing::{get, post};
use grainlog_sql::Database;
use grainlog_types::{Error, ErrorCode};

pub(crate) fn routes(database: Arc<Database>) -> Router {
    Router::new()
        .route("/ingest", post(text::ingest))
        .route("/v1/logs", post(otlp::export))
        .route("/write", post(influx::write_v1))
        .route("/api/v2/write", post(influx::write_v2))
        .route("/health", get(influx::health))
        .route("/loki/api/v1/push", post(loki::push))
        .route("/ready", get(async || "ready\n"))
        .merge(elasticsearch::routes())
        .with_state(database)
}

/// Shippers drop what gets a 500, and send again what gets a 503.
fn status_of(error: &Error) -> StatusCode {
    let status = StatusCode::from_u16(error.code.http_status()).ok();
    let is_final = |status: &StatusCode| status.is_client_error() && *status != StatusCode::REQUEST_TIMEOUT;
    match status {
        _ if error.code == ErrorCode::Readonly => StatusCode::FORBIDDEN,
        Some(StatusCode::NOT_IMPLEMENTED) => StatusCode::UNSUPPORTED_MEDIA_TYPE,
        status => status.filter(is_final).unwrap_or(StatusCode::SERVICE_UNAVAILABLE),
    }
}

fn json(status: StatusCode, body: &impl serde::Serialize) -> Response {
    // Only a map whose keys are not text can fail.
    let body = serde_json::to_string(body).unwrap_or_default();
    (status, [(CONTENT_TYPE, "application/json")], body).into_response()
}
