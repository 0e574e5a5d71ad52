//! InfluxDB line protocol, as a stream. However the bytes are cut into reads, the lines are the same.

mod bad_line;
mod bare_value;
mod buffer;
mod decode;
mod delimiter;
mod scanner;

use std::io::{self, Read};

pub use self::bad_line::BadLine;
use self::bad_line::{Flaw, Skipper};
use self::buffer::ReadBuffer;
use self::scanner::{Halt, Scanned, Scanner};
use crate::Row;

/// Without its line ending.
const MAX_LINE_BYTES: usize = crate::limits::MAX_RECORD_BYTES;

/// Call [`Self::read_from`] and then [`Self::next_line`] until it gives `None`, in turn.
///
/// The time taken is linear in the input. A line that is not yet whole resumes where it stopped. A bad line whose quote
/// ran on over later lines has those scanned again, but none of them can run on too: its opening quote closes the first.
#[derive(Default)]
pub struct Parser {
    buffer: ReadBuffer,
    scanner: Scanner,
    /// The rest of a bad line, while that is being passed over.
    skipper: Skipper,
    /// The names and values of a line that has escapes or is not UTF-8.
    decoded: String,
    input: Input,
}

#[derive(Clone, Copy, Default, PartialEq, Eq)]
enum Input {
    #[default]
    Flowing,
    Silent,
    Ended,
}

impl Parser {
    /// Reads once, and returns the number of bytes. Zero is the end of the stream, which also ends the last line.
    ///
    /// Reads start small, and grow towards `max_bytes` while the source keeps filling them.
    pub fn read_from(&mut self, source: &mut impl Read, max_bytes: usize) -> io::Result<usize> {
        let count = self.buffer.read_from(source, max_bytes)?;
        if count == 0 {
            self.buffer.push(b'\n');
        }
        self.input = if count == 0 { Input::Ended } else { Input::Flowing };
        Ok(count)
    }

    /// Stops waiting for a closing quote. A line that needs one is bad, and the lines that it held back are released.
    pub fn note_silence(&mut self) {
        if self.input == Input::Flowing {
            self.input = Input::Silent;
        }
    }

    /// Frees the memory that a burst or a long line took.
    pub fn shrink(&mut self) {
        self.buffer.shrink();
        self.scanner.shrink();
        self.decoded = String::new();
    }

    /// The next line that is not blank or a comment, or `None` if that needs more input.
    pub fn next_line(&mut self) -> Option<Result<Row<'_>, BadLine<'_>>> {
        loop {
            if self.skipper.is_active() {
                let passed = self.skipper.pass_over(self.buffer.unread());
                self.buffer.consume(passed);
                // With no more input in sight, the report does not wait for the line's end.
                let is_due = !self.skipper.is_active() || self.input != Input::Flowing;
                if is_due && let Some(flaw) = self.skipper.take_flaw() {
                    return Some(Err(self.skipper.report(flaw)));
                }
                if self.skipper.is_active() {
                    return None;
                }
            }
            let unread = self.buffer.unread();
            let window = &unread[..unread.len().min(MAX_LINE_BYTES + b"\r\n".len())];
            let flaw = match self.scanner.scan(window) {
                Ok(Scanned { content, .. }) if content > MAX_LINE_BYTES => Flaw::TooLong,
                Ok(Scanned { length, has_row: false, .. }) => {
                    self.buffer.consume(length);
                    continue;
                }
                Ok(Scanned { content, length, has_row: true }) => {
                    let source = &self.buffer.consume(length)[..content];
                    return Some(Ok(decode::row(source, &mut self.scanner.line, &mut self.decoded)));
                }
                Err(Halt::Bad(flaw)) => flaw,
                Err(Halt::NeedsMore) => match (self.input, self.scanner.is_in_quote()) {
                    _ if window.len() == MAX_LINE_BYTES + b"\r\n".len() => Flaw::TooLong,
                    (Input::Silent | Input::Ended, true) => Flaw::OpenQuote,
                    (Input::Ended, false) if !window.is_empty() => Flaw::EndsInBackslash,
                    _ => return None,
                },
            };
            self.scanner.restart();
            self.skipper.start(flaw);
        }
    }
}
