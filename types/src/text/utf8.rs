//! A String's bytes, where only UTF-8 will do.

use std::borrow::Cow;
use std::fmt::Write;

/// As [`String::from_utf8_lossy`], which is many times slower on valid text.
#[inline]
pub fn lossy(bytes: &[u8]) -> Cow<'_, str> {
    simdutf8::basic::from_utf8(bytes).map_or_else(|_| String::from_utf8_lossy(bytes), Cow::Borrowed)
}

/// Appends the bytes, with one U+FFFD for each stretch that is not UTF-8, as ClickHouse does.
pub fn write_valid(bytes: &[u8], out: &mut Vec<u8>) {
    if simdutf8::basic::from_utf8(bytes).is_ok() {
        return out.extend_from_slice(bytes);
    }
    for (at, chunk) in bytes.utf8_chunks().enumerate() {
        out.extend_from_slice(chunk.valid().as_bytes());
        if !chunk.invalid().is_empty() && (at == 0 || !chunk.valid().is_empty()) {
            out.extend_from_slice("\u{FFFD}".as_bytes());
        }
    }
}

/// SQL, or a parameter's value, with `\xFF` and so on for the bytes that are not UTF-8. Within a string literal or a
/// parameter, that reads back as the same bytes.
pub fn escape_invalid(bytes: &[u8]) -> String {
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        // A backslash before such a byte stands for itself, and must not swallow the escape's own.
        let backslashes = chunk.valid().bytes().rev().take_while(|byte| *byte == b'\\').count();
        text.extend((backslashes % 2 == 1 && !chunk.invalid().is_empty()).then_some('\\'));
        chunk.invalid().iter().for_each(|byte| _ = write!(text, "\\x{byte:02X}"));
    }
    text
}

/// The bytes as text of the same length, with a DEL for each that is not UTF-8. See [`Masked`].
pub fn mask(bytes: &[u8]) -> Cow<'_, str> {
    if let Ok(text) = simdutf8::basic::from_utf8(bytes) {
        return text.into();
    }
    let mut text = String::with_capacity(bytes.len());
    for chunk in bytes.utf8_chunks() {
        text += chunk.valid();
        text.extend(chunk.invalid().iter().map(|_| '\x7F'));
    }
    text.into()
}

/// Any bytes, beside their [`mask`]. A parser that takes only UTF-8 reads the text, and each piece that it finds there
/// leads back to the bytes at the same place.
#[derive(Clone, Copy, Debug)]
pub struct Masked<'a> {
    /// What [`mask`] makes of the bytes.
    pub text: &'a str,
    /// As they came.
    pub bytes: &'a [u8],
}

impl<'a> Masked<'a> {
    /// Text that has nothing to mask.
    pub const fn plain(text: &'a str) -> Self {
        Self { text, bytes: text.as_bytes() }
    }

    /// `text` is a slice of this text. Any other stands for itself.
    #[inline]
    pub fn part(self, text: &'a str) -> Self {
        let start = text.as_ptr().addr().wrapping_sub(self.text.as_ptr().addr());
        let bytes = self.bytes.get(start..).and_then(|rest| rest.get(..text.len()));
        Self { text, bytes: bytes.unwrap_or(text.as_bytes()) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::text::unescape;

    #[test]
    fn escaped_bytes_read_back_as_the_raw_ones_do() {
        for raw in [&b"a\xff\xe2\x82b"[..], b"\\\xff", b"\\\\\xff", b"\\\\\\\xc3\\\xfe\\", "é\\n".as_bytes()] {
            assert_eq!(unescape(escape_invalid(raw).as_bytes()), unescape(raw), "{raw:?}");
        }
    }

    #[test]
    fn a_piece_of_masked_text_leads_to_its_bytes() {
        let bytes = b"\xc3\xa9\xe2\x82,\xff";
        let text = &*mask(bytes);
        let pieces: Vec<_> = text.split(',').map(|piece| Masked { text, bytes }.part(piece).bytes).collect();
        assert_eq!(pieces, [&bytes[..4], b"\xff"]);
    }
}
