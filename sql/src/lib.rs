//! SQL in ClickHouse's dialect, over the engine.
//!
//! A statement goes through `syntax`, `bind`, `plan` and `execute`, and rows reach a table through `write`. Every call
//! blocks, and the caller needs no async runtime.

#![warn(missing_docs)]

mod aggregate;
pub mod alert;
mod audit;
mod bind;
mod block_encoding;
mod block_size;
mod cluster;
mod columns;
mod context;
mod database;
mod error;
mod execute;
mod expr;
mod forwarded;
mod grant;
mod insert;
mod journal;
mod latency;
mod limits;
mod memory;
mod ordering;
mod plan;
mod process;
mod query;
mod receiver;
mod rows;
mod rule;
mod saved_search;
mod schema;
mod session;
mod settings;
mod share;
mod spill;
mod statement;
mod syntax;
mod system;
mod table;
mod user;
mod view_definition;
mod write;
mod write_failures;

pub use block_size::bytes_of;
pub use cluster::{Cluster, Errand, Link, NodeState, ShareStream, decode_message, encode_message};
pub use database::Database;
pub use grant::Grant;
pub use insert::Insert;
pub use latency::Latencies;
pub use limits::MAX_QUERY_BYTES;
pub use plan::QueryPlan;
pub use process::QueryCounts;
pub use query::Query;
pub use receiver::StatementReceiver;
pub use rows::Rows;
pub use schema::{TableFields, row_name};
pub use session::{Outcome, Session};
pub use syntax::insert_data_offset;
pub use user::{Rights, User};
pub use write::{
    ATOMIC_INPUT_BYTES, AuditEvent, OpenWrite, RowStream, Sender, TableCounts, TableVersion, TableWriter, Written,
};
pub use write_failures::FailedWrites;

/// The version of ClickHouse that clients are told of. They choose their SQL by it.
pub const VERSION: (u64, u64, u64) = (25, 8, 1);
/// The revision of ClickHouse's native protocol that clients are told of.
pub const REVISION: u64 = 54460;
