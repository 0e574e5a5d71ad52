//! The tables of the database `system`. Each is made when a query names it.

mod catalog;
mod listing;
mod query_log;

use grainlog_types::{Block, ErrorCode, Field, Result};

pub(crate) use listing::Listing;
pub(crate) use query_log::processes;

use crate::context::Context;
use crate::settings::{SETTINGS, Settings};
pub(crate) use crate::write::REJECTED_LINES;
use crate::write::{TableWriter, rejected_line_fields};

pub(crate) const DATABASE: &str = grainlog_engine::SYSTEM_DATABASE;

pub(crate) const TABLES: &[&str] = &[
    "columns",
    "databases",
    "functions",
    "numbers",
    "one",
    "parts",
    "processes",
    "query_log",
    REJECTED_LINES,
    "settings",
    "tables",
];

/// `system.numbers` has no end, so a plan has a step of its own for it.
pub(crate) const NUMBERS: &str = "numbers";

type Contents = (Vec<Field>, Block);

/// Every table but [`NUMBERS`], of which this gives only the column.
pub(crate) fn read(table: &str, context: &Context) -> Result<Contents> {
    contents(table, Some(context))
}

/// Without a context, a table has its columns and no rows.
fn contents(table: &str, context: Option<&Context>) -> Result<Contents> {
    let database = context.map(|context| &*context.database);
    Ok(match table {
        "columns" => catalog::columns(database)?,
        "databases" => catalog::databases(database),
        "functions" => functions(),
        NUMBERS => Listing::<u64>::new(&[]).count("number", |number| *number).finish(),
        "one" => one(),
        "parts" => catalog::parts(database)?,
        "processes" => processes(&context.map_or(Vec::new(), |it| it.database.processes.running(&it.user))),
        "query_log" => query_log::finished(&context.map_or(Vec::new(), |it| it.database.processes.finished(&it.user))),
        REJECTED_LINES => rejected_lines(database.map(|database| &*database.writer))?,
        "settings" => settings(context.map_or(&Settings::default(), |context| &context.settings)),
        "tables" => catalog::tables(database)?,
        _ => return Err(crate::error::unknown(ErrorCode::UnknownTable, "system table", table, TABLES.iter().copied())),
    })
}

/// What a SELECT with no FROM reads.
pub(crate) fn one() -> Contents {
    Listing::new(&[()]).flag("dummy", |_| false).finish()
}

fn rejected_lines(writer: Option<&TableWriter>) -> Result<Contents> {
    let fields = rejected_line_fields();
    let none = || Ok(Block::new(fields.iter().map(|field| field.ty.defaults(0)).collect()));
    let block = writer.map_or_else(none, |writer| writer.rejected_lines.read())?;
    Ok((fields, block))
}

fn functions() -> Contents {
    let scalar = grainlog_functions::names().chain(crate::bind::own_function_names()).map(|name| (name, false));
    let mut functions: Vec<_> = scalar.chain(crate::aggregate::names().map(|name| (name, true))).collect();
    functions.sort_unstable();
    functions.dedup();
    Listing::new(&functions).text("name", |(name, _)| *name).flag("is_aggregate", |(_, flag)| *flag).finish()
}

fn settings(settings: &Settings) -> Contents {
    let defaults = Settings::default();
    Listing::new(SETTINGS)
        .text("name", |setting| setting.name)
        .text("value", |setting| settings.value(setting))
        .flag("changed", |setting| settings.value(setting) != defaults.value(setting))
        .text("description", |setting| setting.description())
        .flag("readonly", |setting| setting.is_fixed())
        .text("default", |setting| defaults.value(setting))
        .finish()
}
