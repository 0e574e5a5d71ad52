//! One HTTP connection, from TLS's handshake to its close.

use std::convert::Infallible;
use std::net::SocketAddr;
use std::sync::Arc;

use anyhow::{Context, Result};
use axum::http::header::CONNECTION;
use axum::response::IntoResponse;
use hyper::Request;
use hyper::body::Incoming;
use hyper::server::conn::http1;
use hyper::service::service_fn;
use hyper_util::rt::{TokioIo, TokioTimer};
use socket2::SockRef;
use tokio::io::{AsyncRead, AsyncWrite, AsyncWriteExt};
use tokio::net::TcpStream;
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tracing::debug;

use super::{Peer, Site, failure, incoming};
use crate::access::{HANDSHAKE_TIMEOUT, Slot};
use crate::watcher::Connections;

/// The first byte of a TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;
const NEEDS_TLS: &str = "HTTP/1.0 400 Bad Request\r\n\r\nThis port speaks TLS. Use https://\n";

pub(super) async fn serve(socket: TcpStream, address: SocketAddr, slot: Slot, site: Arc<Site>, open: Connections) {
    if let Err(error) = try_serve(socket, address, &slot, &site, &open).await {
        debug!(peer = %address, "An HTTP connection ended: {error:#}");
    }
}

async fn try_serve(socket: TcpStream, address: SocketAddr, slot: &Slot, site: &Site, open: &Connections) -> Result<()> {
    slot.configure(SockRef::from(&socket))?;
    let handle = SockRef::from(&socket).try_clone()?.into();
    let Some(config) = slot.tls() else {
        return converse(socket, Peer::new(handle, address, None, open), slot, site).await;
    };
    let handshake = async {
        let (mut socket, mut first) = (socket, [0]);
        if socket.peek(&mut first).await? == 1 && first != [TLS_HANDSHAKE] {
            socket.write_all(NEEDS_TLS.as_bytes()).await?;
            socket.shutdown().await?;
            // Closing with the request unread would reset the connection, and could lose the advice.
            tokio::io::copy(&mut socket, &mut tokio::io::sink()).await?;
        }
        TlsAcceptor::from(config).accept(socket).await
    };
    let stream = timeout(HANDSHAKE_TIMEOUT, handshake).await?.context("The TLS handshake failed")?;
    let peer = Peer::new(handle, address, slot.certified_user(stream.get_ref().1), open);
    converse(stream, peer, slot, site).await
}

async fn converse(stream: impl AsyncRead + AsyncWrite + Unpin, peer: Peer, slot: &Slot, site: &Site) -> Result<()> {
    let patience = slot.limits().peer_timeout;
    let service = service_fn(|request: Request<Incoming>| async {
        let request = request.map(|body| incoming::guarded(body, patience));
        Ok::<_, Infallible>(match slot.check() {
            Ok(()) => site.answer(request, peer.clone()).await,
            Err(error) => ([(CONNECTION, "close")], failure(&error)).into_response(),
        })
    });
    let mut builder = http1::Builder::new();
    // A hang-up is the watcher's to notice, so that a peer that only stops sending still gets a quick answer.
    builder.half_close(true).timer(TokioTimer::new()).header_read_timeout(patience);
    Ok(builder.serve_connection(TokioIo::new(stream), service).await?)
}
