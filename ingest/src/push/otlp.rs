//! OpenTelemetry's `ExportLogsServiceRequest`: resources, their scopes, and those scopes' records.

use grainlog_types::{Error, Result};
use opentelemetry_proto::tonic::common::v1::InstrumentationScope;
use opentelemetry_proto::tonic::logs::v1::LogRecord;
use opentelemetry_proto::tonic::resource::v1::Resource;
use prost::Message;
use serde::Deserialize;
use serde_json::value::RawValue;

use super::keys::Keys;
use super::otlp_json::Fields;
use super::protobuf::{field, fields};
use super::{Outlet, malformed, otlp_row};
use crate::file::MAX_RECORD_BYTES;

/// The numbers of the fields, which are the same at each layer.
const RESOURCES: u32 = 1;
const SHARED: u32 = 1;
const MEMBERS: u32 = 2;

pub fn read_otlp_protobuf(body: &[u8], outlet: &mut Outlet<'_>) -> Result<()> {
    fn decode<T: Message + Default>(bytes: &[u8]) -> Result<T, String> {
        check_size(bytes).and_then(|()| T::decode(bytes).map_err(|cause| cause.to_string()))
    }
    fn bad(cause: impl std::fmt::Display) -> Error {
        malformed("OTLP logs in protobuf", cause)
    }
    let mut keys = Keys::default();
    for group in fields(body, RESOURCES) {
        let group = group.map_err(bad)?;
        let resource = decode(field(group, SHARED).map_err(bad)?).map_err(bad)?;
        for logs in fields(group, MEMBERS) {
            let logs = logs.map_err(bad)?;
            let scope = decode(field(logs, SHARED).map_err(bad)?).map_err(bad)?;
            for bytes in fields(logs, MEMBERS) {
                let bytes = bytes.map_err(bad)?;
                add(decode(bytes), bytes, (&scope, &resource), &mut keys, outlet)?;
            }
        }
    }
    Ok(())
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Request<'a> {
    #[serde(borrow, alias = "resource_logs")]
    resource_logs: Option<Vec<ResourceLogs<'a>>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ResourceLogs<'a> {
    #[serde(borrow)]
    resource: Option<&'a RawValue>,
    scope_logs: Option<Vec<ScopeLogs<'a>>>,
    /// As protobuf's own names would be taken for unknown fields, their records would be lost without a word.
    #[serde(rename = "scope_logs")]
    misnamed: Option<&'a RawValue>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct ScopeLogs<'a> {
    #[serde(borrow)]
    scope: Option<&'a RawValue>,
    log_records: Option<Vec<&'a RawValue>>,
}

pub fn read_otlp_json(body: &[u8], outlet: &mut Outlet<'_>) -> Result<()> {
    fn decode(json: Option<&RawValue>) -> Result<Fields<'_>, String> {
        let text = json.map_or("{}", RawValue::get);
        check_size(text.as_bytes()).and_then(|()| serde_json::from_str(text).map_err(|cause| cause.to_string()))
    }
    fn bad(cause: impl std::fmt::Display) -> Error {
        malformed("OTLP logs in JSON", cause)
    }
    let body = String::from_utf8_lossy(body);
    let request: Request<'_> = serde_json::from_str(body.trim_start_matches('\u{feff}')).map_err(bad)?;
    let mut keys = Keys::default();
    for group in request.resource_logs.into_iter().flatten() {
        if group.misnamed.is_some() {
            return Err(bad("its keys must be in lowerCamelCase, as in scopeLogs"));
        }
        let resource = decode(group.resource).and_then(Fields::into_resource).map_err(bad)?;
        for logs in group.scope_logs.into_iter().flatten() {
            let scope = decode(logs.scope).and_then(Fields::into_scope).map_err(bad)?;
            for json in logs.log_records.into_iter().flatten() {
                add(
                    decode(Some(json)).and_then(Fields::into_record),
                    json.get().as_bytes(),
                    (&scope, &resource),
                    &mut keys,
                    outlet,
                )?;
            }
        }
    }
    Ok(())
}

fn check_size(bytes: &[u8]) -> Result<(), String> {
    if bytes.len() > MAX_RECORD_BYTES { Err("a record, a scope or a resource is over 1 MiB".into()) } else { Ok(()) }
}

fn add(
    record: Result<LogRecord, String>,
    source: &[u8],
    shared: (&InstrumentationScope, &Resource),
    keys: &mut Keys,
    outlet: &mut Outlet<'_>,
) -> Result<()> {
    match record {
        Ok(record) => outlet.add(|records, position| otlp_row::add(&record, shared, keys, records, position)),
        Err(cause) => outlet.reject(format!("The log record cannot be read: {cause}"), source),
    }
}
