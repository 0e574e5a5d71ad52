//! What takes the place of `cluster.rs` in a build without that feature. No `Member` can exist.

use std::net::TcpListener;
use std::sync::Arc;

use anyhow::{Error, Result};
use grainlog_sql::Database;
use grainlog_store::{Node, ReaderReport};

use crate::access::Gate;

const MISSING: &str = "this grainlog was built without clusters. Build it with --features cluster";

pub(super) const IS_BUILT: Result<(), &str> = Err(MISSING);

pub(super) fn join(_: TcpListener, _: &Arc<Node>, _: &Arc<Database>, _: &Arc<Gate>) -> Result<Arc<Member>> {
    Err(Error::msg(MISSING))
}

pub(super) enum Member {}

impl Member {
    pub(super) fn watch_the_writer(&self) -> grainlog_types::Result<()> {
        match *self {}
    }

    pub(super) fn readers(&self) -> Option<Vec<ReaderReport>> {
        match *self {}
    }

    pub(super) fn obstacle_to_writes(&self) -> Option<grainlog_types::Error> {
        match *self {}
    }

    pub(super) fn leave(&self) {
        match *self {}
    }

    pub(super) fn stop(&self) {
        match *self {}
    }
}
