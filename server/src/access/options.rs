//! The flags of `serve` that say who may connect.

use std::path::PathBuf;
use std::time::Duration;

#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Access")]
pub(crate) struct AccessOptions {
    /// Let in only the users in this file, which `grainlog user` edits
    #[arg(long, value_name = "FILE")]
    pub(super) users: Option<PathBuf>,
    /// Listen beyond loopback although there are no users, so that anyone can read and change everything
    #[arg(long, conflicts_with = "users")]
    pub(super) allow_anonymous: bool,
    /// A DNS name by which browsers and GET requests reach a server that has no users. The flag may repeat
    #[arg(long, value_name = "NAME")]
    pub(super) host_name: Vec<String>,
    /// Speak TLS on every TCP port, with this PEM certificate chain
    #[arg(long, value_name = "FILE", requires = "tls_key")]
    pub(super) tls_cert: Option<PathBuf>,
    /// The certificate's private key, as PEM
    #[arg(long, value_name = "FILE", requires = "tls_cert")]
    pub(super) tls_key: Option<PathBuf>,
    /// Let a client certificate from this authority stand for the password of the user that it names
    #[arg(long, value_name = "FILE", requires_all = ["tls_cert", "users"])]
    pub(super) tls_client_ca: Option<PathBuf>,
    #[command(flatten)]
    pub(super) limits: ConnectionLimits,
}

/// The kernel counts a peer's timeout in milliseconds, in 31 bits.
const MOST_SECONDS: u64 = 2_000_000;

#[derive(Clone, Copy, clap::Args)]
#[command(next_help_heading = "Limits")]
pub(crate) struct ConnectionLimits {
    /// The most connections that each port keeps open
    #[arg(long, value_name = "N", default_value_t = 1000, value_parser = clap::value_parser!(u32).range(1..))]
    pub(crate) max_connections: u32,
    /// How long a peer may stall in the middle of a request or a reply, and an HTTP connection stay idle
    #[arg(long, value_name = "SECONDS", default_value = "60", value_parser = seconds)]
    pub(crate) peer_timeout: Duration,
    /// How long a native connection may stay idle
    #[arg(long, value_name = "SECONDS", default_value = "3600", value_parser = seconds)]
    pub(crate) idle_timeout: Duration,
}

fn seconds(text: &str) -> Result<Duration, String> {
    let seconds = text.parse().ok().filter(|seconds| (1..=MOST_SECONDS).contains(seconds));
    seconds.map(Duration::from_secs).ok_or_else(|| format!("write a whole number of seconds, from 1 to {MOST_SECONDS}"))
}
