//! A user who has been let in, and what they may do.

use std::net::SocketAddr;
use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use grainlog_sql::{Database, Rights, Sender, Session};
use grainlog_types::{Error, ErrorCode, Result};

use super::DEFAULT_USER;
use super::token::Token;

#[derive(Clone)]
pub(crate) struct User(Arc<Identity>);

struct Identity {
    user: Arc<grainlog_sql::User>,
    /// If that is how it came in.
    token: Option<Token>,
    revoked: AtomicBool,
}

impl User {
    pub(super) fn new(user: grainlog_sql::User, token: Option<Token>) -> Self {
        Self(Arc::new(Identity { user: Arc::new(user), token, revoked: AtomicBool::new(false) }))
    }

    /// Whether it has the same rights, by the same token.
    pub(super) fn is_like(&self, other: &Self) -> bool {
        (&self.0.user, &self.0.token) == (&other.0.user, &other.0.token)
    }

    pub(super) fn token_label(&self) -> Option<&str> {
        self.0.token.as_ref().map(|token| token.label.as_str())
    }

    /// As the table writer knows it.
    pub(crate) fn sending_from(&self, peer: SocketAddr) -> Sender {
        Sender { user: self.0.user.clone(), address: Some(peer.ip()) }
    }

    pub(crate) fn name(&self) -> &str {
        &self.0.user.name
    }

    /// What it may do, and to which tables and rows.
    pub(crate) fn rights(&self) -> &grainlog_sql::User {
        &self.0.user
    }

    /// Whether a peer with this user's certificate means to be this user, and not one that it has a password for.
    pub(crate) fn is_claimed_by(&self, name: &str, password: &str) -> bool {
        password.is_empty() && self.answers_to(name)
    }

    /// Whether a client that has shown who it is, and sends this name too, can mean this user.
    pub(super) fn answers_to(&self, name: &str) -> bool {
        ["", DEFAULT_USER, self.name()].contains(&name)
    }

    pub(super) fn revoke(&self) {
        self.0.revoked.store(true, Relaxed);
    }

    /// Fails once a reload of the users has changed or removed this one, or its token has expired.
    pub(crate) fn check_current(&self) -> Result<()> {
        let (name, is_revoked) = (self.name(), self.0.revoked.load(Relaxed));
        let message = match &self.0.token {
            Some(token) if token.has_expired() => format!("The token `{}` of `{name}` has expired", token.label),
            _ if !is_revoked => return Ok(()),
            Some(token) => format!("The user `{name}` or their token `{}` has been changed or removed", token.label),
            None => format!("The user `{name}` has been changed or removed. Connect again"),
        };
        Err(Error::new(ErrorCode::AuthenticationFailed, message))
    }

    /// `action` completes "… may not", as in "send lines".
    pub(crate) fn require(&self, needed: Rights, action: &str) -> Result<()> {
        self.check_current()?;
        self.0.user.require(needed, action)
    }

    /// An empty `name` is the database `default`.
    pub(crate) fn session(&self, database: &Arc<Database>, name: &str) -> Result<Session> {
        database.session_for(self.rights().clone(), name)
    }
}
