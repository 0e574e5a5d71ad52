//! The other end of an HTTP connection. While a query blocks its task, only the watcher can notice a hang-up.

use std::net::{SocketAddr, TcpStream};
use std::os::fd::AsRawFd;
use std::sync::{Arc, Weak};
use std::time::Instant;

use grainlog_engine::ReadProgress;
use parking_lot::Mutex;

use crate::access::User;
use crate::watcher::{Connections, ROUND, Watched};

#[cfg(target_os = "linux")]
const HANG_UP: libc::c_short = libc::POLLRDHUP;
#[cfg(not(target_os = "linux"))]
const HANG_UP: libc::c_short = libc::POLLHUP;

/// Lives as long as its connection.
#[derive(Clone)]
pub(crate) struct Peer(Arc<PeerState>);

struct PeerState {
    /// A second handle on the connection's socket.
    socket: TcpStream,
    address: SocketAddr,
    certified_user: Option<User>,
    /// The latest query and when it began. Its progress dangles once it has ended.
    query: Mutex<Option<(Weak<ReadProgress>, Instant)>>,
}

impl Peer {
    pub(super) fn new(
        socket: TcpStream,
        address: SocketAddr,
        certified_user: Option<User>,
        open: &Connections,
    ) -> Self {
        Self(open.add(PeerState { socket, address, certified_user, query: Mutex::default() }))
    }

    pub(crate) fn address(&self) -> SocketAddr {
        self.0.address
    }

    pub(super) fn certified_user(&self) -> Option<&User> {
        self.0.certified_user.as_ref()
    }

    /// The progress for a new query, which is cancelled if the client hangs up.
    pub(crate) fn start_query(&self) -> Arc<ReadProgress> {
        let progress = Arc::default();
        self.watch(&progress);
        progress
    }

    pub(crate) fn watch(&self, progress: &Arc<ReadProgress>) {
        *self.0.query.lock() = Some((Arc::downgrade(progress), Instant::now()));
    }
}

impl PeerState {
    /// A peek would not do: TLS sends its farewell ahead of the end of the stream.
    fn has_hung_up(&self) -> bool {
        let mut wanted = libc::pollfd { fd: self.socket.as_raw_fd(), events: HANG_UP, revents: 0 };
        // SAFETY: the pointer is to one `pollfd` that outlives the call, and its descriptor is open while `self` lives.
        unsafe { libc::poll(&raw mut wanted, 1, 0) > 0 }
    }
}

impl Watched for PeerState {
    fn attend(&self) {
        let slow = self.query.lock().clone().filter(|(_, started)| started.elapsed() >= ROUND);
        if let Some(progress) = slow.and_then(|(progress, _)| progress.upgrade())
            && self.has_hung_up()
        {
            progress.cancel();
        }
    }

    fn socket(&self) -> &TcpStream {
        &self.socket
    }
}
