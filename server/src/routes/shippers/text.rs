//! `/ingest`, and any other body that is read as a file is.

use std::io::BufRead;
use std::num::NonZero;
use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::StatusCode;
use axum::response::Response;
use grainlog_forward::RoutedRequest;
use grainlog_ingest::Timeline;
use grainlog_ingest::arrival_time;
use grainlog_ingest::file::{Ending, Format, Options, Stream, Text};
use grainlog_ingest::time::TimeOptions;
use grainlog_protocol::network_error;
use grainlog_sql::{ATOMIC_INPUT_BYTES, Database};
use grainlog_types::{Error, Result};
use serde::Serialize;

use super::shipment::{Shipment, is_json};
use super::{json, status_of};
use crate::flags::parse_zone;

const MAX_ERRORS_SHOWN: usize = 10;

#[derive(Default, Serialize)]
pub(super) struct Receipt {
    pub(super) rows: u64,
    pub(super) rejected: usize,
    /// Those of the rows that were past their table's TTL, and so will be removed.
    #[serde(skip_serializing_if = "Option::is_none")]
    expired: Option<NonZero<u64>>,
    /// The first few.
    pub(super) errors: Vec<BadLine>,
}

#[derive(Serialize)]
pub(super) struct BadLine {
    pub(super) line: u64,
    pub(super) reason: String,
    pub(super) text: String,
}

#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum OnBadLine {
    StoreOthers,
    StoreNothing,
}

pub(super) async fn ingest(State(database): State<Arc<Database>>, request: Request) -> Response {
    let receipt = Shipment::take(database, request, |shipment, body| async move {
        let options = options(&shipment)?;
        deliver(shipment, body, options, OnBadLine::StoreOthers).await
    });
    match receipt.await {
        // A sender that saw a failure would send the good rows again.
        Ok(receipt) if receipt.rows > 0 || receipt.rejected == 0 => json(StatusCode::OK, &receipt),
        Ok(receipt) => json(StatusCode::BAD_REQUEST, &receipt),
        Err(error) => json(status_of(&error), &serde_json::json!({ "error": error.message })),
    }
}

fn options(shipment: &Shipment) -> Result<Options> {
    let times = TimeOptions {
        zone: shipment.parse_option_with("timezone", parse_zone)?,
        field: shipment.option("time_field").map(str::to_owned),
        pattern: shipment.parse_option("time_format")?,
    };
    Ok(Options {
        encoding: None,
        format: shipment.parse_option("format")?.or(is_json(&shipment.headers).then_some(Format::Json)),
        times,
        has_one_table: shipment.option("table").is_some(),
        precision: shipment.parse_option("precision")?.unwrap_or_default(),
    })
}

/// A body of any size. An error says how many rows were stored before it.
pub(super) async fn deliver(shipment: Shipment, body: Body, options: Options, on_bad: OnBadLine) -> Result<Receipt> {
    let work = shipment.with_body(body, move |shipment, source| {
        let mut write = shipment.write()?;
        let read = read(source, shipment, &options, on_bad, &mut write);
        write.commit()?;
        let (rows, expired_rows) = write.rows();
        match (read, rows) {
            (Ok(receipt), rows) => Ok(Receipt { rows, expired: NonZero::new(expired_rows), ..receipt }),
            (Err(error), 0) => Err(error),
            (Err(error), rows) => Err(Error::new(error.code, format!("{}. {rows} rows were stored", error.message))),
        }
    });
    work.await
}

fn read(
    source: &mut dyn BufRead,
    shipment: &Shipment,
    options: &Options,
    on_bad: OnBadLine,
    write: &mut RoutedRequest,
) -> Result<Receipt> {
    let mut text = Text::new(source, None).map_err(network_error)?;
    let (mut stream, mut timeline) = (Stream::for_shipper(options), Timeline::new(&options.times));
    let (mut records, mut receipt, mut held_bytes) = (shipment.records(), Receipt::default(), 0);
    loop {
        let block = text.next_block().map_err(network_error)?;
        block.into_iter().for_each(|block| stream.push(block));
        let ending = if block.is_some() { Ending::More } else { Ending::End };
        if ending == Ending::More && !stream.is_due() {
            continue;
        }
        let piece = stream.parse(ending, &mut records)?;
        timeline.complete_dates(&mut records, arrival_time());
        let rejections = records.hand_to(write, arrival_time())?;
        receipt.rejected += rejections.len();
        let shown = rejections.into_iter().take(MAX_ERRORS_SHOWN - receipt.errors.len());
        receipt.errors.extend(shown.map(|bad| BadLine {
            line: piece.line_of(bad.position),
            reason: bad.reason,
            text: bad.excerpt,
        }));
        if on_bad == OnBadLine::StoreNothing && receipt.rejected > 0 {
            return Ok(receipt);
        }
        held_bytes += piece.text.len();
        if ending == Ending::End || held_bytes > ATOMIC_INPUT_BYTES {
            write.store(None)?;
            held_bytes = 0;
        }
        if ending == Ending::End {
            return Ok(receipt);
        }
    }
}
