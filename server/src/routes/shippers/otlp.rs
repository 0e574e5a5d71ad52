//! OTLP's routes for logs, over HTTP and gRPC. A reply is in protobuf or in JSON, as its request was.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::http::header::CONTENT_TYPE;
use axum::response::{IntoResponse, Response};
use grainlog_ingest::push::{read_otlp_json, read_otlp_protobuf};
use grainlog_sql::Database;
use grainlog_types::{Error, ErrorCode};
use prost::Message;
use serde::Serialize;

use super::shipment::{Delivery, Rejected, Repeat, Shipment, content_type, is_json};
use super::{json, status_of};
use crate::http::grpc;

const PROTOBUF: &str = "application/x-protobuf";

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct Exported {
    #[prost(message, optional, tag = "1")]
    #[serde(skip_serializing_if = "Option::is_none")]
    partial_success: Option<PartialSuccess>,
}

#[derive(Message, Serialize)]
#[serde(rename_all = "camelCase")]
struct PartialSuccess {
    #[prost(int64, tag = "1")]
    #[serde(serialize_with = "as_text")]
    rejected_log_records: i64,
    #[prost(string, tag = "2")]
    error_message: String,
}

#[derive(Message, Serialize)]
struct Status {
    #[prost(int32, tag = "1")]
    code: i32,
    #[prost(string, tag = "2")]
    message: String,
}

pub(super) async fn export(State(database): State<Arc<Database>>, request: Request) -> Response {
    let in_json = is_json(request.headers());
    let delivery = Shipment::take(database, request, |shipment, body| async move {
        let read = match &*content_type(&shipment.headers) {
            _ if in_json => read_otlp_json,
            PROTOBUF | "application/protobuf" => read_otlp_protobuf,
            _ => {
                let message = format!("The Content-Type must be {PROTOBUF} or application/json");
                return Err(Error::new(ErrorCode::NotImplemented, message));
            }
        };
        let repeat = Repeat::Retry(if in_json { "OTLP JSON" } else { "OTLP" });
        shipment.deliver(body, repeat, move |body, _, outlet| read(body, outlet)).await
    });
    match delivery.await {
        Ok(delivery) => reply(StatusCode::OK, in_json, &Exported::of(delivery)),
        Err(error) => reply(
            status_of(&error),
            in_json,
            &Status { code: grpc::code_of(status_of(&error)), message: error.message },
        ),
    }
}

pub(super) async fn export_by_grpc(State(database): State<Arc<Database>>, request: Request) -> Response {
    let delivery = Shipment::take(database, request, |mut shipment, body| async move {
        let (encoding, message) = grpc::message(&shipment.headers, body).await?;
        shipment.encodings = [encoding, None];
        shipment.deliver(message, Repeat::Retry("OTLP"), |body, _, outlet| read_otlp_protobuf(body, outlet)).await
    });
    match delivery.await {
        Ok(delivery) => grpc::reply(&Exported::of(delivery)),
        Err(error) => (status_of(&error), error.message).into_response(),
    }
}

impl Exported {
    fn of(Delivery { rejected: Rejected { count, first }, .. }: Delivery<(), Rejected>) -> Self {
        let partial = |error_message| PartialSuccess { rejected_log_records: count as i64, error_message };
        Self { partial_success: first.map(|first| partial(first.reason)) }
    }
}

fn reply(status: StatusCode, in_json: bool, body: &(impl Message + Serialize)) -> Response {
    if in_json {
        json(status, body)
    } else {
        (status, [(CONTENT_TYPE, PROTOBUF)], body.encode_to_vec()).into_response()
    }
}

/// As protobuf's JSON writes 64 bits.
fn as_text<S: serde::Serializer>(number: &i64, serializer: S) -> Result<S::Ok, S::Error> {
    serializer.collect_str(number)
}
