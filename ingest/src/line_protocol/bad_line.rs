//! Why a line is bad, and where it ends.

/// A bad line of any length takes no more memory than this.
const EXCERPT_BYTES: usize = 1024;

/// A line that gave no row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct BadLine<'a> {
    /// What is wrong, in words for its sender.
    pub reason: &'static str,
    /// Its first KiB, without the line ending.
    pub excerpt: &'a [u8],
}

impl<'a> BadLine<'a> {
    /// Its first word, which is what it was meant for unless that has escapes.
    pub fn measurement(&self) -> &'a str {
        let word = self.excerpt.trim_ascii_start().split(|byte| b", ".contains(byte)).next();
        word.and_then(|word| str::from_utf8(word).ok()).unwrap_or_default()
    }
}

#[derive(Clone, Copy, Debug)]
pub(super) enum Flaw {
    NoMeasurement,
    NoKeys,
    EmptyKey,
    TagWithoutValue,
    FieldWithoutValue,
    EmptyValue,
    UnquotedText,
    TextAfterQuote,
    BadTimestamp,
    TextAfterTimestamp,
    OpenQuote,
    EndsInBackslash,
    TooLong,
}

impl Flaw {
    fn reason(self) -> &'static str {
        match self {
            Self::NoMeasurement => "The line does not start with a measurement",
            Self::NoKeys => "The line has no tags and no fields",
            Self::EmptyKey => "A key is empty, or a comma has nothing after it",
            Self::TagWithoutValue => "A tag is not key=value: a comma within a name or a tag value needs a backslash",
            Self::FieldWithoutValue => {
                "A field is not key=value: a space within a name or a tag value needs a backslash"
            }
            Self::EmptyValue => "A field has an empty value",
            Self::UnquotedText => "A field's value is not a number or a boolean: text needs double quotes",
            Self::TextAfterQuote => "A string lacks its closing quote, or a quote within it needs a backslash",
            Self::BadTimestamp => "The timestamp is not an Int64 of nanoseconds",
            Self::TextAfterTimestamp => {
                "Text follows the timestamp: a space within a name or a tag value needs a backslash"
            }
            Self::OpenQuote => "A string lacks its closing quote",
            Self::EndsInBackslash => "The stream ends in the middle of a line, after a backslash",
            Self::TooLong => "The line is longer than 1 MiB, or has a quote that stays open for that long",
        }
    }
}

/// Passes over a bad line, from its start to its first newline that no backslash escapes.
#[derive(Default)]
pub(super) struct Skipper {
    is_active: bool,
    is_escaping: bool,
    unreported: Option<Flaw>,
    /// Has room for a line ending after the excerpt, so that one can be told from the excerpt's own last bytes.
    head: Vec<u8>,
}

impl Skipper {
    pub(super) fn start(&mut self, flaw: Flaw) {
        self.is_active = true;
        self.is_escaping = false;
        self.unreported = Some(flaw);
        self.head.clear();
    }

    #[inline]
    pub(super) fn is_active(&self) -> bool {
        self.is_active
    }

    /// Returns how many of these bytes belong to the line.
    pub(super) fn pass_over(&mut self, bytes: &[u8]) -> usize {
        let mut at = 0;
        while self.is_active && at < bytes.len() {
            if std::mem::take(&mut self.is_escaping) {
                at += 1;
            } else if let Some(found) = memchr::memchr2(b'\n', b'\\', &bytes[at..]) {
                self.is_escaping = bytes[at + found] == b'\\';
                self.is_active = self.is_escaping;
                at += found + 1;
            } else {
                at = bytes.len();
            }
        }
        let room = EXCERPT_BYTES + b"\r\n".len() - self.head.len();
        self.head.extend_from_slice(&bytes[..at.min(room)]);
        at
    }

    /// Gives the line's flaw once.
    pub(super) fn take_flaw(&mut self) -> Option<Flaw> {
        self.unreported.take()
    }

    pub(super) fn report(&self, flaw: Flaw) -> BadLine<'_> {
        let line = self.head.strip_suffix(b"\r\n").or(self.head.strip_suffix(b"\n")).unwrap_or(&self.head);
        BadLine { reason: flaw.reason(), excerpt: &line[..line.len().min(EXCERPT_BYTES)] }
    }
}
