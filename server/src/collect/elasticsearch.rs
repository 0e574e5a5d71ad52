//! Elasticsearch's `_bulk`, and what its shippers ask before they write.

use std::sync::Arc;
use std::time::Instant;

use axum::Router;
use axum::extract::{Path, Request, State};
use axum::http::{HeaderValue, StatusCode};
use axum::response::Response;
use axum::routing::{MethodRouter, get, post};
use grainlog_ingest::Rejection;
use grainlog_ingest::push::{BulkItem, read_bulk};
use grainlog_sql::Database;
use serde::Serialize;
use serde_json::{Value, json};

use super::shipment::Shipment;
use super::{json, status_of};

/// `/` is ClickHouse's, so a shipper that asks it for a version needs this in its URL.
const PREFIX: &str = "/elasticsearch";
/// Shippers choose the shape of their requests by it.
const VERSION: &str = "8.17.0";
const SET_UP: [&str; 4] = ["_index_template", "_template", "_ilm/policy", "_data_stream"];

pub(super) fn routes() -> Router<Arc<Database>> {
    let fixed = |body: Value| -> MethodRouter<_> { get(async move || reply(StatusCode::OK, &body)) };
    let about = fixed(json!({
        "name": "grainlog",
        "cluster_name": "grainlog",
        "version": { "number": VERSION, "build_flavor": "default" },
        "tagline": "You Know, for Search",
    }));
    let routes = Router::new()
        .route("/_bulk", post(bulk).put(bulk))
        .route("/{index}/_bulk", post(bulk).put(bulk))
        .route("/_cluster/health", fixed(json!({ "cluster_name": "grainlog", "status": "green" })))
        .route("/_license", fixed(json!({ "license": { "uid": "grainlog", "type": "basic", "status": "active" } })));
    // A shipper that cannot set these up sends nothing. Tables need none of them, so each seems to exist already.
    let set_up = fixed(json!({})).put(async || reply(StatusCode::OK, &json!({ "acknowledged": true })));
    let with_set_up =
        SET_UP.iter().fold(routes.clone(), |routes, kind| routes.route(&format!("/{kind}/{{name}}"), set_up.clone()));
    routes.nest(PREFIX, with_set_up).route(PREFIX, about.clone()).route(&format!("{PREFIX}/"), about)
}

#[derive(Serialize)]
struct Outcome<'a> {
    took: u128,
    errors: bool,
    items: Vec<Named<'a>>,
}

/// An item's outcome, under the name of its action.
struct Named<'a>(&'static str, ItemOutcome<'a>);

impl Serialize for Named<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.0, &self.1)])
    }
}

#[derive(Serialize)]
struct ItemOutcome<'a> {
    _index: &'a str,
    #[serde(skip_serializing_if = "Option::is_none")]
    _id: Option<&'a str>,
    status: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Cause<'a>>,
}

#[derive(Serialize)]
struct Cause<'a> {
    r#type: &'static str,
    reason: &'a str,
}

async fn bulk(State(database): State<Arc<Database>>, index: Option<Path<String>>, request: Request) -> Response {
    let started = Instant::now();
    let delivery = async {
        let (shipment, body) = Shipment::open(database, request)?;
        let delivery = shipment.deliver(body, Vec::<Rejection>::new(), |body, shipment, outlet| {
            let index = index.map_or_else(|| shipment.table().to_owned(), |Path(index)| index);
            read_bulk(body, &index, shipment.option("table"), outlet)
        });
        delivery.await
    };
    match delivery.await {
        Ok((items, rejections)) => {
            let rejection = |position| rejections.binary_search_by_key(&position, |bad| bad.position).ok();
            let outcomes = items.iter().enumerate().map(|(position, item)| {
                Named(item.action, outcome(item, rejection(position).map(|at| &rejections[at])))
            });
            let (took, errors) = (started.elapsed().as_millis(), !rejections.is_empty());
            reply(StatusCode::OK, &Outcome { took, errors, items: outcomes.collect() })
        }
        Err(error) => {
            let status = status_of(&error);
            let kind = match status {
                StatusCode::FORBIDDEN => "security_exception",
                StatusCode::SERVICE_UNAVAILABLE => "unavailable_shards_exception",
                _ => "illegal_argument_exception",
            };
            let cause = Cause { r#type: kind, reason: &error.message };
            let error = json!({ "root_cause": [cause], "type": kind, "reason": error.message });
            reply(status, &json!({ "error": error, "status": status.as_u16() }))
        }
    }
}

fn outcome<'a>(item: &'a BulkItem, rejection: Option<&'a Rejection>) -> ItemOutcome<'a> {
    ItemOutcome {
        _index: &item.index,
        _id: item.id.as_deref(),
        status: if rejection.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::CREATED }.as_u16(),
        result: rejection.is_none().then_some("created"),
        error: rejection.map(|bad| Cause { r#type: "document_parsing_exception", reason: &bad.reason }),
    }
}

/// Elastic's clients refuse a reply that lacks the header.
fn reply(status: StatusCode, body: &impl Serialize) -> Response {
    let mut response = json(status, body);
    response.headers_mut().insert("x-elastic-product", HeaderValue::from_static("Elasticsearch"));
    response
}
