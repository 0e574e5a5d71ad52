//! Users, TLS, and what keeps strangers and web pages out.

use std::io::{Read, Write};
use std::net::{Shutdown, TcpStream};
use std::process::{Command, Stdio};

use base64::prelude::{BASE64_STANDARD, Engine};
use grainlog_protocol::{ClientHello, Revision};
use grainlog_types::ErrorCode;
use tempfile::TempDir;

use crate::cli::{assert_fails, finish, printed, spawn};
use crate::credentials::{Credentials, has_openssl};
use crate::harness::{BINARY, ENDLESS, Server, serve_command, wait_until};
use crate::http::{Reply, post, request, request_bytes};
use crate::lifecycle::assert_refuses_to_start;
use crate::line_sender;
use crate::native::Connection;

fn basic(name: &str, password: &str) -> String {
    format!("Authorization: Basic {}\r\n", BASE64_STANDARD.encode(format!("{name}:{password}")))
}

fn as_user(server: &Server, name: &str, sql: &str) -> Reply {
    post(server, &format!("user={name}&password={name}-secret"), sql)
}

fn log_in(server: &Server, user: &str, password: &str) -> grainlog_types::Result<Connection> {
    let (user, password) = (user.into(), password.into());
    Connection::greet(server, ClientHello { revision: Revision::LATEST.number(), user, password, ..Default::default() })
}

#[test]
fn every_way_to_send_a_password_checks_it() {
    let credentials = Credentials::new();
    let server = credentials.serve(&[]);
    // The right one first, so that the wrong ones meet a remembered password.
    for (password, status) in [("admin-secret", 200), ("admin-secret ", 403), ("reader-secret", 403), ("", 403)] {
        let escaped = password.replace(' ', "+");
        let mut ways = vec![
            (format!("user=admin&password={escaped}"), String::new()),
            (format!("u=admin&p={escaped}"), String::new()),
            (String::new(), basic("admin", password)),
            (String::new(), basic("admin", password).replace("Basic", "ApiKey")),
        ];
        // A header's value loses the spaces around it.
        if !password.ends_with(' ') {
            ways.push((String::new(), format!("X-ClickHouse-User: admin\r\nX-ClickHouse-Key: {password}\r\n")));
            ways.push((String::new(), format!("Authorization: Token admin:{password}\r\n")));
            ways.push((String::new(), format!("Authorization: ApiKey admin:{password}\r\n")));
        }
        for (parameters, headers) in ways {
            let reply = request(&server, &format!("POST /?{parameters}"), &headers, b"SELECT 1");
            assert_eq!(reply.status, status, "{parameters}{headers}{}", reply.text());
        }
        assert_eq!(log_in(&server, "admin", password).is_ok(), status == 200);
    }
    post(&server, "user=nobody&password=admin-secret", "SELECT 1").assert_error(403, 516, "no such user");
    let mixed = request(&server, "POST /?user=reader", &basic("admin", "admin-secret"), b"SELECT 1");
    mixed.assert_error(403, 516, "two different");

    for target in ["GET /?query=SELECT+1", "GET /metrics", "POST /write", "POST /elsewhere"] {
        let reply = request(&server, target, "", b"");
        reply.assert_error(401, 516, "needs a user");
        assert!(reply.header("www-authenticate").starts_with("Basic "));
    }
    assert_eq!(request(&server, "GET /ping", "", b"").text(), "Ok.\n");
    assert_eq!(log_in(&server, "", "").err().unwrap().code, ErrorCode::AuthenticationFailed);
}

#[test]
fn rights_hold_on_both_ports_and_sessions_are_private() {
    let credentials = Credentials::new();
    let server = credentials.serve(&[]);
    assert_eq!(as_user(&server, "writer", "CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n").text(), "");
    assert_eq!(as_user(&server, "writer", "INSERT INTO t VALUES (1)").text(), "");
    as_user(&server, "reader", "INSERT INTO t VALUES (2)").assert_error(403, 497, "reader");
    as_user(&server, "writer", "DROP TABLE t").assert_error(403, 497, "writer");
    let mut reader = log_in(&server, "reader", "reader-secret").unwrap();
    reader.start("DROP TABLE t");
    assert_eq!(reader.finish().unwrap_err().code, ErrorCode::AccessDenied);
    assert_eq!(as_user(&server, "reader", "SELECT n, currentUser() FROM t").text(), "1\treader\n");

    let in_session = |name, sql| post(&server, &format!("session_id=s&user={name}&password={name}-secret"), sql);
    assert_eq!(in_session("admin", "USE system").status, 200);
    assert_eq!(in_session("reader", "SELECT currentDatabase(), currentUser()").text(), "default\treader\n");
}

