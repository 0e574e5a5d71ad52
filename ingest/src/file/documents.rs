//! JSON objects that are not one to a line: the items of an array, or objects that span lines.

use grainlog_types::Result;

use super::{Ending, MAX_RECORD_BYTES, refusal};
use crate::time::TimeReader;
use crate::{Records, json};

/// The outer array's brackets and commas count as white space, so reading can resume between any two objects.
/// The closing bracket is never consumed, as more objects may take its place.
pub(crate) fn read(text: &str, ending: Ending, times: &TimeReader<'_>, records: &mut Records) -> Result<usize> {
    let mut consumed = 0;
    loop {
        let rest = text[consumed..].trim_start_matches([' ', '\t', '\r', '\n', '[', ']', ',', '\u{feff}']);
        let start = text.len() - rest.len();
        if rest.is_empty() {
            return Ok(if start - consumed > MAX_RECORD_BYTES { start } else { consumed });
        }
        let length = if rest.starts_with('{') { object_length(rest) } else { rest.find(['\n', '{']) };
        if length.unwrap_or(rest.len()) > MAX_RECORD_BYTES {
            return Err(refusal("A JSON object is longer than 1 MiB, or is never closed. Each object is one row"));
        }
        let Some(length) = length.or((ending == Ending::End).then_some(rest.len())) else { return Ok(consumed) };
        json::add_row(&rest[..length], start, times, records);
        consumed = start + length;
    }
}

/// Up to the brace that closes the first one, whatever else may be wrong in between.
pub(super) fn object_length(text: &str) -> Option<usize> {
    let (mut depth, mut in_string, mut is_escaped) = (0usize, false, false);
    for (at, byte) in text.bytes().enumerate() {
        match byte {
            _ if is_escaped => is_escaped = false,
            b'\\' => is_escaped = in_string,
            b'"' => in_string = !in_string,
            // No string holds a raw newline, so a lost quote costs only its own object.
            b'\n' => in_string = false,
            b'{' if !in_string => depth += 1,
            b'}' if !in_string && depth <= 1 => return Some(at + 1),
            b'}' if !in_string => depth -= 1,
            _ => {}
        }
    }
    None
}
