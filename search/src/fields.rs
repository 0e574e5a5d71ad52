//! What a search may name. A table can have too many keys to list them for each search, so they are asked for.

use grainlog_types::keys::{EXTRA_NAME, extra_type};
use grainlog_types::main_columns::{level_column, message_column};
use grainlog_types::{ColumnType, Field};

/// The columns that a search is translated for.
pub trait Fields {
    /// The column of just this name.
    fn named(&self, name: &str) -> Option<Field>;

    /// The first column whose name differs from this at most in the case of ASCII letters.
    fn named_in_any_case(&self, name: &str) -> Option<Field>;

    /// Columns that between them hold every value. Keys that are entries of a map among them are left out.
    fn listed(&self) -> Vec<Field>;

    /// The column that a term with no field searches.
    fn message(&self) -> Option<Field>;

    /// The column that `level:` means, if no field has that name.
    fn level(&self) -> Option<Field>;

    /// The name of the map of text that may have this key's values, from when it had no column.
    fn overflow(&self, key: &str) -> Option<String>;

    /// The maps with keys of text, and the JSON columns. The map of [`Self::overflow`] is not among them.
    fn maps(&self) -> Vec<Field> {
        let overflow = self.overflow("");
        self.listed()
            .into_iter()
            .filter(|field| has_keys(&field.ty) && Some(&field.name) != overflow.as_ref())
            .collect()
    }

    /// Whether ingest made the column of this name. Other rows of the table may then have that key in a map.
    fn is_inferred(&self, _column: &str) -> bool {
        false
    }
}

impl Fields for Vec<Field> {
    fn named(&self, name: &str) -> Option<Field> {
        self.iter().find(|field| field.name == name).cloned()
    }

    fn named_in_any_case(&self, name: &str) -> Option<Field> {
        self.iter().find(|field| field.name.eq_ignore_ascii_case(name)).cloned()
    }

    fn listed(&self) -> Vec<Field> {
        self.clone()
    }

    fn message(&self) -> Option<Field> {
        message_column(self).cloned()
    }

    fn level(&self) -> Option<Field> {
        level_column(self).cloned()
    }

    fn overflow(&self, key: &str) -> Option<String> {
        let map = self.named(EXTRA_NAME).filter(|map| map.ty == extra_type() && self.named(key).is_none());
        map.map(|map| map.name)
    }
}

/// Whether a column of this type has entries that a search can name.
pub fn has_keys(ty: &ColumnType) -> bool {
    matches!(ty, ColumnType::Json(_)) || matches!(ty, ColumnType::Map(keys, _) if is_text(keys))
}

pub(crate) fn is_text(ty: &ColumnType) -> bool {
    *ty.base() == ColumnType::String
}
