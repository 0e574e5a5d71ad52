//! Which columns stand for themselves in `*`, and which are entries of its `_extra` map.

use grainlog_index::ColumnId;
use grainlog_types::keys::EXTRA_NAME;

use super::{ColumnSchema, TableSchema};

impl TableSchema {
    /// `_extra`. Where a column of another kind has that name, it is `_extra_2`, and so forth.
    pub fn extra_name(&self) -> String {
        self.first_name_like(EXTRA_NAME, ColumnSchema::could_be_extra)
    }

    /// The first of `name`, `name_2`, `name_3` and so forth that is free, or whose column suits.
    pub fn first_name_like(&self, name: &str, suits: impl Fn(&ColumnSchema) -> bool) -> String {
        let mut found = name.to_owned();
        for number in 2.. {
            if self.column_named(&found).is_none_or(&suits) {
                break;
            }
            found = format!("{name}_{number}");
        }
        found
    }

    /// The stored map of the values that have no column, if the table has one.
    pub fn extra_column(&self) -> Option<ColumnId> {
        self.column_named(&self.extra_name()).map(|column| column.id)
    }

    /// Whether some keys come too late for `*` to show them as columns.
    pub fn has_later_keys(&self) -> bool {
        self.columns.first_later_key().is_some()
    }

    /// Whether it is a key that comes after the first [`SHOWN_COLUMNS`](super::SHOWN_COLUMNS) columns, so that `*`
    /// has its values in `_extra`. A declared column never is, and nor is the stored map.
    pub fn is_later_key(&self, id: ColumnId) -> bool {
        self.columns.first_later_key().zip(self.columns.position(id)).is_some_and(|(first, position)| {
            let column = &self.columns[position];
            position >= first && column.is_inferred() && !self.is_extra(column)
        })
    }

    /// Whether a column stands for itself: it is not hidden, not a later key, and not the stored map. `*` shows these,
    /// but for those that are MATERIALIZED.
    pub fn is_shown(&self, id: ColumnId) -> bool {
        self.column(id).is_some_and(|column| !column.is_hidden() && !self.is_extra(column)) && !self.is_later_key(id)
    }

    /// The visible columns but for the later keys, in order. It does not go over those.
    pub fn leading_columns(&self) -> impl Iterator<Item = &ColumnSchema> {
        let first_later = self.columns.first_later_key().unwrap_or(self.columns.len());
        let declared = self.columns.declared_positions().iter().copied();
        let mut later: Vec<_> = declared.chain(self.extra_column().and_then(|id| self.columns.position(id))).collect();
        later.retain(|&position| position >= first_later);
        later.sort_unstable();
        later.dedup();
        (0..first_later).chain(later).map(|position| &self.columns[position]).filter(|column| !column.is_hidden())
    }

    /// Whether its values are in [`ColumnId::LATER_KEYS`].
    pub(crate) fn is_among_later_keys(&self, column: &ColumnSchema) -> bool {
        self.is_later_key(column.id) || self.is_extra(column)
    }

    /// Whether it is the stored map.
    pub(crate) fn is_extra(&self, column: &ColumnSchema) -> bool {
        column.could_be_extra() && self.extra_column() == Some(column.id)
    }
}
