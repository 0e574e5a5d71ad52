//! A native connection's socket, shared between its own thread and the watcher.
//!
//! The thread holds the lock while it reads or writes, and not while it runs SQL. The watcher only tries the lock.

use std::io::{self, BufRead, BufReader, ErrorKind, Write};
use std::net::{Shutdown, TcpStream};
use std::sync::Arc;
use std::time::{Duration, Instant};

use grainlog_engine::{ReadCounts, ReadProgress};
use grainlog_protocol::{ClientPacket, Codec, PackedData, Progress, ServerPacket, network_error};
use grainlog_sql::Written;
use grainlog_types::Result;
use parking_lot::{Mutex, MutexGuard};

use crate::access::Connection;
use crate::execution::contain_panic;
use crate::watcher::{ROUND, Watched};

/// Packets gather up to this size, so that a small reply takes one write.
const WRITE_BYTES: usize = 64 << 10;
const READ_BYTES: usize = 64 << 10;
/// How long a refused client may go on sending before its connection is reset.
const LINGER: Duration = Duration::from_secs(2);

/// Which of the limits on a client's silence holds while the server waits for a packet.
#[derive(Clone, Copy)]
pub(super) enum Pause {
    BetweenRequests,
    WithinRequest,
}

pub(super) struct Link {
    socket: Arc<TcpStream>,
    channel: Mutex<Channel>,
}

/// All of a [`Link`] that is behind its lock.
pub(super) struct Channel {
    pub(super) incoming: BufReader<Connection>,
    pub(super) codec: Codec,
    outgoing: Vec<u8>,
    running: Option<RunningStatement>,
}

pub(super) struct RunningStatement {
    progress: Arc<ReadProgress>,
    /// Progress packets hold increments, so this is what earlier ones have covered, and when.
    reported: (ReadCounts, Instant),
    /// When the socket was last checked for a Cancel or a hang-up.
    attended: Instant,
    /// Whether the client sent Cancel. Any other cancellation is an error, or a cut result would look whole.
    pub(super) withdrawn: bool,
}

impl RunningStatement {
    pub(super) fn counts(&self) -> ReadCounts {
        self.progress.counts()
    }

    pub(super) fn next_progress(&mut self, written: Written) -> Progress {
        let (counts, now) = (self.counts(), Instant::now());
        let (earlier, then) = std::mem::replace(&mut self.reported, (counts, now));
        Progress {
            read_rows: counts.read_rows - earlier.read_rows,
            read_bytes: counts.read_bytes - earlier.read_bytes,
            total_rows: counts.total_rows - earlier.total_rows,
            written_rows: written.rows,
            written_bytes: written.bytes,
            elapsed: now - then,
        }
    }
}

impl Link {
    pub(super) fn new(connection: Connection) -> Self {
        let socket = connection.socket().clone();
        let incoming = BufReader::with_capacity(READ_BYTES, connection);
        let channel = Channel { incoming, codec: Codec::default(), outgoing: Vec::new(), running: None };
        Self { socket, channel: Mutex::new(channel) }
    }

    pub(super) fn lock(&self) -> MutexGuard<'_, Channel> {
        self.channel.lock()
    }

    /// Runs `work` while the watcher looks after the client.
    pub(super) fn watched<T>(&self, progress: Arc<ReadProgress>, work: impl FnOnce() -> T) -> (T, RunningStatement) {
        let now = Instant::now();
        let reported = (ReadCounts::default(), now);
        self.lock().running = Some(RunningStatement { progress, reported, attended: now, withdrawn: false });
        let result = work();
        (result, self.lock().running.take().expect("only this thread ends its query"))
    }

    /// Sends a last packet. Closing with unread input would reset the connection and could lose it, so that is drained.
    pub(super) fn close_with(&self, packet: &ServerPacket) {
        let mut channel = self.lock();
        if channel.send(packet).is_ok()
            && let connection = channel.incoming.get_mut()
            && connection.finish().is_ok()
            && self.socket.shutdown(Shutdown::Write).is_ok()
            && connection.set_deadline(Some(Instant::now() + LINGER)).is_ok()
        {
            _ = io::copy(connection, &mut io::sink());
        }
    }
}

impl Watched for Link {
    fn attend(&self) {
        if let Some(mut channel) = self.channel.try_lock() {
            channel.attend();
        }
    }

