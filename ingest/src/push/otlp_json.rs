//! OTLP's messages as JSON spells them.
//!
//! The readers in `opentelemetry-proto` refuse what real senders write: an empty array as `{}`, `"NaN"`, half an emoji.

use std::str::FromStr;

use base64::prelude::{BASE64_STANDARD, Engine};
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
    #[serde(borrow)]
    time_unix_nano: Scalar<'a>,
    observed_time_unix_nano: Scalar<'a>,
    severity_number: Scalar<'a>,
    severity_text: Scalar<'a>,
    body: Option<Any<'a>>,
    attributes: Option<Vec<Pair<'a>>>,
    flags: Scalar<'a>,
    trace_id: Scalar<'a>,
    span_id: Scalar<'a>,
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
    #[serde(borrow)]
    string_value: Scalar<'a>,
    bool_value: Scalar<'a>,
    int_value: Scalar<'a>,
    double_value: Scalar<'a>,
    bytes_value: Scalar<'a>,
    array_value: Option<List<Any<'a>>>,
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
            Self { int_value: number @ Some(_), .. } => Value::IntValue(parse(number)?),
            Self { double_value: number @ Some(_), .. } => Value::DoubleValue(parse(number)?),
            Self { bytes_value: Some(bytes), .. } => {
                Value::BytesValue(BASE64_STANDARD.decode(text_of(bytes)).map_err(|_| "a bytesValue is not Base64")?)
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
    let Some(text) = scalar.map(text_of) else { return Ok(T::default()) };
    text.parse()
        .map_err(|_| format!("`{}` is no {}", &text[..text.floor_char_boundary(40)], std::any::type_name::<T>()))
}

fn id(scalar: Scalar<'_>) -> Result<Vec<u8>, &'static str> {
    let byte =
        |pair: &[u8]| Some((char::from(pair[0]).to_digit(16)? << 4 | char::from(*pair.get(1)?).to_digit(16)?) as u8);
    text(scalar).as_bytes().chunks(2).map(byte).collect::<Option<_>>().ok_or("a traceId or spanId is not in hex")
}
