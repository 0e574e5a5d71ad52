//! Functions of arrays, maps and tuples.

mod access;
mod construct;

pub(crate) use access::{FUNCTIONS as ACCESS, item_type};
pub(crate) use construct::{FUNCTIONS as CONSTRUCTORS, array_reverse, concat_lists, concat_tuples};
