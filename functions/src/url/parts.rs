//! Where each part of a URL lies.

use std::ops::Range;

use memchr::{memchr, memchr2, memrchr};

/// `://` must end within so many bytes for a host to follow it.
const MAX_SCHEME_END: usize = 16;
const WWW: &[u8] = b"www.";

fn is_in_scheme(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'+' | b'-' | b'.')
}

fn is_in_no_host(byte: u8) -> bool {
    b" \t<>%{}|\\^~[];=&".contains(&byte)
}

fn find_from(url: &[u8], start: usize, is_wanted: impl Fn(u8) -> bool) -> usize {
    url[start..].iter().position(|byte| is_wanted(*byte)).map_or(url.len(), |distance| start + distance)
}

pub(super) fn scheme(url: &[u8]) -> Option<Range<usize>> {
    let end = find_from(url, 0, |byte| !is_in_scheme(byte));
    (url.len() > end + "://".len() && url[0].is_ascii_alphabetic() && url[end] == b':').then_some(0..end)
}

/// What follows `//` or `scheme://`, or else the very start.
fn start_of_authority(url: &[u8]) -> usize {
    let end = find_from(url, url.len().min(1), |byte| !is_in_scheme(byte));
    match url {
        [b'/', b'/', ..] => 2,
        _ if url[end..].starts_with(b"://") && end + 3 <= MAX_SCHEME_END => end + 3,
        _ => 0,
    }
}

/// A host has a dot within it, so `localhost` is none.
pub(super) fn host(url: &[u8]) -> Option<Range<usize>> {
    let first = start_of_authority(url);
    let end = find_from(url, first, |byte| matches!(byte, b':' | b'/' | b'?' | b'#'));
    let authority = &url[first..end];
    let start = first + memrchr(b'@', authority).map_or(0, |at| at + 1);
    let has_dot = memrchr(b'.', authority).is_some_and(|dot| dot + 1 < authority.len());
    (has_dot && start < end && url[start] != b'.' && !authority.iter().copied().any(is_in_no_host))
        .then_some(start..end)
}

pub(super) fn host_without_www(url: &[u8]) -> Option<Range<usize>> {
    host(url).map(|host| if url[host.clone()].starts_with(WWW) { host.start + WWW.len()..host.end } else { host })
}

pub(super) fn www(url: &[u8]) -> Option<Range<usize>> {
    let start = start_of_authority(url);
    (start > 0 && url[start..].starts_with(WWW) && url.len() > start + WWW.len()).then_some(start..start + WWW.len())
}

/// An IP address has none.
pub(super) fn top_level_domain(url: &[u8]) -> Option<Range<usize>> {
    let host = host(url)?;
    let start = host.start + memrchr(b'.', &url[host.clone()])? + 1;
    (url[start] > b'9').then_some(start..host.end)
}

pub(super) fn port(url: &[u8]) -> Option<u16> {
    let start = Some(host(url)?.end).filter(|end| url.get(*end) == Some(&b':'))? + 1;
    let digits = &url[start..find_from(url, start, |byte| matches!(byte, b'/' | b'?' | b'#'))];
    digits
        .iter()
        .try_fold(0u16, |port, digit| port.checked_mul(10)?.checked_add(char::from(*digit).to_digit(10)? as u16))
}

/// `user:password@host:port`. A password may hold `/` and `?`.
pub(super) fn authority(url: &[u8]) -> Option<Range<usize>> {
    let start = start_of_authority(url);
    let limit = find_from(url, start, |byte| byte == b'#' || is_in_no_host(byte));
    let is_end = |byte| matches!(byte, b'/' | b'?');
    let (first_end, at) =
        (find_from(&url[..limit], start, is_end), find_from(&url[..limit], start, |byte| byte == b'@'));
    let has_password = at < limit && url[start..first_end].contains(&b':');
    let end = if has_password { find_from(&url[..limit], at, is_end) } else { first_end };
    (end < limit || url.get(limit).is_none_or(|byte| *byte == b'#')).then_some(start..end)
}

/// From the first slash that does not belong to `//`.
pub(super) fn path_and_rest(url: &[u8]) -> Option<Range<usize>> {
    let first = memchr(b'/', url)?;
    let start = if url.get(first + 1) == Some(&b'/') { first + 2 + memchr(b'/', &url[first + 2..])? } else { first };
    Some(start..url.len())
}

pub(super) fn path(url: &[u8]) -> Option<Range<usize>> {
    let start = path_and_rest(url)?.start;
    Some(start..memchr2(b'?', b'#', &url[start..]).map_or(url.len(), |length| start + length))
}

/// With its `?`.
pub(super) fn query(url: &[u8]) -> Option<Range<usize>> {
    let start = memchr(b'?', url)?;
    Some(start..memchr(b'#', &url[start..]).map_or(url.len(), |length| start + length))
}

/// With its `#`.
pub(super) fn fragment(url: &[u8]) -> Option<Range<usize>> {
    Some(memchr(b'#', url)?..url.len())
}

pub(super) fn query_and_fragment(url: &[u8]) -> Option<Range<usize>> {
    memchr(b'?', url).map(|start| start..url.len()).or_else(|| fragment(url))
}

/// A fragment by itself keeps its `#`.
pub(super) fn query_and_fragment_without_mark(url: &[u8]) -> Option<Range<usize>> {
    query_and_fragment(url).map(|part| part.start + usize::from(url[part.start] == b'?')..part.end)
}
