//! The writer's side of a statement that another node has [passed on](crate::forwarded).

use std::sync::Arc;

use grainlog_types::Result;

use crate::cluster::{decode_message, encode_message, unreadable};
use crate::forwarded::{ForwardedQuery, Request, read_rows};
use crate::{Database, Insert, Outcome, Query, Written};

/// Answers the requests of one statement. An INSERT that is not finished when this is dropped stores no more.
pub struct StatementReceiver {
    database: Arc<Database>,
    insert: Option<Insert>,
}

impl StatementReceiver {
    /// With no statement begun.
    pub fn new(database: Arc<Database>) -> Self {
        Self { database, insert: None }
    }

    /// The other node has authenticated the user, whose rights are checked again here.
    pub fn answer(&mut self, request: &[u8]) -> Result<Vec<u8>> {
        let no_insert = || unreadable("no INSERT is under way");
        let written = match decode_message(request)? {
            Request::Start { user, query: ForwardedQuery { sql, client, id, database, settings, parameters } } => {
                let mut session = self.database.session_for(user, "")?;
                session.is_forwarded = true;
                match session.execute(
                    Query { sql, id, settings, parameters, database, read_only: false, client },
                    Arc::default(),
                )? {
                    Outcome::Done { written } => written,
                    Outcome::Insert(insert) => self.insert.insert(insert).stored(),
                    Outcome::Rows(_) => Written::default(),
                }
            }
            Request::Rows { fields, omitted, block, stays_whole } => {
                let (insert, (fields, block, omitted)) =
                    (self.insert.as_mut().ok_or_else(no_insert)?, read_rows(fields, omitted, block.into())?);
                insert.keep_whole(stays_whole);
                insert.write_sparse(&fields, block, &omitted).map(|()| insert.stored())?
            }
            Request::Finish => self.insert.take().ok_or_else(no_insert)?.finish()?,
            Request::Audit(rows) => self.database.writer.audit_log.append(&rows).map(|()| Written::default())?,
        };
        encode_message(&written)
    }
}
