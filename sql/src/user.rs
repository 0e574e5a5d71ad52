//! Who runs a statement, and what they may do.

use std::fmt;
use std::str::FromStr;

use grainlog_engine::{DEFAULT_DATABASE, Error as EngineError, SYSTEM_DATABASE};
use grainlog_types::{Error, ErrorCode, Result};
use serde::{Deserialize, Serialize};

use crate::error::bad_arguments;
use crate::grant::{Grant, is_covered};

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

    /// As in `read, only pay, rows tenant:"pay"`.
    pub fn describe_rights(&self) -> String {
        let limits = self.only.iter().map(|grant| format!(", only {grant}"));
        let limits = limits.chain(self.rows.iter().map(|search| format!(", rows {search}")));
        format!("{}{}", self.rights, String::from_iter(limits))
    }

    /// `action` completes "… may not", as in "send lines".
    pub fn require(&self, needed: Rights, action: &str) -> Result<()> {
        match self.rights {
            rights if rights.include(needed) => Ok(()),
            rights => {
                Err(self.denial(&format!("has {rights} rights and may not {action}, which needs {needed} rights")))
            }
        }
    }

    /// For an `action` that reaches every row of a table.
    pub(crate) fn require_no_row_filter(&self, action: &str) -> Result<()> {
        self.rows.as_ref().map_or(Ok(()), |_| Err(self.denial(&format!("has a row filter, and may not {action}"))))
    }

    /// `why` follows the user's name.
    pub(crate) fn denial(&self, why: &str) -> Error {
        Error::new(ErrorCode::AccessDenied, format!("User `{}` {why}", self.name))
    }

    /// Whether it may know of a table, and use it as far as its rights go. An empty `table` is the whole database.
    pub fn sees(&self, database: &str, table: &str) -> bool {
        database == SYSTEM_DATABASE || is_covered(&self.only, database, table)
    }

    /// Whether it sees any table of a database.
    pub(crate) fn sees_into(&self, database: &str) -> bool {
        self.sees(database, "") || self.only.iter().any(|grant| grant.lies_in(database))
    }

    /// Every client starts in `default`, so that one exists for everyone.
    pub(crate) fn knows_of(&self, database: &str) -> bool {
        database == DEFAULT_DATABASE || self.sees_into(database)
    }

    /// For a read. A hidden table gives the error of a missing one.
    pub(crate) fn find_table(&self, database: &str, table: &str) -> Result<()> {
        if self.sees(database, table) {
            return Ok(());
        }
        Err(Error::from(match self.knows_of(database) {
            true => EngineError::UnknownTable { database: database.to_owned(), table: table.to_owned() },
            false => EngineError::UnknownDatabase(database.to_owned()),
        }))
    }

    /// Fails unless it has some table of the database, or may make one.
    pub fn require_some_of(&self, database: &str) -> Result<()> {
        if self.sees_into(database) { Ok(()) } else { self.require_table(database, "") }
    }

    /// For a change. The error is the same whether or not the table exists.
    pub fn require_table(&self, database: &str, table: &str) -> Result<()> {
        if self.sees(database, table) {
            return Ok(());
        }
        let own = Vec::from_iter(self.only.iter().map(Grant::to_string)).join(", ");
        let wanted = if table.is_empty() { format!("all of `{database}`") } else { format!("`{database}`.`{table}`") };
        Err(self.denial(&format!("is limited to {own}, and has no rights to {wanted}")))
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