#[test]
fn sighup_changes_the_users_of_a_running_server() {
    let credentials = Credentials::new();
    let server = credentials.serve(&[]);
    let [mut kept, mut demoted] =
        ["reader", "admin"].map(|name| log_in(&server, name, &format!("{name}-secret")).unwrap());
    assert_eq!(as_user(&server, "writer", "SELECT 1").status, 200);

    credentials.write_users(&[("reader", "read"), ("admin", "read"), ("new", "admin")]);
    server.send_signal("HUP");
    wait_until("the new user is let in", || as_user(&server, "new", "SELECT 1").status == 200);
    assert_eq!(as_user(&server, "writer", "SELECT 1").status, 403);
    kept.start("SELECT 1");
    assert!(kept.finish().is_ok());
    demoted.start("CREATE DATABASE d");
    assert_eq!(demoted.finish().unwrap_err().code, ErrorCode::AuthenticationFailed);
}

#[test]
fn the_user_command_keeps_a_file_that_the_server_reads() {
    let folder = TempDir::new().unwrap();
    let file = folder.path().join("users");
    let user = |arguments: &[&str], input: &str| {
        let mut command = Command::new(BINARY);
        command.arg("user").args(arguments).arg("--users").arg(&file);
        let mut child = command.stdin(Stdio::piped()).stdout(Stdio::piped()).stderr(Stdio::piped()).spawn().unwrap();
        // A command that refuses its flags has exited, and reads nothing.
        _ = child.stdin.take().unwrap().write_all(input.as_bytes());
        finish(child)
    };
    assert!(user(&["set", "zoë", "--rights", "admin"], "p:ß w\r\n").0);
    assert_fails(user(&["set", "a:b", "--rights", "read"], "x\n"), "", &["letters"]);
    assert_fails(user(&["set", "b", "--rights", "all"], "x\n"), "", &["read", "admin"]);
    assert_fails(user(&["set", "b", "--rights", "read"], "\n"), "", &["empty"]);
    assert_fails(user(&["remove", "b"], ""), "", &["no user `b`"]);
    let line = std::fs::read_to_string(&file).unwrap();
    assert!(line.starts_with("zoë:admin:$argon2id$") && !line.contains("p:ß"), "{line}");

    let other = line.replace("zoë:admin", "gone:read");
    std::fs::write(&file, format!("\u{FEFF}# ours\r\n\r\n{other}{}", line.replace('\n', " \r\n"))).unwrap();
    assert_eq!(user(&["list"], ""), printed("gone\tread\nzoë\tadmin\n"));
    assert!(user(&["remove", "gone"], "").0);
    assert_eq!(std::fs::read_to_string(&file).unwrap(), format!("# ours\n\n{line}"));
    let server = Server::start_with(&["--users", file.to_str().unwrap()]);
    assert_eq!(request(&server, "POST /", &basic("zoë", "p:ß w"), b"SELECT 1").text(), "1\n");

    for (text, cause) in [("\nbob:read:plain\n", "line 2"), ("# nobody\n", "no users"), (&line.repeat(2), "twice")] {
        std::fs::write(&file, text).unwrap();
        let mut command = serve_command(&folder.path().join("data"), "127.0.0.1:0");
        command.arg("--users").arg(&file);
        assert_refuses_to_start(command, &[cause]);
    }
}

#[test]
fn listening_beyond_loopback_needs_a_password_or_a_flag() {
    let folder = TempDir::new().unwrap();
    assert_refuses_to_start(serve_command(folder.path(), "0.0.0.0:0"), &["--native", "--users", "--allow-anonymous"]);
}

