//! The rows of application logs and syslog files: a time, and some text.

use super::prefixed::{after_space, starts_with_runtime_time};
use crate::Records;
use crate::level::{self, LEVEL};
use crate::lines::Line;
use crate::records::{Joining, MESSAGE};
use crate::row::Value;
use crate::syslog::Origin;
use crate::time::{FoundTime, Stamp};

/// A row whose lines are being gathered.
pub(super) struct TimedEntry {
    pub(super) position: usize,
    stamp: Stamp,
    /// The level, if it is written as part of the time, as in glog's `I0301`.
    level: Option<&'static str>,
    is_syslog: bool,
    joining: Joining,
}

impl TimedEntry {
    /// Puts the line, less its time, in `text`.
    #[inline]
    pub(super) fn start(line: &Line<'_>, time: Option<FoundTime>, is_syslog: bool, text: &mut String) -> Self {
        let is_from_runtime = !is_syslog && starts_with_runtime_time(&line.text);
        let (before, after) = match &time {
            Some(time) if is_from_runtime => ("", after_space(&line.text[time.range.end..])),
            _ => time.as_ref().and_then(|time| around(&line.text, time)).unwrap_or(("", &line.text)),
        };
        text.clear();
        text.extend([before, after]);
        let level = time.as_ref().and_then(|time| match line.text.as_bytes()[time.range.start..] {
            [letter, b'0'..=b'9', ..] => level::of_letter(letter),
            _ => None,
        });
        // These give a time to each line of a stack trace.
        let joining = if is_syslog || is_from_runtime { Joining::Line } else { Joining::Never };
        let stamp = time.map_or(Stamp::Unknown, |time| time.stamp);
        Self { position: line.position, stamp, level, is_syslog, joining }
    }

    #[inline]
    pub(super) fn add_row(&self, text: &str, records: &mut Records) {
        let content = text.trim_ascii_end().len();
        let text = text[content..].find('\n').map_or(text, |blank_lines| &text[..content + blank_lines]);
        let mut draft = records.draft(text, self.position);
        if self.is_syslog {
            Origin::split(text).add_to(&mut draft);
        } else {
            draft.add(MESSAGE, text, Value::Text);
        }
        self.level.into_iter().for_each(|level| draft.add(LEVEL, level, Value::Tag));
        draft.set_joining(self.joining);
        draft.finish(self.stamp);
    }
}

/// Adds a line of text from a log in which other lines have no time to tell where an entry starts.
pub(super) fn add_line(line: &str, position: usize, time: Option<FoundTime>, records: &mut Records) {
    if time.is_none() {
        let mut draft = records.draft(line, position);
        draft.add(MESSAGE, line, Value::Text);
        draft.set_joining(Joining::Line);
        return draft.finish(Stamp::Unknown);
    }
    let mut text = String::new();
    let entry = TimedEntry::start(&Line { text: line.into(), position }, time, false, &mut text);
    TimedEntry { joining: Joining::Heading, ..entry }.add_row(&text, records);
}

/// The text before and after a time and its brackets. `None` if the time cannot be cut out without loss.
fn around<'a>(line: &'a str, time: &FoundTime) -> Option<(&'a str, &'a str)> {
    let (before, after) = (&line[..time.range.start], &line[time.range.end..]);
    let unwrap = |(open, close)| before.strip_suffix::<char>(open).zip(after.strip_prefix::<char>(close));
    let wrappers = [('[', ']'), ('(', ')'), ('<', '>'), ('"', '"')];
    let (before, after) = wrappers.into_iter().find_map(unwrap).unwrap_or((before, after));
    let stands_apart = before.is_empty() || before.ends_with([' ', '\t', '|', '[', ']']);
    let after = after.strip_prefix([',', ':', '|', ';']).unwrap_or(after).trim_ascii_start();
    let is_whole = matches!(time.stamp, Stamp::Instant(_) | Stamp::Yearless(_));
    (stands_apart && is_whole).then_some((before.trim_ascii_start(), after))
}
