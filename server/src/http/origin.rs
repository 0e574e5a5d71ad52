//! Keeps web pages on other origins from using a visitor's browser to reach this server.

use std::net::IpAddr;

use axum::http::header::{HOST, ORIGIN, REFERER};
use axum::http::request::Parts;
use axum::http::uri::Authority;
use axum::http::{Method, Uri};
use grainlog_types::{Error, ErrorCode, Result};

use crate::access::Gate;
use crate::collect;

/// Nobody can register a name under these.
const PRIVATE_SUFFIXES: [&str; 4] = [".localhost", ".internal", ".local", ".home.arpa"];

pub(super) fn check(head: &Parts, gate: &Gate) -> Result<()> {
    let text = |name: &str| head.headers.get(name).map(|value| value.to_str().unwrap_or_default());
    let host = text(HOST.as_str());
    let is_own = |url: &str| {
        let url = url.parse::<Uri>().unwrap_or_default();
        url.authority().zip(host).is_some_and(|(authority, host)| authority == host)
    };
    // A page cannot set or drop the first header. Browsers send it only to loopback and over TLS.
    let is_same_origin = match text("sec-fetch-site") {
        Some(site) => matches!(site, "same-origin" | "none"),
        None => text(ORIGIN.as_str()).or_else(|| text(REFERER.as_str())).is_none_or(is_own),
    };
    if !is_same_origin {
        return Err(Error::new(ErrorCode::AccessDenied, "A web page on another origin cannot use this server"));
    }
    // A page can also point its own DNS name at this server, and so share its origin. It has no password, though.
    // A browser names the origin of every request but a GET or a HEAD. Those two a page can make look like anyone's.
    let is_marked = ["sec-fetch-site", ORIGIN.as_str(), REFERER.as_str()].into_iter().any(|name| text(name).is_some());
    let may_read = matches!(head.method, Method::GET | Method::HEAD) && !collect::is_probe(head.uri.path());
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
