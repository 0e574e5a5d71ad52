//! The HTTP interface, through requests written by hand.

use std::io::{Read, Write};
use std::net::TcpStream;

use crate::harness::{ENDLESS, PATIENCE, Server, wait_for_endless, wait_until};

pub(crate) struct Reply {
    pub(crate) status: u16,
    head: String,
    pub(crate) body: Vec<u8>,
    /// False if a chunked body lacks its last chunk.
    complete: bool,
}

impl Reply {
    pub(crate) fn read(mut socket: impl Read) -> Self {
        let mut bytes = Vec::new();
        socket.read_to_end(&mut bytes).unwrap();
        let head_end = bytes.windows(4).position(|window| window == b"\r\n\r\n").unwrap();
        let head = String::from_utf8(bytes[..head_end].to_vec()).unwrap();
        let mut reply = Self { status: head[9..12].parse().unwrap(), head, body: Vec::new(), complete: false };
        let mut rest = &bytes[head_end + 4..];
        if !reply.streams() {
            return Self { body: rest.to_vec(), complete: true, ..reply };
        }
        while let Some(line_end) = rest.iter().position(|byte| *byte == b'\r') {
            let size = usize::from_str_radix(str::from_utf8(&rest[..line_end]).unwrap(), 16).unwrap();
            reply.body.extend_from_slice(&rest[line_end + 2..][..size]);
            reply.complete = size == 0;
            rest = &rest[line_end + size + 4..];
        }
        reply
    }

    pub(crate) fn header(&self, name: &str) -> &str {
        self.head.lines().find_map(|line| line.strip_prefix(name)?.strip_prefix(": ")).unwrap_or_default()
    }

    fn streams(&self) -> bool {
        self.header("transfer-encoding") == "chunked"
    }

    pub(crate) fn text(&self) -> &str {
        str::from_utf8(&self.body).unwrap()
    }

    #[track_caller]
    pub(crate) fn assert_error(&self, status: u16, code: u16, cause: &str) {
        let text = self.text();
        assert_eq!((self.status, self.header("x-clickhouse-exception-code")), (status, &*code.to_string()), "{text}");
        assert!(text.starts_with(&format!("Code: {code}. DB::Exception: ")) && text.contains(cause), "{text}");
    }
}

/// `target` is as in `POST /write`, and each header ends in CRLF. Those that the request needs are added.
pub(crate) fn request_bytes(target: &str, headers: &str, body: &[u8]) -> Vec<u8> {
    let host = if headers.contains("Host:") { "" } else { "Host: localhost\r\n" };
    let is_framed = headers.contains("Content-Length:") || headers.contains("Transfer-Encoding:");
    let length = if is_framed { String::new() } else { format!("Content-Length: {}\r\n", body.len()) };
    [format!("{target} HTTP/1.1\r\n{headers}{host}{length}Connection: close\r\n\r\n").as_bytes(), body].concat()
}

fn send(server: &Server, target: &str, headers: &str, body: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(server.http).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(&request_bytes(target, headers, body)).unwrap();
    socket
}

pub(crate) fn request(server: &Server, target: &str, headers: &str, body: &[u8]) -> Reply {
    Reply::read(send(server, target, headers, body))
}

pub(crate) fn start_post(server: &Server, parameters: &str, headers: &str, body: &[u8]) -> TcpStream {
    send(server, &format!("POST /?{parameters}"), headers, body)
}

pub(crate) fn post(server: &Server, parameters: &str, body: impl AsRef<[u8]>) -> Reply {
    Reply::read(start_post(server, parameters, "", body.as_ref()))
}

fn get(server: &Server, target: &str) -> Reply {
    request(server, &format!("GET {target}"), "", b"")
}

#[test]
fn sql_comes_in_the_url_the_body_or_both() {
    let server = Server::start();
    assert_eq!(get(&server, "/ping").text(), "Ok.\n");
    assert_eq!(get(&server, "/").text(), "Ok.\n");
    assert_eq!(get(&server, "/elsewhere").status, 404);
    assert_eq!(get(&server, "/?query=SELECT+1%2B1").text(), "2\n");
    assert_eq!(post(&server, "", "\u{FEFF}SELECT 'a\tb';\r\n").text(), "a\\tb\n");
    assert_eq!(post(&server, "query=SELECT+1", ", 2").text(), "1\t2\n");
    let chunked = send(&server, "POST /", "Transfer-Encoding: chunked\r\n", b"4\r\nSELE\r\n4\r\nCT 3\r\n0\r\n\r\n");
    assert_eq!(Reply::read(chunked).text(), "3\n");
}

