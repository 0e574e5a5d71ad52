//! OTLP's route for logs. A reply is in protobuf or in JSON, as its request was.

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

const PROTOBUF: &str = "application/x-protobuf";

/// gRPC's codes.
const INVALID_ARGUMENT: i32 = 3;
const PERMISSION_DENIED: i32 = 7;
const UNAVAILABLE: i32 = 14;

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
    let delivery = async {
        let (shipment, body) = Shipment::open(database, request)?;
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
    };
    match delivery.await {
        Ok(Delivery { rejected: Rejected { count, first }, .. }) => {
            let partial = |error_message| PartialSuccess { rejected_log_records: count as i64, error_message };
            reply(StatusCode::OK, in_json, &Exported { partial_success: first.map(|first| partial(first.reason)) })
        }
        Err(error) => {
            let code = match status_of(&error) {
                StatusCode::SERVICE_UNAVAILABLE => UNAVAILABLE,
                StatusCode::FORBIDDEN => PERMISSION_DENIED,
                _ => INVALID_ARGUMENT,
            };
            reply(status_of(&error), in_json, &Status { code, message: error.message })
        }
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
