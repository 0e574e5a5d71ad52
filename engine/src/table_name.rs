//! What a table is known by: an id for good, and a name that may change while it is open.

use std::fmt;

use parking_lot::RwLock;

/// Files are named by id, so a table's name may hold any character.
#[derive(Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
pub(crate) struct TableId(pub(crate) u64);

/// What the catalog knows a table by.
#[derive(Clone, Debug, PartialEq, Eq, PartialOrd, Ord, Hash)]
pub struct TableName {
    /// The database that it is in.
    pub database: String,
    /// Its name within that.
    pub table: String,
}

impl TableName {
    /// The table of this name in this database.
    pub fn new(database: &str, table: &str) -> Self {
        Self { database: database.to_owned(), table: table.to_owned() }
    }
}

impl fmt::Display for TableName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "{:?}.{:?}", self.database, self.table)
    }
}

pub(crate) struct CurrentName(RwLock<TableName>);

impl CurrentName {
    pub(crate) fn new(name: TableName) -> Self {
        Self(RwLock::new(name))
    }

    pub(crate) fn get(&self) -> TableName {
        self.0.read().clone()
    }

    pub(crate) fn set(&self, name: TableName) {
        *self.0.write() = name;
    }
}

impl fmt::Display for CurrentName {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        self.0.read().fmt(f)
    }
}
