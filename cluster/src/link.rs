//! Requests and their answers over one connection, for threads that block.
//!
//! An answer is its bytes and then 0 as an i32, or else an error's message and then its code.

use std::io;
use std::pin::pin;
use std::sync::{Arc, mpsc};
use std::time::Duration;

use grainlog_sql::Link;
use grainlog_types::{Error, ErrorCode, Result};
use tokio::runtime::Handle;
use tokio::time::timeout;

use crate::wire::{self, Connection, Topic, Wire};

const PATIENCE_PERIOD: Duration = Duration::from_millis(50);

/// Asked now and then while an answer is awaited, with how long that has been. Gives a reason to stop waiting.
pub(crate) type Patience = Arc<dyn Fn(Duration) -> Option<&'static str> + Send + Sync>;

pub(crate) struct NodeLink {
    pub(crate) address: String,
    tasks: Handle,
    /// `None` once it has failed, as a late answer would be taken for the next.
    connection: Option<Connection>,
    patience: Patience,
}

/// The caller may be on a thread of another runtime, where this one could not block.
fn wait<T: Send + 'static>(
    tasks: &Handle,
    work: impl Future<Output = io::Result<T>> + Send + 'static,
) -> io::Result<T> {
    let (sender, receiver) = mpsc::sync_channel(1);
    tasks.spawn(async move { sender.send(work.await) });
    receiver.recv().map_err(|_| io::Error::other("this node is stopping"))?
}

pub(crate) fn unreachable(address: &str, cause: impl std::fmt::Display) -> Error {
    Error::new(ErrorCode::AllConnectionTriesFailed, format!("Cannot reach the node {address}: {cause}"))
}

impl NodeLink {
    pub(crate) fn open(
        tasks: &Handle,
        wire: &Arc<Wire>,
        address: &str,
        topic: Topic,
        patience: Patience,
    ) -> io::Result<Self> {
        let (wire, called) = (wire.clone(), address.to_owned());
        let connection = Some(wait(tasks, async move { wire.call(&called, topic).await })?);
        Ok(Self { address: address.to_owned(), tasks: tasks.clone(), connection, patience })
    }

    fn exchange(&mut self, request: Vec<u8>) -> io::Result<Vec<u8>> {
        let (mut connection, patience) =
            (self.connection.take().ok_or(io::ErrorKind::NotConnected)?, self.patience.clone());
        let mut exchange = Box::pin(async move {
            wire::send(&mut connection, &request).await?;
            wire::receive(&mut connection).await.map(|answer| (answer, connection))
        });
        let (answer, connection) = wait(&self.tasks, async move {
            // Counted in periods, so that a time in which this process stood still is not held against the other.
            for waited in (1..).map(|periods| PATIENCE_PERIOD * periods) {
                if let Ok(outcome) = timeout(PATIENCE_PERIOD, pin!(&mut exchange)).await {
                    return outcome;
                }
                patience(waited).map_or(Ok(()), |why| Err(io::Error::other(why)))?;
            }
            Err(io::ErrorKind::TimedOut.into())
        })?;
        self.connection = Some(connection);
        Ok(answer)
    }
}

impl Link for NodeLink {
    fn ask(&mut self, request: Vec<u8>) -> Result<Vec<u8>> {
        let mut answer = self.exchange(request).map_err(|error| unreachable(&self.address, error))?;
        let code = answer.last_chunk().map_or(-1, |code| i32::from_le_bytes(*code));
        answer.truncate(answer.len().saturating_sub(size_of::<i32>()));
        match code {
            0 => Ok(answer),
            _ => Err(Error::new(
                ErrorCode::from_number(code).unwrap_or(ErrorCode::LogicalError),
                String::from_utf8_lossy(&answer),
            )),
        }
    }
}

/// Answers requests until the connection ends. The thread must belong to no runtime.
pub(crate) fn serve(tasks: &Handle, mut connection: Connection, mut answer: impl FnMut(&[u8]) -> Result<Vec<u8>>) {
    while let Ok(request) = tasks.block_on(wire::receive(&mut connection)) {
        let (mut bytes, code) =
            answer(&request).map_or_else(|error| (error.message.into(), error.code.number()), |it| (it, 0));
        bytes.extend(code.to_le_bytes());
        if tasks.block_on(wire::send(&mut connection, &bytes)).is_err() {
            return;
        }
    }
}
