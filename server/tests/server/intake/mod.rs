//! Files, shippers and syslog.

mod command;
mod follow;
mod formats;
mod resume;
mod scratch;
mod shippers;
mod syslog;
mod tables;
mod times;
