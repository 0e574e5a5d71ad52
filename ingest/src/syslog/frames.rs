//! Syslog over TCP, framed either way that RFC 6587 describes.

use std::io::{self, Read};

use super::add_message;
use crate::Records;
use crate::limits::{MAX_RECORD_BYTES, TOO_LONG};
use crate::time::TimeOptions;

const READ_BYTES: usize = 32 << 10;
const MAX_COUNT_DIGITS: usize = 10;

/// Cuts a stream into messages. However the bytes are cut into reads, the messages are the same.
#[derive(Default)]
pub struct Frames {
    unread: Vec<u8>,
    /// How much of `unread` is known to hold no end of a message.
    searched: usize,
    /// What is left of a message that was too long.
    discard: Option<Extent>,
}

#[derive(Clone, Copy)]
enum Extent {
    Bytes(usize),
    Line,
}

impl Frames {
    /// Reads once, adds the messages that are now whole, and returns the number of bytes. Zero is the end of the
    /// stream, which also ends the last message.
    pub fn read_from(
        &mut self,
        source: &mut impl Read,
        options: &TimeOptions,
        records: &mut Records,
    ) -> io::Result<usize> {
        let mut bytes = [0; READ_BYTES];
        let count = source.read(&mut bytes)?;
        let mut unread = std::mem::take(&mut self.unread);
        unread.extend_from_slice(&bytes[..count]);
        let mut at = 0;
        while at < unread.len()
            && let Some(length) = self.take_frame(&unread[at..], count == 0, options, records)
        {
            at += length;
            self.searched = 0;
        }
        self.unread = if at == 0 { unread } else { unread.split_off(at) };
        Ok(count)
    }

    /// Returns how many bytes it took, or `None` if it needs more.
    fn take_frame(
        &mut self,
        bytes: &[u8],
        is_last: bool,
        options: &TimeOptions,
        records: &mut Records,
    ) -> Option<usize> {
        let (start, extent) = match self.discard {
            Some(extent) => (0, extent),
            None => octet_count(bytes).map_or((0, Extent::Line), |(start, count)| (start, Extent::Bytes(count))),
        };
        let body = &bytes[start..];
        let (length, terminator) = match extent {
            Extent::Bytes(count) => ((count <= body.len()).then_some(count), 0),
            // Python's handler ends a message with NUL.
            Extent::Line => (memchr::memchr2(b'\n', 0, &body[self.searched..]).map(|at| self.searched + at), 1),
        };
        let message = &body[..length.unwrap_or(body.len())];
        let is_too_long =
            message.len() > MAX_RECORD_BYTES || matches!(extent, Extent::Bytes(count) if count > MAX_RECORD_BYTES);
        match self.discard {
            Some(_) => {}
            None if is_too_long => records.reject(0, TOO_LONG, &String::from_utf8_lossy(message)),
            None if length.is_some() || is_last => add_message(message, options, records),
            None => {
                self.searched = body.len();
                return None;
            }
        }
        self.discard = match extent {
            _ if length.is_some() => None,
            Extent::Bytes(count) => Some(Extent::Bytes(count - body.len())),
            Extent::Line => Some(Extent::Line),
        };
        Some(length.map_or(bytes.len(), |length| start + length + terminator))
    }
}

/// Where a counted frame's message starts, and its length. A line that only starts with a number, as in
/// `404 not found`, has no priority after it.
fn octet_count(bytes: &[u8]) -> Option<(usize, usize)> {
    let digits = bytes.iter().take(MAX_COUNT_DIGITS).take_while(|byte| byte.is_ascii_digit()).count();
    let count = lexical_core::parse(&bytes[..digits]).ok()?;
    bytes[digits..].starts_with(b" <").then_some((digits + 1, count))
}
