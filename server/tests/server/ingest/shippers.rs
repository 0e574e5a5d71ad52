//! The HTTP routes for shippers, through requests written by hand. `tests/test_shippers.py` has the real clients.

use serde_json::json;

use super::requests::{JSON, LOKI, PROTOBUF, answer, field, loki_stream, post, snappy};
use super::scratch::{assert_says, gzip, numbered, row_count, rows, tidy};
use crate::credentials::Credentials;
use crate::harness::Server;
use crate::http::request;

const ROUTES: [&str; 8] =
    ["/ingest", "/v1/logs", "/write", "/api/v2/write", "/api/v3/write_lp", LOKI, "/_bulk", "/logs/_doc"];

#[test]
fn ndjson_is_durable_when_it_is_answered_and_bad_lines_are_named() {
    let mut server = Server::start();
    let body = "{\"time\":1772359200,\"msg\":\"a\",\"took\":1}\n{\"msg\n{\"time\":1772359201,\"took\":0.5}\n";
    let receipt = answer(&post(&server, "/ingest", "Content-Encoding: gzip\r\n", gzip(body)), 200);
    let error = json!({ "line": 2, "reason": "The JSON is cut short", "text": "{\"msg" });
    assert_eq!(receipt, json!({ "rows": 2, "rejected": 1, "errors": [error] }));
    assert_eq!(answer(&post(&server, "/ingest", JSON, "text"), 400)["rejected"], 1);
    server.restart();
    assert_eq!(rows(&server, "*"), ["2026-03-01 10:00:00|a|1", "2026-03-01 10:00:01|NULL|0.5"]);
}

#[test]
fn ingest_takes_imports_formats_and_options() {
    let server = Server::start();
    server.sql("CREATE DATABASE ops");
    let path = "/ingest?database=ops&time_field=at&time_format=%25d/%25m/%25Y+%25H:%25M&timezone=Europe/Berlin";
    answer(&post(&server, path, "X-Grainlog-Table: t\r\n", "at;msg\n01/03/2026 11:00;up\n"), 200);
    assert_eq!(tidy(&server.sql("SELECT * FROM ops.t")), ["2026-03-01 10:00:00|up"]);
    assert_says(post(&server, "/ingest?timezone=Mars", "", "a").text(), &["`timezone`"]);
    assert_eq!(post(&server, "/ingest?database=none", "", "a").status, 404);
    assert_eq!(post(&server, "/ingest?database=system", "", "a").status, 403);
}

#[test]
fn a_body_that_breaks_off_stores_nothing() {
    let server = Server::start();
    let packed = gzip(numbered(0..12_000));
    let reply = post(&server, "/ingest", "Content-Encoding: gzip\r\n", &packed[..packed.len() - 20]);
    assert_says(&answer(&reply, 400).to_string(), &["decompress"]);
    assert_eq!(row_count(&server), 0);
}

#[test]
fn influxs_routes_have_precisions_and_partial_writes() {
    let server = Server::start();
    for (path, time) in [
        ("/write?db=x", "1772359200000000000"),
        ("/write?precision=u", "1772359200000000"),
        ("/write?precision=h", "492322"),
        ("/api/v2/write?org=o&bucket=b&precision=ms", "1772359200000"),
        ("/api/v2/write?precision=s", "1772359200"),
        ("/api/v3/write_lp?db=x", "1772359200"),
        ("/api/v3/write_lp?db=x", "1772359200000"),
        ("/api/v3/write_lp?db=x&precision=auto", "1772359200000000000"),
        ("/api/v3/write_lp?db=x&precision=microsecond", "1772359200000000"),
    ] {
        assert_eq!(post(&server, path, "", format!("logs n=1i {time}")).status, 204);
    }
    assert_eq!(rows(&server, "ts"), ["2026-03-01 10:00:00"; 9]);

    let partial = answer(&post(&server, "/write", "", "logs n=2i\nlogs n=two\nlogs n=2.5"), 400);
    assert_says(
        partial["error"].as_str().unwrap(),
        &["partial write: unable to parse 'logs n=two'", "line 2", "dropped=1"],
    );
    assert_eq!(rows(&server, "n")[9..], ["2", "2.5"]);
    let overflow = answer(&post(&server, "/api/v2/write?precision=s", "", "logs n=1i 1772359200000000000"), 400);
    assert_says(&overflow.to_string(), &["\"code\":\"invalid\"", "precision"]);
    assert_says(post(&server, "/write?precision=d", "", "").text(), &["ns, us, ms"]);
}

#[test]
fn influx_3_may_ask_for_all_or_nothing() {
    let server = Server::start();
    let lines = "logs n=1i\nlogs n=two\n";
    answer(&post(&server, "/api/v3/write_lp?accept_partial=false", "", lines), 400);
    assert_eq!(row_count(&server), 0);
    let partial = answer(&post(&server, "/api/v3/write_lp", "", lines), 400);
    assert_eq!(partial["error"], "partial write of line protocol occurred");
    assert_eq!((&partial["data"][0]["line_number"], row_count(&server)), (&json!(2), 1));
    answer(&post(&server, "/query", "", "q=CREATE+DATABASE+%22telegraf%22"), 200);
    answer(&post(&server, "/query?q=SELECT+*+FROM+logs", "", ""), 400);
}

