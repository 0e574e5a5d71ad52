//! Stored tables as SQL sees them: their declaration, changes to it, and the columns that come from expressions.

mod alter;
mod create;
mod declare;
mod definition;
mod derived;
mod hidden;
mod index;
mod ttl;

pub(crate) use alter::alter;
pub(crate) use create::{log_schema, schema_of};
pub(crate) use definition::{ColumnDescription, Definition, StoredRule, create_statement, describe_columns};
pub(crate) use derived::{DerivedColumns, about_column};
