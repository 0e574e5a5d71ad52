//! A row as the fields to show, each as text and as JSON.

use std::collections::HashMap;

use grainlog_oncall::{Columns, Source, Table};
use grainlog_search::term_for;
use grainlog_types::main_columns::MainColumns;
use grainlog_types::{ColumnType, Error, ErrorCode, Field, Result, TypeFamily};

use super::json::{JsonCells, members};
use super::member::{Member, member_of, members_named};
use crate::explorer::{LineField, line_columns_with, lines_of, sources_of};

/// A longer value names no host or file, and several could outgrow the limit on a search.
const MAX_SOURCE_BYTES: usize = 1000;

/// Which of a row's fields a line shows.
pub enum Selection {
    /// The keys of its `_row`.
    Row,
    /// Those, and its time, level and message even if they are MATERIALIZED.
    RowAndMain,
    /// Those of these that it has, in this order. Each is named as in a search.
    Named(Vec<String>),
}

/// One row.
pub struct Line {
    /// What the selection has chosen.
    pub shown: Vec<Member>,
    pub(super) seq: u64,
    pub(super) time: Option<String>,
    /// A search for the rows that come from where this one does.
    pub(super) source: String,
}

pub(super) struct LineReader {
    /// Up to WHERE. Its first column is `_row`, and its last is `_seq`.
    select: String,
    main: MainColumns,
    selection: Selection,
}

impl LineReader {
    pub(super) fn new(table: &Table, row: &str, columns: &Columns, selection: Selection) -> Self {
        let is_named = |field: &Field| matches!(&selection, Selection::Named(names) if names.iter().any(|name| name.eq_ignore_ascii_case(&field.name)));
        // `_row` lacks MATERIALIZED columns, and gives its times no zone.
        let is_needed = |field: &&Field| columns.is_materialized(field) || may_hold_times(&field.ty) || is_named(field);
        let needed: Vec<_> = columns.all.iter().filter(is_needed).cloned().collect();
        let others =
            columns.all.iter().filter(|field| !is_needed(field) && (field.ty.is_nested() || field.ty.is_float()));
        let list = line_columns_with(row, &table.main, &Vec::from_iter(others.cloned()), &needed);
        Self { select: format!("SELECT {list}, _seq FROM {}", table.sql), main: table.main.clone(), selection }
    }

    /// `clauses` are those from WHERE's condition on.
    pub(super) fn read(&self, source: &mut dyn Source, clauses: &str) -> Result<Vec<Line>> {
        let (columns, blocks) = source.query(&format!("{} WHERE {clauses}", self.select))?;
        let mut lines = Vec::new();
        for block in &blocks {
            let cells = JsonCells::of(&columns, block)?;
            for (row, fields) in lines_of(&columns, block)?.iter().enumerate() {
                lines.push(self.line(fields, &columns, cells.in_row(row).collect())?);
            }
        }
        Ok(lines)
    }

    fn line(&self, fields: &[LineField], columns: &[Field], cells: Vec<String>) -> Result<Line> {
        let malformed = || Error::new(ErrorCode::IncorrectData, "The server gave a row that is no line");
        let ([row, own @ .., seq], [_, own_columns @ .., _]) = (&cells[..], columns) else { return Err(malformed()) };
        let row: String = serde_json::from_str(row).map_err(|_| malformed())?;
        let stored = members(&row);
        let own: HashMap<_, _> = own_columns.iter().map(|column| column.name.as_str()).zip(own).collect();
        let json_of = |name: &str| own.get(name).map(|json| json.as_str()).or(stored.get(name).map(|json| json.get()));

        let MainColumns { time, level, message } = &self.main;
        let is_main = |name| [time, level, message].into_iter().flatten().any(|main| main == name);
        let whole = |field| member_of(field, &json_of);
        let shown = match &self.selection {
            Selection::Row => fields.iter().filter(|it| stored.contains_key(&it.name)).map(whole).collect(),
            Selection::RowAndMain => {
                fields.iter().filter(|it| stored.contains_key(&it.name) || is_main(&it.name)).map(whole).collect()
            }
            Selection::Named(names) => members_named(names, fields, level.as_deref(), &json_of),
        };
        let time = fields.iter().find(|field| Some(&field.name) == time.as_ref()).map(|field| field.text.clone());
        Ok(Line { shown, seq: seq.parse().map_err(|_| malformed())?, time, source: same_source(fields) })
    }
}

fn may_hold_times(ty: &ColumnType) -> bool {
    matches!(ty.family(), TypeFamily::DateTime | TypeFamily::Dynamic)
        || matches!(ty, ColumnType::Json(_))
        || ty.physical().members().into_iter().any(may_hold_times)
}

fn same_source(fields: &[LineField]) -> String {
    let sources = sources_of(fields).into_iter().filter(|(_, value)| value.len() <= MAX_SOURCE_BYTES);
    Vec::from_iter(sources.map(|(name, value)| term_for(&name, value))).join(" ")
}
