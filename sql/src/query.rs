//! A statement as a client hands it over.

use std::net::IpAddr;

/// One statement, and what the client sent with it.
#[derive(Clone, Debug, Default)]
pub struct Query {
    /// Its text.
    pub sql: String,
    /// If this is empty, one is made up.
    pub id: String,
    /// For this query alone. Its own SETTINGS override them.
    pub settings: Vec<(String, String)>,
    /// The values of `{name:Type}`, escaped as in TabSeparated.
    pub parameters: Vec<(String, String)>,
    /// If not empty, the current database for this query alone.
    pub database: String,
    /// Refuses a statement that would change a table or a database.
    pub read_only: bool,
    /// Where it came from, for the audit log.
    pub client: Option<IpAddr>,
}
