//! A row while it is being parsed.

use std::ops::Range;

use super::{Entry, Joining, Records};
use crate::colours::{has_colours, without_colours};
use crate::row::{Cell, Span, Value};
use crate::time::Stamp;

/// No column can have an empty name.
const EMPTY_KEY: &str = "_";

/// Dropped without [`Self::finish`], it leaves no row.
pub(crate) struct Draft<'a> {
    records: &'a mut Records,
    source: &'a str,
    entry: Entry,
    /// The number of the finished row that this one is to replace.
    replaces: Option<usize>,
}

impl Records {
    /// Starts a row from `source`, which is at `position` in the text being parsed.
    #[inline]
    pub(crate) fn draft<'a>(&'a mut self, source: &'a str, position: usize) -> Draft<'a> {
        let start = self.finished_cells;
        self.cells.truncate(start);
        self.cells.extend_from_slice(&self.labels);
        let entry = Entry {
            table: self.table,
            cells: Span { start, end: start },
            derived_cells: 0,
            source: self.keep(source),
            stamp: Stamp::Unknown,
            position,
            last_position: position,
            joining: Joining::Never,
            has_default_level: false,
        };
        Draft { records: self, source, entry, replaces: None }
    }

    /// Opens a finished row again, to add to it. [`Draft::finish_again`] puts it back.
    #[inline]
    pub(crate) fn redraft(&mut self, number: usize) -> Draft<'_> {
        let (start, entry) = (self.finished_cells, self.entries[number]);
        self.cells.truncate(start);
        self.cells.extend_from_within(entry.cells.range());
        let entry = Entry { cells: Span { start, end: start }, ..entry };
        Draft { records: self, source: "", entry, replaces: Some(number) }
    }
}

impl Draft<'_> {
    /// A draft for a record within this one, whose text is `source` and reads as `span`. Its cells are this one's too.
    pub(crate) fn within<'b>(&'b mut self, source: &'b str, span: Span) -> Draft<'b> {
        let start = self.records.cells.len();
        let entry = Entry { cells: Span { start, end: start }, source: span, ..self.entry };
        Draft { records: self.records, source, entry, replaces: None }
    }

    /// Has [`Self::place_of`] know the values that had escapes too.
    pub(crate) fn noting_places(self) -> Self {
        self.records.decoded = Some(Vec::new());
        self
    }

    /// Where the source has the text of a span, if it does.
    pub(crate) fn place_of(&self, span: Span) -> Option<Range<usize>> {
        let decoded = self.records.decoded.as_deref().unwrap_or_default();
        let found = decoded.binary_search_by_key(&(span.start, span.end), |(decoded, _)| (decoded.start, decoded.end));
        let (span, source) = (found.map_or(span, |at| decoded[at].1), self.entry.source);
        (source.start <= span.start && span.end <= source.end)
            .then(|| span.start - source.start..span.end - source.start)
    }

    /// A span of what `unescape` makes of the text `written`, less any colour codes that its escapes were hiding.
    #[inline]
    pub(crate) fn decode(&mut self, written: Span, unescape: impl FnOnce(&mut String)) -> Span {
        let mut span = self.compose(unescape);
        if has_colours(self.read(span)) {
            let plain = without_colours(self.read(span)).into_owned();
            span = self.records.keep(&plain);
        }
        self.records.decoded.iter_mut().for_each(|decoded| decoded.push((span, written)));
        span
    }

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

    /// Without the labels.
    #[inline]
    pub(crate) fn own_cells(&self) -> &[Cell] {
        &self.cells()[self.records.labels.len()..]
    }

    pub(crate) fn cell_mut(&mut self, at: usize) -> &mut Cell {
        &mut self.records.cells[self.entry.cells.start + at]
    }

    pub(crate) fn remove(&mut self, at: usize) {
        self.records.cells.remove(self.entry.cells.start + at);
    }

    /// Keeps only the first `count` cells.
    pub(crate) fn truncate(&mut self, count: usize) {
        self.records.cells.truncate(self.entry.cells.start + count);
    }

    /// The position among [`Self::cells`] of the value that counts for `key`.
    pub(crate) fn find(&self, key: &str) -> Option<usize> {
        self.cells().iter().rposition(|cell| self.read_bytes(cell.key) == key.as_bytes())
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

    /// Says that the cells from `first` on are derived, as [`Row`](crate::Row) has it.
    pub(crate) fn mark_derived_from(&mut self, first: usize) {
        self.entry.derived_cells = self.cells().len() - first;
    }

    /// Adds a cell before those that are derived.
    pub(crate) fn add_outer(&mut self, key: &str, written: Span, value: Value) {
        let cell = Cell { key: self.span(key), written, value };
        self.records.cells.insert(self.records.cells.len() - self.entry.derived_cells, cell);
    }

    #[inline]
    pub(crate) fn set_joining(&mut self, joining: Joining) {
        self.entry.joining = joining;
    }

    /// Says that the row's level is what its transport gives to any line, so that one in its message counts first.
    pub(crate) fn mark_level_as_default(&mut self) {
        self.entry.has_default_level = true;
    }

    pub(crate) fn has_default_level(&self) -> bool {
        self.entry.has_default_level
    }

    #[inline]
    pub(crate) fn finish(mut self, stamp: Stamp) {
        self.protect_labels();
        self.finish_again(Some(stamp));
    }

    /// With `None`, the row keeps its time.
    #[inline]
    pub(crate) fn finish_again(mut self, stamp: Option<Stamp>) {
        self.records.finished_cells = self.records.cells.len();
        (self.entry.cells.end, self.entry.stamp) = (self.records.finished_cells, stamp.unwrap_or(self.entry.stamp));
        match self.replaces {
            Some(number) => self.records.entries[number] = self.entry,
            None => self.records.entries.push(self.entry),
        }
    }

    /// The labels are the first cells, so a later one with such a key would replace one.
    #[inline]
    fn protect_labels(&mut self) {
        let labels = self.records.labels.len();
        for label in 0..labels {
            let key = self.records.labels[label].key;
            for at in labels..self.cells().len() {
                if self.read_bytes(self.cells()[at].key) == self.read_bytes(key) {
                    let parent = self.span("record");
                    self.cell_mut(at).key = self.nested_key(parent, key);
                }
            }
        }
    }
}
