//! Stored tables as SQL sees them: their declaration, changes to it, and the columns that come from expressions.

mod alter;
mod create;
mod declare;
mod definition;
mod derived;
mod hidden;
mod index;
mod settings;
mod siblings;
mod ttl;

pub(crate) use alter::{alter, altered_schema};
pub(crate) use create::{columns_of_key, log_schema, schema_of};
pub(crate) use definition::{ColumnDescription, Definition, StoredRule, create_statement, describe_columns};
pub(crate) use derived::{DerivedColumns, about_column};
pub(crate) use siblings::fill_siblings;
