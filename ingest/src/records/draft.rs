//! A row while it is being parsed.

use super::{Entry, Records};
use crate::row::{Cell, Span, Value};
use crate::time::Stamp;

/// No column can have an empty name.
const EMPTY_KEY: &str = "_";

/// Dropped without [`Self::finish`], it leaves no row.
pub(crate) struct Draft<'a> {
    records: &'a mut Records,
    source: &'a str,
    entry: Entry,
}

impl Records {
    /// Starts a row from `source`, which is at `position` in the text being parsed.
    #[inline]
    pub(crate) fn draft<'a>(&'a mut self, source: &'a str, position: usize) -> Draft<'a> {
        let start = self.entries.last().map_or(0, |entry| entry.cells.end);
        self.cells.truncate(start);
        self.cells.extend(self.label);
        let cells = Span { start, end: start };
        let entry = Entry { table: self.table, cells, source: self.keep(source), stamp: Stamp::Unknown, position };
        Draft { records: self, source, entry }
    }
}

impl Draft<'_> {
    /// A span that reads as `text`. A slice of the row's source is not copied again.
    #[inline]
    pub(crate) fn span(&mut self, text: &str) -> Span {
        match text.as_ptr().addr().checked_sub(self.source.as_ptr().addr()) {
            Some(at) if at + text.len() <= self.source.len() => self.source_span(at, at + text.len()),
            _ => self.records.keep(text),
        }
    }

    #[inline]
    pub(crate) fn source_span(&self, start: usize, end: usize) -> Span {
        Span { start: self.entry.source.start + start, end: self.entry.source.start + end }
    }

    /// A span of whatever `write` appends.
    #[inline]
    pub(crate) fn compose(&mut self, write: impl FnOnce(&mut String)) -> Span {
        let start = self.records.text.len();
        write(&mut self.records.text);
        Span { start, end: self.records.text.len() }
    }

    /// `parent.key`
    pub(crate) fn nested_key(&mut self, parent: Span, key: Span) -> Span {
        self.compose(|text| {
            text.extend_from_within(parent.range());
            text.push('.');
            text.extend_from_within(key.range());
        })
    }

    #[inline]
    pub(crate) fn read(&self, span: Span) -> &str {
        &self.records.text[span.range()]
    }

    /// As [`Self::read`], with no check that the span holds whole characters.
    #[inline]
    pub(crate) fn read_bytes(&self, span: Span) -> &[u8] {
        &self.records.text.as_bytes()[span.range()]
    }

    #[inline]
    pub(crate) fn cells(&self) -> &[Cell] {
        &self.records.cells[self.entry.cells.start..]
    }

    pub(crate) fn cell_mut(&mut self, at: usize) -> &mut Cell {
        &mut self.records.cells[self.entry.cells.start + at]
    }

    pub(crate) fn remove(&mut self, at: usize) {
        self.records.cells.remove(self.entry.cells.start + at);
    }

    /// Keeps only the first `count` cells.
    pub(super) fn truncate(&mut self, count: usize) {
        self.records.cells.truncate(self.entry.cells.start + count);
    }

    /// The position among [`Self::cells`] of the value that counts for `key`.
    pub(crate) fn find(&self, key: &str) -> Option<usize> {
        self.cells().iter().rposition(|cell| self.read(cell.key) == key)
    }

    pub(crate) fn value_of(&self, key: &str) -> Option<&str> {
        self.find(key).map(|at| self.read(self.cells()[at].written))
    }

    #[inline]
    pub(crate) fn push(&mut self, key: Span, written: Span, value: Value) {
        let key = if key.is_empty() { self.span(EMPTY_KEY) } else { key };
        self.records.cells.push(Cell { key, written, value });
    }

    pub(crate) fn add(&mut self, key: &str, written: &str, value: Value) {
        let (key, written) = (self.span(key), self.span(written));
        self.push(key, written, value);
    }

    #[inline]
    pub(crate) fn finish(mut self, stamp: Stamp) {
        if let Some(label) = self.records.label {
            self.protect_label(label.key);
        }
        self.entry.cells.end = self.records.cells.len();
        self.records.entries.push(Entry { stamp, ..self.entry });
    }

    /// The label is the first cell, so a later one with its key would replace it.
    fn protect_label(&mut self, key: Span) {
        for at in 1..self.cells().len() {
            if self.read_bytes(self.cells()[at].key) == self.read_bytes(key) {
                let parent = self.span("record");
                self.cell_mut(at).key = self.nested_key(parent, key);
            }
        }
    }
}
