//! From bytes to columns. This crate knows no storage and no sockets.
//!
//! The line port's [`line_protocol::Parser`] gives one [`Row`] at a time. The parsers in [`mod@file`], [`syslog`] and
//! [`push`] give many, as [`Records`]. The [`RowWriter`] is the same for every format: it finds or makes each row's table
//! and columns through a [`Catalog`], converts the values, and builds batches.

#![warn(missing_docs)]

mod access;
mod catalog;
mod colours;
pub mod file;
mod json;
mod key_list;
mod klog;
mod level;
mod limits;
pub mod line_protocol;
mod lines;
mod logfmt;
pub mod memory;
mod message;
mod pod;
pub mod push;
mod records;
mod row;
pub mod syslog;
pub mod time;
mod timeline;
mod writer;

pub use catalog::{Batch, BatchColumn, Catalog, Column, ColumnOrigin, DEFAULT_TABLE, TableState, Tables, Widening};
pub use message::{InnerField, inner_fields, is_message_alias, with_inner_value};
pub use pod::pod_names;
pub use records::{FailedRow, HoldingCatalog, Records, Rejection};
pub use row::{Row, arrival_time, is_type_of_new_column, type_of_spelling};
pub use timeline::{DateSurvey, Timeline};
pub use writer::RowWriter;
