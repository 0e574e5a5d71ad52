//! The Model Context Protocol's streamable HTTP, at `/mcp`.

use std::sync::Arc;

use axum::body::Body;
use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use axum::routing::any;
use axum::{Extension, Router};
use grainlog_sql::Database;
use rmcp::transport::streamable_http_server::session::never::NeverSessionManager;
use rmcp::transport::{StreamableHttpServerConfig, StreamableHttpService};

use crate::access::User;
use crate::http::Peer;
use crate::mcp::Tools;
use crate::source::SessionSource;

pub(super) fn routes(database: Arc<Database>) -> Router {
    Router::new().route("/mcp", any(answer)).with_state(database)
}

/// With no sessions, each request brings its own login, and any node of a cluster can answer it.
async fn answer(
    State(database): State<Arc<Database>>,
    Extension(user): Extension<User>,
    Extension(peer): Extension<Peer>,
    request: Request,
) -> impl IntoResponse {
    let tools = Tools::new(move |name, stop| {
        peer.watch(&stop);
        let session = user.session(&database, name.unwrap_or_default())?;
        Ok(Box::new(SessionSource::new(session).for_client(peer.address().ip()).stopped_by(stop)))
    });
    // The port has already checked the host's name and the origin, by the server's own flags.
    let config = StreamableHttpServerConfig::default().disable_allowed_hosts();
    let config = config.with_legacy_session_mode(false).with_json_response(true);
    let service =
        StreamableHttpService::new(move || Ok(tools.clone()), Arc::new(NeverSessionManager::default()), config);
    ([(X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")], service.handle(request).await.map(Body::new))
}
