//! Loki's push route.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_ENCODING;
use axum::response::{IntoResponse, Response};
use grainlog_ingest::push::{read_loki_json, read_loki_protobuf};
use grainlog_sql::Database;

use super::shipment::{Rejected, Shipment, WHOLE_BYTES, is_json};
use super::status_of;

pub(super) async fn push(State(database): State<Arc<Database>>, request: Request) -> Response {
    let delivery = async {
        let (mut shipment, body) = Shipment::open(database, request)?;
        // Protobuf comes in Snappy whether or not the header says so.
        if shipment.headers.get(CONTENT_ENCODING).is_some_and(|encoding| encoding == "snappy") {
            shipment.headers.remove(CONTENT_ENCODING);
        }
        let delivery = shipment.deliver(body, Rejected::default(), |body, shipment, outlet| {
            if is_json(&shipment.headers) {
                read_loki_json(body, outlet)
            } else {
                read_loki_protobuf(body, WHOLE_BYTES, outlet)
            }
        });
        delivery.await
    };
    match delivery.await {
        Ok(((), Rejected { first: None, .. })) => StatusCode::NO_CONTENT.into_response(),
        // As Loki does, so that the shipper logs it and does not send the others again.
        Ok(((), Rejected { first: Some(first), count })) => {
            let message = format!("Entries rejected: {count}. The others are stored. The first: {}\n", first.reason);
            (StatusCode::BAD_REQUEST, message).into_response()
        }
        Err(error) => (status_of(&error), error.message + "\n").into_response(),
    }
}
