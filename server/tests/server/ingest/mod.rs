//! Files, shippers and syslog.

mod batches;
mod command;
mod elasticsearch;
mod follow;
mod formats;
mod keys;
mod main_columns;
mod real_files;
mod requests;
mod resume;
mod retries;
mod rules;
mod scratch;
mod shippers;
mod syslog;
mod tables;
mod times;
