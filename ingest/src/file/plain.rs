//! Application logs and syslog files: a time, some text, and any stack trace on the lines after it.

use super::time_position::{FoundTime, TimePosition};
use super::{Ending, Line, Lines, MAX_RECORD_BYTES};
use crate::Records;
use crate::level::{self, LEVEL};
use crate::records::MESSAGE;
use crate::row::Value;
use crate::syslog::Origin;
use crate::time::{Stamp, TimeReader};

#[derive(Debug)]
pub(super) struct Plain {
    /// `None` if the lines have no time, so that each is a row.
    pub(super) time_position: Option<TimePosition>,
    /// Whether a host and a program follow the time.
    pub(super) is_syslog: bool,
}

/// A row whose lines are being gathered.
struct Entry {
    position: usize,
    stamp: Stamp,
    /// The level, if it is written as part of the time, as in glog's `I0301`.
    level: Option<&'static str>,
}

impl Plain {
    pub(super) fn read(&self, mut lines: Lines<'_>, times: &TimeReader<'_>, records: &mut Records) -> usize {
        let Some(time_position) = self.time_position else {
            return lines.add_each(records, add_text_row);
        };
        let mut open: Option<Entry> = None;
        let mut text = String::new();
        for line in &mut lines {
            let time = time_position.find(&line.text, times);
            if time.is_none() && open.is_some() && text.len() + line.text.len() < MAX_RECORD_BYTES {
                text.push('\n');
                text.push_str(&line.text);
                continue;
            }
            if let Some(entry) = open.take() {
                self.add_row(&entry, &text, records);
            }
            if !line.is_blank() && !line.is_refused(records) {
                open = Some(Entry::start(&line, time, &mut text));
            }
        }
        match open {
            Some(entry) if lines.ending == Ending::More => return entry.position,
            Some(entry) => self.add_row(&entry, &text, records),
            None => {}
        }
        lines.position
    }

    fn add_row(&self, entry: &Entry, text: &str, records: &mut Records) {
        let content = text.trim_ascii_end().len();
        let text = text[content..].find('\n').map_or(text, |blank_lines| &text[..content + blank_lines]);
        let mut draft = records.draft(text, entry.position);
        if self.is_syslog && entry.stamp != Stamp::Unknown {
            Origin::split(text).add_to(&mut draft);
        } else {
            draft.add(MESSAGE, text, Value::Text);
        }
        match entry.level {
            Some(level) => draft.add(LEVEL, level, Value::Tag),
            None => draft.add_level(),
        }
        draft.finish(entry.stamp);
    }
}

impl Entry {
    /// Puts the line, less its time, in `text`.
    fn start(line: &Line<'_>, time: Option<FoundTime>, text: &mut String) -> Self {
        let (before, after) = time.as_ref().and_then(|time| around(&line.text, time)).unwrap_or(("", &line.text));
        text.clear();
        text.extend([before, after]);
        let level = time.as_ref().and_then(|time| match line.text.as_bytes()[time.range.start..] {
            [letter, b'0'..=b'9', ..] => level::of_letter(letter),
            _ => None,
        });
        Self { position: line.position, stamp: time.map_or(Stamp::Unknown, |time| time.stamp), level }
    }
}

/// The text before and after a time and its brackets. `None` if the time cannot be cut out without loss.
fn around<'a>(line: &'a str, time: &FoundTime) -> Option<(&'a str, &'a str)> {
    let (before, after) = (&line[..time.range.start], &line[time.range.end..]);
    let unwrap = |(open, close)| before.strip_suffix::<char>(open).zip(after.strip_prefix::<char>(close));
    let wrappers = [('[', ']'), ('(', ')'), ('<', '>'), ('"', '"')];
    let (before, after) = wrappers.into_iter().find_map(unwrap).unwrap_or((before, after));
    let stands_apart = before.is_empty() || before.ends_with([' ', '\t', '|', '[', ']']);
    let after = after.strip_prefix([',', ':', '|', ';']).unwrap_or(after).trim_ascii_start();
    (stands_apart && !time.stamp.is_ambiguous()).then_some((before.trim_ascii_start(), after))
}

pub(super) fn add_text_row(text: &str, position: usize, records: &mut Records) {
    let mut draft = records.draft(text, position);
    draft.add(MESSAGE, text, Value::Text);
    draft.add_level();
    draft.finish(Stamp::Unknown);
}