#[test]
fn a_page_on_another_origin_runs_nothing() {
    let server = Server::start_with(&["--host-name", "logs.example.com"]);
    for (headers, is_allowed) in [
        ("Origin: http://elsewhere.example\r\n", false),
        ("Origin: null\r\n", false),
        ("Host: localhost:8123\r\nOrigin: http://localhost:3000\r\n", false),
        ("Referer: http://elsewhere.example/page\r\n", false),
        ("Sec-Fetch-Site: cross-site\r\nSec-Fetch-Mode: navigate\r\n", false),
        ("Sec-Fetch-Site: same-site\r\n", false),
        ("Host: rebound.example:8123\r\nOrigin: http://rebound.example:8123\r\n", false),
        ("Host: localhost.rebound.example\r\nSec-Fetch-Site: same-origin\r\n", false),
        ("Host: localhost:8123\r\nOrigin: http://localhost:8123\r\n", true),
        ("Host: [::1]:8123\r\nReferer: http://[::1]:8123/ui\r\n", true),
        ("Host: LOGS.example.com\r\n", true),
        ("Host: 10.1.2.3\r\nSec-Fetch-Site: none\r\n", true),
    ] {
        for target in ["GET /?query=SELECT+1", "POST /?query=SELECT+1"] {
            let reply = request(&server, target, headers, b"");
            assert_eq!(
                (reply.status, reply.text() == "1\n"),
                (if is_allowed { 200 } else { 403 }, is_allowed),
                "{headers}"
            );
        }
    }
    assert_eq!(server.sql("SELECT count() FROM system.query_log WHERE query = 'SELECT 1'"), "8\n");

    let mut form = TcpStream::connect(server.line).unwrap();
    form.write_all(&request_bytes("POST /", "", b"planted n=1i\n")).unwrap();
    // The server may have reset it already.
    _ = form.shutdown(Shutdown::Write).and_then(|()| form.read_to_end(&mut Vec::new()));
    assert_eq!(server.sql("SHOW TABLES"), "");
}

#[test]
fn a_shipper_may_use_any_name_but_a_page_that_points_its_own_here_may_not() {
    let server = Server::start();
    let status = |target: &str, more: &str| {
        request(&server, target, &format!("Host: grainlog.logging.svc:8123\r\n{more}"), b"").status
    };
    let posts = ["POST /ingest", "POST /write", "POST /?query=SELECT+1", "PUT /elasticsearch/_template/t"];
    let probes = ["GET /health", "GET /ready", "GET /elasticsearch", "HEAD /elasticsearch/logs", "GET /_license"];
    for target in posts.into_iter().chain(probes) {
        assert!(status(target, "") < 300, "{target}");
        for mark in ["Origin: http://grainlog.logging.svc:8123", "Origin: null", "Sec-Fetch-Site: same-origin"] {
            assert_eq!(status(target, &format!("{mark}\r\n")), 403, "{target} {mark}");
        }
    }
    for target in ["GET /?query=SELECT+1", "HEAD /?query=SELECT+1", "GET /metrics"] {
        assert_eq!(status(target, ""), 403, "{target}");
    }
}

#[test]
fn tls_carries_both_protocols() {
    if !has_openssl() {
        return;
    }
    let credentials = Credentials::new();
    let server = credentials.serve_tls(&[]);
    let https = |user, headers: &str, sql: &str| {
        let mut stream = credentials.connect(server.http, user);
        stream.write_all(&request_bytes("POST /", headers, sql.as_bytes())).unwrap();
        stream
    };
    let admin = basic("admin", "admin-secret");
    let who = "SELECT currentUser()";
    assert_eq!(Reply::read(https(None, &admin, who)).text(), "admin\n");
    assert_eq!(Reply::read(https(Some("writer"), "", who)).text(), "writer\n");
    assert_eq!(Reply::read(https(Some("writer"), &admin, who)).text(), "admin\n");
    assert_eq!(Reply::read(https(Some("stranger"), "", who)).status, 401);
    assert!(request(&server, "GET /ping", "", b"").text().contains("https://"));

    let authority = credentials.path("ca.pem");
    let client = |more: &[&str]| spawn(server.native, &[&["-u", "admin", "--password", "admin-secret"], more].concat());
    let many: String = (0..100_000).map(|n| format!("{n}\n")).collect();
    assert_eq!(finish(client(&["--ca-cert", &authority, "-q", "SELECT * FROM numbers(100000)"])), printed(&many));
    assert_fails(finish(client(&["-q", "SELECT 1"])), "", &["--secure"]);
    assert_fails(finish(client(&["--secure", "-q", "SELECT 1"])), "", &["UnknownIssuer", "--ca-cert"]);

    let running = |count: &str| {
        let sql = format!("SELECT count() FROM system.processes WHERE query = '{ENDLESS}'");
        wait_until("the count of queries changes", || Reply::read(https(None, &admin, &sql)).text() == count);
    };
    let (mut native, mut http) = (client(&["--ca-cert", &authority, "-q", ENDLESS]), https(None, &admin, ENDLESS));
    running("2\n");
    native.kill().and_then(|()| native.wait()).unwrap();
    http.conn.send_close_notify();
    http.flush().unwrap();
    drop(http);
    running("0\n");
}

