//! Errors that calls with and without OVER share.

use grainlog_types::{Error, ErrorCode};

pub(super) fn outside_select(label: &str) -> Error {
    Error::new(
        ErrorCode::IllegalAggregation,
        format!("{label} can only be used in a SELECT's columns, HAVING or ORDER BY"),
    )
}

pub(super) fn not_an_aggregate(name: &str) -> Error {
    crate::error::unknown(ErrorCode::UnknownFunction, "aggregate function", name, crate::aggregate::names())
}
