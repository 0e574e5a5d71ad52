//! One thread that looks after every connection whose own thread is busy with a query.
//!
//! A query runs on the thread that read it, because handing it to another would cost as much as a short query does.
//! That thread cannot also watch its socket, so this one makes a round now and then. A short query never meets it.

use std::io;
use std::net::{Shutdown, TcpStream};
use std::sync::mpsc::{self, RecvTimeoutError};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use parking_lot::Mutex;

/// The time between rounds: how soon a Cancel or a hang-up is noticed, and how often progress is sent.
pub(crate) const ROUND: Duration = Duration::from_millis(50);

/// How long a stopping server lets connections finish their replies.
const GRACE: Duration = Duration::from_secs(1);

pub(crate) trait Watched: Send + Sync {
    /// Cancels the running query, if there is one and the client no longer wants it. It must never block.
    fn attend(&self);

    fn socket(&self) -> &TcpStream;
}

/// The open connections. One leaves by being dropped.
#[derive(Clone, Default)]
pub(crate) struct Connections(Arc<Mutex<Vec<Weak<dyn Watched>>>>);

impl Connections {
    pub(crate) fn add<W: Watched + 'static>(&self, connection: W) -> Arc<W> {
        let connection = Arc::new(connection);
        self.0.lock().push(Arc::<W>::downgrade(&connection));
        connection
    }

    fn open(&self) -> Vec<Arc<dyn Watched>> {
        let mut connections = self.0.lock();
        connections.retain(|connection| connection.strong_count() > 0);
        connections.iter().filter_map(Weak::upgrade).collect()
    }

    fn shut_down(&self, how: Shutdown) {
        // It fails only on a socket that the peer has already closed.
        self.open().iter().for_each(|connection| _ = connection.socket().shutdown(how));
    }
}

pub(crate) struct Watcher {
    connections: Connections,
    /// Dropping this ends the thread.
    _running: mpsc::Sender<()>,
}

impl Watcher {
    pub(crate) fn start() -> io::Result<Self> {
        let connections = Connections::default();
        let watched = connections.clone();
        let (running, stopped) = mpsc::channel();
        thread::Builder::new().name("watcher".into()).spawn(move || {
            while stopped.recv_timeout(ROUND) == Err(RecvTimeoutError::Timeout) {
                watched.open().iter().for_each(|connection| connection.attend());
            }
        })?;
        Ok(Self { connections, _running: running })
    }

    pub(crate) fn connections(&self) -> Connections {
        self.connections.clone()
    }

    /// Ends the input of every connection, which each takes as a hang-up: an idle one closes, and a busy one cancels
    /// its query and says so. Those that are still open after [`GRACE`] are cut.
    pub(crate) fn close_connections(self) {
        let deadline = Instant::now() + GRACE;
        while !self.connections.open().is_empty() && Instant::now() < deadline {
            self.connections.shut_down(Shutdown::Read);
            thread::sleep(ROUND / 10);
        }
        self.connections.shut_down(Shutdown::Both);
    }
}
