//! Files, shippers and syslog.

mod batches;
mod command;
mod elasticsearch;
mod follow;
mod formats;
mod keys;
mod main_columns;
mod requests;
mod resume;
mod retries;
mod scratch;
mod shippers;
mod syslog;
mod tables;
mod times;
