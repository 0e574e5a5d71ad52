//! Shippers' requests, written by hand.

use prost::encoding::{bytes, int64};
use serde_json::Value;

use crate::harness::Server;
use crate::http::{Reply, request};

pub(super) const JSON: &str = "Content-Type: application/json\r\n";
pub(super) const PROTOBUF: &str = "Content-Type: application/x-protobuf\r\n";
pub(super) const LOKI: &str = "/loki/api/v1/push";

pub(super) fn post(server: &Server, path: &str, headers: &str, body: impl AsRef<[u8]>) -> Reply {
    request(server, &format!("POST {path}"), headers, body.as_ref())
}

#[track_caller]
pub(super) fn answer(reply: &Reply, status: u16) -> Value {
    assert_eq!(reply.status, status, "{}", reply.text());
    serde_json::from_slice(&reply.body).unwrap()
}

pub(super) fn field(number: u32, content: impl Into<Vec<u8>>) -> Vec<u8> {
    let mut encoded = Vec::new();
    bytes::encode(number, &content.into(), &mut encoded);
    encoded
}

/// In protobuf, with no Snappy around it.
pub(super) fn loki_stream(
    labels: impl Into<Vec<u8>>,
    seconds: i64,
    line: &[u8],
    metadata: &[(&str, &[u8])],
) -> Vec<u8> {
    let mut time = Vec::new();
    int64::encode(1, &seconds, &mut time);
    let metadata = metadata.iter().flat_map(|(name, value)| field(3, [field(1, *name), field(2, *value)].concat()));
    field(1, [field(1, labels), field(2, [field(1, time), field(2, line), metadata.collect()].concat())].concat())
}

pub(super) fn snappy(bytes: impl AsRef<[u8]>) -> Vec<u8> {
    snap::raw::Encoder::new().compress_vec(bytes.as_ref()).unwrap()
}
