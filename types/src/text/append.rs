//! Copying short values, for which a call of `memcpy` would cost more than the copy.

use crate::StringColumn;

/// A value up to this length is copied as a block of it, and the surplus taken back.
pub const BLOCK_BYTES: usize = 32;

/// Appends the first `len` bytes. It is quickest if a whole block can be read.
#[inline(always)]
pub fn append_start(bytes: &[u8], len: usize, out: &mut Vec<u8>) {
    match bytes.first_chunk::<BLOCK_BYTES>() {
        Some(block) if len <= BLOCK_BYTES => {
            let end = out.len() + len;
            out.extend_from_slice(block);
            out.truncate(end);
        }
        _ => out.extend_from_slice(&bytes[..len]),
    }
}

/// Appends one value as it is.
#[inline(always)]
pub fn append_string(strings: &StringColumn, row: usize, out: &mut Vec<u8>) {
    let (start, end) = (strings.value_offsets()[row] as usize, strings.value_offsets()[row + 1] as usize);
    append_start(&strings.value_data()[start..], end - start, out);
}

/// The bytes of all values, end to end. A sliced column holds its neighbours' too.
pub fn string_bytes(strings: &StringColumn) -> &[u8] {
    let offsets = strings.value_offsets();
    &strings.value_data()[offsets[0] as usize..offsets[offsets.len() - 1] as usize]
}

/// Whether some value has a byte that is special. Most columns have none, and their values then need no second look.
#[inline(always)]
pub(super) fn has_any(strings: &StringColumn, is_special: impl Fn(u8) -> bool) -> bool {
    // With no branch within a chunk, that is tested in vector instructions.
    string_bytes(strings)
        .chunks(256)
        .any(|chunk| chunk.iter().fold(0, |found, &byte| found | u8::from(is_special(byte))) != 0)
}
