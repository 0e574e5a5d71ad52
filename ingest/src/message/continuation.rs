//! Whether a line goes on with the entry before it, where a log has no layout that would tell.

use super::inner::InnerFormat;
use crate::level;
use crate::time::{FoundTime, TimeReader};

/// How the frames of a stack trace start, after their indentation.
const FRAMES: [&str; 6] = ["at ", "File \"", "from ", "... ", "--->", "--- End of "];
/// How the lines start that link or close the parts of a trace.
const SEQUELS: [&str; 13] = [
    "Caused by:",
    "During handling of the above exception",
    "The above exception was the direct cause",
    "--- End of ",
    "goroutine ",
    "created by ",
    "[signal ",
    "exit status ",
    "stack backtrace:",
    "note: run with ",
    "note: Some details are omitted",
    "Stack trace:",
    "[stacktrace]",
];
/// How the lines start with which a program dies. Each is an entry of its own.
const CRASHES: [(&str, Phase); 5] = [
    ("panic: ", Phase::Go),
    ("fatal error: ", Phase::Go),
    ("Exception in thread ", Phase::AwaitsFrames),
    ("Unhandled exception. ", Phase::AwaitsFrames),
    ("thread '", Phase::AwaitsText),
];
const PYTHON_TRACE: &str = "Traceback (most recent call last):";
/// How the name of an exception ends.
const EXCEPTIONS: [&str; 3] = ["Exception", "Error", "Throwable"];

/// What a line looks like by itself.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Shape {
    Blank,
    Frame,
    Indented,
    Sequel,
    /// Only closing brackets, as at the end of an object that is printed on several lines.
    Closing,
    Crash(Phase),
    Traceback,
    /// `java.io.IOException: closed`
    Exception,
    Other,
}

/// How far an entry has come with a stack trace.
#[derive(Clone, Copy, PartialEq, Eq)]
pub(super) enum Phase {
    NoTrace,
    /// After an exception's name, whose text may take several lines.
    AwaitsFrames,
    Frames,
    /// One line of any text comes next: the exception after Python's frames, or what Rust has panicked with.
    AwaitsText,
    /// A sentence has announced another of Python's traces.
    AwaitsTraceback,
    /// Go names each function on a line that is not indented.
    Go,
}

impl Shape {
    #[inline]
    pub(super) fn of(line: &str) -> Self {
        let text = line.trim_ascii_start();
        let starts_with_any = |starts: &[&str]| starts.iter().any(|start| opens_with(text, start));
        match line.as_bytes() {
            _ if text.is_empty() => Self::Blank,
            // rsyslog writes a tab as `#011`, and PHP numbers its frames.
            [b'\t', ..] | [b' ', b'\t', ..] | [b'#', b'0'..=b'9', ..] if is_frame_start(line) => Self::Frame,
            [b' ', ..] if starts_with_any(&FRAMES) => Self::Frame,
            [b' ', b' ', ..] => Self::Indented,
            [b'0'..=b'9' | b'{', ..] => Self::Other,
            // Some shippers trim their lines.
            [b'a', b't', b' ', .., b')'] if line.contains(['.', ':']) => Self::Frame,
            _ if text.trim_ascii_end().bytes().all(|byte| b"}]),;\"".contains(&byte)) => Self::Closing,
            _ if starts_with_any(&SEQUELS) => Self::Sequel,
            _ if text.starts_with(PYTHON_TRACE) => Self::Traceback,
            _ if let Some(phase) = crash_in(text) => Self::Crash(phase),
            _ if names_exception(text) => Self::Exception,
            _ => Self::Other,
        }
    }
}

/// As `starts_with`, but nearly every line fails at its first byte, with no call to compare the rest.
#[inline]
fn opens_with(line: &str, start: &str) -> bool {
    line.as_bytes().first() == start.as_bytes().first() && line.starts_with(start)
}

fn is_frame_start(line: &str) -> bool {
    !line.starts_with('#') || line.starts_with("#011") || line.ends_with([')', '}'])
}

/// The phase that follows, if the line says that its program has died.
#[inline]
fn crash_in(line: &str) -> Option<Phase> {
    let (_, phase) = CRASHES.iter().find(|(start, _)| opens_with(line, start))?;
    (*phase != Phase::AwaitsText || line.contains(" panicked at ")).then_some(*phase)
}

