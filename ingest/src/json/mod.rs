//! JSON objects as rows: nested keys flatten with dots, and an array is kept as its text.
//!
//! The JSON crates do not give what rows need: every digit of a number, half an emoji, and no allocation.

mod escapes;
mod scanner;

pub(crate) use self::escapes::{split_quoted, text_of, unescape};
pub(crate) use self::scanner::{Flaw, MAX_PATH_BYTES, read_object};
use crate::Records;
use crate::time::TimeReader;

/// Adds the row of one object, or rejects it.
#[inline]
pub(crate) fn add_row(source: &str, position: usize, times: &TimeReader<'_>, records: &mut Records) {
    let mut draft = records.draft(source, position);
    match read_object(source, &mut draft) {
        Ok(()) => {
            let stamp = draft.assign_roles(times);
            draft.finish(stamp);
        }
        Err(Flaw(reason)) => records.reject(position, reason, source),
    }
}
