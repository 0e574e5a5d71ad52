//! The errors that many modules raise.

use std::fmt::Display;

use datafusion_common::DataFusionError;
use grainlog_types::{Error, ErrorCode};

pub(crate) fn not_implemented(what: impl Display) -> Error {
    Error::new(ErrorCode::NotImplemented, format!("{what} is not implemented"))
}

pub(crate) fn bad_arguments(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::BadArguments, message)
}

pub(crate) fn argument_count(function: &str, wanted: &str, given: usize) -> Error {
    let message = format!("Wrong number of arguments for {function}: it takes {wanted}, and was given {given}");
    Error::new(ErrorCode::NumberOfArgumentsDoesntMatch, message)
}

/// An error for an unknown name, which suggests the known name that is spelled most like it, if any is close.
pub(crate) fn unknown<'a>(code: ErrorCode, what: &str, name: &str, known: impl Iterator<Item = &'a str>) -> Error {
    let wanted = name.to_lowercase();
    let tolerance = wanted.len().div_ceil(3);
    let near = known.filter(|known| known.len().abs_diff(wanted.len()) <= tolerance && known.len() <= 256);
    let nearest = near.map(|known| (strsim::osa_distance(&wanted, &known.to_lowercase()), known)).min();
    let hint = match nearest {
        Some((distance, known)) if distance <= tolerance && known != name => format!(". Maybe you meant `{known}`"),
        _ => String::new(),
    };
    Error::new(code, format!("Unknown {what} `{name}`{hint}"))
}

/// One of our own errors comes back out as it went in.
pub(crate) fn from_datafusion(error: DataFusionError) -> Error {
    let causes = std::iter::successors(Some(&error as &dyn std::error::Error), |error| error.source());
    causes.filter_map(|error| error.downcast_ref::<Error>()).next().cloned().unwrap_or_else(|| {
        let code = match error.find_root() {
            DataFusionError::NotImplemented(_) => ErrorCode::NotImplemented,
            _ => ErrorCode::LogicalError,
        };
        Error::new(code, error.to_string())
    })
}
