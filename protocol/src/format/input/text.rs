//! A window on a stream of text, which grows until it holds a whole row.

use std::io::{BufRead, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use grainlog_types::text::{Masked, mask};
use grainlog_types::{Error, ErrorCode, Result};

use crate::wire::network_error;

const READ_BYTES: usize = 256 << 10;
const MAX_ROW_BYTES: usize = 64 << 20;

pub(super) struct TextWindow<'a> {
    source: DecodeReaderBytes<&'a mut dyn BufRead, Vec<u8>>,
    window: Vec<u8>,
    /// The window's mask, once a parser has asked for it.
    masked: Option<String>,
    start: usize,
    has_ended: bool,
}

impl<'a> TextWindow<'a> {
    /// A byte order mark is obeyed and dropped. Otherwise the bytes stay as they are, UTF-8 or not.
    pub(super) fn new(source: &'a mut dyn BufRead) -> Self {
        let source = DecodeReaderBytesBuilder::new().strip_bom(true).utf8_passthru(true).build(source);
        Self { source, window: Vec::new(), masked: None, start: 0, has_ended: false }
    }

    /// `parse` is given the text in sight, and whether that is all. It returns how many bytes it has used and what it
    /// made of them, or `None` to be called again with more.
    pub(super) fn parse<T>(&mut self, mut parse: impl FnMut(&[u8], bool) -> Result<Option<(usize, T)>>) -> Result<T> {
        self.advance(|this| parse(&this.window[this.start..], this.has_ended))
    }

    /// As [`Self::parse`], for a parser that takes only UTF-8.
    pub(super) fn parse_masked<T>(
        &mut self,
        mut parse: impl FnMut(Masked<'_>, bool) -> Result<Option<(usize, T)>>,
    ) -> Result<T> {
        self.advance(|this| {
            let text = this.masked.get_or_insert_with(|| mask(&this.window).into_owned());
            parse(Masked { text: &text[this.start..], bytes: &this.window[this.start..] }, this.has_ended)
        })
    }

    fn advance<T>(&mut self, mut parse: impl FnMut(&mut Self) -> Result<Option<(usize, T)>>) -> Result<T> {
        loop {
            match parse(self)? {
                Some((used, parsed)) => {
                    self.start += used;
                    return Ok(parsed);
                }
                None if self.has_ended => {
                    return Err(Error::new(ErrorCode::CannotReadAllData, "The data is cut short"));
                }
                None => self.read_more()?,
            }
        }
    }

    /// Passes over any of the bytes in `skipped`, and gives the next without taking it.
    pub(super) fn peek_past(&mut self, skipped: &[u8]) -> Result<Option<u8>> {
        loop {
            let rest = &self.window[self.start..];
            let length = rest.iter().take_while(|byte| skipped.contains(byte)).count();
            self.start += length;
            if length < rest.len() || self.has_ended {
                return Ok(rest.get(length).copied());
            }
            self.read_more()?;
        }
    }

    /// At least doubles what is in sight, so that a long row is not parsed over and over.
    fn read_more(&mut self) -> Result<()> {
        self.window.drain(..std::mem::take(&mut self.start));
        if self.window.len() >= MAX_ROW_BYTES {
            let message = format!("A row may hold at most {} MiB. Is a quote left open?", MAX_ROW_BYTES >> 20);
            return Err(Error::new(ErrorCode::IncorrectData, message));
        }
        let wanted = READ_BYTES.max(self.window.len());
        self.masked = None;
        let bytes = &mut self.window;
        self.has_ended = (&mut self.source).take(wanted as u64).read_to_end(bytes).map_err(network_error)? < wanted;
        Ok(())
    }
}
