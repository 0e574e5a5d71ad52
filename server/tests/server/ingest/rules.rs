//! Rules at ingest.

use std::fs;

use serde_json::json;

use super::requests::{JSON, LOKI, post};
use super::scratch::{Scratch, assert_says, rows, success, tidy};
use crate::harness::Server;
use crate::line_sender::send;

const SECRET: &str = "hunter2";

fn ingest(server: &Server, lines: &str) {
    let reply = post(server, "/ingest", "", lines);
    assert_eq!(reply.status, 200, "{}", reply.text());
}

/// With an empty table `logs` that ingest has made.
fn server_with(flags: &[&str], rules: &[&str]) -> Server {
    let server = Server::start_with(flags);
    ingest(&server, "{\"n\":0}\n");
    server.sql("TRUNCATE logs");
    add(&server, rules);
    server
}

fn add(server: &Server, rules: &[&str]) {
    rules.iter().for_each(|rule| drop(server.sql(&format!("ALTER TABLE logs ADD RULE {rule}"))));
}

fn counts(server: &Server) -> Vec<String> {
    tidy(&server.sql("SELECT name, rows_changed, rows_failed FROM system.rules"))
}

#[track_caller]
fn refusal(server: &Server, sql: &str) -> String {
    server.client().query(sql).map(drop).unwrap_err().message
}

/// The log of writes is not compressed.
fn is_on_disk(folder: &std::path::Path, text: &str) -> bool {
    fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path()).any(|path| match path.is_dir() {
        true => is_on_disk(&path, text),
        false => fs::read(path).is_ok_and(|bytes| bytes.windows(text.len()).any(|window| window == text.as_bytes())),
    })
}

#[test]
fn rules_run_in_order_on_every_route_and_outlast_a_restart() {
    let flags = ["--syslog", "127.0.0.1:0"];
    let rules = [
        r"took PARSE message WITH 'took (?P<ms>[0-9.]+)'",
        "quick DROP WHERE ms < 1",
        "name RENAME ms TO `http.took`",
        "hide SET message = replaceRegexpAll(message, 'key:\\\\w+', 'key:***')",
    ];
    let mut server = server_with(&flags, &rules);
    server.restart_with(&flags);
    let lines = |n: u8| [format!("took {n} key:{SECRET}"), "took 0".to_owned()];
    ingest(&server, &(lines(1).join("\n") + "\n"));
    send(server.line, &lines(2).map(|line| format!("logs message=\"{line}\"\n")).concat()).unwrap();
    send(server.address("syslog"), &lines(3).map(|line| format!("<14>1 - gw a - - - {line}\n")).concat()).unwrap();
    let values = lines(4).map(|line| json!(["1775552401000000000", line]));
    post(&server, LOKI, JSON, json!({"streams": [{"stream": {}, "values": values}]}).to_string());
    server.sql(&format!("INSERT INTO logs (message) VALUES ('{}')", lines(5).join("'), ('")));
    let scratch = Scratch::new();
    scratch.append("a.log", lines(6).join("\n"));
    let summary = success(scratch.remote_command(&server, &["a.log"]).output().unwrap());
    assert_says(&summary, &["Imported 1 row", "rules dropped 1 row"]);
    ingest(&server, "took 7.5\n");

    let expected = (1..=6).map(|n| format!("{n}|NULL|took {n} key:***")).chain(["7.5|NULL|took 7.5".to_owned()]);
    assert_eq!(rows(&server, "`http.took`, ms, message"), Vec::from_iter(expected));
    assert_eq!(counts(&server), ["took|13|0", "quick|6|0", "name|7|0", "hide|6|0"]);
    assert!(is_on_disk(server.data(), "key:***") && !is_on_disk(server.data(), SECRET));
}

#[test]
fn a_key_that_a_row_lacks_is_null_and_a_failure_keeps_the_row() {
    let rules = [
        "odd DROP WHERE intDiv(6, n) = 2",
        "card SET card = toString(toInt64(card) % 100) WHERE card IS NOT NULL",
        "team SET team = 'none' WHERE team IS NULL",
        "noise DROP WHERE search('level:debug')",
    ];
    let server = Server::start();
    ingest(&server, "{\"n\":1,\"card\":\"x\",\"team\":\"a\"}\n");
    add(&server, &rules);
    let lines =
        [json!({"n": 0, "card": "4111"}), json!({"n": 3}), json!({"n": 2, "card": SECRET}), json!({"level": "DBG"})];
    ingest(&server, &lines.map(|line| format!("{line}\n")).concat());
    assert_eq!(rows(&server, "n, card, team"), ["1|x|a", "0|11|none", "2|NULL|none"]);
    assert_eq!(counts(&server), ["odd|1|1", "card|1|1", "team|3|0", "noise|1|0"]);
    assert!(!server.sql("SELECT * FROM system.rules").contains(SECRET));
}

