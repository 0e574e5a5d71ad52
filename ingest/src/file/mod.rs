//! Files as people have them. [`decompress`] and [`Text`] turn one's bytes into text, and a [`Stream`] that into rows.

mod access;
mod container;
mod decode;
mod delimited;
mod detect;
mod documents;
mod format;
mod header;
mod lines;
mod logfmt;
mod measurements;
mod options;
mod plain;
mod splitter;
mod stream;
mod time_position;

use grainlog_types::{Error, ErrorCode};

pub use self::decode::{MAGIC_BYTES, Text, decompress, is_compressed};
use self::documents::ItemScan;
pub use self::format::{Format, Precision};
use self::header::Header;
pub(crate) use self::lines::{Line, Lines};
use self::measurements::Measurements;
pub use self::options::Options;
use self::plain::Plain;
pub use self::stream::{Piece, Stream};
use crate::limits::{MAX_RECORD_BYTES, TOO_LONG};
use crate::records::Typing;
use crate::time::{DateOrder, Sender, TimeOptions, TimeReader};
use crate::{Records, json, syslog};

/// What follows the text that a [`Reader`] is given.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Ending {
    /// More text is on its way, so a last record may be unfinished.
    More,
    /// The writer has gone quiet, so its last entry has all of its stack trace.
    Pause,
    /// Nothing, so a last line needs no newline.
    End,
}

/// How much of the text became rows. The rest must be given again, with what follows it.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
struct Consumed {
    bytes: usize,
    overlong: Option<Overlong>,
}

impl Consumed {
    fn whole(bytes: usize) -> Self {
        Self { bytes, overlong: None }
    }
}

/// A record that was rejected for its length before its end had come, and whose rest must be passed over.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Overlong {
    Line,
    Item(ItemScan),
}

impl Overlong {
    /// How much of `text` belongs to the record. `None` if the record goes on after it.
    fn find_end(&mut self, text: &str) -> Option<usize> {
        match self {
            Self::Line => text.find('\n').map(|newline| newline + 1),
            Self::Item(scan) => scan.find_end(text),
        }
    }
}

/// Reads one file's format. It has no state, so that a later run can resume after any consumed text.
#[derive(Debug)]
pub struct Reader {
    syntax: RecordSyntax,
    times: TimeOptions,
    order: Option<DateOrder>,
    lacks_years: bool,
    sender: Sender,
}

/// How a file's text is cut into records, with whatever was learned of it from its start.
#[derive(Debug)]
enum RecordSyntax {
    JsonLines,
    JsonDocuments,
    Docker,
    Cri,
    Logfmt,
    Delimited(Header),
    LineProtocol(Measurements),
    Access,
    SyslogMessages,
    Plain(Plain),
}

impl Reader {
    /// The format, in words.
    pub fn describe(&self) -> String {
        match &self.syntax {
            RecordSyntax::JsonLines => "NDJSON",
            RecordSyntax::JsonDocuments => "JSON",
            RecordSyntax::Docker => "Docker log",
            RecordSyntax::Cri => "CRI log",
            RecordSyntax::Logfmt => "logfmt",
            RecordSyntax::Delimited(header) => return header.describe(),
            RecordSyntax::LineProtocol(_) => "line protocol",
            RecordSyntax::Access => "access log",
            RecordSyntax::SyslogMessages | RecordSyntax::Plain(Plain { is_syslog: true, .. }) => "syslog",
            RecordSyntax::Plain(_) => "plain text",
        }
        .to_owned()
    }

    /// How much of the file's start holds no rows, and must be passed over.
    fn header_bytes(&self) -> usize {
        if let RecordSyntax::Delimited(header) = &self.syntax { header.end } else { 0 }
    }

    /// Whether a [`YearSurvey`](crate::YearSurvey) is needed.
    pub fn lacks_years(&self) -> bool {
        self.lacks_years
    }

    /// Whether each row says which table it is for.
    pub fn names_tables(&self) -> bool {
        matches!(self.syntax, RecordSyntax::LineProtocol(Measurements { names_tables: true, .. }))
    }

    /// Adds the whole records at the start of `text`.
    fn read(&self, text: &str, ending: Ending, records: &mut Records) -> Consumed {
        let consumed = self.read_syntax(text, ending, records);
        if consumed.bytes > 0 || text.len() <= 2 * MAX_RECORD_BYTES {
            return consumed;
        }
        // No record may be this long, so waiting for its end would only take memory.
        if let Some(newline) = text.rfind('\n') {
            return self.read_syntax(&text[..=newline], Ending::End, records);
        }
        records.reject(0, TOO_LONG, text);
        Consumed { bytes: text.len(), overlong: Some(Overlong::Line) }
    }

    fn read_syntax(&self, text: &str, ending: Ending, records: &mut Records) -> Consumed {
        let times = &TimeReader::new(&self.times, self.order).for_sender(self.sender);
        let lines = Lines::new(text, ending);
        records.typing = match self.syntax {
            RecordSyntax::JsonLines | RecordSyntax::JsonDocuments | RecordSyntax::Docker => Typing::AllButNumbers,
            RecordSyntax::Logfmt | RecordSyntax::Delimited(_) => Typing::BySpelling,
            _ => Typing::Stated,
        };
        Consumed::whole(match &self.syntax {
            RecordSyntax::JsonLines => {
                lines.add_each(records, |line, at, records| json::add_row(line, at, times, records))
            }
            RecordSyntax::Logfmt => {
                lines.add_each(records, |line, at, records| logfmt::add_row(line, at, times, records))
            }
            RecordSyntax::Access => {
                lines.add_each(records, |line, at, records| access::add_row(line, at, times, records))
            }
            RecordSyntax::SyslogMessages => {
                lines.add_each(records, |line, at, records| syslog::add_row(line, at, times, records))
            }
            RecordSyntax::JsonDocuments => return documents::read(text, ending, times, records),
            RecordSyntax::Docker => container::read(lines, times, records, container::docker_piece),
            RecordSyntax::Cri => container::read(lines, times, records, container::cri_piece),
            RecordSyntax::Delimited(header) => delimited::read(header, text, ending, times, records),
            RecordSyntax::LineProtocol(measurements) => measurements.read(text, ending, records),
            RecordSyntax::Plain(plain) => plain.read(lines, times, records),
        })
    }
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::IncorrectData, message)
}
