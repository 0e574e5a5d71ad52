//! What every layer agrees on: column types, their form in memory and as text, SQL's tokens, and errors.

#![warn(missing_docs)]

mod arrow_type;
mod block;
pub mod calendar;
mod column_type;
pub mod decimal;
mod error;
pub mod keys;
pub mod lexer;
pub mod lossless;
pub mod main_columns;
mod physical_type;
pub mod severity;
pub mod text;
mod type_name;

pub use block::{Block, Field, StringColumn, StringColumnBuilder, uuid_from_column, uuid_to_column};
pub use column_type::{ColumnType, EnumType, JsonType, TupleMembers, Zone};
pub use error::{Error, ErrorCode, Result};
pub use physical_type::{PathForm, PhysicalType, TypeFamily};
pub use text::dynamic;
pub use type_name::{TypeName, type_names};
