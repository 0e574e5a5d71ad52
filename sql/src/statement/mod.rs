//! Runs each kind of statement.

mod alert;
mod change;
mod create;
mod kill;
mod removal;
mod saved_search;
mod select;
mod view;

use grainlog_engine::NameChange;
use grainlog_types::{Error, ErrorCode, Field, Result};

pub(crate) use self::change::Change;
use crate::bind::bind_source;
use crate::context::Context;
use crate::error::not_implemented;
use crate::execute::{Blocks, Explain, once};
use crate::forwarded::{ForwardedQuery, Request};
use crate::insert::InsertTarget;
use crate::syntax::ast::{
    Assignment, ExplainKind, IfTaken, InsertRows, NamePattern, Query, Removal, RuleChange, SearchChange, SourceKind,
    Statement, TableName,
};
use crate::syntax::{Parser, quote_name, quote_string};
use crate::system::{self, Listing};
use crate::table::{self, ColumnDescription};
use crate::view_definition::ViewDefinition;
use crate::write::refuse_system;
use crate::{Link, Rights, Written, rule};

pub(crate) enum Effect {
    Done(Written),
    /// With the positions of the columns that a SELECT grouped by.
    Rows(Vec<Field>, Vec<usize>, Blocks),
    Insert(Box<InsertTarget>),
    /// These two are for the session to obey.
    Use(String),
    Set(Vec<(String, String)>),
}

impl Effect {
    pub(crate) fn rows_changed(&self) -> u64 {
        if let Self::Done(written) = self { written.rows } else { 0 }
    }
}

impl Statement {
    /// As `query_kind` in ClickHouse's `system.query_log`.
    pub(crate) fn kind(&self) -> &'static str {
        match self {
            Self::Query(_) => "Select",
            Self::Explain { .. } => "Explain",
            Self::Insert { .. } => "Insert",
            Self::CreateDatabase { .. } | Self::CreateTable(_) | Self::CreateAlert(_) => "Create",
            Self::DropDatabase { .. } | Self::DropTables { .. } | Self::DropAlert { .. } => "Drop",
            Self::ChangeSearch(statement) => match statement.change {
                SearchChange::Save { .. } => "Create",
                SearchChange::Drop { .. } => "Drop",
            },
            Self::RenameTables { .. } => "Rename",
            Self::Alter { .. } | Self::ChangeRule { .. } | Self::Remove { removal: Removal::Partition(_), .. } => {
                "Alter"
            }
            Self::Remove { removal: Removal::Matching(_), .. } => "Delete",
            Self::Remove { removal: Removal::All { .. }, .. } => "Truncate",
            Self::TableExists(_) | Self::DatabaseExists(_) => "Exists",
            Self::ShowDatabases(_) | Self::ShowTables(..) | Self::ShowCreateTable(_) | Self::ShowCreateDatabase(_) => {
                "Show"
            }
            Self::Describe(_) => "Describe",
            Self::Use(_) => "Use",
            Self::Set(_) => "Set",
            Self::FlushTable(_) | Self::FlushLogs | Self::StopMerges { .. } => "System",
            Self::Optimize(_) => "Optimize",
            Self::KillQuery { .. } => "KillQuery",
        }
    }

    /// `None` if it changes nothing. Anyone may start such a one, as drivers do when they connect, and each table that
    /// it reads checks.
    pub(crate) fn rights_to_change(&self) -> Option<Rights> {
        Some(match self {
            Self::Query(_)
            | Self::Explain { .. }
            | Self::TableExists(_)
            | Self::DatabaseExists(_)
            | Self::ShowDatabases(_)
            | Self::ShowTables(..)
            | Self::ShowCreateTable(_)
            | Self::ShowCreateDatabase(_)
            | Self::Describe(_)
            | Self::Use(_)
            | Self::Set(_)
            | Self::FlushLogs
            | Self::KillQuery { .. } => return None,
            // People on call often have no more than this.
            Self::ChangeSearch(_) => Rights::Read,
            // It drops a table.
            Self::CreateTable(create) if create.if_taken == IfTaken::Replace => Rights::Admin,
            // Shippers that speak SQL make their own tables.
            Self::Insert { .. } | Self::CreateDatabase { .. } | Self::CreateTable(_) => Rights::Ingest,
            Self::FlushTable(_) => Rights::Write,
            // An alert pages people, which a reader must not be able to do.
            Self::CreateAlert(_) | Self::DropAlert { .. } => Rights::Write,
            Self::DropDatabase { .. }
            | Self::DropTables { .. }
            | Self::RenameTables { .. }
            | Self::StopMerges { .. }
            | Self::Alter { .. }
            | Self::ChangeRule { .. }
            | Self::Remove { .. }
            | Self::Optimize(_) => Rights::Admin,
        })
    }
}

