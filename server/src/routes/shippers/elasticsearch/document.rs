//! A request that is one document.

use std::sync::Arc;

use axum::extract::Request;
use axum::http::StatusCode;
use axum::response::Response;
use grainlog_ingest::push::{BulkItem, read_document};
use grainlog_sql::Database;
use serde_json::json;

use super::{Cause, failure, reply};
use crate::routes::shippers::shipment::{Delivery, Rejected, Repeat, Shipment};

pub(super) async fn write(database: Arc<Database>, index: &str, id: Option<&str>, request: Request) -> Response {
    let item = BulkItem { action: "index", index: index.into(), id: id.map(str::to_owned) };
    let delivery = Shipment::take(database, request, |shipment, body| async move {
        let delivery = shipment.deliver(body, Repeat::MoreRows, move |body, shipment, outlet| {
            read_document(body, &item, shipment.option("table"), outlet)
        });
        delivery.await
    });
    match delivery.await {
        // rsyslog takes a reply that has a `status` for a failure.
        Ok(Delivery { rejected: Rejected { first: None, .. }, .. }) => {
            let shards = json!({ "total": 1, "successful": 1, "failed": 0 });
            let id = id.unwrap_or_default();
            let body = json!({ "_index": index, "_id": id, "_version": 1, "result": "created", "_shards": shards });
            reply(StatusCode::CREATED, &body)
        }
        Ok(Delivery { rejected: Rejected { first: Some(bad), .. }, .. }) => {
            Cause::of_document(&bad.reason).reply(StatusCode::BAD_REQUEST)
        }
        Err(error) => failure(&error),
    }
}
