//! The common and combined access logs of nginx and Apache.

use crate::json::split_quoted;
use crate::records::Draft;
use crate::row::Value;
use crate::time::{Stamp, TimeReader};

/// `[vhost] address ident user [time] "request" status bytes ["referer" "agent"] [rest]`
pub(crate) struct Access<'a> {
    vhost: &'a str,
    /// Behind a proxy, a list that starts with the client's.
    addresses: &'a str,
    ident: &'a str,
    user: &'a str,
    stamp: Stamp,
    pub(crate) request: &'a str,
    status: &'a str,
    bytes: &'a str,
    referer: &'a str,
    agent: &'a str,
    rest: &'a str,
}

impl<'a> Access<'a> {
    /// A quick look, which most other lines fail.
    #[inline]
    pub(crate) fn may_be(line: &str) -> bool {
        let quote = memchr::memchr(b'"', line.as_bytes());
        quote.is_some_and(|quote| matches!(line.as_bytes()[..quote], [.., b'0'..=b'9' | b'A'..=b'Z', b']', b' ']))
    }

    pub(crate) fn split(line: &'a str, times: &TimeReader<'_>) -> Option<Self> {
        let (who, rest) = split_around(line, " [")?;
        let (time, rest) = split_around(rest, "] \"")?;
        let (request, rest) = split_quoted(rest)?;
        let (status, rest) = word(rest);
        let (bytes, rest) = word(rest);
        let (referer, rest) = quoted(rest);
        let (agent, rest) = quoted(rest);
        let (before, ident, user) = split_user(who)?;
        let (vhost, addresses) = split_addresses(before);
        let stamp = times.whole(time).filter(|_| status.len() == 3 || status == "-")?;
        let rest = rest.trim_ascii();
        Some(Self { vhost, addresses, ident, user, stamp, request, status, bytes, referer, agent, rest })
    }

    /// Adds all but the request as a whole, and gives the time.
    pub(crate) fn add_fields(&self, draft: &mut Draft<'_>) -> Stamp {
        let (method, path, protocol) = split_request(self.request).unwrap_or_default();
        let (client, proxies) = self.addresses.split_once(',').unwrap_or((self.addresses, ""));
        for (key, text, value) in [
            ("vhost", self.vhost, Value::Tag),
            ("remote_addr", client, Value::Text),
            ("proxies", proxies.trim_ascii_start(), Value::Text),
            ("ident", self.ident, Value::Text),
            ("remote_user", self.user, Value::Text),
            ("method", method, Value::Tag),
            ("path", path, Value::Text),
            ("protocol", protocol, Value::Tag),
            ("status", self.status, Value::of_untyped(self.status)),
            ("bytes", self.bytes, Value::of_untyped(self.bytes)),
            ("referer", self.referer, Value::Text),
            ("user_agent", self.agent, Value::Text),
            ("rest", self.rest, Value::Text),
        ] {
            if !["", "-", "\"-\""].contains(&text) {
                draft.add(key, text, value);
            }
        }
        self.stamp
    }
}

/// As `split_once`, which takes longer to prepare for a separator of several bytes than to find it in a short line.
fn split_around<'a>(text: &'a str, separator: &str) -> Option<(&'a str, &'a str)> {
    let mut starts = memchr::memchr_iter(*separator.as_bytes().first()?, text.as_bytes());
    starts.find_map(|at| Some((&text[..at], text[at..].strip_prefix(separator)?)))
}

/// What comes before the ident, the ident, and the user. A user's name may have spaces, and the ident is nearly always
/// a dash. If it is not, each is one word.
fn split_user(who: &str) -> Option<(&str, &str, &str)> {
    let dash = who.as_bytes().windows(3).position(|three| three == b" - ");
    if let Some(dash) = dash {
        return Some((who[..dash].trim_ascii_end(), "-", who[dash + 3..].trim_ascii().trim_start_matches("- ")));
    }
    let mut words = who.rsplitn(3, ' ');
    let (user, ident) = (words.next()?, words.next()?);
    Some((words.next()?, ident, user))
}

/// The virtual host, and the last word with any that commas join to it.
fn split_addresses(text: &str) -> (&str, &str) {
    let space = text.as_bytes().windows(2).rposition(|pair| pair[1] == b' ' && pair[0] != b',');
    space.map_or(("", text), |at| (&text[..=at], &text[at + 2..]))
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
