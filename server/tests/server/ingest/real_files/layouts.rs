//! Headers, wrappers, stack traces and logs of two formats.

use super::{check, check_times};

#[test]
fn zeeks_columns_are_not_shifted_by_fields() {
    let text = "#separator \\x09\n\
        #set_separator\t,\n\
        #empty_field\t(empty)\n\
        #unset_field\t-\n\
        #path\tconn\n\
        #open\t2026-04-07-09-00-00\n\
        #fields\tts\tuid\tproto\tresp_bytes\n\
        #types\ttime\tstring\tenum\tcount\n\
        1775552401.250000\tCaa1\ttcp\t700\n\
        1775552402.500000\tCbb2\tudp\t80\n\
        #close\t2026-04-07-10-00-00\n";
    check(
        "conn.log",
        text,
        "SELECT ts, proto, resp_bytes FROM logs ORDER BY ts",
        &["2026-04-07 09:00:01.250000000|tcp|700", "2026-04-07 09:00:02.500000000|udp|80"],
    );
}

#[test]
fn iis_has_a_row_for_each_request_though_its_header_repeats() {
    let text = "
#Software: Microsoft Internet Information Services 10.0
#Version: 1.0
#Date: 2026-04-07 09:00:00
#Fields: date time s-ip cs-method cs-uri-stem c-ip sc-status time-taken
2026-04-07 09:00:01 192.0.2.1 GET /cart 198.51.100.7 200 15
#Software: Microsoft Internet Information Services 10.0
#Version: 1.0
#Date: 2026-04-07 09:30:00
#Fields: date time s-ip cs-method cs-uri-stem c-ip sc-status time-taken
2026-04-07 09:30:02 192.0.2.1 POST /pay 198.51.100.7 500 900
";
    check_times("u_ex260407.log", text, &["2026-04-07 09:00:01", "2026-04-07 09:30:02"]);
}

