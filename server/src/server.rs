//! `grainlog serve`: opens the data folder, starts the listeners, and stops them in order.

use std::ffi::OsStr;
use std::io::{self, Write};
use std::net::{IpAddr, Ipv4Addr, SocketAddr, TcpListener, ToSocketAddrs};
use std::path::{Path, PathBuf};
use std::sync::Arc;

use anyhow::{Context, Result};
use clap::{Args, FromArgMatches};
use grainlog_engine::{Engine, Maintenance};
use grainlog_sql::Database;
use signal_hook::consts::{SIGHUP, SIGINT, SIGTERM};
use signal_hook::iterator::Signals;
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;
use tracing::{error, info};

use crate::access::{AccessOptions, Gate};
use crate::execution::STACK_BYTES;
use crate::logging::LogOptions;
use crate::size::parse_size;
use crate::watcher::Watcher;
use crate::{http, line, native, operate, syslog};

const LOOPBACK: IpAddr = IpAddr::V4(Ipv4Addr::LOCALHOST);
pub(crate) const NATIVE_ADDRESS: SocketAddr = SocketAddr::new(LOOPBACK, 9000);
pub(crate) const HTTP_ADDRESS: SocketAddr = SocketAddr::new(LOOPBACK, 8123);
pub(crate) const LINE_ADDRESS: SocketAddr = SocketAddr::new(LOOPBACK, 9009);

#[derive(Args)]
pub(crate) struct ServeOptions {
    /// The data folder, which is made if it is missing
    #[arg(long, value_name = "DIR")]
    pub(crate) data: PathBuf,
    /// Where to listen for ClickHouse's native protocol
    #[arg(long, value_name = "ADDR", default_value_t = NATIVE_ADDRESS, value_parser = resolve)]
    pub(crate) native: SocketAddr,
    /// Where to listen for HTTP
    #[arg(long, value_name = "ADDR", default_value_t = HTTP_ADDRESS, value_parser = resolve)]
    pub(crate) http: SocketAddr,
    /// Where to listen for line protocol
    #[arg(long, value_name = "ADDR", default_value_t = LINE_ADDRESS, value_parser = resolve)]
    pub(crate) line: SocketAddr,
    /// The memory that all running queries may hold together
    #[arg(long, value_name = "SIZE", default_value = "4GiB", value_parser = parse_size)]
    query_memory: u64,
    #[command(flatten)]
    pub(crate) syslog: syslog::SyslogOptions,
    #[command(flatten)]
    pub(crate) retention: operate::Retention,
    #[command(flatten)]
    access: AccessOptions,
    #[command(flatten)]
    pub(crate) logging: LogOptions,
}

impl ServeOptions {
    /// As with no flag but `--data`.
    pub(crate) fn defaults(data: &Path) -> Result<Self> {
        let arguments = [OsStr::new("serve"), OsStr::new("--data"), data.as_os_str()];
        Ok(Self::from_arg_matches(&Self::augment_args(clap::Command::new("serve")).try_get_matches_from(arguments)?)?)
    }
}

pub(crate) fn resolve(address: &str) -> Result<SocketAddr, String> {
    let mut found =
        address.to_socket_addrs().map_err(|error| format!("{error}. Write HOST:PORT, as in 127.0.0.1:9000"))?;
    found.next().ok_or_else(|| "the host has no address".to_owned())
}

pub(crate) fn run(options: &ServeOptions) -> Result<()> {
    // Registered first, so that a signal that comes as soon as a port answers still stops the server cleanly.
    let mut signals = Signals::new([SIGINT, SIGTERM]).context("Cannot catch signals")?;
    let server = Server::start(options)?;
    // With nothing to reload, SIGHUP ends the process as usual, as when its terminal closes.
    if server.gate.has_users() || server.gate.has_tls() {
        signals.add_signal(SIGHUP).context("Cannot catch signals")?;
    }
    // A closed standard output is no reason to stop serving.
    _ = writeln!(
        io::stdout(),
        "Grainlog {} is serving {}\n  native  {}\n  http    {}\n  line    {}",
        env!("CARGO_PKG_VERSION"),
        options.data.display(),
        server.native_address(),
        server.http_address(),
        server.line_address(),
    );
    if let Some(syslog) = &server.syslog {
        _ = writeln!(io::stdout(), "  syslog  {}", syslog.address());
    }
    _ = writeln!(io::stdout(), "Explore your logs at {}", server.explorer_url());
    for _ in signals.forever().take_while(|signal| *signal == SIGHUP) {
        match server.gate.reload() {
            Ok(()) => info!("Reloaded the users and the certificate"),
            Err(cause) => error!("The users and the certificate stay as they were: {cause:#}"),
        }
    }
    info!("Stopping");
    server.stop()
}

