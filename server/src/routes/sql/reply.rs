//! Responses: results, summaries and errors.

use std::sync::Arc;
use std::time::Instant;

use axum::body::Body;
use axum::http::header::{CACHE_CONTROL, CONTENT_ENCODING, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use bytes::Bytes;
use futures::{Stream, stream};
use grainlog_engine::{ReadCounts, ReadProgress};
use grainlog_protocol::{Format, FormatOptions, ResultWriter, Statistics, network_error};
use grainlog_sql::{Rows, Written};
use grainlog_types::{Block, Error, ErrorCode, Result};
use tokio::sync::oneshot;
use tokio::task::{JoinHandle, spawn_blocking};

use crate::execution::{TIME_ZONE, contain_panic, sharing_for};
use crate::http::{Compressor, ReplyEncoding, failure};

/// A reply up to this size waits for the end of its query, so that its status and its summary are final.
const BUFFER_BYTES: usize = 1 << 20;
/// The same with `wait_end_of_query=1`, where a larger reply is an error.
const MAX_WAITING_BYTES: usize = 1 << 30;
/// Once a reply streams, it goes out in pieces of at least this size.
const CHUNK_BYTES: usize = 64 << 10;

const FORMAT: HeaderName = HeaderName::from_static("x-clickhouse-format");
const QUERY_ID: HeaderName = HeaderName::from_static("x-clickhouse-query-id");
const SUMMARY: HeaderName = HeaderName::from_static("x-clickhouse-summary");
const TIMEZONE: HeaderName = HeaderName::from_static("x-clickhouse-timezone");

#[derive(Clone, Copy)]
pub(super) struct ReplyOptions {
    /// Whether the reply waits for the end of its query, however large it is.
    pub(super) waits: bool,
    pub(super) encoding: Option<ReplyEncoding>,
}

/// Adds the headers that the reply to every statement has.
pub(super) fn identified(mut response: Response, query_id: HeaderValue) -> Response {
    let headers = response.headers_mut();
    headers.insert(QUERY_ID, query_id);
    headers.insert(TIMEZONE, HeaderValue::from_static(TIME_ZONE));
    // Log text must not become a page in a browser that guesses types.
    headers.insert(X_CONTENT_TYPE_OPTIONS, HeaderValue::from_static("nosniff"));
    // Nor may it outlast its user in the cache of a browser or a proxy.
    headers.insert(CACHE_CONTROL, HeaderValue::from_static("no-store"));
    response
}

/// A shipper drops its batch on 400 and sends it again on 503, so a failure that is down to the rows must never look
/// like one that will pass, nor the other way round.
pub(super) fn rows_refused(error: &Error) -> Response {
    use ErrorCode::*;

    let status = match error.code {
        ArgumentOutOfBound
        | CannotConvertType
        | CannotInsertNullInOrdinaryColumn
        | DecimalOverflow
        | FunctionThrowIfValueIsNonZero
        | IllegalDivision
        | IllegalTypeOfArgument
        | TooLargeStringSize
        | UnknownType => Some(StatusCode::BAD_REQUEST),
        MemoryLimitExceeded => Some(StatusCode::SERVICE_UNAVAILABLE),
        _ => None,
    };
    let mut response = failure(error);
    *response.status_mut() = status.unwrap_or(response.status());
    response
}

/// Gives the reply to a failure its body in `format`, if that is one of the JSON formats.
pub(super) fn in_format(mut failure: Response, error: &Error, format: Option<Format>) -> Response {
    if let Some((format, json)) = format.and_then(|format| Some((format, format.error_in_json(error)?))) {
        failure.headers_mut().insert(CONTENT_TYPE, HeaderValue::from_static(format.content_type()));
        failure.headers_mut().insert(FORMAT, HeaderValue::from_static(format.name()));
        *failure.body_mut() = json.into();
    }
    failure
}

/// The reply to a statement with no result.
pub(super) fn done(progress: &ReadProgress, written: Written) -> Response {
    ([(SUMMARY, summary(progress, written))], "").into_response()
}

pub(super) fn result(
    rows: Rows,
    progress: Arc<ReadProgress>,
    started: Instant,
    format: Format,
    options: FormatOptions,
    reply_options: ReplyOptions,
) -> Result<Response> {
    let mut bytes = Vec::new();
    let writer = ResultWriter::start(format, options, rows.fields(), &mut bytes)?.with_sharing(sharing_for(&rows));
    let compressor = reply_options.encoding.map(Compressor::new).transpose().map_err(network_error)?;
    let mut encoder =
        ResultEncoder { rows, unwritten: Block::default(), writer, compressor, progress: progress.clone(), started };
    let body = match encoder.fill(&mut bytes, if reply_options.waits { MAX_WAITING_BYTES } else { BUFFER_BYTES })? {
        Filled::ToEnd => Body::from(encoder.compress(bytes, true)?),
        Filled::ToSize if reply_options.waits => {
            let message = format!("With wait_end_of_query=1 a reply may hold at most {} MiB", MAX_WAITING_BYTES >> 20);
            return Err(Error::new(ErrorCode::TooManyBytes, message));
        }
        Filled::ToSize => Body::from_stream(chunks(encoder.compress(bytes, false)?, encoder)),
    };
    let description = [(CONTENT_TYPE, format.content_type()), (FORMAT, format.name())];
    let encoding = reply_options.encoding.and_then(ReplyEncoding::name).map(|name| [(CONTENT_ENCODING, name)]);
    Ok((description, encoding, [(SUMMARY, summary(&progress, Written::default()))], body).into_response())
}

fn summary(progress: &ReadProgress, written: Written) -> String {
    let counts = progress.counts();
    format!(
        r#"{{"read_rows":"{}","read_bytes":"{}","written_rows":"{}","written_bytes":"{}","total_rows_to_read":"{}"}}"#,
        counts.read_rows, counts.read_bytes, written.rows, written.bytes, counts.total_rows,
    )
}

struct ResultEncoder {
    rows: Rows,
    /// What is left of the last block.
    unwritten: Block,
    writer: ResultWriter,
    compressor: Option<Compressor>,
    progress: Arc<ReadProgress>,
    started: Instant,
}

enum Filled {
    ToSize,
    ToEnd,
}

impl ResultEncoder {
    /// Runs the query until it ends or `out` holds more than `size` bytes.
    fn fill(&mut self, out: &mut Vec<u8>, size: usize) -> Result<Filled> {
        while out.len() <= size {
            let left = Some(std::mem::take(&mut self.unwritten)).filter(|left| left.rows > 0);
            let Some(block) = left.map(Ok).or_else(|| self.rows.next()).transpose()? else {
                let ReadCounts { read_rows, read_bytes, .. } = self.progress.counts();
                self.writer.finish(Statistics { elapsed: self.started.elapsed(), read_rows, read_bytes }, out)?;
                return Ok(Filled::ToEnd);
            };
            match self.writer.rows_at_once() {
                most if most < block.rows => {
                    self.unwritten = block.slice(most, block.rows - most);
                    self.writer.write(&block.slice(0, most), out)?;
                }
                _ => self.writer.write(&block, out)?,
            }
        }
        Ok(Filled::ToSize)
    }

    fn compress(&mut self, plain: Vec<u8>, is_last: bool) -> Result<Vec<u8>> {
        match &mut self.compressor {
            Some(compressor) => compressor.compress(&plain, is_last).map_err(network_error),
            None => Ok(plain),
        }
    }
}

/// What follows a chunk.
enum Next {
    More(Box<ResultEncoder>),
    Last(Streaming),
}

enum Streaming {
    Starting(Vec<u8>, Box<ResultEncoder>),
    /// The next chunk is made while the last is sent.
    Running(JoinHandle<Result<(Bytes, Next)>>),
    /// The receiver wakes once the error's text has been written to the socket.
    Failed(Error, oneshot::Receiver<()>),
    Ended,
}

/// The status has gone out by now, so an error is appended to the rows, and then cuts the connection.
fn chunks(first: Vec<u8>, encoder: ResultEncoder) -> impl Stream<Item = Result<Bytes>> {
    stream::unfold(Streaming::Starting(first, Box::new(encoder)), async |state| {
        let (chunk, next) = match state {
            Streaming::Starting(first, encoder) => (first.into(), Next::More(encoder)),
            Streaming::Running(step) => {
                match step.await.unwrap_or_else(|cause| Err(Error::new(ErrorCode::SystemError, cause.to_string()))) {
                    Ok(step) => step,
                    Err(error) => return Some((Err(error), Streaming::Ended)),
                }
            }
            Streaming::Failed(error, written) => {
                _ = written.await;
                return Some((Err(error), Streaming::Ended));
            }
            Streaming::Ended => return None,
        };
        Some(match next {
            Next::More(encoder) => (Ok(chunk), Streaming::Running(spawn_blocking(|| next_chunk(encoder)))),
            Next::Last(state) => (Ok(chunk), state),
        })
    })
}

fn next_chunk(mut encoder: Box<ResultEncoder>) -> Result<(Bytes, Next)> {
    let mut bytes = Vec::new();
    Ok(match contain_panic(|| encoder.fill(&mut bytes, CHUNK_BYTES)) {
        Ok(Filled::ToSize) => (encoder.compress(bytes, false)?.into(), Next::More(encoder)),
        Ok(Filled::ToEnd) => (encoder.compress(bytes, true)?.into(), Next::Last(Streaming::Ended)),
        Err(error) => {
            encoder.writer.fail(&error, &mut bytes);
            let (on_drop, written) = oneshot::channel();
            let chunk = LastChunk { bytes: encoder.compress(bytes, false)?, _on_drop: on_drop };
            (Bytes::from_owner(chunk), Next::Last(Streaming::Failed(error, written)))
        }
    })
}

/// When a body fails, hyper discards what it has not yet written. It drops a chunk once that is written, which this
/// makes known.
struct LastChunk {
    bytes: Vec<u8>,
    _on_drop: oneshot::Sender<()>,
}

impl AsRef<[u8]> for LastChunk {
    fn as_ref(&self) -> &[u8] {
        &self.bytes
    }
}
