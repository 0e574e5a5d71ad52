//! One listener's count of connections.

use std::io;
use std::sync::Arc;
use std::sync::atomic::{AtomicU32, AtomicU64, Ordering::Relaxed};

use grainlog_types::{Error, ErrorCode, Result};
use rustls::{ServerConfig, ServerConnection};
use socket2::{SockRef, TcpKeepalive};
use tracing::warn;

use super::{ConnectionLimits, Gate, User};

/// Connections past the limit that are kept just long enough to be told so.
const SPARE_SLOTS: u32 = 32;

pub(crate) struct PortCounts {
    pub(crate) name: &'static str,
    pub(crate) open: AtomicU32,
    pub(crate) accepted: AtomicU64,
    pub(crate) refused: AtomicU64,
}

impl PortCounts {
    pub(super) fn new(name: &'static str) -> Self {
        Self { name, open: 0.into(), accepted: 0.into(), refused: 0.into() }
    }
}

/// One listener's share of the [`Gate`], which counts its connections.
#[derive(Clone)]
pub(crate) struct Port {
    gate: Arc<Gate>,
    counts: Arc<PortCounts>,
}

impl Port {
    pub(super) fn new(gate: Arc<Gate>, counts: Arc<PortCounts>) -> Self {
        Self { gate, counts }
    }

    pub(crate) fn slot(&self) -> Result<Slot> {
        self.slot_or_spare().filter(|slot| !slot.is_spare).ok_or_else(|| self.full())
    }

    /// For a protocol that can tell a peer why it is refused. Past the limit, this gives a spare slot, which serves only
    /// to send the error of [`Slot::check`].
    pub(crate) fn slot_or_spare(&self) -> Option<Slot> {
        let limit = self.gate.limits().max_connections;
        let others = self.counts.open.fetch_add(1, Relaxed);
        let slot = Slot { port: self.clone(), is_spare: others >= limit };
        if slot.is_spare {
            let refused = self.counts.refused.fetch_add(1, Relaxed) + 1;
            // Ever less often, so that a flood of connections is not a flood of log lines too.
            if refused.is_power_of_two() {
                warn!(port = self.counts.name, limit, refused, "Refusing connections. Raise --max-connections");
            }
        } else {
            self.counts.accepted.fetch_add(1, Relaxed);
        }
        (others < limit.saturating_add(SPARE_SLOTS)).then_some(slot)
    }

    fn full(&self) -> Error {
        let (name, limit) = (self.counts.name, self.gate.limits().max_connections);
        let message = format!("Too many connections: the {name} port has its {limit} (--max-connections). Try again");
        Error::new(ErrorCode::TooManySimultaneousQueries, message)
    }
}

/// A connection's place in the count, until it is dropped.
pub(crate) struct Slot {
    port: Port,
    is_spare: bool,
}

impl Slot {
    pub(crate) fn check(&self) -> Result<()> {
        if self.is_spare { Err(self.port.full()) } else { Ok(()) }
    }

    pub(super) fn port_name(&self) -> &'static str {
        self.port.counts.name
    }

    pub(super) fn gate(&self) -> &Arc<Gate> {
        &self.port.gate
    }

    pub(crate) fn limits(&self) -> ConnectionLimits {
        self.port.gate.limits()
    }

    pub(crate) fn tls(&self) -> Option<Arc<ServerConfig>> {
        self.port.gate.tls()
    }

    /// The user whom the peer's certificate names. The handshake has checked who signed it.
    pub(crate) fn certified_user(&self, tls: &ServerConnection) -> Option<User> {
        self.port.gate.users.as_ref()?.named_by(tls.peer_certificates()?.first()?)
    }

    /// Has the kernel drop a peer that vanishes, or that stops reading what it is sent.
    pub(crate) fn configure(&self, socket: SockRef<'_>) -> io::Result<()> {
        let timeout = self.limits().peer_timeout;
        socket.set_tcp_nodelay(true)?;
        #[cfg(target_os = "linux")]
        socket.set_tcp_user_timeout(Some(timeout))?;
        socket.set_write_timeout(Some(timeout))?;
        socket.set_tcp_keepalive(&TcpKeepalive::new())
    }
}

impl Drop for Slot {
    fn drop(&mut self) {
        self.port.counts.open.fetch_sub(1, Relaxed);
    }
}
