//! ClickHouse's dialect: from text to a syntax tree.

mod alert;
mod alter;
pub(crate) mod ast;
mod create_table;
mod expression;
mod join;
mod literal;
mod parser;
mod saved_search;
mod select;
mod special_forms;
mod statement;
mod table_engine;
mod unknown_statement;
mod values;
mod window;

pub(crate) use grainlog_types::lexer::quote_string;
pub(crate) use parser::{Parser, RESERVED, quote_name};
pub use statement::insert_data_offset;
pub(crate) use values::Cell;
