//! Storage and reading: the catalog, the log, memtables, parts and merges; scans and top-K.
//!
//! Rows go `admit` → `append` → WAL → `commit` → memtable → `flush` → part → merge. Each arrow is a step that the caller
//! schedules, and [`Maintenance`] is the set of threads that does so in a server. The disk and the time come through
//! a [`Platform`]. This crate knows neither SQL nor any wire format.

#![warn(missing_docs)]

mod backup;
mod catalog;
mod check;
mod codec;
mod column;
mod disk;
mod error;
mod folder;
mod image;
mod limits;
mod maintenance;
mod mark;
mod memtable;
mod page;
mod parallel;
mod part;
mod periodic;
mod platform;
mod read;
mod schema;
mod segment;
mod share;
mod snapshot;
mod stored;
mod table;
mod table_name;
mod throttle;
mod time;
mod vector;
mod version;
mod wal;
mod zigzag;

pub use backup::{Backup, Backups};
pub use catalog::{CACHE_MARKER_FILE, DEFAULT_DATABASE, LAST_BACKUP_FILE, SYSTEM_DATABASE};
pub use check::{Finding, Loss, Report, check, set_damage_aside};
pub use column::{type_of_view, view_as};
pub use error::{Error, Result, UNAVAILABLE};
pub use folder::{Engine, Health, NameChange, Retention, UnlistedTable};
pub use grainlog_index::Verdict;
pub use limits::{MAX_COLUMNS, MAX_KEYS};
pub use maintenance::Maintenance;
pub use mark::{Mark, MarkChange};
pub use parallel::{run_beside_pool, share_tasks, wake_pool, without_holding_the_pool};
pub use periodic::Periodic;
pub use platform::{
    AppendFile, Clock, DataFolder, FileSystem, Mapping, Patchwork, Platform, RemoteFile, RemoteFiles, StoreTraffic,
    count_loans, next_turn,
};
pub use read::{
    AnyValue, Choice, Computed, Explanation, Fate, Fold, Folding, GranuleRecord, GroupReader, IndexStep, IndexUsed,
    Input, MapEntry, Measure, MemoryBudget, Need, OpaqueCondition, ReadCounts, ReadOptions, ReadProgress, ReadRequest,
    Reader, Reservation, SortKey,
};
pub use schema::{ColumnRole, ColumnSchema, Columns, IndexKind, RowPolicy, SEQ_NAME, SHOWN_COLUMNS, TableSchema, Ttl};
pub use share::Share;
pub use snapshot::{PartInfo, Snapshot};
pub use table::{Admitted, Appended, Batch, Once, SparseColumn, Table, Ticket, Transform};
pub use table_name::TableName;
pub use time::TimeSpan;
