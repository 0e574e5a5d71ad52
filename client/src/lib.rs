//! A client for Grainlog's native protocol, and the `grainlog client` shell built on it.
//!
//! ```no_run
//! let mut client = grainlog_client::Client::connect("127.0.0.1:9000")?;
//! print!("{}", client.query("SELECT * FROM logs ORDER BY ts DESC LIMIT 10")?.to_table()?);
//! # Ok::<(), grainlog_types::Error>(())
//! ```

#![warn(missing_docs)]

mod answer;
mod connection;
mod failure;
mod options;
mod reading;
mod script;
mod shell;
mod transport;

pub use answer::Answer;
pub use connection::Client;
pub use failure::failure_as_json;
pub use options::ConnectOptions;
pub use script::{OutputClauses, only_reads};
pub use shell::{ShellOptions, counted, describe_removal, run_shell};
