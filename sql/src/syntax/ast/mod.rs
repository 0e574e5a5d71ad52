//! The syntax tree.

mod query;
mod statement;

pub(crate) use query::*;
pub(crate) use statement::*;
