//! One sender's stream, from its first byte to the acknowledgement.

use std::io::{self, ErrorKind};
use std::net::{SocketAddr, TcpStream};
use std::time::{Duration, Instant};

use grainlog_engine::DEFAULT_DATABASE;
use grainlog_forward::RoutedStream;
use grainlog_ingest::{RowWriter, arrival_time};
use grainlog_sql::Sender;
use grainlog_types::{Error, Result};
use socket2::{SockRef, TcpKeepalive};

use super::{Decoder, ListenerState, StreamProtocol, StreamWriter};
use crate::access::{self, Slot, User};

/// Rows are appended when the sender pauses for this long, or when the first of them is [`MAX_BATCH_AGE`] old. With
/// the engine's own wait before a commit, that leaves about half of the promised 200 ms for the disk.
const PAUSE: Duration = Duration::from_millis(10);
const MAX_BATCH_AGE: Duration = Duration::from_millis(40);

/// How often a quiet connection looks at the clock and at whether the server is stopping. Shutting its socket down
/// would wake it sooner, but would look like the end of the stream, which must come from the sender alone.
const QUIET_POLL: Duration = Duration::from_millis(250);
const OPEN_QUOTE_SILENCE: Duration = Duration::from_secs(5);
/// How long a stopping server goes on reading from a sender that does not pause.
pub(crate) const STOP_GRACE: Duration = Duration::from_secs(1);

/// After this much silence the kernel asks whether the sender is still there, and again as often.
const KEEPALIVE_INTERVAL: Duration = Duration::from_secs(60);
/// Enough to outlast a network's outage of some minutes.
const KEEPALIVE_PROBES: u32 = 15;

/// A read's share of a batch. It keeps the input in the processor's cache while it is parsed.
const READS_PER_BATCH: usize = 8;

/// Unless the stream ends and all of it is stored, dropping `stream` resets it.
pub(super) fn serve(
    stream: TcpStream,
    peer: SocketAddr,
    protocol: &impl StreamProtocol,
    slot: Slot,
    state: &ListenerState,
) -> anyhow::Result<()> {
    let mut stream = access::Connection::open(stream, slot)?;
    let (user, decoder) = protocol.admit(&mut stream, peer)?;
    keep_alive(stream.socket())?;
    let sender = user.as_ref().map_or_else(|| Sender::anonymous(Some(peer.ip())), |user| user.sending_from(peer));
    let count = |error: &Error| state.database.note_failed_write(error);
    let writer = RowWriter::new(
        RoutedStream::open(&state.database, sender, DEFAULT_DATABASE, peer.to_string()).inspect_err(count)?,
    );
    let mut connection = SenderConnection { stream, user, state, decoder, writer, timeout: None };
    match connection.store_all().inspect_err(count)? {
        Ending::Complete => {
            SockRef::from(&**connection.stream.socket()).set_linger(None)?;
            // It fails only if the sender has gone without waiting.
            _ = connection.stream.finish();
            Ok(())
        }
        Ending::Stopped => Ok(()),
        Ending::Broken(error) => Err(error.into()),
    }
}

/// A sender may be silent for days, and some never connect again after a reset, as Python's syslog handler does not.
/// So only one that has vanished is dropped.
fn keep_alive(socket: &TcpStream) -> io::Result<()> {
    let socket = SockRef::from(socket);
    // This timeout would end the connection before the probes do. Its use is to bound writes, and we make none here.
    #[cfg(target_os = "linux")]
    socket.set_tcp_user_timeout(None)?;
    let probes = TcpKeepalive::new().with_time(KEEPALIVE_INTERVAL).with_interval(KEEPALIVE_INTERVAL);
    socket.set_tcp_keepalive(&probes.with_retries(KEEPALIVE_PROBES))
}

struct SenderConnection<'a, D> {
    stream: access::Connection,
    user: Option<User>,
    state: &'a ListenerState,
    decoder: D,
    writer: StreamWriter,
    /// The socket's read timeout, kept here so that it is set only when it changes.
    timeout: Option<Duration>,
}

/// However the stream ends, its whole lines are stored.
enum Ending {
    Complete,
    Stopped,
    Broken(io::Error),
}

impl<D: Decoder> SenderConnection<'_, D> {
    /// An `Err` means that storage failed. A failure of the socket is an [`Ending`].
    fn store_all(&mut self) -> Result<Ending> {
        let ending = self.receive()?;
        self.flush()?;
        self.writer.catalog().commit().map(|()| ending)
    }

    fn receive(&mut self) -> Result<Ending> {
        let mut batch_start = Instant::now();
        let mut silence = Duration::ZERO;
        loop {
            let has_rows = self.writer.pending_bytes() > 0 || self.decoder.holds_rows();
            let timeout = if has_rows { PAUSE } else { QUIET_POLL };
            let read = self.read(timeout);
            if let Some(Err(error)) = self.user.as_ref().map(User::check_current) {
                return Ok(Ending::Broken(io::Error::other(error)));
            }
            let stopping_for = self.state.stopping_since.get().map(Instant::elapsed);
            match read {
                Ok(count) => {
                    silence = Duration::ZERO;
                    if !has_rows {
                        batch_start = Instant::now();
                    }
                    self.write_lines()?;
                    if count == 0 {
                        return Ok(Ending::Complete);
                    }
                    if stopping_for.is_some_and(|elapsed| elapsed > STOP_GRACE) {
                        return Ok(Ending::Stopped);
                    }
                    if batch_start.elapsed() >= MAX_BATCH_AGE {
                        self.flush()?;
                    }
                }
                // `TimedOut` is not this, but the end of the keepalive probes.
                Err(error) if error.kind() == ErrorKind::WouldBlock => {
                    silence += timeout;
                    if silence >= OPEN_QUOTE_SILENCE {
                        self.decoder.note_silence();
                        self.write_lines()?;
                    }
                    if stopping_for.is_some() {
                        return Ok(Ending::Stopped);
                    }
                    self.flush()?;
                    if !has_rows {
                        self.decoder.shrink();
                    }
                }
                Err(error) if error.kind() == ErrorKind::Interrupted => {}
                Err(error) => return Ok(Ending::Broken(error)),
            }
        }
    }

    fn read(&mut self, timeout: Duration) -> io::Result<usize> {
        if self.timeout.replace(timeout) != Some(timeout) {
            self.stream.socket().set_read_timeout(self.timeout)?;
        }
        self.decoder.read_from(&mut self.stream, self.writer.catalog().batch_bytes() / READS_PER_BATCH)
    }

    fn flush(&mut self) -> Result<()> {
        self.decoder.release_rows(&mut self.writer)?;
        self.writer.flush()
    }

    fn write_lines(&mut self) -> Result<()> {
        self.writer.note_arrival(arrival_time());
        self.decoder.write_rows(&mut self.writer)
    }
}
