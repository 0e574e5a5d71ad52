//! The native protocol, packet by packet: the turns that a stock driver never takes.

use std::io::{BufReader, Read, Write};
use std::net::{Shutdown, TcpStream};

use grainlog_protocol::{ClientHello, ClientPacket, Codec, Data, Query, Revision, ServerPacket};
use grainlog_types::{Error, ErrorCode, Result};

use crate::harness::{ENDLESS, PATIENCE, Server, wait_for_endless};

pub(crate) struct Connection {
    stream: BufReader<TcpStream>,
    codec: Codec,
}

impl Connection {
    pub(crate) fn open(server: &Server) -> Self {
        Self::greet(server, ClientHello { revision: Revision::LATEST.number(), ..ClientHello::default() }).unwrap()
    }

    pub(crate) fn greet(server: &Server, hello: ClientHello) -> Result<Self> {
        let socket = TcpStream::connect(server.native).unwrap();
        socket.set_read_timeout(Some(PATIENCE)).unwrap();
        let mut connection = Self { stream: BufReader::new(socket), codec: Codec::default() };
        connection.write(|out| hello.write(out));
        if let ServerPacket::Exception(error) = connection.receive() {
            return Err(error);
        }
        let revision = Revision::agree(hello.revision)?;
        connection.codec.revision = revision;
        connection.write(|out| ClientHello::write_addendum(revision, out));
        Ok(connection)
    }

    pub(crate) fn write(&mut self, encode: impl FnOnce(&mut Vec<u8>)) {
        let mut bytes = Vec::new();
        encode(&mut bytes);
        self.stream.get_mut().write_all(&bytes).unwrap();
    }

    /// In one write.
    fn send(&mut self, packets: &[ClientPacket]) {
        let codec = self.codec;
        self.write(|out| packets.iter().for_each(|packet| packet.write(codec, out)));
    }

    fn query(&self, sql: &str) -> ClientPacket {
        ClientPacket::Query(Query { sql: sql.into(), compressed: self.codec.compressed, ..Query::default() })
    }

    pub(crate) fn start(&mut self, sql: &str) {
        self.send(&[self.query(sql), ClientPacket::end_of_data()]);
    }

    fn receive(&mut self) -> ServerPacket {
        ServerPacket::read(&mut self.stream, self.codec).unwrap()
    }

    /// Waits until the server closes it.
    pub(crate) fn assert_closed(mut self) {
        assert_eq!(self.stream.read(&mut [0]).unwrap(), 0);
    }

    /// The blocks up to the end of the reply.
    pub(crate) fn finish(&mut self) -> Result<Vec<Data>, Error> {
        let mut blocks = Vec::new();
        loop {
            match self.receive() {
                ServerPacket::Data(data) => blocks.push(data),
                ServerPacket::Exception(error) => return Err(error),
                ServerPacket::EndOfStream => return Ok(blocks),
                _ => {}
            }
        }
    }

    /// The last block of a result, as the packet that inserts it.
    fn rows_of(&mut self, sql: &str) -> ClientPacket {
        self.start(sql);
        ClientPacket::Data { table: String::new(), data: self.finish().unwrap().pop().unwrap() }
    }

    #[track_caller]
    fn assert_usable(&mut self) {
        self.send(&[ClientPacket::Ping]);
        assert!(matches!(self.receive(), ServerPacket::Pong));
    }

    #[track_caller]
    fn assert_closed_with(&mut self, code: ErrorCode) {
        assert_eq!(self.finish().unwrap_err().code, code);
        assert_eq!(self.stream.read(&mut [0]).unwrap(), 0);
    }
}

const CREATE: &str = "CREATE TABLE t (n UInt64) ENGINE = MergeTree ORDER BY n";

#[test]
fn every_revision_selects_and_inserts() {
    let server = Server::start();
    server.sql(CREATE);
    for revision in 54412..=54461 {
        let mut connection = Connection::greet(&server, ClientHello { revision, ..ClientHello::default() }).unwrap();
        connection.codec.compressed = revision % 2 == 0;
        let rows = connection.rows_of("SELECT number AS n FROM numbers(3)");
        connection.start("INSERT INTO t FORMAT Native");
        assert!(matches!(connection.receive(), ServerPacket::TableColumns(_)));
        assert!(matches!(connection.receive(), ServerPacket::Data(header) if header.fields[0].name == "n"));
        connection.send(&[rows, ClientPacket::end_of_data()]);
        assert!(connection.finish().unwrap().is_empty());
        connection.assert_usable();
    }
    assert_eq!(server.sql("SELECT count() FROM t"), "150\n");
}

#[test]
fn an_insert_describes_its_columns_and_those_that_their_defaults_read() {
    let server = Server::start();
    server.sql(
        r"CREATE TABLE t (n UInt8, twice UInt16 MATERIALIZED n * 2, unused Date,
            `a\`b` String DEFAULT concat('\t', toString(twice))) ORDER BY n",
    );
    let first_packet = |revision| {
        let mut connection = Connection::greet(&server, ClientHello { revision, ..ClientHello::default() }).unwrap();
        connection.codec.compressed = true;
        connection.start(r"INSERT INTO t (`a\`b`) FORMAT JSONEachRow");
        connection.receive()
    };
    let ServerPacket::TableColumns(description) = first_packet(54460) else { panic!("no description") };
    assert_eq!(
        description,
        "columns format version: 1\n3 columns:\n`n` UInt8\n`twice` UInt16\tMATERIALIZED\tn * 2\n\
         `a\\`b` String\tDEFAULT\tconcat('\\\\t', toString(twice))\n"
    );
    assert!(matches!(first_packet(54410), ServerPacket::TableColumns(text) if text.contains("CAST(n * 2 AS UInt16)")));
    assert!(matches!(first_packet(54409), ServerPacket::Data(_)));
}

