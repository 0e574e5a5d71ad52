//! A database or a table that a user is limited to.

use serde::{Deserialize, Serialize};

/// A whole database, or one table. Either may be yet to be made.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Grant {
    database: String,
    table: Option<String>,
}

impl Grant {
    pub(crate) fn covers(&self, database: &str, table: &str) -> bool {
        self.database == database && self.table.as_ref().is_none_or(|own| own == table)
    }
}
