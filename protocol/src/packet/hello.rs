//! The handshake: the client's Hello, the server's Hello or Exception, and then the client's addendum.

use std::io::BufRead;

use grainlog_types::{Error, ErrorCode, Result};

use crate::Revision;
use crate::wire::{Input, Limit, Output};

const HELLO: u64 = 0;

/// The first packet of a connection.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ClientHello {
    /// What the client program calls itself.
    pub name: String,
    /// The program's major and minor version.
    pub version: (u64, u64),
    /// The latest revision of the protocol that it speaks.
    pub revision: u64,
    /// Empty means `default`.
    pub database: String,
    /// The account to log in to.
    pub user: String,
    /// In plain text, so only TLS hides it.
    pub password: String,
}

impl ClientHello {
    /// What Grainlog's own client calls itself.
    pub const OWN_NAME: &str = "Grainlog client";

    /// Appends the packet to `out`.
    pub fn write(&self, out: &mut Vec<u8>) {
        out.put_varint(HELLO);
        out.put_string(&self.name);
        [self.version.0, self.version.1, self.revision].into_iter().for_each(|number| out.put_varint(number));
        [&self.database, &self.user, &self.password].into_iter().for_each(|text| out.put_string(text));
    }

    /// Fails if the connection opens with anything else.
    pub fn read(source: &mut dyn BufRead) -> Result<Self> {
        let mut input = Input::new(source, Limit::HELLO);
        if input.varint()? != HELLO {
            return Err(Error::new(ErrorCode::UnexpectedPacketFromClient, "A connection must open with Hello"));
        }
        Ok(Self {
            name: input.string()?,
            version: (input.varint()?, input.varint()?),
            revision: input.varint()?,
            database: input.string()?,
            user: input.string()?,
            password: input.string()?,
        })
    }

    /// The addendum has no packet number. It holds only a quota key, which Grainlog has no use for.
    pub fn write_addendum(revision: Revision, out: &mut Vec<u8>) {
        if revision >= Revision::ADDENDUM {
            out.put_string("");
        }
    }

    /// Reads what [`Self::write_addendum`] writes.
    pub fn skip_addendum(revision: Revision, source: &mut dyn BufRead) -> Result<()> {
        if revision >= Revision::ADDENDUM {
            Input::new(source, Limit::HELLO).string()?;
        }
        Ok(())
    }
}

/// The server's answer to a [`ClientHello`] that it accepts.
#[derive(Clone, Debug, Default, PartialEq, Eq)]
pub struct ServerHello {
    /// What the server program calls itself.
    pub name: String,
    /// Its major version, minor version and patch.
    pub version: (u64, u64, u64),
    /// The latest revision of the protocol that it speaks.
    pub revision: u64,
    /// The zone of a time whose type names none.
    pub time_zone: String,
    /// What a client shows in its prompt.
    pub display_name: String,
}

impl ServerHello {
    pub(super) fn write(&self, out: &mut Vec<u8>) {
        let (major, minor, patch) = self.version;
        out.put_string(&self.name);
        [major, minor, self.revision].into_iter().for_each(|number| out.put_varint(number));
        out.put_string(&self.time_zone);
        out.put_string(&self.display_name);
        out.put_varint(patch);
    }

    pub(super) fn read(input: &mut Input) -> Result<Self> {
        let name = input.string()?;
        let (major, minor, revision) = (input.varint()?, input.varint()?, input.varint()?);
        let (time_zone, display_name) = (input.string()?, input.string()?);
        Ok(Self { name, version: (major, minor, input.varint()?), revision, time_zone, display_name })
    }
}
