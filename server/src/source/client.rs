//! Queries that go to a server, in the native protocol.

use std::sync::Arc;

use grainlog_client::Client;
use grainlog_engine::ReadProgress;
use grainlog_oncall::Source;
use grainlog_types::{Block, Field, Result};

use super::{StreamingSource, TakeBlock, whole_result};

/// One connection.
pub struct ClientSource {
    client: Client,
    stop: Arc<ReadProgress>,
}

impl ClientSource {
    /// Queries have the rights of the user who has logged in.
    pub fn new(client: Client) -> Self {
        Self { client, stop: Arc::default() }
    }

    /// Cancelling `stop` fails the running query, and every later one.
    pub fn stopped_by(self, stop: Arc<ReadProgress>) -> Self {
        Self { stop, ..self }
    }
}

impl StreamingSource for ClientSource {
    fn stream(&mut self, sql: &str, take: &mut TakeBlock<'_>) -> Result<Vec<Field>> {
        let fields = self.client.read(sql, take, &|| self.stop.check_cancelled().is_err())?;
        // The protocol ends a cancelled query as it does a whole one.
        self.stop.check_cancelled()?;
        Ok(fields)
    }
}

impl Source for ClientSource {
    fn query(&mut self, sql: &str) -> Result<(Vec<Field>, Vec<Block>)> {
        whole_result(self, sql)
    }
}
