//! Base64 in text, and random ids of letters and digits, which are stored in six bits a character.
//!
//! Whether a stretch is taken for base64 changes only how it is stored. Any text of its alphabet comes back as it was.

use std::ops::Range;

use base64::Engine;
use base64::engine::GeneralPurpose;
use base64::engine::general_purpose::{STANDARD_NO_PAD, URL_SAFE_NO_PAD};

use super::tokenizer::is_token_byte;
use crate::put_varint;

/// Anything shorter cannot be told from a name such as `Log4j2Factory`.
const MIN_CHARACTERS: usize = 20;
/// No name is this long, so it need not look random. Encoded data often does not.
const SURE_CHARACTERS: usize = 64;

/// For one of the two symbols of an alphabet, whether that is the alphabet for URLs.
fn is_for_urls(symbol: u8) -> Option<bool> {
    matches!(symbol, b'+' | b'/' | b'-' | b'_').then_some(matches!(symbol, b'-' | b'_'))
}

/// The token, with the tokens that symbols of one alphabet join to it. Words at its ends, as in a path, are left out.
pub(super) fn stretch_around(text: &[u8], token: Range<usize>) -> Range<usize> {
    let is_word = |token: &[u8]| token.len() > 1 && token.iter().all(u8::is_ascii_lowercase);
    let (mut stretch, mut end, mut alphabet) = (token.clone(), token.end, None);
    while let Some((symbols, len)) = next_token(text[end..].iter().copied(), &mut alphabet) {
        end += symbols + len;
        if !is_word(&text[end - len..end]) {
            stretch.end = end;
        }
    }
    alphabet = alphabet.filter(|_| stretch.end > token.end);
    while let Some((symbols, len)) = next_token(text[..stretch.start].iter().rev().copied(), &mut alphabet)
        && !is_word(&text[stretch.start - symbols - len..][..len])
    {
        stretch.start -= symbols + len;
    }
    stretch
}

/// How many symbols come first, and how long the ASCII token after them is. The first symbol settles the alphabet.
fn next_token(bytes: impl Iterator<Item = u8> + Clone, alphabet: &mut Option<bool>) -> Option<(usize, usize)> {
    let wanted = alphabet.or(is_for_urls(bytes.clone().next()?))?;
    let symbols = bytes.clone().take_while(|&byte| is_for_urls(byte) == Some(wanted)).count();
    let mut token = bytes.skip(symbols).take_while(|&byte| is_token_byte(byte));
    let len = token.try_fold(0, |len, byte| byte.is_ascii().then_some(len + 1)).filter(|&len| len > 0)?;
    *alphabet = Some(wanted);
    Some((symbols, len))
}

/// Random text changes between capitals, small letters and digits at three places in five, and names far less often.
pub(super) fn looks_encoded(stretch: &[u8]) -> bool {
    let count = |is_counted: fn(u8, u8) -> bool| stretch.windows(2).filter(|pair| is_counted(pair[0], pair[1])).count();
    let symbols = || count(|_, byte| !byte.is_ascii_alphanumeric());
    let changes = || count(|a, b| a.is_ascii_alphanumeric() && b.is_ascii_alphanumeric() && a >> 5 != b >> 5);
    let len = stretch.len();
    len >= MIN_CHARACTERS && ((len >= SURE_CHARACTERS && symbols() * 12 <= len) || changes() * 5 >= len * 2)
}

/// Whether an ASCII token is an id of letters and digits, such as a ULID.
pub(super) fn is_random_id(token: &[u8]) -> bool {
    let numbers = || token.split(|byte| !byte.is_ascii_digit()).filter(|digits| !digits.is_empty()).count();
    token.len() >= MIN_CHARACTERS && (numbers() >= 3 || looks_encoded(token))
}

fn engine(head: u64) -> &'static GeneralPurpose {
    if head & 1 == 1 { &URL_SAFE_NO_PAD } else { &STANDARD_NO_PAD }
}

/// How many bytes follow this head.
pub(super) fn stored_len(head: u64) -> u64 {
    (head >> 1) - (head >> 3)
}

/// Appends twice the number of characters, plus 1 for the alphabet of URLs, and then their bits.
pub(super) fn put(stretch: &[u8], out: &mut Vec<u8>) -> Option<()> {
    let head =
        (stretch.len() as u64) << 1 | u64::from(stretch.iter().find_map(|&byte| is_for_urls(byte)) == Some(true));
    put_varint(out, head);
    let end = out.len() + stored_len(head) as usize;
    // The decoder takes only whole groups of four without question, so the last is filled up with zeros.
    let (groups, rest) = stretch.as_chunks::<4>();
    let mut last = [b'A'; 4];
    last[..rest.len()].copy_from_slice(rest);
    [groups.as_flattened(), &last].into_iter().try_for_each(|text| engine(head).decode_vec(text, out)).ok()?;
    out.truncate(end);
    Some(())
}

/// The inverse of [`put`].
pub(super) fn spell(head: u64, bytes: &[u8], out: &mut Vec<u8>) {
    let start = out.len();
    out.resize(start + bytes.len().div_ceil(3) * 4, 0);
    let written = engine(head).encode_slice(bytes, &mut out[start..]).unwrap_or(0);
    out.truncate(start + written.min((head >> 1) as usize));
}
