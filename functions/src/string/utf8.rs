//! Bytes read as UTF-8, which they need not be. Only `toValidUTF8` changes a byte that is no part of a character.

use arrow::array::Array;
use grainlog_types::text::write_valid;
use grainlog_types::{ColumnType, Result};

use super::rewriting;
use crate::call::{ArgumentKind, Call};
use crate::column::{Texts, flags};
use crate::definition::{Definition, define};
use crate::function::Function;

pub(crate) const FUNCTIONS: &[Definition] = &[
    define("isValidUTF8", is_valid),
    define("toValidUTF8", |call| rewriting(call, write_valid)),
    define("lowerUTF8", |call| rewriting(call, |text, out| rewrite_valid(text, str::to_lowercase, out))),
    define("upperUTF8", |call| rewriting(call, |text, out| rewrite_valid(text, str::to_uppercase, out))),
    define("reverseUTF8", |call| {
        rewriting(call, |text, out| out.extend(text.chunk_by(|_, next| continues(*next)).rev().flatten()))
    }),
];

pub(super) fn continues(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// As in ClickHouse, every byte counts that does not continue a character.
pub(super) fn count_characters(text: &[u8]) -> usize {
    text.iter().filter(|byte| !continues(**byte)).count()
}

/// The offset after so many characters. `None` if the text has fewer.
pub(super) fn skip_characters(text: &[u8], count: usize) -> Option<usize> {
    let starts = (0..text.len()).filter(|at| !continues(text[*at]));
    if count == 0 { Some(0) } else { starts.chain([text.len()]).nth(count) }
}

/// Rewrites each stretch of UTF-8, and keeps the bytes between them.
pub(super) fn rewrite_valid(text: &[u8], rewrite: fn(&str) -> String, out: &mut Vec<u8>) {
    for chunk in text.utf8_chunks() {
        out.extend_from_slice(rewrite(chunk.valid()).as_bytes());
        out.extend_from_slice(chunk.invalid());
    }
}

fn is_valid(call: Call<'_>) -> Result<Function> {
    call.expect(&[ArgumentKind::String], &[])?;
    Ok(Function::unary(ColumnType::UInt8, |column| {
        let texts = Texts::of(column)?;
        Ok(flags(column.len(), |row| str::from_utf8(texts.bytes(row)).is_ok()))
    }))
}
