//! What the writer needs of a database. It asks for columns by name, and never for all of them, as a table may have
//! far more keys than any batch.

use arrow::array::ArrayRef;
use grainlog_types::{ColumnType, Field, Result};

/// Where logs go unless they are told otherwise.
pub const DEFAULT_TABLE: &str = "logs";

/// A table as it was at one moment. Two differ if it has been altered, or dropped and made again, in between.
pub trait TableState: PartialEq {
    /// Whether a batch that was made for `earlier` suits this one too. Keys may have been added, but none widened.
    fn extends(&self, earlier: &Self) -> bool;

    /// The name of the date or time that a row's own time goes to.
    fn time_column(&self) -> Option<String>;

    /// Whether a user has declared a column for the message. Such a table gets no keys from within a message.
    fn declares_message(&self) -> bool;
}

/// Where tables and their columns are found and made.
pub trait Tables {
    /// One of them.
    type Table: TableState;

    /// The table as it is now, made if it is missing, and with a column added for each of `wanted` whose name is free,
    /// as far as it has room for keys. Another writer may have taken a name first, with another type.
    ///
    /// `BadArguments` means that no table can have this name or these columns, and `LimitExceeded` that there is no room
    /// for the table. Either rejects only the row at hand.
    fn table(&mut self, name: &str, wanted: &[Field]) -> Result<Self::Table>;

    /// `None` if the name is free.
    fn column(&mut self, table: &Self::Table, name: &str) -> Result<Option<Column>>;

    /// Gives a number column that ingest made the type `to.ty`, unless that would change a value which the table has
    /// been handed.
    fn widen(&mut self, table: &Self::Table, to: &Field) -> Result<Widening<Self::Table>>;
}

/// What came of [`Tables::widen`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Widening<T> {
    /// The column keeps its type.
    Refused,
    /// It has the new type in this state of the table, which in all else extends the earlier one.
    Done(T),
    /// Another writer or a statement has changed the table meanwhile. It is now this.
    Overtaken(T),
}

impl<T> Widening<T> {
    /// The same outcome, with the table in another form.
    pub fn map<U>(self, convert: impl FnOnce(T) -> U) -> Widening<U> {
        match self {
            Self::Refused => Widening::Refused,
            Self::Done(table) => Widening::Done(convert(table)),
            Self::Overtaken(table) => Widening::Overtaken(convert(table)),
        }
    }
}

/// Where rows go.
pub trait Catalog: Tables {
    /// Stores rows. If the table has been dropped they go with it, which is no error: the writer looked the table up
    /// after they arrived.
    fn append(&mut self, table: &Self::Table, batch: Batch) -> Result<()>;

    /// Records input that gave no row.
    fn reject(&mut self, reason: &str, line: &[u8]);

    /// The writer is about to hand over all its rows. Whatever was rejected should be stored as soon as they are.
    fn flush_rejected(&mut self) -> Result<()> {
        Ok(())
    }
}

/// A column of a table, as the writer sees it.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Column {
    /// What a batch knows it by.
    pub id: u32,
    /// The type of its values.
    pub ty: ColumnType,
    /// Who made it.
    pub origin: ColumnOrigin,
}

/// Who made a column, which decides the values that it takes.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum ColumnOrigin {
    /// Ingest, for a key. Its type may widen.
    Inferred,
    /// A user, who chose its type.
    Declared,
    /// The table computes its values, and no row may give one.
    Computed,
}

/// Rows for one table. A column in which no row has a value is left out.
#[derive(Clone, Debug)]
pub struct Batch {
    /// How many.
    pub rows: usize,
    /// Each is there once.
    pub columns: Vec<BatchColumn>,
}

/// The values that a batch has for one column. Its other rows take the column's DEFAULT, or else NULL, zero or empty.
#[derive(Clone, Debug)]
pub struct BatchColumn {
    /// As the table has it, in the state that the batch was made for.
    pub column: Column,
    /// The rows that have a value, rising. `None` if all have.
    pub rows: Option<Vec<u32>>,
    /// One for each of those rows. None is NULL.
    pub values: ArrayRef,
}

impl BatchColumn {
    /// The row that has the value at a position.
    pub fn row_of(&self, position: usize) -> usize {
        self.rows.as_ref().map_or(position, |rows| rows[position] as usize)
    }
}
