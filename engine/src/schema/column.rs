//! One column of a table: its type, where its values come from, and its indexes.

use grainlog_index::ColumnId;
use grainlog_types::keys::{EXTRA_NAME, extra_type};
use grainlog_types::{ColumnType, PhysicalType};
use serde::{Deserialize, Serialize};

use crate::{Error, Result};

/// The name of [`ColumnId::SEQ`], which no other column may have.
pub const SEQ_NAME: &str = "_seq";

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
    pub(super) is_inferred: bool,
}

/// Where a column's values come from. The caller computes each expression. The engine only looks in it for the names
/// of columns.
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
    /// A query computes the expression. No value is stored.
    Alias(String),
    /// As `Default`, for other columns' expressions to read. No value is stored.
    Ephemeral(String),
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

impl ColumnRole {
    /// Whether rows hold the values of such a column.
    pub fn is_stored(&self) -> bool {
        !matches!(self, Self::Alias(_) | Self::Ephemeral(_))
    }

    /// The text of its expression, if it has one.
    pub fn expression(&self) -> Option<&str> {
        match self {
            Self::Plain => None,
            Self::Default(text)
            | Self::Materialized(text)
            | Self::Hidden(text)
            | Self::Alias(text)
            | Self::Ephemeral(text) => Some(text),
        }
    }

    /// The same role with a changed expression.
    pub fn with_expression(&self, text: String) -> Self {
        match self {
            Self::Plain => Self::Plain,
            Self::Default(_) => Self::Default(text),
            Self::Materialized(_) => Self::Materialized(text),
            Self::Hidden(_) => Self::Hidden(text),
            Self::Alias(_) => Self::Alias(text),
            Self::Ephemeral(_) => Self::Ephemeral(text),
        }
    }
}

impl ColumnSchema {
    /// A key: a column that ingest makes.
    pub(crate) fn inferred(id: ColumnId, name: String, ty: ColumnType, indexes: Vec<IndexKind>) -> Self {
        Self { id, name, ty, role: ColumnRole::Plain, indexes, is_inferred: true }
    }

    /// Whether ingest made it, and no statement has since given it a type or an expression.
    pub fn is_inferred(&self) -> bool {
        self.is_inferred
    }

    /// From now on it keeps its type.
    pub fn declare(&mut self) {
        self.is_inferred = false;
    }

    /// Whether users do not see it.
    pub fn is_hidden(&self) -> bool {
        matches!(self.role, ColumnRole::Hidden(_))
    }

    /// Whether writers may give its values. Only such columns are in `*` and in `_row`.
    pub fn is_ordinary(&self) -> bool {
        matches!(self.role, ColumnRole::Plain | ColumnRole::Default(_))
    }

    /// Whether rows hold its values.
    pub fn is_stored(&self) -> bool {
        self.role.is_stored()
    }

    /// The text of its DEFAULT, or of what else computes it.
    pub fn expression(&self) -> Option<&str> {
        self.role.expression()
    }

    /// Whether its expression has each word of the other's name. That holds however the name is quoted.
    pub(super) fn may_read(&self, other: &Self) -> bool {
        let Some(text) = self.expression() else { return false };
        let is_break = |letter: char| !letter.is_alphanumeric() && letter != '_';
        // An escape such as `\n` runs into the word after it.
        let is_escaped = other.name.contains(char::is_control) && text.contains('\\');
        let mut words = other.name.split(is_break).filter(|word| !word.is_empty());
        is_escaped || words.all(|word| text.split(is_break).any(|found| found == word))
    }

    /// Whether it has the name and the type of a table's stored map of keys.
    pub(super) fn could_be_extra(&self) -> bool {
        self.name.starts_with(EXTRA_NAME) && self.is_ordinary() && self.ty == extra_type()
    }

    /// Whether it is a key that could widen to `ty`, if its values allow.
    pub(crate) fn is_narrower_than(&self, ty: &ColumnType) -> bool {
        use ColumnType::{Float64, Int64, UInt64};

        self.is_inferred && matches!((self.ty.base(), ty.base()), (UInt64, Int64 | Float64) | (Int64, Float64))
    }

    /// Whether it is a key of Int64, and `ty` is UInt64.
    pub(crate) fn could_lose_sign(&self, ty: &ColumnType) -> bool {
        self.is_inferred && (self.ty.base(), ty.base()) == (&ColumnType::Int64, &ColumnType::UInt64)
    }

    pub(super) fn validate(&self) -> Result<()> {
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
