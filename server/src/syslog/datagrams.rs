//! Syslog over UDP: a message to a datagram, and no acknowledgement.
//!
//! The kernel drops what does not fit the socket's buffer, which by default holds a few hundred messages. So one thread
//! does nothing but empty it, and another stores what that has gathered.

use std::io;
use std::net::{SocketAddr, UdpSocket};
use std::ops::Range;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::mpsc::{SyncSender, sync_channel};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use grainlog_engine::DEFAULT_DATABASE;
use grainlog_forward::RoutedStream;
use grainlog_ingest::{RowWriter, arrival_time};
use grainlog_sql::{Database, Sender};
use grainlog_types::Result;
use socket2::SockRef;

use super::SyslogOptions;
use super::messages::Messages;
use crate::stream::{Decoder, STOP_GRACE};

/// Messages are stored together for this long, or until none has come for this long.
const BATCH_TIME: Duration = Duration::from_millis(40);
const BATCH_BYTES: usize = 512 << 10;
/// With [`BATCH_TIME`] and [`BATCH_BYTES`], storage may stall for 5 s or fall behind by 64 MiB.
const WAITING_BATCHES: usize = 128;
const MAX_DATAGRAM_BYTES: usize = 64 << 10;
/// Holds a burst while the receiving thread waits for a core. The kernel may grant less.
const SOCKET_BYTES: usize = 16 << 20;

pub(super) struct DatagramListener {
    stopping: Arc<AtomicBool>,
    threads: [JoinHandle<()>; 2],
}

#[derive(Default)]
struct DatagramBatch {
    bytes: Vec<u8>,
    datagrams: Vec<Datagram>,
}

struct Datagram {
    /// Its place among the batch's bytes.
    range: Range<usize>,
    peer: SocketAddr,
    /// In nanoseconds since 1970.
    arrival: i64,
}

impl DatagramListener {
    pub(super) fn start(socket: UdpSocket, options: SyslogOptions, database: Arc<Database>) -> io::Result<Self> {
        socket.set_read_timeout(Some(BATCH_TIME))?;
        _ = SockRef::from(&socket).set_recv_buffer_size(SOCKET_BYTES);
        let stopping = Arc::new(AtomicBool::new(false));
        let (queue, batches) = sync_channel::<DatagramBatch>(WAITING_BATCHES);
        let store = move || {
            let errors = batches.into_iter().filter_map(|batch| batch.store(&options, &database).err());
            let errors = errors.inspect(|error| database.note_failed_write(error));
            // Ever less often, as a full disk fails every batch.
            for (error, failures) in errors.zip(1u64..).filter(|(_, failures)| failures.is_power_of_two()) {
                tracing::error!(failures, "Lost syslog messages that came over UDP: {error}");
            }
        };
        let is_stopping = stopping.clone();
        let threads = [
            thread::Builder::new().name("syslog-store".into()).spawn(store)?,
            thread::Builder::new().name("syslog".into()).spawn(move || receive(&socket, &queue, &is_stopping))?,
        ];
        Ok(Self { stopping, threads })
    }

    pub(super) fn stop(self) {
        self.stopping.store(true, Relaxed);
        // A thread that panicked has said so already.
        self.threads.into_iter().for_each(|thread| drop(thread.join()));
    }
}

fn receive(socket: &UdpSocket, queue: &SyncSender<DatagramBatch>, is_stopping: &AtomicBool) {
    let mut buffer = vec![0; MAX_DATAGRAM_BYTES];
    let mut stopping_since = None;
    loop {
        stopping_since = stopping_since.or_else(|| is_stopping.load(Relaxed).then(Instant::now));
        let batch = DatagramBatch::receive(socket, &mut buffer);
        // The socket may hold several batches when the server is told to stop.
        let is_last = stopping_since.is_some_and(|since| batch.datagrams.is_empty() || since.elapsed() > STOP_GRACE);
        if (!batch.datagrams.is_empty() && queue.send(batch).is_err()) || is_last {
            return;
        }
    }
}

impl DatagramBatch {
    fn receive(socket: &UdpSocket, buffer: &mut [u8]) -> Self {
        let (mut batch, started) = (Self::default(), Instant::now());
        while started.elapsed() < BATCH_TIME
            && batch.bytes.len() + size_of_val(&*batch.datagrams) < BATCH_BYTES
            && let Ok((length, peer)) = socket.recv_from(buffer)
        {
            let range = batch.bytes.len()..batch.bytes.len() + length;
            batch.bytes.extend_from_slice(&buffer[..length]);
            batch.datagrams.push(Datagram { range, peer, arrival: arrival_time() });
        }
        batch
    }

    fn store(self, options: &SyslogOptions, database: &Database) -> Result<()> {
        let stream = RoutedStream::open(database, Sender::anonymous(None), DEFAULT_DATABASE, "syslog over UDP".into())?;
        let mut writer = RowWriter::new(stream);
        for together in self.datagrams.chunk_by(|datagram, next| datagram.peer == next.peer) {
            let mut messages = Messages::new(options, together[0].peer);
            together.iter().for_each(|datagram| messages.add_datagram(&self.bytes[datagram.range.clone()]));
            writer.note_arrival(together[0].arrival);
            messages.release_rows(&mut writer)?;
        }
        writer.flush()
    }
}
