//! Messages and levels under their many names, and the words in them.

use super::check;
use crate::harness::Server;
use crate::ingest::scratch::{Scratch, assert_says};
use crate::line_sender::send;

#[test]
fn a_name_in_the_quotes_of_gnus_tools() {
    let text = "
2026-04-07 09:00:01 cp: cannot stat ‘ledger’: No such file or directory
2026-04-07 09:00:02 copied ledgers
";
    check("cron.log", text, "SELECT toSecond(ts) FROM logs WHERE search('ledger') ORDER BY ts", &["1"]);
}

#[test]
fn an_address_within_chinese_text() {
    let text = "
2026-04-07 09:00:01 ERROR 连接192.0.2.7失败，稍后重试
2026-04-07 09:00:02 ERROR 连接192.0.2.70失败
";
    check("gateway.log", text, "SELECT toSecond(ts) FROM logs WHERE search('192.0.2.7') ORDER BY ts", &["1"]);
}

#[test]
fn colour_codes_in_a_json_message() {
    let text = r#"
{"time":"2026-04-07T09:00:01Z","message":"\u001b[31mrefused\u001b[0m by the proxy"}
{"time":"2026-04-07T09:00:02Z","message":"fine"}
"#;
    check("shipped.jsonl", text, "SELECT toSecond(ts) FROM logs WHERE search('refused') ORDER BY ts", &["1"]);
}

#[test]
fn journalctl_writes_a_coloured_message_as_an_array_of_bytes() {
    let text = r#"
{"__REALTIME_TIMESTAMP": "1775552401000000", "PRIORITY": "6", "MESSAGE": "mounted"}
{"__REALTIME_TIMESTAMP": "1775552402000000", "PRIORITY": "6", "MESSAGE": [27, 91, 49, 109, 113, 117, 111, 116, 97, 27, 91, 48, 109, 32, 101, 120, 99, 101, 101, 100, 101, 100]}
"#;
    check("journal.json", text, "SELECT toSecond(ts) FROM logs WHERE search('quota') ORDER BY ts", &["2"]);
}

#[test]
fn syslogs_err() {
    let text = "
<134>1 2026-04-07T09:00:01Z gw shop 7 - - started
<131>1 2026-04-07T09:00:02Z gw shop 7 - - gave up
";
    check("forwarded.log", text, "SELECT toSecond(ts) FROM logs WHERE search('level:error') ORDER BY ts", &["2"]);
}

#[test]
fn pinos_50() {
    let text = r#"
{"level":30,"time":1775552401000,"msg":"started"}
{"level":50,"time":1775552402000,"msg":"gave up"}
"#;
    check("pino.log", text, "SELECT toSecond(ts) FROM logs WHERE search('level:error') ORDER BY ts", &["2"]);
}

#[test]
fn journalctls_priority() {
    let text = r#"
{"__REALTIME_TIMESTAMP": "1775552401000000", "PRIORITY": "6", "MESSAGE": "started"}
{"__REALTIME_TIMESTAMP": "1775552402000000", "PRIORITY": "3", "MESSAGE": "gave up"}
"#;
    check("journal.json", text, "SELECT toSecond(ts) FROM logs WHERE search('level:error') ORDER BY ts", &["2"]);
}

#[test]
fn a_pods_json_lines_have_their_own_level() {
    let text = r#"
2026-04-07T09:00:01Z stdout F {"level":"info","msg":"started"}
2026-04-07T09:00:02Z stdout F {"level":"error","msg":"gave up"}
"#;
    check("0.log", text, "SELECT toSecond(ts) FROM logs WHERE search('level:error') ORDER BY ts", &["2"]);
}

#[test]
fn a_pods_logfmt_and_klog_lines_have_their_own_level() {
    let text = r#"
2026-04-07T09:00:01Z stderr F level=error msg="gave up"
2026-04-07T09:00:02Z stderr F E0407 09:00:02.000000       1 sync.go:9] gave up
2026-04-07T09:00:03Z stderr F level=info msg=fine
"#;
    check("1.log", text, "SELECT toSecond(ts) FROM logs WHERE search('level:error') ORDER BY ts", &["1", "2"]);
}

