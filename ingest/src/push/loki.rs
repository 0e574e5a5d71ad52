//! Loki's push request: streams, each of labels and entries.

use std::collections::BTreeMap;

use grainlog_types::Result;
use grainlog_types::calendar::NANOS_PER_SECOND;
use prost::Message;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::keys::Keys;
use super::protobuf::{field, fields};
use super::{Outlet, RecordSink, malformed};
use crate::json;
use crate::limits::{MAX_RECORD_BYTES, TOO_LONG};
use crate::records::{Joining, MESSAGE};
use crate::row::Value;
use crate::time::{Stamp, TimeOptions, TimeReader};

/// The numbers of the fields of a request, and of a stream.
const STREAMS: u32 = 1;
const LABELS: u32 = 1;
const ENTRIES: u32 = 2;

/// Holds a stream's labels as they were written, if they cannot be told apart.
const UNREAD_LABELS: &str = "labels";

/// Its texts are bytes, as shippers pass on whatever a file holds.
#[derive(Message)]
struct Entry {
    #[prost(message, optional, tag = "1")]
    time: Option<Timestamp>,
    #[prost(bytes = "vec", tag = "2")]
    line: Vec<u8>,
    #[prost(message, repeated, tag = "3")]
    metadata: Vec<Metadata>,
}

#[derive(Message)]
struct Timestamp {
    #[prost(int64, tag = "1")]
    seconds: i64,
    #[prost(int32, tag = "2")]
    nanos: i32,
}

#[derive(Message)]
struct Metadata {
    #[prost(bytes = "vec", tag = "1")]
    name: Vec<u8>,
    #[prost(bytes = "vec", tag = "2")]
    value: Vec<u8>,
}

/// Names and values.
type Labels = Vec<(String, String)>;

/// Reads a request to Loki's push API that is in Protobuf. The caller has already undone its Snappy compression.
pub fn read_loki_protobuf(body: &[u8], outlet: &mut Outlet<'_>) -> Result<()> {
    let bad = |cause| malformed("a Loki push in protobuf", cause);
    let mut keys = Keys::default();
    for stream in fields(body, STREAMS) {
        let stream = stream.map_err(bad)?;
        let labels = text_labels(&String::from_utf8_lossy(field(stream, LABELS).map_err(bad)?));
        for source in fields(stream, ENTRIES) {
            let source = source.map_err(bad)?;
            let entry = || Entry::decode(source).map_err(|_| "The entry is not a time, a line and its metadata");
            add(source, entry, labels.as_ref(), &mut keys, outlet)?;
        }
    }
    Ok(())
}

#[derive(Deserialize)]
struct Request<'a> {
    #[serde(borrow)]
    streams: Vec<&'a RawValue>,
}

/// `labels` and `entries` are the shape that `/api/prom/push` has.
#[derive(Deserialize)]
struct Stream<'a> {
    #[serde(borrow, alias = "labels")]
    stream: Option<&'a RawValue>,
    #[serde(alias = "entries")]
    values: Vec<&'a RawValue>,
}

#[derive(Deserialize)]
struct NamedEntry<'a> {
    #[serde(borrow, alias = "timestamp")]
    ts: &'a RawValue,
    line: &'a RawValue,
    #[serde(rename = "structuredMetadata")]
    metadata: Option<&'a RawValue>,
}

