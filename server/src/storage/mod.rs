//! Where a server's tables are: in its data folder, or in a store of which that is the cache.

#[cfg_attr(not(feature = "cluster"), path = "no_cluster.rs")]
mod cluster;

use std::net::{SocketAddr, TcpListener};
use std::path::Path;
use std::sync::Arc;
use std::thread;
use std::time::Duration;

use anyhow::{Context, Result, ensure};
use clap::Args;
use grainlog_engine::{Engine, Periodic, Platform};
use grainlog_sql::Database;
use grainlog_store::{CacheFolder, MIN_CACHE_BYTES, Node, Purpose, READ_LEASE, Store, StoreUrl};
use tracing::{info, warn};

use self::cluster::Member;
use crate::access::Gate;
use crate::flags::{Listening, parse_size};

const ROLE_PERIOD: Duration = Duration::from_millis(200);
const TIDY_PERIOD: Duration = Duration::from_secs(1);
/// Twice within each lease, so that no query has to wait for the store. It is an idle writer's only request.
const CONFIRM_PERIOD: Duration = Duration::from_millis(READ_LEASE.as_millis() as u64 * 2 / 5);
/// A busy writer sees at its next confirmation that it has been asked to stop.
const CLAIM_PAUSE: Duration = Duration::from_millis(200);

#[derive(Args)]
#[command(next_help_heading = "An object store")]
pub(crate) struct StoreOptions {
    /// Keep the tables at s3://bucket/prefix, gs://…, az://… or file:///…, and use the data folder only as a cache
    #[arg(long, value_name = "URL")]
    store: Option<StoreUrl>,
    /// The most that the data folder may hold as a cache
    #[arg(long, value_name = "SIZE", default_value = "10GiB", value_parser = parse_cache_size, requires = "store")]
    cache_size: u64,
    /// Where the other nodes of the store reach this one. If it is off, this server takes the store for itself
    #[arg(long, value_name = "ADDR", default_value = "off", value_parser = parse_cluster_address)]
    cluster: Listening,
}

fn parse_cache_size(text: &str) -> Result<u64, String> {
    Some(parse_size(text)?).filter(|&bytes| bytes >= MIN_CACHE_BYTES).ok_or("it must be at least 1MiB".into())
}

fn parse_cluster_address(text: &str) -> Result<Listening, String> {
    let listening: Listening = text.parse()?;
    let Some(address) = listening.address() else { return Ok(listening) };
    cluster::IS_BUILT?;
    if address.ip().is_unspecified() {
        return Err("other nodes will connect to it, so give an address of this machine".into());
    }
    Ok(listening)
}

/// A data folder that is locked, and not yet served.
pub(crate) enum LockedFolder {
    Tables(Arc<Engine>),
    Cache(CacheFolder),
}

impl LockedFolder {
    pub(crate) fn open(data: &Path, options: &StoreOptions) -> Result<Self> {
        ensure!(options.store.is_some() || options.cluster == Listening::Off, "--cluster needs a --store to share");
        Ok(if options.store.is_some() {
            Self::Cache(CacheFolder::lock(data)?)
        } else {
            Self::Tables(Engine::open(data)?)
        })
    }

    /// This may take a store over from another server, so all else that can fail a start comes first.
    pub(crate) fn serve(
        self,
        data: &Path,
        options: &StoreOptions,
        gate: &Arc<Gate>,
    ) -> Result<(Arc<Database>, Option<Arc<StoreNode>>)> {
        match (self, &options.store) {
            (Self::Cache(folder), Some(url)) => {
                let node = StoreNode::open(folder, data, url, options, gate)?;
                Ok((node.database.clone(), Some(Arc::new(node))))
            }
            (Self::Tables(engine), _) => Ok((Database::new(engine)?, None)),
            (Self::Cache(_), None) => anyhow::bail!("A cache needs --store"),
        }
    }
}

/// A server's part in a store, alone or in a cluster.
pub(crate) struct StoreNode {
    node: Arc<Node>,
    database: Arc<Database>,
    member: Option<Arc<Member>>,
    address: Option<SocketAddr>,
    _folder: CacheFolder,
}