#[test]
fn older_paths_and_a_closing_slash_lead_to_the_same_routes() {
    let server = Server::start();
    let entries = json!([{ "ts": "2026-03-01T06:00:00.5-04:00", "line": "old" }]);
    let old = json!({ "streams": [{ "labels": "{job=\"a\"}", "entries": entries }] });
    assert_eq!(post(&server, "/api/prom/push", JSON, old.to_string()).status, 204);
    assert_eq!(rows(&server, "ts, job"), ["2026-03-01 10:00:00.500000000|a"]);
    assert_eq!(post(&server, "/api/prom/push", PROTOBUF, snappy(loki_stream("{}", 1, b"packed", &[]))).status, 204);
    let otlp = field(1, field(2, field(2, field(5, field(1, "otlp")))));
    assert_eq!(post(&server, "/otlp/v1/logs", PROTOBUF, otlp).status, 200);
    answer(&post(&server, "/ingest/", "", "slash"), 200);
    assert_eq!(rows(&server, "message"), ["old", "packed", "otlp", "slash"]);
}

#[test]
fn the_tenant_header_fills_a_column_that_no_record_replaces() {
    let server = Server::start();
    let attribute = field(6, [field(1, "tenant"), field(2, field(1, "own"))].concat());
    for (path, kind, body, own) in [
        ("/ingest", JSON, br#"{"tenant":"own"}"#.to_vec(), "record"),
        ("/write", "", b"logs,tenant=own n=1i".to_vec(), "record"),
        ("/_bulk", JSON, b"{\"index\":{}}\n{\"tenant\":\"own\"}\n".to_vec(), "record"),
        ("/logs/_doc", JSON, br#"{"tenant":"own"}"#.to_vec(), "record"),
        (LOKI, PROTOBUF, snappy(loki_stream(r#"{tenant="own"}"#, 1, b"a", &[])), "label"),
        ("/v1/logs", PROTOBUF, field(1, field(2, field(2, attribute))), "attributes"),
    ] {
        assert!(post(&server, path, &format!("{kind}X-Scope-OrgID: pay\r\n"), body).status < 300, "{path}");
        assert_eq!(rows(&server, &format!("tenant, `{own}.tenant`")).last().unwrap(), "pay|own", "{path}");
    }
    assert_eq!(row_count(&server), 6);
}

#[test]
fn an_attribute_that_repeats_keeps_every_value() {
    let server = Server::start();
    let pair = |key: &str, value: &str| [field(1, key), field(2, field(1, value))].concat();
    let body = field(5, field(6, field(1, pair("msg", "text"))));
    let attributes =
        [("k", "a"), ("k", "b"), ("k", "c"), ("message", "other")].map(|(key, value)| field(6, pair(key, value)));
    post(&server, "/v1/logs", PROTOBUF, field(1, field(2, field(2, [body, attributes.concat()].concat()))));
    assert_eq!(rows(&server, "k, `attributes.k`, message, `attributes.message`"), [r#"a|["b","c"]|text|other"#]);
}

#[test]
fn otlp_in_json_keeps_every_part_of_a_record() {
    let server = Server::start();
    let text = |key: &str, value: &str| json!({ "key": key, "value": { "stringValue": value } });
    let record = json!({
        "timeUnixNano": "1772359200000000001", "severityNumber": 18, "body": { "stringValue": "failed" }, "unknown": 1,
        "traceId": "5B8EFFF798038103D269B633813FC60C", "spanId": "",
        "attributes": [
            text("host", "inner"), text("message", "other"),
            { "key": "n", "value": { "intValue": "9007199254740995" } },
            { "key": "list", "value": { "arrayValue": { "values": [{ "intValue": 1 }, { "arrayValue": {} }, {}] } } },
            { "key": "map", "value": { "kvlistValue": { "values": [{ "key": "x", "value": { "doubleValue": 2 } }] } } },
        ],
    });
    let mapped = json!({ "observedTimeUnixNano": 1_772_359_200_000_000_000u64, "body": { "kvlistValue": { "values": [text("msg", "up")] } } });
    let scope = json!({ "scope": { "name": "lib" }, "logRecords": [record, { "traceId": "xyz" }, mapped] });
    let body =
        json!({ "resourceLogs": [{ "resource": { "attributes": [text("host", "outer")] }, "scopeLogs": [scope] }] });
    assert_eq!(
        answer(&post(&server, "/v1/logs", JSON, body.to_string()), 200)["partialSuccess"]["rejectedLogRecords"],
        "1"
    );
    assert_eq!(
        rows(
            &server,
            "ts, message, level, trace_id, `scope.name`, host, `resource.host`, `attributes.message`, n, list, `map.x`"
        ),
        [
            "2026-03-01 10:00:00.000000001|failed|ERROR|5b8efff798038103d269b633813fc60c|lib|inner|outer|other|9007199254740995|[1,[],null]|2",
            "2026-03-01 10:00:00|up|NULL|NULL|lib|outer|NULL|NULL|NULL|NULL|NULL",
        ]
    );
    assert_eq!(answer(&post(&server, "/v1/logs", JSON, "{}"), 200), json!({}));
    assert_eq!(answer(&post(&server, "/v1/logs", JSON, "{"), 400)["code"], 3);
}

#[test]
fn otlp_in_protobuf_is_stored_whole_or_not_at_all() {
    let server = Server::start();
    let good = field(1, field(2, field(2, field(5, field(1, "up")))));
    let torn = post(&server, "/v1/logs", PROTOBUF, [&good[..], &good[..5]].concat());
    assert_eq!(
        (torn.status, torn.header("content-type"), &torn.body[..2]),
        (400, "application/x-protobuf", &[8, 3][..])
    );
    assert_eq!(post(&server, "/v1/logs", "Content-Type: text/plain\r\n", &good).status, 415);
    let reply = post(&server, "/v1/logs", PROTOBUF, &good);
    assert_eq!((reply.status, reply.body.len()), (200, 0));
    assert_eq!(rows(&server, "message"), ["up"]);
}

#[test]
fn loki_takes_json_and_protobuf() {
    let server = Server::start();
    let values = json!([["1772359200000000000", "WARN slow", { "trace": "7" }], ["soon", "lost"]]);
    let body = json!({ "streams": [{ "stream": { "job": "api", "message": "label" }, "values": values }] });
    let partial = post(&server, "/loki/api/v1/push", JSON, body.to_string());
    assert_eq!(partial.status, 204);
    let refusal = post(&server, LOKI, JSON, r#"{"streams":[{"values":[["soon","lost"]]}]}"#);
    assert_eq!(refusal.status, 400);
    assert_says(refusal.text(), &["Every entry was rejected", "nanoseconds"]);
    assert_says(post(&server, LOKI, "", body.to_string()).text(), &["Content-Type: application/json"]);

    let packed =
        snappy(loki_stream(r#"{job="a \"b\", c", level="info"}"#, 1_772_359_201, b"up \xff", &[("trace", b"8")]));
    assert_eq!(
        post(&server, "/loki/api/v1/push", &format!("{PROTOBUF}Content-Encoding: snappy\r\n"), packed).status,
        204
    );
    let expected =
        ["2026-03-01 10:00:00|WARN slow|api|7|WARN|label", "2026-03-01 10:00:01|up \u{fffd}|a \"b\", c|8|info|NULL"];
    assert_eq!(rows(&server, "ts, message, job, trace, level, `label.message`"), expected);
    assert_eq!(post(&server, "/loki/api/v1/push", PROTOBUF, [0xff, 0xff, 0xff, 0xff, 0x07]).status, 413);
}

#[test]
fn rows_and_bad_lines_are_counted_for_their_table() {
    let server = Server::start();
    post(&server, "/ingest?table=t", JSON, "{\"n\":1}\n{\"n\":\"one\"}\ntorn");
    post(&server, "/write", "", "t n=two\nelsewhere n=two");
    post(&server, "/t/_bulk", JSON, "{\"delete\":{}}\n");
    crate::line_sender::send(server.line, "t n=3i\nt,a=b n=four\n").unwrap();
    let count =
        |name, table, value| format!("grainlog_{name}_total{{database=\"default\",table=\"{table}\"}} {value}\n");
    let counts = [
        count("written_rows", "t", 3),
        count("spilled_values", "t", 1),
        count("rejected_lines", "t", 4),
        count("rejected_lines", "", 1),
    ];
    assert_says(request(&server, "GET /metrics", "", b"").text(), &counts.each_ref().map(String::as_str));
}

#[test]
fn each_route_obeys_the_users_and_the_limits() {
    let credentials = Credentials::new();
    let server = credentials.serve(&[]);
    for route in ROUTES {
        let status = |user: &str, more: &str| {
            post(&server, route, &format!("{JSON}Authorization: Token {user}:{user}-secret\r\n{more}"), "").status
        };
        assert_eq!(post(&server, route, JSON, "").status, 401, "{route}");
        assert_eq!([status("reader", ""), status("nobody", "")], [403, 403], "{route}");
        assert_eq!(status("writer", "Origin: http://example.com\r\n"), 403, "{route}");
        assert_eq!(status("writer", "Content-Encoding: br\r\n"), 415, "{route}");
        if !route.contains("write") && route != "/ingest" {
            assert_eq!(status("writer", "Content-Length: 70000000\r\n"), 413, "{route}");
        }
    }
}
