//! The bytes that stand for variables in a [template](super::template), whose table says what each can hold.

pub(super) const DIGITS: u8 = 0xf8;
pub(super) const LOWER_HEX: u8 = 0xf9;
pub(super) const UPPER_HEX: u8 = 0xfa;
pub(super) const MIXED: u8 = 0xfb;
pub(super) const LOWER_UUID: u8 = 0xfc;
pub(super) const UPPER_UUID: u8 = 0xfd;
pub(super) const BASE64: u8 = 0xfe;
/// Only ever a term: one of the three short groups of a UUID that is a whole value.
pub(super) const UUID_GROUP: u8 = 0xff;

/// The most digits of a [`DIGITS`] variable, so that it fits a `u64` with its leading zeros.
pub(super) const MAX_DIGITS: usize = 18;
/// Multiplying a byte by this repeats it in all eight of a word.
pub(super) const EVERY_BYTE: u64 = u64::from_le_bytes([1; 8]);

/// The top bit of each byte that is a marker.
#[inline]
pub(super) fn markers_in_word(word: u64) -> u64 {
    word & word << 1 & word << 2 & word << 3 & word << 4 & (0x80 * EVERY_BYTE)
}

#[inline]
pub(super) fn is_marker(byte: u8) -> bool {
    byte >= DIGITS
}

/// Whether every text that this template, or this piece of one, can stand for is ASCII.
pub(super) fn is_always_ascii(template: &[u8]) -> bool {
    template.iter().all(|&byte| byte.is_ascii() || (is_marker(byte) && byte != MIXED))
}

/// The marker for each group of a UUID. `None` for any other variable.
pub(super) fn of_uuid_groups(marker: u8) -> Option<u8> {
    match marker {
        LOWER_UUID => Some(LOWER_HEX),
        UPPER_UUID => Some(UPPER_HEX),
        _ => None,
    }
}

/// The first byte for which `is_wanted` holds. `wanted_in_word` sets the top bit of each such byte among eight.
#[inline]
pub(super) fn find(text: &[u8], wanted_in_word: impl Fn(u64) -> u64, is_wanted: impl Fn(u8) -> bool) -> Option<usize> {
    let (words, rest) = text.as_chunks::<8>();
    for (position, word) in words.iter().enumerate() {
        let found = wanted_in_word(u64::from_le_bytes(*word)) & (0x80 * EVERY_BYTE);
        if found != 0 {
            return Some(position * 8 + found.trailing_zeros() as usize / 8);
        }
    }
    rest.iter().position(|&byte| is_wanted(byte)).map(|position| words.len() * 8 + position)
}

pub(super) fn markers(mut template: &[u8]) -> impl Iterator<Item = u8> {
    std::iter::from_fn(move || template.split_off(..=find(template, markers_in_word, is_marker)?)?.last().copied())
}

/// Whether the text can be stored as its own template, with no variables.
pub fn can_be_whole(text: &[u8]) -> bool {
    first_stray_byte(text).is_none()
}

/// The first byte that is no part of a UTF-8 character.
#[inline]
pub(super) fn first_stray_byte(text: &[u8]) -> Option<usize> {
    if text.is_ascii() { None } else { str::from_utf8(text).err().map(|error| error.valid_up_to()) }
}
