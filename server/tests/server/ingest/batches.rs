//! Whatever is odd about one record, or about how a batch is packed, costs no other record.

use std::io::Write;

use flate2::Compression;
use flate2::write::{DeflateEncoder, ZlibEncoder};
use serde_json::json;

use super::requests::{JSON, LOKI, PROTOBUF, answer, field, loki_stream, post, snappy};
use super::scratch::{Scratch, assert_says, gzip, numbered, row_count, rows};
use crate::harness::Server;

/// The time, or `arrival`.
const TIME: &str = "if(abs(toUnixTimestamp(ts) - toUnixTimestamp(now())) < 600, 'arrival', toString(ts))";

#[test]
fn a_doubtful_time_yields_to_another_and_stays_in_its_column() {
    let server = Server::start();
    let ten = "2026-03-01T10:00:00Z";
    let records = json!([
        { "time": "12/01/2026 10:00:00", "timestamp": ten },
        { "time": "12/01/2026 10:00:00" },
        { "time": "01/02/03 10:00:00" },
        { "time": 250_000_000, "date": 1_772_359_200.0 },
        { "time": 1_500_000_000, "@timestamp": ten },
        { "time": 250_000_000 },
        { "time": 1_772_359_200 },
        { "time": 1_772_359_200_000u64, "timestamp": "2026-03-02T00:00:00Z" },
    ]);
    assert_eq!(answer(&post(&server, "/ingest", JSON, records.to_string()), 200)["rows"], 8);
    let expected = [
        "TEN|12/01/2026 10:00:00",
        "arrival|12/01/2026 10:00:00",
        "arrival|01/02/03 10:00:00",
        "TEN|250000000",
        "TEN|1500000000",
        "arrival|250000000",
        "TEN|NULL",
        "TEN|NULL",
    ];
    assert_eq!(rows(&server, &format!("{TIME}, time")), expected.map(|row| row.replace("TEN", "2026-03-01 10:00:00")));

    let file = Scratch::of("{\"time\":250000000,\"@timestamp\":1772359200}\n{\"time\":250000000}\n", &[]);
    assert_eq!(file.rows("ts, time"), ["2026-03-01 10:00:00|250000000", "1977-12-03 12:26:40|NULL"]);
}

#[test]
fn no_line_gets_a_body_of_text_refused() {
    let server = Server::start();
    answer(&post(&server, "/ingest", "", "01/03/2026 10:00:00 unclear\n"), 200);
    answer(&post(&server, "/ingest?time_field=at", "", "{\"msg\":\"untimed\"}\n"), 200);
    answer(&post(&server, "/ingest", "", "{\"msg\":\"a\0b\"}\n{\"msg\":\"c\"}\n"), 200);
    let expected = ["01/03/2026 10:00:00 unclear", "untimed", r"a\0b", "c"].map(|text| format!("arrival|{text}"));
    assert_eq!(rows(&server, &format!("{TIME}, message")), expected);
    assert_says(&answer(&post(&server, "/ingest", "", "u\0p\0\n\0"), 400).to_string(), &["UTF-16"]);
}

