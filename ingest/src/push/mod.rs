//! The requests with which shippers push logs. An error means that the request as a whole is malformed.
//!
//! A row's position is its number within the request.

mod bulk;
mod keys;
mod loki;
mod otlp;
mod otlp_json;
mod otlp_row;
mod otlp_text;
mod protobuf;

use grainlog_types::{Error, ErrorCode, Result};

pub use self::bulk::{BulkItem, read_bulk, read_document};
pub use self::loki::{read_loki_json, read_loki_protobuf};
pub(crate) use self::otlp::read_otlp_text;
pub use self::otlp::{read_otlp_json, read_otlp_protobuf};
use crate::time::{Sender, TimeOptions, TimeReader};
use crate::timeline::Timeline;
use crate::{Records, message};

/// A request states its labels once, and each of its rows repeats them. So rows can be far larger than the request,
/// and are handed on this much at a time.
const PART_BYTES: usize = 4 << 20;

/// Where a request's rows go.
pub struct Outlet<'a> {
    records: Records,
    /// The position of the next row.
    position: usize,
    now: i64,
    has_all_times: bool,
    take: &'a mut dyn FnMut(&Records) -> Result<()>,
}

impl<'a> Outlet<'a> {
    /// `records` is empty, and has the table and any label. `now` is in nanoseconds since 1970.
    pub fn new(records: Records, now: i64, take: &'a mut dyn FnMut(&Records) -> Result<()>) -> Self {
        Self { records, position: 0, now, has_all_times: true, take }
    }

    /// How many records there have been, with those that were rejected.
    pub fn record_count(&self) -> usize {
        self.position
    }

    /// Whether each row that was handed on states its own time.
    pub fn has_all_times(&self) -> bool {
        self.has_all_times
    }

    /// Hands on the rows that are left.
    pub fn flush(&mut self) -> Result<()> {
        let options = TimeOptions::default();
        let times = TimeReader::new(&options, None).for_sender(Sender::Shipper);
        // A time within a message is no sign that the same bytes are the same events.
        self.has_all_times &= self.records.stamps().all(|stamp| stamp.instant().is_some());
        message::join_traces(&mut self.records, &times);
        message::read_messages(&mut self.records, &times);
        Timeline::new(&options).complete_dates(&mut self.records, self.now);
        (self.take)(&self.records)?;
        self.records.clear();
        Ok(())
    }
}

impl RecordSink for Outlet<'_> {
    fn add(&mut self, add: impl FnOnce(&mut Records, usize)) -> Result<()> {
        add(&mut self.records, self.position);
        self.position += 1;
        if self.records.bytes() >= PART_BYTES { self.flush() } else { Ok(()) }
    }
}

/// Takes the records of a request, or of a file that holds requests.
pub(crate) trait RecordSink {
    /// `add` makes one row, or one rejection, at the position that it is given.
    fn add(&mut self, add: impl FnOnce(&mut Records, usize)) -> Result<()>;

    fn reject(&mut self, reason: impl Into<String>, source: &[u8]) -> Result<()> {
        let excerpt = String::from_utf8_lossy(&source[..source.len().min(crate::records::EXCERPT_BYTES)]);
        self.add(|records, position| records.reject(position, reason, &excerpt))
    }
}

fn malformed(what: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::IncorrectData, format!("The body is not {what}: {cause}"))
}
