//! One file's text as it arrives, cut into pieces of whole records.

use std::borrow::Cow;

use grainlog_types::Result;

use super::detect::SAMPLE_LINES;
use super::directives::Directives;
use super::{Consumed, Ending, Options, Overlong, Reader, RecordSyntax};
use crate::Records;
use crate::time::Sender;

/// A piece's rows are stored in one write. Much less would spend the time on writes, and much more leave the cache.
const PIECE_BYTES: usize = 1 << 20;
const MAX_SAMPLE_BYTES: usize = 4 << 20;

/// Call [`Self::push`] until [`Self::is_due`] or until the text pauses or ends, and then [`Self::parse`].
pub struct Stream {
    name: String,
    options: Options,
    sender: Sender,
    /// The start of the text. A file that is still being written is judged again as long as this grows.
    sample: String,
    sample_lines: usize,
    /// `None` if the sample has changed since it was judged.
    reader: Option<Reader>,
    /// What ends a line: LF, unless the sample has none and has CR.
    line_end: u8,
    /// Those of the text before the rest of `pending`.
    directives: Directives,
    /// How much must be pending for the next piece. A record that takes many pieces is not read again for each.
    due_bytes: usize,
    pending: String,
    /// How much of `pending` the last piece took.
    taken: usize,
    /// How many bytes and lines came before the rest of `pending`.
    offset: u64,
    lines: u64,
    resume_at: u64,
    overlong: Option<Overlong>,
}

/// Text that is done with. Each piece starts where the last one ended.
pub struct Piece<'a> {
    /// All of it, with any header or rows that an earlier run loaded.
    pub text: Cow<'a, str>,
    /// How much of it was passed over. The positions of rows and rejections count from there.
    skipped: usize,
    offset: u64,
    lines_before: u64,
    line_end: u8,
}

impl Piece<'_> {
    /// A copy that outlasts the next piece.
    pub fn into_owned(self) -> Piece<'static> {
        Piece { text: self.text.into_owned().into(), ..self }
    }

    /// Where the row or rejection at `position` starts, in bytes from the start of the file's text.
    pub fn offset_of(&self, position: usize) -> u64 {
        self.offset + (self.skipped + position) as u64
    }

    /// Where the line at `position` ends, with its line end, in bytes from the start of the file's text.
    pub fn end_of_line(&self, position: usize) -> u64 {
        let rest = self.text.as_bytes().get(self.skipped + position..).unwrap_or_default();
        self.offset_of(position + memchr::memchr(self.line_end, rest).map_or(rest.len(), |end| end + 1))
    }

    /// The position of the last line, if that has no line end.
    pub fn unfinished_line(&self) -> Option<usize> {
        let read = &self.text.as_bytes()[self.skipped..];
        Some(memchr::memrchr(self.line_end, read).map_or(0, |end| end + 1)).filter(|start| *start < read.len())
    }

    /// Its text before a position, and from there.
    pub fn split_at(&self, position: usize) -> (&str, &str) {
        self.text.split_at(self.skipped + position)
    }

    /// The first line is 1.
    pub fn line_of(&self, position: usize) -> u64 {
        let before = &self.text.as_bytes()[..self.text.len().min(self.skipped + position)];
        self.lines_before + count_lines(before, self.line_end) + 1
    }
}

impl Stream {
    /// `name` is the file's, whose ending may say that it is CSV.
    pub fn new(name: &str, options: &Options) -> Self {
        Self {
            name: name.to_owned(),
            options: options.clone(),
            sender: Sender::Person,
            sample: String::new(),
            sample_lines: 0,
            reader: None,
            line_end: b'\n',
            directives: Directives::default(),
            due_bytes: PIECE_BYTES,
            pending: String::new(),
            taken: 0,
            offset: 0,
            lines: 0,
            resume_at: 0,
            overlong: None,
        }
    }

    /// A request's body. Its sender would drop all of it after a refusal, so no doubt about its times leads to one.
    pub fn for_shipper(options: &Options) -> Self {
        Self { sender: Sender::Shipper, ..Self::new("", options) }
    }

    /// Adds the next text, which may end anywhere.
    pub fn push(&mut self, text: &str) {
        self.pending.drain(..std::mem::take(&mut self.taken));
        self.pending.push_str(text);
        if !self.has_full_sample() {
            self.sample.push_str(text);
            let ended = text.split_inclusive('\n').filter(|line| line.ends_with('\n'));
            self.sample_lines += ended.filter(|line| !line.trim_ascii().is_empty()).count();
            self.reader = None;
        }
    }

