//! A String's bytes, where only UTF-8 will do.

use std::borrow::Cow;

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
