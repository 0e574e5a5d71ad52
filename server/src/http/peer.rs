//! The other end of an HTTP connection. While a query blocks its task, only the watcher can notice a hang-up.

use std::net::{SocketAddr, TcpStream};
use std::os::fd::AsFd;
use std::sync::{Arc, Weak};
use std::time::Instant;

use grainlog_engine::ReadProgress;
use nix::poll::{PollFd, PollFlags, PollTimeout, poll};
use parking_lot::Mutex;

use crate::access::User;
use crate::watcher::{Connections, ROUND, Watched};

#[cfg(target_os = "linux")]
const HANG_UP: PollFlags = PollFlags::from_bits_retain(nix::libc::POLLRDHUP);
#[cfg(not(target_os = "linux"))]
const HANG_UP: PollFlags = PollFlags::POLLHUP;

/// Lives as long as its connection.
#[derive(Clone)]
pub(crate) struct Peer(Arc<PeerState>);

struct PeerState {
    /// A second handle on the connection's socket.
    socket: TcpStream,
    address: SocketAddr,
    certified_user: Option<User>,
    /// The latest query and when it began. The weak handle is dead once the query has ended.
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
    /// Peeking for the end of the stream would not do: a TLS peer's closing message lies unread in front of it.
    fn has_hung_up(&self) -> bool {
        poll(&mut [PollFd::new(self.socket.as_fd(), HANG_UP)], PollTimeout::ZERO).is_ok_and(|ready| ready > 0)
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
