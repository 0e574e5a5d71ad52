//! The syslog port, for TCP and UDP alike.

mod datagrams;
mod messages;

use std::net::{SocketAddr, TcpListener, UdpSocket};
use std::sync::Arc;

use anyhow::{Context, Result};
use grainlog_ingest::DEFAULT_TABLE;
use grainlog_sql::Database;
use grainlog_types::Zone;

use self::datagrams::DatagramListener;
use crate::access::Gate;
use crate::flags::{Listening, parse_zone};
use crate::stream::StreamListener;

/// How many free TCP ports are tried for one that is free for UDP too.
const BIND_ATTEMPTS: usize = 10;

/// Flags of `serve`.
#[derive(Clone, clap::Args)]
#[command(next_help_heading = "Syslog")]
pub(crate) struct SyslogOptions {
    /// Where to listen for syslog, on TCP and UDP
    #[arg(long, value_name = "ADDR", default_value_t = Listening::Off)]
    syslog: Listening,
    /// The table for its messages
    #[arg(long, value_name = "TABLE", default_value = DEFAULT_TABLE, requires = "syslog")]
    syslog_table: String,
    /// The time zone of its times that state none, such as Europe/Berlin [default: UTC]
    #[arg(long, value_name = "ZONE", value_parser = parse_zone, requires = "syslog")]
    syslog_timezone: Option<Zone>,
    /// Take its messages from anyone although there are users. Otherwise senders need a certificate, and UDP is off
    #[arg(long, requires = "syslog")]
    syslog_anonymous: bool,
}

pub(crate) struct SyslogListener {
    address: SocketAddr,
    streams: StreamListener,
    datagrams: Option<DatagramListener>,
}

/// Bound, and not yet read.
pub(crate) struct SyslogSockets(TcpListener, Option<UdpSocket>);

impl SyslogSockets {
    /// `None` if syslog is off.
    pub(crate) fn bind(options: &SyslogOptions, gate: &Gate) -> Result<Option<Self>> {
        let Some(wanted) = options.syslog.address() else { return Ok(None) };
        let takes_datagrams = options.syslog_anonymous || !gate.has_users();
        if !takes_datagrams {
            tracing::warn!("Syslog senders need a client certificate, and UDP is off. See --syslog-anonymous");
        }
        let bind = || -> Result<(TcpListener, Option<UdpSocket>)> {
            let listener = gate.listen("--syslog", wanted)?;
            let address = listener.local_addr()?;
            let socket = takes_datagrams.then(|| UdpSocket::bind(address)).transpose();
            Ok((listener, socket.with_context(|| format!("Cannot listen on UDP {address} (choose another --syslog)"))?))
        };
        let retries = if wanted.port() == 0 { 1..BIND_ATTEMPTS } else { 0..0 };
        let (listener, socket) = retries.fold(bind(), |bound, _| bound.or_else(|_| bind()))?;
        Ok(Some(Self(listener, socket)))
    }

    pub(crate) fn serve(
        self,
        options: &SyslogOptions,
        gate: &Arc<Gate>,
        database: Arc<Database>,
    ) -> Result<SyslogListener> {
        let Self(listener, socket) = self;
        let address = listener.local_addr()?;
        let datagrams =
            socket.map(|socket| DatagramListener::start(socket, options.clone(), database.clone())).transpose()?;
        let streams = StreamListener::start(listener, options.clone(), gate.port("syslog"), database)?;
        Ok(SyslogListener { address, streams, datagrams })
    }
}

impl SyslogListener {
    pub(crate) fn address(&self) -> SocketAddr {
        self.address
    }

    /// Stores the messages that have arrived.
    pub(crate) fn stop(self) {
        self.streams.stop();
        self.datagrams.into_iter().for_each(DatagramListener::stop);
    }
}
