//! Words that are values by their look, though they hold no digit.

use grainlog_types::calendar::{MONTH_NAMES, WEEKDAY_NAMES};

use crate::text::marker::is_marker;

/// No word is this long. In a script with no spaces a word is a whole clause, and may be a few times longer.
const MAX_WORD_BYTES: usize = 96;
/// `decade` and `defaced` are words, and longer runs of these letters are ids.
const MIN_HEX_LETTERS: usize = 8;

/// Other dotted words may be the names of events, as `order.created` is. Two letters end a country's hosts.
const DOMAINS: &[&str] = &["com", "net", "org", "edu", "gov", "local", "localdomain", "internal", "svc"];
/// What a number may or may not have behind it, by its size or the writer's place.
const NUMBER_ENDINGS: &[&str] =
    &["B", "kB", "KB", "MB", "GB", "TB", "KiB", "MiB", "GiB", "TiB", "AM", "PM", "UTC", "GMT", "CET", "CEST"];

fn is_among(word: &[u8], list: &[&str]) -> bool {
    list.iter().any(|own| own.as_bytes() == word)
}

/// A number, an id, an e-mail address or a host.
pub(super) fn is_value(word: &[u8]) -> bool {
    word.iter().any(|&byte| is_marker(byte) || byte == b'@')
        || word.len() > if word.is_ascii() { MAX_WORD_BYTES } else { 4 * MAX_WORD_BYTES }
        || (word.len() >= MIN_HEX_LETTERS && is_hex(word))
        || is_host(word)
}

pub(super) fn is_hex(word: &[u8]) -> bool {
    word.iter().all(u8::is_ascii_hexdigit)
}

fn is_host(word: &[u8]) -> bool {
    let Some(dot) = word.iter().rposition(|&byte| byte == b'.') else { return false };
    let (name, domain) = (&word[..dot], &word[dot + 1..]);
    is_among(domain, DOMAINS)
        || (domain.len() == 2 && name.contains(&b'.') && !word.iter().any(u8::is_ascii_uppercase) && domain != b"ok")
}

/// A file's path, or a URL from its first slash on. `I/O` and `read/write` are words.
pub(super) fn is_path(word: &[u8]) -> bool {
    let starts = [&b"/"[..], b"./", b"../", b"~/"].iter().any(|start| word.starts_with(start));
    starts || word.contains(&b'\\') || word.iter().filter(|&&byte| byte == b'/').count() > 1
}

/// A day or a month, in full or in three letters.
pub(super) fn is_calendar_word(word: &[u8]) -> bool {
    word[0].is_ascii_uppercase()
        && WEEKDAY_NAMES.iter().chain(&MONTH_NAMES).any(|name| name.as_bytes() == word || name.as_bytes()[..3] == *word)
}

/// Whether the word belongs to a number before it, as the unit of a size or the zone of a time does.
pub(super) fn ends_number(word: &[u8]) -> bool {
    matches!(word, [b'A'..=b'Z', b'S' | b'D', b'T']) || (word.len() <= 4 && is_among(word, NUMBER_ENDINGS))
}
