//! A line within a line, whichever way it comes.

use serde_json::json;

use super::check;
use crate::harness::Server;
use crate::ingest::requests::{JSON, LOKI, post};
use crate::ingest::scratch::{Scratch, rows, success};
use crate::line_sender::send;

const POD_LOG: &str = "pods/shop_cart-7d9f8-x2k4p_0b9c2f4e-1111-4222-8333-444455556666/server/0.log";

#[test]
fn a_pods_folder_gives_its_names_and_its_json_lines_their_fields() {
    let text = r#"
2026-04-07T09:00:01.5Z stdout F {"level":"info","msg":"served","http":{"status":200,"took":4}}
2026-04-07T09:00:02.5Z stdout F {"level":"error","msg":"gave up","http":{"status":502,"took":950.5}}
"#;
    let sql = "SELECT `k8s.namespace.name`, `k8s.pod.name`, `k8s.container.name`, `http.took` FROM logs WHERE `http.status` >= 500";
    check(POD_LOG, text, sql, &["shop|cart-7d9f8-x2k4p|server|950.5"]);
}

#[test]
fn a_json_line_that_comes_through_loki_has_its_fields_and_its_level() {
    let server = Server::start();
    let values = json!([
        ["1775552401000000000", r#"{"level":"error","msg":"gave up","order":41}"#],
        ["1775552402000000000", "GET /INFO 500"]
    ]);
    assert_eq!(
        post(&server, LOKI, JSON, json!({"streams": [{"stream": {"app": "a"}, "values": values}]}).to_string()).status,
        204
    );
    assert_eq!(server.sql("SELECT `order` FROM logs WHERE search('level:error')"), "41\n");
    assert_eq!(server.sql("SELECT count() FROM logs WHERE search('level:info')"), "0\n");
}

/// Each line as a file, a shipper or a socket would bring it, with the key `app`.
fn deliver(server: &Server, route: &str, lines: &[&str]) {
    let each = |wrap: &dyn Fn(usize, &str) -> String| {
        String::from_iter(lines.iter().zip(1..).map(|(line, n)| wrap(n, line) + "\n"))
    };
    let (time, nanos) = (|n| format!("2026-04-07T09:00:00.{n:03}Z"), |n| format!("1775552400{n:03}000000"));
    let file = |text: String| {
        let scratch = Scratch::new();
        scratch.append("0.log", text);
        success(scratch.remote_command(server, &["0.log"]).output().unwrap());
    };
    let request = |path, body: String| assert!(post(server, path, JSON, body).status < 300);
    let numbered = || lines.iter().zip(1..);
    match route {
        "cri" => file(each(&|n, line| format!("{} stdout F {line}", time(n)))),
        "docker" => {
            file(each(&|n, line| json!({"log": format!("{line}\n"), "stream": "stdout", "time": time(n)}).to_string()))
        }
        "compose" => file(each(&|n, line| format!("web-1  | {} {line}", time(n).replace('Z', "000000Z")))),
        "syslog file" => file(each(&|n, line| format!("{} gw shop[7]: {line}", time(n)))),
        "fluent bit" => {
            request("/ingest", each(&|n, line| json!({"date": time(n), "log": line, "stream": "stdout"}).to_string()))
        }
        "elasticsearch" => {
            request(
                "/elasticsearch/logs/_bulk",
                each(&|n, line| format!("{{\"index\":{{}}}}\n{}", json!({"@timestamp": time(n), "log": line}))),
            );
        }
        "loki" => {
            let values = Vec::from_iter(numbered().map(|(line, n)| json!([nanos(n), line])));
            request(LOKI, json!({"streams": [{"stream": {"job": "a"}, "values": values}]}).to_string());
        }
        "otlp" => {
            let records = Vec::from_iter(
                numbered().map(|(line, n)| json!({"timeUnixNano": nanos(n), "body": {"stringValue": line}})),
            );
            request("/v1/logs", json!({"resourceLogs": [{"scopeLogs": [{"logRecords": records}]}]}).to_string());
        }
        _ => {
            send(server.address("syslog"), &each(&|n, line| format!("<14>1 {} gw shop 7 - - {line}", time(n)))).unwrap()
        }
    }
}

const ROUTES: [&str; 9] =
    ["cri", "docker", "compose", "syslog file", "fluent bit", "elasticsearch", "loki", "otlp", "syslog"];

#[test]
fn every_route_reads_every_inner_format() {
    let server = Server::start_with(&["--syslog", "127.0.0.1:0"]);
    let lines = [
        r#"{"severity":"ERROR","status":501,"ts":1}"#,
        r#"level=warn msg="no room" status=502"#,
        r#"E0407 09:00:02.000000       1 sync.go:9] "Gave up" status=503"#,
        r#"192.0.2.4 - - [07/Apr/2026:09:00:01 +0000] "GET / HTTP/1.1" 504 5 "-" "curl/8""#,
    ];
    for route in ROUTES {
        deliver(&server, route, &lines);
        let found = rows(&server, "status, if(search('level:>=warn'), 1, 0), toYear(ts), length(message)");
        let expected = lines
            .iter()
            .zip(501..)
            .map(|(line, status)| format!("{status}|{}|2026|{}", u8::from(status < 504), line.len()));
        assert_eq!(found, Vec::from_iter(expected), "{route}");
        server.sql("DROP TABLE logs");
    }
}

#[test]
fn a_stack_trace_is_one_row_wherever_its_lines_come_together() {
    let server = Server::start_with(&["--syslog", "127.0.0.1:0"]);
    let lines = [
        "ERROR order failed",
        "java.lang.IllegalStateException: closed",
        "\tat shop.Cart.total(Cart.java:3)",
        "Caused by: db.Error: FATAL: too many clients",
        "\t... 4 more",
        "INFO retried",
        "Traceback (most recent call last):",
        "  File \"shop.py\", line 1, in <module>",
        "KeyError: 'cart'",
        "served",
    ];
    for route in ROUTES.into_iter().filter(|route| *route != "elasticsearch") {
        deliver(&server, route, &lines);
        let sql = "SELECT countIf(message LIKE '%order failed%4 more'), countIf(message LIKE '%Traceback%KeyError%'), \
                   countIf(message = 'served') FROM logs";
        assert_eq!(server.sql(sql), "1\t1\t1\n", "{route}");
        server.sql("DROP TABLE logs");
    }
}

#[test]
fn line_protocol_inserts_and_a_declared_message_are_taken_as_they_are() {
    let server = Server::start();
    server.sql("CREATE TABLE logs (ts DateTime, message String) ENGINE = MergeTree ORDER BY ts");
    deliver(&server, "loki", &["a=1 b=2"]);
    send(server.line, "lines message=\"a=1 b=2\"\n").unwrap();
    server.sql("INSERT INTO lines (message) VALUES ('a=1 b=2')");
    assert_eq!(server.sql("SELECT count() FROM system.columns WHERE database = 'default' AND name = 'a'"), "0\n");
}

#[test]
fn the_collectors_and_fluent_bits_records_are_found_by_pod_and_level() {
    let (server, line) = (Server::start(), r#"{"level":"error","msg":"gave up"}"#);
    let path = json!({"key": "log.file.path", "value": {"stringValue": format!("/var/log/{POD_LOG}")}});
    let record = json!({"timeUnixNano": "1775552401000000000", "body": {"stringValue": line}, "attributes": [path]});
    post(&server, "/v1/logs", JSON, json!({"resourceLogs": [{"scopeLogs": [{"logRecords": [record]}]}]}).to_string());
    let path = format!("/var/log/containers/cart-7d9f8-x2k4p_shop_server-{}.log", "ab".repeat(32));
    let record = json!({"ts": 1775552402.5, "time": "2026-04-07T09:00:02.5Z", "stream": "stdout", "_p": "F", "log": line, "filename": path});
    post(&server, "/ingest", "", format!("{record}\n"));
    let sql = "SELECT `k8s.namespace.name`, `k8s.container.name`, msg FROM logs WHERE search('k8s.pod.name:cart-* level:>=error')";
    assert_eq!(server.sql(sql), "shop\tserver\tgave up\n".repeat(2));
}