pub(crate) struct Server {
    native_address: SocketAddr,
    http_address: SocketAddr,
    line_address: SocketAddr,
    gate: Arc<Gate>,
    runtime: Runtime,
    acceptors: [JoinHandle<()>; 2],
    watcher: Watcher,
    line: line::Listener,
    syslog: Option<syslog::Listener>,
    maintenance: Maintenance,
    engine: Arc<Engine>,
    /// Outlives the runtime's tasks, so that none of them has to drop it.
    _database: Arc<Database>,
}

impl Server {
    pub(crate) fn start(options: &ServeOptions) -> Result<Self> {
        raise_open_file_limit();
        let gate = Gate::open(&options.access)?;
        // The folder comes first: a second server usually clashes on the ports too, but the folder is the cause.
        let engine = Engine::open(&options.data)?;
        options.retention.apply(&engine);
        let native = gate.listen("--native", options.native)?;
        let http = gate.listen("--http", options.http)?;
        let line = gate.listen("--line", options.line)?;
        let (native_address, http_address, line_address) =
            (native.local_addr()?, http.local_addr()?, line.local_addr()?);

        let database = Database::new(engine.clone())?;
        database.limit_query_memory(usize::try_from(options.query_memory).unwrap_or(usize::MAX));
        let maintenance = Maintenance::start(&engine)?;
        let watcher = Watcher::start()?;
        let runtime = Builder::new_multi_thread()
            .thread_name("http")
            .thread_stack_size(STACK_BYTES)
            // A connection takes one thread, and another while a body streams, so none waits for another's query.
            .max_blocking_threads(2 * gate.limits().max_connections as usize + 64)
            .enable_all()
            .build()?;
        let acceptors = [
            runtime.spawn(native::serve(
                register(native, &runtime)?,
                database.clone(),
                gate.clone(),
                watcher.connections(),
            )),
            runtime.spawn(http::serve(
                register(http, &runtime)?,
                engine.clone(),
                database.clone(),
                gate.clone(),
                watcher.connections(),
            )),
        ];
        let line = line::Listener::start(line, line::LineProtocol, gate.port("line"), database.clone())?;
        let syslog = syslog::Listener::start(&options.syslog, &gate, database.clone())?;
        Ok(Self {
            native_address,
            http_address,
            line_address,
            gate,
            runtime,
            acceptors,
            watcher,
            line,
            syslog,
            maintenance,
            engine,
            _database: database,
        })
    }

    pub(crate) fn native_address(&self) -> SocketAddr {
        self.native_address
    }

    pub(crate) fn http_address(&self) -> SocketAddr {
        self.http_address
    }

    pub(crate) fn line_address(&self) -> SocketAddr {
        self.line_address
    }

    fn explorer_url(&self) -> String {
        let scheme = if self.gate.has_tls() { "https" } else { "http" };
        format!("{scheme}://{}{}", self.http_address, http::EXPLORER_PATH)
    }

    /// Cancels running queries, closes every connection, and turns the rows in memory into parts.
    pub(crate) fn stop(self) -> Result<()> {
        self.acceptors.iter().for_each(JoinHandle::abort);
        self.line.stop();
        self.syslog.into_iter().for_each(syslog::Listener::stop);
        self.watcher.close_connections();
        self.runtime.shutdown_background();
        drop(self.maintenance);
        self.engine.flush().context("Cannot flush the tables. Their rows are safe in the write-ahead log")
    }
}

/// The usual soft limit of 1,024 is less than the connections allowed, which would leave none for the tables' files.
fn raise_open_file_limit() {
    let mut limit = libc::rlimit { rlim_cur: 0, rlim_max: 0 };
    // SAFETY: each call is given one `rlimit` that outlives it, and keeps no pointer to it.
    unsafe {
        if libc::getrlimit(libc::RLIMIT_NOFILE, &raw mut limit) == 0 {
            limit.rlim_cur = limit.rlim_max;
            libc::setrlimit(libc::RLIMIT_NOFILE, &raw const limit);
        }
    }
}

fn register(listener: TcpListener, runtime: &Runtime) -> io::Result<tokio::net::TcpListener> {
    let _context = runtime.enter();
    listener.set_nonblocking(true)?;
    listener.try_into()
}
