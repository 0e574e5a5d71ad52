//! The listener for ClickHouse's native protocol, with a thread for each connection.

mod conversation;
mod handshake;
mod link;

use std::io;
use std::net::SocketAddr;
use std::sync::Arc;
use std::thread;

use axum::serve::Listener;
use grainlog_protocol::ServerPacket;
use grainlog_sql::Database;
use grainlog_types::ErrorCode;
use tokio::net::{TcpListener, TcpStream};
use tracing::{debug, warn};

use self::conversation::Conversation;
use self::link::Link;
use crate::access::{Connection, Gate, Slot};
use crate::execution::STACK_BYTES;
use crate::watcher::Connections;

#[derive(Clone)]
struct ListenerState {
    database: Arc<Database>,
    gate: Arc<Gate>,
    open: Connections,
}

/// Accepts connections until it is dropped.
pub(crate) async fn serve(mut listener: TcpListener, database: Arc<Database>, gate: Arc<Gate>, open: Connections) {
    let port = gate.port("native");
    let state = ListenerState { database, gate, open };
    loop {
        // This `accept` waits and tries again when the process is out of file descriptors.
        let (socket, peer) = Listener::accept(&mut listener).await;
        if let Some(slot) = port.slot_or_spare()
            && let Err(error) = start_thread(socket, peer, slot, state.clone())
        {
            warn!(%peer, "Cannot serve a native connection: {error}");
        }
    }
}

fn start_thread(socket: TcpStream, peer: SocketAddr, slot: Slot, state: ListenerState) -> io::Result<()> {
    let socket = socket.into_std()?;
    socket.set_nonblocking(false)?;
    thread::Builder::new().name("native".into()).stack_size(STACK_BYTES).spawn(move || {
        match Connection::open(socket, slot) {
            Ok(connection) => converse(&state.open.add(Link::new(connection)), peer, &state),
            Err(error) => debug!(%peer, "A native connection ended: {error}"),
        }
    })?;
    Ok(())
}

fn converse(link: &Link, peer: SocketAddr, state: &ListenerState) {
    let Err(error) =
        handshake::greet(link, peer, state).and_then(|login| Conversation::new(link, &state.database, login).run());
    match error.code {
        ErrorCode::NetworkError => return,
        // These are logged where they arise.
        ErrorCode::AuthenticationFailed | ErrorCode::TooManySimultaneousQueries => {}
        _ => warn!(%peer, cause = error.message.as_str(), "Closing a native connection"),
    }
    link.close_with(&ServerPacket::Exception(error));
}
