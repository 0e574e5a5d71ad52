//! The write routes of InfluxDB 1, 2 and 3, which differ mostly in how they word an error.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use grainlog_ingest::file::{Format, Options, Precision};
use grainlog_sql::Database;
use grainlog_types::{Error, ErrorCode, Result};
use serde_json::json;

use super::shipment::Shipment;
use super::text::{OnBadLine, Receipt};
use super::{json, status_of, text};
use crate::http::body;

const MAX_QUERY_BYTES: usize = 1 << 20;

pub(super) async fn write_v1(State(database): State<Arc<Database>>, request: Request) -> Response {
    match Shipment::take(database, request, write).await {
        Ok(()) => StatusCode::NO_CONTENT.into_response(),
        Err(error) => json(status_of(&error), &json!({ "error": error.message })),
    }
}

pub(super) async fn write_v2(State(database): State<Arc<Database>>, request: Request) -> Response {
    let Err(error) = Shipment::take(database, request, write).await else {
        return StatusCode::NO_CONTENT.into_response();
    };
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

pub(super) async fn write_v3(State(database): State<Arc<Database>>, request: Request) -> Response {
    let receipt = Shipment::take(database, request, |shipment, body| async move {
        let accepts_partial = shipment.parse_option("accept_partial")?.unwrap_or(true);
        let options = options(&shipment, Precision::AUTO)?;
        let on_bad = if accepts_partial { OnBadLine::StoreOthers } else { OnBadLine::StoreNothing };
        text::deliver(shipment, body, options, on_bad).await
    });
    match receipt.await {
        Ok(Receipt { rejected: 0, .. }) => StatusCode::NO_CONTENT.into_response(),
        Ok(Receipt { rows, errors, .. }) => {
            let error = if rows > 0 { "partial write of line protocol occurred" } else { "no line was written" };
            let lines = errors
                .iter()
                .map(|bad| json!({ "original_line": bad.text, "line_number": bad.line, "error_message": bad.reason }));
            json(StatusCode::BAD_REQUEST, &json!({ "error": error, "data": lines.collect::<Vec<_>>() }))
        }
        Err(error) => json(status_of(&error), &json!({ "error": error.message })),
    }
}

/// The one statement of InfluxQL that writers send. It has no effect, as the database that they name is ignored.
pub(super) async fn create_database(request: Request) -> Response {
    let (head, body) = request.into_parts();
    let form = match body::read(&head.headers, body, MAX_QUERY_BYTES).await {
        Ok(form) => form,
        Err(error) => return json(status_of(&error), &json!({ "error": error.message })),
    };
    let mut fields =
        form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()).chain(form_urlencoded::parse(&form));
    if fields.any(|(name, text)| name == "q" && text.trim_start().to_ascii_uppercase().starts_with("CREATE DATABASE "))
    {
        json(StatusCode::OK, &json!({ "results": [{ "statement_id": 0 }] }))
    } else {
        json(StatusCode::BAD_REQUEST, &json!({ "error": "InfluxQL is not implemented. Send SQL to /" }))
    }
}

pub(super) async fn health() -> Response {
    json(StatusCode::OK, &json!({ "name": "grainlog", "status": "pass", "version": env!("CARGO_PKG_VERSION") }))
}

fn options(shipment: &Shipment, usual_precision: Precision) -> Result<Options> {
    Ok(Options {
        format: Some(Format::LineProtocol),
        has_one_table: shipment.option("table").is_some(),
        precision: shipment.parse_option("precision")?.unwrap_or(usual_precision),
        ..Options::default()
    })
}

async fn write(shipment: Shipment, body: Body) -> Result<()> {
    let options = options(&shipment, Precision::default())?;
    let receipt = text::deliver(shipment, body, options, OnBadLine::StoreOthers).await?;
    let Some(first) = receipt.errors.first() else { return Ok(()) };
    // Telegraf looks for "partial write" and "unable to parse", and then does not send the batch again.
    let opening = if receipt.rows > 0 { "partial write: " } else { "" };
    let (text, reason, line, dropped) = (&first.text, &first.reason, first.line, receipt.rejected);
    let message = format!("{opening}unable to parse '{text}': {reason} (line {line}) dropped={dropped}");
    Err(Error::new(ErrorCode::IncorrectData, message))
}
