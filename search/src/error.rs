//! A fault in a query, and its place.

use std::fmt;
use std::ops::Range;

use grainlog_types::{Error, ErrorCode};

/// Why a search cannot be translated.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct SearchError {
    /// What is wrong, and how to put it right.
    pub message: String,
    /// The characters of the query that are at fault, counted from 0.
    pub characters: Range<usize>,
}

/// A piece of a query.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Span<'a> {
    pub(crate) query: &'a str,
    /// In bytes.
    pub(crate) start: usize,
    pub(crate) end: usize,
}

impl<'a> Span<'a> {
    pub(crate) fn text(self) -> &'a str {
        &self.query[self.start..self.end]
    }

    pub(crate) fn error(self, message: impl Into<String>) -> SearchError {
        let start = self.query[..self.start].chars().count();
        SearchError { message: message.into(), characters: start..start + self.text().chars().count() }
    }
}

impl fmt::Display for SearchError {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "At character {} of the search: {}", self.characters.start + 1, self.message)
    }
}

impl std::error::Error for SearchError {}

impl From<SearchError> for Error {
    fn from(error: SearchError) -> Self {
        Self::new(ErrorCode::SyntaxError, error.to_string())
    }
}
