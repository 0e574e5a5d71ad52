//! Elasticsearch's routes. Most start with the name of an index, so they get whatever path no other route has.

mod bulk;
mod document;
mod set_up;

use std::sync::Arc;

use axum::extract::Request;
use axum::http::{HeaderValue, Method, StatusCode};
use axum::response::Response;
use grainlog_sql::Database;
use grainlog_types::Error;
use percent_encoding::percent_decode_str;
use serde::Serialize;
use serde_json::json;

use super::shipment::is_json;
use super::{json, status_of};

/// `/` is ClickHouse's, so a shipper that asks it for a version needs this at the start of its path.
const PREFIX: &str = "elasticsearch";
/// How the paths of other protocols start. Traces that are sent to `/v1/traces` must not become rows of a table `v1`.
const OTHER_PROTOCOLS: [&str; 9] = ["api", "ingest", "insert", "loki", "otlp", "services", "ui", "v1", "v1development"];

/// `None` if the request is none of Elasticsearch's.
pub(crate) async fn answer(database: Arc<Database>, request: Request) -> Option<Response> {
    let decode = |segment| percent_decode_str(segment).decode_utf8_lossy().into_owned();
    let segments: Vec<_> = request.uri().path().split('/').filter(|segment| !segment.is_empty()).map(decode).collect();
    let segments: Vec<_> = segments.iter().map(String::as_str).collect();
    let (has_prefix, path) = segments.strip_prefix(&[PREFIX]).map_or((false, &segments[..]), |path| (true, path));
    let has_json = is_json(request.headers());
    let is_name = |segment: &str| !segment.starts_with('_');
    // Versions before 7 had a type of the sender's choice where `_doc` is now, and rsyslog still writes one.
    let is_typed =
        |index: &str, kind: &str| is_name(kind) && (has_prefix || (has_json && !OTHER_PROTOCOLS.contains(&index)));
    let is_write = matches!(*request.method(), Method::POST | Method::PUT);
    match *path {
        ["_bulk"] if is_write => Some(bulk::write(database, None, request).await),
        [index, "_bulk"] | [index, _, "_bulk"] if is_write => Some(bulk::write(database, Some(index), request).await),
        [index, kind, ref id @ ..]
            if is_write
                && is_name(index)
                && id.len() <= 1
                && (matches!(kind, "_doc" | "_create")
                    || (is_typed(index, kind) && id.iter().all(|id| is_name(id)))) =>
        {
            Some(document::write(database, index, id.first().copied(), request).await)
        }
        _ if is_own(request.uri().path()) => set_up::answer(&request, path).map(|body| reply(StatusCode::OK, &body)),
        _ => None,
    }
}

/// Whether the path can be meant for nothing but Elasticsearch.
pub(super) fn is_own(path: &str) -> bool {
    path.split('/').find(|segment| !segment.is_empty()).is_some_and(|first| first == PREFIX || first.starts_with('_'))
}

/// Why a request or a document was refused.
#[derive(Serialize)]
struct Cause<'a> {
    r#type: &'static str,
    reason: &'a str,
}

impl<'a> Cause<'a> {
    fn of_document(reason: &'a str) -> Self {
        Self { r#type: "document_parsing_exception", reason }
    }

    fn reply(&self, status: StatusCode) -> Response {
        let error = json!({ "root_cause": [self], "type": self.r#type, "reason": self.reason });
        reply(status, &json!({ "error": error, "status": status.as_u16() }))
    }
}

fn failure(error: &Error) -> Response {
    let status = status_of(error);
    let kind = match status {
        StatusCode::FORBIDDEN => "security_exception",
        StatusCode::SERVICE_UNAVAILABLE => "unavailable_shards_exception",
        _ => "illegal_argument_exception",
    };
    Cause { r#type: kind, reason: &error.message }.reply(status)
}

/// Elastic's clients refuse a reply that lacks the header.
fn reply(status: StatusCode, body: &impl Serialize) -> Response {
    let mut response = json(status, body);
    response.headers_mut().insert("x-elastic-product", HeaderValue::from_static("Elasticsearch"));
    response
}
