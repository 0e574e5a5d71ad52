//! What one statement runs with.

use std::sync::Arc;
use std::time::SystemTime;

use grainlog_engine::{ReadProgress, Table};
use grainlog_types::Result;

use crate::execute::Executor;
use crate::memory::QueryMemory;
use crate::settings::Settings;
use crate::syntax::ast::TableName;
use crate::write::refuse_system;
use crate::{Database, User};

/// So that a small machine still runs, and tests, the plans that a large one does.
const MIN_THREAD_LIMIT: usize = 4;

pub(crate) struct Context {
    pub database: Arc<Database>,
    pub user: Arc<User>,
    pub current_database: String,
    pub settings: Settings,
    pub progress: Arc<ReadProgress>,
    pub memory: Arc<QueryMemory>,
    /// What `now()` gives throughout the statement.
    pub started: SystemTime,
}

impl Context {
    pub(crate) fn database_of<'a>(&'a self, name: &'a TableName) -> &'a str {
        name.database.as_deref().unwrap_or(&self.current_database)
    }

    /// A stored table.
    pub(crate) fn table(&self, name: &TableName) -> Result<Arc<Table>> {
        refuse_system(self.database_of(name))?;
        Ok(self.database.engine.table(self.database_of(name), &name.table)?)
    }

    pub(crate) fn executor(&self) -> Executor {
        let threads = match self.settings.options.read.max_threads {
            0 => self.database.cores,
            // The system shares the cores out by thread, so any more would only take from ingest and other queries.
            threads => threads.min(self.database.cores.max(MIN_THREAD_LIMIT)),
        };
        Executor { progress: self.progress.clone(), memory: self.memory.clone(), threads, trace: None }
    }
}
