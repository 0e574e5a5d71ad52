//! What SQL asks of the other nodes of a cluster. The `grainlog-cluster` crate has the other side.

use arrow::array::RecordBatch;
use arrow::datatypes::SchemaRef;
use futures::stream::BoxStream;
use grainlog_types::{Error, ErrorCode, Result};
use serde::Serialize;
use serde::de::DeserializeOwned;

/// One node's view of its cluster.
pub trait Cluster: Send + Sync {
    /// Returns once the engine shows every write that any node had acknowledged before the call.
    fn catch_up(&self) -> Result<()>;

    /// Those that are alive, with this one first.
    fn nodes(&self) -> Vec<NodeState>;

    /// A way to the writer, or `None` if that is this node. While there is no writer, it waits for one.
    fn writer(&self, errand: Errand) -> Result<Option<Box<dyn Link>>>;

    /// Has each of these nodes call [`Database::run_share`](crate::Database::run_share), with its position among them
    /// counted from 1, and gives their batches. While a node is silent, its stream gives an empty batch now and then.
    fn start_shares(&self, task: Vec<u8>, nodes: &[String], schema: SchemaRef) -> Vec<ShareStream>;
}

/// What one node gives of its share.
pub type ShareStream = BoxStream<'static, Result<RecordBatch>>;

/// A row of `system.nodes`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct NodeState {
    /// Where other nodes reach it.
    pub address: String,
    /// Whether it holds the store.
    pub is_writer: bool,
}

/// What a [`Link`] to the writer is for.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Errand {
    /// Rows that have been parsed here, for the `grainlog-forward` crate's receiver.
    Rows,
    /// One statement, for a [`StatementReceiver`](crate::StatementReceiver).
    Statement,
}

/// A conversation with another process, which answers each request before the next is sent.
pub trait Link: Send {
    /// After an error of the connection, it is not known whether the request was carried out.
    fn ask(&mut self, request: Vec<u8>) -> Result<Vec<u8>>;
}

impl<L: Link + ?Sized> Link for Box<L> {
    fn ask(&mut self, request: Vec<u8>) -> Result<Vec<u8>> {
        (**self).ask(request)
    }
}

/// For a message between nodes, which are all of one version.
pub fn encode_message(message: &impl Serialize) -> Result<Vec<u8>> {
    bincode::serde::encode_to_vec(message, bincode::config::standard()).map_err(unreadable)
}

/// The reverse of [`encode_message`].
pub fn decode_message<T: DeserializeOwned>(bytes: &[u8]) -> Result<T> {
    bincode::serde::decode_from_slice(bytes, bincode::config::standard()).map(|(it, _)| it).map_err(unreadable)
}

pub(crate) fn unreadable(cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::LogicalError, format!("A message between nodes cannot be read: {cause}"))
}
