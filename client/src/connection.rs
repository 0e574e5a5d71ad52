//! One connection to a server.

use std::io::{BufRead, BufReader, ErrorKind, Write};
use std::net::{Shutdown, ToSocketAddrs};
use std::time::{Duration, Instant};

use grainlog_protocol::{
    ClientHello, ClientPacket, Codec, Data, Granules, Progress, Query, Revision, ServerPacket, network_error,
};
use grainlog_types::{Error, ErrorCode, Field, Result};
use uuid::Uuid;

use crate::script::begins_with;
use crate::transport::{TIMEOUT, Transport};

/// How often an [`Observer`] hears from a query whose server is silent.
const TICK: Duration = Duration::from_millis(50);

/// A session on a server, which runs one statement at a time.
pub struct Client {
    stream: BufReader<Transport>,
    codec: Codec,
}

/// Empty names mean `default`.
#[derive(Default)]
pub(crate) struct Login<'a> {
    pub(crate) database: &'a str,
    pub(crate) user: &'a str,
    pub(crate) password: &'a str,
}

/// Follows a statement while it runs.
pub(crate) trait Observer {
    /// For this statement alone.
    fn settings(&self) -> Vec<(String, String)> {
        Vec::new()
    }

    /// The first call brings the columns and no rows. An error closes the connection.
    fn data(&mut self, data: Data) -> Result<()>;

    /// Gives the rows of an INSERT whose SQL has none. An error cancels it.
    fn send_rows(&mut self, _columns: &[Field], _send: &mut dyn FnMut(Data) -> Result<()>) -> Result<()> {
        Err(no_rows())
    }

    /// Called with the totals so far, before each packet and while none comes. Returns whether to cancel.
    fn tick(&mut self, _progress: &Progress) -> bool {
        false
    }
}

/// What a statement did.
#[derive(Default)]
pub(crate) struct Summary {
    pub(crate) query_id: String,
    /// None for a statement that has no result.
    pub(crate) result_rows: Option<u64>,
    pub(crate) progress: Progress,
    pub(crate) granules: Option<Granules>,
    pub(crate) elapsed: Duration,
    pub(crate) cancelled: bool,
}

impl Client {
    /// Connects as the user `default`, in the database `default`.
    pub fn connect(address: impl ToSocketAddrs) -> Result<Self> {
        Self::log_in(Transport::connect(address).map_err(network_error)?, Login::default())
    }

    pub(crate) fn log_in(transport: Transport, login: Login<'_>) -> Result<Self> {
        let mut client = Self { stream: BufReader::with_capacity(64 << 10, transport), codec: Codec::default() };
        client.greet(login)?;
        Ok(client)
    }

    fn greet(&mut self, Login { database, user, password }: Login<'_>) -> Result<()> {
        let hello = ClientHello {
            name: ClientHello::OWN_NAME.into(),
            revision: Revision::LATEST.number(),
            database: database.into(),
            user: user.into(),
            password: password.into(),
            ..ClientHello::default()
        };
        self.write(|out| hello.write(out))?;
        let revision = match self.receive_promptly()? {
            ServerPacket::Hello(hello) => Revision::agree(hello.revision)?,
            ServerPacket::Exception(error) => return Err(error),
            _ => return Err(unexpected_packet()),
        };
        self.codec.revision = revision;
        self.write(|out| ClientHello::write_addendum(revision, out))
    }

    /// Whether the server still answers on this connection.
    pub fn is_alive(&mut self) -> bool {
        self.send(&[ClientPacket::Ping]).is_ok() && matches!(self.receive_promptly(), Ok(ServerPacket::Pong))
    }

    /// Sends an Import packet, and gives the answer. The crate `grainlog-forward` defines the bytes of both.
    pub fn import(&mut self, request: Vec<u8>) -> Result<Vec<u8>> {
        self.send(&[ClientPacket::Import(request)])?;
        match ServerPacket::read(&mut self.stream, self.codec)? {
            ServerPacket::Import(answer) => Ok(answer),
            ServerPacket::Exception(error) => Err(error),
            _ => Err(unexpected_packet()),
        }
    }

    pub(crate) fn execute(&mut self, sql: &str, observer: &mut dyn Observer) -> Result<Summary> {
        // Left in the middle of a reply, the connection would give its rest as the answer to the next statement.
        self.exchange(sql, observer).inspect_err(|_| _ = self.stream.get_ref().socket.shutdown(Shutdown::Both))?
    }

