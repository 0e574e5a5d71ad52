//! A window on a stream of text, which grows until it holds a whole row.

use std::io::{BufRead, Read};

use encoding_rs_io::{DecodeReaderBytes, DecodeReaderBytesBuilder};
use grainlog_types::{Error, ErrorCode, Result};

use crate::wire::network_error;

const READ_BYTES: usize = 256 << 10;
const MAX_ROW_BYTES: usize = 64 << 20;

pub(super) struct TextWindow<'a> {
    source: DecodeReaderBytes<&'a mut dyn BufRead, Vec<u8>>,
    window: String,
    start: usize,
    /// The start of a character whose end has not been read yet.
    unfinished: Vec<u8>,
    has_ended: bool,
}

impl<'a> TextWindow<'a> {
    /// A byte order mark is obeyed and dropped. Bytes that are not UTF-8 become U+FFFD.
    pub(super) fn new(source: &'a mut dyn BufRead) -> Self {
        let source = DecodeReaderBytesBuilder::new().strip_bom(true).build(source);
        Self { source, window: String::new(), start: 0, unfinished: Vec::new(), has_ended: false }
    }

    /// `parse` is given the text in sight, and whether that is all. It returns how many bytes it has used and what it
    /// made of them, or `None` to be called again with more.
    pub(super) fn parse<T>(&mut self, mut parse: impl FnMut(&str, bool) -> Result<Option<(usize, T)>>) -> Result<T> {
        loop {
            match parse(&self.window[self.start..], self.has_ended)? {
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
            let rest = &self.window.as_bytes()[self.start..];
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
        let bytes = &mut self.unfinished;
        self.has_ended = (&mut self.source).take(wanted as u64).read_to_end(bytes).map_err(network_error)? < wanted;
        let held_back = bytes.iter().rev().take(4).position(|byte| !matches!(byte, 0x80..0xC0));
        let whole = bytes.len() - held_back.filter(|_| !self.has_ended).map_or(0, |continuations| continuations + 1);
        self.window.push_str(&grainlog_types::text::lossy(&bytes[..whole]));
        bytes.drain(..whole);
        Ok(())
    }
}
