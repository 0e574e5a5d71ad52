//! Syslog over UDP: a message to a datagram, and no acknowledgement.

use std::io;
use std::net::UdpSocket;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use grainlog_engine::DEFAULT_DATABASE;
use grainlog_ingest::RowWriter;
use grainlog_sql::Database;
use grainlog_types::Result;
use socket2::SockRef;

use super::SyslogOptions;
use super::messages::Messages;
use crate::intake::{self, DatabaseCatalog};
use crate::line::Decoder;

/// Messages are stored together for this long, or until none has come for this long.
const BATCH_TIME: Duration = Duration::from_millis(40);
const BATCH_BYTES: usize = 2 << 20;
const MAX_DATAGRAM_BYTES: usize = 64 << 10;
/// Holds a burst while a batch is stored. The kernel may grant less.
const SOCKET_BYTES: usize = 16 << 20;

pub(super) struct Receiver {
    stopping: Arc<AtomicBool>,
    thread: JoinHandle<()>,
}

impl Receiver {
    pub(super) fn start(socket: UdpSocket, options: SyslogOptions, database: Arc<Database>) -> io::Result<Self> {
        socket.set_read_timeout(Some(BATCH_TIME))?;
        _ = SockRef::from(&socket).set_recv_buffer_size(SOCKET_BYTES);
        let stopping = Arc::new(AtomicBool::new(false));
        let is_stopping = stopping.clone();
        let receive = move || {
            let mut datagram = vec![0; MAX_DATAGRAM_BYTES];
            let mut failures = 0u64;
            loop {
                let is_last = is_stopping.load(Relaxed);
                if let Err(error) = store_batch(&socket, &mut datagram, &options, &database) {
                    failures += 1;
                    // Ever less often, as a full disk fails every batch.
                    if failures.is_power_of_two() {
                        tracing::error!(failures, "Lost syslog messages that came over UDP: {error}");
                    }
                }
                if is_last {
                    return;
                }
            }
        };
        Ok(Self { stopping, thread: thread::Builder::new().name("syslog".into()).spawn(receive)? })
    }

    pub(super) fn stop(self) {
        self.stopping.store(true, Relaxed);
        // A thread that panicked has said so already.
        drop(self.thread.join());
    }
}

fn store_batch(socket: &UdpSocket, datagram: &mut [u8], options: &SyslogOptions, database: &Database) -> Result<()> {
    let mut writer = RowWriter::new(DatabaseCatalog::new(database, DEFAULT_DATABASE, "syslog over UDP".into()));
    let started = Instant::now();
    while started.elapsed() < BATCH_TIME
        && let Ok((length, peer)) = socket.recv_from(datagram)
    {
        let mut messages = Messages::new(options, peer);
        messages.add_datagram(&datagram[..length]);
        writer.note_arrival(intake::now());
        messages.write_rows(&mut writer, BATCH_BYTES)?;
    }
    writer.flush()
}
