//! A user who has been let in, and what they may do.

use std::sync::Arc;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};

use grainlog_sql::{Database, Rights, Session};
use grainlog_types::{Error, ErrorCode, Result};

use super::DEFAULT_USER;

#[derive(Clone)]
pub(crate) struct User(Arc<Identity>);

struct Identity {
    user: grainlog_sql::User,
    revoked: AtomicBool,
}

impl User {
    pub(super) fn new(name: &str, rights: Rights) -> Self {
        let user = grainlog_sql::User::new(name, rights);
        Self(Arc::new(Identity { user, revoked: AtomicBool::new(false) }))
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
        password.is_empty() && ["", DEFAULT_USER, self.name()].contains(&name)
    }

    pub(super) fn revoke(&self) {
        self.0.revoked.store(true, Relaxed);
    }

    /// Fails once a reload of the users has changed or removed this one.
    pub(crate) fn check_current(&self) -> Result<()> {
        if !self.0.revoked.load(Relaxed) {
            return Ok(());
        }
        let message = format!("The user `{}` has been changed or removed. Connect again", self.name());
        Err(Error::new(ErrorCode::AuthenticationFailed, message))
    }

    /// `action` completes "… may not", as in "send lines".
    pub(crate) fn require(&self, needed: Rights, action: &str) -> Result<()> {
        self.check_current()?;
        self.0.user.require(needed, action)
    }

    /// An empty `name` is the database `default`.
    pub(crate) fn session(&self, database: &Arc<Database>, name: &str) -> Result<Session> {
        database.session_for(self.0.user.clone(), name)
    }
}