    /// Whether enough text has arrived to be worth a call of [`Self::parse`].
    pub fn is_due(&self) -> bool {
        self.has_full_sample() && self.pending.len() - self.taken >= self.due_bytes
    }

    /// The start of the text.
    pub fn sample(&self) -> &str {
        &self.sample
    }

    /// Makes no rows of the text before `offset`, at which an earlier reading's piece ended.
    pub fn resume_at(&mut self, offset: u64) {
        self.resume_at = offset;
    }

    /// `None` until there is a line to judge by. An error names what is wrong or unclear, and the remedy.
    pub fn reader(&mut self, ending: Ending) -> Result<Option<&Reader>> {
        if self.reader.is_none() {
            let is_final = ending == Ending::End || self.sample.len() >= MAX_SAMPLE_BYTES;
            let within = self.sample.trim_ascii_end();
            self.line_end = if !within.contains('\n') && within.contains('\r') { b'\r' } else { b'\n' };
            let whole = with_newlines(&self.sample, self.line_end);
            let lines = whole.rfind('\n').map_or("", |newline| &whole[..=newline]);
            let sample = if is_final { &whole } else { lines };
            if is_final || !sample.trim_ascii().is_empty() {
                self.reader = Some(Reader::detect(&self.name, sample, &self.options, self.sender)?);
            }
        }
        Ok(self.reader.as_ref())
    }

    /// Replaces `records` with the whole ones that have arrived. After an error, the rest cannot be read.
    pub fn parse(&mut self, ending: Ending, records: &mut Records) -> Result<Piece<'_>> {
        records.clear();
        self.reader(ending)?;
        let (written, offset, lines_before, line_end) =
            (&self.pending[self.taken..], self.offset, self.lines, self.line_end);
        let Some(reader) = &self.reader else {
            return Ok(Piece { text: "".into(), skipped: 0, offset, lines_before, line_end });
        };
        let (text, has_directives) =
            (&*with_newlines(written, line_end), matches!(reader.syntax, RecordSyntax::Directed));

        let unwanted = self.resume_at.max(reader.header_bytes() as u64).saturating_sub(offset);
        let mut skipped = text.ceil_char_boundary(unwanted.min(text.len() as u64) as usize);
        let mut readable = text.len();
        if has_directives {
            // A directive that has not ended yet is noted with the next piece.
            if unwanted > text.len() as u64 {
                skipped = text.rfind('\n').map_or(skipped, |newline| newline + 1);
                readable = skipped;
            }
            self.directives.note(&text[..skipped]);
        }
        let text = &text[..readable];
        if let Some(mut overlong) = self.overlong {
            let end = overlong.find_end(&text[skipped..]);
            skipped = end.map_or(text.len(), |end| skipped + end);
            self.overlong = end.is_none().then_some(overlong);
        }
        let Consumed { mut bytes, overlong } = reader.read(&text[skipped..], ending, &self.directives, records);
        self.overlong = self.overlong.or(overlong);
        // Its writer may be in the middle of that line, so a later reading must not start after it.
        if ending == Ending::End && !text.ends_with('\n') {
            let last_line = text[skipped..].rfind('\n').map_or(0, |newline| newline + 1);
            bytes = records.last_if_rejected().filter(|position| *position >= last_line).unwrap_or(bytes);
        }

        if has_directives {
            self.directives.note(&text[skipped..skipped + bytes]);
        }
        let text = &written[..skipped + bytes];
        self.due_bytes = PIECE_BYTES.max(2 * (written.len() - text.len()));
        self.taken += text.len();
        self.offset += text.len() as u64;
        self.lines += count_lines(text.as_bytes(), line_end);
        Ok(Piece { text: text.into(), skipped, offset, lines_before, line_end })
    }

    fn has_full_sample(&self) -> bool {
        self.sample_lines >= SAMPLE_LINES || self.sample.len() >= MAX_SAMPLE_BYTES
    }
}

fn count_lines(bytes: &[u8], line_end: u8) -> u64 {
    memchr::memchr_iter(line_end, bytes).count() as u64
}

/// The text with LF at the end of each line. Every position stays the same.
fn with_newlines(text: &str, line_end: u8) -> Cow<'_, str> {
    if line_end == b'\r' { text.replace('\r', "\n").into() } else { text.into() }
}
