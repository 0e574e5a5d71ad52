//! A request that comes again, as after a lost reply.

use serde_json::{Value, json};

use super::requests::{JSON, LOKI, PROTOBUF, loki_stream, post, snappy};
use super::scratch::{gzip, row_count};
use crate::harness::Server;

fn otlp(records: Value) -> String {
    json!({ "resourceLogs": [{ "scopeLogs": [{ "logRecords": records }] }] }).to_string()
}

#[test]
fn timed_records_of_loki_and_otlp_are_stored_once_even_across_a_crash() {
    let mut server = Server::start();
    let now = chrono::Utc::now().timestamp();
    let nanos = format!("{now}000000000");
    let requests = [
        (LOKI, JSON, json!({ "streams": [{ "values": [[nanos, "same"], [nanos, "same"]] }] }).to_string().into_bytes()),
        (LOKI, PROTOBUF, snappy(loki_stream("{}", now, b"same", &[]))),
        ("/v1/logs", JSON, otlp(json!([{ "timeUnixNano": nanos }, { "observedTimeUnixNano": nanos }])).into_bytes()),
    ];
    let send_all = |server: &Server, more: &str, pack: fn(&[u8]) -> Vec<u8>| {
        for (path, kind, body) in &requests {
            assert!(post(server, path, &format!("{kind}{more}"), pack(body)).status < 300);
        }
        row_count(server)
    };
    assert_eq!([(); 2].map(|()| send_all(&server, "", <[u8]>::to_vec)), [5, 5]);
    server.restart();
    assert_eq!(send_all(&server, "Content-Encoding: gzip\r\n", |body| gzip(body)), 5);
    assert_eq!(send_all(&server, "X-Scope-OrgID: pay\r\n", <[u8]>::to_vec), 10);
    send_all(&server, "X-Grainlog-Table: other\r\n", <[u8]>::to_vec);
    assert_eq!(server.sql("SELECT count() FROM other"), "5\n");
}

#[test]
fn other_requests_that_are_equal_are_all_kept() {
    let server = Server::start();
    for (path, body) in [
        ("/v1/logs", otlp(json!([{ "timeUnixNano": "1772359200000000000" }, {}]))),
        ("/ingest", "{\"ts\":1772359200}".to_owned()),
        ("/_bulk", "{\"index\":{}}\n{\"@timestamp\":1772359200}\n".to_owned()),
        ("/write", "logs n=1i 1772359200000000000".to_owned()),
    ] {
        assert_eq!([(); 2].map(|()| post(&server, path, JSON, &body).status / 100), [2, 2]);
    }
    assert_eq!(row_count(&server), 10);
}
