//! The one tokenizer. A token is a run of ASCII letters, digits and bytes from 0x80 up, of any length.

use std::ops::Range;

#[inline]
pub(crate) const fn is_token_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || byte >= 0x80
}

pub(crate) fn is_separator(character: char) -> bool {
    character.is_ascii() && !is_token_byte(character as u8)
}

/// The token that the byte at `position` is in.
pub(super) fn token_around(text: &[u8], position: usize) -> Range<usize> {
    let before = text[..position].iter().rev().take_while(|&&byte| is_token_byte(byte)).count();
    position - before..position + text[position..].iter().take_while(|&&byte| is_token_byte(byte)).count()
}

/// The text's tokens in order, with any repeats.
pub fn tokens(text: &[u8]) -> impl Iterator<Item = &[u8]> {
    text.split(|&byte| !is_token_byte(byte)).filter(|token| !token.is_empty())
}

#[cfg(test)]
mod tests {
    #[test]
    fn only_ascii_punctuation_separates() {
        let tokens: Vec<_> = super::tokens("  req_id=7, café—ok".as_bytes()).collect();
        assert_eq!(tokens, ["req", "id", "7", "café—ok"].map(str::as_bytes));
    }
}
