//! From bytes to columns. This crate knows no storage and no sockets.
//!
//! The line port's [`line_protocol::Parser`] gives one [`Row`] at a time. The parsers in [`mod@file`], [`syslog`] and
//! [`push`] give many, as [`Records`]. The [`RowWriter`] is the same for every format: it finds or makes each row's table
//! and columns through a [`Catalog`], converts the values, and builds batches.

#![warn(missing_docs)]

mod catalog;
pub mod file;
mod json;
mod level;
mod limits;
pub mod line_protocol;
pub mod memory;
pub mod push;
mod records;
mod row;
pub mod syslog;
pub mod time;
mod timeline;
mod writer;

pub use catalog::{Batch, BatchColumn, Catalog, Column, ColumnOrigin, DEFAULT_TABLE, TableState, Tables, Widening};
pub use records::{FailedRow, HoldingCatalog, Records, Rejection};
pub use row::{Row, arrival_time, is_type_of_new_column};
pub use timeline::{Timeline, YearSurvey};
pub use writer::RowWriter;
