//! The cluster's port. Nothing is read from a peer but its greeting and its proof, until that has held.

use std::sync::{Arc, Weak};
use std::time::Duration;

use grainlog_forward::{WriteReceiver, split_relayed};
use grainlog_sql::StatementReceiver;
use socket2::{SockRef, TcpKeepalive};
use tokio::net::TcpListener;
use tokio::sync::{Semaphore, mpsc};

use super::Member;
use crate::link;
use crate::wire::{Connection, Topic};

/// More wait in the kernel's queue, so strangers cannot use up the process's files.
const MAX_HANDSHAKES: usize = 256;
/// Without a pause, running out of file descriptors would spin a core.
const ACCEPT_RETRY: Duration = Duration::from_millis(100);
/// A node that vanishes in the middle of a write holds memory here until this has shown it.
const KEEPALIVE: TcpKeepalive =
    TcpKeepalive::new().with_time(Duration::from_secs(20)).with_interval(Duration::from_secs(5));

/// Connections for shares go to `workers`.
pub(crate) async fn serve(listener: TcpListener, member: Weak<Member>, workers: mpsc::UnboundedSender<Connection>) {
    let handshakes = Arc::new(Semaphore::new(MAX_HANDSHAKES));
    while let Ok(turn) = handshakes.clone().acquire_owned().await {
        let Ok((socket, peer)) = listener.accept().await else {
            tokio::time::sleep(ACCEPT_RETRY).await;
            continue;
        };
        let (Some(member), workers) = (member.upgrade(), workers.clone()) else { return };
        tokio::spawn(async move {
            _ = SockRef::from(&socket).set_tcp_keepalive(&KEEPALIVE);
            let accepted = member.wire.accept(socket).await;
            drop(turn);
            match accepted {
                Ok((connection, Topic::Shares)) => _ = workers.send(connection),
                Ok((connection, topic)) => _ = member.spawn("peer", move |member| converse(member, connection, topic)),
                Err(error) => member.note_stranger(peer, &error),
            }
        });
    }
}

fn converse(member: &Member, connection: Connection, topic: Topic) {
    let (tasks, database) = (&member.tasks, member.database.clone());
    match topic {
        Topic::Rows => {
            let mut receiver = WriteReceiver::new(database.writer().clone());
            // A follower's tables would refuse rows too, but would answer for their marks.
            link::serve(tasks, connection, |request| match database.engine().is_writer() {
                true => split_relayed(request).and_then(|(request, sender)| receiver.answer(request, &sender)),
                false => Err(database.engine().not_the_writer().into()),
            });
        }
        Topic::Statement => {
            let mut receiver = StatementReceiver::new(database);
            link::serve(tasks, connection, |request| receiver.answer(request));
        }
        Topic::News | Topic::Shares => link::serve(tasks, connection, |request| member.give_news(request)),
    }
}
