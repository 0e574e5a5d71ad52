//! HTTP's plumbing: connections, credentials, bodies and compression. What a path means is for a [`Site`] to say.

pub(crate) mod body;
mod compress;
mod connection;
mod credentials;
mod decompress;
mod failure;
pub(crate) mod grpc;
mod incoming;
pub(crate) mod multipart;
pub(crate) mod origin;
mod peer;

use std::sync::Arc;

use axum::extract::Request;
use axum::response::Response;
use axum::serve::Listener;
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

pub(crate) use self::compress::{Compressor, ReplyEncoding};
pub(crate) use self::credentials::{Credentials, PASSWORD_PARAMETERS, USER_PARAMETERS};
pub(crate) use self::decompress::RequestEncoding;
pub(crate) use self::failure::failure;
pub(crate) use self::peer::Peer;
use crate::access::Port;
use crate::watcher::Connections;

/// What answers the requests.
pub(crate) trait Site: Send + Sync + 'static {
    /// It runs on the connection's own thread, and so it may block.
    async fn answer(&self, request: Request, peer: Peer) -> Response;
}

/// Serves until it is dropped.
pub(crate) async fn serve(mut listener: TcpListener, port: Port, site: impl Site, open: Connections) {
    let site = Arc::new(site);
    loop {
        // This `accept` waits and tries again when the process is out of file descriptors.
        let (socket, address) = Listener::accept(&mut listener).await;
        if let Some(slot) = port.slot_or_spare() {
            let (site, open) = (site.clone(), open.clone());
            spawn_blocking(move || connection::serve(socket, address, slot, &*site, open));
        }
    }
}
