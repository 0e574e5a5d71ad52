//! Runs the page's queries as the user who has it open.

use std::sync::Arc;

use grainlog_engine::{DEFAULT_DATABASE, ReadProgress, RowPolicy, TableSchema};
use grainlog_sql::{Database, Outcome, Query, Rows};
use grainlog_types::lexer::quote_name;
use grainlog_types::{Error, ErrorCode, Result};

use crate::access::User;
use crate::explorer::is_a_view;
use crate::http::Peer;

/// Who made a request.
pub(super) struct Caller {
    pub(super) database: Arc<Database>,
    pub(super) user: User,
    pub(super) peer: Peer,
}

impl Caller {
    /// An empty `database` is the default one.
    pub(super) fn schema(&self, database: &str, table: &str) -> Result<Arc<TableSchema>> {
        let database = if database.is_empty() { DEFAULT_DATABASE } else { database };
        // A query checks the user's rights, and says best what is wrong with a name.
        let sql = format!("SELECT 1 FROM {} LIMIT 0", quote_name(table));
        self.read(Query { sql, database: database.to_owned(), ..Query::default() }, &Arc::default())?;
        let schema = self.database.engine().table(database, table)?.schema();
        if schema.row_policy == RowPolicy::Refuse { Err(is_a_view(table)) } else { Ok(schema) }
    }

    /// It never writes, whatever the user may do, because opening a link runs the link's SQL.
    /// The query is cancelled if the page hangs up.
    pub(super) fn read(&self, query: Query, progress: &Arc<ReadProgress>) -> Result<Rows> {
        self.peer.watch(progress);
        let refusal =
            || Error::new(ErrorCode::Readonly, "The explorer only reads. Run this statement in `grainlog client`");
        let mut session = self.user.session(&self.database, &query.database)?;
        match session
            .execute(Query { read_only: true, client: Some(self.peer.address().ip()), ..query }, progress.clone())
        {
            Ok(Outcome::Rows(rows)) => Ok(rows),
            Err(error) if error.code != ErrorCode::Readonly => Err(error),
            _ => Err(refusal()),
        }
    }
}
