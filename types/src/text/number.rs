//! Numbers as text.

use std::fmt::Display;

/// The powers of ten that are written out in full. Beyond them, a float has an exponent.
const PLAIN_EXPONENTS: std::ops::Range<i32> = -6..21;

#[inline]
pub(super) fn write_integer(value: impl itoa::Integer, out: &mut Vec<u8>) {
    out.extend_from_slice(itoa::Buffer::new().format(value).as_bytes());
}

/// Writes the fewest digits that read back as `value`: `1`, `0.1`, `1e-7`, `3e22`, `-0`, `inf` or `nan`.
pub fn write_float(value: impl ryu::Float + Display, out: &mut Vec<u8>) {
    let mut buffer = ryu::Buffer::new();
    let text = buffer.format(value);
    match text.bytes().rposition(|byte| byte == b'e') {
        // Ryu turns to an exponent sooner than ClickHouse does, and `Display` never does.
        Some(at) if text[at + 1..].parse().is_ok_and(|exponent| PLAIN_EXPONENTS.contains(&exponent)) => {
            out.extend_from_slice(value.to_string().as_bytes());
        }
        _ if text == "NaN" => out.extend_from_slice(b"nan"),
        _ => out.extend_from_slice(text.strip_suffix(".0").unwrap_or(text).as_bytes()),
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn floats_are_written_as_in_clickhouse() {
        for expected in "1e-7 0.000001 0.00001 1.5e-7 1 -0 100000000000000000000 1e21 3e22 inf -inf nan".split(' ') {
            let (mut double, mut single) = (Vec::new(), Vec::new());
            write_float(expected.parse::<f64>().unwrap(), &mut double);
            write_float(expected.parse::<f32>().unwrap(), &mut single);
            assert_eq!([str::from_utf8(&double).unwrap(), str::from_utf8(&single).unwrap()], [expected; 2]);
        }
    }
}
