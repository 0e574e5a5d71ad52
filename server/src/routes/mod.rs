//! What each path of the HTTP port does, and who may ask for it.

mod explorer;
mod mcp;
mod metrics;
mod ready;
mod shippers;
mod sql;

use std::sync::Arc;

use axum::Router;
use axum::extract::{Request, State};
use axum::http::header::{ACCEPT, WWW_AUTHENTICATE};
use axum::http::{HeaderMap, HeaderValue, Method, StatusCode};
use axum::response::{IntoResponse, Redirect, Response};
use axum::routing::{any, get};
use grainlog_sql::Database;
use grainlog_types::Error;
use hyper::service::Service;
use hyper_util::service::TowerToHyperService;

use self::sql::Sessions;
use crate::access::Gate;
use crate::http::{Credentials, Peer, Site, failure, origin};
use crate::storage::StoreNode;

/// Where the explorer's page is, on the HTTP port.
pub const EXPLORER_PATH: &str = "/ui";

const OK: &str = "Ok.\n";
const NOT_FOUND: &str = "There is nothing here. Send SQL to /, check the server's health at /ping, or open /ui.\n";

pub(crate) struct Routes {
    gate: Arc<Gate>,
    sessions: Arc<Sessions>,
    /// Has every path but `/`, where a query is spared the router's work.
    router: TowerToHyperService<Router>,
}

impl Routes {
    pub(crate) fn new(database: Arc<Database>, gate: Arc<Gate>, node: Option<Arc<StoreNode>>) -> Self {
        let router = Router::new()
            .route("/ping", get(async || OK))
            .merge(ready::routes(database.engine().clone(), node.clone(), gate.has_users()))
            .merge(metrics::routes(database.clone(), gate.clone(), node))
            .merge(shippers::routes(database.clone()))
            .merge(explorer::routes(database.clone()))
            .merge(mcp::routes(database.clone()))
            .fallback_service(any(unrouted).with_state(database.clone()));
        Self { gate, sessions: Arc::new(Sessions::new(database)), router: TowerToHyperService::new(router) }
    }

    async fn route(&self, request: Request) -> Response {
        let Ok(response) = self.router.call(request).await;
        response
    }
}

impl Site for Routes {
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
                if let Err(error) = origin::check(&head, shippers::is_probe(path), &self.gate) {
                    return failure(&error);
                }
                // A load balancer has no password either.
                if only_looks && matches!(path, "/health" | "/ready") {
                    return self.route(Request::from_parts(head, body)).await;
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
                    return sql::answer(head, body, user, peer, self.sessions.clone()).await;
                }
                head.extensions.insert(user);
            }
        }
        head.extensions.insert(peer);
        self.route(Request::from_parts(head, body)).await
    }
}

async fn unrouted(State(database): State<Arc<Database>>, request: Request) -> Response {
    let answer = shippers::answer_as_elasticsearch(database, request).await;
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