#[test]
fn a_hidden_value_is_in_no_copy_of_it() {
    let lines = [
        json!({"password": SECRET, "n": 1}).to_string(),
        json!({"password": {"old": SECRET}, "token": SECRET}).to_string(),
        format!(r#"{{"password":"{SECRET}","password":"again","token":"{SECRET}","token":7}}"#),
        json!({"password": 1, "log": json!({"password": SECRET, "token": SECRET}).to_string()}).to_string(),
        json!({"log": format!("n=5 token={SECRET} password=\"{SECRET}\"")}).to_string(),
        json!({"textPayload": format!("pin:{SECRET}")}).to_string(),
        json!({"log": json!({"msg": format!("pin:{SECRET}"), "n": 7}).to_string()}).to_string(),
    ];
    let rules = [
        "a REMOVE password",
        "b SET token = '***' WHERE token IS NOT NULL",
        "c SET message = replaceRegexpAll(message, 'pin:\\\\w+', 'pin')",
    ];
    let text = lines.join("\n") + "\n";
    let server = server_with(&[], &rules);
    ingest(&server, &format!("{text}{{\"password\":\"{SECRET}\n"));
    let at_ingest = rows(&server, "_row");
    assert!(!is_on_disk(server.data(), SECRET) && !at_ingest.concat().contains(SECRET), "{at_ingest:#?}");
    assert_eq!(rows(&server, "n")[4..], ["5", "NULL", "7"]);

    // The same comes of rows that were stored before the rules.
    let server = Server::start();
    ingest(&server, &text);
    add(&server, &rules);
    ["a", "b", "c"].iter().for_each(|name| drop(server.sql(&format!("ALTER TABLE logs MATERIALIZE RULE {name}"))));
    let stored = rows(&server, "_row");
    assert!(!is_on_disk(server.data(), SECRET) && !stored.concat().contains(SECRET), "{stored:#?}");
    assert_eq!(server.sql(&format!("SELECT count(), countIf(search('*:{SECRET}')) FROM logs")), "7\t0\n");
}

#[test]
fn materializing_changes_each_earlier_row_once() {
    let server = Server::start();
    ingest(
        &server,
        "{\"n\":1,\"msg\":\"took 4 by a\"}\n{\"n\":2,\"msg\":\"none\"}\n{\"n\":3,\"msg\":\"took 0.5 by b\"}\n",
    );
    server.sql("ALTER TABLE logs ADD COLUMN tenth Nullable(Int64) MATERIALIZED n * 10");
    add(
        &server,
        &[
            r"p PARSE message WITH 'took (?<ms>\\S+) by (?<who>\\w)'",
            "s SET n = n + 100",
            "d DROP WHERE who = 'b'",
            "r RENAME who TO `user.name`",
        ],
    );
    ingest(&server, "{\"n\":4,\"msg\":\"took 9 by c\"}\n");
    for name in ["p", "s", "d", "r", "s"] {
        server.sql(&format!("ALTER TABLE logs MATERIALIZE RULE {name}"));
    }
    assert_eq!(
        rows(&server, "n, tenth, ms, `user.name`, who"),
        ["101|1010|4|a|NULL", "102|1020|NULL|NULL|NULL", "104|1040|9|c|NULL"]
    );
    assert_eq!(counts(&server), ["p|3|0", "s|4|0", "d|1|0", "r|2|0"]);

    server.sql("ALTER TABLE logs DROP RULE s");
    ingest(&server, "{\"n\":5}\n");
    assert_eq!(server.sql("SELECT min(n) FROM logs"), "5\n");
}

#[test]
fn a_declared_table_computes_its_columns_after_the_rules() {
    let server = Server::start();
    server.sql(
        "CREATE TABLE logs (ts DateTime, n UInt8, who String DEFAULT 'nobody', size UInt64 MATERIALIZED length(who), \
         share UInt8 MATERIALIZED intDiv(8, n), tags Map(String, String)) ENGINE = MergeTree ORDER BY ts",
    );
    server.sql("INSERT INTO logs (n, who, tags) VALUES (1, 'kim', {'who': 'kim', 'a': 'b'})");
    add(&server, &["r REMOVE who", "d DROP WHERE n = 9", "big SET n = 300 WHERE n = 2"]);
    server.sql("ALTER TABLE logs MATERIALIZE RULE r");
    server.sql("INSERT INTO logs (n, who, tags) VALUES (9, 'a', {}), (4, 'ada', {'who': 'ada'})");
    let reply = post(&server, "/ingest", "", "{\"n\":9}\n{\"n\":2}\n{\"n\":8,\"who\":\"x\"}\n");
    assert_says(reply.text(), &["\"line\":2"]);
    assert_eq!(rows(&server, "n, who, size, tags"), ["1|nobody|6|{'a':'b'}", "4|nobody|6|{}", "8|nobody|6|{}"]);
}

#[test]
fn a_wrong_rule_is_refused_with_its_cause() {
    let server = server_with(&[], &["r REMOVE a"]);
    server.sql("ALTER TABLE logs ADD COLUMN twice Nullable(Int64) MATERIALIZED n * 2");
    for (change, cause) in [
        ("ADD RULE r REMOVE b", "already has a rule"),
        ("ADD RULE x REMOVE ts", "needs its time"),
        ("ADD RULE x SET twice = 1", "is computed"),
        ("ADD RULE x DROP WHERE twice = 1", "computed after"),
        ("ADD RULE x DROP WHERE message", "must be a number or a Bool"),
        ("ADD RULE x SET a = nosuch(a)", "nosuch"),
        ("ADD RULE x PARSE message WITH '(a)'", "named groups"),
        ("ADD RULE x PARSE message WITH '(?P<a>'", "unclosed group"),
        ("ADD RULE x DROP", "DROP WHERE, REMOVE"),
        ("DROP RULE x", "Unknown rule"),
        ("MATERIALIZE RULE x", "Unknown rule"),
    ] {
        assert_says(&refusal(&server, &format!("ALTER TABLE logs {change}")), &[cause]);
    }
    server.sql("ALTER TABLE logs ADD RULE IF NOT EXISTS r REMOVE b");
    server.sql("ALTER TABLE logs DROP RULE IF EXISTS x");
    assert_eq!(server.sql("SELECT table, name, definition FROM system.rules"), "logs\tr\tREMOVE a\n");
}

#[test]
fn no_row_gets_past_a_rule_that_is_added_while_senders_write() {
    let server = server_with(&[], &[]);
    std::thread::scope(|scope| {
        let sender = scope.spawn(|| (0..60).for_each(|_| ingest(&server, &"{\"n\":1}\n".repeat(500))));
        crate::harness::wait_until("rows arrive", || super::scratch::row_count(&server) > 0);
        add(&server, &["r SET n = n + 1"]);
        server.sql("ALTER TABLE logs MATERIALIZE RULE r");
        sender.join().unwrap();
    });
    assert_eq!(server.sql("SELECT n, count() FROM logs GROUP BY n"), "2\t30000\n");
}

#[test]
fn a_rule_gives_the_same_rows_at_ingest_and_afterwards() {
    const RULES: [&str; 14] = [
        "DROP WHERE n % 5 = 0",
        "DROP WHERE intDiv(12, n) = 3",
        "REMOVE a, n WHERE b IS NULL",
        "REMOVE message",
        "RENAME a TO b",
        "RENAME n TO a",
        "RENAME b TO c",
        "SET n = n / 4",
        "SET n = toInt64(a) WHERE a != 'y'",
        "SET a = NULL WHERE n > 4",
        "SET c = splitByChar(' ', ifNull(a, ''))",
        "SET b = concat(toString(n), a)",
        "SET message = replaceAll(message, 'x', 'z')",
        "PARSE message WITH '(?P<a>[xyz]) ?(?P<n>[0-9.]+)?'",
    ];
    let server = Server::start();
    for seed in 0..12 {
        let mut random = fastrand::Rng::with_seed(seed);
        let lines = String::from_iter((0..40).map(|_| {
            let text = ["x", "y", "7", "x 2.5", "c=x d=1"];
            let mut values = [
                json!(random.u8(..9)),
                json!(random.choice(text)),
                json!(random.choice(text)),
                json!(random.choice(text)),
            ]
            .into_iter();
            let row = ["n", "a", "b", "message"].map(|key| (key.to_owned(), values.next().unwrap()));
            format!("{}\n", serde_json::Value::from_iter(row.into_iter().filter(|_| random.u8(..4) > 0)))
        }));
        let rules = [1, 2, 3].map(|number| format!("r{number} {}", random.choice(RULES).unwrap()));
        let outcomes = [false, true].map(|is_afterwards| {
            ingest(&server, "{\"n\":0,\"a\":\"a\",\"b\":\"b\",\"c\":\"c\",\"d\":0,\"message\":\"m\"}\n");
            server.sql("TRUNCATE logs");
            if is_afterwards {
                ingest(&server, &lines);
            }
            add(&server, &rules.each_ref().map(String::as_str));
            match is_afterwards {
                true => {
                    (1..=3).for_each(|number| drop(server.sql(&format!("ALTER TABLE logs MATERIALIZE RULE r{number}"))))
                }
                false => ingest(&server, &lines),
            }
            let outcome = rows(&server, "* EXCEPT ts");
            server.sql("DROP TABLE logs");
            outcome
        });
        assert_eq!(outcomes[0], outcomes[1], "{rules:?}");
    }
}
