//! What the writer needs of a database.

use grainlog_types::{Block, Field, Result};

/// Where logs go unless they are told otherwise.
pub const DEFAULT_TABLE: &str = "logs";

/// A value that does not fit the column `<key>` is kept as text in the column of that name with this after it.
pub const SPILL_SUFFIX: &str = "_str";

/// Where tables are found and rows go.
pub trait Catalog {
    /// A table as it was at one moment. Two differ if it has been altered, or dropped and made again, in between.
    type Table: PartialEq;

    /// The table as it is now, made if it is missing, and with a column added for each of `wanted` whose name is free.
    /// Another writer may have taken a name first, with another type.
    ///
    /// `BadArguments` means that no table can have this name or these columns, and `LimitExceeded` that there is no room
    /// for them. Either rejects only the row at hand.
    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<Self::Table>;

    /// Every name that is taken in the table, in the table's order.
    fn columns(&self, table: &Self::Table) -> Vec<Column>;

    /// Stores rows, in order. If the table has been dropped they go with it, which is no error: the writer looked the
    /// table up after they arrived.
    fn append(&mut self, table: &Self::Table, batches: Vec<Batch>) -> Result<()>;

    /// Records input that gave no row.
    fn reject(&mut self, reason: &str, line: &[u8]);

    /// The writer is about to hand over all its rows. Whatever was rejected should be stored as soon as they are.
    fn flush_rejected(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A column of a table, as the writer sees it.
#[derive(Clone, Debug)]
pub struct Column {
    /// Its name and type.
    pub field: Field,
    /// What it holds where a row has no value for it.
    pub fill: Fill,
    /// Its place in the [ranking](grainlog_types::main_columns::rank_times) of the table's dates and times, from 0.
    pub time_rank: Option<usize>,
}

/// What a column holds for a row that gives it no value.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Fill {
    /// NULL, or else zero or empty.
    TypeDefault,
    /// An expression's result. The catalog computes it for whole batches, so such rows come in batches without the column.
    Expression,
    /// As `Expression`, and no row may give a value.
    AlwaysComputed,
}

/// Rows for one table. A column in which no row has a value is left out.
#[derive(Clone, Debug)]
pub struct Batch {
    /// For each column of the block, its position in [`Catalog::columns`].
    pub columns: Vec<usize>,
    /// The values.
    pub block: Block,
}
