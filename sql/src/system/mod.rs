//! The tables of the database `system`. Each is made when a query names it.

mod alerts;
mod catalog;
mod features;
mod listing;
mod parts;
mod query_log;
mod saved_searches;

use grainlog_types::{Block, ErrorCode, Field, Result};

pub(crate) use listing::Listing;
pub(crate) use query_log::processes;

use crate::settings::Settings;
pub(crate) use crate::write::REJECTED_LINES;
use crate::write::{AUDIT_LOG, audit_contents, rejected_line_fields};
use crate::{Database, User};

pub(crate) const DATABASE: &str = grainlog_engine::SYSTEM_DATABASE;

pub(crate) const TABLES: &[&str] = &[
    "active_alerts",
    "alert_history",
    "alerts",
    AUDIT_LOG,
    "columns",
    "data_skipping_indices",
    "data_type_families",
    "databases",
    "functions",
    "keywords",
    "nodes",
    "numbers",
    "one",
    "parts",
    "processes",
    "query_log",
    REJECTED_LINES,
    "rules",
    "saved_searches",
    "settings",
    "table_engines",
    "table_functions",
    "tables",
];

/// Those that show what is stored, which is the same on every node.
pub(crate) const DESCRIBE_STORED_DATA: &[&str] = &[
    "active_alerts",
    "alert_history",
    "alerts",
    "columns",
    "data_skipping_indices",
    "databases",
    "parts",
    REJECTED_LINES,
    "rules",
    "saved_searches",
    "tables",
];

type Contents = (Vec<Field>, Block);

/// Who reads a table, and on which server.
#[derive(Clone, Copy)]
pub(crate) struct Viewer<'a> {
    pub database: &'a Database,
    pub user: &'a User,
    pub settings: &'a Settings,
    /// The name of the only tables whose columns are wanted.
    pub about: Option<&'a str>,
}

pub(crate) fn fields(table: &str) -> Result<Vec<Field>> {
    Ok(contents(table, None)?.0)
}

/// `numbers` has no end, so a plan has a step of its own for it, and this gives none of its rows.
pub(crate) fn rows(table: &str, viewer: Viewer<'_>) -> Result<Block> {
    Ok(contents(table, Some(viewer))?.1)
}

/// Without a viewer, a table has its columns, and only the rows that are the same on every server.
fn contents(table: &str, viewer: Option<Viewer<'_>>) -> Result<Contents> {
    let (database, user) = viewer.map(|viewer| (viewer.database, viewer.user)).unzip();
    Ok(match table {
        "active_alerts" => alerts::read(viewer, alerts::active)?,
        "alert_history" => alerts::read(viewer, alerts::history)?,
        "alerts" => alerts::read(viewer, alerts::alerts)?,
        // Once it has rows, it is read as any stored table is.
        AUDIT_LOG => audit_contents(&[]),
        "columns" => catalog::columns(viewer)?,
        "databases" => catalog::databases(viewer),
        "data_skipping_indices" => catalog::indexes(viewer)?,
        "data_type_families" => features::data_types(),
        "functions" => features::functions(),
        "keywords" => features::keywords(),
        "nodes" => nodes(database),
        "numbers" => Listing::<u64>::new(&[]).count("number", |number| *number).finish(),
        "one" => Listing::new(&[()]).flag("dummy", |_| false).finish(),
        "parts" => parts::parts(viewer)?,
        "processes" => processes(&viewer.map_or(Vec::new(), |it| it.database.processes.running(it.user)), user),
        "query_log" => {
            query_log::finished(&viewer.map_or(Vec::new(), |it| it.database.processes.finished(it.user)), user)
        }
        REJECTED_LINES => rejected_lines(viewer)?,
        "rules" => catalog::rules(viewer)?,
        "saved_searches" => saved_searches::saved_searches(viewer)?,
        "settings" => features::settings(viewer.map_or(&Settings::default(), |viewer| viewer.settings)),
        "table_engines" => features::table_engines(),
        "table_functions" => features::table_functions(),
        "tables" => catalog::tables(viewer)?,
        _ => return Err(crate::error::unknown(ErrorCode::UnknownTable, "system table", table, TABLES.iter().copied())),
    })
}

fn rejected_lines(viewer: Option<Viewer<'_>>) -> Result<Contents> {
    let fields = rejected_line_fields();
    let none = || Ok(Block::new(fields.iter().map(|field| field.ty.defaults(0)).collect()));
    let block = viewer.map_or_else(none, |it| it.database.writer.rejected_lines.read(it.user))?;
    Ok((fields, block))
}

fn nodes(database: Option<&Database>) -> Contents {
    // Catching up also brings news of the nodes. They are still worth showing in an outage.
    let mut nodes = database.inspect(|database| _ = database.catch_up()).map(Database::nodes).unwrap_or_default();
    nodes.sort_by(|a, b| a.address.cmp(&b.address));
    Listing::new(&nodes).text("address", |node| &node.address).flag("is_writer", |node| node.is_writer).finish()
}
