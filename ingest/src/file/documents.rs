//! JSON objects that are not one to a line: the items of an array, or objects that span lines.

use super::{Consumed, Ending, MAX_RECORD_BYTES, Overlong, wrapper};
use crate::Records;
use crate::time::TimeReader;

pub(super) const BETWEEN_ITEMS: [char; 8] = [' ', '\t', '\r', '\n', '[', ']', ',', '\u{feff}'];
const TOO_LONG: &str = "The JSON object is longer than 1 MiB, or 64 MiB for a list of events, or is never closed";

/// The outer array's brackets and commas count as white space, so reading can resume between any two objects.
/// The closing bracket is never consumed, as more objects may take its place.
pub(super) fn read(text: &str, ending: Ending, times: &TimeReader<'_>, records: &mut Records) -> Consumed {
    let mut consumed = 0;
    loop {
        let rest = text[consumed..].trim_start_matches(BETWEEN_ITEMS);
        let start = text.len() - rest.len();
        if rest.is_empty() {
            return Consumed::whole(if start - consumed > MAX_RECORD_BYTES { start } else { consumed });
        }
        let mut scan = rest.starts_with(['{', '"']).then(ItemScan::default);
        let length = scan.as_mut().map_or_else(|| rest.find(['\n', '{']), |scan| scan.find_end(rest));
        let item = &rest[..length.unwrap_or(rest.len())];
        if item.len() > MAX_RECORD_BYTES && item.len() > wrapper::max_bytes(item) {
            records.reject(start, TOO_LONG, item);
            if length.is_none() {
                return Consumed { bytes: text.len(), overlong: scan.map(Overlong::Item) };
            }
        } else if length.is_some() || ending == Ending::End {
            wrapper::add_rows(item, start, times, records);
        } else {
            return Consumed::whole(consumed);
        }
        consumed = start + item.len();
    }
}

/// Finds the end of an object or a string, whatever else may be wrong with it. Its text may come in pieces.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub(super) struct ItemScan {
    open_objects: usize,
    open_arrays: usize,
    in_string: bool,
    is_escaped: bool,
    follows_colon: bool,
}

impl ItemScan {
    /// How much of `text` belongs to the item. `None` if the item goes on after it.
    pub(super) fn find_end(&mut self, text: &str) -> Option<usize> {
        for (at, byte) in text.bytes().enumerate() {
            match byte {
                _ if self.is_escaped => self.is_escaped = false,
                b'\\' => self.is_escaped = self.in_string,
                // No string holds a raw newline, so a lost quote costs only its own object.
                b'"' | b'\n' if self.in_string && self.open_objects == 0 => return Some(at + 1),
                b'"' | b'\n' if self.in_string => self.in_string = false,
                _ if self.in_string => {}
                b' ' | b'\t' | b'\r' | b'\n' => {}
                // No value can stand here, so this is the next item, and the last one has lost its closing brace.
                b'{' if self.open_objects > 0 && self.open_arrays == 0 && !self.follows_colon => return Some(at),
                b'}' if self.open_objects <= 1 => return Some(at + 1),
                _ => self.note(byte),
            }
        }
        None
    }

    #[inline]
    fn note(&mut self, byte: u8) {
        self.follows_colon = byte == b':';
        match byte {
            b'"' => self.in_string = true,
            b'{' => self.open_objects += 1,
            b'}' => self.open_objects -= 1,
            b'[' => self.open_arrays += 1,
            b']' => self.open_arrays = self.open_arrays.saturating_sub(1),
            _ => {}
        }
    }
}
