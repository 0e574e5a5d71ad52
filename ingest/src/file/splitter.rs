//! Cuts CSV and TSV into rows and fields.
//!
//! The `csv` crate lets one stray quote swallow the lines after it. Here a field is quoted only if its closing quote
//! ends it, so a bad line costs no other.

use std::borrow::Cow;

use super::{Ending, MAX_RECORD_BYTES};

/// `1.5` for `1,5`.
pub(super) fn with_decimal_point(field: &str) -> Option<String> {
    let (whole, fraction) = field.split_once(',')?;
    let is_digits = |text: &str| !text.is_empty() && text.bytes().all(|byte| byte.is_ascii_digit());
    (is_digits(whole.strip_prefix('-').unwrap_or(whole)) && is_digits(fraction)).then(|| format!("{whole}.{fraction}"))
}

pub(super) struct Splitter<'a> {
    text: &'a str,
    delimiter: u8,
    is_whole: bool,
    /// The start of the next row.
    pub(super) position: usize,
}

enum Quoting {
    /// The offsets of the closing quote, and of the delimiter or newline after it.
    Closed(usize, usize),
    /// Not quoted after all.
    Literal,
    NeedsMore,
}

impl<'a> Splitter<'a> {
    pub(super) fn new(text: &'a str, delimiter: u8, ending: Ending) -> Self {
        Self { text, delimiter, is_whole: ending == Ending::End, position: 0 }
    }

    /// Fills `fields`, and returns the row's text and position. `None` if no whole row is left.
    pub(super) fn next_row(&mut self, fields: &mut Vec<Cow<'a, str>>) -> Option<(&'a str, usize)> {
        fields.clear();
        let row = Some(&self.text[self.position..]).filter(|rest| !rest.is_empty())?;
        let mut at = 0;
        loop {
            let rest = &row[at..];
            let padding = rest.bytes().take_while(|byte| *byte == b' ').count();
            let (field, length) = match self.quoting(&rest[padding..]) {
                Quoting::NeedsMore => return None,
                Quoting::Closed(close, next) => (unquote(&rest[padding + 1..padding + close]), padding + next),
                Quoting::Literal => {
                    let end = memchr::memchr2(self.delimiter, b'\n', rest.as_bytes());
                    let end = end.or(self.is_whole.then_some(rest.len()))?;
                    (rest[..end].trim_end_matches('\r').into(), end)
                }
            };
            fields.push(field);
            at += length;
            if row.as_bytes().get(at) != Some(&self.delimiter) {
                let position = self.position;
                self.position += row.len().min(at + 1);
                return Some((row[..at].trim_end_matches('\r'), position));
            }
            at += 1;
        }
    }

    fn quoting(&self, field: &str) -> Quoting {
        let bytes = field.as_bytes();
        if bytes.first() != Some(&b'"') {
            return Quoting::Literal;
        }
        let mut at = 1;
        while let Some(found) = memchr::memchr(b'"', &bytes[at..]).filter(|found| at + found <= MAX_RECORD_BYTES) {
            let close = at + found;
            if bytes.get(close + 1) == Some(&b'"') {
                at = close + 2;
                continue;
            }
            let next = close + 1 + bytes[close + 1..].iter().take_while(|byte| b" \r".contains(byte)).count();
            return match bytes.get(next) {
                None if !self.is_whole => Quoting::NeedsMore,
                Some(&byte) if byte != self.delimiter && byte != b'\n' => Quoting::Literal,
                _ => Quoting::Closed(close, next),
            };
        }
        if self.is_whole || bytes.len() > MAX_RECORD_BYTES { Quoting::Literal } else { Quoting::NeedsMore }
    }
}

fn unquote(text: &str) -> Cow<'_, str> {
    match memchr::memchr2(b'"', b'\r', text.as_bytes()) {
        Some(_) => text.replace("\"\"", "\"").replace("\r\n", "\n").into(),
        None => text.into(),
    }
}
