//! A statement's whole result, held in memory.

use std::time::Duration;

use console::Term;
use grainlog_protocol::{Data, Format, FormatOptions, ResultWriter};
use grainlog_types::{Block, Field, Result};

use crate::Client;
use crate::connection::Observer;

/// A statement's result, and the work that it took.
#[derive(Clone, Debug, Default)]
pub struct Answer {
    /// Finds the statement in `system.query_log`.
    pub query_id: String,
    /// Empty for a statement that has no result.
    pub fields: Vec<Field>,
    /// The rows, in order. No block is empty.
    pub blocks: Vec<Block>,
    /// How many rows the server read to find them.
    pub read_rows: u64,
    /// How many granules it read, which are the groups of rows that an index can rule out.
    pub granules_read: u64,
    /// How many granules its tables have.
    pub granules_total: u64,
    /// From sending the statement to the end of its reply.
    pub elapsed: Duration,
}

impl Client {
    /// Runs a statement to its end. After an error from the server, the connection is still usable.
    pub fn query(&mut self, sql: &str) -> Result<Answer> {
        let mut answer = Answer::default();
        let summary = self.execute(sql, &mut answer)?;
        let granules = summary.granules.unwrap_or_default();
        Ok(Answer {
            query_id: summary.query_id,
            read_rows: summary.progress.read_rows,
            granules_read: granules.read,
            granules_total: granules.total,
            elapsed: summary.elapsed,
            ..answer
        })
    }
}

impl Observer for Answer {
    fn data(&mut self, data: Data) -> Result<()> {
        if data.block.rows == 0 {
            self.fields = data.fields.to_vec();
        } else {
            self.blocks.push(data.block);
        }
        Ok(())
    }
}

impl Answer {
    /// A line for each row, with no header.
    pub fn to_tab_separated(&self) -> Result<String> {
        self.to_text(Format::TAB_SEPARATED, None)
    }

    /// An aligned table, fitted to the terminal if standard output is one.
    pub fn to_table(&self) -> Result<String> {
        self.to_text(Format::TABLE, terminal_width())
    }

    fn to_text(&self, format: Format, width: Option<usize>) -> Result<String> {
        let mut options = FormatOptions::default();
        options.width = width;
        let mut bytes = Vec::new();
        let mut writer = ResultWriter::start(format, options, &self.fields, &mut bytes)?;
        self.blocks.iter().try_for_each(|block| writer.write(block, &mut bytes))?;
        writer.flush(&mut bytes);
        Ok(String::from_utf8_lossy(&bytes).into_owned())
    }
}

pub(crate) fn terminal_width() -> Option<usize> {
    Term::stdout().size_checked().map(|(_, columns)| columns.into())
}