#[test]
fn w3c_requests_with_quoted_dates_do_not_merge_into_the_header() {
    let text = r#"
#Version: 1.1
#Date: 07/Apr/2026 09:30:00
#Fields: date time c-ip cs-uri-stem sc-status
"2026-04-07" "09:00:01" "198.51.100.7" "/cart" "200"
"2026-04-07" "09:00:02" "198.51.100.8" "/pay" "403"
"#;
    check_times("waf.log", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02"]);
}

#[test]
fn a_log_with_commas_and_no_spaces_keeps_its_first_line() {
    let text = "
ERROR,mailer,refused
INFO,mailer,retried
INFO,mailer,sent
";
    check("worker.log", text, "SELECT count(), countIf(search('*:refused')) FROM logs", &["3|1"]);
}

#[test]
fn a_first_dash_does_not_make_status_text() {
    let text = r#"
{"time":"2026-04-07T09:00:01Z","status":"-"}
{"time":"2026-04-07T09:00:02Z","status":200}
{"time":"2026-04-07T09:00:03Z","status":502}
{"time":"2026-04-07T09:00:04Z","status":404}
"#;
    check("proxy.jsonl", text, "SELECT count() FROM logs WHERE status >= 500", &["1"]);
}

#[test]
fn a_user_name_with_a_space() {
    let text = r#"
192.0.2.4 - - [07/Apr/2026:09:00:01 +0000] "GET / HTTP/1.1" 200 5 "-" "curl/8"
192.0.2.4 - Kim Doe [07/Apr/2026:09:00:02 +0000] "GET /a HTTP/1.1" 200 5 "-" "curl/8"
"#;
    check(
        "access.log",
        text,
        "SELECT remote_addr, remote_user FROM logs ORDER BY ts",
        &["192.0.2.4|NULL", "192.0.2.4|Kim Doe"],
    );
}

#[test]
fn a_list_of_forwarded_addresses_in_place_of_the_client() {
    let text = r#"
198.51.100.7, 192.0.2.9 - - [07/Apr/2026:09:00:01 +0000] "GET / HTTP/1.1" 502 5 "-" "curl/8"
198.51.100.8 - - [07/Apr/2026:09:00:02 +0000] "GET / HTTP/1.1" 200 5 "-" "curl/8"
"#;
    check("access_log", text, "SELECT status FROM logs WHERE remote_addr LIKE '198.51.100.7%'", &["502"]);
}

#[test]
fn a_crash_at_the_end_of_a_json_log_is_kept() {
    let text = r#"
{"time":"2026-04-07T09:00:01Z","level":"info","msg":"started"}
{"time":"2026-04-07T09:00:02Z","level":"info","msg":"served"}
panic: assignment to entry in nil map
"#;
    check("service.log", text, "SELECT count() FROM logs WHERE search('panic')", &["1"]);
}

#[test]
fn cloudtrails_records() {
    let text = "{\"Records\":[{\"eventTime\":\"2026-04-07T09:00:01Z\",\"eventName\":\"StopInstances\"},{\"eventTime\":\"2026-04-07T09:00:02Z\",\"eventName\":\"DeleteBucket\"}]}\n";
    check_times("111122223333_CloudTrail.json", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02"]);
}

#[test]
fn the_opentelemetry_collectors_file_exporter() {
    let text = "{\"resourceLogs\":[{\"resource\":{},\"scopeLogs\":[{\"logRecords\":[{\"timeUnixNano\":\"1775552401000000000\",\"body\":{\"stringValue\":\"started\"}},{\"timeUnixNano\":\"1775552402000000000\",\"body\":{\"stringValue\":\"stopped\"}}]}]}]}\n";
    check_times("otel.jsonl", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02"]);
}

#[test]
fn logbacks_default_pattern_has_only_a_clock() {
    let text = "09:00:01.000 [main] INFO  shop.App - started\n\
        09:00:02.000 [main] ERROR shop.App - gave up\n\
        java.lang.IllegalStateException: closed\n\
        \tat shop.App.main(App.java:3)\n";
    check("app.log", text, "SELECT count(), countIf(message LIKE '%gave up%App.java:3%') FROM logs", &["2|1"]);
}

#[test]
fn nets_console_logger_puts_its_text_on_the_next_line() {
    let text = "
info: Shop.Host[14]
      Listening
fail: Shop.Cart[0]
      Gave up
      System.TimeoutException: late
         at Shop.Cart.Total()
";
    check("console.log", text, "SELECT count(), countIf(message LIKE '%Gave up%Total()%') FROM logs", &["2|1"]);
}

#[test]
fn a_plain_log_with_cr_line_ends() {
    let text = "2026-04-07 09:00:01 INFO started\r2026-04-07 09:00:02 INFO stopped\r";
    check_times("serial.log", text, &["2026-04-07 09:00:01", "2026-04-07 09:00:02"]);
}

#[test]
fn a_stack_trace_in_a_pods_log_is_one_row_with_its_first_lines_level() {
    let text = "
2026-04-07T09:00:01.1Z stdout F 2026-04-07 09:00:01.100 ERROR [main] order failed
2026-04-07T09:00:01.2Z stdout F java.lang.IllegalStateException: closed
2026-04-07T09:00:01.2Z stdout F     at shop.Cart.total(Cart.java:3)
2026-04-07T09:00:01.2Z stdout F Caused by: db.Error: FATAL: too many clients
2026-04-07T09:00:02.0Z stdout F 2026-04-07 09:00:02.000 INFO [main] retried
";
    check(
        "0.log",
        text,
        "SELECT level, message LIKE '%order failed%too many clients%' FROM logs ORDER BY ts",
        &["ERROR|1", "INFO|0"],
    );
}

#[test]
fn a_printed_value_in_a_json_log_is_a_row() {
    let text = "{\"time\":\"2026-04-07T09:00:01Z\",\"msg\":\"up\"}\n{'cart': 7}\n{7 true}\n";
    check("service.log", text, "SELECT message FROM logs ORDER BY _seq", &["up", "{\\'cart\\': 7}", "{7 true}"]);
}

#[test]
fn a_first_row_that_is_numbered_like_the_others_is_no_header() {
    check("hosts.csv", "web01;sshd;started\nweb02;cron;stopped\n", "SELECT count() FROM logs", &["2"]);
}
