//! What a table is made of.

mod main_columns;
mod stored_form;

use grainlog_index::ColumnId;
use grainlog_types::{ColumnType, PhysicalType};
use serde::{Deserialize, Serialize};

use crate::column::ColumnLayout;
use crate::{Error, MAX_COLUMNS, Result};

/// Small enough that a scattered winner costs little, and large enough that statistics stay a small share of a part.
const DEFAULT_GRANULE_ROWS: u32 = 1024;

/// A table's columns, and how its rows are arranged and expired.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableSchema {
    /// In the order that users see. [`ColumnId::SEQ`] is not listed.
    pub columns: Vec<ColumnSchema>,
    /// Rows that differ in these columns share a part only if their times are far from the present.
    pub partition_by: Vec<ColumnId>,
    /// Parts are sorted by these columns, and then by `_seq`.
    pub order_by: Vec<ColumnId>,
    /// The rows of a full granule: `index_granularity`.
    pub granule_rows: u32,
    /// `None` keeps rows for ever.
    pub ttl: Option<Ttl>,
    /// Kept for the caller, which may record here how the table was declared. The engine never reads it.
    pub definition: String,
    pub(crate) next_column: u32,
    /// How many migrations have changed the table's rows since it was opened.
    #[serde(skip)]
    pub generation: usize,
}

/// A row expires at the time in `column` plus `seconds`. As in ClickHouse, an expiry of 0 means never, and so does NULL.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Ttl {
    /// A date or a time.
    pub column: ColumnId,
    /// How long a row lives. Zero if the column is the expiry itself.
    pub seconds: u64,
    /// In the background, wait until all rows of a part have expired, and so never write one again.
    pub whole_parts_only: bool,
}

/// One column of a table.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct ColumnSchema {
    /// Stored rows know the column by this, so it can be renamed.
    pub id: ColumnId,
    /// As users write it. A hidden column's is not shown.
    pub name: String,
    /// The type of its values.
    pub ty: ColumnType,
    /// Where its values come from.
    pub role: ColumnRole,
    /// Beyond these, every column has a minmax index.
    pub indexes: Vec<IndexKind>,
}

/// Where a column's values come from. The caller computes each expression. The engine only looks in it for the names
/// of time columns.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum ColumnRole {
    /// Writers give them.
    Plain,
    /// The expression gives them wherever a writer does not.
    Default(String),
    /// The expression always gives them.
    Materialized(String),
    /// An expression of the partition, the key or an index. Users do not see it.
    Hidden(String),
}

/// An index that a column may ask for.
#[derive(Clone, Copy, Debug, PartialEq, Serialize, Deserialize)]
pub enum IndexKind {
    /// The values of each granule that has at most this many. Zero means any number.
    Set {
        /// A granule with more distinct values than this is left out.
        max_values: u32,
    },
    /// A bloom filter of each granule's values, for `=` and IN.
    Bloom {
        /// The share of granules that it fails to rule out for a value which they lack. Between 0 and 1.
        false_positive_rate: f64,
    },
    /// For String columns.
    Token,
    /// Whichever of the others suit the data, chosen as each part is written.
    Automatic,
}

impl Default for TableSchema {
    fn default() -> Self {
        Self {
            columns: Vec::new(),
            partition_by: Vec::new(),
            order_by: Vec::new(),
            granule_rows: DEFAULT_GRANULE_ROWS,
            ttl: None,
            definition: String::new(),
            next_column: ColumnId::SEQ.0 + 1,
            generation: 0,
        }
    }
}

impl TableSchema {
    /// Adds a column after the others. Rows that lack it read NULL, or else its type's default.
    pub fn add_column(&mut self, name: &str, ty: ColumnType, role: ColumnRole, indexes: Vec<IndexKind>) -> ColumnId {
        let id = ColumnId(self.next_column);
        self.next_column += 1;
        self.columns.push(ColumnSchema { id, name: name.to_owned(), ty, role, indexes });
        id
    }

    /// `None` for an id that the table lacks, and for `_seq`.
    pub fn column(&self, id: ColumnId) -> Option<&ColumnSchema> {
        // Ids count up from 1, so the search seldom goes past its first guess.
        let guess = self.columns.get((id.0 as usize).wrapping_sub(1));
        guess.into_iter().chain(&self.columns).find(|column| column.id == id)
    }

    pub(crate) fn column_type(&self, id: ColumnId) -> Result<&ColumnType> {
        match self.column(id) {
            Some(column) => Ok(&column.ty),
            None if id == ColumnId::SEQ => Ok(&ColumnType::UInt64),
            None => Err(Error::Invalid(format!("The table has no column with id {}", id.0))),
        }
    }

    pub(crate) fn layout(&self, id: ColumnId) -> Result<ColumnLayout> {
        self.column_type(id).map(ColumnLayout::of)
    }

    pub(crate) fn layouts(&self, ids: &[ColumnId]) -> Result<Vec<(ColumnId, ColumnLayout)>> {
        ids.iter().map(|&id| Ok((id, self.layout(id)?))).collect()
    }

    /// What a part's rows are sorted by. No two rows are equal in all of these.
    pub(crate) fn sort_columns(&self) -> impl Iterator<Item = ColumnId> {
        self.order_by.iter().copied().chain([ColumnId::SEQ])
    }

    /// Whether rows stored under `older` still read the same.
    pub(crate) fn extends(&self, older: &Self) -> bool {
        self.columns.starts_with(&older.columns) && self.is_arranged_as(older)
    }

    pub(crate) fn is_arranged_as(&self, other: &Self) -> bool {
        (&self.partition_by, &self.order_by) == (&other.partition_by, &other.order_by)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.granule_rows == 0 {
            return Err(Error::Invalid("index_granularity must be at least 1".into()));
        }
        if self.columns.len() > MAX_COLUMNS {
            return Err(Error::Limit(format!("A table may have at most {MAX_COLUMNS} columns")));
        }
        if self.ttl.is_some_and(|ttl| self.column(ttl.column).is_none_or(|column| !column.ty.is_temporal())) {
            return Err(Error::Invalid("The table's TTL needs a column that is a date or a time".into()));
        }
        for &id in self.partition_by.iter().chain(&self.order_by) {
            let ty = self.column_type(id)?;
            if ty.is_nested() {
                return Err(Error::Invalid(format!("A column of type {ty} cannot be in a table's key or partition")));
            }
        }
        self.columns.iter().try_for_each(ColumnSchema::validate)
    }
}

impl ColumnSchema {
    pub(crate) fn is_hidden(&self) -> bool {
        matches!(self.role, ColumnRole::Hidden(_))
    }

    fn validate(&self) -> Result<()> {
        let refuse = |why: String| Err(Error::Invalid(format!("Column `{}` {why}", self.name)));
        if holds_nothing(&self.ty) {
            return refuse(format!("cannot have type {}", self.ty));
        }
        for index in &self.indexes {
            match *index {
                IndexKind::Token if self.ty.physical() != PhysicalType::String => {
                    return refuse(format!("has type {}, but a text index needs a String", self.ty));
                }
                IndexKind::Bloom { false_positive_rate: rate } if !(rate > 0.0 && rate < 1.0) => {
                    return refuse(format!("has a bloom filter with rate {rate}, which is not between 0 and 1"));
                }
                _ => {}
            }
        }
        Ok(())
    }
}

/// Whether the type, or any type within it, has no values.
fn holds_nothing(ty: &ColumnType) -> bool {
    let physical = ty.physical();
    matches!(physical, PhysicalType::Nothing | PhysicalType::Tuple([]))
        || physical.members().into_iter().any(holds_nothing)
}
