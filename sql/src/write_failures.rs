//! The writes that have failed, by whose fault it was.

use grainlog_types::{Error, ErrorCode};

/// Since the start.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct FailedWrites {
    /// The request was at fault, or its sender went away.
    pub by_sender: u64,
    /// The server could not store rows that were in order.
    pub by_server: u64,
}

impl FailedWrites {
    /// An HTTP status cannot tell the two apart, as ClickHouse gives 500 for much bad input.
    pub(crate) fn note(&mut self, error: &Error) {
        match error.code {
            ErrorCode::AllConnectionTriesFailed
            | ErrorCode::CorruptedData
            | ErrorCode::LogicalError
            | ErrorCode::MemoryLimitExceeded
            | ErrorCode::NotEnoughSpace
            | ErrorCode::S3Error
            | ErrorCode::SystemError
            | ErrorCode::TooManyParts
            | ErrorCode::TooManySimultaneousQueries
            | ErrorCode::UnknownException => self.by_server += 1,
            _ => self.by_sender += 1,
        }
    }
}
