//! The lines that match a question.

use std::ops::Range;

use grainlog_oncall::{Columns, Question, Source, Table};
use grainlog_types::main_columns::MainColumns;
use grainlog_types::{Error, ErrorCode, Result};

use super::advice::Adviser;
use super::line::{Line, LineReader, Selection};
use crate::explorer::{arrived_in, is_a_view};

/// Its count, its latest lines and their context are all about the rows that had arrived when it started.
pub struct LineSearch {
    pub(super) table: Table,
    pub(super) reader: LineReader,
    question: Question,
    columns: Columns,
    condition: String,
    arrived: u64,
}

impl LineSearch {
    /// It reads no line yet.
    pub fn start(source: &mut dyn Source, question: &Question, selection: Selection) -> Result<Self> {
        let table = Table::describe(source, &question.table)?;
        let row = table.row.as_deref().ok_or_else(|| is_a_view(&question.table))?;
        let columns = Columns::of(source, &question.table)?;
        if let Selection::Named(names) = &selection {
            let mut adviser = Adviser { source, question, table: &table, fields: &columns.all };
            names.iter().try_for_each(|name| adviser.check_field(name))?;
        }
        let reader = LineReader::new(&table, row, &columns, selection);
        let condition = question.condition(&table)?;
        let search = Self { table, reader, question: question.clone(), columns, condition, arrived: 0 };
        Ok(Self { arrived: search.arrived_now(source)?, ..search })
    }

    /// As [`super::advised`], for one of this search's answers.
    pub fn advised<T>(
        &self,
        source: &mut dyn Source,
        answer: Result<T>,
        has_rows: impl FnOnce(&T) -> bool,
    ) -> Result<(T, Vec<String>)> {
        Adviser { source, question: &self.question, table: &self.table, fields: &self.columns.all }
            .advised(answer, has_rows)
    }

    /// The columns that lead a line.
    pub fn main_columns(&self) -> &MainColumns {
        &self.table.main
    }

    /// Each row that had arrived at the start has a `_seq` below this.
    pub fn arrived(&self) -> u64 {
        self.arrived
    }

    /// The same for the rows so far.
    pub fn arrived_now(&self, source: &mut dyn Source) -> Result<u64> {
        number(source, &format!("SELECT {}", arrived_in(&self.table.sql)))
    }

    /// How many lines match.
    pub fn count(&self, source: &mut dyn Source) -> Result<u64> {
        let Self { table, condition, arrived, .. } = self;
        number(source, &format!("SELECT count() FROM {} WHERE {condition} AND _seq < {arrived}", table.sql))
    }

    /// The latest matches, the oldest first.
    pub fn latest(&self, source: &mut dyn Source, limit: usize) -> Result<Vec<Line>> {
        let Self { condition, arrived, .. } = self;
        let order = self.table.time().map_or("_seq DESC".to_owned(), |time| format!("{time} DESC, _seq DESC"));
        let mut lines =
            self.reader.read(source, &format!("{condition} AND _seq < {arrived} ORDER BY {order} LIMIT {limit}"))?;
        lines.reverse();
        Ok(lines)
    }

    /// The matches whose `_seq` is in the range, in their order of arrival.
    pub fn arrived_within(&self, source: &mut dyn Source, Range { start, end }: Range<u64>) -> Result<Vec<Line>> {
        self.reader.read(source, &format!("{} AND _seq >= {start} AND _seq < {end} ORDER BY _seq", self.condition))
    }
}

fn number(source: &mut dyn Source, sql: &str) -> Result<u64> {
    let text = source.text_rows(sql)?.into_iter().flatten().flatten().next();
    text.and_then(|text| text.parse().ok())
        .ok_or_else(|| Error::new(ErrorCode::IncorrectData, "The server gave no count"))
}
