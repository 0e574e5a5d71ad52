//! `grainlog demo`: a server on a temporary folder, generated logs, the headline queries, and an incident to find.

mod incident;
mod load;
mod tour;

use std::io::{self, ErrorKind, IsTerminal, Write};
use std::net::{Ipv4Addr, SocketAddr, TcpListener};
use std::sync::mpsc;
use std::thread;

use anyhow::Context;
use grainlog_client::Client;
use grainlog_server::{Addresses, EXPLORER_PATH, Listening, Server, ServerOptions};
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;

use self::incident::Incident;

#[derive(clap::Args)]
pub(crate) struct DemoOptions {
    /// How many log lines to generate
    #[arg(long, value_name = "N", default_value_t = 1_000_000, value_parser = clap::value_parser!(u64).range(1..))]
    rows: u64,
    /// Where to listen for ClickHouse's native protocol [default: 127.0.0.1:9000, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = parse_needed_address)]
    native: Option<SocketAddr>,
    /// Where to listen for HTTP, or off [default: 127.0.0.1:8123, or a free port]
    #[arg(long, value_name = "ADDR")]
    http: Option<Listening>,
    /// Where to listen for line protocol [default: 127.0.0.1:9009, or a free port]
    #[arg(long, value_name = "ADDR", value_parser = parse_needed_address)]
    line: Option<SocketAddr>,
    /// Listen beyond loopback, so that anyone can read and change the demo's logs
    #[arg(long)]
    allow_anonymous: bool,
}

/// Where a server listens that has the two ports which the demo uses.
#[derive(Clone, Copy)]
struct DemoAddresses {
    native: SocketAddr,
    http: Listening,
    line: SocketAddr,
}

fn parse_needed_address(text: &str) -> Result<SocketAddr, String> {
    text.parse::<Listening>()?.address().ok_or_else(|| "the demo itself uses this port, so it cannot be off".into())
}

pub(crate) fn run(options: DemoOptions) -> anyhow::Result<()> {
    // Caught from before the folder exists, so that no signal leaves it behind, nor does closing the terminal.
    let mut signals = Signals::new([SIGINT, SIGTERM, SIGHUP]).context("Cannot catch signals")?;
    let folder = tempfile::Builder::new().prefix("grainlog-demo-").tempdir().context("Cannot make a data folder")?;
    let flags = Vec::from_iter(options.allow_anonymous.then_some("--allow-anonymous"));
    let mut serving = ServerOptions::from_flags(folder.path(), &flags)?;
    serving.addresses = Addresses {
        native: Listening::On(options.native.unwrap_or_else(|| or_any_port(Addresses::USUAL_NATIVE))),
        http: options.http.unwrap_or_else(|| Listening::On(or_any_port(Addresses::USUAL_HTTP))),
        line: Listening::On(options.line.unwrap_or_else(|| or_any_port(Addresses::USUAL_LINE))),
    };
    let server = Server::start(&serving)?;
    let Addresses { native, http, line } = server.addresses();
    let (native, line) = native.address().zip(line.address()).context("The demo's ports are closed")?;
    let addresses = DemoAddresses { native, http, line };

    // Whichever thread speaks first ends the demo.
    let (end, ended) = mpsc::channel();
    let interrupt = end.clone();
    thread::spawn(move || signals.forever().next().map(|_| interrupt.send(Ok(()))));
    thread::spawn(move || {
        let keeps_serving = io::stdout().is_terminal();
        let shown = std::panic::catch_unwind(|| show(options.rows, addresses, keeps_serving));
        let shown = shown.unwrap_or_else(|_| Err(anyhow::anyhow!("The demo failed")));
        (shown.is_err() || !keeps_serving).then(|| end.send(shown))
    });
    let outcome = ended.recv()?;
    server.stop()?;
    folder.close().context("Cannot remove the data folder")?;
    outcome
}

fn or_any_port(default: SocketAddr) -> SocketAddr {
    match TcpListener::bind(default) {
        Err(error) if error.kind() == ErrorKind::AddrInUse => (Ipv4Addr::LOCALHOST, 0).into(),
        _ => default,
    }
}

fn show(rows: u64, addresses: DemoAddresses, keeps_serving: bool) -> anyhow::Result<()> {
    let out = &mut io::stdout();
    writeln!(out, "Grainlog demo: a day of logs from a made-up shop, sent as line protocol with no schema.\n")?;
    if cfg!(debug_assertions) {
        writeln!(out, "This is a debug build, and many times slower than `cargo run --release -- demo`.\n")?;
    }
    let client = &mut Client::connect(addresses.native)?;
    let incident = load::load(rows, addresses.line, client, out)?;
    tour::tour(client, out)?;
    ask_why(&incident, addresses, out)?;
    Ok(suggest_next_steps(addresses, keeps_serving, out)?)
}

fn ask_why(incident: &Incident, addresses: DemoAddresses, out: &mut impl Write) -> anyhow::Result<()> {
    if incident.lines() == 0 {
        return Ok(writeln!(out, "With more lines, the demo plants an incident in them, and then finds it.\n")?);
    }
    let [from, to] = incident.ends();
    writeln!(out, "The demo has planted an incident in these logs. What is different about those ten minutes?\n")?;
    writeln!(out, "   {} why --from {from} --to {to}{}\n", program(), server_flags(addresses.native))?;
    incident.find(addresses.native, out)?;
    if let Listening::On(http) = addresses.http {
        writeln!(
            out,
            "\nIn the explorer, while the demo serves: http://{http}{EXPLORER_PATH}?view=why&from={from}&to={to}"
        )?;
    }
    Ok(writeln!(out)?)
}

/// As it was called: after `cargo run`, there is no `grainlog` on the path.
fn program() -> String {
    std::env::args_os().next().unwrap_or("grainlog".into()).display().to_string()
}

/// What a command needs to reach this address, each flag after a space.
fn server_flags(native: SocketAddr) -> String {
    let usual = Addresses::USUAL_NATIVE;
    let host = (native.ip() != usual.ip()).then(|| format!(" --host {}", native.ip()));
    let port = (native.port() != usual.port()).then(|| format!(" --port {}", native.port()));
    host.into_iter().chain(port).collect()
}

fn suggest_next_steps(addresses: DemoAddresses, keeps_serving: bool, out: &mut impl Write) -> io::Result<()> {
    let program = program();
    let usual = DemoAddresses {
        native: Addresses::USUAL_NATIVE,
        http: Listening::On(Addresses::USUAL_HTTP),
        line: Addresses::USUAL_LINE,
    };
    let DemoAddresses { native, http, line } = if keeps_serving { addresses } else { usual };
    if keeps_serving {
        writeln!(out, "The server is still running. In another terminal, try:\n")?;
    } else {
        writeln!(out, "To try it on your own logs:\n\n  {program} serve --data ./data &")?;
    }
    let (host, port) = (line.ip(), line.port());
    writeln!(out, r#"  echo 'logs,service=mine message="hello there"' | nc -N {host} {port}"#)?;
    writeln!(out, "  {program} client{}", server_flags(native))?;
    if let Listening::On(http) = http {
        writeln!(out, r#"  curl http://{http} -d "SELECT ts, message FROM logs WHERE hasToken(message, 'hello')""#)?;
        writeln!(out, "\nOr explore them in a browser, at http://{http}{EXPLORER_PATH}")?;
    }
    if keeps_serving {
        writeln!(out, "\nCtrl-C stops it and removes its data.")?;
    }
    Ok(())
}
