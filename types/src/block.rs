//! Rows in memory, held by column.

use arrow::array::{Array, ArrayRef, LargeBinaryArray, LargeBinaryBuilder};
use uuid::Uuid;

use crate::ColumnType;

/// A String column, whose values are any bytes. Its offsets are 64 bits wide, so joining blocks can never overflow them.
pub type StringColumn = LargeBinaryArray;
/// Builds a [`StringColumn`].
pub type StringColumnBuilder = LargeBinaryBuilder;

/// The name and type of one column of a [`Block`].
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Field {
    /// As SQL names it, with no quotes.
    pub name: String,
    /// Its type.
    pub ty: ColumnType,
}

impl Field {
    /// A field of this name and type.
    pub fn new(name: impl Into<String>, ty: ColumnType) -> Self {
        Self { name: name.into(), ty }
    }
}

/// Columns of `rows` values each, in the form that [`ColumnType::arrow_type`] gives.
///
/// Names and types travel apart, as [`Field`]s. A block may have rows and no columns: that is all `count()` needs.
#[derive(Clone, Debug, Default)]
pub struct Block {
    /// Each has `rows` values.
    pub columns: Vec<ArrayRef>,
    /// The number of rows.
    pub rows: usize,
}

impl Block {
    /// Takes the number of rows from the first column.
    pub fn new(columns: Vec<ArrayRef>) -> Self {
        Self { rows: columns.first().map_or(0, |column| column.len()), columns }
    }

    /// `rows` rows from `offset` on. They share the block's memory, and keep all of it alive.
    pub fn slice(&self, offset: usize, rows: usize) -> Self {
        Self { columns: self.columns.iter().map(|column| column.slice(offset, rows)).collect(), rows }
    }
}

/// A UUID's 16 bytes in a column. The low half comes first, so that byte order is ClickHouse's order of UUIDs.
pub fn uuid_to_column(uuid: Uuid) -> [u8; 16] {
    uuid.as_u128().rotate_left(64).to_be_bytes()
}

/// The inverse of [`uuid_to_column`].
pub fn uuid_from_column(bytes: [u8; 16]) -> Uuid {
    Uuid::from_u128(u128::from_be_bytes(bytes).rotate_left(64))
}
