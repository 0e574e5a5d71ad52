//! The protocol's revisions, and the one at which each optional field appeared.

use grainlog_types::{Error, ErrorCode, Result};

/// Decides which fields a packet has. Both sides use the lower of their two revisions.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord)]
pub struct Revision(u64);

impl Revision {
    /// `FORMAT Native` outside a connection, which has none of the optional fields.
    pub(crate) const FILE: Self = Self(0);
    /// Older peers lack LowCardinality.
    const OLDEST: Self = Self(54405);
    pub(crate) const TABLE_COLUMNS: Self = Self(54410);
    pub(crate) const WRITTEN_PROGRESS: Self = Self(54420);
    pub(crate) const SETTINGS_AS_TEXT: Self = Self(54429);
    pub(crate) const INTERSERVER_SECRET: Self = Self(54441);
    pub(crate) const TRACE_CONTEXT: Self = Self(54442);
    pub(crate) const FORWARDED_FOR: Self = Self(54443);
    pub(crate) const REFERER: Self = Self(54447);
    pub(crate) const DISTRIBUTED_DEPTH: Self = Self(54448);
    pub(crate) const QUERY_START_TIME: Self = Self(54449);
    pub(crate) const PROFILE_EVENTS: Self = Self(54451);
    pub(crate) const PARALLEL_REPLICAS: Self = Self(54453);
    pub(crate) const CUSTOM_SERIALIZATION: Self = Self(54454);
    pub(crate) const INSERT_PROFILE_EVENTS: Self = Self(54456);
    pub(crate) const ADDENDUM: Self = Self(54458);
    pub(crate) const PARAMETERS: Self = Self(54459);
    pub(crate) const ELAPSED_PROGRESS: Self = Self(54460);
    /// The newest that Grainlog speaks.
    pub const LATEST: Self = Self(54460);

    /// The revision to speak with a peer that announces `peer`.
    pub fn agree(peer: u64) -> Result<Self> {
        if peer < Self::OLDEST.0 {
            let message = format!("Protocol revision {peer} is too old: the oldest supported is {}", Self::OLDEST.0);
            return Err(Error::new(ErrorCode::NotImplemented, message));
        }
        Ok(Self(peer).min(Self::LATEST))
    }

    /// As it is written in a Hello.
    pub fn number(self) -> u64 {
        self.0
    }
}
