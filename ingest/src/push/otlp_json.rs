//! OTLP's messages as JSON spells them.
//!
//! The readers in `opentelemetry-proto` refuse what real senders write: an empty array as `{}`, `"NaN"`, half an emoji.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
use grainlog_types::lossless;
use opentelemetry_proto::tonic::common::v1::any_value::Value;
use opentelemetry_proto::tonic::common::v1::{AnyValue, ArrayValue, InstrumentationScope, KeyValue, KeyValueList};
use opentelemetry_proto::tonic::logs::v1::{LogRecord, SeverityNumber};
use opentelemetry_proto::tonic::resource::v1::Resource;
use serde::Deserialize;
use serde_json::value::RawValue;

use crate::json::text_of;

/// A string or a number, which may be in quotes or not.
type Scalar<'a> = Option<&'a RawValue>;

/// A record, a scope or a resource, each of which has some of these.
#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
pub(super) struct Fields<'a> {
    #[serde(borrow, alias = "time_unix_nano")]
    time_unix_nano: Scalar<'a>,
    #[serde(alias = "observed_time_unix_nano")]
    observed_time_unix_nano: Scalar<'a>,
    #[serde(alias = "severity_number")]
    severity_number: Scalar<'a>,
    #[serde(alias = "severity_text")]
    severity_text: Scalar<'a>,
    body: Option<Any<'a>>,
    attributes: Option<Vec<Pair<'a>>>,
    flags: Scalar<'a>,
    #[serde(alias = "trace_id")]
    trace_id: Scalar<'a>,
    #[serde(alias = "span_id")]
    span_id: Scalar<'a>,
    #[serde(alias = "event_name")]
    event_name: Scalar<'a>,
    name: Scalar<'a>,
    version: Scalar<'a>,
}

#[derive(Deserialize)]
struct Pair<'a> {
    #[serde(borrow)]
    key: Scalar<'a>,
    value: Option<Any<'a>>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Any<'a> {
    #[serde(borrow, alias = "string_value")]
    string_value: Scalar<'a>,
    #[serde(alias = "bool_value")]
    bool_value: Scalar<'a>,
    #[serde(alias = "int_value")]
    int_value: Scalar<'a>,
    #[serde(alias = "double_value")]
    double_value: Scalar<'a>,
    #[serde(alias = "bytes_value")]
    bytes_value: Scalar<'a>,
    #[serde(alias = "array_value")]
    array_value: Option<List<Any<'a>>>,
    #[serde(alias = "kvlist_value")]
    kvlist_value: Option<List<Pair<'a>>>,
}

#[derive(Deserialize)]
struct List<T> {
    values: Option<Vec<T>>,
}

impl Fields<'_> {
    pub(super) fn into_record(self) -> Result<LogRecord, String> {
        let named_severity = SeverityNumber::from_str_name(&text(self.severity_number));
        Ok(LogRecord {
            time_unix_nano: parse(self.time_unix_nano)?,
            observed_time_unix_nano: parse(self.observed_time_unix_nano)?,
            severity_number: named_severity.map_or_else(|| parse(self.severity_number), |named| Ok(named.into()))?,
            severity_text: text(self.severity_text),
            body: self.body.map(Any::into_value).transpose()?,
            attributes: pairs(self.attributes)?,
            flags: parse(self.flags)?,
            trace_id: id(self.trace_id)?,
            span_id: id(self.span_id)?,
            event_name: text(self.event_name),
            ..LogRecord::default()
        })
    }

    pub(super) fn into_scope(self) -> Result<InstrumentationScope, String> {
        let (name, version, attributes) = (text(self.name), text(self.version), pairs(self.attributes)?);
        Ok(InstrumentationScope { name, version, attributes, ..InstrumentationScope::default() })
    }

    pub(super) fn into_resource(self) -> Result<Resource, String> {
        Ok(Resource { attributes: pairs(self.attributes)?, ..Resource::default() })
    }
}

impl Any<'_> {
    fn into_value(self) -> Result<AnyValue, String> {
        let value = match self {
            Self { string_value: Some(string), .. } => Value::StringValue(text_of(string)),
            Self { bool_value: truth @ Some(_), .. } => Value::BoolValue(parse(truth)?),
            // An unsigned number may be too large for it, and is then kept as text.
            Self { int_value: number @ Some(_), .. } => {
                parse(number).map_or_else(|_| Value::StringValue(text(number)), Value::IntValue)
            }
            Self { double_value: number @ Some(_), .. } => Value::DoubleValue(parse(number)?),
            Self { bytes_value: Some(bytes), .. } => {
                let text = text_of(bytes);
                BASE64_STANDARD.decode(&text).map_or(Value::StringValue(text), Value::BytesValue)
            }
            Self { array_value: Some(List { values }), .. } => {
                let values = values.into_iter().flatten().map(Self::into_value).collect::<Result<_, _>>()?;
                Value::ArrayValue(ArrayValue { values })
            }
            Self { kvlist_value: Some(list), .. } => Value::KvlistValue(KeyValueList { values: pairs(list.values)? }),
            _ => return Ok(AnyValue::default()),
        };
        Ok(AnyValue { value: Some(value) })
    }
}

fn pairs(pairs: Option<Vec<Pair<'_>>>) -> Result<Vec<KeyValue>, String> {
    let convert = |pair: Pair<'_>| {
        Ok(KeyValue { key: text(pair.key), value: pair.value.map(Any::into_value).transpose()?, ..KeyValue::default() })
    };
    pairs.into_iter().flatten().map(convert).collect()
}

fn text(scalar: Scalar<'_>) -> String {
    scalar.map(text_of).unwrap_or_default()
}

fn parse<T: FromStr + Default>(scalar: Scalar<'_>) -> Result<T, String> {
    let Some(text) = scalar.map(text_of).filter(|text| !text.is_empty()) else { return Ok(T::default()) };
    // Protobuf's JSON lets an integer be written as `1.7e18`.
    let as_decimal = || lossless::integer_from_decimal(&text)?.to_string().parse().ok();
    text.parse()
        .ok()
        .or_else(as_decimal)
        .ok_or_else(|| format!("`{}` is no {}", &text[..text.floor_char_boundary(40)], std::any::type_name::<T>()))
}

/// OTLP wants hex, but protobuf's own JSON writer gives Base64.
fn id(scalar: Scalar<'_>) -> Result<Vec<u8>, &'static str> {
    let byte =
        |pair: &[u8]| Some((char::from(pair[0]).to_digit(16)? << 4 | char::from(*pair.get(1)?).to_digit(16)?) as u8);
    let text = text(scalar);
    let from_hex: Option<_> = text.as_bytes().chunks(2).map(byte).collect();
    from_hex.or_else(|| BASE64_STANDARD.decode(&text).ok()).ok_or("a traceId or spanId is not in hex")
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_integer_with_an_exponent_keeps_every_digit() {
        let read = |json| parse::<u64>(Some(serde_json::from_str(json).unwrap())).ok();
        let times = ["1.7e18", "\"1.772359200123456789e18\"", "1.5"].map(read);
        assert_eq!(times, [Some(1_700_000_000_000_000_000), Some(1_772_359_200_123_456_789), None]);
    }
}
