//! Functions of arrays, maps and tuples.

mod access;
mod construct;
mod gather;
mod maps;
mod reshape;
mod sets;
mod totals;

pub(crate) use access::{FUNCTIONS as ACCESS, item_type};
pub(crate) use construct::{FUNCTIONS as CONSTRUCTORS, array_reverse, concat_lists, concat_tuples};
pub(crate) use maps::FUNCTIONS as MAPS;
pub(crate) use reshape::FUNCTIONS as RESHAPING;
pub(crate) use sets::FUNCTIONS as SETS;
pub(crate) use totals::FUNCTIONS as TOTALS;
