//! A client's statements, and the state that lasts between them.

use std::rc::Rc;
use std::sync::Arc;
use std::time::SystemTime;

use grainlog_engine::{DEFAULT_DATABASE, ReadProgress};
use grainlog_functions::metered;
use grainlog_types::{Error, ErrorCode, Result};

use crate::bind::bind_query;
use crate::context::Context;
use crate::error::{bad_arguments, not_implemented};
use crate::memory::{FoldingMeter, QueryMemory};
use crate::process::{NewQuery, RunningQuery};
use crate::settings::{Format, Settings};
use crate::statement::{self, Change, Effect};
use crate::syntax::Parser;
use crate::syntax::ast::{Request, Statement};
use crate::{Database, Errand, Insert, Query, QueryPlan, Rows, User, Written, limits};

/// What has come of starting a statement.
pub enum Outcome {
    /// The statement has run.
    Done {
        /// It is fsynced and visible.
        written: Written,
    },
    /// A result, which is worked out as it is read.
    Rows(Rows),
    /// An INSERT that waits for its rows.
    Insert(Insert),
}

/// The current database, and what SET has changed.
pub struct Session {
    database: Arc<Database>,
    user: Arc<User>,
    current_database: String,
    settings: Settings,
    /// Whether another node has passed its statement on, so that this one must not.
    pub(crate) is_forwarded: bool,
}

impl Database {
    /// A session with every right.
    pub fn session(self: &Arc<Self>, database: &str) -> Result<Session> {
        self.session_for(User::default(), database)
    }

    /// A session that starts in `database`, or in `default` if that is empty.
    pub fn session_for(self: &Arc<Self>, user: User, database: &str) -> Result<Session> {
        let database = if database.is_empty() { DEFAULT_DATABASE } else { database };
        self.require_database(database, &user)?;
        let (current_database, settings) = (database.to_owned(), Settings::default());
        Ok(Session { database: self.clone(), user: Arc::new(user), current_database, settings, is_forwarded: false })
    }
}

impl Session {
    /// Whose rights its statements have.
    pub fn user(&self) -> &User {
        &self.user
    }

    /// The value that a setting of the formats has for a statement with these settings, even one that has failed.
    pub fn format_setting(&self, name: &str, own_settings: &[(String, String)]) -> String {
        let mut settings = self.settings.clone();
        for own in own_settings.iter().filter(|(own, _)| own == name) {
            // A wrong value is the statement's error, and changes nothing.
            _ = settings.assign(std::slice::from_ref(own));
        }
        settings.text_of(name).to_owned()
    }

    /// Starts a statement. `progress` counts its reads and cancels it, and must serve no other.
    pub fn execute(&mut self, query: Query, progress: Arc<ReadProgress>) -> Result<Outcome> {
        let (mut context, mut running) = self.start(&query, progress);
        let (_working, mut parser) = (running.working(), Parser::new(&query.sql, &query.parameters));
        let started = self.admit(&query, &mut parser, &mut context, &mut running).and_then(|(request, change)| {
            if change.is_some()
                && !self.is_forwarded
                && let Some(link) = self.database.link_to_writer(Errand::Statement)?
            {
                return Ok((statement::forward(request.statement, &query, link, &context)?, request.format));
            }
            let meter = Rc::new(FoldingMeter(context.memory.clone()));
            let effect =
                metered(meter, || statement::run(request.statement, (&mut parser, &query.parameters), &context));
            if let Some(change) = change {
                change.audit(effect.as_ref().map(Effect::rows_changed), &context);
            }
            let effect = effect?;
            self.obey(&effect).map(|()| (effect, request.format))
        });
        let (effect, name) = match started {
            Ok(started) => started,
            Err(error) => return Err(running.fail(error)),
        };
        running.has_started = true;
        let format = Format { name, settings: context.settings };
        let written = match effect {
            Effect::Rows(fields, group_keys, blocks) => {
                return Ok(Outcome::Rows(Rows::new(fields, format, blocks, running).grouped_by(group_keys)));
            }
            Effect::Insert(target) => return Ok(Outcome::Insert(Insert::new(target, format, running))),
            Effect::Done(written) => written,
            Effect::Use(_) | Effect::Set(_) => Written::default(),
        };
        running.written = written;
        running.finish(Ok(Outcome::Done { written }))
    }

