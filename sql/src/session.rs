//! A client's statements, and the state that lasts between them.

use std::sync::Arc;
use std::time::SystemTime;

use grainlog_engine::ReadProgress;
use grainlog_types::{Error, ErrorCode, Result};

use crate::context::Context;
use crate::memory::QueryMemory;
use crate::process::RunningQuery;
use crate::settings::{Format, Settings};
use crate::statement::{self, Effect};
use crate::syntax::Parser;
use crate::syntax::ast::Statement;
use crate::{Database, Insert, Rights, Rows, User, Written, limits};

/// One statement, and what the client sent with it.
#[derive(Clone, Debug, Default)]
pub struct Query {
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
}

pub enum Outcome {
    /// The statement has run. What it wrote is fsynced and visible.
    Done {
        written: Written,
    },
    Rows(Rows),
    Insert(Insert),
}

/// The current database, and what SET has changed.
pub struct Session {
    database: Arc<Database>,
    user: Arc<User>,
    current_database: String,
    settings: Settings,
}

impl Session {
    pub(crate) fn new(database: Arc<Database>, user: User, current_database: String) -> Self {
        Self { database, user: Arc::new(user), current_database, settings: Settings::default() }
    }

    pub fn user(&self) -> &User {
        &self.user
    }

    /// Starts a statement. `progress` counts its reads and cancels it, and must serve no other.
    pub fn execute(&mut self, query: Query, progress: Arc<ReadProgress>) -> Result<Outcome> {
        let mut context = Context {
            database: self.database.clone(),
            user: self.user.clone(),
            current_database: if query.database.is_empty() { &self.current_database } else { &query.database }.clone(),
            settings: self.settings.clone(),
            progress,
            memory: Arc::new(QueryMemory::new(self.database.memory.clone())),
            started: SystemTime::now(),
        };
        context.progress.count_memory_in(Arc::<QueryMemory>::downgrade(&context.memory));
        let mut running = self.database.processes.start(&query, &context);
        let (effect, name) = match self.run(&query, &mut context, &mut running) {
            Ok(started) => started,
            Err(error) => return Err(running.fail(error)),
        };
        let format = Format { name, settings: context.settings };
        match effect {
            Effect::Done(written) => {
                running.written = written;
                running.finish(Ok(Outcome::Done { written }))
            }
            Effect::Rows(fields, blocks) => Ok(Outcome::Rows(Rows::new(fields, format, blocks, running))),
            Effect::Insert(writer) => Ok(Outcome::Insert(Insert::new(*writer, format, running))),
        }
    }

    /// Gives the FORMAT clause too.
    fn run(
        &mut self,
        query: &Query,
        context: &mut Context,
        running: &mut RunningQuery,
    ) -> Result<(Effect, Option<String>)> {
        let mut parser = Parser::new(&query.sql, &query.parameters);
        let request = parser.request()?;
        running.kind = request.statement.kind();
        if matches!(request.statement, Statement::Insert { .. }) {
            running.keep_text(parser.parsed_text().len());
        }
        if !query.database.is_empty() {
            self.database.require_database(&query.database)?;
        }
        context.settings.assign(&query.settings)?;
        context.settings.assign(&request.settings)?;
        let needed = request.statement.needed_rights();
        if needed > Rights::Read {
            self.user.require(needed, &format!("run {}", running.kind.to_uppercase()))?;
        }
        let is_kill = matches!(request.statement, Statement::KillQuery { .. });
        if !is_kill {
            limits::check_running(running.crowd)?;
        }
        // Anyone may stop their own queries, but not from a link or an image that a page can make a browser fetch.
        if query.read_only && (needed > Rights::Read || is_kill) {
            let message = "This request may only read. Over HTTP, send the statement with POST";
            return Err(Error::new(ErrorCode::Readonly, message));
        }
        if context.settings.readonly != 0 && needed > Rights::Read {
            return Err(Error::new(ErrorCode::Readonly, "The setting readonly allows only statements that read"));
        }
        running.obey_limits(&context.settings)?;
        let effect = statement::run(request.statement, &mut parser, context, self)?;
        running.has_started = true;
        Ok((effect, request.format))
    }

    pub(crate) fn use_database(&mut self, name: String) -> Result<()> {
        self.database.require_database(&name)?;
        self.current_database = name;
        Ok(())
    }

    /// Changes all of the settings, or none.
    pub(crate) fn set(&mut self, assignments: &[(String, String)]) -> Result<()> {
        let mut settings = self.settings.clone();
        settings.assign(assignments)?;
        self.settings = settings;
        Ok(())
    }
}
