//! Starting and stopping the server.

use std::net::TcpStream;
use std::process::Command;

use grainlog_types::ErrorCode;
use tempfile::TempDir;

use crate::harness::{ENDLESS, Server, serve_command, wait_for_endless};
use crate::http::{Reply, start_post};
use crate::native::Connection;

#[track_caller]
pub(crate) fn assert_refuses_to_start(mut command: Command, causes: &[&str]) {
    let output = command.output().unwrap();
    let message = String::from_utf8(output.stderr).unwrap();
    assert!(!output.status.success() && causes.iter().all(|cause| message.contains(cause)), "{message}");
}

#[test]
fn a_second_server_says_what_is_taken() {
    let server = Server::start();
    let (native, other) = (server.native.to_string(), TempDir::new().unwrap());
    assert_refuses_to_start(
        serve_command(server.data(), &native),
        &["in use by another", server.data().to_str().unwrap()],
    );
    assert_refuses_to_start(serve_command(other.path(), &native), &[&native, "--native", "in use"]);
    assert_refuses_to_start(serve_command(other.path(), "9000"), &["HOST:PORT"]);
    assert_eq!(server.sql("SELECT 1"), "1\n");
}

#[test]
fn a_signal_flushes_and_exits_cleanly() {
    for signal in ["TERM", "INT"] {
        let mut server = Server::start();
        server.sql("CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n");
        server.sql("INSERT INTO t VALUES (1), (2)");
        assert!(server.signal(signal).success());
        server.restart();
        assert_eq!(server.sql("SELECT sum(rows) FROM system.parts WHERE table = 't'"), "2\n");
    }
}

#[test]
fn no_connection_holds_up_a_stop() {
    let mut server = Server::start();
    let _silent = [server.native, server.http, server.line].map(|address| TcpStream::connect(address).unwrap());
    let _idle = server.client();
    let flood = "SELECT number FROM numbers(1000000000000000)";
    let _unread_http = start_post(&server, "", "", flood.as_bytes());
    let mut unread_native = Connection::open(&server);
    unread_native.start(flood);
    let busy_http = start_post(&server, "", "", ENDLESS.as_bytes());
    let mut busy_native = Connection::open(&server);
    busy_native.start(ENDLESS);
    wait_for_endless(&server, 2);

    assert!(server.terminate().success());
    assert_eq!(busy_native.finish().unwrap_err().code, ErrorCode::QueryWasCancelled);
    assert!(Reply::read(busy_http).text().contains("QUERY_WAS_CANCELLED"));
}
