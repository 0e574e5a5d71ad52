//! Elasticsearch's routes.

use serde_json::{Value, json};

use super::requests::{JSON, answer, post};
use super::scratch::{assert_says, row_count, rows};
use crate::harness::Server;
use crate::http::request;

fn statuses(outcome: &Value) -> Vec<u64> {
    let items = outcome["items"].as_array().unwrap().iter().flat_map(|item| item.as_object().unwrap().values());
    items.map(|item| item["status"].as_u64().unwrap()).collect()
}

#[test]
fn bulk_answers_for_each_item() {
    let server = Server::start();
    server.sql("CREATE TABLE strict (ts DateTime, n UInt8, share UInt8 MATERIALIZED intDiv(7, n)) ENGINE = MergeTree ORDER BY ts");
    let body = "{\"create\":{\"_index\":\"logs-2026.03.01\",\"_id\":\"x\"}}\n{\"@timestamp\":\"2026-03-01T10:00:00Z\",\"log\":{\"level\":\"warn\"}}\n\
                {\"delete\":{\"_id\":1}}\n{\"index\":{}}\n{\"n\":1}\n{\"index\":{}}\n{\"n\":0}\n{\"update\":{}}\n{\"doc\":{}}\n{\"index\":{}}\n[1]\n";
    let outcome = answer(&post(&server, "/elasticsearch/strict/_bulk", JSON, body), 200);
    let items = outcome["items"].as_array().unwrap().iter().flat_map(|item| item.as_object().unwrap());
    let statuses: Vec<_> = items.map(|(action, item)| format!("{action} {}", item["status"])).collect();
    assert_eq!(statuses, ["create 201", "delete 400", "index 201", "index 400", "update 400", "index 400"]);
    assert_eq!(outcome["errors"], true);
    assert_eq!(rows(&server, "*"), ["2026-03-01 10:00:00|x|warn|warn"]);
    assert_eq!(server.sql("SELECT share FROM strict"), "7\n");
}

