//! The page's files, from `ui/public`.

use axum::Router;
use axum::extract::Path;
use axum::http::header::{
    CACHE_CONTROL, CONTENT_SECURITY_POLICY, CONTENT_TYPE, ETAG, IF_NONE_MATCH, REFERRER_POLICY, X_CONTENT_TYPE_OPTIONS,
};
use axum::http::{HeaderMap, StatusCode};
use axum::response::{IntoResponse, Response};
use axum::routing::get;

/// Only these files run, only this server is reached, and the browser refuses to turn any string into markup.
const POLICY: &str = "default-src 'none'; script-src 'self'; style-src 'self'; img-src 'self'; connect-src 'self'; \
    base-uri 'none'; form-action 'none'; frame-ancestors 'none'; require-trusted-types-for 'script'; trusted-types 'none'";

const ASSETS: &[Asset] = include!(concat!(env!("OUT_DIR"), "/assets.rs"));

struct Asset {
    name: &'static str,
    tag: &'static str,
    bytes: &'static [u8],
}

pub(super) fn routes() -> Router {
    let page = get(async |headers: HeaderMap| serve("index.html", &headers));
    let file = get(async |Path(name): Path<String>, headers: HeaderMap| serve(&name, &headers));
    Router::new().route("/ui", page.clone()).route("/ui/", page).route("/ui/{*name}", file)
}

fn serve(name: &str, request: &HeaderMap) -> Response {
    let Some(asset) = ASSETS.iter().find(|asset| asset.name == name) else {
        return (StatusCode::NOT_FOUND, "The explorer has no such file. It is at /ui.\n").into_response();
    };
    let content_type = match name.rsplit_once('.') {
        Some((_, "html")) => "text/html; charset=utf-8",
        Some((_, "js")) => "text/javascript; charset=utf-8",
        Some((_, "css")) => "text/css; charset=utf-8",
        Some((_, "svg")) => "image/svg+xml",
        _ => "text/plain; charset=utf-8",
    };
    let headers = [
        (CONTENT_TYPE, content_type),
        // The browser asks each time, so that after an upgrade it never mixes two releases' modules. For the icon it
        // would ask at each search, as that changes the URL.
        (CACHE_CONTROL, if name == "icon.svg" { "max-age=86400" } else { "no-cache" }),
        (ETAG, asset.tag),
        (CONTENT_SECURITY_POLICY, POLICY),
        (X_CONTENT_TYPE_OPTIONS, "nosniff"),
        (REFERRER_POLICY, "same-origin"),
    ];
    if request.get(IF_NONE_MATCH).is_some_and(|known| known == asset.tag) {
        return (StatusCode::NOT_MODIFIED, headers).into_response();
    }
    (headers, asset.bytes).into_response()
}
