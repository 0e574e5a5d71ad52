//! `_bulk`, whose reply has an item for each document.

use std::sync::Arc;
use std::time::Instant;

use axum::extract::Request;
use axum::http::header::{ACCEPT, USER_AGENT};
use axum::http::{HeaderMap, HeaderName, StatusCode};
use axum::response::Response;
use grainlog_ingest::Rejection;
use grainlog_ingest::push::{BulkItem, read_bulk};
use grainlog_sql::Database;
use serde::Serialize;

use super::{Cause, failure, reply};
use crate::routes::shippers::shipment::{Delivery, Repeat, Shipment};

/// Up to this many items repeat their index and their id. More say only how they fared, to keep the reply short.
const MAX_FULL_ITEMS: usize = 1000;
/// At 26 bytes each, these fit the 512 KB of a reply that Fluent Bit reads.
const MAX_FLUENT_BIT_ITEMS: usize = 19_000;

/// Senders differ in what they need of the reply.
#[derive(Clone, Copy, PartialEq, Eq)]
enum BulkSender {
    /// It sends a whole chunk again if the reply is too long for it and, in some versions, if any item has failed.
    /// It reads no item unless `errors` is true.
    FluentBit,
    /// One of Elastic's own libraries. The typed ones refuse an item that has no `_index`.
    Library,
    Other,
}

impl BulkSender {
    fn of(headers: &HeaderMap) -> Self {
        let says = |name: HeaderName, start: &str| {
            headers.get(name).is_some_and(|value| value.as_bytes().starts_with(start.as_bytes()))
        };
        if says(USER_AGENT, "Fluent-Bit") {
            Self::FluentBit
        } else if says(ACCEPT, "application/vnd.elasticsearch") {
            Self::Library
        } else {
            Self::Other
        }
    }
}

#[derive(Serialize)]
struct BulkReply<'a> {
    took: u128,
    errors: bool,
    items: Vec<ItemReply<'a>>,
}

/// An item's outcome, under the name of its action.
struct ItemReply<'a>(&'static str, ItemOutcome<'a>);

impl Serialize for ItemReply<'_> {
    fn serialize<S: serde::Serializer>(&self, serializer: S) -> Result<S::Ok, S::Error> {
        serializer.collect_map([(self.0, &self.1)])
    }
}

#[derive(Serialize)]
struct ItemOutcome<'a> {
    #[serde(skip_serializing_if = "Option::is_none")]
    _index: Option<&'a str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    _id: Option<&'a str>,
    status: u16,
    #[serde(skip_serializing_if = "Option::is_none")]
    result: Option<&'static str>,
    #[serde(skip_serializing_if = "Option::is_none")]
    error: Option<Cause<'a>>,
}

pub(super) async fn write(database: Arc<Database>, index: Option<&str>, request: Request) -> Response {
    let (started, sender, index) = (Instant::now(), BulkSender::of(request.headers()), index.map(str::to_owned));
    let delivery = Shipment::take(database, request, |shipment, body| async move {
        let delivery = shipment.deliver::<_, Vec<_>>(body, Repeat::MoreRows, move |body, shipment, outlet| {
            read_bulk(body, index.as_deref().unwrap_or(shipment.table()), shipment.option("table"), outlet)
        });
        delivery.await
    });
    match delivery.await {
        Ok(Delivery { read: items, rejected, .. }) => {
            let (took, errors) =
                (started.elapsed().as_millis(), !rejected.is_empty() && sender != BulkSender::FluentBit);
            reply(StatusCode::OK, &BulkReply { took, errors, items: outcomes(&items, &rejected, sender) })
        }
        Err(error) => failure(&error),
    }
}

fn outcomes<'a>(items: &'a [BulkItem], rejections: &'a [Rejection], sender: BulkSender) -> Vec<ItemReply<'a>> {
    let is_full = sender == BulkSender::Library || (sender == BulkSender::Other && items.len() <= MAX_FULL_ITEMS);
    let shown = if sender == BulkSender::FluentBit { MAX_FLUENT_BIT_ITEMS } else { items.len() };
    let outcome = |(position, item): (usize, &'a BulkItem)| {
        let rejection = rejections.binary_search_by_key(&position, |bad| bad.position).ok().map(|at| &rejections[at]);
        let outcome = ItemOutcome {
            _index: is_full.then_some(&item.index),
            _id: item.id.as_deref().filter(|_| is_full),
            status: if rejection.is_some() { StatusCode::BAD_REQUEST } else { StatusCode::CREATED }.as_u16(),
            result: (is_full && rejection.is_none()).then_some("created"),
            error: rejection.filter(|_| sender != BulkSender::FluentBit).map(|bad| Cause::of_document(&bad.reason)),
        };
        ItemReply(item.action, outcome)
    };
    items.iter().enumerate().take(shown).map(outcome).collect()
}
