//! When a node claims the store. A wrong guess costs a pause in writes and never a row, as the claim fences the old writer.

use std::time::{Duration, Instant};

use grainlog_store::Writer;
use grainlog_types::Result;

use super::Member;
use super::news::{Errand, Followers};
use crate::link::NodeLink;

/// With the [`READ_LEASE`](grainlog_store::READ_LEASE) that follows, writes go on about 6 s after the writer has hung.
const SILENT_FOR: Duration = Duration::from_millis(2500);
/// Each reading of the store is a listing, which is paid for.
const READ_PERIOD: Duration = Duration::from_millis(1200);

#[derive(Default)]
pub(crate) struct Election {
    link: Option<NodeLink>,
    last_read: Option<Instant>,
}

impl Member {
    /// The background's step, several times a second. A node with no claim follows the writer, or takes its place.
    pub fn watch_the_writer(&self) -> Result<()> {
        let election = &mut *self.election.lock();
        if self.node.has_claim() {
            return Ok(());
        }
        let address = self.node.store().writer().and_then(|writer| writer.address);
        if let Some(writer) = address.filter(|address| *address != self.wire.address) {
            let was_answering = self.contact().is_answering;
            match self.ask_for_news(&mut election.link, &writer, Errand::Report(self.node.report())) {
                Ok(()) => return Ok(()),
                // It may have resigned, and need not then be waited for.
                Err(error) if was_answering => {
                    tracing::warn!("{}", error.message);
                    election.last_read = None;
                }
                Err(_) => {}
            }
        }
        if election.last_read.is_some_and(|read| read.elapsed() < READ_PERIOD) {
            return Ok(());
        }
        election.last_read = Some(Instant::now());
        self.node.follow()?;
        if self.is_vacant(self.node.store().writer()) {
            *self.followers.lock() = Followers::none_yet();
            // If another node has won, the next step learns which.
            election.last_read = self.node.claim()?.then(Instant::now);
        }
        Ok(())
    }

    fn is_vacant(&self, writer: Option<Writer>) -> bool {
        match writer.map(|writer| writer.address) {
            None => true,
            // A server that runs alone has taken the store on purpose.
            Some(None) => false,
            // This is the only process at its address.
            Some(Some(address)) if address == self.wire.address => true,
            Some(Some(_)) => self.contact().heard.elapsed() >= SILENT_FOR && !self.contact().is_answering,
        }
    }

    /// Tells the writer not to count on this node any more. If that fails, its silence will.
    pub fn leave(&self) {
        if let Some(writer) = self.other_writer() {
            _ = self.ask_for_news(&mut self.election.lock().link, &writer, Errand::Leave);
        }
    }
}
