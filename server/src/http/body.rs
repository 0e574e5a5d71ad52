//! A request's body, decompressed and within limits.

use std::cell::Cell;
use std::error::Error as _;
use std::fmt::Display;
use std::io::{self, BufRead, BufReader, Read};
use std::iter::successors;
use std::time::Duration;

use axum::body::{Body, BodyDataStream};
use axum::http::HeaderMap;
use axum::http::header::CONTENT_LENGTH;
use bytes::{Buf, Bytes};
use futures::StreamExt;
use grainlog_protocol::network_error;
use grainlog_types::{Error, ErrorCode, Result};
use tokio::runtime::Handle;
use tokio::sync::{Semaphore, SemaphorePermit};
use tokio::task::spawn_blocking;
use tokio::time::timeout;

use super::decompress::RequestEncoding;
use crate::execution::contain_panic;

/// A body up to this size is taken whole before any work starts, and does not count as large.
const SMALL_BYTES: usize = 1 << 20;
const READ_BYTES: usize = 64 << 10;

/// Each large body may hold an INSERT's worth of memory, so only so many are read at once. The others wait a while.
const MAX_LARGE_BODIES: usize = 16;
const LARGE_BODY_WAIT: Duration = Duration::from_secs(10);
static LARGE_BODIES: Semaphore = Semaphore::const_new(MAX_LARGE_BODIES);

/// Past this size, a body may be only [`MAX_RATIO`] times as large as what was sent. Logs shrink 10 to 50 times.
const FREE_EXPANSION_BYTES: u64 = 256 << 20;
const MAX_RATIO: u64 = 500;

/// The whole body, which may hold `max_bytes` once decompressed.
pub(crate) async fn read(headers: &HeaderMap, body: Body, max_bytes: usize) -> Result<Vec<u8>> {
    check_declared_size(headers, max_bytes)?;
    stream(headers, body, move |reader| {
        let mut bytes = Vec::new();
        read_rest(reader, &mut bytes, max_bytes).map(|()| bytes)
    })
    .await
}

/// Runs `work` on the body as it arrives, on a thread that may block. [`network_error`] gives a failed read's cause.
pub(crate) async fn stream<T: Send + 'static>(
    headers: &HeaderMap,
    body: Body,
    work: impl FnOnce(&mut dyn BufRead) -> Result<T> + Send + 'static,
) -> Result<T> {
    stream_decoded([RequestEncoding::of_request(headers)?, None], body, work).await
}

/// As [`stream`], with each of the `encodings` undone in turn.
pub(crate) async fn stream_decoded<T: Send + 'static>(
    encodings: [Option<RequestEncoding>; 2],
    body: Body,
    work: impl FnOnce(&mut dyn BufRead) -> Result<T> + Send + 'static,
) -> Result<T> {
    let (mut chunks, mut start) = (body.into_data_stream(), Vec::new());
    let rest = loop {
        match next_chunk(&mut chunks).await? {
            Some(chunk) => start.extend_from_slice(&chunk),
            // On this very thread: a short query takes little longer than waking another would.
            None if encodings == [None; 2] || start.is_empty() => return contain_panic(|| work(&mut &start[..])),
            None => break None,
        }
        if start.len() > SMALL_BYTES {
            break Some(chunks);
        }
    };
    // The work may wait, for more of the body or for its turn, and this thread must stay free to read the socket.
    let worked = spawn_blocking(move || decode_and_work(start, rest, encodings, work)).await;
    worked.map_err(|cause| Error::new(ErrorCode::SystemError, cause.to_string()))?
}

/// Appends what is left, unless `bytes` would then hold more than `max_bytes`.
pub(crate) fn read_rest(reader: &mut dyn BufRead, bytes: &mut Vec<u8>, max_bytes: usize) -> Result<()> {
    let room = (max_bytes + 1).saturating_sub(bytes.len());
    reader.take(room as u64).read_to_end(bytes).map_err(network_error)?;
    check_size(bytes.len() as u64, max_bytes)
}

pub(crate) fn check_declared_size(headers: &HeaderMap, max_bytes: usize) -> Result<()> {
    let declared = headers.get(CONTENT_LENGTH).and_then(|length| length.to_str().ok()?.parse().ok());
    check_size(declared.unwrap_or(0), max_bytes)
}