#[test]
fn a_bad_action_costs_only_its_own_document() {
    let server = Server::start();
    let (good, long) = (r#"{"index":{}}"#, format!(r#"{{"index":{{"_index":"{}"}}}}"#, "x".repeat(300)));
    let body =
        [good, r#"{"n":1}"#, r#"{"index":"#, r#"{"n":2}"#, &long, r#"{"n":3}"#, good, r#"{"n":4}"#, "stray", good];
    assert_eq!(
        statuses(&answer(&post(&server, "/_bulk/", JSON, body.join("\n")), 200)),
        [201, 400, 400, 201, 400, 400]
    );
    assert_eq!(rows(&server, "n"), ["1", "4"]);
    let refusal = answer(&post(&server, "/_bulk", JSON, "{\"n\":5}\n"), 400);
    assert_says(&refusal.to_string(), &["not a bulk request"]);
}

#[test]
fn a_large_bulks_reply_is_short_enough_for_its_sender() {
    let server = Server::start();
    let send = |headers: &str, count: usize, last: &str| {
        let documents = "{\"create\":{\"_index\":\"logs-2026.03.01\",\"_id\":\"x\"}}\n{\"n\":1}\n".repeat(count);
        let reply = post(&server, "/_bulk", headers, documents + last);
        (reply.body.len(), answer(&reply, 200))
    };
    let (bytes, outcome) = send("", 19_000, "");
    assert!(bytes < 500_000 && statuses(&outcome) == [201; 19_000], "{bytes}");
    let (bytes, outcome) = send("User-Agent: Fluent-Bit\r\n", 30_000, "{\"create\":{}}\ntorn\n");
    assert!(bytes < 500_000 && outcome["errors"] == false, "{bytes}");
    assert_eq!(row_count(&server), 49_000);

    let full = json!({ "create": { "_index": "logs-2026.03.01", "_id": "x", "status": 201, "result": "created" } });
    assert_eq!(send("", 2, "").1["items"][1], full);
    assert_eq!(
        send("Accept: application/vnd.elasticsearch+json; compatible-with=8\r\n", 2000, "").1["items"][1999],
        full
    );
}

#[test]
fn at_timestamp_is_the_time_whatever_else_a_document_has() {
    let server = Server::start();
    for other in [r#""time":250000000"#, r#""timestamp":"2020-01-01T00:00:00Z""#, r#""time":1500000000"#] {
        let body = format!("{{\"index\":{{}}}}\n{{{other},\"@timestamp\":\"2026-03-01T10:00:00Z\",{other}}}\n");
        answer(&post(&server, "/_bulk", JSON, body), 200);
    }
    let expected = ["250000000|NULL", "NULL|2020-01-01T00:00:00Z", "1500000000|NULL"];
    assert_eq!(rows(&server, "ts, time, timestamp"), expected.map(|rest| format!("2026-03-01 10:00:00|{rest}")));
}

#[test]
fn a_single_document_is_stored_on_each_of_its_paths() {
    let server = Server::start();
    let send = |target: &str, body: &str| request(&server, target, JSON, body.as_bytes());
    for target in [
        "POST /logs/_doc",
        "POST /elasticsearch/logs-2026.03.01/_doc/",
        "POST /logs/events",
        "PUT /logs/_doc/a%2Fb",
        "PUT /elasticsearch/logs/_create/7",
    ] {
        let created = answer(&send(target, "{\r\n  \"timereported\": \"2026-03-01T10:00:00Z\"\r\n}\r\n"), 201);
        assert_eq!((&created["result"], created.get("status")), (&json!("created"), None));
    }
    assert_eq!(answer(&send("POST /logs/_doc", "{\"torn"), 400)["status"], 400);
    for target in ["POST /v1/traces", "POST /api/put", "POST /logs/_search", "POST /logs/_update/7", "GET /logs/_doc/7"]
    {
        assert_eq!(send(target, "{}").status, 404, "{target}");
    }
    assert_eq!(server.sql("SHOW TABLES"), "logs\n");
    assert_eq!(
        rows(&server, "ts, _id"),
        ["NULL", "NULL", "NULL", "a/b", "7"].map(|id| format!("2026-03-01 10:00:00|{id}"))
    );
}

#[test]
fn what_shippers_set_up_succeeds_and_stores_nothing() {
    let server = Server::start();
    let send = |method, path: &str| {
        let headers = "Host: logs.example:9200\r\nAuthorization: ApiKey aWQ6a2V5\r\n";
        request(&server, &format!("{method} /elasticsearch{path}"), headers, b"{}")
    };
    for path in ["/_ingest/pipeline/nginx", "/_ilm/policy/p", "/_component_template/c", "/_data_stream/logs-a-b"] {
        assert_eq!(answer(&send("PUT", path), 200)["acknowledged"], true, "{path}");
        assert_eq!(send("GET", path).header("x-elastic-product"), "Elasticsearch", "{path}");
    }
    answer(&send("PUT", "/%3Clogstash-%7Bnow%2Fd%7D-000001%3E"), 200);
    for path in ["", "/", "/logstash", "/_alias/logstash", "/_cat/health"] {
        assert_eq!(send("HEAD", path).status, 200, "{path}");
    }
    assert_eq!(answer(&send("GET", "/_xpack"), 200)["features"]["ilm"]["enabled"], true);
    let node = &answer(&send("GET", "/_nodes/ingest"), 200)["nodes"]["grainlog"];
    assert_eq!(node["http"]["publish_address"], "logs.example:9200");
    assert_says(&node["ingest"].to_string(), &["geoip", "user_agent"]);
    answer(&request(&server, "GET /_nodes", "", b""), 200);
    assert_eq!([send("DELETE", "/logs").status, request(&server, "HEAD /elsewhere", "", b"").status], [404, 404]);
    assert_eq!(server.sql("SHOW TABLES"), "");
}
