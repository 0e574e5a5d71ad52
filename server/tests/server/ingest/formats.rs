//! Each format, told from its content.

use super::scratch::{Scratch, assert_says, gzip};

const TEN: &str = "2026-03-01 10:00:00";

#[track_caller]
fn check(content: &str, columns: &str, expected: &[&str]) {
    assert_eq!(Scratch::of(content, &[]).rows(columns), expected);
}

#[test]
fn the_time_and_the_text_have_other_names() {
    let scratch = Scratch::new();
    let mut files = Vec::new();
    for (time, text) in
        ["ts", "time", "timestamp", "@timestamp", "_time"].iter().zip(["message", "msg", "_msg", "log"].iter().cycle())
    {
        for content in [
            format!("{{\"{time}\":\"2026-03-01T10:00:00Z\",\"{text}\":\"up\"}}\n"),
            format!("{time}=2026-03-01T10:00:00Z {text}=up\n"),
            format!("{time},{text}\n2026-03-01T10:00:00Z,up\n"),
        ] {
            files.push(format!("files/{}", files.len()));
            scratch.append(&files[files.len() - 1], content);
        }
    }
    scratch.import(&["files"]);
    assert_eq!(scratch.rows("* EXCEPT _file"), vec![format!("{TEN}|up"); files.len()]);
}

