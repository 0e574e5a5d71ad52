//! Grainlog's listeners, which put a database on the network. The `grainlog` program is in `bin/grainlog`.
//!
//! [`Server::start`] opens a data folder and starts them all:
//!
//! | module | listens for |
//! | --- | --- |
//! | `native` | ClickHouse's native protocol, and the blocks of `grainlog import` |
//! | `http` | HTTP. It knows connections and bodies, and leaves what each path means to `routes`. |
//! | `stream` | line protocol, or any other stream of rows over TCP |
//! | `syslog` | syslog, as such a stream and over UDP |
//!
//! Every connection has a thread of its own, and is let in by `access`.

#![warn(missing_docs)]

mod access;
mod alerts;
mod execution;
pub mod explorer;
mod flags;
mod http;
mod last_backup;
pub mod lines;
pub mod mcp;
mod native;
mod options;
mod retention;
mod routes;
mod server;
pub mod source;
mod storage;
mod stream;
mod syslog;
mod watcher;

pub use self::access::{Token, UserEntry, UsersFile, parse_grant, parse_name, parse_rights, parse_row_filter};
pub use self::execution::{STACK_BYTES, sharing_for};
pub use self::flags::{Listening, parse_zone};
pub use self::last_backup::note_backup;
pub use self::options::{Addresses, ServerOptions};
pub use self::retention::parse_age;
pub use self::routes::EXPLORER_PATH;
pub use self::server::Server;
