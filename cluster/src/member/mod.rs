//! One node of a cluster.

mod election;
mod news;
mod port;
mod shares;

use std::io;
use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, Weak};
use std::thread;
use std::time::{Duration, Instant};

use arrow::datatypes::SchemaRef;
use grainlog_sql::{Cluster, Database, Errand, Link, NodeState, ShareStream};
use grainlog_store::{Node, ReaderReport};
use grainlog_types::{Error, ErrorCode, Result};
use parking_lot::Mutex;
use tokio::runtime::{Builder, Handle, Runtime};

use self::election::Election;
use self::news::{Contact, Followers};
use self::shares::Shares;
use crate::TlsSource;
use crate::link::{NodeLink, unreachable};
use crate::wire::{Topic, Wire};

/// A write waits this long for a writer, which covers a takeover. Its sender is then told to try again.
const WRITER_WAIT: Duration = Duration::from_secs(12);
const WRITER_POLL: Duration = Duration::from_millis(20);

/// What a node joins its cluster with.
pub struct MemberOptions {
    /// Bound to the address that the [`Node`] was opened with.
    pub listener: TcpListener,
    /// For connections between nodes.
    pub tls: TlsSource,
    /// Of a thread that runs SQL.
    pub stack_bytes: usize,
}

/// It answers other nodes until it is [stopped](Self::stop).
pub struct Member {
    node: Arc<Node>,
    database: Arc<Database>,
    wire: Arc<Wire>,
    tasks: Handle,
    runtime: Mutex<Option<Runtime>>,
    own: Weak<Self>,
    stack_bytes: usize,
    shares: Shares,
    election: Mutex<Election>,
    /// Of use while this is the writer, and while it is not.
    followers: Mutex<Followers>,
    contact: Mutex<Contact>,
    catching_up: Mutex<CatchingUp>,
    strangers: AtomicU64,
}

/// Statements that arrive together share one question.
#[derive(Default)]
struct CatchingUp {
    link: Option<NodeLink>,
    /// When the last began, and how it ended.
    last: Option<(Instant, Result<()>)>,
}

impl Member {
    /// Starts to take connections, and makes the database a node of the cluster.
    pub fn start(node: Arc<Node>, database: Arc<Database>, options: MemberOptions) -> io::Result<Arc<Self>> {
        let MemberOptions { listener, tls, stack_bytes } = options;
        let runtime = Builder::new_multi_thread().thread_name("cluster").enable_all().build()?;
        let wire = Arc::new(Wire::new(listener.local_addr()?.to_string(), &node.store().secret(), tls));
        let tasks = runtime.handle().clone();
        let listener = listener.set_nonblocking(true).and_then(|()| {
            let _context = tasks.enter();
            listener.try_into()
        })?;
        let member = Arc::new_cyclic(|own| Self {
            shares: Shares::new(tasks.clone(), wire.clone()),
            node,
            database,
            wire,
            tasks,
            runtime: Mutex::new(Some(runtime)),
            own: own.clone(),
            stack_bytes,
            election: Mutex::default(),
            followers: Mutex::new(Followers::none_yet()),
            contact: Mutex::new(Contact::with(0)),
            catching_up: Mutex::default(),
            strangers: AtomicU64::new(0),
        });
        member.database.join(member.own.clone());
        let (workers, connections) = tokio::sync::mpsc::unbounded_channel();
        member.tasks.spawn(shares::serve(member.own.clone(), connections));
        member.tasks.spawn(port::serve(listener, member.own.clone(), workers));
        Ok(member)
    }

    /// Closes the port, and every connection to another node.
    pub fn stop(&self) {
        self.runtime.lock().take().into_iter().for_each(Runtime::shutdown_background);
    }

    /// For [`Node::tidy`].
    pub fn readers(&self) -> Option<Vec<ReaderReport>> {
        self.followers.lock().readers()
    }

    /// Why a write that came now would have to wait, if it would.
    pub fn obstacle_to_writes(&self) -> Option<Error> {
        let (writer, contact) = (self.node.store().writer(), self.contact());
        let no_writer = |why: &str| Some(Error::new(ErrorCode::AllConnectionTriesFailed, why));
        match writer.filter(|_| !self.node.has_claim()) {
            None if self.node.has_claim() && self.node.engine().is_writer() => None,
            Some(writer) if writer.address.is_none() => {
                no_writer("A server without --cluster has taken the store over")
            }
            Some(writer)
                if writer.node == self.node.id()
                    && let Some(loss) = self.node.loss() =>
            {
                Some(loss.into())
            }
            Some(_) if contact.takes_writes => None,
            _ => contact.failure.or_else(|| no_writer("The cluster is choosing its writer")),
        }
    }

