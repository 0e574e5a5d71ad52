//! The line port: acknowledgement, visibility, and tables that change under a sender.

use std::io::ErrorKind;
use std::sync::Barrier;
use std::thread;

use crate::harness::{Server, wait_until};
use crate::line_sender::{Sender, send};

#[track_caller]
fn wait_for_answer(server: &Server, sql: &str, expected: &str) {
    let mut client = server.client();
    wait_until(sql, || client.query(sql).is_ok_and(|answer| answer.to_tab_separated().unwrap() == expected));
}

#[test]
fn acknowledged_rows_are_visible_in_every_table() {
    let server = Server::start();
    send(server.line, "").unwrap();
    send(server.line, "web,zone=eu code=200i 1\njobs name=\"nightly \\\"dump\\\"\" 2\nweb code=\"none\" 3").unwrap();
    assert_eq!(server.sql("SELECT zone, code, code_str FROM web ORDER BY ts"), "eu\t200\t\\N\n\\N\t\\N\tnone\n");
    assert_eq!(server.sql("SELECT * FROM jobs"), "1970-01-01 00:00:00.000000002\tnightly \"dump\"\n");
}

#[test]
fn rows_on_an_open_connection_become_visible_and_durable() {
    let mut server = Server::start();
    let mut sender = Sender::connect(server.line).unwrap();
    sender.write("t n=1i\nt n=2").unwrap();
    wait_for_answer(&server, "SELECT n FROM t", "1\n");
    sender.write("0i\n").unwrap();
    wait_for_answer(&server, "SELECT sum(n) FROM t", "21\n");
    server.restart();
    assert_eq!(sender.wait_for_close().unwrap_err().kind(), ErrorKind::ConnectionReset);
    assert_eq!(server.sql("SELECT sum(n) FROM t"), "21\n");
}

#[test]
fn sigterm_stores_whole_lines_and_acknowledges_no_open_stream() {
    let mut server = Server::start();
    let mut sender = Sender::connect(server.line).unwrap();
    sender.write("t n=1i\n").unwrap();
    wait_for_answer(&server, "SELECT n FROM t", "1\n");
    sender.write("t n=2i\nt n=3").unwrap();
    assert!(server.terminate().success());
    assert_eq!(sender.wait_for_close().unwrap_err().kind(), ErrorKind::ConnectionReset);
    server.restart();
    assert_eq!(server.sql("SELECT n FROM t ORDER BY n"), "1\n2\n");
}

#[test]
fn rows_that_cannot_be_stored_reset_the_connection() {
    let server = Server::start();
    std::fs::remove_dir_all(server.data()).unwrap();
    std::fs::write(server.data(), "a file where the folder was").unwrap();
    let outcome = send(server.line, "t n=1i\n");
    std::fs::remove_file(server.data()).unwrap();
    assert!(outcome.is_err());
}

#[test]
fn bad_lines_are_recorded_with_their_sender_and_cause() {
    let server = Server::start();
    send(server.line, "t n=1i\nu level=high\r\nt n=2i\n").unwrap();
    assert_eq!(server.sql("SELECT sum(n) FROM t"), "3\n");
    assert_eq!(server.sql("SHOW TABLES"), "t\n");
    let sql = "SELECT line FROM system.rejected_lines WHERE source LIKE '127.0.0.1:%' AND reason LIKE '%quotes%'";
    assert_eq!(server.sql(sql), "u level=high\n");
}

#[test]
fn silence_releases_the_lines_behind_an_open_quote() {
    let server = Server::start();
    let mut sender = Sender::connect(server.line).unwrap();
    sender.write("t s=\"torn\nt n=1i\n").unwrap();
    wait_for_answer(&server, "SELECT n FROM t", "1\n");
    assert_eq!(server.sql("SELECT line FROM system.rejected_lines"), "t s=\"torn\n");
    sender.finish().unwrap();
}

#[test]
fn hundreds_of_connections_may_be_open_at_once() {
    let server = Server::start();
    let mut senders: Vec<_> = (0..300).map(|_| Sender::connect(server.line).unwrap()).collect();
    for round in 0..3 {
        for (number, sender) in senders.iter_mut().enumerate() {
            sender.write(&format!("t,sender={number} round={round}i\n")).unwrap();
        }
    }
    senders.into_iter().for_each(|sender| sender.finish().unwrap());
    assert_eq!(server.sql("SELECT count(), uniqExact(sender), sum(round) FROM t"), "900\t300\t900\n");
}

#[test]
fn senders_that_race_to_add_a_key_with_two_types_lose_nothing() {
    let server = Server::start();
    let (address, barrier) = (server.line, &Barrier::new(4));
    thread::scope(|scope| {
        for value in ["7i", "true", "7i", "true"] {
            scope.spawn(move || {
                barrier.wait();
                send(address, &(0..10).map(|key| format!("t k{key}={value}\n")).collect::<String>()).unwrap();
            });
        }
    });
    for key in 0..10 {
        assert_eq!(server.sql(&format!("SELECT count(k{key}), count(k{key}_str) FROM t")), "2\t2\n");
    }
}

#[test]
fn a_table_may_be_dropped_or_replaced_under_a_sender() {
    let server = Server::start();
    let mut sender = Sender::connect(server.line).unwrap();
    sender.write("t n=1i\nother n=1i\n").unwrap();
    wait_for_answer(&server, "SELECT n FROM other", "1\n");
    server.sql("DROP TABLE other");
    server.sql("DROP TABLE t");
    sender.write("t n=2i\n").unwrap();
    wait_for_answer(&server, "SELECT n FROM t", "2\n");
    server.sql("DROP TABLE t");
    server.sql("CREATE TABLE t (n String, at DateTime) ENGINE = MergeTree ORDER BY at");
    sender.write("t n=3i 4000000000\n").unwrap();
    sender.finish().unwrap();
    assert_eq!(server.sql("SELECT * FROM t"), "3\t1970-01-01 00:00:04\n");
    assert_eq!(server.sql("SHOW TABLES"), "t\n");
}

#[test]
fn a_declared_table_computes_its_expressions_in_order_of_arrival() {
    let server = Server::start();
    server.sql(
        "CREATE TABLE t (ts DateTime, n UInt8, twice UInt16 DEFAULT n * 2, next UInt16 MATERIALIZED n + 1) \
         ENGINE = MergeTree ORDER BY ts",
    );
    send(server.line, "t n=1i 0\nt n=2i,twice=0i 0\nt n=3i,next=9i,_seq=8i 0\n").unwrap();
    assert_eq!(
        server.sql("SELECT n, twice, next, next_str, _seq_str FROM t ORDER BY _seq"),
        "1\t2\t2\t\\N\t\\N\n2\t0\t3\t\\N\t\\N\n3\t6\t4\t9\t8\n"
    );
}

#[test]
fn a_row_on_which_an_expression_fails_costs_no_other() {
    let server = Server::start();
    server.sql("CREATE TABLE t (ts DateTime, s String, n UInt8 DEFAULT toUInt8(s)) ENGINE = MergeTree ORDER BY ts");
    send(server.line, "t s=\"1\" 0\nt s=\"2\" 0\nt s=\"x\" 0\nt n=4i 0\nt s=\"5\" 0\n").unwrap();
    assert_eq!(server.sql("SELECT n FROM t ORDER BY _seq"), "1\n2\n4\n5\n");
    assert_eq!(server.sql("SELECT line FROM system.rejected_lines"), "t ts=\\'1970-01-01 00:00:00\\',s=\\'x\\'\n");
}
