//! Who runs a statement, and what they may do.

use std::fmt;
use std::str::FromStr;

use grainlog_engine::SYSTEM_DATABASE;
use grainlog_types::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use crate::error::bad_arguments;
use crate::grant::Grant;

/// What a user may do to the tables that they see.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub enum Rights {
    /// What a shipper needs: to add rows, tables and databases. It reads no row.
    Ingest,
    /// To read rows.
    Read,
    /// Both of those.
    Write,
    /// Also to change or remove what is stored.
    Admin,
}

impl Rights {
    const ALL: [Self; 4] = [Self::Ingest, Self::Read, Self::Write, Self::Admin];

    /// Whether these allow all that `needed` does.
    pub fn include(self, needed: Self) -> bool {
        self == needed || self == Self::Admin || (self == Self::Write && needed != Self::Admin)
    }
}

/// Someone whom the caller has authenticated.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct User {
    /// As it logs in.
    pub name: String,
    /// What it may do.
    pub rights: Rights,
    /// The only databases and tables that it sees. With none listed, it sees all.
    pub only: Vec<Grant>,
    /// A search that limits each read to the rows that it finds.
    pub rows: Option<String>,
}

/// The one user of a server that has none configured.
impl Default for User {
    fn default() -> Self {
        Self::new("default", Rights::Admin)
    }
}

impl User {
    /// With these rights to every row of every table.
    pub fn new(name: &str, rights: Rights) -> Self {
        Self { name: name.to_owned(), rights, only: Vec::new(), rows: None }
    }

    /// `action` completes "… may not", as in "send lines".
    pub fn require(&self, needed: Rights, action: &str) -> Result<()> {
        let Self { name, rights, .. } = self;
        if rights.include(needed) {
            return Ok(());
        }
        let message = format!("User `{name}` has {rights} rights and may not {action}, which needs {needed} rights");
        Err(Error::new(ErrorCode::AccessDenied, message))
    }

    /// Whether it may know of a table, and use it as far as its rights go.
    pub fn sees(&self, database: &str, table: &str) -> bool {
        self.only.is_empty() || database == SYSTEM_DATABASE || self.only.iter().any(|it| it.covers(database, table))
    }

    /// Whether it may read each row of the tables that it sees, and so know their number, size and times.
    pub fn sees_all_rows(&self) -> bool {
        self.rights.include(Rights::Read) && self.rows.is_none()
    }

    /// Whether any table or row is hidden from it, and so whatever tells of the server as a whole.
    pub fn is_confined(&self) -> bool {
        !self.only.is_empty() || !self.sees_all_rows()
    }

    /// Whether this user may see and stop the other's queries and alerts, whose text can hold anything.
    pub(crate) fn oversees(&self, other: &Self) -> bool {
        self.oversees_all() || self.name == other.name
    }

    pub(crate) fn oversees_all(&self) -> bool {
        self.rights == Rights::Admin && !self.is_confined()
    }
}

impl fmt::Display for Rights {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(match self {
            Self::Ingest => "ingest",
            Self::Read => "read",
            Self::Write => "write",
            Self::Admin => "admin",
        })
    }
}

impl FromStr for Rights {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let found = Self::ALL.into_iter().find(|rights| rights.to_string() == text);
        found.ok_or_else(|| bad_arguments(format!("Rights are ingest, read, write or admin, not `{text}`")))
    }
}
