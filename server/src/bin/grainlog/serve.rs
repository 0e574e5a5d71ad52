//! `grainlog serve`.

use std::io::{self, Write};

use anyhow::{Context, Result};
use grainlog_server::{Addresses, Server, ServerOptions};
use sd_notify::NotifyState;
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
    // So that `systemctl start` returns only now, and fails if the start does. Without systemd it does nothing.
    if let Err(cause) = sd_notify::notify(&[NotifyState::Ready]) {
        error!("Cannot tell systemd that the server is ready: {cause}");
    }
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
    writeln!(out, "Grainlog {version} is serving {data}")?;
    for (port, address) in [
        ("native", native.address()),
        ("http", http.address()),
        ("line", line.address()),
        ("syslog", server.syslog_address()),
        ("cluster", server.cluster_address()),
    ] {
        address.map_or(Ok(()), |address| writeln!(out, "  {port:7} {address}"))?;
    }
    match server.explorer_url() {
        Some(url) => writeln!(out, "Explore your logs at {url}"),
        None => writeln!(out, "HTTP is off, and with it the explorer and the metrics"),
    }
}
