//! The `name=value` pairs of a URL. Those of the fragment count too.

use std::ops::Range;

use memchr::{memchr, memchr2, memchr3_iter};

/// Where the first `name=value` with this name is.
pub(super) fn find(url: &[u8], name: &[u8]) -> Option<Range<usize>> {
    let first = memchr2(b'?', b'#', url)?;
    let mut starts = memchr3_iter(b'?', b'#', b'&', &url[first..]).map(|mark| first + mark + 1);
    let start = starts.find(|&start| url[start..].strip_prefix(name).is_some_and(|rest| rest.starts_with(b"=")))?;
    let value = start + name.len();
    Some(start..memchr2(b'&', b'#', &url[value..]).map_or(url.len(), |length| value + length))
}

/// As [`find`], with the `&` after it, or else any before it.
pub(super) fn with_separator(url: &[u8], name: &[u8]) -> Option<Range<usize>> {
    let Range { start, end } = find(url, name)?;
    Some(if url.get(end) == Some(&b'&') { start..end + 1 } else { start - usize::from(url[start - 1] == b'&')..end })
}

/// As in ClickHouse, a last one that has no `=` is left out.
pub(super) fn all(url: &[u8]) -> impl Iterator<Item = &[u8]> {
    let mut rest = memchr2(b'?', b'#', url).map(|mark| &url[mark + 1..]);
    std::iter::from_fn(move || {
        loop {
            let text = rest?;
            let mark = text.iter().position(|byte| matches!(byte, b'=' | b'&' | b'#' | b'?'))?;
            let end = match text[mark] {
                b'=' => memchr2(b'&', b'#', text).unwrap_or(text.len()),
                _ => mark,
            };
            rest = text.get(end + 1..);
            if text[mark] != b'?' {
                return Some(&text[..end]);
            }
        }
    })
}

pub(super) fn name(parameter: &[u8]) -> &[u8] {
    &parameter[..memchr(b'=', parameter).unwrap_or(parameter.len())]
}
