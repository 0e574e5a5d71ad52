//! The backslash escapes of JSON, which logfmt shares.

use serde_json::value::RawValue;

/// A string's content, or any other value as it is written.
pub(crate) fn text_of(value: &RawValue) -> String {
    let mut text = String::new();
    match value.get().strip_prefix('"').and_then(split_quoted) {
        Some((escaped, _)) => unescape(escaped, &mut text),
        None => text.push_str(value.get()),
    }
    text
}

/// Half of a surrogate pair becomes U+FFFD. A backslash that escapes nothing stays, as in `C:\Users`.
pub(crate) fn unescape(mut text: &str, out: &mut String) {
    while let Some(at) = memchr::memchr(b'\\', text.as_bytes()) {
        out.push_str(&text[..at]);
        let (character, length) = escape(&text[at..]).unwrap_or(('\\', 1));
        out.push(character);
        text = &text[at + length..];
    }
    out.push_str(text);
}

/// The character that `text` starts with an escape for, and the escape's length.
fn escape(text: &str) -> Option<(char, usize)> {
    let character = match *text.as_bytes().get(1)? {
        b'n' => '\n',
        b't' => '\t',
        b'r' => '\r',
        b'b' => '\u{8}',
        b'f' => '\u{c}',
        same @ (b'"' | b'\\' | b'/') => same.into(),
        b'u' => {
            let units = [code_unit(text)?].into_iter().chain(code_unit(&text[6..]));
            let character = char::decode_utf16(units).next()?.unwrap_or(char::REPLACEMENT_CHARACTER);
            return Some((character, 6 * character.len_utf16()));
        }
        _ => return None,
    };
    Some((character, 2))
}

fn code_unit(text: &str) -> Option<u16> {
    let digits = text.strip_prefix("\\u")?.get(..4)?;
    u16::from_str_radix(digits, 16).ok().filter(|_| !digits.starts_with('+'))
}

/// What lies before and after the first quote that no backslash escapes.
pub(crate) fn split_quoted(text: &str) -> Option<(&str, &str)> {
    let mut at = 0;
    loop {
        at += memchr::memchr2(b'"', b'\\', text.as_bytes().get(at..)?)?;
        if text.as_bytes()[at] == b'"' {
            return Some((&text[..at], &text[at + 1..]));
        }
        at += 2;
    }
}