#[test]
fn an_odd_item_of_a_json_array_costs_no_other() {
    let server = Server::start();
    let huge = |bytes: usize| {
        format!(r#"{{"in":[{{"msg":"inner"}}],"msg":"{}","end":{{"msg":"inner"}}}}"#, r#"}\"{"#.repeat(bytes / 4))
    };
    let odd_items =
        [huge(1_100_000), huge(6 << 20), "null".into(), r#""a{b""#.into(), r#"{"msg":"open","in":{}"#.into()];
    for (number, odd) in odd_items.iter().enumerate() {
        let body = format!(r#"[{odd},{{"msg":"a"}},{odd},{{"msg":"b"}}]"#);
        let receipt = answer(&post(&server, "/ingest", JSON, body), 200);
        assert_eq!((&receipt["rows"], &receipt["rejected"]), (&json!(2), &json!(2)), "item {number}");
    }
    answer(&post(&server, "/ingest", "", huge(6 << 20) + "\n{\"msg\":\"a\"}\n{\"msg\":\"b\"}\n"), 200);
    assert_eq!(rows(&server, "message"), ["a", "b"].repeat(odd_items.len() + 1));

    let file = Scratch::of(format!("[\n{{\"msg\":\"a\"}},\n{},\n{{\"msg\":\"b\"}}\n]\n", huge(6 << 20)), &[]);
    assert_eq!(file.rows("message"), ["a", "b"]);
}

#[test]
fn bytes_that_are_not_utf_8_cost_no_record() {
    let server = Server::start();
    let odd = *b"caf\xe9";
    let pair = |key: &[u8], value: Vec<u8>| [field(1, key), field(2, value)].concat();
    let list = field(5, field(1, field(6, field(1, pair(&odd, field(1, odd))))));
    let record = [field(3, odd), field(5, field(1, odd)), field(6, pair(b"list", list)), field(9, [0xff; 16])].concat();
    let scope = [field(1, field(1, odd)), field(2, record)].concat();
    let resource = field(1, pair(b"host", field(1, odd)));
    let reply = post(&server, "/v1/logs", PROTOBUF, field(1, [field(1, resource), field(2, scope)].concat()));
    assert_eq!((reply.status, reply.body.len()), (200, 0));
    let expected = r#"caf?|caf?|caf?|caf?|[{"caf?":"caf?"}]|"#.replace('?', "\u{fffd}") + &"f".repeat(32);
    assert_eq!(rows(&server, "message, level, `scope.name`, host, list, trace_id"), [expected]);

    let push = loki_stream(*b"{job=\"caf\xe9\"}", 1, b"up", &[("user", &odd)]);
    assert_eq!(post(&server, LOKI, PROTOBUF, snappy(push)).status, 204);
    assert_eq!(rows(&server, "job, user")[1], "caf\u{fffd}|caf\u{fffd}");
}

#[test]
fn a_bad_resource_scope_or_stream_costs_no_other() {
    let server = Server::start();
    let records = |text: &str| field(2, field(2, field(5, field(1, text))));
    let body = [field(1, [field(1, [0x0a, 0x7f]), records("lost")].concat()), field(1, records("protobuf"))].concat();
    assert_eq!(post(&server, "/v1/logs", PROTOBUF, body).status, 200);

    let record =
        json!({ "time_unix_nano": 1.7723592e18, "span_id": "AQIDBAUGBwg=", "body": { "string_value": "json" } });
    let scopes = json!([7, { "scope": { "attributes": 7 }, "logRecords": [{}] }, { "log_records": [record] }]);
    let body = json!({ "resourceLogs": [{ "scopeLogs": {} }, { "scope_logs": scopes }] });
    assert_eq!(
        answer(&post(&server, "/v1/logs", JSON, body.to_string()), 200)["partialSuccess"]["rejectedLogRecords"],
        "3"
    );
    assert_eq!(rows(&server, "ts, span_id")[1], "2026-03-01 10:00:00|0102030405060708");

    let body = json!({ "streams": [{ "values": 7 }, { "stream": [], "values": [["1", "loki", []]] }] });
    assert_eq!(post(&server, LOKI, JSON, body.to_string()).status, 204);
    assert_eq!(post(&server, LOKI, PROTOBUF, snappy(loki_stream(r#"{a="say "hi""}"#, 1, b"quoted", &[]))).status, 204);
    assert_eq!(
        rows(&server, "message, labels"),
        ["protobuf|NULL", "json|NULL", "loki|NULL", r#"quoted|{a="say "hi""}"#]
    );
    assert_eq!(server.sql("SELECT count() FROM system.rejected_lines"), "5\n");
}

type Pack = fn(&[u8]) -> Vec<u8>;

fn zlib(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = ZlibEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn bare_deflate(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = DeflateEncoder::new(Vec::new(), Compression::fast());
    encoder.write_all(bytes).and_then(|()| encoder.finish()).unwrap()
}

fn snappy_frames(bytes: &[u8]) -> Vec<u8> {
    let mut encoder = snap::write::FrameEncoder::new(Vec::new());
    encoder.write_all(bytes).unwrap();
    encoder.into_inner().unwrap()
}

#[test]
fn each_packing_is_read_on_each_route_and_refused_if_it_is_cut_short() {
    let server = Server::start();
    let packings: [(&str, Pack); 7] = [
        ("zlib", zlib),
        ("deflate", zlib),
        ("deflate", bare_deflate),
        ("snappy", |bytes| snappy(bytes)),
        ("snappy", snappy_frames),
        ("x-snappy-framed", snappy_frames),
        ("x-gzip", |bytes| gzip(bytes)),
    ];
    let mut stored = 0;
    for (number, (name, pack)) in (1..).zip(packings) {
        let push = loki_stream("{}", number, b"up", &[]);
        for (path, kind, body, count) in [
            ("/ingest", "", numbered(0..2000).into_bytes(), 2000),
            ("/write", "", b"logs n=1i".to_vec(), 1),
            ("/_bulk", JSON, b"{\"index\":{}}\n{}\n".to_vec(), 1),
            ("/v1/logs", PROTOBUF, field(1, field(2, field(2, []))), 1),
            (LOKI, JSON, json!({ "streams": [{ "values": [[number, "up"]] }] }).to_string().into_bytes(), 1),
            (LOKI, PROTOBUF, if name.contains("snappy") { push.clone() } else { snappy(&push) }, 1),
        ] {
            let (headers, packed) = (format!("{kind}Content-Encoding: {name}\r\n"), pack(&body));
            assert_eq!(post(&server, path, &headers, &packed[..packed.len() - 3]).status, 400, "{name} {path}");
            assert!(post(&server, path, &headers, packed).status < 300, "{name} {path}");
            stored += count;
        }
        assert_eq!(row_count(&server), stored, "{name}");
    }
}
