//! The syslog port. `tests/test_syslog.py` has the real senders.

use std::io::{Read, Write};
use std::net::UdpSocket;

use chrono::{Days, Utc};

use super::scratch::{row_count, rows};
use crate::credentials::{Credentials, has_openssl};
use crate::harness::{Server, wait_until};
use crate::line_sender::send;

const SYSLOG: [&str; 2] = ["--syslog", "127.0.0.1:0"];

#[track_caller]
fn check(stream: &str, columns: &str, expected: &[&str]) {
    let mut server = Server::start_with(&SYSLOG);
    send(server.address("syslog"), stream).unwrap();
    server.restart();
    assert_eq!(rows(&server, columns), expected);
}

fn send_datagram(server: &Server, text: &str) {
    UdpSocket::bind("127.0.0.1:0").unwrap().send_to(text.as_bytes(), server.address("syslog")).unwrap();
}

#[test]
fn a_frame_is_counted_or_ends_at_a_newline() {
    let stream =
        "25 <14>1 - gw app - - - a\nbc<14>1 - gw app - - - d\r\n23 <14>1 - gw app - - - é404 not found\n<14>last";
    check(stream, "message", &[r"a\nbc", "d", "é", "404 not found", "last"]);
}

#[test]
fn structured_data_has_escapes_and_a_dash_is_null() {
    let stream = "<14>1 - gw app - - [req@1 path=\"a\\]\\\"b\" q=\"\"] \u{feff}hi\n<163>1 2026-03-01T12:00:00.5+02:00 - - 7 ID1 - -\n";
    let columns = "`req@1.path`, `req@1.q`, message, host, app, pid, msgid, level, facility, if(ts > now() - 600 AND pid IS NULL, 'now', toString(ts))";
    let expected = [
        "a]\"b||hi|gw|app|NULL|NULL|info|user|now",
        "NULL|NULL|-|NULL|NULL|7|ID1|err|local4|2026-03-01 10:00:00.500000000",
    ];
    check(stream, columns, &expected);
}

#[test]
fn a_parameter_that_repeats_keeps_every_value() {
    let many: String = (0..40).map(|number| format!(" k{number}=\"\"")).collect();
    let stream = ["", &many]
        .map(|more| format!("<14>1 - gw app - - [origin ip=\"a\" sw=\"s\"{more} ip=\"b\"][origin ip=\"a\"] hi\n"));
    check(&stream.concat(), "`origin.ip`, `origin.sw`, message", &[r#"["a","b","a"]|s|hi"#; 2]);
}

#[test]
fn an_element_with_no_parameters_overwrites_nothing() {
    check("<14>1 - gw app - - [message] hi\n", "message, `sd.message`", &["hi|"]);
}

#[test]
fn a_date_with_no_year_is_at_most_a_day_ahead() {
    let (soon, later) = (Utc::now() + chrono::Duration::hours(20), Utc::now() + Days::new(3));
    let stream = [soon, later].map(|time| format!("<34>{} gw su[7]: failed\n", time.format("%b %e %T"))).concat();
    let [soon, later] = [soon, later].map(|time| format!("{}|gw|su|7|crit|failed", time.format("%m-%d %T")));
    let columns = "ts > now(), substring(toString(ts), 6, 14), host, app, pid, level, message";
    check(&stream, columns, &[&format!("1|{soon}"), &format!("0|{later}")]);
}

#[test]
fn a_message_over_the_limit_costs_no_other() {
    let server = Server::start_with(&SYSLOG);
    let long = format!("<14>{}", "x".repeat(2 << 20));
    send(server.address("syslog"), &format!("{long}\n<14>a\n{} {long}<14>b\n", long.len())).unwrap();
    assert_eq!(rows(&server, "message"), ["a", "b"]);
    assert_eq!(server.sql("SELECT count() FROM system.rejected_lines WHERE reason LIKE '%1 MiB%'"), "2\n");
}

#[test]
fn a_datagram_is_one_message_in_the_given_zone() {
    let server = Server::start_with(&[&SYSLOG[..], &["--syslog-timezone", "Europe/Berlin"]].concat());
    send_datagram(&server, "<13>2026-03-01 11:00:00 gw app: two\nlines\n");
    wait_until("the message is stored", || row_count(&server) == 1);
    assert_eq!(rows(&server, "ts, message, _sender"), [r"2026-03-01 10:00:00|two\nlines|127.0.0.1"]);
}

fn messages_for_admin(server: &Server) -> String {
    let target = "POST /?user=admin&password=admin-secret";
    crate::http::request(server, target, "", b"SELECT message FROM logs ORDER BY message").text().to_owned()
}

#[test]
fn with_users_a_sender_needs_a_certificate_unless_the_port_is_open_to_all() {
    let credentials = Credentials::new();
    let closed = credentials.serve(&SYSLOG);
    assert!(send(closed.address("syslog"), "<14>a\n").is_err());
    assert!(UdpSocket::bind(closed.address("syslog")).is_ok(), "UDP is off");

    let open = credentials.serve(&[&SYSLOG[..], &["--syslog-anonymous"]].concat());
    send(open.address("syslog"), "<14>a\n").unwrap();
    send_datagram(&open, "<14>b");
    wait_until("both are stored", || messages_for_admin(&open) == "a\nb\n");

    if !has_openssl() {
        return;
    }
    let secure = credentials.serve_tls(&SYSLOG);
    let is_acknowledged = |user| {
        let mut stream = credentials.connect(secure.address("syslog"), user);
        let sent = stream.write_all(b"<14>a\n");
        stream.conn.send_close_notify();
        sent.and_then(|()| stream.flush()).and_then(|()| stream.read(&mut [0])).is_ok()
    };
    assert_eq!([Some("writer"), Some("reader"), None].map(is_acknowledged), [true, false, false]);
}
