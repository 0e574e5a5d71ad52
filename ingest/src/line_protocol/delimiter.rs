//! Finds where a name or a bare value may end.
//!
//! These are a few bytes long, too short to repay a call of `memchr`, so eight bytes are tested at once in a register.

const ONES: u64 = u64::from_le_bytes([0x01; 8]);
const HIGH_BITS: u64 = u64::from_le_bytes([0x80; 8]);

/// The position of the first space, control character, comma, `=` or backslash from `at` on.
#[inline]
pub(super) fn find(bytes: &[u8], mut at: usize) -> Option<usize> {
    while let Some(word) = bytes.get(at..)?.first_chunk() {
        let word = u64::from_le_bytes(*word);
        let equal = |byte: u8| below(word ^ (ONES * u64::from(byte)), 1);
        let found = below(word, b' ' + 1) | equal(b',') | equal(b'=') | equal(b'\\');
        if found != 0 {
            return Some(at + found.trailing_zeros() as usize / 8);
        }
        at += 8;
    }
    bytes[at..].iter().position(|&byte| is_delimiter(byte)).map(|found| at + found)
}

fn is_delimiter(byte: u8) -> bool {
    matches!(byte, 0..=b' ' | b',' | b'=' | b'\\')
}

/// Sets the high bit of the first byte that is less than `limit`. A borrow may set later ones too, but never earlier.
#[inline]
fn below(word: u64, limit: u8) -> u64 {
    word.wrapping_sub(ONES * u64::from(limit)) & !word & HIGH_BITS
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn agrees_with_a_search_byte_by_byte() {
        let mut random = fastrand::Rng::with_seed(1);
        for _ in 0..20_000 {
            let bytes: Vec<u8> = (0..random.usize(..24)).map(|_| random.u8(..)).collect();
            let at = random.usize(..bytes.len() + 2);
            assert_eq!(find(&bytes, at), (at..bytes.len()).find(|&at| is_delimiter(bytes[at])), "{bytes:?} from {at}");
        }
    }
}
