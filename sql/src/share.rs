//! Doing this node's share of a step that another node [spreads](crate::execute).

use std::sync::Arc;

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use grainlog_engine::{ReadProgress, Share};
use grainlog_types::{Error, ErrorCode, Result};

use crate::cluster::decode_message;
use crate::execute::{Origin, Piece, Task, to_wire};
use crate::{Database, Query, limits};

impl Database {
    /// Gives `send` the batches of one share, until it returns false. The share is listed among the queries, under the
    /// id and the user of the one that it is part of, and counts against this node's limits.
    pub fn run_share(
        self: &Arc<Self>,
        (task, node): (&[u8], usize),
        schema: &SchemaRef,
        progress: Arc<ReadProgress>,
        mut send: impl FnMut(RecordBatch) -> bool,
    ) -> Result<()> {
        let Task { origin: Origin { user, id, text, max_memory_usage }, work, parts, nodes } = decode_message(task)?;
        let query = Query { sql: text, id, ..Query::default() };
        let (mut context, mut running) = self.session_for(user, "")?.start(&query, progress);
        (context.settings.max_memory_usage, running.kind, running.has_started) = (max_memory_usage, "Share", true);
        let run = || {
            limits::check_running(running.crowd).and_then(|()| running.obey_limits(&context.settings))?;
            let (scan, _working) = (work.scan(), running.working());
            // With the other node's schema, which may have keys that no committed row has yet.
            let find = || {
                let table = self.engine.table(&scan.table.database, &scan.table.table).ok()?;
                table.snapshot().with_parts(scan.schema(), &parts)
            };
            let replaced = || Error::new(ErrorCode::Aborted, "The table's parts have been replaced meanwhile");
            let snapshot = find().map_or_else(|| self.catch_up().and_then(|()| find().ok_or_else(replaced)), Ok)?;
            let mut blocks = work.run(snapshot.share(Share { nodes, node }), context.resources(), context.threads())?;
            drop(_working);
            loop {
                let block = (running.working(), blocks.next()).1.transpose()?;
                let is_last = block.is_none();
                if !send(to_wire(block.map_or_else(|| Piece::End(context.progress.counts()), Piece::Rows), schema)?)
                    || is_last
                {
                    return Ok(());
                }
            }
        };
        let outcome = run();
        running.finish(outcome)
    }
}
