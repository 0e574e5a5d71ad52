//! Giving tables other names, and a table its first name only once it has its rows.

use std::sync::Arc;

use super::Engine;
use crate::catalog::{Catalog, TABLES_FOLDER};
use crate::limits::MAX_TABLES;
use crate::table_name::TableId;
use crate::{Error, Platform, Result, Table, TableName, TableSchema};

/// A change of names in the catalog.
pub enum NameChange {
    /// The first table takes the second name, which must be free.
    Rename(TableName, TableName),
    /// Each of two tables takes the other's name.
    Exchange(TableName, TableName),
}

/// A table that the catalog does not name yet. If this is dropped, or the process ends, its files go.
pub struct UnlistedTable<'a> {
    engine: &'a Engine,
    id: TableId,
    table: Arc<Table>,
    /// The engine's, when the table was made.
    term: u64,
    platform: Platform,
    may_be_listed: bool,
}

impl Catalog {
    fn take(&mut self, TableName { database, table }: &TableName) -> Result<TableId> {
        let unknown = || Error::UnknownTable { database: database.clone(), table: table.clone() };
        self.tables_of(database)?.remove(table).ok_or_else(unknown)
    }

    /// Fails if the name is taken, or there are too many tables.
    pub(super) fn add(&mut self, name: &TableName, id: TableId) -> Result<()> {
        let TableName { database, table } = name.clone();
        if self.tables_of(&database)?.insert(table.clone(), id).is_some() {
            return Err(Error::TableExists { database, table });
        }
        if self.listed().map(|(_, tables)| tables.len()).sum::<usize>() > MAX_TABLES {
            return Err(Error::Limit(format!("Cannot make table `{table}`: there may be at most {MAX_TABLES}")));
        }
        Ok(())
    }
}

impl Engine {
    /// Makes the changes in order, all or none, and durably. Those who hold a table go on using it.
    pub fn rename_tables(&self, changes: &[NameChange]) -> Result<()> {
        self.change(|catalog| {
            for change in changes {
                let (NameChange::Rename(from, to) | NameChange::Exchange(from, to)) = change;
                let id = catalog.take(from)?;
                if matches!(change, NameChange::Exchange(..)) && from != to {
                    let other = catalog.take(to)?;
                    catalog.add(from, other)?;
                }
                catalog.add(to, id)?;
            }
            Ok(None)
        })
    }

    /// Makes an empty table that is to have this name, and that nobody else can find until then.
    pub fn create_unlisted(&self, name: TableName, schema: TableSchema) -> Result<UnlistedTable<'_>> {
        schema.validate()?;
        let in_doubt = self.changing.lock();
        in_doubt.clone().map_or(Ok(()), Err)?;
        let (term, platform, mut state) = (self.term(), self.writing_platform(), self.state.write());
        state.catalog.tables_of(&name.database)?;
        let id = TableId(state.catalog.next_table);
        state.catalog.next_table += 1;
        drop((state, in_doubt));
        let table = Table::create(self.context(&platform, id, name), schema);
        let table = table.inspect_err(|error| {
            self.disk.note_failure(error);
            platform.discard(&id.folder(&self.folder));
        })?;
        Ok(UnlistedTable { engine: self, id, table, term, platform, may_be_listed: false })
    }
}

impl UnlistedTable<'_> {
    /// For writing its rows.
    pub fn table(&self) -> &Arc<Table> {
        &self.table
    }

    /// Gives it its name, durably and with all its rows. A table that has the name is dropped in the same step if it
    /// `replaces`, and is otherwise an error.
    pub fn list(mut self, replaces: bool) -> Result<()> {
        let (engine, name) = (self.engine, self.table.name());
        self.table.commit_all()?;
        self.platform.sync(&engine.folder.join(TABLES_FOLDER))?;
        engine.change(|catalog| {
            if engine.term() != self.term {
                return Err(engine.not_the_writer());
            }
            if replaces {
                catalog.tables_of(&name.database)?.remove(&name.table);
            }
            catalog.add(&name, self.id)?;
            self.may_be_listed = true;
            Ok(Some((self.id, self.table.clone())))
        })
    }
}

impl Drop for UnlistedTable<'_> {
    fn drop(&mut self) {
        // After a failure to store the catalog, the next start decides.
        if !self.may_be_listed {
            self.table.retire();
            self.platform.discard(&self.id.folder(&self.engine.folder));
        }
    }
}
