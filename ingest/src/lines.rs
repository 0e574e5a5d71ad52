//! Text cut into lines, without what terminals and log rotation leave in them.

use std::borrow::Cow;

use crate::Records;
use crate::colours::{ESCAPE, without_colours};
use crate::limits::{MAX_RECORD_BYTES, TOO_LONG};

/// What follows the text that is being read.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// More text is on its way, so a last record may be unfinished.
    More,
    /// The writer has gone quiet, so its last entry has all of its stack trace.
    Pause,
    /// Nothing, so a last line needs no newline.
    End,
}

/// A last line with no newline counts only at the end of the input.
#[derive(Clone)]
pub(crate) struct Lines<'a> {
    text: &'a str,
    pub(crate) ending: Ending,
    /// The start of the next line.
    pub(crate) position: usize,
}

pub(crate) struct Line<'a> {
    /// Without its line ending.
    pub(crate) text: Cow<'a, str>,
    pub(crate) position: usize,
}

impl Line<'_> {
    #[inline]
    pub(crate) fn is_blank(&self) -> bool {
        self.text.trim_ascii_start().is_empty()
    }

    /// Rejects the line if it is too long.
    #[inline]
    pub(crate) fn is_refused(&self, records: &mut Records) -> bool {
        let is_too_long = self.text.len() > MAX_RECORD_BYTES;
        if is_too_long {
            records.reject(self.position, TOO_LONG, &self.text);
        }
        is_too_long
    }
}

impl<'a> Lines<'a> {
    pub(crate) fn new(text: &'a str, ending: Ending) -> Self {
        Self { text, ending, position: 0 }
    }

    /// Calls `add` with each line that can be a row, and its position. Returns the length of the lines.
    #[inline]
    pub(crate) fn add_each(mut self, records: &mut Records, mut add: impl FnMut(&str, usize, &mut Records)) -> usize {
        for line in &mut self {
            if !line.is_blank() && !line.is_refused(records) {
                add(&line.text, line.position, records);
            }
        }
        self.position
    }
}

impl<'a> Iterator for Lines<'a> {
    type Item = Line<'a>;

    #[inline]
    fn next(&mut self) -> Option<Line<'a>> {
        let rest = &self.text[self.position..];
        let first = memchr::memchr2(b'\n', ESCAPE, rest.as_bytes());
        let has_escape = first.is_some_and(|at| rest.as_bytes()[at] == ESCAPE);
        let newline = if has_escape { memchr::memchr(b'\n', rest.as_bytes()) } else { first };
        let length = newline.or((self.ending == Ending::End && !rest.is_empty()).then_some(rest.len()))?;
        let position = self.position;
        self.position += rest.len().min(length + 1);
        // A crash leaves NULs, and `cat` of several files their byte order marks.
        let text = rest[..length].trim_end_matches('\r').trim_start_matches(['\0', '\u{feff}']);
        Some(Line { text: if has_escape { without_colours(text) } else { text.into() }, position })
    }
}
