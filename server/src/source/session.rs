//! Queries that run in this process.

use std::net::IpAddr;
use std::sync::Arc;

use grainlog_engine::ReadProgress;
use grainlog_oncall::Source;
use grainlog_sql::{Outcome, Query, Session};
use grainlog_types::{Block, Error, ErrorCode, Field, Result};

use super::{StreamingSource, TakeBlock, whole_result};

/// Runs each query on the caller's thread, which needs a stack of [`crate::STACK_BYTES`].
pub struct SessionSource {
    session: Session,
    client: Option<IpAddr>,
    stop: Arc<ReadProgress>,
}

impl SessionSource {
    /// Queries have the rights of the session's user.
    pub fn new(session: Session) -> Self {
        Self { session, client: None, stop: Arc::default() }
    }

    /// Names the peer that asks, for the audit log.
    pub fn for_client(self, address: IpAddr) -> Self {
        Self { client: Some(address), ..self }
    }

    /// Cancelling `stop` fails the running query, and every later one.
    pub fn stopped_by(self, stop: Arc<ReadProgress>) -> Self {
        Self { stop, ..self }
    }
}

impl StreamingSource for SessionSource {
    fn stream(&mut self, sql: &str, take: &mut TakeBlock<'_>) -> Result<Vec<Field>> {
        self.stop.check_cancelled()?;
        let query = Query { sql: sql.to_owned(), read_only: true, client: self.client, ..Query::default() };
        let Outcome::Rows(rows) = self.session.execute(query, Arc::new(ReadProgress::cancelled_with(&self.stop)))?
        else {
            return Err(Error::new(ErrorCode::BadArguments, "The statement gives no rows"));
        };
        let fields = rows.fields().to_vec();
        for block in rows {
            if take(&fields, block?)?.is_break() {
                break;
            }
        }
        Ok(fields)
    }
}

impl Source for SessionSource {
    fn query(&mut self, sql: &str) -> Result<(Vec<Field>, Vec<Block>)> {
        whole_result(self, sql)
    }
}
