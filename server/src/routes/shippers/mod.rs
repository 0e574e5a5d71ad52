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
use axum::routing::{MethodRouter, get, post};
use grainlog_sql::Database;
use grainlog_types::{Error, ErrorCode};

pub(crate) use self::elasticsearch::answer as answer_as_elasticsearch;

pub(crate) fn routes(database: Arc<Database>) -> Router {
    let writes = [
        ("/ingest", post(text::ingest).put(text::ingest)),
        ("/v1/logs", post(otlp::export)),
        // Loki's path for OTLP.
        ("/otlp/v1/logs", post(otlp::export)),
        ("/opentelemetry.proto.collector.logs.v1.LogsService/Export", post(otlp::export_by_grpc)),
        ("/write", post(influx::write_v1)),
        ("/api/v2/write", post(influx::write_v2)),
        ("/api/v3/write_lp", post(influx::write_v3)),
        ("/loki/api/v1/push", post(loki::push)),
        ("/api/prom/push", post(loki::push)),
    ];
    let with_or_without_slash = |routes: Router<_>, (path, write): (&str, MethodRouter<_>)| {
        routes.route(&format!("{path}/"), write.clone()).route(path, write)
    };
    writes
        .into_iter()
        .fold(Router::new(), with_or_without_slash)
        .route("/query", post(influx::create_database))
        .route("/health", get(influx::health))
        .with_state(database)
}

/// Whether a GET of this path is one that shippers make before they write. Its answer holds nothing that is stored.
pub(crate) fn is_probe(path: &str) -> bool {
    matches!(path, "/health" | "/ready") || elasticsearch::is_own(path)
}

/// Shippers drop a batch that gets a 500, and send again one that gets a 503. So whatever is not the fault of the
/// request is a 503.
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
