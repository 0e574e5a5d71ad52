//! `grainlog serve`.

use std::io::{self, Write};

use anyhow::{Context, Result};
use grainlog_server::{Addresses, Server, ServerOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tracing::{error, info};

use crate::logging::LogOptions;

#[derive(clap::Args)]
pub(crate) struct ServeOptions {
    #[command(flatten)]
    server: ServerOptions,
    #[command(flatten)]
    pub(crate) logging: LogOptions,
}

pub(crate) fn run(options: &ServeOptions) -> Result<()> {
    // Registered first, so that a signal that comes as soon as a port answers still stops the server cleanly.
    let mut signals = Signals::new([SIGINT, SIGTERM]).context("Cannot catch signals")?;
    let server = Server::start(&options.server)?;
    server.database().trim_freed_memory_with(crate::allocator::trim);
    // With nothing to reload, SIGHUP ends the process as usual, as when its terminal closes.
    if server.can_reload() {
        signals.add_signal(SIGHUP).context("Cannot catch signals")?;
    }
    // A closed standard output is no reason to stop serving.
    _ = announce(&server, &options.server);
    for _ in signals.forever().take_while(|signal| *signal == SIGHUP) {
        match server.reload() {
            Ok(()) => info!("Reloaded the users and the certificate"),
            Err(cause) => error!("The users and the certificate stay as they were: {cause:#}"),
        }
    }
    info!("Stopping");
    server.stop()
}

fn announce(server: &Server, options: &ServerOptions) -> io::Result<()> {
    let (mut out, Addresses { native, http, line }) = (io::stdout(), server.addresses());
    let (version, data) = (env!("CARGO_PKG_VERSION"), server.store_url().unwrap_or(&options.data).display());
    writeln!(out, "Grainlog {version} is serving {data}\n  native  {native}\n  http    {http}\n  line    {line}")?;
    if let Some(address) = server.syslog_address() {
        writeln!(out, "  syslog  {address}")?;
    }
    if let Some(address) = server.cluster_address() {
        writeln!(out, "  cluster {address}")?;
    }
    writeln!(out, "Explore your logs at {}", server.explorer_url())
}
