//! Keeps web pages on other origins from using a visitor's browser to reach this server.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN, REFERER};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Method, Uri};
use grainlog_types::{Error, ErrorCode, Result};

use crate::access::Gate;

/// Nobody can register a name under these.
const PRIVATE_SUFFIXES: [&str; 4] = [".localhost", ".internal", ".local", ".home.arpa"];

/// `is_probe` says that a GET of this path tells nothing of what is stored.
pub(crate) fn check(head: &Parts, is_probe: bool, gate: &Gate) -> Result<()> {
    let text = |name: &str| head.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(HOST.as_str());
    let is_own = |url: &str| {
        let url = url.parse::<Uri>().unwrap_or_default();
        url.authority().zip(host).is_some_and(|(authority, host)| authority == host)
    };
    // A page can neither set nor drop `Sec-Fetch-Site`, but browsers send it only to loopback and over TLS.
    let is_same_origin = match text("sec-fetch-site") {
        Some(site) => matches!(site, "same-origin" | "none"),
        None => text(ORIGIN.as_str()).or_else(|| text(REFERER.as_str())).is_none_or(is_own),
    };
    if !is_same_origin {
        return Err(Error::new(ErrorCode::AccessDenied, "A web page on another origin cannot use this server"));
    }
    // DNS rebinding: a page can point its own host name at this server, and so pass the test above. It has no password,
    // so only a server with no users must refuse host names that it does not know. Shippers may use any name: a browser
    // marks each of its requests with one of these headers, but for a GET or a HEAD, which a page can leave unmarked.
    let is_marked = ["sec-fetch-site", ORIGIN.as_str(), REFERER.as_str()].into_iter().any(|name| text(name).is_some());
    let may_read = matches!(head.method, Method::GET | Method::HEAD) && !is_probe;
    match host {
        Some(host) if !gate.has_users() && (is_marked || may_read) && !is_trusted(host, gate.host_names()) => {
            let message = format!("The server is not known as `{host}`. Start it with --host-name, or with --users");
            Err(Error::new(ErrorCode::AccessDenied, message))
        }
        _ => Ok(()),
    }
}

fn is_trusted(host: &str, own_names: &[String]) -> bool {
    let Ok(authority) = host.parse::<Authority>() else { return false };
    let name = authority.host();
    // No dot: `localhost`, a container's name, or an IPv6 address.
    !name.contains('.')
        || name.trim_matches(['[', ']']).parse::<IpAddr>().is_ok()
        || PRIVATE_SUFFIXES.iter().any(|suffix| name.to_ascii_lowercase().ends_with(suffix))
        || own_names.iter().any(|own| own.eq_ignore_ascii_case(name))
}
