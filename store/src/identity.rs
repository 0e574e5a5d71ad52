//! The first object of a store, which tells it from any other.

use std::io::{self, ErrorKind};

use grainlog_engine::Clock;
use serde::{Deserialize, Serialize};
use uuid::Uuid;

use crate::Bucket;
use crate::journal;
use crate::journal::format::{seal, unseal};

const NAME: &str = "identity";

/// What a store holds. A backup that was sent to a server's own store by mistake would otherwise take that over.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Purpose {
    /// A server's tables.
    Tables,
    /// Backups.
    Backups,
}

#[derive(Serialize, Deserialize)]
pub(crate) struct Identity {
    purpose: Purpose,
    pub(crate) id: u128,
    /// Whoever can read it can read all the rest too, so nodes trust each other by it.
    pub(crate) secret: [u8; 32],
}

impl Identity {
    /// `None` if there is no store here yet.
    pub(crate) fn find(bucket: &dyn Bucket, purpose: Purpose) -> io::Result<Option<Self>> {
        bucket.find(NAME)?.map(|bytes| Self::parse(&bytes, purpose)).transpose()
    }

    /// If another node is doing the same, both get one identity.
    pub(crate) fn create(bucket: &dyn Bucket, clock: &dyn Clock, purpose: Purpose) -> io::Result<Self> {
        let mut secret = [0; 32];
        secret.as_chunks_mut().0.fill_with(|| Uuid::new_v4().into_bytes());
        let new = Self { purpose, id: Uuid::new_v4().as_u128(), secret };
        journal::create(bucket, clock, NAME, &seal(&new)?)?.map_or(Ok(new), |other| Self::parse(&other, purpose))
    }

    /// Refuses a store that lets a conditional put replace an object, as two writers could then both be acknowledged.
    pub(crate) fn test_conditional_puts(&self, bucket: &dyn Bucket) -> io::Result<()> {
        let (bytes, mut tries) = (seal(self)?, 1..4);
        loop {
            return match bucket.create(NAME, bytes.clone()) {
                Ok(()) => Err(io::Error::other("it ignores the condition of a put (If-None-Match), so it is not safe")),
                Err(error) if error.kind() == ErrorKind::AlreadyExists => Ok(()),
                // The client does not repeat a conditional put whose reply was lost.
                Err(_) if tries.next().is_some() => continue,
                Err(error) => Err(error),
            };
        }
    }

    fn parse(bytes: &[u8], wanted: Purpose) -> io::Result<Self> {
        let identity: Self = unseal(bytes, NAME)?;
        match (identity.purpose, wanted) {
            (Purpose::Tables, Purpose::Backups) => Err(io::Error::other("it holds a server's tables, and no backups")),
            (Purpose::Backups, Purpose::Tables) => Err(io::Error::other("it holds backups. Restore one to use it")),
            _ => Ok(identity),
        }
    }
}
