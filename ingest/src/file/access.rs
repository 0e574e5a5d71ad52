//! The common and combined access logs of nginx and Apache.

use super::plain::add_text_row;
use crate::Records;
use crate::json::split_quoted;
use crate::records::MESSAGE;
use crate::row::Value;
use crate::time::{Stamp, TimeReader};

/// `[vhost] address ident user [time] "request" status bytes ["referer" "agent"] [rest]`
pub(super) struct Access<'a> {
    vhost: &'a str,
    address: &'a str,
    ident: &'a str,
    user: &'a str,
    stamp: Stamp,
    request: &'a str,
    status: &'a str,
    bytes: &'a str,
    referer: &'a str,
    agent: &'a str,
    rest: &'a str,
}

/// A line of another shape is kept as a message.
pub(super) fn add_row(line: &str, position: usize, times: &TimeReader<'_>, records: &mut Records) {
    let Some(access) = Access::split(line, times) else { return add_text_row(line, position, records) };
    let (method, path, protocol) = split_request(access.request).unwrap_or_default();
    let mut draft = records.draft(line, position);
    draft.add(MESSAGE, access.request, Value::Text);
    for (key, text, value) in [
        ("vhost", access.vhost, Value::Tag),
        ("remote_addr", access.address, Value::Text),
        ("ident", access.ident, Value::Text),
        ("remote_user", access.user, Value::Text),
        ("method", method, Value::Tag),
        ("path", path, Value::Text),
        ("protocol", protocol, Value::Tag),
        ("status", access.status, Value::of_untyped(access.status)),
        ("bytes", access.bytes, Value::of_untyped(access.bytes)),
        ("referer", access.referer, Value::Text),
        ("user_agent", access.agent, Value::Text),
        ("rest", access.rest, Value::Text),
    ] {
        if !["", "-", "\"-\""].contains(&text) {
            draft.add(key, text, value);
        }
    }
    draft.finish(access.stamp);
}

impl<'a> Access<'a> {
    pub(super) fn split(line: &'a str, times: &TimeReader<'_>) -> Option<Self> {
        let (who, rest) = line.split_once(" [")?;
        let (time, rest) = rest.split_once("] \"")?;
        let (request, rest) = split_quoted(rest)?;
        let (status, rest) = word(rest);
        let (bytes, rest) = word(rest);
        let (referer, rest) = quoted(rest);
        let (agent, rest) = quoted(rest);
        // Read from the right, as what precedes the address varies.
        let mut who = who.rsplitn(4, ' ');
        let (user, ident, address) = (who.next()?, who.next()?, who.next()?);
        let (vhost, rest) = (who.next().unwrap_or_default(), rest.trim_ascii());
        let stamp = times.whole(time).filter(|_| status.len() == 3 || status == "-")?;
        Some(Self { vhost, address, ident, user, stamp, request, status, bytes, referer, agent, rest })
    }
}

fn word(text: &str) -> (&str, &str) {
    let text = text.trim_ascii_start();
    text.split_once(' ').unwrap_or((text, ""))
}

fn quoted(text: &str) -> (&str, &str) {
    text.trim_ascii_start().strip_prefix('"').and_then(split_quoted).unwrap_or(("", text))
}

/// Scanners send any bytes in place of a request.
fn split_request(request: &str) -> Option<(&str, &str, &str)> {
    let (method, rest) = request.split_once(' ')?;
    let (path, protocol) = rest.rsplit_once(' ').filter(|(_, last)| last.starts_with("HTTP/")).unwrap_or((rest, ""));
    method.bytes().all(|byte| byte.is_ascii_uppercase()).then_some((method, path, protocol))
}