fn check_size(bytes: u64, max_bytes: usize) -> Result<()> {
    if bytes <= max_bytes as u64 {
        return Ok(());
    }
    let message = format!("This request's body may hold at most {} MiB, once decompressed", max_bytes >> 20);
    Err(Error::new(ErrorCode::TooManyBytes, message))
}

pub(super) async fn next_chunk(chunks: &mut BodyDataStream) -> Result<Option<Bytes>> {
    chunks.next().await.transpose().map_err(|error| {
        let own = successors(error.source(), |cause| (*cause).source()).find_map(|cause| cause.downcast_ref());
        own.cloned().unwrap_or_else(|| Error::new(ErrorCode::IncorrectData, error.to_string()))
    })
}

fn decode_and_work<T>(
    start: Vec<u8>,
    rest: Option<BodyDataStream>,
    encodings: [Option<RequestEncoding>; 2],
    work: impl FnOnce(&mut dyn BufRead) -> Result<T>,
) -> Result<T> {
    let sent = Cell::new(start.len() as u64);
    // A block of Snappy takes all of its memory before it gives a byte.
    let turn =
        (rest.is_some() && encodings.contains(&Some(RequestEncoding::Snappy))).then(wait_for_turn).transpose()?;
    let mut plain: Box<dyn Read> = Box::new(SentBytes { chunk: start.into(), rest, sent: &sent });
    for encoding in encodings.into_iter().flatten() {
        plain = encoding.decoder(BufReader::with_capacity(READ_BYTES, plain)).map_err(decoding_error)?;
    }
    let metered = PlainBytes { plain, sent: &sent, taken: 0, turn };
    contain_panic(|| work(&mut BufReader::with_capacity(READ_BYTES, metered)))
}

fn wait_for_turn() -> Result<SemaphorePermit<'static>> {
    let turn = Handle::current().block_on(async { timeout(LARGE_BODY_WAIT, LARGE_BODIES.acquire()).await });
    turn.ok().and_then(Result::ok).ok_or_else(|| {
        let message = format!("The server is already reading {MAX_LARGE_BODIES} large requests. Try again");
        Error::new(ErrorCode::TooManySimultaneousQueries, message)
    })
}

fn decoding_error(error: io::Error) -> Error {
    let cannot_decompress = |cause: &dyn Display| {
        Error::new(ErrorCode::CannotDecompress, format!("Cannot decompress the request's body: {cause}"))
    };
    match error.downcast::<Error>() {
        Ok(error) if error.code == ErrorCode::NetworkError => cannot_decompress(&"it ends in the middle of a frame"),
        Ok(error) => error,
        Err(cause) => cannot_decompress(&cause),
    }
}

/// The bytes as they were sent.
struct SentBytes<'a> {
    chunk: Bytes,
    rest: Option<BodyDataStream>,
    sent: &'a Cell<u64>,
}

impl Read for SentBytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        while let Some(rest) = self.rest.as_mut().filter(|_| self.chunk.is_empty()) {
            match Handle::current().block_on(next_chunk(rest)).map_err(io::Error::other)? {
                Some(chunk) => self.chunk = chunk,
                None => self.rest = None,
            }
            self.sent.set(self.sent.get() + self.chunk.len() as u64);
        }
        (&mut self.chunk).reader().read(buffer)
    }
}

/// The bytes once decompressed.
struct PlainBytes<'a> {
    plain: Box<dyn Read + 'a>,
    sent: &'a Cell<u64>,
    taken: u64,
    turn: Option<SemaphorePermit<'static>>,
}

impl PlainBytes<'_> {
    fn count(&mut self, bytes: usize) -> Result<()> {
        self.taken += bytes as u64;
        if self.taken > FREE_EXPANSION_BYTES.max(self.sent.get().saturating_mul(MAX_RATIO)) {
            let size = FREE_EXPANSION_BYTES >> 20;
            let message = format!("Past {size} MiB, a body may decompress to at most {MAX_RATIO} times its size");
            return Err(Error::new(ErrorCode::TooManyBytes, message));
        }
        if self.taken > SMALL_BYTES as u64 && self.turn.is_none() {
            self.turn = Some(wait_for_turn()?);
        }
        Ok(())
    }
}

impl Read for PlainBytes<'_> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        let read = self.plain.read(buffer).map_err(decoding_error);
        read.and_then(|bytes| self.count(bytes).map(|()| bytes)).map_err(io::Error::other)
    }
}
