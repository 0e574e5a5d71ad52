//! logfmt: `key=value key="quoted value" flag`.

use crate::json;
use crate::records::Draft;
use crate::row::Value;
use crate::time::{Stamp, TimeReader, recent_epoch_at};

enum Written<'a> {
    /// A key with no `=`.
    Flag,
    Bare(&'a str),
    /// In double quotes, with JSON's escapes.
    Quoted(&'a str),
    /// In single quotes, as Linux's audit log has it, with no escapes.
    Literal(&'a str),
    /// Its closing quote is missing.
    Torn,
}

/// Adds the pairs of a line, which is the draft's source, and gives its time. An error says what is wrong with it.
#[inline]
pub(crate) fn read_record(line: &str, times: &TimeReader<'_>, draft: &mut Draft<'_>) -> Result<Stamp, &'static str> {
    read(line, draft)?;
    let stamp = draft.assign_roles(times);
    Ok(if stamp == Stamp::Unknown { audit_time(line).unwrap_or(stamp) } else { stamp })
}

/// Only adds the pairs.
#[inline]
pub(crate) fn read(text: &str, draft: &mut Draft<'_>) -> Result<(), &'static str> {
    for (key, written) in Pairs(text) {
        match written {
            Written::Flag => draft.add(key, "true", Value::Bool(true)),
            Written::Bare(text) => draft.add(key, text, Value::of_untyped(text)),
            Written::Quoted(text) => add_quoted(key, text, draft),
            Written::Literal(text) => draft.add(key, text, Value::Text),
            Written::Torn => return Err("A value lacks its closing quote"),
        }
    }
    Ok(())
}

/// `escaped` is what lies between double quotes.
#[inline]
pub(crate) fn add_quoted(key: &str, escaped: &str, draft: &mut Draft<'_>) {
    let (key, mut text) = (draft.span(key), draft.span(escaped));
    if escaped.contains('\\') {
        text = draft.decode(text, |out| json::unescape(escaped, out));
    }
    draft.push(key, text, Value::Text);
}

/// Linux's audit log writes `msg=audit(1772359200.000:7):`.
fn audit_time(line: &str) -> Option<Stamp> {
    recent_epoch_at(line.split_once(" msg=audit(")?.1).map(|(nanos, _)| Stamp::Instant(nanos))
}

/// Zero unless the line starts with a pair and is mostly pairs. Otherwise each word of a sentence would be a column.
pub(crate) fn pair_count(line: &str) -> usize {
    let (mut pairs, mut flags) = (0, 0);
    for (key, written) in Pairs(line) {
        let is_name = key.starts_with(|first: char| first.is_alphabetic() || "_@".contains(first));
        match written {
            Written::Flag if pairs == 0 || !is_name => return 0,
            Written::Flag => flags += 1,
            _ if pairs == 0 && (!is_name || key.contains([',', ':'])) => return 0,
            _ => pairs += 1,
        }
    }
    if pairs > flags { pairs } else { 0 }
}

#[inline]
pub(crate) fn starts_with_pair(text: &str) -> bool {
    let key = text.bytes().take_while(|byte| is_in_key(*byte)).count();
    key > 0 && text.as_bytes().get(key) == Some(&b'=')
}

/// How many pairs a line has, or zero if it has anything else.
pub(crate) fn only_pairs(line: &str) -> usize {
    let is_name = |key: &str| key.starts_with(|first: char| !first.is_ascii_digit()) && key.bytes().all(is_in_key);
    let count = |pairs, (key, written)| {
        (is_name(key) && !matches!(written, Written::Flag | Written::Torn)).then_some(pairs + 1)
    };
    Pairs(line).try_fold(0, count).filter(|_| !line.trim_ascii_end().contains('\n')).unwrap_or(0)
}

#[inline]
fn is_in_key(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'-' | b'@' | 0x80..)
}

/// What lies before and after the quote that ends a value. Any other is an apostrophe.
fn split_single_quoted(text: &str) -> Option<(&str, &str)> {
    let ends_value = |&at: &usize| text.as_bytes().get(at + 1).is_none_or(u8::is_ascii_whitespace);
    // The search stops where another such value starts, so that a line of unclosed ones is not read again for each.
    let quotes = memchr::memchr_iter(b'\'', text.as_bytes());
    let end = quotes.take_while(|at| ends_value(at) || !text[..*at].ends_with('=')).find(ends_value)?;
    Some((&text[..end], &text[end + 1..]))
}

struct Pairs<'a>(&'a str);

impl<'a> Iterator for Pairs<'a> {
    type Item = (&'a str, Written<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let text = Some(self.0.trim_ascii_start()).filter(|text| !text.is_empty())?;
        let split = |text: &'a str, end: Option<usize>| text.split_at(end.unwrap_or(text.len()));
        let (key, rest) = split(text, text.bytes().position(|byte| byte == b'=' || byte.is_ascii_whitespace()));
        let (written, rest) = if let Some(quoted) = rest.strip_prefix("=\"") {
            json::split_quoted(quoted).map_or((Written::Torn, ""), |(text, rest)| (Written::Quoted(text), rest))
        } else if let Some((text, rest)) = rest.strip_prefix("='").and_then(split_single_quoted) {
            (Written::Literal(text), rest)
        } else if let Some(bare) = rest.strip_prefix('=') {
            let (text, rest) = split(bare, memchr::memchr2(b' ', b'\t', bare.as_bytes()));
            (Written::Bare(text), rest)
        } else {
            (Written::Flag, rest)
        };
        self.0 = rest;
        Some((key, written))
    }
}
