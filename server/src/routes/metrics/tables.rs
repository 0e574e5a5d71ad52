//! The metrics that have a series for each table.

use std::collections::BTreeMap;

use grainlog_engine::Engine;
use grainlog_sql::{Database, TableCounts, User};

use super::text::{Labels, MetricsText};

#[derive(Clone, Copy)]
struct TableState {
    rows: u64,
    /// The number of parts and their bytes. `None` if one is damaged.
    parts: Option<(u64, u64)>,
    damaged_parts: usize,
    merge_backlog: u64,
    is_writable: bool,
}

/// Of the tables of which the viewer may read every row.
pub(super) fn add(text: &mut MetricsText, database: &Database, viewer: &User) {
    let (engine, mut names) = (database.engine(), database.engine().table_names());
    names.retain(|(database, table)| viewer.sees_all_rows() && viewer.sees(database, table));

    // A series that starts at zero lets Prometheus see its first increase.
    let mut counts: BTreeMap<_, _> = names.iter().map(|name| (name.clone(), TableCounts::default())).collect();
    for (database, table, counted) in database.writer().table_counts() {
        // The others are of input that named no table, and that anyone may have sent.
        if !viewer.is_confined() || counts.contains_key(&(database.clone(), table.clone())) {
            counts.insert((database, table), counted);
        }
    }
    add_counts(text, &Vec::from_iter(counts.iter().map(|(name, counts)| (labels_of(name), *counts))));
    add_states(text, &Vec::from_iter(names.iter().map(|name| (labels_of(name), state_of(engine, name)))));
}

fn labels_of((database, table): &(String, String)) -> Labels {
    Labels::of(&[("database", database), ("table", table)])
}

/// `None` if it cannot be opened.
fn state_of(engine: &Engine, (database, table): &(String, String)) -> Option<TableState> {
    let table = engine.table(database, table).ok()?;
    let snapshot = table.snapshot();
    Some(TableState {
        rows: snapshot.rows(),
        parts: snapshot.part_totals().ok(),
        damaged_parts: snapshot.damaged_parts(),
        merge_backlog: table.merge_backlog() as u64,
        // On a store, a table that fails is opened again by whichever node then writes.
        is_writable: engine.is_remote() || table.is_writable(),
    })
}

fn add_counts(text: &mut MetricsText, counts: &[(Labels, TableCounts)]) {
    text.add("written_rows_total", "Rows written.", counts, |counts| Some(counts.written_rows));
    text.add("rejected_lines_total", "Lines that were not stored.", counts, |counts| Some(counts.rejected_lines));
    text.add("spilled_values_total", "Values kept as text beside their column.", counts, |counts| {
        Some(counts.spilled_values)
    });
    text.add("expired_on_arrival_rows_total", "Rows that were past the TTL when they came.", counts, |counts| {
        Some(counts.expired_rows)
    });
}

fn add_states(text: &mut MetricsText, tables: &[(Labels, Option<TableState>)]) {
    text.add("table_rows", "Rows stored.", tables, |table| Some(table.as_ref()?.rows));
    text.add("table_parts", "Parts on disk.", tables, |table| Some(table.as_ref()?.parts?.0));
    text.add("table_bytes", "Bytes of the parts on disk.", tables, |table| Some(table.as_ref()?.parts?.1));
    text.add("merge_backlog_parts", "Parts that are due for a merge.", tables, |table| {
        Some(table.as_ref()?.merge_backlog)
    });
    text.add("table_readable", "0 if the table cannot be opened, or has a damaged part.", tables, |table| {
        Some(table.is_some_and(|table| table.parts.is_some() && table.damaged_parts == 0).into())
    });
    text.add("table_writable", "0 if the table refuses writes until a restart.", tables, |table| {
        Some(table.is_some_and(|table| table.is_writable).into())
    });
}
