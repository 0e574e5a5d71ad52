//! gRPC's calls with one message each way, which are all that HTTP/2 is spoken for.
//!
//! A route takes its request's [`message`], and gives a [`reply`] or an ordinary failure, which becomes a gRPC status.

use std::convert::Infallible;
use std::future::ready;
use std::pin::pin;
use std::time::Duration;

use axum::body::{Body, to_bytes};
use axum::http::header::CONTENT_TYPE;
use axum::http::{HeaderMap, HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::channel::mpsc::{self, UnboundedSender};
use futures::future::LocalBoxFuture;
use futures::stream::{self, FuturesUnordered};
use futures::{StreamExt, TryStreamExt};
use grainlog_types::{Error, ErrorCode, Result};
use http_body_util::StreamBody;
use hyper::Request;
use hyper::body::{Frame, Incoming};
use hyper::server::conn::http2;
use hyper::service::service_fn;
use hyper_util::rt::TokioIo;
use percent_encoding::{AsciiSet, CONTROLS, percent_encode};
use tokio::io::{AsyncRead, AsyncWrite};
use tokio::time::sleep;

use super::body::next_chunk;
use super::decompress::RequestEncoding;

const GRPC: &str = "application/grpc";
const STATUS: HeaderName = HeaderName::from_static("grpc-status");
const STATUS_MESSAGE: HeaderName = HeaderName::from_static("grpc-message");
const ESCAPED_IN_MESSAGE: &AsciiSet = &CONTROLS.add(b'%');
/// Clients refuse headers of more than 8 KiB, and each byte may be escaped to three.
const MAX_STATUS_MESSAGE_BYTES: usize = 2048;
/// Whether the message is compressed u8, and its length as big-endian u32.
const PREFIX_BYTES: usize = 5;

/// On one connection. Further calls wait in the client.
const MAX_CALLS: u32 = 8;
/// What a call may send ahead of its being read. The connection has room for all, so one that waits holds up no other.
const WINDOW_BYTES: u32 = 512 << 10;

/// The code of the gRPC status that means what an HTTP status does.
pub(crate) fn code_of(status: StatusCode) -> i32 {
    match status.as_u16() {
        401 => 16,               // UNAUTHENTICATED
        403 => 7,                // PERMISSION_DENIED
        404 | 405 | 415 => 12,   // UNIMPLEMENTED
        413 => 8,                // RESOURCE_EXHAUSTED
        408 | 429 | 500.. => 14, // UNAVAILABLE, on which a client tries again
        _ => 3,                  // INVALID_ARGUMENT
    }
}

/// How a request's one message is compressed, and its bytes.
pub(crate) async fn message(headers: &HeaderMap, body: Body) -> Result<(Option<RequestEncoding>, Body)> {
    let wrong = |what: &str| Error::new(ErrorCode::IncorrectData, format!("The gRPC request {what}"));
    let (mut chunks, mut start) = (body.into_data_stream(), Vec::new());
    let [is_compressed, length @ ..] = loop {
        match start.first_chunk::<PREFIX_BYTES>() {
            Some(prefix) => break *prefix,
            None => start.extend(next_chunk(&mut chunks).await?.ok_or_else(|| wrong("has no message"))?),
        }
    };
    let encoding = match is_compressed {
        0 => None,
        _ => Some(
            RequestEncoding::in_header(headers, "grpc-encoding")?
                .ok_or_else(|| wrong("is compressed, and does not say how"))?,
        ),
    };
    // Protobuf that ends early may still be valid, and its other records would be lost without a word.
    let mut left = i64::from(u32::from_be_bytes(length));
    let rest = stream::once(ready(Ok(Bytes::from(start).split_off(PREFIX_BYTES)))).chain(chunks);
    let counted = rest.map_ok(Some).chain(stream::once(ready(Ok(None)))).map(move |chunk| {
        let chunk = chunk?;
        left -= chunk.as_ref().map_or(0, |chunk| chunk.len() as i64);
        let is_as_stated = left == 0 || (left > 0 && chunk.is_some());
        is_as_stated
            .then(|| chunk.unwrap_or_default())
            .ok_or_else(|| axum::Error::new(wrong("is not one message of the stated length")))
    });
    Ok((encoding, Body::from_stream(counted)))
}

pub(crate) fn reply(message: &impl prost::Message) -> Response {
    let bytes = message.encode_to_vec();
    let framed = [&[0][..], &(bytes.len() as u32).to_be_bytes(), &bytes].concat();
    let frames = [Frame::data(Bytes::from(framed)), Frame::trailers(HeaderMap::from_iter([(STATUS, 0.into())]))];
    ([(CONTENT_TYPE, GRPC)], Body::new(StreamBody::new(stream::iter(frames.map(Ok::<_, Infallible>))))).into_response()
}

fn is_grpc(headers: &HeaderMap) -> bool {
    headers.get(CONTENT_TYPE).is_some_and(|ty| ty.as_bytes().starts_with(GRPC.as_bytes()))
}

async fn as_grpc(response: Response) -> Response {
    if is_grpc(response.headers()) {
        return response;
    }
    let status = if response.status().is_success() { StatusCode::NOT_FOUND } else { response.status() };
    let text = to_bytes(response.into_body(), usize::MAX).await.unwrap_or_default();
    let text =
        percent_encode(text[..text.len().min(MAX_STATUS_MESSAGE_BYTES)].trim_ascii(), ESCAPED_IN_MESSAGE).to_string();
    ([(CONTENT_TYPE, GRPC.to_owned()), (STATUS_MESSAGE, text)], [(STATUS, HeaderValue::from(code_of(status)))])
        .into_response()
}

/// Hands each call back to its connection's loop, and so to that connection's thread.
#[derive(Clone)]
struct CallQueue<'a>(UnboundedSender<LocalBoxFuture<'a, ()>>);

impl<'a, F: Future<Output = ()> + 'a> hyper::rt::Executor<F> for CallQueue<'a> {
    fn execute(&self, call: F) {
        // The receiver outlives the connection.
        _ = self.0.unbounded_send(Box::pin(call));
    }
}

/// Serves a connection until it ends, or until no call has begun or ended for `patience`.
pub(super) async fn converse(
    stream: impl AsyncRead + AsyncWrite + Unpin,
    patience: Duration,
    answer: impl AsyncFn(Request<Incoming>) -> Response,
) -> hyper::Result<()> {
    let service = service_fn(|request: Request<Incoming>| async {
        Ok::<_, Infallible>(match is_grpc(request.headers()) && request.uri().path() != "/" {
            true => as_grpc(answer(request).await).await,
            false => {
                (StatusCode::HTTP_VERSION_NOT_SUPPORTED, "HTTP/2 is only for gRPC. Use HTTP/1.1\n").into_response()
            }
        })
    });
    let ((queue, mut queued), mut calls) = (mpsc::unbounded(), FuturesUnordered::new());
    let mut builder = http2::Builder::new(CallQueue(queue));
    builder
        .max_concurrent_streams(MAX_CALLS)
        .initial_stream_window_size(WINDOW_BYTES)
        .initial_connection_window_size(MAX_CALLS * WINDOW_BYTES);
    let (mut connection, mut is_closing) = (pin!(builder.serve_connection(TokioIo::new(stream), service)), false);
    loop {
        tokio::select! {
            ended = connection.as_mut() => return ended,
            Some(call) = queued.next() => calls.push(call),
            Some(()) = calls.next() => {}
            () = sleep(patience) => match std::mem::replace(&mut is_closing, true) {
                false => connection.as_mut().graceful_shutdown(),
                true => return Ok(()),
            },
        }
    }
}
