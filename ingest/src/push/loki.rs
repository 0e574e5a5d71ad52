//! Loki's push request: streams, each of labels and entries.

use std::collections::BTreeMap;

use grainlog_types::calendar::NANOS_PER_SECOND;
use grainlog_types::{Error, ErrorCode, Result};
use prost::Message;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::keys::Keys;
use super::protobuf::{field, fields};
use super::{Outlet, malformed};
use crate::file::{MAX_RECORD_BYTES, TOO_LONG};
use crate::json;
use crate::level::LEVEL;
use crate::records::MESSAGE;
use crate::row::Value;
use crate::time::Stamp;

/// The numbers of the fields of a request, and of a stream.
const STREAMS: u32 = 1;
const LABELS: u32 = 1;
const ENTRIES: u32 = 2;

#[derive(Message)]
struct Entry {
    #[prost(message, optional, tag = "1")]
    time: Option<Timestamp>,
    /// Shippers pass on whatever bytes a file holds.
    #[prost(bytes = "vec", tag = "2")]
    line: Vec<u8>,
    #[prost(message, repeated, tag = "3")]
    metadata: Vec<Label>,
}

#[derive(Message)]
struct Timestamp {
    #[prost(int64, tag = "1")]
    seconds: i64,
    #[prost(int32, tag = "2")]
    nanos: i32,
}

#[derive(Message)]
struct Label {
    #[prost(string, tag = "1")]
    name: String,
    #[prost(string, tag = "2")]
    value: String,
}

/// The body is one block of Snappy, which may hold `max_bytes`.
pub fn read_loki_protobuf(body: &[u8], max_bytes: usize, outlet: &mut Outlet<'_>) -> Result<()> {
    fn bad(cause: impl std::fmt::Display) -> Error {
        malformed("a Loki push in Snappy and protobuf (JSON needs Content-Type: application/json)", cause)
    }
    if snap::raw::decompress_len(body).map_err(bad)? > max_bytes {
        let message = format!("This request's body may hold at most {} MiB, once decompressed", max_bytes >> 20);
        return Err(Error::new(ErrorCode::TooManyBytes, message));
    }
    let body = snap::raw::Decoder::new().decompress_vec(body).map_err(bad)?;
    let mut keys = Keys::default();
    for stream in fields(&body, STREAMS) {
        let stream = stream.map_err(bad)?;
        let labels = parse_labels(&String::from_utf8_lossy(field(stream, LABELS).map_err(bad)?));
        for source in fields(stream, ENTRIES) {
            let source = source.map_err(bad)?;
            let entry = || Entry::decode(source).map_err(|_| "The entry is not a time, a line and its metadata");
            add(source, entry, labels.as_deref(), &mut keys, outlet)?;
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    streams: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct Stream<'a> {
    #[serde(borrow)]
    stream: Option<&'a RawValue>,
    values: Vec<&'a RawValue>,
}

pub fn read_loki_json(body: &[u8], outlet: &mut Outlet<'_>) -> Result<()> {
    let bad = |cause| malformed("a Loki push in JSON", cause);
    let body = String::from_utf8_lossy(body);
    let request: Request<'_> = serde_json::from_str(body.trim_start_matches('\u{feff}')).map_err(bad)?;
    let mut keys = Keys::default();
    for stream in request.streams {
        let Stream { stream, values } = serde_json::from_str(stream.get()).map_err(bad)?;
        let labels = json_labels(stream);
        for source in values.into_iter().map(RawValue::get) {
            let entry = || json_entry(source).ok_or(r#"The entry is not ["nanoseconds", "line"], with any metadata"#);
            add(source.as_bytes(), entry, labels.as_deref(), &mut keys, outlet)?;
        }
    }
    Ok(())
}

fn json_entry(source: &str) -> Option<Entry> {
    let parts: Vec<&RawValue> = serde_json::from_str(source).ok()?;
    let ([time, line], rest) = parts.split_first_chunk().filter(|(_, rest)| rest.len() <= 1)?;
    let time: i64 = json::text_of(time).parse().ok()?;
    Some(Entry {
        time: Some(Timestamp { seconds: time / NANOS_PER_SECOND, nanos: (time % NANOS_PER_SECOND) as i32 }),
        line: json::text_of(line).into_bytes(),
        metadata: json_labels(rest.first().copied())?,
    })
}

fn json_labels(object: Option<&RawValue>) -> Option<Vec<Label>> {
    let text = Some(object.map_or("{}", RawValue::get)).filter(|text| text.len() <= MAX_RECORD_BYTES)?;
    let labels: Option<BTreeMap<String, &RawValue>> = serde_json::from_str(text).ok()?;
    Some(labels.into_iter().flatten().map(|(name, value)| Label { name, value: json::text_of(value) }).collect())
}

/// `{name="value", …}`
fn parse_labels(text: &str) -> Option<Vec<Label>> {
    let mut rest = text.trim().strip_prefix('{').filter(|_| text.len() <= MAX_RECORD_BYTES)?.trim_start();
    let mut labels = Vec::new();
    while rest != "}" {
        let (name, quoted) = rest.split_once('=')?;
        let (escaped, after) = json::split_quoted(quoted.trim_start().strip_prefix('"')?)?;
        let mut value = String::new();
        json::unescape(escaped, &mut value);
        labels.push(Label { name: name.trim().trim_matches('"').to_owned(), value });
        rest = after.trim_start_matches([',', ' ']);
    }
    Some(labels)
}

fn add(
    source: &[u8],
    entry: impl FnOnce() -> Result<Entry, &'static str>,
    labels: Option<&[Label]>,
    keys: &mut Keys,
    outlet: &mut Outlet<'_>,
) -> Result<()> {
    let entry = if source.len() > MAX_RECORD_BYTES { Err(TOO_LONG) } else { entry() };
    let (Entry { time, line, metadata }, labels) = match (entry, labels) {
        (Ok(entry), Some(labels)) => (entry, labels),
        (Err(reason), _) => return outlet.reject(reason, source),
        (_, None) => return outlet.reject("The stream's labels are malformed, or over 1 MiB", source),
    };
    let time = time.and_then(|time| time.seconds.checked_mul(NANOS_PER_SECOND)?.checked_add(time.nanos.into()));
    let line = String::from_utf8_lossy(&line);
    outlet.add(|records, position| {
        let mut draft = records.draft(&line, position);
        draft.add(MESSAGE, &line, Value::Text);
        keys.restart(&draft);
        for (origin, pairs, value) in [("label", labels, Value::Tag), ("metadata", &metadata, Value::Text)] {
            for pair in pairs {
                let (key, written) = (draft.span(&pair.name), draft.span(&pair.value));
                keys.push(&mut draft, origin, key, written, value);
            }
        }
        if draft.find(LEVEL).is_none() {
            draft.add_level();
        }
        draft.finish(time.map_or(Stamp::Unknown, Stamp::Instant));
    })
}