#[test]
fn a_key_with_a_role_never_overwrites_another() {
    check(r#"{"log":"a","message":"b","Message":"c","msg":"d"}"#, "* EXCEPT (ts, _file)", &["a|b|c|d"]);
}

#[test]
fn nested_and_dotted_keys_are_one_column() {
    let content =
        "{\"http\":{\"code\":200}}\n{\"http.code\":404,\"http_code\":1}\n{\"http.code\":1,\"http\":{\"code\":2}}\n";
    check(content, "`http.code`, http_code", &["200|NULL", "404|1", "2|NULL"]);
}

#[test]
fn a_key_may_change_shape_and_null_decides_no_type() {
    let content = "{\"err\":\"eof\",\"n\":null}\n{\"err\":{\"code\":5},\"n\":1}\n{\"err\":null}\n";
    check(content, "err, `err.code`, n + 1", &["eof|NULL|NULL", "NULL|5|2", "NULL|NULL|NULL"]);
}

#[test]
fn an_array_is_kept_as_its_text() {
    check(r#"{"tags":["a",1],"hops":[{"ms":2}]}"#, "* EXCEPT (ts, _file)", &[r#"["a",1]|[{"ms":2}]"#]);
}

#[test]
fn long_ids_keep_every_digit() {
    let content = "{\"id\":9007199254740995,\"big\":18446744073709551000,\"huge\":18446744073709551616}\n{\"id\":18446744073709551000}\n";
    let expected = ["9007199254740995|18446744073709551000|18446744073709551616", "18446744073709551000|NULL|NULL"];
    let scratch = Scratch::of(content, &[]);
    assert_eq!(scratch.rows("id, big, huge"), expected);
    assert_eq!(
        scratch.rows("toTypeName(id), toTypeName(big), toTypeName(huge)")[0],
        "Nullable(UInt64)|Nullable(UInt64)|Nullable(String)"
    );
}

#[test]
fn a_number_that_starts_out_whole_may_be_a_float() {
    let content = "{\"took\":0}\n".repeat(998) + "{\"took\":1e-3}\n{\"took\":\"-\"}\n";
    let rows = Scratch::of(content, &[]).rows("took, took_str, toTypeName(took)");
    assert_eq!(rows[997..], ["0|NULL|Nullable(Float64)", "0.001|NULL|Nullable(Float64)", "NULL|-|Nullable(Float64)"]);
}

#[test]
fn half_an_emoji_is_a_replacement_character() {
    check("{\"msg\":\"sent \\ud83d\"}\n{\"msg\":\"\\ud83d\\ude00\"}\n", "message", &["sent \u{fffd}", "\u{1f600}"]);
}

#[test]
fn a_torn_line_costs_no_other() {
    let scratch = Scratch::new();
    scratch.append("a.jsonl", "{\"msg\":\"a\"}\n{\"msg\":\"b\n{\"msg\":\"c\"}\n");
    assert_says(
        &scratch.import(&["a.jsonl"]),
        &["Imported 2 rows", "Rejected 1 line", "cut short", "a.jsonl:2: {\"msg\":\"b"],
    );
    assert_eq!(scratch.rows("message, _file"), ["a|a.jsonl", "c|a.jsonl"]);
}

#[test]
fn a_line_over_the_limit_costs_no_other() {
    let scratch = Scratch::new();
    scratch.append("a", format!("{{\"msg\":\"a\"}}\n{{\"msg\":\"{}\"}}\n{{\"msg\":\"c\"}}\n", "x".repeat(7 << 20)));
    assert_says(&scratch.import(&["a"]), &["Rejected 1 line", "longer than 1 MiB", "a:2:"]);
    assert_eq!(scratch.rows("message"), ["a", "c"]);
}

#[test]
fn json_may_be_an_array_or_span_lines() {
    for content in [
        "[{\"msg\":\"a}\"},{\"msg\":\"b\"}]",
        "[\r\n {\r\n  \"msg\": \"a}\"\r\n },\r\n {\"msg\": \"b\"}\r\n]\r\n",
        "{\n \"msg\": \"a}\"\n}\n{\n \"msg\": \"b\"\n}\n",
    ] {
        check(content, "message", &["a}", "b"]);
    }
}

#[test]
fn a_stack_trace_joins_the_line_before_it() {
    let content = "2026-03-01 10:00:00 ERROR failed\nx.Oops: no\n  at a.B.c(B.java:3)\n\n    ^^^^\nCaused by: y\n \n\n2026-03-01 10:00:01 INFO up\n";
    let trace = r"2026-03-01 10:00:00|ERROR|ERROR failed\nx.Oops: no\n  at a.B.c(B.java:3)\n\n    ^^^^\nCaused by: y";
    check(content, "ts, level, message", &[trace, "2026-03-01 10:00:01|INFO|INFO up"]);
}

#[test]
fn colours_are_removed() {
    let content = "\x1b[2m2026-03-01T10:00:00Z\x1b[0m \x1b[31mERROR\x1b[0m no route\n";
    check(content, "ts, message, hasToken(message, 'ERROR')", &[&format!("{TEN}|ERROR no route|1")]);
}

#[test]
fn dockers_pieces_join_within_their_stream() {
    let line = |log, stream, second| {
        format!("{{\"log\":\"{log}\",\"stream\":\"{stream}\",\"time\":\"2026-03-01T10:00:0{second}Z\"}}\n")
    };
    let content = line("half ", "stdout", 0) + &line("oops\\n", "stderr", 1) + &line("done\\n", "stdout", 2);
    check(
        &content,
        "ts, stream, message",
        &["2026-03-01 10:00:00|stdout|half done", "2026-03-01 10:00:01|stderr|oops"],
    );
}

#[test]
fn cri_pieces_join_and_an_unfinished_one_is_a_row() {
    let content = "2026-03-01T10:00:00.5Z stdout P half \n2026-03-01T10:00:00.6Z stdout F done\n2026-03-01T10:00:01Z stderr P cut\n";
    check(
        content,
        "ts, stream, message",
        &["2026-03-01 10:00:00.500000000|stdout|half done", "2026-03-01 10:00:01|stderr|cut"],
    );
}

#[test]
fn logfmt_has_quotes_and_empty_values() {
    let content = r#"time=2026-03-01T10:00:00Z msg="got \"x\"" user= url=/?a=b n=3"#;
    check(content, "ts, message, user, url, n + 1", &[&format!("{TEN}|got \"x\"||/?a=b|4")]);
}

#[test]
fn line_protocol_goes_to_its_measurements_or_to_one_table() {
    let content = "cpu,host=a load=0.5 1772359200\nlogs,host=b message=\"two\nlines\",n=1i 1772359200\n";
    let scratch = Scratch::of(content, &["--precision", "s"]);
    assert_eq!(scratch.query("SELECT ts, host, load, _file FROM cpu"), [format!("{TEN}|a|0.5|app.log")]);
    assert_eq!(scratch.rows("message, n"), [r"two\nlines|1"]);
    assert_eq!(Scratch::of(content, &["--table", "logs"]).rows("measurement, host"), ["cpu|a", "logs|b"]);
}

#[test]
fn an_access_log_is_split_into_fields() {
    let content = "10.0.0.1 - ada [01/Mar/2026:11:00:00 +0100] \"GET /a?b=\\\"c HTTP/1.1\" 502 12 \"-\" \"curl/8 (x)\"\n\
                   ::1 - - [01/Mar/2026:10:00:00 +0000] \"\\x16\\x03\" 400 -\n";
    let expected = [
        r#"2026-03-01 10:00:00|10.0.0.1|ada|GET|/a?b=\\"c|502|12|curl/8 (x)"#,
        "2026-03-01 10:00:00|::1|NULL|NULL|NULL|400|NULL|NULL",
    ];
    check(content, "ts, remote_addr, remote_user, method, path, status + 0, bytes, user_agent", &expected);
}

#[test]
fn a_syslog_file_has_hosts_and_programs() {
    let content =
        "2026-03-01T10:00:00+00:00 gw sshd[7]: Invalid user x\n2026-03-01T10:00:00+00:00 gw kernel: [1.5] eth0 up\n";
    check(content, "host, app, pid, message", &["gw|sshd|7|Invalid user x", "gw|kernel|NULL|[1.5] eth0 up"]);
}

#[test]
fn a_file_with_no_time_has_a_row_a_line() {
    check(
        "first, second\n  indented\n\nthird\n",
        "message, ts > now() - 600",
        &["first, second|1", "  indented|1", "third|1"],
    );
}

#[test]
fn the_format_can_be_stated() {
    assert_eq!(Scratch::of("{\"msg\":\"a\"}\n", &["--format", "plain"]).rows("message"), [r#"{"msg":"a"}"#]);
    assert_eq!(Scratch::of("my name\n1 x\n", &["--format", "CSV"]).rows("`my name`"), ["1 x"]);
    assert_says(&Scratch::new().refuse(&["-", "--format", "xml"]), &["the formats are json, logfmt"]);
}

#[test]
fn rotated_files_load_whatever_their_names_say() {
    let scratch = Scratch::new();
    let zstd = |text: &str| zstd::encode_all(text.as_bytes(), 1).unwrap();
    scratch.append("app.log", "one\n");
    scratch.append("app.log.1", "");
    scratch.append("app.log.2.gz", [gzip("two\n"), gzip("three\n")].concat());
    scratch.append("app.log.3.zst", [zstd("four\n"), zstd("five\n")].concat());
    scratch.append("app.log.4", gzip("six\n"));
    scratch.append("app.log.5.gz", "seven\n");
    scratch.import(&["app.log", "app.log.1", "app.log.2.gz", "app.log.3.zst", "app.log.4", "app.log.5.gz"]);
    assert_eq!(scratch.rows("message"), ["one", "two", "three", "four", "five", "six", "seven"]);
}

#[test]
fn utf_16_is_decoded_and_leading_nuls_are_skipped() {
    let text = "{\"msg\":\"é\"}\r\n";
    let units = || "\u{feff}".encode_utf16().chain(text.encode_utf16());
    let after_nuls = [vec![0; 3 << 20], text.into()].concat();
    for content in
        [units().flat_map(u16::to_le_bytes).collect(), units().flat_map(u16::to_be_bytes).collect(), after_nuls]
    {
        assert_eq!(Scratch::of(content, &[]).rows("message"), ["é"]);
    }
}

#[test]
fn a_repeated_key_loses_no_value() {
    let logfmt = "msg=a tag=x n=1 tag=y tag=z n=1\nmsg=b tag=x n=2 n=2\n";
    let json =
        "{\"msg\":\"a\",\"tag\":\"x\",\"n\":1,\"tag\":\"y\",\"tag\":\"z\"}\n{\"msg\":\"b\",\"tag\":\"x\",\"n\":2}\n";
    for content in [logfmt, json] {
        let rows = Scratch::of(content, &[]).rows("message, tag, n, arrayStringConcat(_extra.values), length(_extra)");
        assert_eq!(rows, ["a|z|1|xy|2", "b|x|2||0"]);
    }
    let flattened = Scratch::of("{\"a\":{\"b\":1},\"a.b\":2}\n", &[]);
    assert_eq!(flattened.rows("`a.b`, _extra['a.b']"), ["2|1"]);
}
