//! Many parsed rows at once.

mod draft;
mod hold;
mod repeats;
mod roles;
mod survey;

use std::collections::BTreeSet;

pub(crate) use self::draft::Draft;
pub use self::hold::{FailedRow, HoldingCatalog};
pub(crate) use self::roles::{MESSAGE, has_role};
pub(crate) use self::survey::Typing;
use crate::Row;
use crate::row::{Cell, Span, Value};
use crate::time::Stamp;

pub(crate) const EXCERPT_BYTES: usize = 1024;

/// Rows and rejected lines. Once its buffers have grown, a row allocates nothing.
#[derive(Default)]
pub struct Records {
    /// What every span points into: each row's source, and then whatever had to be decoded.
    text: String,
    cells: Vec<Cell>,
    entries: Vec<Entry>,
    rejections: Vec<Rejection>,
    pub(crate) typing: Typing,
    /// The table of a row that names none.
    usual_table: Span,
    /// The table of the next row or rejection.
    table: Span,
    /// Given to every row.
    label: Option<Cell>,
    /// How much of `text` the table and the label take.
    preamble: usize,
}

#[derive(Clone, Copy)]
struct Entry {
    table: Span,
    cells: Span,
    source: Span,
    stamp: Stamp,
    position: usize,
}

/// Input that gave no row.
#[derive(Clone, Debug, PartialEq, Eq)]
pub struct Rejection {
    /// Where it starts in the text that was parsed.
    pub position: usize,
    /// The table that it was meant for, as far as that is known.
    pub table: String,
    /// For the sender to read.
    pub reason: String,
    /// Its first KiB.
    pub excerpt: String,
}

impl Rejection {
    fn new(position: usize, table: &str, reason: String, line: &str) -> Self {
        Self {
            position,
            table: table.to_owned(),
            reason,
            excerpt: line[..line.floor_char_boundary(EXCERPT_BYTES)].to_owned(),
        }
    }
}

/// A state to which [`Records::rewind`] can go back.
#[derive(Clone, Copy)]
pub(crate) struct Bookmark {
    entries: usize,
    rejections: usize,
}

impl Records {
    /// No rows yet. One that names no table goes to `table`.
    pub fn for_table(table: &str) -> Self {
        let mut records = Self::default();
        records.switch_table(table);
        records.usual_table = records.table;
        records.preamble = records.text.len();
        records
    }

    /// Gives every row this tag. A row's own key of that name becomes `record.key`.
    pub fn labelled(mut self, key: &str, value: &str) -> Self {
        self.label = Some(Cell { key: self.keep(key), written: self.keep(value), value: Value::Tag });
        self.preamble = self.text.len();
        self
    }

    /// Removes the rows and rejections, and keeps the table and the label.
    pub fn clear(&mut self) {
        self.text.truncate(self.preamble);
        self.table = self.usual_table;
        self.cells.clear();
        self.entries.clear();
        self.rejections.clear();
    }

    /// Without the rejections.
    pub fn row_count(&self) -> usize {
        self.entries.len()
    }

    /// The tables that the rows are for.
    pub fn tables(&self) -> BTreeSet<&str> {
        let runs = self.entries.chunk_by(|row, next| row.table.range() == next.table.range());
        runs.map(|run| &self.text[run[0].table.range()]).collect()
    }

    /// The input that could not be parsed, in order.
    pub fn rejections(&self) -> &[Rejection] {
        &self.rejections
    }

    /// About how much memory is in use.
    pub fn bytes(&self) -> usize {
        self.text.len()
            + size_of_val(&*self.cells)
            + size_of_val(&*self.entries)
            + self.rejections.len() * EXCERPT_BYTES
    }

    /// The rejection of the row with this number, which could be parsed but not stored.
    fn rejection_of(&self, row: usize, reason: String) -> Rejection {
        let entry = &self.entries[row];
        Rejection::new(entry.position, &self.text[entry.table.range()], reason, &self.text[entry.source.range()])
    }

    /// Keeps the rows and rejections for which `keep` holds, given any table and their position.
    pub fn retain(&mut self, mut keep: impl FnMut(Option<&str>, usize) -> bool) {
        self.entries.retain(|entry| keep(Some(&self.text[entry.table.range()]), entry.position));
        self.rejections.retain(|rejection| keep(None, rejection.position));
    }

    /// Whether every span is within bounds, and no rows share cells. Tests hold every parser to this.
    pub fn is_sound(&self) -> bool {
        let is_text = |span: Span| self.text.get(span.range()).is_some();
        self.entries.is_sorted_by(|row, next| row.cells.end <= next.cells.start)
            && self.cells.iter().all(|cell| is_text(cell.key) && is_text(cell.written))
            && self.entries.iter().all(|entry| {
                is_text(entry.table) && is_text(entry.source) && self.cells.get(entry.cells.range()).is_some()
            })
    }

    /// In the order of the input.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        self.entries.iter().map(|entry| Row {
            table: &self.text[entry.table.range()],
            text: &self.text,
            cells: &self.cells[entry.cells.range()],
            time: entry.stamp.instant(),
            source: &self.text.as_bytes()[entry.source.range()],
            keeps_repeats: self.typing != Typing::Stated,
        })
    }

    /// Holds until the next call, or until [`Self::clear`].
    pub(crate) fn switch_table(&mut self, table: &str) {
        if self.text[self.table.range()] != *table {
            self.table = self.keep(table);
        }
    }

    pub(crate) fn stamps(&mut self) -> impl Iterator<Item = &mut Stamp> {
        self.entries.iter_mut().map(|entry| &mut entry.stamp)
    }

    /// The source of the first row whose time is as `is_wanted` asks.
    pub(crate) fn first_source(&self, is_wanted: impl Fn(Stamp) -> bool) -> Option<&str> {
        self.entries.iter().find(|entry| is_wanted(entry.stamp)).map(|entry| &self.text[entry.source.range()])
    }

    pub(crate) fn reject(&mut self, position: usize, reason: impl Into<String>, line: &str) {
        self.rejections.push(Rejection::new(position, &self.text[self.table.range()], reason.into(), line));
    }

    /// The position of the last record, if that was rejected.
    pub(crate) fn last_if_rejected(&self) -> Option<usize> {
        let position = self.rejections.last()?.position;
        self.entries.last().is_none_or(|entry| entry.position < position).then_some(position)
    }

    pub(crate) fn bookmark(&self) -> Bookmark {
        Bookmark { entries: self.entries.len(), rejections: self.rejections.len() }
    }

    pub(crate) fn rewind(&mut self, bookmark: Bookmark) {
        self.entries.truncate(bookmark.entries);
        self.rejections.truncate(bookmark.rejections);
    }

    /// Replaces the text of a finished row's message.
    pub(crate) fn set_message(&mut self, row: usize, message: &str) {
        let written = self.keep(message);
        let cells = &mut self.cells[self.entries[row].cells.range()];
        if let Some(cell) = cells.iter_mut().rfind(|cell| self.text[cell.key.range()] == *MESSAGE) {
            cell.written = written;
        }
    }

    #[inline]
    fn keep(&mut self, text: &str) -> Span {
        let start = self.text.len();
        self.text.push_str(text);
        Span { start, end: self.text.len() }
    }
}
