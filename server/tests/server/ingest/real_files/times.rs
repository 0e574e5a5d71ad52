//! Where each program writes its time, and how.

use super::{check, check_times};
use crate::ingest::scratch::{Scratch, assert_says};

#[test]
fn postgresqls_offset_in_whole_hours_west() {
    let text = "
2026-04-07 06:00:01.250 -03 [640] LOG:  checkpoint starting: time
2026-04-07 06:00:02.250 -03 [640] LOG:  checkpoint complete
";
    check_times("postgresql.log", text, &["2026-04-07 09:00:01.250000000", "2026-04-07 09:00:02.250000000"]);
}

#[test]
fn zone_names_with_one_meaning_sast_and_nzst() {
    let text = "
2026-07-07 11:00:01.000 SAST [640] LOG:  standby is ready
2026-07-07 21:00:02.000 NZST [641] LOG:  standby is ready
";
    check_times("db.log", text, &["2026-07-07 09:00:01", "2026-07-07 09:00:02"]);
}

#[test]
fn a_firewalls_date_and_time_come_with_tz_and_an_epoch() {
    let text = r#"
date=2026-04-07 time=11:00:01 devname="edge" eventtime=1775552401000000000 tz="+0200" level="notice" action="accept"
date=2026-04-07 time=11:00:02 devname="edge" eventtime=1775552402000000000 tz="+0200" level="warning" action="deny"
"#;
    check_times("firewall.log", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02"]);
}

#[test]
fn redis_4s_time_is_not_read_as_the_9th_at_15_30() {
    let text = "
7:M 14 Mar 09:15:30.101 * DB saved on disk
7:M 14 Mar 09:16:31.202 # Background saving error
";
    check(
        "redis-server.log",
        text,
        "SELECT substring(toString(ts), 6, 14) FROM logs ORDER BY ts",
        &["03-14 09:15:30", "03-14 09:16:31"],
    );
}

#[test]
fn a_boot_before_the_clock_is_set() {
    let text = "
Aug  3 10:00:00 shed cron[31]: job ran
Jan  1 00:00:05 shed kernel: booting
Aug  3 10:02:00 shed cron[29]: job ran
";
    check(
        "syslog",
        text,
        "SELECT toUnixTimestamp(max(ts)) - toUnixTimestamp(min(ts)) FROM logs WHERE message LIKE '%job%'",
        &["120"],
    );
}

#[test]
fn nginxs_errors_among_its_requests_as_docker_logs_gives_them() {
    let text = r#"
192.0.2.4 - - [07/Apr/2026:09:00:01 +0000] "GET / HTTP/1.1" 200 615 "-" "curl/8"
192.0.2.4 - - [07/Apr/2026:09:00:02 +0000] "GET /a HTTP/1.1" 200 615 "-" "curl/8"
2026/04/07 09:40:00 [error] 29#29: *5 upstream timed out
"#;
    check_times("nginx.log", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02", "2026-04-07 09:40:00"]);
}

#[test]
fn grafanas_t() {
    let text = r#"
logger=settings t=2026-04-07T09:00:01Z level=info msg="Starting"
logger=http t=2026-04-07T09:00:02Z level=error msg="Gave up"
"#;
    check_times("grafana.log", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02"]);
}

#[test]
fn log4j_2s_instant() {
    let text = r#"
{"instant":{"epochSecond":1775552401,"nanoOfSecond":5000000},"level":"INFO","message":"started"}
{"instant":{"epochSecond":1775552402,"nanoOfSecond":0},"level":"ERROR","message":"gave up"}
"#;
    check_times("log4j.json", text, &["2026-04-07 09:00:01.005000000", "2026-04-07 09:00:02"]);
}

#[test]
fn get_winevents_timecreated() {
    let text = "\"Message\",\"Id\",\"LevelDisplayName\",\"TimeCreated\"\r\n\
        \"The service stopped\",\"7036\",\"Information\",\"4/17/2026 9:00:01 AM\"\r\n\
        \"The disk has a bad block\",\"7\",\"Error\",\"4/17/2026 1:00:02 PM\"\r\n";
    check_times("system.csv", text, &["2026-04-17 09:00:01", "2026-04-17 13:00:02"]);
}

#[test]
fn kibanas_export_writes_between_date_and_time() {
    let text = r#"
"@timestamp",message
"Apr 7, 2026 @ 09:00:01.000",started
"Apr 7, 2026 @ 09:00:02.000",stopped
"#;
    check_times("discover.csv", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02"]);
}

#[test]
fn mysqls_slow_log_has_a_row_for_each_query() {
    let text = "
# Time: 2026-04-07T09:00:01.000000Z
# User@Host: app[app] @ localhost []  Id:     8
# Query_time: 0.900000  Lock_time: 0.000000 Rows_sent: 1  Rows_examined: 90000
use shop;
SET timestamp=1775552401;
SELECT count(*)
FROM carts;
# Time: 2026-04-07T09:00:02.000000Z
# User@Host: app[app] @ localhost []  Id:     8
# Query_time: 0.800000  Lock_time: 0.000000 Rows_sent: 0  Rows_examined: 70000
SET timestamp=1775552402;
DELETE FROM carts
WHERE paid = 0;
";
    check_times("slow.log", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02"]);
}

#[test]
fn vpc_flow_logs_have_a_header_and_epochs() {
    let text = "
version account-id interface-id srcaddr dstaddr srcport dstport protocol packets bytes start end action log-status
2 111122223333 eni-0aa 192.0.2.4 192.0.2.9 40112 22 6 20 4249 1775552401 1775552401 ACCEPT OK
2 111122223333 eni-0aa 192.0.2.5 192.0.2.9 40113 3389 6 2 120 1775552402 1775552402 REJECT OK
";
    check_times("flows.log", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02"]);
}

#[test]
fn docker_compose_puts_a_name_before_each_json_line() {
    let text = r#"
web-1  | {"level":"info","ts":1775552401.0,"msg":"started"}
web-1  | {"level":"error","ts":1775552402.0,"msg":"gave up"}
"#;
    check_times("compose.log", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02"]);
}

#[test]
fn a_level_padded_on_the_left_is_no_continuation() {
    let text = "
ERROR 2026-04-07 09:00:01 gave up
  LOG 2026-04-07 09:00:02 retrying
ERROR 2026-04-07 09:00:03 gave up
";
    check_times("padded.log", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02", "2026-04-07 09:00:03"]);
}

#[test]
fn spring_boots_banner() {
    let text = "
 :: Spring Boot ::   (v3.4.0)

2026-04-07T09:00:01.000Z  INFO 1 --- [main] shop.App : Starting
2026-04-07T09:00:02.000Z  INFO 1 --- [main] shop.App : Started
";
    check("shop.log", text, "SELECT max(ts) FROM logs", &["2026-04-07 09:00:02"]);
}

#[test]
fn event_viewers_header_one_name_short_is_no_event() {
    let text = "\u{feff}Level,Date and Time,Source,Event ID,Task Category\r\n\
        Error,4/17/2026 9:00:01 AM,Disk,7,None,\"The disk has a bad block.\r\n\
        Replace it.\"\r\n\
        Information,4/17/2026 1:00:02 PM,Service Control Manager,7036,None,The service stopped.\r\n";
    check_times("events.csv", text, &["2026-04-17 09:00:01", "2026-04-17 13:00:02"]);
}

#[test]
fn a_zone_with_several_meanings_is_named_unless_a_flag_settles_it() {
    let scratch = Scratch::new();
    scratch.append("db.log", "2026-01-07 03:00:01 CST [640] LOG:  ready\n");
    assert_says(&scratch.import(&["db.log", "--table", "first"]), &["CST", "--timezone"]);
    assert!(!scratch.import(&["db.log", "--timezone", "America/Chicago"]).contains("CST"));
    assert_eq!(scratch.rows("ts"), ["2026-01-07 09:00:01"]);
}

#[test]
fn a_key_of_any_name_is_the_time_if_its_values_are_times() {
    let text = r#"
{"seen":"2026-04-07T09:00:01Z","order":1775552999,"msg":"started"}
{"seen":"2026-04-07T09:00:02Z","order":7,"msg":"stopped"}
"#;
    check_times("a.jsonl", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02"]);
}

#[test]
fn a_zone_may_come_before_the_date() {
    let sql = "SELECT substring(toString(ts), 6, 14), level FROM logs";
    check("monit.log", "[CEST Aug  6 10:14:52] error    : access denied\n", sql, &["08-06 08:14:52|ERROR"]);
}

#[test]
fn a_time_in_brackets_may_come_late_in_each_line() {
    let text = "[pid: 81|app: 0|req: 1/1] 192.0.2.4 () {38 vars in 696 bytes} [Tue Apr  7 09:00:01 2026] GET /\n";
    check_times("uwsgi.log", text, &["2026-04-07 09:00:01"]);
}

#[test]
fn iis_may_write_local_dates_and_times() {
    check_times(
        "u_ex.log",
        "#Fields: date-local time-local s-ip\n2026-04-07 09:00:01 192.0.2.1\n",
        &["2026-04-07 09:00:01"],
    );
}

#[test]
fn powershell_wraps_its_epochs() {
    check_times("events.json", r#"{"TimeCreated":"\/Date(1775552401000)\/","Message":"up"}"#, &["2026-04-07 09:00:01"]);
}
