//! The log explorer, and `grainlog search`.

mod api;
mod assets;
mod layout;
mod query;
mod row;
mod table;
mod terminal;

use std::sync::Arc;

use axum::Router;
use grainlog_sql::Database;

#[derive(clap::Subcommand)]
pub(crate) enum Command {
    /// Print the latest lines that match a search
    Search(terminal::Options),
}

impl Command {
    pub(crate) fn run(self) -> anyhow::Result<()> {
        let Self::Search(options) = self;
        terminal::run(&options)
    }
}

pub(crate) fn routes(database: Arc<Database>) -> Router {
    assets::routes().merge(api::routes(database))
}
