//! What the gate puts in the audit log, and the thread that stores it.

use std::net::SocketAddr;
use std::sync::Arc;
use std::time::Duration;

use grainlog_engine::Periodic;
use grainlog_sql::{AuditEvent, Database};
use grainlog_types::ErrorCode;
use tracing::warn;

use super::{Gate, User, or_default};

/// A login does not wait for the disk, so a crash can lose those of this last moment.
const STORING_ROUND: Duration = Duration::from_millis(250);

const LOGIN: &str = "Login";

impl Gate {
    /// Has logins recorded from now on, and stored for as long as the result is kept.
    pub(crate) fn audit_in(&self, database: &Arc<Database>) -> anyhow::Result<Periodic> {
        self.audited.get_or_init(|| Arc::downgrade(database));
        let (mut thread, database, mut failures) = (Periodic::default(), database.clone(), 0u64);
        thread.repeat("audit", STORING_ROUND, move || {
            let Err(error) = database.store_audit_log(false) else { return failures = 0 };
            failures += 1;
            // Ever less often, as a full disk fails every round.
            if failures.is_power_of_two() {
                warn!(failures, "The audit log's latest rows wait in memory. {error}");
            }
        })?;
        Ok(thread)
    }

    /// With no users there is nobody to tell apart, so nothing is recorded.
    fn audit(&self, record: impl FnOnce(&Database)) {
        self.audited
            .get()
            .filter(|_| self.has_users())
            .and_then(|database| database.upgrade())
            .inspect(|it| record(it));
    }

    pub(crate) fn note_login(&self, peer: SocketAddr, user: &User, port: &str) {
        self.audit(|database| {
            let way = user.token_label().map_or_else(|| port.to_owned(), |label| format!("{port}, token {label}"));
            database.audit_attempt(AuditEvent::new(user.name(), Some(peer.ip()), LOGIN, &way));
        });
    }

    /// A name that is no user's is left out, as it may be a password that was typed into the wrong field.
    pub(crate) fn note_failed_login(&self, peer: SocketAddr, name: &str, port: &str) {
        let user = Some(or_default(name)).filter(|name| self.rights_of(name).is_some());
        warn!(%peer, user, port, "Authentication failed");
        let event = AuditEvent::new(user.unwrap_or_default(), Some(peer.ip()), LOGIN, port);
        self.audit(|database| database.audit_attempt(event.failed(ErrorCode::AuthenticationFailed)));
    }

    /// Each is a user's name, and what a reload has changed for them.
    pub(super) fn note_user_changes(&self, changes: Vec<(String, String)>) {
        self.audit(|database| {
            changes.iter().for_each(|(user, what)| database.audit_change(AuditEvent::new(user, None, "Users", what)));
        });
    }
}
