//! What a table does with the rows that it is given.

use grainlog_index::ColumnId;
use serde::{Deserialize, Serialize};

use super::{ColumnSchema, TableSchema};

/// What a table does with the rows that it is given.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub enum RowPolicy {
    /// It stores each as it is.
    #[default]
    Keep,
    /// Rows with equal keys and partitions become one when they meet in a write or a merge. It has the sums of these
    /// columns, and the first row's other values. If all its sums are zero, it goes.
    Sum(Vec<ColumnId>),
    /// As `Sum`, of every stored number but these.
    SumAllBut(Vec<ColumnId>),
    /// It takes rows and stores none, though it passes on what was made of them for other tables.
    Discard,
    /// It takes none, and is there for its definition alone, as a view is.
    Refuse,
}

impl RowPolicy {
    /// Whether rows with equal keys become one.
    pub fn sums(&self) -> bool {
        matches!(self, Self::Sum(_) | Self::SumAllBut(_))
    }
}

impl TableSchema {
    /// Whether a column's values are added up when rows with equal keys become one.
    pub fn is_summed(&self, column: &ColumnSchema) -> bool {
        let is_chosen = match &self.row_policy {
            RowPolicy::Sum(chosen) => chosen.contains(&column.id),
            RowPolicy::SumAllBut(others) => !others.contains(&column.id),
            RowPolicy::Keep | RowPolicy::Discard | RowPolicy::Refuse => false,
        };
        is_chosen && column.ty.is_number() && column.is_stored() && !column.is_hidden()
    }
}
