//! Files as people have them. [`decompress`] and [`Text`] turn one's bytes into text, and a [`Stream`] that into rows.

mod container;
mod decode;
mod delimited;
mod detect;
mod directives;
mod documents;
mod format;
mod header;
mod line_format;
mod measurements;
mod options;
mod plain;
mod prefixed;
mod splitter;
mod stream;
mod text_log;
mod wrapper;

pub use encoding_rs::Encoding;
use grainlog_types::{Error, ErrorCode};

pub use self::decode::{MAGIC_BYTES, Text, decompress, is_compressed, parse_encoding};
use self::directives::Directives;
use self::documents::ItemScan;
pub use self::format::{Format, Precision};
use self::header::Header;
use self::line_format::LineFormat;
use self::measurements::Measurements;
pub use self::options::Options;
pub use self::stream::{Piece, Stream};
use self::text_log::TextLog;
use crate::limits::{MAX_RECORD_BYTES, TOO_LONG};
pub use crate::lines::Ending;
use crate::lines::Lines;
use crate::records::Typing;
use crate::time::{DateOrder, Sender, TimeOptions, TimeReader};
use crate::{Records, message};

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
    /// The key that holds the time of a row which has none under a known name.
    time_key: Option<String>,
    lacks_dates: bool,
    sender: Sender,
}

/// How a file's text is cut into records, with whatever was learned of it from its start.
#[derive(Debug)]
enum RecordSyntax {
    Lines(TextLog),
    JsonDocuments,
    Docker,
    Cri,
    Delimited(Header),
    Directed,
    LineProtocol(Measurements),
}

impl Reader {
    /// The format, in words.
    pub fn describe(&self) -> String {
        let format = match &self.syntax {
            RecordSyntax::Lines(TextLog::Records(LineFormat::Json) | TextLog::OnlyJson) => "NDJSON",
            RecordSyntax::Lines(TextLog::Records(LineFormat::Logfmt)) => "logfmt",
            RecordSyntax::Lines(TextLog::Records(LineFormat::Access)) => "access log",
            RecordSyntax::Lines(TextLog::Records(LineFormat::Prefixed)) => "containers' output",
            RecordSyntax::Lines(TextLog::Records(LineFormat::Syslog) | TextLog::Timed { is_syslog: true, .. }) => {
                "syslog"
            }
            RecordSyntax::Lines(TextLog::Timed { .. } | TextLog::Untimed) => "plain text",
            RecordSyntax::JsonDocuments => "JSON",
            RecordSyntax::Docker => "Docker log",
            RecordSyntax::Cri => "CRI log",
            RecordSyntax::Delimited(header) => &header.describe(),
            RecordSyntax::Directed => "W3C or Zeek log",
            RecordSyntax::LineProtocol(_) => "line protocol",
        };
        self.time_key.as_ref().map_or_else(|| format.to_owned(), |key| format!("{format}, with the time in `{key}`"))
    }

    /// How much of the file's start holds no rows, and must be passed over.
    fn header_bytes(&self) -> usize {
        if let RecordSyntax::Delimited(header) = &self.syntax { header.end } else { 0 }
    }

    /// Whether a [`DateSurvey`](crate::DateSurvey) is needed.
    pub fn lacks_dates(&self) -> bool {
        self.lacks_dates
    }

    /// Whether each row says which table it is for.
    pub fn names_tables(&self) -> bool {
        matches!(self.syntax, RecordSyntax::LineProtocol(Measurements { names_tables: true, .. }))
    }

    /// Adds the whole records at the start of `text`. `directives` are those of the text before it.
    fn read(&self, text: &str, ending: Ending, directives: &Directives, records: &mut Records) -> Consumed {
        let consumed = self.read_rows(text, ending, directives, records);
        if consumed.bytes > 0 || text.len() <= MAX_RECORD_BYTES + self.max_record_bytes(text) {
            return consumed;
        }
        // No record may be this long, so waiting for its end would only take memory.
        if let Some(newline) = text.rfind('\n') {
            return self.read_rows(&text[..=newline], Ending::End, directives, records);
        }
        records.reject(0, TOO_LONG, text);
        Consumed { bytes: text.len(), overlong: Some(Overlong::Line) }
    }

    fn max_record_bytes(&self, text: &str) -> usize {
        if self.is_json() {
            wrapper::max_bytes(text.trim_start_matches(documents::BETWEEN_ITEMS))
        } else {
            MAX_RECORD_BYTES
        }
    }

    fn is_json(&self) -> bool {
        use {RecordSyntax::*, TextLog::*};

        matches!(self.syntax, JsonDocuments | Docker | Lines(Records(LineFormat::Json) | OnlyJson))
    }

    fn time_reader(&self) -> TimeReader<'_> {
        let mut times = TimeReader::new(&self.times, self.order).for_sender(self.sender);
        times.other_key = self.time_key.as_deref();
        times
    }

    fn read_rows(&self, text: &str, ending: Ending, directives: &Directives, records: &mut Records) -> Consumed {
        let (times, lines) = (&self.time_reader(), Lines::new(text, ending));
        records.typing = match self.syntax {
            _ if self.is_json() => Typing::AllButNumbers,
            RecordSyntax::Lines(TextLog::Records(LineFormat::Logfmt))
            | RecordSyntax::Delimited(_)
            | RecordSyntax::Directed => Typing::BySpelling,
            _ => Typing::Stated,
        };
        let mut consumed = match &self.syntax {
            RecordSyntax::LineProtocol(measurements) => {
                return Consumed::whole(measurements.read(text, ending, records));
            }
            RecordSyntax::JsonDocuments => documents::read(text, ending, times, records),
            RecordSyntax::Lines(log) => Consumed::whole(log.read(lines, times, records)),
            RecordSyntax::Docker => Consumed::whole(container::read(lines, times, records, container::docker_piece)),
            RecordSyntax::Cri => Consumed::whole(container::read(lines, times, records, container::cri_piece)),
            RecordSyntax::Delimited(header) => Consumed::whole(delimited::read(header, text, ending, times, records)),
            RecordSyntax::Directed => Consumed::whole(directives.clone().read(lines, times, records)),
        };
        let may_go_on = ending == Ending::More && consumed.overlong.is_none();
        let unsettled = may_go_on.then(|| message::settled_before(records)).flatten();
        message::join_traces(records, times);
        if let Some(position) = unsettled {
            consumed.bytes = records.cut_at(position);
        }
        message::read_messages(records, times);
        records.ambiguous_zone = times.ambiguous_zone.get();
        consumed
    }
}

fn refusal(message: impl Into<String>) -> Error {
    Error::new(ErrorCode::IncorrectData, message)
}
