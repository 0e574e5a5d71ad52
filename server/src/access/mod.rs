//! Who may connect, and how: users, TLS, and a cap on connections. Every listener goes through one [`Gate`].

mod audit;
mod connection;
mod name;
mod options;
mod port;
mod sender_key;
mod tls;
mod token;
mod user;
mod users;
mod users_file;
mod users_line;

use std::net::{SocketAddr, TcpListener};
use std::sync::atomic::{AtomicU64, Ordering::Relaxed};
use std::sync::{Arc, OnceLock, Weak};
use std::time::Duration;

use anyhow::{Context, ensure};
use grainlog_sql::{Database, Rights};
use grainlog_types::{Error, ErrorCode, Result};
use parking_lot::{Mutex, RwLock};
use rustls::ServerConfig;
use tracing::warn;

pub(crate) use self::connection::Connection;
pub use self::name::parse_name;
pub(crate) use self::options::{AccessOptions, ConnectionLimits};
pub(crate) use self::port::{Port, PortCounts, Slot};
pub(crate) use self::token::TOKEN_PREFIX;
pub use self::token::Token;
pub(crate) use self::user::User;
use self::users::Users;
pub use self::users_file::{UserEntry, UsersFile};
pub use self::users_line::{parse_grant, parse_rights, parse_row_filter};

/// How long a new peer has for all of TLS's handshake, and again for saying who it is.
pub(crate) const HANDSHAKE_TIMEOUT: Duration = Duration::from_secs(10);

/// The name that clients send when they are given none.
const DEFAULT_USER: &str = "default";

/// Decides who is let in, on every port.
pub(crate) struct Gate {
    options: AccessOptions,
    /// With no users, everyone is let in as an admin named `default`.
    users: Option<Users>,
    anonymous: User,
    tls: RwLock<Option<Arc<ServerConfig>>>,
    ports: Mutex<Vec<Arc<PortCounts>>>,
    failed_logins: AtomicU64,
    /// Whose audit log gets the logins.
    audited: OnceLock<Weak<Database>>,
}

impl Gate {
    pub(crate) fn open(options: &AccessOptions) -> anyhow::Result<Arc<Self>> {
        Ok(Arc::new(Self {
            users: options.users.as_deref().map(Users::load).transpose()?,
            anonymous: User::new(grainlog_sql::User::new(DEFAULT_USER, Rights::Admin), None),
            tls: RwLock::new(tls::server_config(options)?),
            options: options.clone(),
            ports: Mutex::default(),
            failed_logins: AtomicU64::new(0),
            audited: OnceLock::new(),
        }))
    }

    /// Reads the users and the certificate again. If either is bad, nothing changes.
    pub(crate) fn reload(&self) -> anyhow::Result<()> {
        let tls = tls::server_config(&self.options)?;
        self.note_user_changes(self.users.as_ref().map(Users::reload).transpose()?.unwrap_or_default());
        *self.tls.write() = tls;
        Ok(())
    }

    pub(crate) fn has_users(&self) -> bool {
        self.users.is_some()
    }

    pub(crate) fn has_tls(&self) -> bool {
        self.options.tls_cert.is_some()
    }

    pub(crate) fn tls(&self) -> Option<Arc<ServerConfig>> {
        self.tls.read().clone()
    }

    pub(crate) fn limits(&self) -> ConnectionLimits {
        self.options.limits
    }

    pub(crate) fn host_names(&self) -> &[String] {
        &self.options.host_name
    }

    /// `flag` is the one that named the address.
    pub(crate) fn listen(&self, flag: &str, address: SocketAddr) -> anyhow::Result<TcpListener> {
        self.check_address(flag, address)?;
        TcpListener::bind(address)
            .with_context(|| format!("Cannot listen on {address} (choose another address with {flag})"))
    }

    /// Refuses to open a server with no users to other machines, unless that was asked for.
    pub(crate) fn check_address(&self, flag: &str, address: SocketAddr) -> anyhow::Result<()> {
        if address.ip().to_canonical().is_loopback() {
            return Ok(());
        }
        if !self.has_users() {
            ensure!(
                self.options.allow_anonymous,
                "{flag} {address} is open to other machines, and no password protects it. \
                 Make a user with `grainlog user set` and pass --users FILE, or pass --allow-anonymous"
            );
            warn!(%address, "Anyone who can reach this address can read and change everything");
        } else if !self.has_tls() {
            warn!(%address, "Passwords and logs cross the network unencrypted. Pass --tls-cert and --tls-key");
        }
        Ok(())
    }

    /// The connection slots of one listener. Each has its own, so that a flood on one leaves the others open.
    pub(crate) fn port(self: &Arc<Self>, name: &'static str) -> Port {
        let counts = Arc::new(PortCounts::new(name));
        self.ports.lock().push(counts.clone());
        Port::new(self.clone(), counts)
    }

    /// The user, if that is known without the slow hash: with no users, for a token, or for a password that was right before.
    pub(crate) fn recognise(&self, name: &str, password: &str) -> Option<User> {
        let name = or_default(name);
        match &self.users {
            Some(users) => {
                let holder = users.holder_of(password).filter(|user| user.answers_to(name));
                holder.or_else(|| users.recognise(name, password))
            }
            // A password is refused and not ignored, so that nobody believes that one protects the server.
            None => (name == DEFAULT_USER && password.is_empty()).then(|| self.anonymous.clone()),
        }
    }

    /// Blocks for tens of milliseconds, unless [`Self::recognise`] knows the answer.
    pub(crate) fn authenticate(&self, name: &str, password: &str) -> Result<User> {
        let verify = || self.users.as_ref()?.verify(or_default(name), password);
        self.recognise(name, password).or_else(verify).ok_or_else(|| {
            let cause = match self.users {
                Some(_) if password.is_empty() => "this server needs a user and a password",
                Some(_) if password.starts_with(TOKEN_PREFIX) => "the token is wrong, revoked or expired",
                Some(_) => "the password is wrong, or there is no such user",
                None => "the only user is `default`, with no password",
            };
            self.refuse(cause)
        })
    }

    /// As they are now. `None` if there is no such user.
    pub(crate) fn rights_of(&self, name: &str) -> Option<grainlog_sql::User> {
        let anonymous = || (name == DEFAULT_USER).then(|| self.anonymous.clone());
        self.users.as_ref().map_or_else(anonymous, |users| users.named(name)).map(|user| user.rights().clone())
    }

    fn refuse(&self, cause: &str) -> Error {
        self.failed_logins.fetch_add(1, Relaxed);
        Error::new(ErrorCode::AuthenticationFailed, format!("Authentication failed: {cause}"))
    }

    pub(crate) fn failed_logins(&self) -> u64 {
        self.failed_logins.load(Relaxed)
    }

    pub(crate) fn port_counts(&self) -> Vec<Arc<PortCounts>> {
        self.ports.lock().clone()
    }
}

fn or_default(name: &str) -> &str {
    if name.is_empty() { DEFAULT_USER } else { name }
}
