//! The start of a native connection.

use std::net::SocketAddr;
use std::time::Instant;

use grainlog_protocol::{ClientHello, Revision, ServerHello, ServerPacket, network_error};
use grainlog_sql::{REVISION, Session, VERSION};
use grainlog_types::Result;

use super::ListenerState;
use super::link::{Link, Pause};
use crate::access::{HANDSHAKE_TIMEOUT, User};
use crate::execution::TIME_ZONE;

pub(super) struct Login {
    pub(super) user: User,
    pub(super) peer: SocketAddr,
    pub(super) session: Session,
    pub(super) is_own_client: bool,
}

pub(super) fn greet(link: &Link, peer: SocketAddr, state: &ListenerState) -> Result<Login> {
    let mut channel = link.lock();
    channel.incoming.get_mut().set_deadline(Some(Instant::now() + HANDSHAKE_TIMEOUT)).map_err(network_error)?;
    let hello = ClientHello::read(&mut channel.incoming)?;
    let connection = channel.incoming.get_mut();
    connection.set_deadline(None).map_err(network_error)?;
    connection.slot().check()?;
    let revision = Revision::agree(hello.revision)?;
    let user = match connection.certified_user().filter(|user| user.is_claimed_by(&hello.user, &hello.password)) {
        Some(user) => user,
        None => state.gate.authenticate(&hello.user, &hello.password).inspect_err(|_| {
            state.gate.note_failed_login(peer, &hello.user, "native");
        })?,
    };
    state.gate.note_login(peer, &user, "native");
    let session = user.session(&state.database, &hello.database)?;

    channel.codec.revision = revision;
    channel.send(&ServerPacket::Hello(ServerHello {
        name: "Grainlog".into(),
        version: VERSION,
        revision: REVISION,
        time_zone: TIME_ZONE.into(),
        display_name: "grainlog".into(),
    }))?;
    // The Python driver holds its addendum back until its first packet, which may come much later.
    channel.await_packet(Pause::BetweenRequests)?;
    ClientHello::skip_addendum(revision, &mut channel.incoming)?;
    Ok(Login { user, peer, session, is_own_client: hello.name == ClientHello::OWN_NAME })
}
