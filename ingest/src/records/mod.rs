//! Many parsed rows at once.

mod draft;
mod hold;
mod repeats;
mod roles;
mod survey;
mod time_key;

use std::collections::BTreeSet;

pub(crate) use self::draft::Draft;
pub use self::hold::{FailedRow, HoldingCatalog};
pub(crate) use self::roles::{MESSAGE, has_role, is_time_key};
pub(crate) use self::survey::Typing;
use crate::Row;
use crate::row::{Cell, Span, Value};
use crate::time::Stamp;

pub(crate) const EXCERPT_BYTES: usize = 1024;

/// Rows and rejected lines. Once its buffers have grown, a row allocates nothing.
#[derive(Clone, Default)]
pub struct Records {
    /// What every span points into: each row's source, and then whatever had to be decoded.
    text: String,
    cells: Vec<Cell>,
    /// The cells after so many are those of a draft.
    finished_cells: usize,
    entries: Vec<Entry>,
    rejections: Vec<Rejection>,
    pub(crate) typing: Typing,
    /// The table of a row that names none.
    usual_table: Span,
    /// The table of the next row or rejection.
    table: Span,
    /// Given to every row.
    labels: Vec<Cell>,
    /// How much of `text` the table and the labels take.
    preamble: usize,
    /// If it is wanted: each text that had escapes, and how it was written.
    decoded: Option<Vec<(Span, Span)>>,
    pub(crate) ambiguous_zone: Option<&'static str>,
}

#[derive(Clone, Copy)]
struct Entry {
    table: Span,
    cells: Span,
    derived_cells: usize,
    source: Span,
    stamp: Stamp,
    /// Where its first line starts in the text being parsed, and where its last one does.
    position: usize,
    last_position: usize,
    joining: Joining,
    has_default_level: bool,
}

/// Whether a row may be one line of a longer entry, such as a stack trace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(crate) enum Joining {
    /// It is whole.
    Never,
    /// It starts an entry, since the line itself states a time.
    Heading,
    /// It may start one or go on with one.
    Line,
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
        let label = Cell { key: self.keep(key), written: self.keep(value), value: Value::Tag };
        self.labels.push(label);
        self.preamble = self.text.len();
        self
    }

    /// Removes the rows and rejections, and keeps the table and the labels.
    pub fn clear(&mut self) {
        self.text.truncate(self.preamble);
        self.table = self.usual_table;
        self.cells.clear();
        self.finished_cells = 0;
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
        let mut cells: Vec<_> = self.entries.iter().map(|entry| (entry.cells.start, entry.cells.end)).collect();
        cells.sort_unstable();
        cells.is_sorted_by(|row, next| row.1 <= next.0)
            && self.cells.iter().all(|cell| is_text(cell.key) && is_text(cell.written))
            && self.entries.iter().all(|entry| {
                is_text(entry.table) && is_text(entry.source) && self.cells.get(entry.cells.range()).is_some()
            })
    }

    /// In the order of the input.
    pub fn rows(&self) -> impl Iterator<Item = Row<'_>> {
        (0..self.entries.len()).map(|number| self.row(number))
    }

    #[inline]
    pub(crate) fn row(&self, number: usize) -> Row<'_> {
        let entry = &self.entries[number];
        Row {
            table: &self.text[entry.table.range()],
            text: &self.text,
            cells: &self.cells[entry.cells.range()],
            time: entry.stamp.instant(),
            source: &self.text.as_bytes()[entry.source.range()],
            keeps_repeats: self.typing != Typing::Stated,
            derived_cells: entry.derived_cells,
        }
    }

    #[inline]
    pub(crate) fn stamp(&self, number: usize) -> Stamp {
        self.entries[number].stamp
    }

    #[inline]
    pub(crate) fn joining(&self, number: usize) -> Joining {
        self.entries[number].joining
    }

    /// Where a row's first line starts, and where its last one does.
    pub(crate) fn extent(&self, number: usize) -> (usize, usize) {
        (self.entries[number].position, self.entries[number].last_position)
    }

    /// The position of the first row that states a time.
    pub fn first_timed_position(&self) -> Option<usize> {
        self.entries.iter().find(|entry| entry.stamp != Stamp::Unknown).map(|entry| entry.position)
    }

    /// A zone's name with several meanings, such as CST, that a time has had and that was taken for UTC.
    pub fn ambiguous_zone(&self) -> Option<&'static str> {
        self.ambiguous_zone
    }

    /// How many rows have U+FFFD, which stands for bytes that were not text in their encoding.
    pub fn undecodable_rows(&self) -> usize {
        let finder = memchr::memmem::Finder::new("\u{fffd}");
        let is_undecodable =
            |row: &Row<'_>| row.cells.iter().any(|cell| finder.find(row.bytes(cell.written)).is_some());
        finder.find(self.text.as_bytes()).map_or(0, |_| self.rows().filter(is_undecodable).count())
    }

    /// `numbers` rise.
    pub(crate) fn remove_rows(&mut self, numbers: impl Iterator<Item = usize>) {
        let (mut unwanted, mut all) = (numbers.peekable(), 0..);
        if unwanted.peek().is_some() {
            self.entries.retain(|_| all.next().is_some_and(|number| unwanted.next_if_eq(&number).is_none()));
        }
    }

    /// Removes all that starts at `position` or later, and any row that has a line there. Returns where the first of
    /// them starts.
    pub(crate) fn cut_at(&mut self, mut position: usize) -> usize {
        for entry in self.entries.iter().rev() {
            if entry.last_position >= position {
                position = position.min(entry.position);
            }
        }
        self.retain(|_, own| own < position);
        position
    }

    /// Takes out the last row, all that starts at `position` or later, and any row that has a line among those. Returns
    /// where the first of them starts, and them. `None` if there is no row.
    pub fn split_off(&mut self, position: usize) -> Option<(usize, Self)> {
        let (position, mut later) = (position.min(self.entries.last()?.position), self.clone());
        let position = self.cut_at(position);
        later.retain(|_, own| own >= position);
        Some((position, later))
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

    /// Replaces a finished row's message with one that goes on to the line at `last_position`.
    pub(crate) fn set_message(&mut self, row: usize, message: &str, last_position: usize) {
        self.entries[row].last_position = self.entries[row].last_position.max(last_position);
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