/// `parser` holds the rows of an `INSERT … VALUES`.
pub(crate) fn run(
    statement: Statement,
    (parser, parameters): (&mut Parser<'_>, &[Assignment]),
    context: &Context,
) -> Result<Effect> {
    let engine = &context.database.engine;
    match statement {
        Statement::Query(query) => return rows(&query, context),
        Statement::Explain { query, kind } => return explain(&query, kind, context),
        Statement::Insert { table, columns, rows } => {
            let writer = InsertTarget::new(context, &table, columns.as_deref())?;
            return match rows {
                InsertRows::Values => writer.insert_values(parser, context).map(Effect::Done),
                InsertRows::Query(query) => {
                    let (fields, blocks) = select::run(&query, context)?;
                    writer.insert_result(&fields, blocks).map(Effect::Done)
                }
                InsertRows::Blocks => Ok(Effect::Insert(Box::new(writer))),
            };
        }
        Statement::TableExists(name) => return context.catch_up().map(|()| flag(table_exists(&name, context))),
        Statement::DatabaseExists(name) => {
            return context.catch_up().map(|()| flag(context.database.has_database(&name, &context.user)));
        }
        Statement::ShowDatabases(pattern) => return show_names("databases", "1", pattern, context),
        Statement::ShowTables(database, pattern) => {
            let database = database.as_ref().unwrap_or(&context.current_database);
            context.database.require_database(database, &context.user)?;
            return show_names("tables", &format!("database = {}", quote_string(database)), pattern, context);
        }
        Statement::ShowCreateTable(name) => return show_create_table(&name, context),
        Statement::ShowCreateDatabase(name) => {
            context.database.require_database(&name, &context.user)?;
            let statement = format!("CREATE DATABASE {}\nENGINE = Atomic", quote_name(&name));
            return Ok(listed(Listing::new(&[statement]).text("statement", String::clone)));
        }
        Statement::Describe(source) => return describe(&source, context),
        Statement::KillQuery { condition, waits } => return kill::kill_queries(&condition, waits, context),
        Statement::CreateDatabase { name, if_not_exists } => {
            let created = match name.as_str() {
                system::DATABASE => Err(grainlog_engine::Error::DatabaseExists(name)),
                _ => engine.create_database(&name),
            };
            unless(created, if_not_exists, &[ErrorCode::DatabaseAlreadyExists])?;
        }
        Statement::DropDatabase { name, if_exists } => {
            refuse_system(&name)?;
            unless(engine.drop_database(&name), if_exists, &[ErrorCode::UnknownDatabase])?;
            context.database.writer.forget_dropped_tables();
        }
        Statement::CreateTable(create) => return create::create(*create, parameters, context).map(Effect::Done),
        Statement::DropTables { names, if_exists, only_views } => {
            for name in names {
                let dropped = drop_table(&name, only_views, context);
                unless(dropped, if_exists, &[ErrorCode::UnknownTable, ErrorCode::UnknownDatabase])?;
            }
        }
        Statement::CreateAlert(create) => alert::create(*create, parameters, context)?,
        Statement::DropAlert { owner, name, if_exists } => {
            context.database.alerts().remove(owner.as_deref(), &name, if_exists, &context.user)?;
        }
        Statement::ChangeSearch(statement) => saved_search::run(*statement, context)?,
        Statement::RenameTables { pairs, exchanges } => {
            let change = if exchanges { NameChange::Exchange } else { NameChange::Rename };
            pairs.iter().flat_map(|(a, b)| [a, b]).try_for_each(|name| refuse_system(context.database_of(name)))?;
            let changes = pairs.iter().map(|(from, to)| change(context.full_name(from), context.full_name(to)));
            engine.rename_tables(&Vec::from_iter(changes))?;
            context.database.writer.forget_dropped_tables();
        }
        Statement::Alter { table, alterations } => {
            let table = context.table(&table)?;
            view::check_views_outlast(&table, &alterations, context)?;
            table::alter(&table, &alterations, &context.progress)?;
        }
        Statement::ChangeRule { table, name, change } => {
            let (table, book) = (context.table(&table)?, &context.database.writer.rules);
            match change {
                RuleChange::Add { text, if_not_exists } => book.add(&table, &name, &text, if_not_exists)?,
                RuleChange::Drop { if_exists } => book.remove(&table, &name, if_exists)?,
                RuleChange::Materialize => {
                    let rows = rule::materialize(book, &table, &name, &context.progress)?;
                    return Ok(Effect::Done(Written { rows, bytes: 0 }));
                }
            }
        }
        Statement::Remove { table, removal } => {
            let if_exists = matches!(removal, Removal::All { if_exists: true });
            let removed = removal::remove_rows(&table, &removal, context);
            let rows = unless(removed, if_exists, &[ErrorCode::UnknownTable, ErrorCode::UnknownDatabase])?;
            tracing::info!(database = context.database_of(&table), table = table.table, rows, "Removed rows");
            // ClickHouse's protocols have no other count of the rows that a statement has changed.
            return Ok(Effect::Done(Written { rows, bytes: 0 }));
        }
        Statement::Use(name) => return Ok(Effect::Use(name)),
        Statement::Set(assignments) => return Ok(Effect::Set(assignments)),
        Statement::FlushTable(name) => context.table_behind(&name)?.flush()?,
        Statement::StopMerges { table: Some(name), is_on } => context.table_behind(&name)?.stop_merges(is_on),
        Statement::StopMerges { table: None, is_on } => {
            engine.open_tables().iter().for_each(|table| table.stop_merges(is_on));
        }
        // A query is in the log as soon as it ends, so nothing is ever waiting.
        Statement::FlushLogs => {}
        Statement::Optimize(name) => {
            let table = context.table_behind(&name)?;
            table.expire()?;
            table.optimize()?;
            // The allocator would keep what the merges have freed, and a large query would add its own to that.
            context.database.memory.trim_now();
        }
    }
    Ok(Effect::Done(Written::default()))
}

/// Has the writer run a statement, which was parsed from this query.
pub(crate) fn forward(
    statement: Statement,
    crate::Query { sql, parameters, client, .. }: &crate::Query,
    mut writer: Box<dyn Link>,
    context: &Context,
) -> Result<Effect> {
    let query = ForwardedQuery {
        sql: sql.clone(),
        client: *client,
        id: context.start.as_ref().map(|start| start.id.clone()).unwrap_or_default(),
        database: context.current_database.clone(),
        settings: context.settings.changes(),
        parameters: parameters.clone(),
    };
    let written = Request::Start { user: (*context.user).clone(), query }.send(&mut writer)?;
    let Statement::Insert { table, columns, rows: InsertRows::Blocks } = statement else {
        return Ok(Effect::Done(written));
    };
    Ok(Effect::Insert(Box::new(InsertTarget::on_writer(context, &table, columns.as_deref(), writer)?)))
}

/// Passes on an error, unless IF [NOT] EXISTS excuses it.
fn unless<T: Default>(result: Result<T, impl Into<Error>>, is_excused: bool, codes: &[ErrorCode]) -> Result<T> {
    result
        .map_err(Into::into)
        .or_else(|error| if is_excused && codes.contains(&error.code) { Ok(T::default()) } else { Err(error) })
}

fn rows(query: &Query, context: &Context) -> Result<Effect> {
    select::answer(query, context).map(|(fields, group_keys, blocks)| Effect::Rows(fields, group_keys, blocks))
}

fn drop_table(name: &TableName, only_views: bool, context: &Context) -> Result<()> {
    refuse_system(context.database_of(name))?;
    if only_views && ViewDefinition::stored_in(&context.table_or_view(name)?.schema())?.is_none() {
        return Err(Error::new(ErrorCode::IncorrectQuery, format!("`{}` is a table, and not a view", name.table)));
    }
    context.database.engine.drop_table(context.database_of(name), &name.table)?;
    context.database.writer.forget_dropped_tables();
    Ok(())
}

fn explain(query: &Query, kind: ExplainKind, context: &Context) -> Result<Effect> {
    let lines = match kind {
        ExplainKind::Plan => select::explain(query, Explain::Steps, context)?,
        ExplainKind::Analyze => select::explain(query, Explain::Analyze, context)?,
        ExplainKind::Estimate => {
            let (fields, block) = select::estimate(query, context)?;
            return Ok(Effect::Rows(fields, Vec::new(), once(block)));
        }
    };
    Ok(listed(Listing::new(&lines).text("explain", String::clone)))
}

pub(crate) fn listed<R>(listing: Listing<'_, R>) -> Effect {
    let (fields, block) = listing.finish();
    Effect::Rows(fields, Vec::new(), once(block))
}

fn flag(value: bool) -> Effect {
    listed(Listing::new(&[value]).flag("result", |value| *value))
}

fn table_exists(name: &TableName, context: &Context) -> bool {
    match context.database_of(name) {
        system::DATABASE => system::TABLES.contains(&name.table.as_str()),
        database => {
            context.user.sees(database, &name.table) && context.database.engine.has_table(&context.full_name(name))
        }
    }
}

fn show_names(table: &str, condition: &str, pattern: Option<NamePattern>, context: &Context) -> Result<Effect> {
    let pattern =
        pattern.map_or("1".to_owned(), |like| format!("{}(name, {})", like.function, quote_string(&like.pattern)));
    let sql = format!("SELECT name FROM system.{table} WHERE {condition} AND {pattern} ORDER BY name");
    rows(&Parser::new(&sql, &[]).query()?, context)
}

fn show_create_table(name: &TableName, context: &Context) -> Result<Effect> {
    let database = context.database_of(name);
    if database == system::DATABASE {
        return Err(not_implemented("SHOW CREATE TABLE of a system table (DESCRIBE lists its columns)"));
    }
    let schema = context.table_or_view(name)?.schema();
    if ViewDefinition::stored_in(&schema)?.is_some_and(|view| !view.is_shown_to(&context.user)) {
        return Err(context.user.denial("may not see this view's query, as its maker had rights to more tables"));
    }
    let statement = table::create_statement(database, &name.table, &schema)?;
    Ok(listed(Listing::new(&[statement]).text("statement", String::clone)))
}

fn describe(source: &SourceKind, context: &Context) -> Result<Effect> {
    let columns = match source {
        SourceKind::Table(name) if context.database_of(name) != system::DATABASE => {
            table::describe_columns(&context.table_or_view(name)?.schema())?
        }
        _ => bind_source(context, source)?.into_iter().map(ColumnDescription::plain).collect(),
    };
    let listing = Listing::new(&columns)
        .text("name", |column| &column.field.name)
        .text("type", |column| column.field.ty.to_string())
        .text("default_type", |column| column.default_kind())
        .text("default_expression", |column| column.default_expression())
        .text("comment", |column| &column.notes.comment)
        .text("codec_expression", |column| &column.notes.codec)
        .text("ttl_expression", |_| "");
    Ok(listed(listing))
}
