//! What a table is made of.

mod column;
mod columns;
mod keys;
mod main_columns;
mod row_policy;
mod shown;
mod stored_form;

use std::sync::{Arc, LazyLock};

use grainlog_index::ColumnId;
use grainlog_types::ColumnType;
use grainlog_types::main_columns::MainColumns;
use serde::{Deserialize, Serialize};

pub use self::column::{ColumnRole, ColumnSchema, IndexKind, SEQ_NAME};
pub use self::columns::{Columns, SHOWN_COLUMNS};
pub use self::row_policy::RowPolicy;
pub(crate) use self::stored_form::{keys_from_stored, keys_to_stored};
use crate::column::ColumnLayout;
use crate::{Error, MAX_COLUMNS, Result};

/// Small enough that a scattered winner costs little, and large enough that statistics stay a small share of a part.
const DEFAULT_GRANULE_ROWS: u32 = 1024;

static LATER_KEYS_TYPE: LazyLock<ColumnType> = LazyLock::new(grainlog_types::keys::extra_type);

/// A table's columns, and how its rows are arranged and expired. A copy is cheap, however many keys it has.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
pub struct TableSchema {
    /// In the order that users see. [`ColumnId::SEQ`] is not listed.
    pub columns: Columns,
    /// Rows that differ in these columns share a part only if their times are far from the present.
    pub partition_by: Vec<ColumnId>,
    /// Parts are sorted by these columns, and then by `_seq`.
    pub order_by: Vec<ColumnId>,
    /// The rows of a full granule: `index_granularity`.
    pub granule_rows: u32,
    /// `None` keeps rows for ever.
    pub ttl: Option<Ttl>,
    /// It is fixed when the table is made.
    pub row_policy: RowPolicy,
    /// Kept for the caller, which may record here how the table was declared. The engine never reads it.
    pub definition: String,
    pub(crate) next_column: u32,
    /// How many migrations and widenings the table has had since it was opened.
    #[serde(skip)]
    pub generation: usize,
    #[serde(skip)]
    main: Arc<MainColumns>,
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

impl Default for TableSchema {
    fn default() -> Self {
        Self {
            columns: Columns::default(),
            partition_by: Vec::new(),
            order_by: Vec::new(),
            granule_rows: DEFAULT_GRANULE_ROWS,
            ttl: None,
            row_policy: RowPolicy::Keep,
            definition: String::new(),
            next_column: ColumnId::SEQ.0 + 1,
            generation: 0,
            main: Arc::default(),
        }
    }
}

impl TableSchema {
    /// Declares a column after the others. Rows that lack it read NULL, or else its type's default.
    pub fn add_column(&mut self, name: &str, ty: ColumnType, role: ColumnRole, indexes: Vec<IndexKind>) -> ColumnId {
        let id = ColumnId(self.next_column);
        self.push(ColumnSchema { id, name: name.to_owned(), ty, role, indexes, is_inferred: false });
        id
    }

    /// Adds a column that has its id already.
    pub(crate) fn push(&mut self, column: ColumnSchema) {
        self.next_column = self.next_column.max(column.id.0.saturating_add(1));
        self.columns.push(column);
    }

    /// A key whose type or role changes is declared from then on.
    pub fn change_column(&mut self, id: ColumnId, change: impl FnOnce(&mut ColumnSchema)) {
        let Some(position) = self.columns.position(id) else { return };
        let (old, mut column) = (&self.columns[position], self.columns[position].clone());
        change(&mut column);
        column.is_inferred &= (&column.ty, &column.role) == (&old.ty, &old.role);
        self.columns.replace(position, column);
    }

    /// Does nothing if the table lacks it.
    pub fn remove_column(&mut self, id: ColumnId) {
        self.columns.rearrange(|columns| columns.retain(|column| column.id != id));
    }

    /// Puts a column just after another, or else first.
    pub fn move_column(&mut self, id: ColumnId, after: Option<ColumnId>) {
        self.columns.rearrange(|columns| {
            let moved: Vec<_> = columns.extract_if(.., |column| column.id == id && after != Some(id)).collect();
            let position = columns.iter().position(|column| Some(column.id) == after).map_or(0, |at| at + 1);
            columns.splice(position..position, moved);
        });
    }

    /// `None` for an id that the table lacks, and for `_seq`.
    pub fn column(&self, id: ColumnId) -> Option<&ColumnSchema> {
        self.columns.position(id).map(|position| &self.columns[position])
    }

    /// Finds neither a hidden column nor `_seq`.
    pub fn column_named(&self, name: &str) -> Option<&ColumnSchema> {
        self.columns.named(name)
    }

    /// The first column whose name differs from this at most in the case of ASCII letters.
    pub fn column_named_in_any_case(&self, name: &str) -> Option<&ColumnSchema> {
        self.columns.named_in_any_case(name)
    }

    /// All but the keys, in order. Every column with an expression is among them, hidden ones too.
    pub fn declared_columns(&self) -> impl Iterator<Item = &ColumnSchema> + Clone {
        self.columns.declared_positions().iter().map(|&position| &self.columns[position])
    }

    #[inline]
    pub(crate) fn column_type(&self, id: ColumnId) -> Result<&ColumnType> {
        match self.column(id) {
            Some(column) => Ok(&column.ty),
            None if id == ColumnId::SEQ => Ok(&ColumnType::UInt64),
            None if id == ColumnId::LATER_KEYS => Ok(&LATER_KEYS_TYPE),
            None if id.is_computed() => Ok(crate::column::type_of_view(id)),
            None => Err(Error::Invalid(format!("The table has no column with id {}", id.0))),
        }
    }

    #[inline]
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
        self.columns.iter().take(older.columns.len()).eq(older.columns.iter()) && self.is_arranged_as(older)
    }

    pub(crate) fn is_arranged_as(&self, other: &Self) -> bool {
        (&self.partition_by, &self.order_by, &self.row_policy)
            == (&other.partition_by, &other.order_by, &other.row_policy)
    }

    pub(crate) fn validate(&self) -> Result<()> {
        if self.granule_rows == 0 {
            return Err(Error::Invalid("index_granularity must be at least 1".into()));
        }
        if self.columns.declared_positions().len() > MAX_COLUMNS {
            return Err(Error::Limit(format!("A table may have at most {MAX_COLUMNS} declared columns")));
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
