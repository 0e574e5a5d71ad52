//! Too many peers, slow ones, and heavy ones.

use std::collections::BTreeSet;
use std::io::{Read, Write};
use std::net::{SocketAddr, TcpStream};

use flate2::Compression;
use flate2::write::GzEncoder;
use grainlog_client::Client;
use grainlog_forward::ForwardedWrite;
use grainlog_ingest::Tables;
use grainlog_types::ErrorCode;

use crate::harness::{ENDLESS, PATIENCE, Server, wait_for_endless, wait_until};
use crate::http::{Reply, post, request, start_post};
use crate::line_sender::{self, Sender};
use crate::native::Connection;

fn send(address: SocketAddr, bytes: &[u8]) -> TcpStream {
    let mut socket = TcpStream::connect(address).unwrap();
    socket.set_read_timeout(Some(PATIENCE)).unwrap();
    socket.write_all(bytes).unwrap();
    socket
}

#[test]
fn a_full_port_says_so_and_leaves_the_others_open() {
    let server = Server::start_with(&["--max-connections", "2"]);
    let held = [server.client(), server.client()];
    let error = Client::connect(server.native).err().unwrap();
    assert!(error.code == ErrorCode::TooManySimultaneousQueries && error.message.contains("--max-connections"));
    assert_eq!(post(&server, "", "SELECT 1").text(), "1\n");
    drop(held);
    wait_until("there is room", || Client::connect(server.native).is_ok());

    let held = [(); 2].map(|()| send(server.http, b""));
    post(&server, "", "SELECT 1").assert_error(503, 202, "--max-connections");
    drop(held);
    wait_until("there is room", || post(&server, "", "SELECT 1").status == 200);

    let held = [(); 2].map(|()| Sender::connect(server.line).unwrap());
    assert!(line_sender::send(server.line, "t n=1i\n").is_err());
    held.into_iter().for_each(|sender| sender.finish().unwrap());
    wait_until("there is room", || line_sender::send(server.line, "t n=1i\n").is_ok());
}

#[test]
fn silent_peers_are_dropped_and_store_nothing() {
    let server = Server::start_with(&["--peer-timeout", "1", "--idle-timeout", "2"]);
    assert_eq!(post(&server, "", "CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n").text(), "");
    let head = "POST / HTTP/1.1\r\nHost: localhost\r\nConnection: close\r\nContent-Length: 99\r\n\r\n";
    let half_body = send(server.http, format!("{head}INSERT INTO t VALUES (1)").as_bytes());
    let silent = [send(server.http, b""), send(server.http, b"GET / HT")];
    let idle = Connection::open(&server);
    let mut idle_sender = Sender::connect(server.line).unwrap();
    let mut half_packet = Connection::open(&server);
    half_packet.write(|out| out.extend([1, 9]));

    Reply::read(half_body).assert_error(408, 159, "paused");
    silent.into_iter().for_each(|mut socket| assert_eq!(socket.read(&mut [0]).unwrap(), 0));
    [idle, half_packet].into_iter().for_each(Connection::assert_closed);
    idle_sender.write("later n=1i\n").and_then(|()| idle_sender.finish()).expect("a sender of lines may stay silent");
    assert_eq!(post(&server, "", "SELECT count() FROM t").text(), "0\n");
}

#[cfg(target_os = "linux")]
#[test]
fn a_peer_that_stops_reading_loses_its_query() {
    let server = Server::start_with(&["--peer-timeout", "1"]);
    let flood = "SELECT repeat('x', 100) FROM numbers(1000000000000000)";
    let _http = start_post(&server, "", "", flood.as_bytes());
    let mut native = Connection::open(&server);
    native.start(flood);
    let ended = "SELECT count() FROM system.query_log WHERE query LIKE 'SELECT repeat%'";
    wait_until("both have ended", || server.sql(ended) == "2\n");
}

#[test]
fn heavy_queries_leave_room_for_others() {
    let server = Server::start();
    let heavy = std::thread::available_parallelism().unwrap().get() + 1;
    let _running: Vec<_> = (0..heavy).map(|_| start_post(&server, "max_threads=1", "", ENDLESS.as_bytes())).collect();
    wait_for_endless(&server, heavy);
    assert_eq!(post(&server, "", "CREATE TABLE t (n UInt8) ENGINE = MergeTree ORDER BY n").text(), "");
    assert_eq!(post(&server, "", "INSERT INTO t VALUES (7)").text(), "");
    assert_eq!(post(&server, "", "SELECT n FROM t").text(), "7\n");
}