/// Reads a request to Loki's push API that is in JSON.
pub fn read_loki_json(body: &[u8], outlet: &mut Outlet<'_>) -> Result<()> {
    let body = String::from_utf8_lossy(body);
    let request = serde_json::from_str(body.trim_start_matches('\u{feff}'));
    let Request { streams } = request.map_err(|cause| malformed("a Loki push in JSON", cause))?;
    let (mut keys, options) = (Keys::default(), TimeOptions::default());
    let times = TimeReader::new(&options, None);
    for source in streams.into_iter().map(RawValue::get) {
        let Ok(Stream { stream, values }) = serde_json::from_str(source) else {
            outlet.reject(r#"The stream is not {"stream": {…}, "values": […]}"#, source.as_bytes())?;
            continue;
        };
        let labels = json_labels(stream);
        for source in values.into_iter().map(RawValue::get) {
            let entry =
                || json_entry(source, &times).ok_or(r#"The entry is not ["nanoseconds", "line"], with any metadata"#);
            add(source.as_bytes(), entry, labels.as_ref(), &mut keys, outlet)?;
        }
    }
    Ok(())
}

fn json_entry(source: &str, times: &TimeReader<'_>) -> Option<Entry> {
    let NamedEntry { ts, line, metadata } = if source.starts_with('{') {
        serde_json::from_str(source).ok()?
    } else {
        let parts: Vec<&RawValue> = serde_json::from_str(source).ok()?;
        let (&[ts, line], rest) = parts.split_first_chunk().filter(|(_, rest)| rest.len() <= 1)?;
        NamedEntry { ts, line, metadata: rest.first().copied() }
    };
    let time = json::text_of(ts);
    let time: i64 = time.parse().ok().or_else(|| times.whole(&time)?.instant())?;
    let metadata = json_labels(metadata)?.into_iter();
    Some(Entry {
        time: Some(Timestamp { seconds: time / NANOS_PER_SECOND, nanos: (time % NANOS_PER_SECOND) as i32 }),
        line: json::text_of(line).into_bytes(),
        metadata: metadata.map(|(name, value)| Metadata { name: name.into(), value: value.into() }).collect(),
    })
}

/// `None` if they are too long.
fn json_labels(labels: Option<&RawValue>) -> Option<Labels> {
    // PHP writes an empty map as `[]`.
    let Some(labels) = labels.filter(|labels| !["null", "[]"].contains(&labels.get())) else { return Some(Vec::new()) };
    let text = Some(labels.get()).filter(|text| text.len() <= MAX_RECORD_BYTES)?;
    match serde_json::from_str::<BTreeMap<String, Option<&RawValue>>>(text) {
        Ok(object) => {
            Some(object.into_iter().filter_map(|(name, value)| Some((name, json::text_of(value?)))).collect())
        }
        Err(_) => text_labels(&json::text_of(labels)),
    }
}

/// `None` if they are too long. Some senders do not escape the quotes in a value, which must not cost the entries.
fn text_labels(text: &str) -> Option<Labels> {
    let unread = || if text.is_empty() { Vec::new() } else { vec![(UNREAD_LABELS.to_owned(), text.to_owned())] };
    (text.len() <= MAX_RECORD_BYTES).then(|| parse_labels(text).unwrap_or_else(unread))
}

/// `{name="value", …}`
fn parse_labels(text: &str) -> Option<Labels> {
    let mut rest = text.trim().strip_prefix('{')?.trim_start();
    let mut labels = Vec::new();
    while rest != "}" {
        let (name, quoted) = rest.split_once('=')?;
        let (escaped, after) = json::split_quoted(quoted.trim_start().strip_prefix('"')?)?;
        let mut value = String::new();
        json::unescape(escaped, &mut value);
        labels.push((name.trim().trim_matches('"').to_owned(), value));
        rest = Some(after).filter(|after| after.starts_with([',', ' ', '}']))?.trim_start_matches([',', ' ']);
    }
    Some(labels)
}

fn add(
    source: &[u8],
    entry: impl FnOnce() -> Result<Entry, &'static str>,
    labels: Option<&Labels>,
    keys: &mut Keys,
    outlet: &mut Outlet<'_>,
) -> Result<()> {
    let entry = if source.len() > MAX_RECORD_BYTES { Err(TOO_LONG) } else { entry() };
    let (Entry { time, line, metadata }, labels) = match (entry, labels) {
        (Ok(entry), Some(labels)) => (entry, labels),
        (Err(reason), _) => return outlet.reject(reason, source),
        (_, None) => return outlet.reject("The stream's labels are over 1 MiB", source),
    };
    let time = time.and_then(|time| time.seconds.checked_mul(NANOS_PER_SECOND)?.checked_add(time.nanos.into()));
    let line = String::from_utf8_lossy(&line);
    outlet.add(|records, position| {
        let mut draft = records.draft(&line, position);
        draft.add(MESSAGE, &line, Value::Text);
        keys.restart(&draft);
        let mut push = |origin, name: &str, text: &str, value| {
            let (key, written) = (draft.span(name), draft.span(text));
            keys.push(&mut draft, origin, key, written, value);
        };
        labels.iter().for_each(|(name, text)| push("label", name, text, Value::Tag));
        for Metadata { name, value } in &metadata {
            push("metadata", &String::from_utf8_lossy(name), &String::from_utf8_lossy(value), Value::Text);
        }
        draft.set_joining(Joining::Line);
        keys.finish(draft, time.map_or(Stamp::Unknown, Stamp::Instant));
    })
}