#[test]
fn the_url_holds_settings_parameters_and_options() {
    let server = Server::start();
    let setting = "SELECT value FROM system.settings WHERE name = 'use_skip_indexes'";
    assert_eq!(post(&server, "use_skip_indexes=0", setting).text(), "0\n");
    assert_eq!(post(&server, "", setting).text(), "1\n");
    assert_eq!(
        post(&server, "param_s=it's%5Ct&param_n=%5B1,2%5D", "SELECT {s:String}, {n:Array(UInt8)}").text(),
        "it\\'s\\t\t[1,2]\n"
    );
    assert_eq!(post(&server, "database=system", "SELECT currentDatabase()").text(), "system\n");
    assert_eq!(post(&server, "default_format=CSV", "SELECT 1 AS a FORMAT JSONEachRow").text(), "{\"a\":1}\n");

    let reply = post(
        &server,
        "query_id=mine&default_format=CSVWithNames",
        "SELECT count() AS n FROM numbers(5) WHERE number > 1",
    );
    assert_eq!(reply.text(), "\"n\"\n3\n");
    let headers =
        ["x-clickhouse-query-id", "x-clickhouse-format", "x-clickhouse-timezone"].map(|name| reply.header(name));
    assert_eq!(headers, ["mine", "CSVWithNames", "UTC"]);
    assert!(reply.header("x-clickhouse-summary").contains(r#""read_rows":"5""#), "{}", reply.head);
    assert_eq!(server.sql("SELECT read_rows FROM system.query_log WHERE query_id = 'mine'"), "5\n");
    assert_eq!(post(&server, "query_id=", "SELECT 1").header("x-clickhouse-query-id").len(), 36);
}

#[test]
fn a_session_keeps_its_settings_until_it_expires() {
    let server = Server::start();
    let setting = "SELECT value, currentDatabase() FROM system.settings WHERE name = 'use_skip_indexes'";
    assert_eq!(post(&server, "session_id=a", "SET use_skip_indexes = 0").status, 200);
    assert_eq!(post(&server, "session_id=a&database=system", setting).text(), "0\tsystem\n");
    assert_eq!(post(&server, "session_id=b", setting).text(), "1\tdefault\n");
    assert_eq!(post(&server, "session_id=a&session_timeout=0", setting).text(), "0\tdefault\n");
    post(&server, "session_id=a&session_check=1", setting).assert_error(404, 372, "`a`");
    assert_eq!(post(&server, "session_id=a", setting).text(), "1\tdefault\n");
}

#[test]
fn errors_have_their_status_code_and_cause() {
    let server = Server::start();
    post(&server, "", "SELECT FROM WHERE").assert_error(400, 62, "(SYNTAX_ERROR)");
    post(&server, "", b"\xFF\xFES\0E\0").assert_error(400, 62, "UTF-16");
    post(&server, "", "").assert_error(400, 62, "(SYNTAX_ERROR)");
    post(&server, "", "SELECT * FROM missing").assert_error(404, 60, "missing");
    post(&server, "database=missing", "SELECT 1").assert_error(404, 81, "missing");
    post(&server, "", "SELECT 1 FORMAT Avro").assert_error(404, 73, "Avro");
    post(&server, "default_format=Avro", "SELECT 1").assert_error(404, 73, "Avro");
    post(&server, "query_id=a%0D%0Ab", "SELECT 1").assert_error(400, 36, "control characters");
    post(&server, "wait_end_of_query=soon", "SELECT 1").assert_error(400, 36, "soon");
    post(&server, "session_id=a&session_timeout=99999999999999", "SELECT 1").assert_error(400, 36, "3600");
    request(&server, "POST /", "Content-Encoding: br\r\n", b"x").assert_error(501, 48, "br");
    request(&server, "POST /", "Content-Length: 9000000000\r\n", b"").assert_error(413, 307, "256 MiB");
    get(&server, "/?query=CREATE+DATABASE+made").assert_error(500, 164, "(READONLY)");
}

#[test]
fn only_the_default_user_with_no_password_is_let_in() {
    let server = Server::start();
    let with = |parameters, headers| Reply::read(start_post(&server, parameters, headers, b"SELECT 1"));
    // In Base64: "default:" and "default:x".
    assert_eq!(with("user=default&password=", "Authorization: Basic ZGVmYXVsdDo=\r\n").text(), "1\n");
    with("", "Authorization: Basic ZGVmYXVsdDp4\r\n").assert_error(403, 516, "no password");
    with("", "Authorization: Bearer x\r\n").assert_error(403, 516, "Basic");
    with("", "X-ClickHouse-User: root\r\n").assert_error(403, 516, "`default`");
    with("password=x", "").assert_error(403, 516, "no password");
}

#[test]
fn inserts_are_all_or_nothing() {
    let server = Server::start();
    server.sql("CREATE TABLE t (n UInt64, s String) ENGINE = MergeTree ORDER BY n");
    let reply = post(&server, "query=INSERT+INTO+t+VALUES", "(1, 'a'), (2, 'b')");
    assert!(reply.header("x-clickhouse-summary").contains(r#""written_rows":"2""#), "{}", reply.text());
    assert_eq!(post(&server, "query=INSERT+INTO+t+FORMAT+Values", "(3, 'c')").status, 200);

    let native = post(&server, "", "SELECT n + 10 AS n, s FROM t FORMAT Native").body;
    assert_eq!(post(&server, "query=INSERT+INTO+t+FORMAT+Native", &native).status, 200);
    assert_eq!(post(&server, "", [b"INSERT INTO t FORMAT Native\n", &native[..], &native].concat()).status, 200);
    let cut = [&native[..], &native[..native.len() - 1]].concat();
    post(&server, "query=INSERT+INTO+t+FORMAT+Native", cut).assert_error(400, 117, "middle of a block");
    post(&server, "query=INSERT+INTO+t+FORMAT+Pretty", "4,d\n").assert_error(404, 73, "only for results");
    assert_eq!(server.sql("SELECT count(), sum(n) FROM t"), "12\t114\n");
}

/// The first byte of a block is its number of columns, which can look like white space.
#[test]
fn native_rows_may_begin_with_any_byte() {
    let server = Server::start();
    for count in [9, 10, 13, 32] {
        let list = |each: &str| (0..count).map(|n| each.replace('#', &n.to_string())).collect::<Vec<_>>().join(", ");
        server.sql(&format!("CREATE TABLE t{count} ({}) ENGINE = MergeTree ORDER BY c0", list("c# UInt8")));
        let native = post(&server, "default_format=Native", format!("SELECT {}", list("# AS c#"))).body;
        assert_eq!(post(&server, &format!("query=INSERT+INTO+t{count}+FORMAT+Native%0A"), native).text(), "");
        assert_eq!(server.sql(&format!("SELECT c8 FROM t{count}")), "8\n");
    }
}

#[test]
fn a_large_reply_streams_unless_asked_to_wait() {
    let server = Server::start();
    let expected: String = (0..400_000).map(|n| format!("{n}\n")).collect();
    let streamed = post(&server, "", "SELECT number FROM numbers(400000)");
    assert!(streamed.streams() && streamed.complete && streamed.text() == expected);
    let whole = post(&server, "wait_end_of_query=1", "SELECT number FROM numbers(400000)");
    assert!(!whole.streams() && whole.text() == expected);
    assert!(whole.header("x-clickhouse-summary").contains(r#""read_rows":"400000""#), "{}", whole.head);
}

#[test]
fn an_error_after_rows_is_appended_and_cuts_the_reply() {
    let server = Server::start();
    let sql = "SELECT number, intDiv(1, 399999 - number) FROM numbers(400000)";
    let reply = post(&server, "", sql);
    assert!(reply.status == 200 && !reply.complete);
    assert!(reply.text().lines().last().unwrap().starts_with("Code: 153. DB::Exception: "));
    post(&server, "wait_end_of_query=1", sql).assert_error(500, 153, "(ILLEGAL_DIVISION)");
}

#[test]
fn a_hang_up_stops_the_query() {
    let server = Server::start();
    let silent = start_post(&server, "", "", ENDLESS.as_bytes());
    wait_for_endless(&server, 1);
    drop(silent);
    wait_for_endless(&server, 0);

    let mut flowing = start_post(&server, "query_id=flowing", "", b"SELECT number FROM numbers(1000000000000000)");
    flowing.read_exact(&mut [0; 100]).unwrap();
    drop(flowing);
    wait_until("it stops", || server.sql("SELECT count() FROM system.processes WHERE query_id = 'flowing'") == "0\n");
}
