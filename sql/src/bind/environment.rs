//! What the binder needs to know of the statement and the server around a query.

use std::sync::Arc;
use std::time::SystemTime;

use grainlog_engine::{ReadProgress, SYSTEM_DATABASE, Snapshot, TableSchema};
use grainlog_types::{Block, Error, ErrorCode, Field, Result};

use crate::User;
use crate::expr::DeferredValue;
use crate::grant::{Grant, is_covered};
use crate::memory::QueryMemory;
use crate::plan::{Deferred, FullTableName, StoredExpressions, Tables};
use crate::settings::Settings;

pub(crate) trait Environment: Tables {
    fn settings(&self) -> &Settings;

    fn current_database(&self) -> &str;

    fn user(&self) -> &User;

    /// `None` if the server has closed it, or there is no server.
    fn native_port(&self) -> Option<u16>;

    /// Whether a table of the database `system` is scanned as a user's table is, and not made for the query.
    fn is_stored_system_table(&self, table: &str) -> Result<bool>;

    /// Whether it is a materialized view's query, to which its source table is just one write.
    fn is_of_materialized_view(&self) -> bool;

    /// When the statement began.
    fn started(&self) -> SystemTime;

    fn progress(&self) -> &Arc<ReadProgress>;

    fn memory(&self) -> &QueryMemory;

    /// The columns of a table of the database `system`.
    fn system_fields(&self, table: &str) -> Result<Vec<Field>>;

    fn stored_expressions(&self, schema: &Arc<TableSchema>) -> StoredExpressions;

    /// Finds a value now, for a query whose shape depends on it.
    fn evaluate(&self, deferred: Deferred) -> Result<DeferredValue>;
}

/// The same statement, within a view.
pub(super) struct InView<'a> {
    pub outer: &'a dyn Environment,
    /// The current one.
    pub database: &'a str,
    /// The grants of whoever made the view.
    pub only: &'a [Grant],
}

impl InView<'_> {
    /// A view reads with its reader's rights. Its maker's limits hold too, or it could make an admin fetch for them.
    fn check_reach(&self, database: &str, table: &str) -> Result<()> {
        let user = self.outer.user();
        if !user.sees(database, table) {
            return Err(user.denial("has no rights to a table that the view reads"));
        }
        if is_covered(self.only, database, table) || (database, table) == (SYSTEM_DATABASE, "one") {
            return Ok(());
        }
        let message = format!("A view by a user who is limited to some tables cannot read `{database}`.`{table}`");
        Err(Error::new(ErrorCode::AccessDenied, message))
    }
}

impl Tables for InView<'_> {
    fn snapshot(&self, name: &FullTableName) -> Result<Snapshot> {
        self.check_reach(&name.database, &name.table).and_then(|()| self.outer.snapshot(name))
    }

    fn system_rows(&self, table: &str, about: Option<&str>) -> Result<Block> {
        self.outer.system_rows(table, about)
    }
}

impl Environment for InView<'_> {
    fn settings(&self) -> &Settings {
        self.outer.settings()
    }

    fn current_database(&self) -> &str {
        self.database
    }

    fn user(&self) -> &User {
        self.outer.user()
    }

    fn native_port(&self) -> Option<u16> {
        self.outer.native_port()
    }

    fn is_stored_system_table(&self, table: &str) -> Result<bool> {
        self.outer.is_stored_system_table(table)
    }

    fn is_of_materialized_view(&self) -> bool {
        self.outer.is_of_materialized_view()
    }

    fn started(&self) -> SystemTime {
        self.outer.started()
    }

    fn progress(&self) -> &Arc<ReadProgress> {
        self.outer.progress()
    }

    fn memory(&self) -> &QueryMemory {
        self.outer.memory()
    }

    fn system_fields(&self, table: &str) -> Result<Vec<Field>> {
        self.check_reach(SYSTEM_DATABASE, table).and_then(|()| self.outer.system_fields(table))
    }

    fn stored_expressions(&self, schema: &Arc<TableSchema>) -> StoredExpressions {
        self.outer.stored_expressions(schema)
    }

    fn evaluate(&self, deferred: Deferred) -> Result<DeferredValue> {
        self.outer.evaluate(deferred)
    }
}
