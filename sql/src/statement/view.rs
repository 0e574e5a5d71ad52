//! Running a materialized view's query, and checking that it can run.

use std::rc::Rc;
use std::sync::{Arc, OnceLock};
use std::time::SystemTime;

use grainlog_engine::{Snapshot, Table, TableName};
use grainlog_functions::metered;
use grainlog_types::{Block, Error, ErrorCode, Field, Result};
use parking_lot::Mutex;

use super::select;
use crate::bind::bind_query;
use crate::context::Context;
use crate::memory::FoldingMeter;
use crate::plan::FullTableName;
use crate::settings::Settings;
use crate::syntax::ast::Alteration;
use crate::table::altered_schema;
use crate::view_definition::ViewDefinition;
use crate::write::{QueryMeans, ViewRunner, writable_column};
use crate::{Database, Rights, User};

/// A view's rows must not depend on who wrote its source's, so it has the default settings, and is nobody's query.
pub(super) fn view_context(database: Arc<Database>, view: &ViewDefinition, means: QueryMeans) -> Context {
    Context {
        database,
        user: Arc::new(User { only: view.only.clone(), ..User::new("", Rights::Read) }),
        current_database: view.database.clone(),
        settings: Settings::default(),
        progress: means.progress,
        memory: means.memory,
        started: SystemTime::now(),
        snapshots: Mutex::default(),
        caught_up: OnceLock::from(Ok(())),
        start: None,
    }
}

impl Context {
    pub(super) fn for_view(&self, view: &ViewDefinition) -> Self {
        let means = QueryMeans { memory: self.memory.clone(), progress: self.progress.clone() };
        view_context(self.database.clone(), view, means)
    }

    /// Has the statement read these rows wherever it names the table.
    fn with_rows(mut self, TableName { database, table }: TableName, rows: Snapshot) -> Self {
        self.snapshots.get_mut().push((FullTableName { database, table }, rows));
        self
    }
}

impl ViewRunner for Database {
    fn run_view(
        self: Arc<Self>,
        view: &ViewDefinition,
        (source, rows): (TableName, Snapshot),
        means: QueryMeans,
        take: &mut dyn FnMut(&[Field], Block) -> Result<()>,
    ) -> Result<()> {
        let context = view_context(self, view, means).with_rows(source, rows);
        let (_working, meter) = (context.memory.working(), Rc::new(FoldingMeter(context.memory.clone())));
        let (fields, mut blocks) = metered(meter, || select::run(&view.parse()?, &context))?;
        blocks.try_for_each(|block| take(&fields, block?))
    }
}

/// Refuses changes to a table that would stop a materialized view, or leave one of its columns nowhere to go.
pub(super) fn check_views_outlast(table: &Arc<Table>, alterations: &[Alteration], context: &Context) -> Result<()> {
    let (views, before) = (context.database.writer.views()?, table.snapshot());
    if views.is_empty() {
        return Ok(());
    }
    let Some(after) = before.with_parts(&altered_schema(before.schema(), alterations)?, &[]) else { return Ok(()) };
    for view in views.all() {
        let fields = |rows: &Snapshot| {
            let context = context.for_view(&view.definition).with_rows(table.name(), rows.clone());
            Ok::<_, Error>(bind_query(&context, &view.definition.parse()?)?.plan.fields())
        };
        let refuse = |why: &str| {
            let message = match view.is_explained_to(&context.user) {
                true => format!("The view `{}` needs the table as it is: {why}", view.name.table),
                false => "Another user's view needs the table as it is".to_owned(),
            };
            Error::new(ErrorCode::IllegalColumn, message)
        };
        // One that is broken already stands in no change's way.
        let Ok(given) = fields(&before) else { continue };
        fields(&after).map_err(|error| refuse(&error.message))?;
        let is_lost = |field: &&Field| {
            writable_column(before.schema(), &field.name).is_some()
                && writable_column(after.schema(), &field.name).is_none()
        };
        if view.destination.as_ref().is_ok_and(|destination| Arc::ptr_eq(&destination.table, table))
            && let Some(lost) = given.iter().find(is_lost)
        {
            return Err(refuse(&format!("it writes the column `{}`", lost.name)));
        }
    }
    Ok(())
}
