//! The reply to a request that failed.

use axum::http::{HeaderName, HeaderValue, StatusCode};
use axum::response::{IntoResponse, Response};
use grainlog_types::Error;

const EXCEPTION_CODE: HeaderName = HeaderName::from_static("x-clickhouse-exception-code");

/// As ClickHouse reports an error.
pub(crate) fn failure(error: &Error) -> Response {
    let status = StatusCode::from_u16(error.code.http_status()).unwrap_or(StatusCode::INTERNAL_SERVER_ERROR);
    (status, [(EXCEPTION_CODE, HeaderValue::from(error.code.number()))], format!("{error}\n")).into_response()
}
