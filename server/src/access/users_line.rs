//! One line of the users file. Each starts with its user's name, so their order does not matter.
//!
//! ```text
//! name:rights:hash[:key]          Argon2's PHC string, and the public key for the line port
//! name:only:database[.table]      any number of these
//! name:rows:search
//! name:token:label:hash[:time]    any number of these
//! ```

use std::fmt;
use std::str::FromStr;

use anyhow::{Context, Result, anyhow, bail, ensure};
use argon2::{Algorithm, Params, PasswordHash};
use grainlog_sql::{Grant, Rights};
use grainlog_types::Field;

use super::name::parse_name;
use super::sender_key::SenderKey;
use super::token::Token;

#[derive(Clone, PartialEq, Eq)]
pub(super) struct UserLine {
    pub(super) name: String,
    pub(super) fact: Fact,
}

/// What a line says of its user.
#[derive(Clone, PartialEq, Eq)]
pub(super) enum Fact {
    Login(Box<Login>),
    Only(Grant),
    Rows(String),
    Token(Token),
}

#[derive(Clone, PartialEq, Eq)]
pub(super) struct Login {
    pub(super) rights: Rights,
    pub(super) hash: PasswordHash,
    pub(super) key: Option<SenderKey>,
}

/// In any letter case.
pub fn parse_rights(text: &str) -> Result<Rights> {
    text.to_ascii_lowercase().parse().map_err(|_| anyhow!("the rights are one of ingest, read, write and admin"))
}

/// `DB` or `DB.TABLE`.
pub fn parse_grant(text: &str) -> Result<Grant> {
    text.parse().map_err(|error: grainlog_types::Error| anyhow!(error.message))
}

/// Refuses a search that no table could answer. An empty one, as an unset shell variable gives, would hide nothing.
pub fn parse_row_filter(text: &str) -> Result<String> {
    let search = text.trim();
    ensure!(!search.is_empty(), "the row filter is empty. Write a search, such as tenant:\"pay\"");
    ensure!(!search.contains(char::is_control), "a row filter is one line, with no control characters");
    grainlog_search::translate_row_filter(search, &Vec::<Field>::new()).map_err(|error| anyhow!(error.message))?;
    Ok(search.to_owned())
}

impl FromStr for UserLine {
    type Err = anyhow::Error;

    fn from_str(line: &str) -> Result<Self> {
        let [name, kind, rest] = line.splitn(3, ':').map(str::trim).collect::<Vec<_>>()[..] else {
            bail!("a line is name:rights:hash");
        };
        let fact = match kind.to_ascii_lowercase().as_str() {
            "only" => Fact::Only(parse_grant(rest)?),
            "rows" => Fact::Rows(parse_row_filter(rest)?),
            "token" => Fact::Token(rest.parse()?),
            rights => Fact::Login(Box::new(parse_login(rights, rest)?)),
        };
        Ok(Self { name: parse_name(name)?, fact })
    }
}

/// No message quotes the hash, which may be a password written in by mistake.
fn parse_login(rights: &str, secrets: &str) -> Result<Login> {
    let rights = parse_rights(rights)?;
    let (hash, key) = secrets.split_once(':').map_or((secrets, None), |(hash, key)| (hash.trim(), Some(key.trim())));
    let is_argon2 = |hash: &PasswordHash| {
        hash.hash.is_some() && Algorithm::new(hash.algorithm.as_str()).is_ok() && Params::try_from(hash).is_ok()
    };
    let hash = PasswordHash::new(hash).ok().filter(is_argon2);
    let hash = hash.context("the third field is no Argon2 hash. Set a password with `grainlog user set`")?;
    Ok(Login { rights, hash, key: key.map(str::parse).transpose()? })
}

impl fmt::Display for UserLine {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{}:", self.name)?;
        match &self.fact {
            Fact::Login(login) => {
                write!(f, "{}:{}", login.rights, login.hash)?;
                login.key.iter().try_for_each(|key| write!(f, ":{key}"))
            }
            Fact::Only(grant) => write!(f, "only:{grant}"),
            Fact::Rows(search) => write!(f, "rows:{search}"),
            Fact::Token(token) => write!(f, "token:{token}"),
        }
    }
}
