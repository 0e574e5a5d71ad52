//! The ways in which a request says who sends it.

use axum::http::header::AUTHORIZATION;
use axum::http::request::Parts;
use base64::prelude::{BASE64_STANDARD, Engine};
use grainlog_types::{Error, ErrorCode, Result};

use super::Peer;
use crate::access::{Gate, TOKEN_PREFIX, User};

/// ClickHouse's names in a URL, and InfluxDB's.
pub(crate) const USER_PARAMETERS: [&str; 2] = ["user", "u"];
pub(crate) const PASSWORD_PARAMETERS: [&str; 2] = ["password", "p"];

#[derive(Default)]
pub(crate) struct Credentials {
    name: String,
    password: String,
}

impl Credentials {
    /// They may come in several ways at once, but must then agree.
    pub(crate) fn of(head: &Parts, has_users: bool) -> Result<Self> {
        let header =
            |name| head.headers.get(name).map(|value| String::from_utf8_lossy(value.as_bytes())).unwrap_or_default();
        let mut credentials = Self::default();
        for (key, value) in form_urlencoded::parse(head.uri.query().unwrap_or_default().as_bytes()) {
            if USER_PARAMETERS.contains(&&*key) {
                credentials.add(&value, "")?;
            } else if PASSWORD_PARAMETERS.contains(&&*key) {
                credentials.add("", &value)?;
            }
        }
        credentials.add(&header("x-clickhouse-user"), &header("x-clickhouse-key"))?;

        let authorization = header(AUTHORIZATION.as_str());
        let (scheme, secret) = authorization.split_once(' ').unwrap_or((&authorization, ""));
        let pair = match scheme.to_ascii_lowercase().as_str() {
            "" => return Ok(credentials),
            // InfluxDB's clients cannot be told to send no token, and Elastic's bring the key of their last server.
            "token" | "apikey" if !has_users => return Ok(credentials),
            "token" | "bearer" => secret.trim().to_owned(),
            // Some shippers put a key in Base64 themselves, and others send it as it is typed.
            "apikey" if secret.contains(':') || secret.trim().starts_with(TOKEN_PREFIX) => secret.trim().to_owned(),
            "basic" | "apikey" => {
                String::from_utf8_lossy(&BASE64_STANDARD.decode(secret.trim()).unwrap_or_default()).into_owned()
            }
            _ => String::new(),
        };
        let (name, password) = pair.split_once(':').or(pair.starts_with(TOKEN_PREFIX).then_some(("", &pair))).ok_or_else(|| {
            failed("The Authorization header must be Basic, or else Bearer, Token or ApiKey with a token or user:password")
        })?;
        credentials.add(name, password)?;
        Ok(credentials)
    }

    fn add(&mut self, name: &str, password: &str) -> Result<()> {
        for (known, given) in [(&mut self.name, name), (&mut self.password, password)] {
            if known.is_empty() {
                given.clone_into(known);
            } else if !given.is_empty() && known != given {
                return Err(failed("The request holds two different users or passwords"));
            }
        }
        Ok(())
    }

    pub(crate) fn are_missing(&self) -> bool {
        self.name.is_empty() && self.password.is_empty()
    }

    pub(crate) fn authenticate(&self, gate: &Gate, peer: &Peer) -> Result<User> {
        let Self { name, password } = self;
        let user = match peer.certified_user().filter(|user| user.is_claimed_by(name, password)) {
            Some(user) => user.check_current().map(|()| user.clone()),
            None => gate.authenticate(name, password),
        };
        match &user {
            Ok(user) => gate.note_login(peer.address(), user, "http"),
            // A client may try without credentials first, to learn which kind is wanted.
            Err(_) if self.are_missing() => {}
            Err(_) => gate.note_failed_login(peer.address(), name, "http"),
        }
        user
    }
}

fn failed(message: &str) -> Error {
    Error::new(ErrorCode::AuthenticationFailed, message)
}
