//! UUIDs in text, which are stored as their 16 bytes.

use std::ops::Range;

use super::marker::{LOWER_UUID, UPPER_UUID};
use super::tokenizer::is_token_byte;

pub(super) const CHARACTERS: usize = 36;
/// Where its five groups of hex digits lie. A dash follows each but the last.
pub(super) const GROUPS: [Range<usize>; 5] = [0..8, 9..13, 14..18, 19..23, 24..CHARACTERS];

/// The marker for the UUID that starts at `start`, if one does. Its groups are whole tokens, and all in one case.
pub(super) fn marker_at(text: &[u8], start: usize) -> Option<u8> {
    let uuid = text[start..].first_chunk::<CHARACTERS>()?;
    let has_dashes = GROUPS[1..].iter().all(|group| uuid[group.start - 1] == b'-');
    if !has_dashes
        || text[..start].last().into_iter().chain(text.get(start + CHARACTERS)).any(|&byte| is_token_byte(byte))
    {
        return None;
    }
    let count = |first: u8, len: u8| uuid.iter().map(|byte| u8::from(byte.wrapping_sub(first) < len)).sum::<u8>();
    let letters = 32 - count(b'0', 10);
    [(b'a', LOWER_UUID), (b'A', UPPER_UUID)]
        .into_iter()
        .find(|&(a, _)| count(a, 6) == letters)
        .map(|(_, marker)| marker)
}

/// The start and the marker of the UUID whose first group with a digit is `token`.
#[inline]
pub(super) fn around(text: &[u8], token: Range<usize>) -> Option<(usize, u8)> {
    let groups = match text[..token.start] {
        _ if token.len() == GROUPS[0].len() => &GROUPS[..1],
        [.., b'a'..=b'f' | b'A'..=b'F', b'-'] => &GROUPS[1..],
        _ => return None,
    };
    let starts =
        groups.iter().filter(|group| group.len() == token.len()).map(|group| token.start.checked_sub(group.start));
    starts.flatten().find_map(|start| Some((start, marker_at(text, start)?)))
}
