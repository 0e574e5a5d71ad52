//! ClickHouse's scalar functions and casts on Arrow columns, with ClickHouse's result types and answers.
//!
//! [`bind`] checks a call's types once and gives a [`Function`], which then runs on each block. [`to_predicate`] and
//! [`in_predicate`] state the same conditions in the form that indexes can use.

#![warn(missing_docs)]

mod adapt;
mod address;
mod by_type;
mod call;
mod cast;
mod column;
mod common_type;
mod compare;
mod conditional;
mod definition;
mod digest;
mod exact_cast;
mod function;
mod hash;
pub mod higher_order;
mod json;
mod logic;
mod meter;
mod nested;
mod number;
mod predicate;
mod probing;
mod random;
mod registry;
mod string;
mod time;
mod url;
mod width;

pub use call::Argument;
pub use cast::{bind_cast, convert_for_insert, convert_implicitly, json_path};
pub use common_type::common_type;
pub use compare::bind_in;
pub use exact_cast::convert_exactly;
pub use function::{Function, Operand};
pub use logic::truth;
pub use meter::{Meter, metered};
pub use predicate::{holding_predicate, in_predicate, number_in_predicate, number_predicate, to_predicate};
pub use registry::{bind, canonical_name, names};
