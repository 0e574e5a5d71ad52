//! JSON objects that only wrap a list of events, as CloudTrail, CloudWatch and OpenTelemetry's file exporter write.

use grainlog_types::{Error, ErrorCode, Result};
use serde_json::value::RawValue;

use crate::key_list::KeyList;
use crate::limits::{MAX_RECORD_BYTES, TOO_LONG};
use crate::push::{RecordSink, read_otlp_text};
use crate::records::MESSAGE;
use crate::row::Cell;
use crate::time::{Stamp, TimeReader};
use crate::{Records, json};

/// An object whose only key has such a list is a wrapper too, whatever the key's name.
static LIST_KEYS: KeyList =
    KeyList::new(&["Records", "logEvents", "events", "entries", "logs", "value", "items", "results", "data"]);
static OTLP_KEYS: KeyList = KeyList::new(&["resourceLogs", "resource_logs"]);

/// As a shipper's request, which a wrapper often is.
const MAX_WRAPPER_BYTES: usize = 64 << 20;
/// Each row repeats what its wrapper says once, so the rows can take far more than that.
const MAX_ROW_BYTES: usize = 512 << 20;
/// A long wrapper is known by a list of objects that starts within this many bytes.
const OPENING_BYTES: usize = 4 << 10;
const TOO_MANY_EVENTS: &str = "The list of events is longer than 64 MiB, or its rows take over 512 MiB. Split it";

/// How long the JSON object with which `text` starts may be.
pub(super) fn max_bytes(text: &str) -> usize {
    if opens_list(text) { MAX_WRAPPER_BYTES } else { MAX_RECORD_BYTES }
}

pub(super) fn opens_list(text: &str) -> bool {
    let opening = &text[..text.floor_char_boundary(OPENING_BYTES)];
    let is_list = |(at, _)| {
        opening[..at].trim_ascii_end().ends_with(':') && opening[at + 1..].trim_ascii_start().starts_with('{')
    };
    opening.trim_ascii_start().starts_with('{') && opening.match_indices('[').any(is_list)
}

/// Adds a row for each event of a wrapper, or else the row of the object itself, or rejects it.
#[inline]
pub(super) fn add_rows(object: &str, position: usize, times: &TimeReader<'_>, records: &mut Records) {
    let is_long = object.len() > MAX_RECORD_BYTES;
    if is_long && object.len() > max_bytes(object) {
        return records.reject(position, if opens_list(object) { TOO_MANY_EVENTS } else { TOO_LONG }, object);
    }
    let mut draft = records.draft(object, position);
    let stamp = match json::read_record(object, times, &mut draft) {
        Ok(stamp) => stamp,
        Err(reason) => return records.reject(position, reason, object),
    };
    let own = draft.own_cells();
    let is_list = |cell: &Cell| {
        let is_named = || [&LIST_KEYS, &OTLP_KEYS].iter().any(|keys| keys.has(draft.read_bytes(cell.key)));
        draft.read_bytes(cell.written).starts_with(b"[") && (own.len() == 1 || is_named())
    };
    let list = (stamp == Stamp::Unknown).then(|| own.iter().position(is_list)).flatten();
    if let Some(list) = list.filter(|_| draft.find(MESSAGE).is_none())
        && let Some(events) = draft.place_of(own[list].written).map(|range| &object[range])
    {
        let (mut shared, key) = (own.to_vec(), draft.read_bytes(own[list].key));
        shared.remove(list);
        let (is_otlp, is_named) = (OTLP_KEYS.has(key), LIST_KEYS.has(key));
        if let Some(events) = timed_events(events, times).filter(|events| is_named || !events.is_empty()) {
            return add_within_limit(object, position, records, |sink| add_events(&events, &shared, times, sink));
        } else if is_otlp {
            return add_within_limit(object, position, records, |sink| read_otlp_text(object, sink));
        }
    }
    if is_long { records.reject(position, TOO_LONG, object) } else { draft.finish(stamp) }
}

/// The items of a list, if they are objects with times of their own.
fn timed_events<'a>(list: &'a str, times: &TimeReader<'_>) -> Option<Vec<&'a RawValue>> {
    let items: Vec<&RawValue> = serde_json::from_str(list).ok()?;
    let has_time = |item: &&RawValue| {
        let mut records = Records::default();
        let read = json::read_record(item.get(), times, &mut records.draft(item.get(), 0));
        read.is_ok_and(|stamp| stamp != Stamp::Unknown)
    };
    items.first().is_none_or(has_time).then_some(items)
}

fn add_events(events: &[&RawValue], shared: &[Cell], times: &TimeReader<'_>, sink: &mut Events<'_>) -> Result<()> {
    events.iter().map(|event| event.get()).try_for_each(|event| {
        sink.add(|records, position| {
            if event.len() > MAX_RECORD_BYTES {
                return records.reject(position, TOO_LONG, event);
            }
            let mut draft = records.draft(event, position);
            shared.iter().for_each(|cell| draft.push(cell.key, cell.written, cell.value));
            match json::read_record(event, times, &mut draft) {
                Ok(stamp) => draft.finish(stamp),
                Err(reason) => records.reject(position, reason, event),
            }
        })
    })
}

fn add_within_limit(
    wrapper: &str,
    position: usize,
    records: &mut Records,
    add: impl FnOnce(&mut Events<'_>) -> Result<()>,
) {
    let (before, max_bytes) = (records.bookmark(), records.bytes() + MAX_ROW_BYTES);
    if let Err(error) = add(&mut Events { records, position, max_bytes }) {
        records.rewind(before);
        records.reject(position, error.message, wrapper);
    }
}

/// Takes the events of one wrapper, which all have its position.
struct Events<'a> {
    records: &'a mut Records,
    position: usize,
    max_bytes: usize,
}

impl RecordSink for Events<'_> {
    fn add(&mut self, add: impl FnOnce(&mut Records, usize)) -> Result<()> {
        add(self.records, self.position);
        let fits = self.records.bytes() <= self.max_bytes;
        if fits { Ok(()) } else { Err(Error::new(ErrorCode::TooManyBytes, TOO_MANY_EVENTS)) }
    }
}
