//! A query's result, as it is pulled.

use grainlog_types::{Block, Field, Result};

use crate::block_size::bytes_of;
use crate::execute::Blocks;
use crate::process::RunningQuery;
use crate::settings::Format;

/// The blocks of a result, none of them empty. The work is done as they are pulled, and an error ends them.
/// The query enters `system.query_log` when they end, or when this is dropped.
pub struct Rows {
    fields: Vec<Field>,
    group_keys: Vec<usize>,
    format: Format,
    /// Of the blocks so far, if there is a limit on them.
    bytes: u64,
    /// In this order, so that the reads have ended and are counted when the query is logged.
    running: Option<(Blocks, RunningQuery)>,
}

impl Rows {
    pub(crate) fn new(fields: Vec<Field>, format: Format, blocks: Blocks, running: RunningQuery) -> Self {
        Self { fields, group_keys: Vec::new(), format, bytes: 0, running: Some((blocks, running)) }
    }

    pub(crate) fn grouped_by(self, group_keys: Vec<usize>) -> Self {
        Self { group_keys, ..self }
    }

    /// The positions of the columns that follow from the keys of a GROUP BY. A chart has a line for each of their values.
    pub fn group_keys(&self) -> &[usize] {
        &self.group_keys
    }

    /// The result's columns.
    pub fn fields(&self) -> &[Field] {
        &self.fields
    }

    /// The FORMAT clause, which the caller must obey or refuse.
    pub fn format(&self) -> Option<&str> {
        self.format.name.as_deref()
    }

    /// How many threads may work on the result. Zero is one for each core.
    pub fn max_threads(&self) -> usize {
        self.format.settings.options.read.max_threads
    }

    /// The value in force of a setting that a format obeys. A switch is `0` or `1`.
    pub fn setting(&self, name: &str) -> &str {
        self.format.setting(name)
    }
}

impl Iterator for Rows {
    type Item = Result<Block>;

    fn next(&mut self) -> Option<Self::Item> {
        let (blocks, running) = self.running.as_mut()?;
        let _working = running.working();
        let limits = &self.format.settings.limits;
        let mut next = running.check_cancelled().and_then(|()| {
            let has_enough = limits.check_result(running.result_rows, self.bytes)?;
            let block = if has_enough { None } else { blocks.next().transpose()? };
            if let Some(block) = &block {
                self.bytes += if limits.result_bytes > 0 { bytes_of(block) as u64 } else { 0 };
                limits.check_result(running.result_rows + block.rows as u64, self.bytes)?;
            }
            running.check_read_limits().map(|()| block)
        });
        if let Ok(Some(block)) = &next {
            running.result_rows += block.rows as u64;
        } else if let Some((blocks, running)) = self.running.take() {
            drop(blocks);
            next = running.finish(next);
        }
        next.transpose()
    }
}
