//! How a server joins a cluster.

use std::net::TcpListener;
use std::sync::Arc;

use anyhow::Result;
pub(super) use grainlog_cluster::Member;
use grainlog_cluster::MemberOptions;
use grainlog_sql::Database;
use grainlog_store::Node;

use crate::access::Gate;
use crate::execution::STACK_BYTES;

pub(super) const IS_BUILT: Result<(), &str> = Ok(());

pub(super) fn join(
    listener: TcpListener,
    node: &Arc<Node>,
    database: &Arc<Database>,
    gate: &Arc<Gate>,
) -> Result<Arc<Member>> {
    let gate = gate.clone();
    let options = MemberOptions { listener, tls: Arc::new(move || gate.tls()), stack_bytes: STACK_BYTES };
    Ok(Member::start(node.clone(), database.clone(), options)?)
}
