//! Who runs a statement, and what they may do.

use std::fmt;
use std::str::FromStr;

use grainlog_types::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use crate::error::bad_arguments;

/// Each includes those before it.
#[derive(Clone, Copy, Debug, PartialEq, Eq, PartialOrd, Ord, Serialize, Deserialize)]
pub enum Rights {
    /// Queries, and whatever changes only the session.
    Read,
    /// What a shipper needs: to add rows, tables and databases.
    Write,
    /// To change or remove what is stored, and to see and stop other users' queries.
    Admin,
}

/// Someone whom the caller has authenticated.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    /// As it logs in.
    pub name: String,
    /// What it may do.
    pub rights: Rights,
}

/// The one user of a server that has none configured.
impl Default for User {
    fn default() -> Self {
        Self { name: "default".to_owned(), rights: Rights::Admin }
    }
}

impl User {
    /// `action` completes "… may not", as in "send lines".
    pub fn require(&self, needed: Rights, action: &str) -> Result<()> {
        let Self { name, rights } = self;
        if *rights >= needed {
            return Ok(());
        }
        let message = format!("User `{name}` has {rights} rights and may not {action}, which needs {needed} rights");
        Err(Error::new(ErrorCode::AccessDenied, message))
    }

    /// Whether this user may see and stop the other's queries, whose text can hold anything.
    pub(crate) fn oversees(&self, other: &Self) -> bool {
        self.rights == Rights::Admin || self.name == other.name
    }
}

impl fmt::Display for Rights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        })
    }
}

impl FromStr for Rights {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = [Self::Read, Self::Write, Self::Admin].into_iter().find(|rights| rights.to_string() == text);
        found.ok_or_else(|| bad_arguments(format!("Rights are read, write or admin, not `{text}`")))
    }
}
