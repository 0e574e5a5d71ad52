//! From a scanned line to a row: escapes are undone, and bytes that are not UTF-8 become U+FFFD.

use super::scanner::Line;
use crate::Row;
use crate::row::{Span, Value};

const ESCAPED_IN_NAMES: &[u8] = b" ,=\\\n\r";
const ESCAPED_IN_STRINGS: &[u8] = b"\"\\\n\r";

/// Most lines need no change, and their row points straight at the input. The others are copied to `decoded`.
#[inline]
pub(super) fn row<'a>(source: &'a [u8], line: &'a mut Line, decoded: &'a mut String) -> Row<'a> {
    let text = match simdutf8::basic::from_utf8(source).ok() {
        Some(text) if !line.has_backslash => text,
        valid => {
            decoded.clear();
            let mut decoder = Decoder { source, valid, decoded };
            decoder.decode(&mut line.measurement, ESCAPED_IN_NAMES);
            for cell in &mut line.cells {
                decoder.decode(&mut cell.key, ESCAPED_IN_NAMES);
                let escaped = if cell.value == Value::Text { ESCAPED_IN_STRINGS } else { ESCAPED_IN_NAMES };
                decoder.decode(&mut cell.written, escaped);
            }
            decoded
        }
    };
    Row {
        table: &text[line.measurement.range()],
        text,
        cells: &line.cells,
        time: line.time,
        source,
        keeps_repeats: false,
        derived_cells: 0,
    }
}

struct Decoder<'a> {
    source: &'a [u8],
    /// The source, if it is UTF-8.
    valid: Option<&'a str>,
    decoded: &'a mut String,
}

impl Decoder<'_> {
    /// Copies a span of the source, and points it at the copy.
    fn decode(&mut self, span: &mut Span, escaped: &[u8]) {
        let start = self.decoded.len();
        let (mut copied, mut at) = (span.start, span.start);
        while let Some(found) = self.source.get(at..span.end).and_then(|rest| memchr::memchr(b'\\', rest)) {
            let backslash = at + found;
            if self.source.get(backslash + 1).is_some_and(|next| escaped.contains(next)) {
                self.copy(copied, backslash);
                copied = backslash + 1;
            }
            at = backslash + 2;
        }
        self.copy(copied, span.end);
        *span = Span { start, end: self.decoded.len() };
    }

    fn copy(&mut self, start: usize, end: usize) {
        match self.valid {
            Some(text) => self.decoded.push_str(&text[start..end]),
            None => self.decoded.push_str(&String::from_utf8_lossy(&self.source[start..end])),
        }
    }
}