impl StoreNode {
    fn open(
        folder: CacheFolder,
        data: &Path,
        url: &StoreUrl,
        options: &StoreOptions,
        gate: &Arc<Gate>,
    ) -> Result<Self> {
        let listener = options.cluster.address().map(|address| listen(address, gate)).transpose()?;
        let address = listener.as_ref().map(TcpListener::local_addr).transpose()?;
        let bucket = url.connect().with_context(|| format!("Cannot open the store {url}"))?;
        let store = Store::open_to_write(bucket, Platform::real().clock, &url.to_string(), Purpose::Tables)?;
        let (store, id) = (folder.attach(store, options.cache_size)?, uuid::Uuid::new_v4().as_u128());
        let (node, pause) =
            (Arc::new(Node::open(store, id, address.map(|it| it.to_string()), data)?), || thread::sleep(CLAIM_PAUSE));
        folder.hand_over(&node, pause)?;
        if address.is_none() || node.store().writer().is_some_and(|writer| writer.address.is_none()) {
            node.take_over(pause)?;
        }
        let database = Database::new(node.engine().clone())?;
        let member = listener.map(|listener| cluster::join(listener, &node, &database, gate)).transpose()?;
        let opened = Self { node, database, member, address, _folder: folder };
        opened.keep_role()?;
        if !opened.node.engine().is_writer() {
            opened.node.follow()?;
        }
        Ok(opened)
    }

    /// Starts the threads that keep its role and tidy up.
    pub(crate) fn maintain(self: &Arc<Self>) -> Result<Periodic> {
        let mut threads = Periodic::default();
        let (own, mut was_writer) = (self.clone(), self.node.engine().is_writer());
        let keep_role = move || {
            let (outcome, is_writer) = (own.keep_role(), own.node.engine().is_writer());
            match (std::mem::replace(&mut was_writer, is_writer), is_writer, own.node.loss()) {
                (false, true, _) => info!("This node is now the writer"),
                (true, false, Some(why)) => warn!("This node has stopped acknowledging writes of its own. {why}"),
                _ => {}
            }
            outcome
        };
        threads.repeat(
            "role",
            if self.member.is_some() { ROLE_PERIOD } else { CONFIRM_PERIOD },
            logging_news(keep_role),
        )?;
        let own = self.clone();
        let confirm = move || if own.node.has_claim() { Ok(own.node.look_for_successor()?) } else { Ok(()) };
        threads.repeat("confirm", CONFIRM_PERIOD, logging_news(confirm))?;
        let own = self.clone();
        threads.repeat("tidy", TIDY_PERIOD, logging_news(move || Ok(own.node.tidy(own.readers().as_deref())?)))?;
        Ok(threads)
    }

    fn keep_role(&self) -> grainlog_types::Result<()> {
        let node = &self.node;
        match &self.member {
            Some(member) => member.watch_the_writer()?,
            None if node.has_claim() => {}
            None => {
                node.follow()?;
                // After an outage it goes on, but a store that another has taken is theirs.
                if node.store().writer().is_some_and(|writer| writer.node == node.id()) {
                    node.claim()?;
                }
            }
        }
        Ok(node.lead_if_due().map(drop)?)
    }

    fn readers(&self) -> Option<Vec<grainlog_store::ReaderReport>> {
        self.member.as_ref().map_or(Some(Vec::new()), |member| member.readers())
    }

    /// Where other nodes reach it.
    pub(crate) fn address(&self) -> Option<SocketAddr> {
        self.address
    }

    pub(crate) fn url(&self) -> &Path {
        self.node.store().root()
    }

    pub(crate) fn store(&self) -> &Store {
        self.node.store()
    }

    /// Whether a write that came now would go ahead, here or on another node.
    pub(crate) fn takes_writes(&self) -> bool {
        let is_writer = || self.node.has_claim() && self.node.engine().is_writer();
        self.member.as_ref().map_or_else(is_writer, |member| member.obstacle_to_writes().is_none())
    }

    /// Why it has stopped being the writer, if no other node is known to have taken its place.
    pub(crate) fn outage(&self) -> Option<String> {
        let is_last_writer = self.node.store().writer().is_some_and(|writer| writer.node == self.node.id());
        self.node.loss().filter(|_| is_last_writer).map(|loss| loss.to_string())
    }

    /// The last step of a clean stop. Another node can then take over at once.
    pub(crate) fn close(&self) -> Result<()> {
        self.member.iter().for_each(|member| member.leave());
        let resigned = self.node.resign(self.readers().as_deref(), false);
        self.member.iter().for_each(|member| member.stop());
        resigned.context("Cannot leave the store tidy. Every acknowledged row is in it")
    }
}

fn listen(address: SocketAddr, gate: &Gate) -> Result<TcpListener> {
    if !address.ip().to_canonical().is_loopback() && !gate.has_tls() {
        warn!(%address, "Logs cross the network between nodes unencrypted. Pass --tls-cert and --tls-key");
    }
    TcpListener::bind(address)
        .with_context(|| format!("Cannot listen on {address} (choose another address with --cluster)"))
}

/// An outage fails every step, so only the first failure of a series is logged.
fn logging_news(mut step: impl FnMut() -> grainlog_types::Result<()>) -> impl FnMut() {
    let mut is_failing = false;
    move || {
        let failure = step().err();
        if let Some(error) = failure.as_ref().filter(|_| !is_failing) {
            warn!("{}", error.message);
        }
        is_failing = failure.is_some();
    }
}
