//! JSON objects as rows: nested keys flatten with dots, and an array is kept as its text.
//!
//! The JSON crates do not give what rows need: every digit of a number, half an emoji, and no allocation.

mod escapes;
mod scanner;

pub(crate) use self::escapes::{split_quoted, text_of, unescape};
pub(crate) use self::scanner::{Flaw, MAX_PATH_BYTES, read_object};
use crate::records::Draft;
use crate::time::{Stamp, TimeReader};

/// Adds the keys of one object, which is the draft's source, and gives its time. An error says what is wrong with it.
#[inline]
pub(crate) fn read_record(source: &str, times: &TimeReader<'_>, draft: &mut Draft<'_>) -> Result<Stamp, &'static str> {
    read_object(source, draft).map(|()| draft.assign_roles(times)).map_err(|Flaw(reason)| reason)
}