    fn socket(&self) -> &TcpStream {
        &self.socket
    }
}

impl Channel {
    /// A client may be idle for long between packets, but not within one.
    pub(super) fn await_packet(&mut self, pause: Pause) -> Result<()> {
        if !self.incoming.buffer().is_empty() {
            return Ok(());
        }
        let connection = self.incoming.get_ref();
        let (socket, limits) = (connection.socket().clone(), connection.slot().limits());
        let patience = match pause {
            Pause::BetweenRequests => limits.idle_timeout,
            Pause::WithinRequest => limits.peer_timeout,
        };
        socket.set_read_timeout(Some(patience)).map_err(network_error)?;
        // A read with a timeout is interrupted by any signal, and by the process being stopped and continued.
        while let Err(error) = self.incoming.fill_buf() {
            if error.kind() != ErrorKind::Interrupted {
                return Err(network_error(error));
            }
        }
        socket.set_read_timeout(Some(limits.peer_timeout)).map_err(network_error)
    }

    pub(super) fn receive(&mut self, pause: Pause) -> Result<ClientPacket<PackedData>> {
        self.await_packet(pause)?;
        ClientPacket::read(&mut self.incoming, self.codec)
    }

    /// Adds a packet to the next write.
    pub(super) fn queue(&mut self, packet: &ServerPacket) {
        packet.write(self.codec, &mut self.outgoing);
    }

    /// Writes all that is queued, and then this packet.
    pub(super) fn send(&mut self, packet: &ServerPacket) -> Result<()> {
        self.queue(packet);
        self.flush()?;
        self.outgoing.shrink_to(WRITE_BYTES);
        Ok(())
    }

    /// Sends part of a result, once enough has gathered.
    pub(super) fn stream(&mut self, packet: &ServerPacket) -> Result<()> {
        let whole_packets = self.outgoing.len();
        let queued = contain_panic(|| {
            self.queue(packet);
            Ok(())
        });
        queued.inspect_err(|_| self.outgoing.truncate(whole_packets))?;
        if self.outgoing.len() >= WRITE_BYTES {
            self.flush()?;
            // While results flow the lock is seldom free, so the watcher's work falls to this thread.
            self.attend();
        }
        Ok(())
    }

    fn flush(&mut self) -> Result<()> {
        let connection = self.incoming.get_mut();
        let written = connection.write_all(&self.outgoing).and_then(|()| connection.flush());
        // After part of a write the stream is beyond repair, so every later write must fail too.
        let written = written.inspect_err(|_| _ = connection.socket().shutdown(Shutdown::Both));
        self.outgoing.clear();
        written.map_err(network_error)
    }

    fn attend(&mut self) {
        let Some(mut running) = self.running.take_if(|running| running.attended.elapsed() >= ROUND) else { return };
        running.attended = Instant::now();
        let socket = self.incoming.get_ref().socket().clone();
        let exchanged = socket.set_nonblocking(true).and_then(|()| self.exchange_without_blocking(&mut running));
        if socket.set_nonblocking(false).and(exchanged).is_err() || running.withdrawn {
            running.progress.cancel();
        }
        self.running = Some(running);
    }

    /// Takes a Cancel and sends progress. An error means that the client has gone.
    fn exchange_without_blocking(&mut self, running: &mut RunningStatement) -> io::Result<()> {
        match unless_blocked(self.incoming.fill_buf())? {
            Some([]) => return Err(ErrorKind::UnexpectedEof.into()),
            Some([ClientPacket::CANCEL_BYTE, ..]) => {
                self.incoming.consume(1);
                running.withdrawn = true;
            }
            // Any other packet waits its turn.
            _ => {}
        }
        // Clients refuse a Progress that comes before an INSERT's header. Up to then an INSERT has read no rows.
        if running.counts().read_rows > 0 && self.outgoing.len() < WRITE_BYTES {
            self.queue(&ServerPacket::Progress(running.next_progress(Written::default())));
        }
        let written = unless_blocked(self.incoming.get_mut().write(&self.outgoing))?;
        self.outgoing.drain(..written.unwrap_or(0));
        unless_blocked(self.incoming.get_mut().flush()).map(drop)
    }
}

fn unless_blocked<T>(result: io::Result<T>) -> io::Result<Option<T>> {
    match result {
        Err(error) if error.kind() == ErrorKind::WouldBlock => Ok(None),
        result => result.map(Some),
    }
}
