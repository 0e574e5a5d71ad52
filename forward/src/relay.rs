//! A request that one node passes to another, with the sender whom the first has authenticated.
//!
//! ```text
//! the request, a Sender in bincode, and that one's length in four bytes, lowest first
//! ```
//!
//! The sender is no part of the request itself, because `grainlog import` writes its own requests and could name anyone.

use grainlog_sql::{Database, Errand, Link, Sender};
use grainlog_types::Result;

use crate::message::{decode, encode, unreadable};

/// A link to the writer that adds one sender to each request.
pub struct Relay {
    link: Box<dyn Link>,
    trailer: Vec<u8>,
}

impl Relay {
    /// `None` if this node is the writer. While there is no writer, it waits for one.
    pub(crate) fn open(node: &Database, sender: &Sender) -> Result<Option<Self>> {
        let Some(link) = node.link_to_writer(Errand::Rows)? else { return Ok(None) };
        let mut trailer = encode(sender)?;
        trailer.extend((trailer.len() as u32).to_le_bytes());
        Ok(Some(Self { link, trailer }))
    }
}

impl Link for Relay {
    fn ask(&mut self, mut request: Vec<u8>) -> Result<Vec<u8>> {
        request.extend(&self.trailer);
        self.link.ask(request)
    }
}

/// The request and its sender, of what a [`Relay`] has sent.
pub fn split_relayed(bytes: &[u8]) -> Result<(&[u8], Sender)> {
    let split = bytes.split_last_chunk().and_then(|(rest, length)| {
        rest.split_at_checked(rest.len().checked_sub(u32::from_le_bytes(*length) as usize)?)
    });
    let (request, sender) = split.ok_or_else(|| unreadable("it names no sender"))?;
    Ok((request, decode(sender)?))
}
