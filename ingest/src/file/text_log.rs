//! A log of lines. Most have one format, but each is judged by itself: a panic in a JSON log is a row, and a line of a
//! second format keeps its own time.

use super::line_format::LineFormat;
use super::plain::{self, TimedEntry};
use super::wrapper;
use crate::Records;
use crate::limits::MAX_RECORD_BYTES;
use crate::lines::{Ending, Line, Lines};
use crate::message::is_crash;
use crate::time::{FoundTime, TimePosition, TimeReader};

#[derive(Debug)]
pub(super) enum TextLog {
    /// Most lines are records.
    Records(LineFormat),
    /// The user has said that all lines are JSON, so any other is a mistake.
    OnlyJson,
    /// Text with no times, in which only a stack trace's lines join.
    Untimed,
    /// A line with a time starts an entry, and the lines that have none go on with it.
    Timed {
        position: TimePosition,
        /// Whether a host and a program follow the time.
        is_syslog: bool,
    },
}

impl TextLog {
    pub(super) fn read(&self, mut lines: Lines<'_>, times: &TimeReader<'_>, records: &mut Records) -> usize {
        let usual = match *self {
            Self::Timed { position, is_syslog } => return read_timed(position, is_syslog, lines, times, records),
            Self::Records(format) => Some(format),
            Self::OnlyJson => Some(LineFormat::Json),
            Self::Untimed => None,
        };
        for line in lines.by_ref().filter(|line| !line.is_blank()) {
            let (text, position) = (&*line.text, line.position);
            let is_added = match usual {
                Some(LineFormat::Json) if matches!(self, Self::OnlyJson) || starts_as_json(text) => {
                    wrapper::add_rows(text, position, times, records);
                    true
                }
                _ if line.is_refused(records) => true,
                Some(LineFormat::Json) | None => false,
                Some(format) => format.add(text, position, times, records),
            };
            if !is_added {
                add_unusual(text, position, times, records);
            }
        }
        lines.position
    }
}

/// What Python and Go print of their own values has no quote after its brace.
#[inline]
fn starts_as_json(line: &str) -> bool {
    line.trim_ascii_start().strip_prefix('{').is_some_and(|rest| rest.trim_ascii_start().starts_with(['"', '}']))
}

/// Adds the row of a line that is not in its file's format.
pub(super) fn add_unusual(line: &str, position: usize, times: &TimeReader<'_>, records: &mut Records) {
    if !LineFormat::with_time(line, times).is_some_and(|format| format.add(line, position, times, records)) {
        plain::add_line(line, position, FoundTime::own(line, times), records);
    }
}

fn read_timed(
    position: TimePosition,
    is_syslog: bool,
    mut lines: Lines<'_>,
    times: &TimeReader<'_>,
    records: &mut Records,
) -> usize {
    let mut open: Option<TimedEntry> = None;
    let mut text = String::new();
    for line in &mut lines {
        let start = EntryStart::of(&line, position, times);
        if start.is_none() && open.is_some() && text.len() + line.text.len() < MAX_RECORD_BYTES {
            text.extend(["\n", &line.text]);
            continue;
        }
        if let Some(entry) = open.take() {
            entry.add_row(&text, records);
        }
        if line.is_blank() || line.is_refused(records) {
            continue;
        }
        match start {
            Some(EntryStart::Record(format)) => _ = format.add(&line.text, line.position, times, records),
            Some(EntryStart::Usual(time)) => open = Some(TimedEntry::start(&line, Some(time), is_syslog, &mut text)),
            Some(EntryStart::Other(time)) => open = Some(TimedEntry::start(&line, time, false, &mut text)),
            None => open = Some(TimedEntry::start(&line, None, false, &mut text)),
        }
    }
    match open {
        Some(entry) if lines.ending == Ending::More => return entry.position,
        Some(entry) => entry.add_row(&text, records),
        None => {}
    }
    lines.position
}

/// Why a line of a timed log starts an entry.
enum EntryStart {
    /// It has a time where the log's lines do.
    Usual(FoundTime),
    /// It has one elsewhere, or says that its program has died.
    Other(Option<FoundTime>),
    Record(LineFormat),
}

impl EntryStart {
    #[inline]
    fn of(Line { text, .. }: &Line<'_>, position: TimePosition, times: &TimeReader<'_>) -> Option<Self> {
        let usual = position.find(text, times).filter(|_| !LineFormat::Json.may_be(text));
        if usual.as_ref().is_none_or(|time| time.range.start > 1)
            && !text.starts_with([' ', '\t'])
            && let Some(format) = LineFormat::with_time(text, times)
        {
            return Some(Self::Record(format));
        }
        let other = || FoundTime::own(text, times).map(Some).or_else(|| is_crash(text).then_some(None));
        usual.map(Self::Usual).or_else(|| other().map(Self::Other))
    }
}
