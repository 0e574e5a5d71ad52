//! What a server is started with. Each field is a flag of `grainlog serve`.

use std::ffi::OsStr;
use std::net::{IpAddr, Ipv4Addr, SocketAddr};
use std::path::{Path, PathBuf};

use anyhow::Result;
use clap::{Args, FromArgMatches};

use crate::access::AccessOptions;
use crate::alerts::ReceiverOptions;
use crate::flags::{Listening, parse_size};
use crate::retention::RetentionOptions;
use crate::storage::StoreOptions;
use crate::syslog::SyslogOptions;

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);

/// How a server runs.
#[derive(Args)]
pub struct ServerOptions {
    /// The data folder, which is made if it is missing
    #[arg(long, value_name = "DIR")]
    pub data: PathBuf,
    /// Where to listen.
    #[command(flatten)]
    pub addresses: Addresses,
    /// The memory that all running queries may hold together
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = parse_size)]
    pub(crate) query_memory: u64,
    /// The disk that all running queries may take together, in the data folder, for what does not fit in memory
    #[arg(long, value_name = "SIZE", default_value = "32GiB", value_parser = parse_size)]
    pub(crate) max_spill: u64,
    #[command(flatten)]
    pub(crate) syslog: SyslogOptions,
    #[command(flatten)]
    pub(crate) retention: RetentionOptions,
    #[command(flatten)]
    pub(crate) access: AccessOptions,
    #[command(flatten)]
    pub(crate) store: StoreOptions,
    #[command(flatten)]
    pub(crate) alerts: ReceiverOptions,
}

impl ServerOptions {
    /// As with `--data` and these flags alone. No variable is read.
    pub fn from_flags(data: &Path, flags: &[&str]) -> Result<Self> {
        let first = [OsStr::new("serve"), OsStr::new("--data"), data.as_os_str()];
        let arguments = first.into_iter().chain(flags.iter().map(OsStr::new));
        Ok(Self::from_arg_matches(&Self::augment_args(clap::Command::new("serve")).try_get_matches_from(arguments)?)?)
    }
}

/// The ports that a server has unless they are turned off.
#[derive(Clone, Copy, Args)]
pub struct Addresses {
    /// Where to listen for ClickHouse's native protocol, or off
    #[arg(long, value_name = "ADDR", default_value_t = Listening::On(Addresses::USUAL_NATIVE))]
    pub native: Listening,
    /// Where to listen for HTTP, or off
    #[arg(long, value_name = "ADDR", default_value_t = Listening::On(Addresses::USUAL_HTTP))]
    pub http: Listening,
    /// Where to listen for line protocol, or off
    #[arg(long, value_name = "ADDR", default_value_t = Listening::On(Addresses::USUAL_LINE))]
    pub line: Listening,
}

impl Addresses {
    /// ClickHouse's port, open to this machine alone.
    pub const USUAL_NATIVE: SocketAddr = SocketAddr::new(LOOPBACK, 9000);
    /// Likewise.
    pub const USUAL_HTTP: SocketAddr = SocketAddr::new(LOOPBACK, 8123);
    /// QuestDB's port, open to this machine alone.
    pub const USUAL_LINE: SocketAddr = SocketAddr::new(LOOPBACK, 9009);
}
