//! The TCP ports that take a stream of lines, in line protocol or syslog, with a thread for each connection.
//!
//! A clean close is the only acknowledgement. So every socket is set to reset when it closes, for whatever reason, and
//! that is undone only once all of its rows are durable.

mod connection;
mod protocol;

use std::io;
use std::net::{SocketAddr, TcpListener, TcpStream};
use std::sync::{Arc, OnceLock};
use std::thread::{self, JoinHandle};
use std::time::{Duration, Instant};

use grainlog_sql::Database;
use socket2::SockRef;

pub(crate) use self::connection::STOP_GRACE;
pub(crate) use self::protocol::{Decoder, LineProtocol, StreamProtocol, StreamWriter};
use crate::access::{Port, Slot};

/// Without a pause, running out of file descriptors would spin a core.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);

pub(crate) struct StreamListener {
    address: SocketAddr,
    state: Arc<ListenerState>,
    acceptor: JoinHandle<()>,
}

struct ListenerState {
    database: Arc<Database>,
    stopping_since: OnceLock<Instant>,
}

impl StreamListener {
    pub(crate) fn start(
        listener: TcpListener,
        protocol: impl StreamProtocol,
        port: Port,
        database: Arc<Database>,
    ) -> io::Result<Self> {
        // Sockets inherit this, which covers a process that dies just as it accepts one.
        SockRef::from(&listener).set_linger(Some(Duration::ZERO))?;
        let address = listener.local_addr()?;
        let state = Arc::new(ListenerState { database, stopping_since: OnceLock::new() });
        let acceptor = thread::Builder::new().name("line-accept".into()).spawn({
            let state = Arc::clone(&state);
            move || state.accept_until_stopped(listener, &protocol, &port)
        })?;
        Ok(Self { address, state, acceptor })
    }

    /// Stores the lines that have arrived, resets every connection whose stream has not ended, and waits for them all.
    pub(crate) fn stop(self) {
        self.state.stopping_since.get_or_init(Instant::now);
        // Only a connection wakes `accept`. If this one fails, others or errors are keeping it awake already.
        drop(TcpStream::connect_timeout(&self.address, Duration::from_secs(1)));
        if self.acceptor.join().is_err() {
            tracing::error!("A sender's thread had panicked");
        }
    }
}

impl ListenerState {
    fn accept_until_stopped<P: StreamProtocol>(&self, listener: TcpListener, protocol: &P, port: &Port) {
        thread::scope(|scope| {
            while self.stopping_since.get().is_none() {
                let served = listener.accept().and_then(|(stream, peer)| {
                    SockRef::from(&stream).set_linger(Some(Duration::ZERO))?;
                    // A full port logs that itself, and the sender is reset.
                    let Ok(slot) = port.slot() else { return Ok(()) };
                    let serve = move || self.serve(stream, peer, protocol, slot);
                    thread::Builder::new().name("line".into()).spawn_scoped(scope, serve).map(drop)
                });
                if let Err(error) = served {
                    tracing::warn!("Cannot accept a {} connection: {error}", P::NAME);
                    thread::sleep(ACCEPT_RETRY);
                }
            }
            // Refuses new senders while the scope waits for the present ones.
            drop(listener);
        });
    }

    fn serve<P: StreamProtocol>(&self, stream: TcpStream, peer: SocketAddr, protocol: &P, slot: Slot) {
        if let Err(error) = connection::serve(stream, peer, protocol, slot, self) {
            tracing::warn!(%peer, "Reset a {} connection: {error:#}", P::NAME);
        }
    }
}
