//! A terminal's colour codes, which would run into the words beside them.

use std::borrow::Cow;

pub(crate) const ESCAPE: u8 = 0x1b;

/// Removes a terminal's control sequences: ESC `[`, parameters, and one final character.
pub(crate) fn without_colours(text: &str) -> Cow<'_, str> {
    let Some((head, coloured)) = text.split_once("\x1b[") else { return text.into() };
    let mut plain = String::with_capacity(text.len());
    plain.push_str(head);
    for sequence in coloured.split("\x1b[") {
        let rest = sequence.trim_start_matches(|next| matches!(next, '0'..='?'));
        plain.push_str(rest.strip_prefix(|last| matches!(last, '@'..='~')).unwrap_or(rest));
    }
    plain.into()
}

#[inline]
pub(crate) fn has_colours(text: &str) -> bool {
    memchr::memchr(ESCAPE, text.as_bytes()).is_some()
}
