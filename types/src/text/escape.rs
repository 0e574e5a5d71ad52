//! Backslash escapes, as in SQL string literals and TabSeparated.

/// The bytes tested at once: one vector register on any x86-64 or ARM.
const LANE: usize = 16;

/// Appends the text with a backslash escape for each byte that needs one.
pub fn escape(text: &[u8], out: &mut Vec<u8>) {
    let (lanes, tail) = text.as_chunks::<LANE>();
    // The last lane overlaps the one before, so that the tail needs no loop of its own.
    let is_clean = match text.last_chunk() {
        Some(last) => lanes.iter().all(is_clean_lane) && is_clean_lane(last),
        None => !tail.iter().any(|&byte| may_need_escape(byte)),
    };
    if is_clean {
        return out.extend_from_slice(text);
    }
    for lane in lanes {
        if is_clean_lane(lane) { out.extend_from_slice(lane) } else { escape_each(lane, out) }
    }
    escape_each(tail, out);
}

/// Has no branch, so that it compiles to vector instructions.
#[inline]
fn is_clean_lane(lane: &[u8; LANE]) -> bool {
    lane.iter().fold(0, |found, &byte| found | u8::from(may_need_escape(byte))) == 0
}

#[inline]
pub(super) fn may_need_escape(byte: u8) -> bool {
    (byte <= b'\r') | (byte == b'\\') | (byte == b'\'')
}

fn escape_each(text: &[u8], out: &mut Vec<u8>) {
    for &byte in text {
        match byte {
            0 => out.extend_from_slice(b"\\0"),
            0x08 => out.extend_from_slice(b"\\b"),
            0x0c => out.extend_from_slice(b"\\f"),
            b'\n' => out.extend_from_slice(b"\\n"),
            b'\r' => out.extend_from_slice(b"\\r"),
            b'\t' => out.extend_from_slice(b"\\t"),
            b'\\' | b'\'' => out.extend_from_slice(&[b'\\', byte]),
            _ => out.push(byte),
        }
    }
}

/// Undoes backslash escapes. An unknown one keeps its backslash, so that `\%` and `\d` reach LIKE and `match`.
pub fn unescape(text: &[u8]) -> Vec<u8> {
    let mut out = Vec::with_capacity(text.len());
    let mut rest = text;
    loop {
        let (byte, after) = match rest {
            [] => return out,
            [b'\\', b'N', after @ ..] => {
                rest = after;
                continue;
            }
            [b'\\', b'x', high, low, after @ ..] if let Some(byte) = hex_byte(*high, *low) => (byte, after),
            [b'\\', letter, after @ ..] if let Some(byte) = escaped_byte(*letter) => (byte, after),
            [byte, after @ ..] => (*byte, after),
        };
        out.push(byte);
        rest = after;
    }
}

fn hex_byte(high: u8, low: u8) -> Option<u8> {
    Some((char::from(high).to_digit(16)? * 16 + char::from(low).to_digit(16)?) as u8)
}

fn escaped_byte(letter: u8) -> Option<u8> {
    Some(match letter {
        b'0' => 0,
        b'a' => 0x07,
        b'b' => 0x08,
        b'e' => 0x1b,
        b'f' => 0x0c,
        b'n' => b'\n',
        b'r' => b'\r',
        b't' => b'\t',
        b'v' => 0x0b,
        b'\\' | b'\'' | b'"' | b'`' | b'/' | b'=' | ..0x20 => letter,
        _ => return None,
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn every_byte_round_trips_at_every_position() {
        for length in [1, 15, 16, 17, 40] {
            for position in 0..length {
                for byte in 0..=u8::MAX {
                    let mut text = vec![b'a'; length];
                    text[position] = byte;
                    let mut escaped = Vec::new();
                    escape(&text, &mut escaped);
                    assert_eq!(escaped.len(), length + usize::from(b"\0\x08\x0c\n\r\t\\'".contains(&byte)));
                    assert_eq!(unescape(&escaped), text);
                }
            }
        }
    }

    #[test]
    fn unknown_escapes_keep_their_backslash() {
        assert_eq!(unescape(br#"\q\%\_\/\=\`\"\N\x41\.\1\xZ\"#), br#"\q\%\_/=`"A\.\1\xZ\"#);
    }
}
