//! The explorer's page, at `/ui`, and the routes that it calls.

mod api;
mod assets;
mod caller;
mod column;
mod fields;
mod hints;
mod oncall;
mod query;
mod table;
mod values;

use std::sync::Arc;

use axum::Router;
use grainlog_sql::Database;

pub(super) fn routes(database: Arc<Database>) -> Router {
    assets::routes().merge(api::routes(database))
}
