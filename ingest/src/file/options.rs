//! What the user says about a file.

use encoding_rs::Encoding;

use super::format::{Format, Precision};
use crate::time::TimeOptions;

/// What a file's own text may not tell.
#[derive(Clone, Debug, Default)]
pub struct Options {
    /// `None` to tell it from the first lines.
    pub format: Option<Format>,
    /// `None` for UTF-8. A byte order mark overrides it.
    pub encoding: Option<&'static Encoding>,
    /// How its times are read.
    pub times: TimeOptions,
    /// Sends line protocol to the records' own table, and not to its measurements'.
    pub has_one_table: bool,
    /// The unit of line protocol's timestamps.
    pub precision: Precision,
}
