//! The routes that the page calls: JSON in, JSON out. They are the page's own, and may change with it.

use std::sync::Arc;

use axum::extract::{Request, State};
use axum::http::header::{CACHE_CONTROL, CONTENT_TYPE, X_CONTENT_TYPE_OPTIONS};
use axum::response::IntoResponse;
use axum::routing::{MethodRouter, post};
use axum::{Extension, Router};
use grainlog_sql::{Database, MAX_QUERY_BYTES};
use grainlog_types::{Error, ErrorCode, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

use super::caller::Caller;
use super::{fields, hints, oncall, query, table, values};
use crate::execution::contain_panic;
use crate::http::{body, failure};

pub(super) fn routes(database: Arc<Database>) -> Router {
    Router::new()
        .route("/ui/api/fields", endpoint(fields::find))
        .route("/ui/api/hints", endpoint(hints::give))
        .route("/ui/api/keys", endpoint(values::keys))
        .route("/ui/api/values", endpoint(values::count))
        .route("/ui/api/patterns", endpoint(oncall::patterns))
        .route("/ui/api/query", endpoint(query::run))
        .route("/ui/api/table", endpoint(table::describe))
        .route("/ui/api/why", endpoint(oncall::why))
        .with_state(database)
}

fn endpoint<Q, A>(answer: fn(&Caller, Q) -> Result<A>) -> MethodRouter<Arc<Database>>
where
    Q: DeserializeOwned + 'static,
    A: Serialize + 'static,
{
    post(move |State(database), Extension(user), Extension(peer), request: Request| async move {
        let (head, content) = request.into_parts();
        let content = body::read(&head.headers, content, MAX_QUERY_BYTES).await;
        let reply = || {
            let question = serde_json::from_slice(&content?).map_err(bad_json)?;
            serde_json::to_vec(&answer(&Caller { database, user, peer }, question)?).map_err(bad_json)
        };
        match contain_panic(reply) {
            Ok(json) => {
                let safeguards = [(X_CONTENT_TYPE_OPTIONS, "nosniff"), (CACHE_CONTROL, "no-store")];
                ([(CONTENT_TYPE, "application/json")], safeguards, json).into_response()
            }
            Err(error) => failure(&error),
        }
    })
}

fn bad_json(cause: serde_json::Error) -> Error {
    Error::new(ErrorCode::BadArguments, format!("The explorer's request is malformed: {cause}"))
}
