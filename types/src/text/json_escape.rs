//! Writing a JSON string.

use std::io::Write;

/// The bytes tested at once: one vector register on any x86-64 or ARM.
const LANE: usize = 16;

/// Beyond what JSON requires, ClickHouse escapes `/` and the two line separators, so that a page can embed the text.
pub fn write_json_string(mut text: &[u8], out: &mut Vec<u8>) {
    out.push(b'"');
    while let Some(plain) = first_to_escape(text) {
        out.extend_from_slice(&text[..plain]);
        let (byte, rest) = (text[plain], &text[plain + 1..]);
        text = rest;
        match (byte, rest) {
            (b'"' | b'\\' | b'/', _) => out.extend_from_slice(&[b'\\', byte]),
            (0x08, _) => out.extend_from_slice(br"\b"),
            (0x0C, _) => out.extend_from_slice(br"\f"),
            (b'\n', _) => out.extend_from_slice(br"\n"),
            (b'\r', _) => out.extend_from_slice(br"\r"),
            (b'\t', _) => out.extend_from_slice(br"\t"),
            (..0x20, _) => _ = write!(out, r"\u{byte:04X}"),
            (_, [0x80, last @ (0xA8 | 0xA9), after @ ..]) => {
                out.extend_from_slice(if *last == 0xA8 { br"\u2028" } else { br"\u2029" });
                text = after;
            }
            _ => out.push(byte),
        }
    }
    out.extend_from_slice(text);
    out.push(b'"');
}

/// 0xE2 is the first byte of the line separators.
#[inline(always)]
pub(super) fn is_special(byte: u8) -> bool {
    (byte < 0x20) | (byte == b'"') | (byte == b'\\') | (byte == b'/') | (byte == 0xE2)
}

fn first_to_escape(text: &[u8]) -> Option<usize> {
    // With no branch, a lane is tested in a few vector instructions.
    let is_clean = |lane: &&[u8; LANE]| lane.iter().fold(0, |found, byte| found | u8::from(is_special(*byte))) == 0;
    let clean = text.as_chunks().0.iter().take_while(is_clean).count() * LANE;
    // The last lane overlaps the one before, so that a clean tail needs no loop of its own.
    if text.len() - clean < LANE && text.last_chunk().is_some_and(|last| is_clean(&last)) {
        return None;
    }
    text[clean..].iter().position(|byte| is_special(*byte)).map(|position| clean + position)
}
