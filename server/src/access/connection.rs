//! A blocking connection, with or without TLS.

use std::io::{self, ErrorKind, Read, Write};
use std::net::{SocketAddr, TcpStream};
use std::sync::Arc;
use std::time::Instant;

use grainlog_sql::Rights;
use grainlog_types::{Error, Result};
use rustls::{ServerConnection, Stream};
use socket2::SockRef;

use super::sender_key::Proof;
use super::{HANDSHAKE_TIMEOUT, Slot, User};

/// All that a web page can make a browser send unasked.
const HTTP_OPENINGS: [&[u8]; 4] = [b"GET /", b"POST /", b"HEAD /", b"OPTIONS /"];

/// With TLS, a peer that closes without saying so reads as [`ErrorKind::UnexpectedEof`].
pub(crate) struct Connection {
    socket: DeadlineSocket,
    tls: Option<Box<ServerConnection>>,
    slot: Slot,
    has_spoken: bool,
}

impl Connection {
    /// Blocks for TLS's handshake, if the server speaks TLS.
    pub(crate) fn open(stream: TcpStream, slot: Slot) -> io::Result<Self> {
        let stream = Arc::new(stream);
        slot.configure(SockRef::from(&*stream))?;
        let mut socket = DeadlineSocket { stream, deadline: Some(Instant::now() + HANDSHAKE_TIMEOUT) };
        let mut tls = slot.tls().map(ServerConnection::new).transpose().map_err(io::Error::other)?.map(Box::new);
        while let Some(tls) = tls.as_mut().filter(|tls| tls.is_handshaking()) {
            tls.complete_io(&mut socket)
                .map_err(|error| io::Error::new(error.kind(), format!("The TLS handshake failed: {error}")))?;
        }
        let mut connection = Self { socket, tls, slot, has_spoken: false };
        connection.set_deadline(None)?;
        Ok(connection)
    }

    pub(crate) fn socket(&self) -> &Arc<TcpStream> {
        &self.socket.stream
    }

    pub(crate) fn slot(&self) -> &Slot {
        &self.slot
    }

    /// Bounds all reads together, which a peer cannot stretch by sending a byte at a time. It replaces the socket's
    /// read timeout, and `None` leaves it with none.
    pub(crate) fn set_deadline(&mut self, deadline: Option<Instant>) -> io::Result<()> {
        self.socket.deadline = deadline;
        self.socket.stream.set_read_timeout(None)
    }

    pub(crate) fn certified_user(&self) -> Option<User> {
        self.slot.certified_user(self.tls.as_ref()?)
    }

    /// The sender at the other end, for a protocol that has no login of its own.
    pub(crate) fn certified_sender(&self, peer: SocketAddr) -> Result<User> {
        let user = self.certified_user().or_else(|| self.slot.gate().recognise("", ""));
        let refusal = || match self.tls {
            Some(_) => self.refuse(peer, "", "the sender has no user's certificate"),
            None => self.slot.gate().refuse("a sender needs a user's certificate, and so the server needs TLS"),
        };
        self.admit_sender(user.ok_or_else(refusal)?, peer)
    }

    /// The sender at the other end of the line port, who may prove a key in place of a certificate.
    pub(crate) fn line_sender(&mut self, peer: SocketAddr) -> anyhow::Result<User> {
        let gate = self.slot.gate().clone();
        let Some(users) = gate.users.as_ref().filter(|_| self.certified_user().is_none()) else {
            return Ok(self.certified_sender(peer)?);
        };
        self.set_deadline(Some(Instant::now() + HANDSHAKE_TIMEOUT))?;
        let proof = Proof::ask(self).map_err(|cause| match cause.is::<io::Error>() {
            // A peer that only connects and leaves, as a health check does, has not tried to log in.
            true => cause,
            false => self.refuse(peer, "", &cause.to_string()).into(),
        })?;
        self.set_deadline(None)?;
        let wrong = || self.refuse(peer, &proof.name, "the key is wrong, or there is no such user");
        Ok(self.admit_sender(users.proved_by(&proof).ok_or_else(wrong)?, peer)?)
    }

    fn admit_sender(&self, user: User, peer: SocketAddr) -> Result<User> {
        self.slot.gate().note_login(peer, &user, self.slot.port_name());
        user.require(Rights::Ingest, "send logs").map(|()| user)
    }

    fn refuse(&self, peer: SocketAddr, name: &str, cause: &str) -> Error {
        self.slot.gate().note_failed_login(peer, name, self.slot.port_name());
        self.slot.gate().refuse(cause)
    }

    /// Tells a TLS peer that the close that follows is meant.
    pub(crate) fn finish(&mut self) -> io::Result<()> {
        self.tls.iter_mut().for_each(|tls| tls.send_close_notify());
        self.flush()
    }
}

impl Read for Connection {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let count = match &mut self.tls {
            Some(tls) => Stream::new(&mut **tls, &mut self.socket).read(buffer),
            None => self.socket.read(buffer),
        }?;
        // A listener that skips bad lines would otherwise store what a web page posts to it.
        let is_first = !std::mem::replace(&mut self.has_spoken, true);
        if is_first && HTTP_OPENINGS.iter().any(|opening| buffer[..count].starts_with(opening)) {
            let advice =
                format!("This is Grainlog's {} port. HTTP has its own, by default 8123", self.slot.port_name());
            self.write_all(format!("HTTP/1.0 400 Bad Request\r\n\r\n{advice}.\n").as_bytes())?;
            self.finish()?;
            return Err(io::Error::other("the peer speaks HTTP"));
        }
        Ok(count)
    }
}

/// With TLS, what is written may wait for the next write or for `flush`.
impl Write for Connection {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.flush()?;
        match &mut self.tls {
            Some(tls) => tls.writer().write(bytes),
            None => self.socket.write(bytes),
        }
    }

    fn flush(&mut self) -> io::Result<()> {
        while let Some(tls) = self.tls.as_mut().filter(|tls| tls.wants_write()) {
            tls.write_tls(&mut self.socket)?;
        }
        Ok(())
    }
}

struct DeadlineSocket {
    stream: Arc<TcpStream>,
    deadline: Option<Instant>,
}

impl Read for DeadlineSocket {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        if let Some(deadline) = self.deadline {
            let left = deadline.checked_duration_since(Instant::now()).filter(|left| !left.is_zero());
            self.stream.set_read_timeout(Some(left.ok_or(ErrorKind::TimedOut)?))?;
        }
        // To rustls, `WouldBlock` is a reason to try again.
        self.stream.as_ref().read(buffer).map_err(|error| match error.kind() {
            ErrorKind::WouldBlock if self.deadline.is_some() => ErrorKind::TimedOut.into(),
            _ => error,
        })
    }
}

impl Write for DeadlineSocket {
    fn write(&mut self, bytes: &[u8]) -> io::Result<usize> {
        self.stream.as_ref().write(bytes)
    }

    fn write_vectored(&mut self, pieces: &[io::IoSlice<'_>]) -> io::Result<usize> {
        self.stream.as_ref().write_vectored(pieces)
    }

    fn flush(&mut self) -> io::Result<()> {
        Ok(())
    }
}
