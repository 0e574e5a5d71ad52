//! Opens the data folder, starts the listeners, and stops them in order.

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;

use anyhow::{Context, Result};
use grainlog_engine::{Engine, Maintenance, Periodic};
use grainlog_sql::Database;
use nix::sys::resource::{Resource, getrlimit, setrlimit};
use tokio::runtime::{Builder, Runtime};
use tokio::task::JoinHandle;

use crate::access::Gate;
use crate::alerts::Alerting;
use crate::execution::STACK_BYTES;
use crate::flags::Listening;
use crate::options::{Addresses, ServerOptions};
use crate::routes::{EXPLORER_PATH, Routes};
use crate::storage::{LockedFolder, StoreNode};
use crate::stream::{LineProtocol, StreamListener};
use crate::syslog::{SyslogListener, SyslogSockets};
use crate::watcher::Watcher;
use crate::{http, native};

/// A running database with its listeners.
pub struct Server {
    addresses: Addresses,
    gate: Arc<Gate>,
    runtime: Runtime,
    acceptors: Vec<JoinHandle<()>>,
    watcher: Watcher,
    line: Option<StreamListener>,
    syslog: Option<SyslogListener>,
    alerting: Alerting,
    maintenance: Maintenance,
    auditing: Periodic,
    store: Option<(Arc<StoreNode>, Periodic)>,
    engine: Arc<Engine>,
    /// Kept until the runtime has gone, so that the last handle on it is never dropped within one of its tasks.
    database: Arc<Database>,
}

impl Server {
    /// Returns once every port takes connections.
    pub fn start(options: &ServerOptions) -> Result<Self> {
        raise_open_file_limit();
        let gate = Gate::open(&options.access)?;
        let receivers = options.alerts.receivers()?;
        // The folder comes first: a second server usually clashes on the ports too, but the folder is the cause.
        let folder = LockedFolder::open(&options.data, &options.store)?;
        let listen = |flag, wanted: Listening| wanted.address().map(|address| gate.listen(flag, address)).transpose();
        let native = listen("--native", options.addresses.native)?;
        let http = listen("--http", options.addresses.http)?;
        let line = listen("--line", options.addresses.line)?;
        let addresses = Addresses { native: bound(&native)?, http: bound(&http)?, line: bound(&line)? };
        let syslog = SyslogSockets::bind(&options.syslog, &gate)?;

        let (database, node) = folder.serve(&options.data, &options.store, &gate)?;
        let store = node.clone().map(|node| node.maintain().map(|threads| (node, threads))).transpose()?;
        let engine = database.engine().clone();
        options.retention.apply(&engine);
        database.limit_query_memory(usize::try_from(options.query_memory).unwrap_or(usize::MAX));
        database.limit_spill(options.max_spill);
        if let Some(address) = addresses.native.address() {
            database.announce_native_port(address.port());
        }
        let maintenance = Maintenance::start(&engine)?;
        let alerting = Alerting::start(receivers, &database, &gate, node.clone())?;
        let users = gate.clone();
        database.writer().find_users_with(move |name| users.rights_of(name));
        let auditing = gate.audit_in(&database)?;
        let watcher = Watcher::start()?;
        let runtime = Builder::new_multi_thread()
            .thread_name("http")
            .thread_stack_size(STACK_BYTES)
            // A connection takes one thread, and another while a body streams, so none waits for another's query.
            .max_blocking_threads(2 * gate.limits().max_connections as usize + 64)
            .enable_all()
            .build()?;
        let mut acceptors = Vec::new();
        if let Some(listener) = native {
            let (listener, connections) = (register(listener, &runtime)?, watcher.connections());
            acceptors.push(runtime.spawn(native::serve(listener, database.clone(), gate.clone(), connections)));
        }
        if let Some(listener) = http {
            let (listener, connections) = (register(listener, &runtime)?, watcher.connections());
            let routes = Routes::new(database.clone(), gate.clone(), node);
            acceptors.push(runtime.spawn(http::serve(listener, gate.port("http"), routes, connections)));
        }
        let serve_lines = |listener| StreamListener::start(listener, LineProtocol, gate.port("line"), database.clone());
        let line = line.map(serve_lines).transpose()?;
        let syslog = syslog.map(|sockets| sockets.serve(&options.syslog, &gate, database.clone())).transpose()?;
        Ok(Self {
            addresses,
            gate,
            runtime,
            acceptors,
            watcher,
            line,
            syslog,
            alerting,
            maintenance,
            auditing,
            store,
            engine,
            database,
        })
    }

    /// What its listeners serve.
    pub fn database(&self) -> &Database {
        &self.database
    }

    /// Where it listens, with the port that the system chose in place of any 0.
    pub fn addresses(&self) -> Addresses {
        self.addresses
    }

    /// `None` if syslog is off.
    pub fn syslog_address(&self) -> Option<SocketAddr> {
        self.syslog.as_ref().map(SyslogListener::address)
    }

    /// The URL of its store, if it has one.
    pub fn store_url(&self) -> Option<&Path> {
        self.store.as_ref().map(|(node, _)| node.url())
    }

    /// Where other nodes reach it, if it is in a cluster.
    pub fn cluster_address(&self) -> Option<SocketAddr> {
        self.store.as_ref().and_then(|(node, _)| node.address())
    }

    /// What to open in a browser. `None` if HTTP is off.
    pub fn explorer_url(&self) -> Option<String> {
        let scheme = if self.gate.has_tls() { "https" } else { "http" };
        self.addresses.http.address().map(|address| format!("{scheme}://{address}{EXPLORER_PATH}"))
    }

    /// Whether it has users or a certificate, which [`Self::reload`] reads again.
    pub fn can_reload(&self) -> bool {
        self.gate.has_users() || self.gate.has_tls()
    }

    /// Reads the users and the certificate again. If either is bad, nothing changes.
    pub fn reload(&self) -> Result<()> {
        self.gate.reload()
    }

    /// Cancels running queries, closes every connection, and turns the rows in memory into parts.
    pub fn stop(self) -> Result<()> {
        drop(self.alerting);
        self.acceptors.iter().for_each(JoinHandle::abort);
        self.line.into_iter().for_each(StreamListener::stop);
        self.syslog.into_iter().for_each(SyslogListener::stop);
        self.watcher.close_connections();
        self.runtime.shutdown_background();
        drop(self.auditing);
        if let Err(error) = self.database.store_audit_log(true) {
            tracing::error!("The audit log has lost its latest rows. {error}");
        }
        drop(self.maintenance);
        let flushed =
            self.engine.flush().context("Cannot flush the tables. Their rows are safe in the write-ahead log");
        let closed = self.store.map_or(Ok(()), |(node, threads)| {
            drop(threads);
            node.close()
        });
        flushed.and(closed)
    }
}

/// The usual soft limit of 1,024 is less than the connections allowed, which would leave none for the tables' files.
fn raise_open_file_limit() {
    // A server that cannot raise it still runs, with fewer connections.
    _ = getrlimit(Resource::RLIMIT_NOFILE).and_then(|(_, hard)| setrlimit(Resource::RLIMIT_NOFILE, hard, hard));
}

fn bound(listener: &Option<TcpListener>) -> io::Result<Listening> {
    listener.as_ref().map_or(Ok(Listening::Off), |listener| listener.local_addr().map(Listening::On))
}

fn register(listener: TcpListener, runtime: &Runtime) -> io::Result<tokio::net::TcpListener> {
    let _context = runtime.enter();
    listener.set_nonblocking(true)?;
    listener.try_into()
}
