//! One HTTP connection, from TLS's handshake to its close.
//!
//! Each has a thread to itself, so a handler may block, and a query runs on the thread that its request woke. Handing
//! it on, or waking another thread to mind the other connections, would take a good part of a short query's time.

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
use tokio::runtime::{Builder, Handle};
use tokio::time::timeout;
use tokio_rustls::TlsAcceptor;
use tracing::{debug, warn};

use super::{Peer, Site, failure, grpc, incoming};
use crate::access::{HANDSHAKE_TIMEOUT, Slot};
use crate::watcher::Connections;

/// The first byte of a TLS handshake.
const TLS_HANDSHAKE: u8 = 0x16;
/// How a client starts that speaks HTTP/2 with no TLS.
const HTTP2_OPENING: &[u8; 4] = b"PRI ";
const HTTP2: &[u8] = b"h2";
/// The first that a TLS client offers is spoken. Only gRPC's clients offer nothing but HTTP/2.
const PROTOCOLS: [&[u8]; 3] = [b"http/1.1", b"http/1.0", HTTP2];
const NEEDS_TLS: &str = "HTTP/1.0 400 Bad Request\r\n\r\nThis port speaks TLS. Use https://\n";

/// Blocks until the connection ends, on one of the server's blocking threads.
pub(super) fn serve(socket: TcpStream, address: SocketAddr, slot: Slot, site: &impl Site, open: Connections) {
    let server = Handle::current();
    let own = match Builder::new_current_thread().enable_io().build() {
        Ok(own) => own,
        Err(error) => return warn!(peer = %address, "Cannot serve an HTTP connection: {error}"),
    };
    let ending = own.block_on(async {
        let socket = TcpStream::from_std(socket.into_std()?)?;
        // Only the socket is this thread's. Timers and tasks are the server's, as they may outlast the connection.
        let _server = server.enter();
        try_serve(socket, address, &slot, site, &open).await
    });
    if let Err(error) = ending {
        debug!(peer = %address, "An HTTP connection ended: {error:#}");
    }
}

async fn try_serve(
    socket: TcpStream,
    address: SocketAddr,
    slot: &Slot,
    site: &impl Site,
    open: &Connections,
) -> Result<()> {
    slot.configure(SockRef::from(&socket))?;
    let handle = SockRef::from(&socket).try_clone()?.into();
    let Some(config) = slot.tls() else {
        // The peer comes first, so that a stopping server ends the wait of one that stays silent.
        let (peer, mut start) = (Peer::new(handle, address, None, open), [0; HTTP2_OPENING.len()]);
        timeout(slot.limits().peer_timeout, socket.peek(&mut start)).await??;
        return converse(socket, start == *HTTP2_OPENING, peer, slot, site).await;
    };
    let handshake = async {
        let (mut socket, mut first) = (socket, [0]);
        if socket.peek(&mut first).await? == 1 && first != [TLS_HANDSHAKE] {
            socket.write_all(NEEDS_TLS.as_bytes()).await?;
            socket.shutdown().await?;
            // Closing with the request unread would reset the connection, and could lose the advice.
            tokio::io::copy(&mut socket, &mut tokio::io::sink()).await?;
        }
        let mut config = Arc::unwrap_or_clone(config);
        config.alpn_protocols = PROTOCOLS.map(Vec::from).into();
        TlsAcceptor::from(Arc::new(config)).accept(socket).await
    };
    let stream = timeout(HANDSHAKE_TIMEOUT, handshake).await?.context("The TLS handshake failed")?;
    let peer = Peer::new(handle, address, slot.certified_user(stream.get_ref().1), open);
    let is_http2 = stream.get_ref().1.alpn_protocol() == Some(HTTP2);
    converse(stream, is_http2, peer, slot, site).await
}

async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    is_http2: bool,
    peer: Peer,
    slot: &Slot,
    site: &impl Site,
) -> Result<()> {
    let patience = slot.limits().peer_timeout;
    let answer = async |request: Request<Incoming>| {
        let request = request.map(|body| incoming::guarded(body, patience));
        match slot.check() {
            Ok(()) => site.answer(request, peer.clone()).await,
            Err(error) => ([(CONNECTION, "close")], failure(&error)).into_response(),
        }
    };
    if is_http2 {
        return Ok(grpc::converse(stream, patience, answer).await?);
    }
    let service = service_fn(|request| async { Ok::<_, Infallible>(answer(request).await) });
    let mut builder = http1::Builder::new();
    // A hang-up is the watcher's to notice, so that a peer that only stops sending still gets a quick answer.
    builder.half_close(true).timer(TokioTimer::new()).header_read_timeout(patience);
    Ok(builder.serve_connection(TokioIo::new(stream), service).await?)
}