#[test]
fn a_body_cannot_decompress_without_bound() {
    let server = Server::start();
    let bomb = zstd::encode_all(&vec![b' '; 4 << 20][..], 1).unwrap().repeat(2000);
    request(&server, "POST /", "Content-Encoding: zstd\r\n", &bomb).assert_error(413, 307, "256 MiB");

    let mut gzip = GzEncoder::new(Vec::new(), Compression::fast());
    gzip.write_all(b"SELECT 12345").unwrap();
    let gzip = gzip.finish().unwrap();
    let cut = request(&server, "POST /", "Content-Encoding: gzip\r\n", &gzip[..gzip.len() - 5]);
    cut.assert_error(400, 271, "decompress");
}

#[test]
fn a_crash_leaves_nothing_of_what_a_query_has_spilled() {
    let mut server = Server::start_with(&["--query-memory", "1MiB"]);
    let names =
        |server: &Server| -> BTreeSet<_> { server.data().read_dir().unwrap().map(|it| it.unwrap().path()).collect() };
    let (before, _running) = (names(&server), start_post(&server, "", "", b"SELECT uniqExact(number) FROM numbers()"));
    wait_until("it has spilled", || !request(&server, "GET /metrics", "", b"").text().contains("query_spill_bytes 0"));
    server.kill();
    assert_eq!(names(&server), before);
}

#[test]
fn a_flag_caps_what_queries_spill() {
    let server = Server::start_with(&["--query-memory", "1MiB", "--max-spill", "1KiB"]);
    post(&server, "", "SELECT uniqExact(number) FROM numbers()").assert_error(503, 243, "--max-spill");
}

#[test]
fn a_result_that_repeats_a_long_name_is_whole() {
    let (server, name) = (Server::start(), "n".repeat(1 << 20));
    let reply = post(&server, "", format!("SELECT number AS {name} FROM numbers(20) FORMAT JSONEachRow"));
    let shortened = reply.text().replace(&name, "n").replace('"', "");
    assert_eq!(shortened, (0..20).map(|number| format!("{{n:{number}}}\n")).collect::<String>());
}

#[test]
fn rows_that_wait_to_be_stored_count_as_memory() {
    let server = Server::start_with(&["--query-memory", "1MiB"]);
    server.sql("CREATE TABLE t (s String) ENGINE = MergeTree ORDER BY s");
    let insert = |rows| post(&server, "query=INSERT+INTO+t+FORMAT+TSV", format!("{:1000}\n", "x").repeat(rows));
    insert(2000).assert_error(503, 241, "Memory limit");
    assert_eq!([(); 3].map(|()| insert(600).status), [200; 3]);
    assert_eq!(server.sql("SELECT count() FROM t"), "1800\n");
}

/// The rows make two whole blocks, and the first alone takes more memory than an INSERT holds by itself.
#[test]
fn a_small_body_is_all_or_nothing_however_large_its_rows_become() {
    let server = Server::start();
    server.sql("CREATE TABLE t (n UInt8, s String DEFAULT repeat('x', 33000)) ENGINE = MergeTree ORDER BY n");
    let rows = format!("{{\"n\":1{:1017}}}\n", "").repeat(16_400) + "not JSON";
    post(&server, "query=INSERT+INTO+t+FORMAT+JSONEachRow", rows).assert_error(400, 27, "Row 16401");
    assert_eq!(server.sql("SELECT count() FROM t"), "0\n");
}

#[test]
fn only_an_inserts_rows_count_towards_the_memory_of_queries() {
    let server = Server::start_with(&["--query-memory", "1MiB"]);
    let rows = format!("{{\"message\":\"{}\"}}\n", "x".repeat(1000)).repeat(2000);
    assert_eq!(request(&server, "POST /ingest", "", rows.as_bytes()).status, 200);
    post(&server, "", format!("INSERT INTO logs FORMAT JSONEachRow\n{rows}")).assert_error(503, 241, "Memory limit");
    assert_eq!(server.sql("SELECT count() FROM logs"), "2000\n");
}

#[test]
fn an_import_that_stalls_within_a_write_is_cut_off() {
    let server = Server::start_with(&["--peer-timeout", "1"]);
    let mut client = server.client();
    let mut write = ForwardedWrite::new(&mut client, "default", "stalled");
    write.table("t", &[]).unwrap();
    let metrics = || request(&server, "GET /metrics", "", b"").text().to_owned();
    wait_until("it is closed", || metrics().contains("grainlog_open_connections{port=\"native\"} 0"));
    assert_eq!(write.store(Default::default()).unwrap_err().code, ErrorCode::NetworkError);
}
