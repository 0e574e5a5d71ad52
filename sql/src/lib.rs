//! SQL in ClickHouse's dialect, over the engine.
//!
//! A statement goes through `syntax`, `bind`, `plan` and `execute`. A filter, order and limit on one table run in
//! the engine, on the calling thread. DataFusion's operators run aggregates, windows and the other sorts.
//! Joins are our own.
//! Everything here blocks, and needs no async runtime.

mod aggregate;
mod bind;
mod columns;
mod context;
mod database;
mod error;
mod execute;
mod expr;
mod insert;
mod limits;
mod memory;
mod ordering;
mod plan;
mod process;
mod rows;
mod session;
mod settings;
mod statement;
mod syntax;
mod system;
mod table;
mod user;
mod write;

pub use database::Database;
pub use insert::Insert;
pub use limits::MAX_QUERY_BYTES;
pub use process::QueryCounts;
pub use rows::Rows;
pub use session::{Outcome, Query, Session};
pub use syntax::insert_data_offset;
pub use user::{Rights, User};
pub use write::{ATOMIC_INPUT_BYTES, OpenWrite, RowStream, TableCounts, TableVersion, TableWriter, Written};

/// The version of ClickHouse that clients are told of. They choose their SQL by it.
pub const VERSION: (u64, u64, u64) = (25, 8, 1);
/// The revision of ClickHouse's native protocol that clients are told of.
pub const REVISION: u64 = 54460;
