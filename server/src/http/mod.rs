//! The listener for ClickHouse's HTTP interface, which also carries the explorer, shippers' routes and metrics.

pub(crate) mod body;
mod connection;
mod credentials;
mod encoding;
mod incoming;
mod insert;
mod metrics;
mod multipart;
mod origin;
mod packing;
mod peer;
mod ready;
mod reply;
mod request;
mod sessions;
mod statement;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get};
use axum::serve::Listener;
use grainlog_engine::Engine;
use grainlog_sql::Database;
use grainlog_types::Error;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;
use tokio::net::TcpListener;
use tokio::task::spawn_blocking;

use self::credentials::Credentials;
pub(crate) use self::packing::Packing;
pub(crate) use self::peer::Peer;
pub(crate) use self::reply::failure;
use self::sessions::Sessions;
use crate::access::Gate;
use crate::watcher::Connections;
use crate::{collect, explorer};

pub(crate) const EXPLORER_PATH: &str = "/ui";

const OK: &str = "Ok.\n";
const NOT_FOUND: &str = "There is nothing here. Send SQL to /, check the server's health at /ping, or open /ui.\n";

/// Serves until it is dropped.
pub(crate) async fn serve(
    mut listener: TcpListener,
    engine: Arc<Engine>,
    database: Arc<Database>,
    gate: Arc<Gate>,
    open: Connections,
) {
    let routes = Router::new()
        .route("/ping", get(async || OK))
        .merge(ready::routes(engine.clone()))
        .merge(metrics::routes(engine, database.clone(), gate.clone()))
        .merge(collect::routes(database.clone()))
        .merge(explorer::routes(database.clone()))
        .fallback_service(any(unrouted).with_state(database.clone()));
    let port = gate.port("http");
    let site =
        Arc::new(Site { gate, sessions: Arc::new(Sessions::new(database)), routes: TowerToHyperService::new(routes) });
    loop {
        // This `accept` waits and tries again when the process is out of file descriptors.
        let (socket, address) = Listener::accept(&mut listener).await;
        if let Some(slot) = port.slot_or_spare() {
            let (site, open) = (site.clone(), open.clone());
            spawn_blocking(move || connection::serve(socket, address, slot, site, open));
        }
    }
}

struct Site {
    gate: Arc<Gate>,
    sessions: Arc<Sessions>,
    routes: TowerToHyperService<Router>,
}

impl Site {
    /// Every request passes here, so no route can forget a check. Routes find the [`Peer`] and the user among the
    /// request's extensions.
    async fn answer(&self, request: Request, peer: Peer) -> Response {
        let (mut head, body) = request.into_parts();
        let only_looks = matches!(head.method, Method::GET | Method::HEAD);
        match head.uri.path() {
            "/" if only_looks && head.uri.query().is_none() => return greeting(&head.headers),
            // These hold no data, and load balancers and links must reach them.
            path if only_looks && (path == "/ping" || is_explorer(path)) => {}
            path => {
                if let Err(error) = origin::check(&head, &self.gate) {
                    return failure(&error);
                }
                let credentials = Credentials::of(&head, self.gate.has_users());
                let are_missing = credentials.as_ref().is_ok_and(Credentials::are_missing);
                let user = match credentials.and_then(|credentials| credentials.authenticate(&self.gate, &peer)) {
                    Ok(user) => user,
                    // The explorer has a form of its own, which a browser's prompt would cover.
                    Err(error) if are_missing && !is_explorer(path) => return challenge(&error),
                    Err(error) => return failure(&error),
                };
                if path == "/" {
                    return statement::answer(head, body, user, peer, self.sessions.clone()).await;
                }
                head.extensions.insert(user);
            }
        }
        head.extensions.insert(peer);
        let Ok(response) = self.routes.call(Request::from_parts(head, body)).await;
        response
    }
}

async fn unrouted(State(database): State<Arc<Database>>, request: Request) -> Response {
    let answer = collect::answer_as_elasticsearch(database, request).await;
    answer.unwrap_or_else(|| (StatusCode::NOT_FOUND, NOT_FOUND).into_response())
}

fn is_explorer(path: &str) -> bool {
    path.strip_prefix(EXPLORER_PATH).is_some_and(|rest| rest.is_empty() || rest.starts_with('/'))
}

fn greeting(headers: &HeaderMap) -> Response {
    let is_browser = headers.get(ACCEPT).is_some_and(|types| types.as_bytes().starts_with(b"text/html,application/x"));
    if is_browser { Redirect::temporary(EXPLORER_PATH).into_response() } else { OK.into_response() }
}

fn challenge(error: &Error) -> Response {
    let scheme = HeaderValue::from_static(r#"Basic realm="Grainlog", charset="UTF-8""#);
    (StatusCode::UNAUTHORIZED, [(WWW_AUTHENTICATE, scheme)], failure(error)).into_response()
}
