//! What shippers ask before they write. One that gets no answer sends nothing.
//!
//! Tables need no templates, policies, aliases or pipelines, so each seems to exist already, and making one has no effect.

use axum::extract::Request;
use axum::http::Method;
use axum::http::header::HOST;
use axum::http::uri::Authority;
use serde_json::{Value, json};

/// Shippers choose the shape of their requests by it.
const VERSION: &str = "8.17.0";

/// `None` if no shipper asks this.
pub(super) fn answer(request: &Request, path: &[&str]) -> Option<Value> {
    let method = request.method();
    match *method {
        Method::GET | Method::HEAD => describe(request, path).or_else(|| {
            // A GET of an index is a reader's, who must not be told that it is empty.
            (is_setting(path) || (method == Method::HEAD && is_index(path))).then(|| json!({}))
        }),
        Method::PUT if is_setting(path) || is_index(path) => Some(json!({ "acknowledged": true })),
        Method::POST if is_setting(path) => Some(json!({ "acknowledged": true })),
        _ => None,
    }
}

fn describe(request: &Request, path: &[&str]) -> Option<Value> {
    let license = json!({ "uid": "grainlog", "type": "basic", "mode": "basic", "status": "active" });
    Some(match path {
        [] => json!({
            "name": "grainlog",
            "cluster_name": "grainlog",
            "cluster_uuid": "grainlog",
            "version": { "number": VERSION, "build_flavor": "default" },
            "tagline": "You Know, for Search",
        }),
        ["_cluster" | "_cat", "health", ..] => json!({ "cluster_name": "grainlog", "status": "green" }),
        ["_license"] | ["_xpack", "license"] => json!({ "license": license }),
        ["_xpack"] => json!({ "license": license, "features": { "ilm": { "available": true, "enabled": true } } }),
        ["_nodes", ..] => json!({ "cluster_name": "grainlog", "nodes": { "grainlog": node(request) } }),
        _ => return None,
    })
}

fn node(request: &Request) -> Value {
    // Filebeat's modules refuse a node that lacks these plugins.
    let ingest = json!({ "processors": [{ "type": "geoip" }, { "type": "user_agent" }] });
    let mut node = json!({ "name": "grainlog", "version": VERSION, "roles": ["data", "ingest"], "ingest": ingest });
    // A shipper that looks for nodes moves to this address, so it must be the one by which it came.
    let host = request.headers().get(HOST).and_then(|host| host.to_str().ok()?.parse::<Authority>().ok());
    if let Some(address) = host.filter(|host| host.port().is_some()) {
        node["http"] = json!({ "publish_address": address.as_str() });
    }
    node
}

fn is_setting(path: &[&str]) -> bool {
    matches!(
        path,
        ["_index_template" | "_component_template" | "_template" | "_data_stream" | "_alias" | "_aliases", ..]
            | ["_ilm", "policy", ..]
            | ["_ingest", "pipeline", ..]
            | [_, "_alias" | "_aliases" | "_mapping" | "_settings" | "_rollover" | "_refresh", ..]
    )
}

/// Whether the path is the bare name of an index or of an alias.
fn is_index(path: &[&str]) -> bool {
    matches!(path, [name] if !name.starts_with('_'))
}