    /// The inner error is the statement's, after which the connection is still usable.
    fn exchange(&mut self, sql: &str, observer: &mut dyn Observer) -> Result<Result<Summary>> {
        let started = Instant::now();
        let mut summary = Summary { query_id: Uuid::new_v4().to_string(), ..Summary::default() };
        let (id, settings) = (summary.query_id.clone(), observer.settings());
        let query = Query { id, sql: sql.into(), settings, ..Query::default() };
        self.send(&[ClientPacket::Query(query), ClientPacket::end_of_data()])?;
        let (mut sent_cancel, mut rows_failure) = (false, None);
        loop {
            if observer.tick(&summary.progress) && !sent_cancel {
                (sent_cancel, summary.cancelled) = (true, true);
                self.send(&[ClientPacket::Cancel])?;
            }
            if !self.packet_arrives_within(TICK)? {
                continue;
            }
            match ServerPacket::read(&mut self.stream, self.codec)? {
                // To an INSERT, a header means that the server waits for blocks.
                ServerPacket::Data(_) if sent_cancel => {}
                ServerPacket::Data(header) if begins_with(sql, &["INSERT"]) => {
                    rows_failure = match self.send_rows(&header.fields, observer) {
                        Ok(sent) => sent.err(),
                        Err(error) => return Ok(Err(error)),
                    };
                    self.send(&[if rows_failure.is_some() {
                        ClientPacket::Cancel
                    } else {
                        ClientPacket::end_of_data()
                    }])?;
                }
                ServerPacket::Data(data) if data.is_end() => {}
                ServerPacket::Data(data) => observer.data(data)?,
                // Our blocks say which values their rows leave out, so DEFAULTs are left to the server.
                ServerPacket::TableColumns(_) => {}
                ServerPacket::Progress(more) => summary.progress.add(more),
                ServerPacket::ProfileInfo(info) => summary.result_rows = Some(info.rows),
                ServerPacket::ProfileEvents(granules) => {
                    summary.granules = granules;
                    // Only a statement that ran to its end has these. Unless it is a query, our Cancel came too late.
                    summary.cancelled &= summary.result_rows.is_some();
                }
                // We cancelled the INSERT for a failure of our own, and the server adds how many rows it had stored.
                ServerPacket::Exception(error) if let Some(Error { code, message }) = &rows_failure => {
                    return Ok(Err(Error::new(*code, format!("{message}. {}", error.message))));
                }
                ServerPacket::Exception(error) => return Ok(Err(error)),
                ServerPacket::EndOfStream if let Some(error) = rows_failure.take() => return Ok(Err(error)),
                ServerPacket::EndOfStream => return Ok(Ok(Summary { elapsed: started.elapsed(), ..summary })),
                ServerPacket::Hello(_)
                | ServerPacket::Pong
                | ServerPacket::TablesStatus(_)
                | ServerPacket::Import(_) => {
                    return Err(unexpected_packet());
                }
            }
        }
    }

    /// The outer error is the server's, which has ended the statement. The answer to each block is taken just before
    /// the next is sent, so that both sides work at once.
    fn send_rows(&mut self, columns: &[Field], observer: &mut dyn Observer) -> Result<Result<()>> {
        let (mut is_answer_due, mut answer) = (false, Ok(()));
        let sent = observer.send_rows(columns, &mut |data| {
            if std::mem::replace(&mut is_answer_due, self.codec.acknowledges_blocks()) {
                answer = self.receive_acknowledgement();
            }
            answer.clone().and_then(|()| self.send(&[ClientPacket::Data { table: String::new(), data }]))
        });
        answer.and_then(|()| if is_answer_due { self.receive_acknowledgement() } else { Ok(()) }).map(|()| sent)
    }

    fn receive_acknowledgement(&mut self) -> Result<()> {
        match ServerPacket::read(&mut self.stream, self.codec)? {
            ServerPacket::Exception(error) => Err(error),
            _ => Ok(()),
        }
    }

    fn receive_promptly(&mut self) -> Result<ServerPacket> {
        if !self.packet_arrives_within(TIMEOUT)? {
            return Err(network_error(ErrorKind::TimedOut.into()));
        }
        ServerPacket::read(&mut self.stream, self.codec)
    }

    /// The timeout covers only the wait for a packet, because a read cannot be resumed in the middle of one.
    fn packet_arrives_within(&mut self, timeout: Duration) -> Result<bool> {
        if !self.stream.buffer().is_empty() {
            return Ok(true);
        }
        self.stream.get_ref().socket.set_read_timeout(Some(timeout)).map_err(network_error)?;
        let arrived = match self.stream.fill_buf() {
            Ok(_) => true,
            Err(error)
                if matches!(error.kind(), ErrorKind::WouldBlock | ErrorKind::TimedOut | ErrorKind::Interrupted) =>
            {
                false
            }
            Err(error) => return Err(network_error(error)),
        };
        self.stream.get_ref().socket.set_read_timeout(None).map_err(network_error)?;
        Ok(arrived)
    }

    fn send(&mut self, packets: &[ClientPacket]) -> Result<()> {
        let codec = self.codec;
        self.write(|out| packets.iter().for_each(|packet| packet.write(codec, out)))
    }

    fn write(&mut self, encode: impl FnOnce(&mut Vec<u8>)) -> Result<()> {
        let mut bytes = Vec::new();
        encode(&mut bytes);
        let transport = self.stream.get_mut();
        transport.write_all(&bytes).and_then(|()| transport.flush()).map_err(network_error)
    }
}

pub(crate) fn no_rows() -> Error {
    let message = "The INSERT has no rows. Put them within the statement, or pipe them to a client that has --query";
    Error::new(ErrorCode::BadArguments, message)
}

fn unexpected_packet() -> Error {
    Error::new(ErrorCode::UnexpectedPacketFromServer, "The server sent a packet out of turn")
}