/// Whether a line says that its program has died, and so is no part of the entry before it.
pub(crate) fn is_crash(line: &str) -> bool {
    crash_in(line).is_some()
}

fn names_exception(line: &str) -> bool {
    let length = line.bytes().take_while(|byte| byte.is_ascii_alphanumeric() || b"._$".contains(byte)).count();
    let (name, rest) = line.split_at(length);
    (rest.is_empty() || rest.starts_with(':') || rest.starts_with(" (") || rest.starts_with(" ["))
        && EXCEPTIONS.iter().any(|ending| name.ends_with(ending))
}

/// An entry that later lines may join.
pub(super) struct Entry {
    phase: Phase,
    /// Whether its first line is as a logger writes one, with a time or a level, or else leaves something open.
    is_headed: bool,
    has_more_lines: bool,
}

impl Entry {
    /// `None` for a line that is a whole record.
    pub(super) fn starting_with(line: &str, has_own_time: bool, times: &TimeReader<'_>) -> Option<Self> {
        if is_record(line) {
            return None;
        }
        let shape = Shape::of(line);
        let leaves_open = shape == Shape::Other && line.trim_ascii_end().ends_with(['{', '[', '(', ':']);
        let is_headed = has_own_time || leaves_open || (shape == Shape::Other && is_heading(line, times));
        Some(Self { phase: Phase::NoTrace.after(shape, line), is_headed, has_more_lines: false })
    }

    /// Whether the line goes on with this entry, which then takes note of it.
    pub(super) fn takes(&mut self, line: &str, shape: Shape, times: &TimeReader<'_>) -> bool {
        let is_in_trace = self.phase != Phase::NoTrace;
        let is_loose = || !is_heading(line, times) && !is_record(line);
        let takes = match (shape, self.phase) {
            (Shape::Frame, _) => true,
            (Shape::Crash(_), _) => false,
            (Shape::Blank, _) => is_in_trace,
            (Shape::Closing, _) => self.has_more_lines,
            (Shape::Sequel, _) => is_in_trace || self.is_headed,
            (Shape::Indented, _) => (is_in_trace || self.is_headed) && !FoundTime::heads_line(line, times),
            (Shape::Traceback | Shape::Exception, Phase::NoTrace) => self.is_headed,
            (Shape::Traceback, Phase::AwaitsTraceback) | (Shape::Exception, Phase::AwaitsText) => true,
            (Shape::Other, Phase::AwaitsText) => is_loose(),
            (Shape::Other, Phase::AwaitsFrames) => self.is_headed && is_loose(),
            (Shape::Other, Phase::Go) => line.ends_with(')') && is_loose(),
            (Shape::Traceback | Shape::Exception | Shape::Other, _) => false,
        };
        if takes {
            (self.phase, self.has_more_lines) = (self.phase.after(shape, line), true);
        }
        takes
    }
}

impl Phase {
    fn after(self, shape: Shape, line: &str) -> Self {
        match (shape, self) {
            (Shape::Crash(phase), _) => phase,
            (Shape::Traceback, _) => Self::AwaitsText,
            (Shape::Sequel, _) if line.starts_with("goroutine ") => Self::Go,
            (_, Self::Go) => Self::Go,
            (Shape::Exception | Shape::Other, Self::AwaitsText) => Self::Frames,
            (Shape::Exception, _) => Self::AwaitsFrames,
            (Shape::Sequel, _) if line.starts_with("Caused by") => Self::AwaitsFrames,
            (Shape::Sequel, _) if line.contains("exception") => Self::AwaitsTraceback,
            (Shape::Frame, Self::AwaitsText) => Self::AwaitsText,
            (Shape::Frame | Shape::Sequel, _) => Self::Frames,
            (Shape::Blank | Shape::Indented | Shape::Closing | Shape::Other, _) => self,
        }
    }
}

fn is_heading(line: &str, times: &TimeReader<'_>) -> bool {
    FoundTime::heads_line(line, times) || level::find(line).is_some()
}

/// klog's lines are left out, as it writes a long value on the lines after one.
pub(super) fn is_record(line: &str) -> bool {
    InnerFormat::likely(line).is_some_and(|format| format != InnerFormat::Klog)
}
