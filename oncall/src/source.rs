//! Where queries go.

use grainlog_types::{Block, Field, Result};

use crate::row::{TextRow, rows_as_text};

/// A session of one user, in one database.
pub trait Source {
    /// Runs a statement that only reads, and gives its whole result.
    fn query(&mut self, sql: &str) -> Result<(Vec<Field>, Vec<Block>)>;

    /// The same, as text.
    fn text_rows(&mut self, sql: &str) -> Result<Vec<TextRow>> {
        let (fields, blocks) = self.query(sql)?;
        let mut rows = Vec::new();
        for block in &blocks {
            rows.append(&mut rows_as_text(&fields, block)?);
        }
        Ok(rows)
    }
}
