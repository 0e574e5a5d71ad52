//! logfmt: `key=value key="quoted value" flag`.

use super::plain::add_text_row;
use crate::row::Value;
use crate::time::{Stamp, TimeReader, recent_epoch_at};
use crate::{Records, json};

enum Written<'a> {
    /// A key with no `=`.
    Flag,
    Bare(&'a str),
    Quoted(&'a str),
    /// Its closing quote is missing.
    Torn,
}

/// A line that is no logfmt, such as a panic's, is kept as a message.
pub(super) fn add_row(line: &str, position: usize, times: &TimeReader<'_>, records: &mut Records) {
    if pair_count(line) == 0 {
        return add_text_row(line, position, records);
    }
    let mut draft = records.draft(line, position);
    for (key, written) in Pairs(line) {
        match written {
            Written::Flag => draft.add(key, "true", Value::Bool(true)),
            Written::Bare(text) => draft.add(key, text, Value::of_untyped(text)),
            Written::Quoted(text) if text.contains('\\') => {
                let (key, text) = (draft.span(key), draft.compose(|out| json::unescape(text, out)));
                draft.push(key, text, Value::Text);
            }
            Written::Quoted(text) => draft.add(key, text, Value::Text),
            Written::Torn => return records.reject(position, "A value lacks its closing quote", line),
        }
    }
    let stamp = draft.assign_roles(times);
    let stamp = if stamp == Stamp::Unknown { audit_time(line).unwrap_or(stamp) } else { stamp };
    draft.finish(stamp);
}

/// Linux's audit log writes `msg=audit(1772359200.000:7):`.
fn audit_time(line: &str) -> Option<Stamp> {
    recent_epoch_at(line.split_once(" msg=audit(")?.1).map(|(nanos, _)| Stamp::Instant(nanos))
}

/// Zero unless the line starts with a pair and is mostly pairs. Otherwise each word of a sentence would be a column.
pub(super) fn pair_count(line: &str) -> usize {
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

struct Pairs<'a>(&'a str);

impl<'a> Iterator for Pairs<'a> {
    type Item = (&'a str, Written<'a>);

    fn next(&mut self) -> Option<Self::Item> {
        let text = Some(self.0.trim_ascii_start()).filter(|text| !text.is_empty())?;
        let split = |text: &'a str, end: Option<usize>| text.split_at(end.unwrap_or(text.len()));
        let (key, rest) = split(text, text.bytes().position(|byte| byte == b'=' || byte.is_ascii_whitespace()));
        let (written, rest) = if let Some(quoted) = rest.strip_prefix("=\"") {
            json::split_quoted(quoted).map_or((Written::Torn, ""), |(text, rest)| (Written::Quoted(text), rest))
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