#[test]
fn the_handshake_refuses_with_a_cause() {
    let server = Server::start();
    let good = ClientHello { revision: 54460, ..ClientHello::default() };
    for (hello, code) in [
        (ClientHello { user: "root".into(), ..good.clone() }, ErrorCode::AuthenticationFailed),
        (ClientHello { password: "x".into(), ..good.clone() }, ErrorCode::AuthenticationFailed),
        (ClientHello { database: "missing".into(), ..good.clone() }, ErrorCode::UnknownDatabase),
        (ClientHello { revision: 54000, ..good.clone() }, ErrorCode::NotImplemented),
        (ClientHello { name: "x".repeat(1 << 20), ..good.clone() }, ErrorCode::TooManyBytes),
    ] {
        assert_eq!(Connection::greet(&server, hello).err().unwrap().code, code);
    }
    let mut socket = TcpStream::connect(server.native).unwrap();
    socket.write_all(b"GET /ping HTTP/1.1\r\n\r\n").unwrap();
    assert!(std::io::read_to_string(socket).unwrap().contains("native port"));
}

#[test]
fn a_failed_statement_leaves_the_connection_usable() {
    let server = Server::start();
    server.sql(CREATE);
    let mut connection = Connection::open(&server);
    for (sql, code) in [
        ("SELECT FROM WHERE", ErrorCode::SyntaxError),
        ("SELECT intDiv(1, 199999 - number) FROM numbers(200000)", ErrorCode::IllegalDivision),
    ] {
        connection.start(sql);
        assert_eq!(connection.finish().unwrap_err().code, code);
        connection.assert_usable();
    }

    let (good, bad) = (connection.rows_of("SELECT 1 AS n"), connection.rows_of("SELECT 'text' AS n"));
    connection.send(&[connection.query("SELECT 1"), good.clone(), ClientPacket::end_of_data()]);
    assert!(connection.finish().unwrap_err().message.contains("External tables"));

    connection.start("INSERT INTO t VALUES");
    connection.send(&[good.clone(), bad, good.clone(), ClientPacket::end_of_data()]);
    assert_eq!(connection.finish().unwrap_err().code, ErrorCode::CannotParseText);
    connection.start("INSERT INTO t VALUES");
    connection.send(&[good, ClientPacket::Cancel]);
    connection.finish().unwrap();
    connection.assert_usable();
    assert_eq!(server.sql("SELECT count() FROM t"), "0\n");
}

#[test]
fn a_packet_out_of_turn_closes_the_connection() {
    let server = Server::start();
    let mut connection = Connection::open(&server);
    connection.write(|out| out.extend([99, 1, 2, 3]));
    connection.assert_closed_with(ErrorCode::UnknownPacketFromClient);
    let mut connection = Connection::open(&server);
    connection.send(&[ClientPacket::end_of_data()]);
    connection.assert_closed_with(ErrorCode::UnexpectedPacketFromClient);
}

#[test]
fn a_query_with_no_rows_yet_reports_progress_and_can_be_cancelled() {
    let server = Server::start();
    let mut connection = Connection::open(&server);
    connection.start(ENDLESS);
    while !matches!(connection.receive(), ServerPacket::Progress(progress) if progress.read_rows > 0) {}
    connection.send(&[ClientPacket::Cancel]);
    assert!(connection.finish().unwrap().is_empty());

    // A Cancel that is read together with its query, and one that comes too late for any.
    connection.send(&[connection.query(ENDLESS), ClientPacket::end_of_data(), ClientPacket::Cancel]);
    connection.finish().unwrap();
    connection.send(&[ClientPacket::Cancel]);
    connection.assert_usable();
}

#[test]
fn flowing_rows_can_be_cancelled() {
    let server = Server::start();
    let mut connection = Connection::open(&server);
    connection.start("SELECT number FROM numbers(1000000000000000)");
    while !matches!(connection.receive(), ServerPacket::Data(data) if data.block.rows > 0) {}
    connection.send(&[ClientPacket::Cancel]);
    connection.finish().unwrap();
    connection.assert_usable();
}

#[test]
fn a_hang_up_stops_the_query_and_never_looks_like_its_end() {
    let server = Server::start();
    let [mut gone, mut half_closed] = [(); 2].map(|()| Connection::open(&server));
    gone.start(ENDLESS);
    half_closed.start(ENDLESS);
    wait_for_endless(&server, 2);
    drop(gone);
    half_closed.stream.get_ref().shutdown(Shutdown::Write).unwrap();
    half_closed.assert_closed_with(ErrorCode::QueryWasCancelled);
    wait_for_endless(&server, 0);
}