#[test]
fn the_line_port_takes_rows_from_writers_alone() {
    if !has_openssl() {
        return;
    }
    let credentials = Credentials::new();
    let server = credentials.serve_tls(&[]);
    for (user, is_acknowledged) in [(Some("writer"), true), (Some("reader"), false), (Some("x"), false), (None, false)]
    {
        let mut stream = credentials.connect(server.line, user);
        let sent = writeln!(stream, "logs sender=\"{}\"", user.unwrap_or_default());
        stream.conn.send_close_notify();
        let closed = sent.and_then(|()| stream.flush()).and_then(|()| stream.read(&mut [0]));
        assert_eq!(closed.ok(), is_acknowledged.then_some(0), "{user:?}");
    }
    let mut stream = credentials.connect(server.http, Some("reader"));
    stream.write_all(&request_bytes("POST /", "", b"SELECT sender FROM logs")).unwrap();
    assert_eq!(Reply::read(stream).text(), "writer\n");

    let server = credentials.serve(&[]);
    assert!(line_sender::send(server.line, "logs n=1i\n").is_err());
    assert_eq!(as_user(&server, "reader", "SHOW TABLES").text(), "");
}

#[test]
fn sighup_renews_the_certificate() {
    if !has_openssl() {
        return;
    }
    let credentials = Credentials::new();
    let server = credentials.serve_tls(&[]);
    let shown = || {
        let mut stream = credentials.connect(server.http, None);
        stream.conn.complete_io(&mut stream.sock).unwrap();
        stream.conn.peer_certificates().unwrap()[0].to_vec()
    };
    let first = shown();
    credentials.issue("server", "IP:127.0.0.1");
    assert_eq!(shown(), first);
    server.send_signal("HUP");
    wait_until("the new certificate is shown", || shown() != first);
}

#[test]
fn sql_reaches_no_file_and_no_other_machine() {
    let server = Server::start();
    let folder = TempDir::new().unwrap();
    let [secret, made] = ["secret", "made"].map(|name| folder.path().join(name).display().to_string());
    std::fs::write(&secret, "hidden\n").unwrap();
    server.sql("CREATE TABLE t (s String) ENGINE = MergeTree ORDER BY s");
    for sql in [
        format!("SELECT file('{secret}')"),
        format!("SELECT * FROM file('{secret}', TSV, 's String')"),
        format!("SELECT * FROM '{secret}'"),
        format!("INSERT INTO t FROM INFILE '{secret}' FORMAT TSV"),
        format!("SELECT 1 INTO OUTFILE '{made}'"),
        format!("INSERT INTO FUNCTION file('{made}', TSV) SELECT 1"),
        format!("CREATE TABLE f (s String) ENGINE = File(TSV, '{made}')"),
        format!("SELECT * FROM url('http://{}/ping', TSV, 's String')", server.http),
        format!("SELECT * FROM remote('{}', system.one)", server.native),
    ] {
        let reply = post(&server, "", &sql);
        assert!(reply.status >= 400 && !reply.text().contains("hidden"), "{sql}: {}", reply.text());
    }
    assert_eq!((server.sql("SELECT count() FROM t"), folder.path().read_dir().unwrap().count()), ("0\n".into(), 1));
}
