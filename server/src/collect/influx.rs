//! The write routes of InfluxDB 1 and 2, which differ only in how they word an error.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use grainlog_ingest::file::{Format, Options};
use grainlog_sql::Database;
use grainlog_types::{Error, ErrorCode, Result};
use serde_json::json;

use super::shipment::Shipment;
use super::{json, status_of, text};

pub(super) async fn write_v1(State(database): State<Arc<Database>>, request: Request) -> Response {
    match write(database, request).await {
        Ok(()) => StatusCode::NO_CONTENT.into_response(),
        Err(error) => json(status_of(&error), &json!({ "error": error.message })),
    }
}

pub(super) async fn write_v2(State(database): State<Arc<Database>>, request: Request) -> Response {
    let Err(error) = write(database, request).await else { return StatusCode::NO_CONTENT.into_response() };
    let code = match status_of(&error) {
        StatusCode::FORBIDDEN => "forbidden",
        StatusCode::NOT_FOUND => "not found",
        StatusCode::PAYLOAD_TOO_LARGE => "request too large",
        StatusCode::UNSUPPORTED_MEDIA_TYPE => "unsupported media type",
        StatusCode::SERVICE_UNAVAILABLE => "unavailable",
        _ => "invalid",
    };
    json(status_of(&error), &json!({ "code": code, "message": error.message }))
}

pub(super) async fn health() -> Response {
    json(StatusCode::OK, &json!({ "name": "grainlog", "status": "pass", "version": env!("CARGO_PKG_VERSION") }))
}

async fn write(database: Arc<Database>, request: Request) -> Result<()> {
    let (shipment, body) = Shipment::open(database, request)?;
    let options = Options {
        format: Some(Format::LineProtocol),
        has_one_table: shipment.option("table").is_some(),
        precision: shipment.parse_option("precision")?.unwrap_or_default(),
        ..Options::default()
    };
    let receipt = text::deliver(shipment, body, options).await?;
    let Some(first) = receipt.errors.first() else { return Ok(()) };
    // Telegraf looks for "partial write" and "unable to parse", and then does not send the batch again.
    let opening = if receipt.rows > 0 { "partial write: " } else { "" };
    let (text, reason, line, dropped) = (&first.text, &first.reason, first.line, receipt.rejected);
    let message = format!("{opening}unable to parse '{text}': {reason} (line {line}) dropped={dropped}");
    Err(Error::new(ErrorCode::IncorrectData, message))
}
