//! A dictionary's terms as plain text, each followed by a space.
//!
//! To find the terms that hold a piece anywhere, a search must visit every node of the dictionary. Vectors pass over the
//! same terms as text many times faster.

use memchr::memmem::Finder;

use super::marker;

pub(super) fn encode<'a>(terms: impl Iterator<Item = &'a [u8]>) -> Vec<u8> {
    terms.flat_map(|term| term.iter().chain(b" ")).copied().collect()
}

/// The terms that have `middle`, which is ASCII in lower case, in any case. Also all those that are not ASCII, as a
/// variable or another character could stand for some of it. Each comes once.
pub(super) fn likely_holders<'a>(list: &'a [u8], middle: &Finder<'_>) -> Vec<&'a [u8]> {
    let lowered = list.to_ascii_lowercase();
    let mut holders = terms_where(list, |start| middle.find(&lowered[start..]));
    holders.retain(|term| term.is_ascii());
    holders.extend(terms_where(list, |start| marker::find(&list[start..], |word| word, |byte| !byte.is_ascii())));
    holders
}

/// `find` says how far after a position the next place of interest is.
fn terms_where(list: &[u8], find: impl Fn(usize) -> Option<usize>) -> Vec<&[u8]> {
    let (mut terms, mut next) = (Vec::new(), 0);
    while let Some(found) = (next < list.len()).then(|| find(next)).flatten().map(|found| next + found) {
        let start = list[..found].iter().rposition(|&byte| byte == b' ').map_or(0, |space| space + 1);
        let end = list[found..].iter().position(|&byte| byte == b' ').map_or(list.len(), |space| found + space);
        terms.push(&list[start..end]);
        next = end + 1;
    }
    terms
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_term_that_may_hold_the_piece_comes_once() {
        let terms: [&[u8]; 6] =
            [b"Killed", b"OOMKilled", b"kil", b"killkill\xf8", b"ssh\xf8", "\u{212a}ill".as_bytes()];
        let list = encode(terms.into_iter());
        assert_eq!(likely_holders(&list, &Finder::new("kill")), [0, 1, 3, 4, 5].map(|at| terms[at]));
    }
}