#[test]
fn monologs_channel_level() {
    let text = "
[2026-04-07 09:00:01] production.INFO: started
[2026-04-07 09:00:02] production.ERROR: gave up
";
    check("laravel.log", text, "SELECT toSecond(ts) FROM logs WHERE search('level:error') ORDER BY ts", &["2"]);
}

#[test]
fn postgresql_on_rds_joins_the_level_to_its_prefix() {
    let text = "
2026-04-07 09:00:01 UTC:192.0.2.4(5122):app@shop:[77]:LOG:  connection authorized
2026-04-07 09:00:02 UTC:192.0.2.4(5122):app@shop:[77]:ERROR:  deadlock detected
";
    check(
        "postgresql.log.2026-04-07-09",
        text,
        "SELECT toSecond(ts) FROM logs WHERE search('level:error') ORDER BY ts",
        &["2"],
    );
}

#[test]
fn rust_tracings_fields_message_beside_a_line_with_msg() {
    let text = r#"
{"timestamp":"2026-04-07T09:00:01Z","msg":"started"}
{"timestamp":"2026-04-07T09:00:02Z","level":"ERROR","fields":{"message":"card declined"},"target":"shop"}
"#;
    check("merged.jsonl", text, "SELECT toSecond(ts) FROM logs WHERE search('declined') ORDER BY ts", &["2"]);
}

#[test]
fn google_clouds_textpayload_and_jsonpayload_message_beside_a_line_with_message() {
    let text = r#"
{"timestamp":"2026-04-07T09:00:01Z","textPayload":"card declined"}
{"timestamp":"2026-04-07T09:00:02Z","jsonPayload":{"message":"card declined"}}
{"timestamp":"2026-04-07T09:00:03Z","message":"fine"}
"#;
    check("export.jsonl", text, "SELECT toSecond(ts) FROM logs WHERE search('declined') ORDER BY ts", &["1", "2"]);
}

#[test]
fn serilogs_m_is_the_message() {
    let text = "{\"@t\":\"2026-04-07T09:00:01Z\",\"@m\":\"card declined\",\"@l\":\"Error\"}\n";
    check("shop.clef", text, "SELECT message FROM logs", &["card declined"]);
}

#[test]
fn auditds_msg_is_whole_so_a_failed_login_is_found() {
    let text = r#"
type=USER_LOGIN msg=audit(1775552401.000:501): pid=7 uid=0 msg='op=login acct="kim" addr=192.0.2.4 res=failed'
type=USER_LOGIN msg=audit(1775552402.000:502): pid=8 uid=0 msg='op=login acct="kim" addr=192.0.2.4 res=success'
"#;
    check("audit.log", text, "SELECT toSecond(ts) FROM logs WHERE search('failed')", &["1"]);
}

#[test]
fn bytes_that_are_not_utf8_are_reported_and_a_flag_names_the_encoding() {
    let scratch = Scratch::new();
    scratch.append("a.log", b"2026-04-07 09:00:01 ERROR kein Zugriff f\xfcr den Dienst\n");
    assert_says(&scratch.import(&["a.log", "--table", "first"]), &["1 row had bytes", "--encoding"]);
    assert!(!scratch.import(&["a.log", "--encoding", "windows-1252"]).contains("--encoding"));
    assert_eq!(scratch.query("SELECT count() FROM logs WHERE search('für')"), ["1"]);
    assert_says(&scratch.refuse(&["a.log", "--encoding", "klingon"]), &["no name of an encoding"]);
}

#[test]
fn levels_compare_by_severity() {
    let server = Server::start();
    let lines = "logs,level=debug n=1i 1\nlogs,level=Warning n=2i 2\nlogs,level=ERROR n=3i 3\nlogs,level=crit n=4i 4\n";
    send(server.line, lines).unwrap();
    assert_eq!(server.sql("SELECT n FROM logs WHERE search('level:>=warn') ORDER BY ts"), "2\n3\n4\n");
}
