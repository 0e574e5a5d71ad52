//! OpenTelemetry's `ExportLogsServiceRequest`: resources, their scopes, and those scopes' records.

use grainlog_types::Result;
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::keys::Keys;
use super::otlp_json::Fields;
use super::otlp_text::Schema;
use super::protobuf::{field, fields};
use super::{Outlet, RecordSink, malformed, otlp_row};
use crate::limits::MAX_RECORD_BYTES;

/// The numbers of the fields, which are the same at each layer.
const RESOURCES: u32 = 1;
const SHARED: u32 = 1;
const MEMBERS: u32 = 2;

const MAX_CAUSE_BYTES: usize = 256;

/// A part of a request, or why it cannot be read.
type Decoded<T> = Result<T, String>;

/// Reads an `ExportLogsServiceRequest` in Protobuf.
pub fn read_otlp_protobuf(body: &[u8], outlet: &mut Outlet<'_>) -> Result<()> {
    fn decode<T: Message + Default>(bytes: &[u8], schema: Schema) -> Decoded<T> {
        check_size(bytes)?;
        let repaired = || T::decode(&*schema.repair(bytes)?).ok();
        T::decode(bytes).or_else(|cause| repaired().ok_or_else(|| cause.to_string()))
    }
    let bad = |cause| malformed("OTLP logs in protobuf", cause);
    let mut keys = Keys::default();
    for group in fields(body, RESOURCES) {
        let group = group.map_err(bad)?;
        let resource = decode(field(group, SHARED).map_err(bad)?, Schema::Resource);
        for logs in fields(group, MEMBERS) {
            let logs = logs.map_err(bad)?;
            let scope = decode(field(logs, SHARED).map_err(bad)?, Schema::Scope);
            for bytes in fields(logs, MEMBERS) {
                let bytes = bytes.map_err(bad)?;
                add(decode(bytes, Schema::LogRecord), bytes, (&scope, &resource), &mut keys, outlet)?;
            }
        }
    }
    Ok(())
}

/// The aliases are protobuf's own names, whose records would otherwise be passed over as unknown fields.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    #[serde(borrow, alias = "resource_logs")]
    resource_logs: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourceLogs<'a> {
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    #[serde(alias = "scope_logs")]
    scope_logs: Option<Vec<&'a RawValue>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScopeLogs<'a> {
    #[serde(borrow)]
    scope: Option<&'a RawValue>,
    #[serde(alias = "log_records")]
    log_records: Option<Vec<&'a RawValue>>,
}

/// Reads an `ExportLogsServiceRequest` in JSON.
pub fn read_otlp_json(body: &[u8], outlet: &mut Outlet<'_>) -> Result<()> {
    read_otlp_text(&String::from_utf8_lossy(body), outlet)
}

pub(crate) fn read_otlp_text(body: &str, outlet: &mut impl RecordSink) -> Result<()> {
    fn decode(json: Option<&RawValue>) -> Decoded<Fields<'_>> {
        let text = json.map_or("{}", RawValue::get);
        check_size(text.as_bytes()).and_then(|()| serde_json::from_str(text).map_err(|cause| cause.to_string()))
    }
    /// `None` if it was rejected.
    fn group<'a, T: Deserialize<'a>>(json: &'a RawValue, outlet: &mut impl RecordSink) -> Result<Option<T>> {
        serde_json::from_str(json.get()).map(Some).or_else(|cause| {
            outlet
                .reject(format!("A group of log records cannot be read: {cause}"), json.get().as_bytes())
                .map(|()| None)
        })
    }
    let request = serde_json::from_str(body.trim_start_matches('\u{feff}'));
    let Request { resource_logs } = request.map_err(|cause| malformed("OTLP logs in JSON", cause))?;
    let mut keys = Keys::default();
    for json in resource_logs.into_iter().flatten() {
        let Some(ResourceLogs { resource, scope_logs }) = group(json, outlet)? else { continue };
        let resource = decode(resource).and_then(Fields::into_resource);
        for json in scope_logs.into_iter().flatten() {
            let Some(ScopeLogs { scope, log_records }) = group(json, outlet)? else { continue };
            let scope = decode(scope).and_then(Fields::into_scope);
            for json in log_records.into_iter().flatten() {
                let record = decode(Some(json)).and_then(Fields::into_record);
                add(record, json.get().as_bytes(), (&scope, &resource), &mut keys, outlet)?;
            }
        }
    }
    Ok(())
}

fn check_size(bytes: &[u8]) -> Decoded<()> {
    if bytes.len() > MAX_RECORD_BYTES { Err("it is over 1 MiB".into()) } else { Ok(()) }
}

fn add(
    record: Decoded<LogRecord>,
    source: &[u8],
    (scope, resource): (&Decoded<InstrumentationScope>, &Decoded<Resource>),
    keys: &mut Keys,
    outlet: &mut impl RecordSink,
) -> Result<()> {
    let (part, cause) = match (&record, scope, resource) {
        (Ok(record), Ok(scope), Ok(resource)) => {
            return outlet.add(|records, position| otlp_row::add(record, (scope, resource), keys, records, position));
        }
        (Err(cause), ..) => ("", cause),
        (_, Err(cause), _) => ("'s scope", cause),
        (.., Err(cause)) => ("'s resource", cause),
    };
    // Each of a group's records repeats the cause, which may quote a long value.
    let cause = &cause[..cause.floor_char_boundary(MAX_CAUSE_BYTES)];
    outlet.reject(format!("The log record{part} cannot be read: {cause}"), source)
}