    /// The writer's address, if that is another node of the cluster.
    fn other_writer(&self) -> Option<String> {
        self.node.store().writer()?.address.filter(|address| *address != self.wire.address)
    }

    /// On a thread of its own, which may run SQL.
    fn spawn(&self, name: &str, work: impl FnOnce(&Self) + Send + 'static) -> io::Result<()> {
        let member = self.own.upgrade().ok_or(io::ErrorKind::NotConnected)?;
        thread::Builder::new().name(name.into()).stack_size(self.stack_bytes).spawn(move || work(&member)).map(drop)
    }

    fn note_stranger(&self, peer: SocketAddr, error: &io::Error) {
        // Ever less often, so that a flood of connections is not a flood of log lines too.
        let refused = self.strangers.fetch_add(1, Relaxed) + 1;
        if refused.is_power_of_two() {
            tracing::warn!(%peer, refused, "Refused a connection to the cluster's port: {error}");
        }
    }

    fn catch_up_as_follower(&self) -> Result<()> {
        let (called, CatchingUp { link, last }) = (Instant::now(), &mut *self.catching_up.lock());
        if let Some((_, outcome)) = last.as_ref().filter(|(began, _)| *began >= called) {
            return outcome.clone();
        }
        let (began, writer) = (Instant::now(), self.other_writer().filter(|_| self.contact().is_answering));
        let is_done = writer.is_some_and(|writer| self.ask_for_news(link, &writer, news::Errand::CatchUp).is_ok());
        let outcome = if is_done { Ok(()) } else { self.node.follow().map_err(Error::from) };
        last.insert((began, outcome)).1.clone()
    }

    fn link_to(&self, writer: &str, errand: Errand) -> Result<NodeLink> {
        let (own, epoch) = (self.own.clone(), self.contact().epoch);
        // A statement may take hours. But a writer that has hung will never answer.
        let patience = Arc::new(move |_| match own.upgrade().map(|member| member.contact()) {
            Some(contact) if contact.epoch != epoch => Some("it is no longer the writer"),
            Some(contact) if contact.heard.elapsed() < WRITER_WAIT => None,
            _ => Some("it does not answer"),
        });
        let topic = if errand == Errand::Rows { Topic::Rows } else { Topic::Statement };
        NodeLink::open(&self.tasks, &self.wire, writer, topic, patience).map_err(|error| unreachable(writer, error))
    }
}

impl Cluster for Member {
    fn catch_up(&self) -> Result<()> {
        match self.node.has_claim().then(|| self.node.confirm()) {
            Some(Ok(())) if self.node.engine().is_writer() => Ok(()),
            // Nobody else has written, though its engine has yet to show the last writer's commits.
            Some(Ok(())) => Ok(self.node.follow()?),
            Some(Err(outage)) if self.node.has_claim() => Err(outage.into()),
            _ => self.catch_up_as_follower(),
        }
    }

    fn nodes(&self) -> Vec<NodeState> {
        let (own, contact) = (&self.wire.address, self.contact());
        let (writer, followers) = match self.node.has_claim() {
            true => (Some(own.clone()), self.followers.lock().alive()),
            false => (self.other_writer().filter(|_| contact.is_answering), contact.followers),
        };
        let others = writer.iter().chain(&followers).filter(|address| *address != own);
        let state =
            |address: &String| NodeState { address: address.clone(), is_writer: Some(address) == writer.as_ref() };
        [own].into_iter().chain(others).map(state).collect()
    }

    fn writer(&self, errand: Errand) -> Result<Option<Box<dyn Link>>> {
        let start = Instant::now();
        loop {
            let obstacle = match (self.obstacle_to_writes(), self.other_writer()) {
                (Some(obstacle), _) => obstacle,
                (None, None) => return Ok(None),
                (None, Some(writer)) => match self.link_to(&writer, errand) {
                    Ok(link) => return Ok(Some(Box::new(link))),
                    Err(error) => error,
                },
            };
            let is_for_good = self.node.store().writer().is_some_and(|writer| writer.address.is_none());
            if is_for_good || start.elapsed() >= WRITER_WAIT {
                return Err(obstacle);
            }
            thread::sleep(WRITER_POLL);
        }
    }

    fn start_shares(&self, task: Vec<u8>, nodes: &[String], schema: SchemaRef) -> Vec<ShareStream> {
        self.shares.start(task, nodes, schema)
    }
}