    /// Binds a SELECT, for [`Self::execute_plan`] to run as often as wanted. It reads no row.
    ///
    /// It fails if the plan's shape would depend on the time or on a subquery's result, as with `LIMIT (SELECT …)`.
    pub fn plan(&mut self, query: &Query) -> Result<QueryPlan> {
        let (mut context, mut running) = self.start(query, Arc::default());
        let mut parser = Parser::new(&query.sql, &query.parameters);
        let bound = self.admit(query, &mut parser, &mut context, &mut running).and_then(|(it, _)| match it.statement {
            Statement::Query(select) => bind_query(&context, &select),
            _ => Err(bad_arguments("Only a SELECT has a plan")),
        });
        running.finish(bound.and_then(|bound| match bound.has_fixed_values {
            true => Err(not_implemented("Keeping a plan whose shape depends on the time or on a subquery's result")),
            false => Ok(bound.plan.without_unused_keys()),
        }))
    }

    /// As [`Self::execute`], for a plan made earlier or by another process. `query` gives its settings, and its id and
    /// text for the log.
    pub fn execute_plan(&mut self, plan: QueryPlan, query: &Query, progress: Arc<ReadProgress>) -> Result<Rows> {
        let (mut context, mut running) = self.start(query, progress);
        let (_working, fields) = (running.working(), plan.fields());
        running.kind = "Select";
        let admitted = context.settings.assign(&query.settings).and_then(|()| limits::check_running(running.crowd));
        let admitted = admitted.and_then(|()| running.obey_limits(&context.settings));
        match admitted.and_then(|()| context.executor().run(plan, context.started)) {
            Ok(blocks) => {
                running.has_started = true;
                Ok(Rows::new(fields, Format { name: None, settings: context.settings }, blocks, running))
            }
            Err(error) => Err(running.fail(error)),
        }
    }

    pub(crate) fn start(&self, query: &Query, progress: Arc<ReadProgress>) -> (Context, RunningQuery) {
        // The counts of what a query reads include hidden rows, so the client's own stay at zero.
        let progress = if self.user.rows.is_some() { Arc::new(ReadProgress::part_of(&progress)) } else { progress };
        let (memory, started) = (QueryMemory::new(self.database.memory.clone(), &progress), SystemTime::now());
        let current_database = if query.database.is_empty() { &self.current_database } else { &query.database }.clone();
        let running = self.database.processes.start(NewQuery {
            id: &query.id,
            text: &query.sql,
            database: &current_database,
            user: self.user.clone(),
            time: started,
            progress: progress.clone(),
            memory: memory.clone(),
        });
        let context = Context {
            database: self.database.clone(),
            user: self.user.clone(),
            current_database,
            settings: self.settings.clone(),
            memory,
            progress,
            started,
            snapshots: Default::default(),
            caught_up: Default::default(),
            start: Some(running.start().clone()),
        };
        (context, running)
    }

    /// Parses the statement, takes its settings, and checks that it may run.
    fn admit(
        &self,
        query: &Query,
        parser: &mut Parser<'_>,
        context: &mut Context,
        running: &mut RunningQuery,
    ) -> Result<(Request, Option<Change>)> {
        let request = parser.request()?;
        running.kind = request.statement.kind();
        if matches!(request.statement, Statement::Insert { .. }) {
            running.keep_text(parser.parsed_text().len());
        }
        if !query.database.is_empty() {
            self.database.require_database(&query.database, &self.user)?;
        }
        context.settings.assign(&query.settings)?;
        context.settings.assign(&request.settings)?;
        let change = Change::of(&request.statement, query, context);
        change.iter().try_for_each(|change| change.check_allowed(context))?;
        let is_kill = matches!(request.statement, Statement::KillQuery { .. });
        if !is_kill {
            limits::check_running(running.crowd)?;
        }
        // Anyone may stop their own queries, but not from a link or an image that a page can make a browser fetch.
        if query.read_only && (change.is_some() || is_kill) {
            let message = "This request may only read. Over HTTP, send the statement with POST";
            return Err(Error::new(ErrorCode::Readonly, message));
        }
        if context.settings.readonly != 0 && change.is_some() {
            return Err(Error::new(ErrorCode::Readonly, "The setting readonly allows only statements that read"));
        }
        running.obey_limits(&context.settings)?;
        Ok((request, change))
    }

    /// Takes on what USE or SET has changed. SET changes all of its settings, or none.
    fn obey(&mut self, effect: &Effect) -> Result<()> {
        match effect {
            Effect::Use(name) => {
                self.database.require_database(name, &self.user)?;
                self.current_database.clone_from(name);
            }
            Effect::Set(assignments) => {
                let mut settings = self.settings.clone();
                settings.assign(assignments)?;
                self.settings = settings;
            }
            Effect::Done(_) | Effect::Rows(..) | Effect::Insert(_) => {}
        }
        Ok(())
    }
}
