//! The row of one OpenTelemetry log record.

use std::fmt::Write;

use opentelemetry_proto::tonic::common::v1::any_value::Value as Any;
use opentelemetry_proto::tonic::common::v1::{AnyValue, InstrumentationScope, KeyValue};
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use opentelemetry_proto::tonic::resource::v1::Resource;
use serde_json::Value as Json;

use super::keys::Keys;
use crate::Records;
use crate::json::MAX_PATH_BYTES;
use crate::level::{self, LEVEL};
use crate::records::{Draft, Joining, MESSAGE};
use crate::row::{Span, Value};
use crate::time::Stamp;

pub(super) fn add(
    record: &LogRecord,
    (scope, resource): (&InstrumentationScope, &Resource),
    keys: &mut Keys,
    records: &mut Records,
    position: usize,
) {
    let body = record.body.as_ref().and_then(|body| body.value.as_ref());
    let source = if let Some(Any::StringValue(text)) = body { text } else { "" };
    let mut draft = records.draft(source, position);
    if let Some(body) = body.filter(|body| !matches!(body, Any::KvlistValue(_))) {
        let (key, (written, _)) = (draft.span(MESSAGE), spell(body, &mut draft));
        draft.push(key, written, Value::Text);
    }
    // A logger gives a whole entry its severity. A record with none is a line that was read from a file.
    if matches!(body, Some(Any::StringValue(_))) && record.severity_number == 0 && record.severity_text.is_empty() {
        draft.set_joining(Joining::Line);
    }
    add_own_fields(record, scope, &mut draft);

    keys.restart(&draft);
    let mut row = Attributes { draft, keys };
    if let Some(Any::KvlistValue(body)) = body {
        row.add("body", None, &body.values);
        row.draft.find_message();
        // One of the keys may now be `message`, which no attribute must replace.
        row.keys.note(MESSAGE, &row.draft);
    }
    row.add("attributes", None, &record.attributes);
    row.add("scope", None, &scope.attributes);
    row.add("resource", None, &resource.attributes);

    // Zero means that the time is unknown.
    let time = [record.time_unix_nano, record.observed_time_unix_nano].into_iter().filter(|time| *time > 0);
    let stamp = time.filter_map(|time| time.try_into().ok()).next().map_or(Stamp::Unknown, Stamp::Instant);
    row.keys.finish(row.draft, stamp);
}

fn add_own_fields(record: &LogRecord, scope: &InstrumentationScope, draft: &mut Draft<'_>) {
    let implied = level::of_otel_number(record.severity_number.into()).unwrap_or_default();
    let level = if record.severity_text.is_empty() { implied } else { &record.severity_text };
    let names = [("event_name", &record.event_name), ("scope.name", &scope.name), ("scope.version", &scope.version)];
    for (key, text) in [(LEVEL, level)].into_iter().chain(names.map(|(key, text)| (key, text.as_str()))) {
        if !text.is_empty() {
            draft.add(key, text, Value::Tag);
        }
    }
    for (key, number) in [("severity_number", i64::from(record.severity_number)), ("trace_flags", record.flags.into())]
    {
        if number != 0 {
            draft.add(key, itoa::Buffer::new().format(number), Value::Signed(number.into()));
        }
    }
    for (key, id) in [("trace_id", &record.trace_id), ("span_id", &record.span_id)] {
        if id.iter().any(|byte| *byte != 0) {
            let (key, id) = (draft.span(key), draft.compose(|out| write_hex(id, out)));
            draft.push(key, id, Value::Text);
        }
    }
}

struct Attributes<'a, 'b> {
    draft: Draft<'a>,
    keys: &'b mut Keys,
}

impl Attributes<'_, '_> {
    fn add(&mut self, origin: &str, parent: Option<Span>, attributes: &[KeyValue]) {
        for attribute in attributes {
            let Some(any) = attribute.value.as_ref().and_then(|any| any.value.as_ref()) else { continue };
            let key = self.draft.span(&attribute.key);
            let key = parent.map_or(key, |parent| self.draft.nested_key(parent, key));
            match any {
                Any::KvlistValue(list) if key.range().len() <= MAX_PATH_BYTES => {
                    self.add(origin, Some(key), &list.values)
                }
                _ => {
                    let (written, value) = spell(any, &mut self.draft);
                    let repeats = origin == "resource" && value == Value::Text;
                    self.keys.push(&mut self.draft, origin, key, written, if repeats { Value::Tag } else { value });
                }
            }
        }
    }
}

fn spell(any: &Any, draft: &mut Draft<'_>) -> (Span, Value) {
    match any {
        Any::StringValue(text) => (draft.span(text), Value::Text),
        Any::BoolValue(truth) => (draft.span(if *truth { "true" } else { "false" }), Value::Bool(*truth)),
        Any::IntValue(number) => (draft.span(itoa::Buffer::new().format(*number)), Value::Signed((*number).into())),
        Any::DoubleValue(number) => (draft.compose(|out| _ = write!(out, "{number:?}")), Value::Float(*number)),
        Any::BytesValue(bytes) => (draft.compose(|out| write_hex(bytes, out)), Value::Text),
        _ => (draft.span(&to_json(Some(any)).to_string()), Value::Text),
    }
}

fn to_json(any: Option<&Any>) -> Json {
    let inner = |any: Option<&AnyValue>| to_json(any.and_then(|any| any.value.as_ref()));
    match any {
        Some(Any::StringValue(text)) => text.as_str().into(),
        Some(Any::BoolValue(truth)) => (*truth).into(),
        Some(Any::IntValue(number)) => (*number).into(),
        Some(Any::DoubleValue(number)) if number.is_finite() => (*number).into(),
        Some(Any::DoubleValue(number)) => number.to_string().into(),
        Some(Any::BytesValue(bytes)) => {
            let mut hex = String::new();
            write_hex(bytes, &mut hex);
            hex.into()
        }
        Some(Any::ArrayValue(array)) => array.values.iter().map(|item| inner(Some(item))).collect(),
        Some(Any::KvlistValue(list)) => {
            list.values.iter().map(|pair| (&pair.key, inner(pair.value.as_ref()))).collect()
        }
        _ => Json::Null,
    }
}

fn write_hex(bytes: &[u8], out: &mut String) {
    let digits = bytes.iter().flat_map(|byte| [byte >> 4, byte & 15]);
    out.extend(digits.filter_map(|digit| char::from_digit(digit.into(), 16)));
}
