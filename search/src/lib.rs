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
mod field;
mod fields;
mod level;
mod pattern;
mod scanner;
mod sql;
mod syntax;
mod term;
mod text;
mod value;

pub use crate::error::SearchError;
pub use crate::fields::Fields;
pub use crate::term::term_for;
pub use crate::text::Highlight;

/// A search, translated for one table.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Search {
    /// A SQL expression on the columns, which can be joined to another by AND with no brackets.
    pub condition: String,
    /// The text that makes a row match. What a search excludes is not among them.
    pub highlights: Vec<Highlight>,
}

/// An empty query matches every row.
pub fn translate(query: &str, fields: &dyn Fields) -> Result<Search, SearchError> {
    condition::of(&syntax::parse(query)?, fields)
}

/// The condition of a search that decides which rows a user may read, and that so must serve every table.
///
/// A term that the table cannot answer, as for a field that it lacks, lets no row through, with or without a NOT. A
/// summary that has left the field out may hold anyone's data.
pub fn translate_row_filter(query: &str, fields: &dyn Fields) -> Result<String, SearchError> {
    condition::of_row_filter(&syntax::parse(query)?, fields)
}
