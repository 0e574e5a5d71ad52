//! ClickHouse's dialect: from text to a syntax tree.

mod alter;
pub(crate) mod ast;
mod create_table;
mod expression;
mod join;
mod lexer;
mod literal;
mod parser;
mod select;
mod special_forms;
mod statement;
mod values;
mod window;

pub(crate) use lexer::{quote_name, quote_string};
pub(crate) use parser::Parser;
pub use statement::insert_data_offset;
pub(crate) use values::Cell;
