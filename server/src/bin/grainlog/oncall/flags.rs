//! The flags that say which rows a command is about, and where they are.

use std::path::PathBuf;
use std::sync::Arc;

use anyhow::Result;
use grainlog_client::ConnectOptions;
use grainlog_engine::ReadProgress;
use grainlog_ingest::DEFAULT_TABLE;
use grainlog_oncall::Question;
use grainlog_server::lines::{Moment, period_between};
use grainlog_server::source::{ClientSource, SessionSource, StreamingSource};
use grainlog_sql::Database;

use crate::running::open_existing_folder;

#[derive(clap::Args)]
pub(crate) struct QuestionOptions {
    /// What to find, such as 'level:error -service:cron "connection reset"' [default: every line]
    #[arg(default_value = "", hide_default_value = true, allow_hyphen_values = true, value_parser = no_flag)]
    search: String,
    /// The table to search
    #[arg(long, default_value = DEFAULT_TABLE)]
    table: String,
    /// The start: a time such as 2026-03-01T10:00:00Z (in UTC if it has no zone), or an age such as 90s, 15m, 1h or 7d
    #[arg(long, visible_alias = "since", value_name = "TIME", allow_hyphen_values = true)]
    from: Option<Moment>,
    /// The end, which is left out: a time or an age
    #[arg(long, value_name = "TIME", allow_hyphen_values = true)]
    to: Option<Moment>,
    /// Print each result as a JSON object on a line, and an error too
    #[arg(long)]
    pub(super) json: bool,
    #[command(flatten)]
    source: SourceOptions,
}

/// A search may start with `-`, so a mistyped flag would otherwise pass for one.
fn no_flag(search: &str) -> Result<String, &'static str> {
    if search.starts_with("--") {
        return Err("there is no such flag. To search for this text, put it in double quotes within the query");
    }
    Ok(search.to_owned())
}

impl QuestionOptions {
    pub(super) fn open(&self) -> Result<(Box<dyn StreamingSource>, Question)> {
        let mut source = self.source.open()?.source(None, Arc::default())?;
        let period = period_between(&mut *source, self.from, self.to)?;
        Ok((source, Question { table: self.table.clone(), search: self.search.clone(), period, ..Question::default() }))
    }
}

#[derive(clap::Args)]
pub(crate) struct SourceOptions {
    /// A data folder that no server has open, in place of a server
    #[arg(long, value_name = "DIR", conflicts_with_all = ConnectOptions::SERVER_FLAGS)]
    data: Option<PathBuf>,
    #[command(flatten, next_help_heading = "Server")]
    server: ConnectOptions,
}

impl SourceOptions {
    pub(super) fn open(&self) -> Result<Tables> {
        let advice = "name it with --host and --port in place of --data";
        let folder = self.data.as_deref().map(|data| open_existing_folder(data, advice)).transpose()?;
        Ok(Tables { folder, server: self.server.clone() })
    }
}

/// An open data folder, or else a server.
pub(super) struct Tables {
    folder: Option<Arc<Database>>,
    server: ConnectOptions,
}

impl Tables {
    /// A new session, in this database or else in that of the flags.
    pub(super) fn source(
        &self,
        database: Option<&str>,
        stop: Arc<ReadProgress>,
    ) -> grainlog_types::Result<Box<dyn StreamingSource>> {
        let database = database.unwrap_or(self.server.database());
        Ok(match &self.folder {
            Some(folder) => Box::new(SessionSource::new(folder.session(database)?).stopped_by(stop)),
            None => Box::new(ClientSource::new(self.server.in_database(database).connect()?).stopped_by(stop)),
        })
    }
}
