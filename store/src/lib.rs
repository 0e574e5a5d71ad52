//! A data folder in an object store, of which the local disk is only a cache.
//!
//! The engine sees the same files as on a disk. Each change to a small one, such as a manifest or a table's log, goes into
//! a numbered chain of commits, and a sync is one conditional put of the next. A part is uploaded by itself, and a commit
//! then gives it its name. So recovery, merges, checks and backups are the same code here as there.
//!
//! | module | owns |
//! | --- | --- |
//! | `bucket` | requests to S3 and its like, or to a folder |
//! | `journal` | the chain of commits, and the tree of files that it builds |
//! | `term` | one writer's changes, from its claim until it is fenced |
//! | `files` | the engine's `FileSystem` |
//! | `cache` | the pieces of parts that are on the local disk |
//! | `collector` | deleting what nothing needs any more |
//! | `node` | an engine that follows the store, or takes it over |
//!
//! Nothing here starts a thread but a cloud's client. The caller schedules each step, so a test can too.

#![warn(missing_docs)]

mod bucket;
mod cache;
mod cache_folder;
mod collector;
mod files;
mod identity;
mod journal;
mod last_backup;
mod node;
mod store;
mod term;
mod upload;
mod visit;

pub use bucket::{Bucket, Listed, OnArrival, StoreUrl, Traffic};
pub use cache::{CacheOptions, CacheUsage, MIN_CACHE_BYTES};
pub use cache_folder::CacheFolder;
pub use collector::ReaderReport;
pub use identity::Purpose;
pub use journal::Writer;
pub use node::{Node, READ_LEASE};
pub use store::Store;
pub use visit::Visit;
