//! Loki's push route.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::{IntoResponse, Response};
use grainlog_ingest::push::{read_loki_json, read_loki_protobuf};
use grainlog_sql::Database;
use grainlog_types::{Error, ErrorCode, Result};

use super::shipment::{Delivery, Rejected, Repeat, Shipment, is_json};
use super::status_of;
use crate::http::RequestEncoding;

pub(super) async fn push(State(database): State<Arc<Database>>, request: Request) -> Response {
    match Shipment::take(database, request, deliver).await {
        // Some senders take any other status as a reason to send it all again, so it must mean that no row is stored.
        Ok(Delivery { rejected: Rejected { first: Some(first), count }, record_count, .. })
            if count == record_count =>
        {
            (StatusCode::BAD_REQUEST, format!("Every entry was rejected. The first: {}\n", first.reason))
                .into_response()
        }
        Ok(_) => StatusCode::NO_CONTENT.into_response(),
        Err(error) => (status_of(&error), error.message + "\n").into_response(),
    }
}

async fn deliver(mut shipment: Shipment, body: Body) -> Result<Delivery<(), Rejected>> {
    if is_json(&shipment.headers) {
        return shipment
            .deliver(body, Repeat::Retry("Loki JSON"), |body, _, outlet| read_loki_json(body, outlet))
            .await;
    }
    // Protobuf comes in Snappy whether or not the header says so.
    if shipment.encodings[0] != Some(RequestEncoding::Snappy) {
        shipment.encodings[1] = Some(RequestEncoding::Snappy);
    }
    let delivery = shipment.deliver(body, Repeat::Retry("Loki"), |body, _, outlet| read_loki_protobuf(body, outlet));
    delivery.await.map_err(|error| match error.code {
        ErrorCode::CannotDecompress => {
            Error::new(error.code, format!("{}. JSON needs Content-Type: application/json", error.message))
        }
        _ => error,
    })
}
