//! The search language, translated to SQL.
//!
//! ```
//! use grainlog_types::{ColumnType, Field};
//!
//! let columns = vec![Field::new("status", ColumnType::UInt16), Field::new("message", ColumnType::String)];
//! let search = grainlog_search::translate("refused status:>=500", &columns)?;
//! assert_eq!(search.condition, "hasWords(`message`, 'refused') AND `status` >= 500");
//! # Ok::<(), grainlog_search::SearchError>(())
//! ```

#![warn(missing_docs)]

mod condition;
mod error;
mod facet;
mod field;
mod fields;
mod hints;
mod level;
mod literal;
mod pasted;
mod pattern;
mod places;
mod scanner;
mod sql;
mod syntax;
mod term;
mod text;
mod value;

use grainlog_types::Zone;

pub use crate::error::SearchError;
pub use crate::facet::{keys_sql, values_sql};
pub use crate::fields::{Fields, has_keys};
pub use crate::hints::{Hint, Probe, Reach, hints};
pub use crate::term::{escape_name, phrase, term_for};
pub use crate::text::Highlight;

/// A search, translated for one table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Search {
    /// A SQL expression on the columns, which can be joined to another by AND with no brackets.
    pub condition: String,
    /// The text that makes a row match. What a search excludes is not among them.
    pub highlights: Vec<Highlight>,
    /// The names that were taken for a map's key, though they look like a column's, mistyped.
    pub doubts: Vec<Doubt>,
}

/// A mistake, unless some row has a key of that name.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Doubt {
    /// The SQL condition that a row has the key.
    pub has_key: String,
    /// What to say if none does.
    pub error: SearchError,
}

/// An empty query matches every row.
pub fn translate(query: &str, fields: &dyn Fields) -> Result<Search, SearchError> {
    translate_in(query, fields, None)
}

/// As [`translate`]. A day, or a time with no offset, is read in `zone`, and without one in its column's.
pub fn translate_in(query: &str, fields: &dyn Fields, zone: Option<Zone>) -> Result<Search, SearchError> {
    condition::of(&syntax::parse(query, &|name| pasted::is_field(name, fields))?, fields, zone)
}

/// The condition of a search that decides which rows a user may read, and that so must serve every table.
///
/// A term that the table cannot answer, as for a field that it lacks, lets no row through, with or without a NOT. A
/// summary that has left the field out may hold anyone's data. For the same reason it guesses nothing: a name before a
/// colon is never text, and a map's key is named with its map.
pub fn translate_row_filter(query: &str, fields: &dyn Fields) -> Result<String, SearchError> {
    condition::of_row_filter(&syntax::parse(query, &|_| true)?, fields)
}
