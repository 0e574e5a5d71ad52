//! The one comparator. A value's **rank** is a byte string that compares as the value does under one sort key, so that
//! a lower rank always comes first. Its **coarse rank** is a single word that keeps that order, but may tie.

use std::cmp::Ordering;
use std::ops::RangeInclusive;

use crate::{Domain, Scalar, Summary, word};

/// One sort key's order. Values are `Option<Scalar>`, where `None` is NULL. NaN sits between NULL and the numbers.
#[derive(Clone, Copy, Debug)]
pub struct Order {
    /// What the key's values are.
    pub domain: Domain,
    /// Whether greater values come first.
    pub descending: bool,
    /// Whether NULL, and then NaN, come before the other values, in either direction.
    pub nulls_first: bool,
}

/// One key of a rank, in the form that values are quickest to compare with.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum RankedKey {
    /// The coarse rank of a word, of NaN or of NULL.
    Coarse(u64),
    /// A whole string.
    Bytes(Vec<u8>),
}

impl Order {
    /// The order in which a table's key is stored.
    pub fn ascending(domain: Domain) -> Self {
        Self { domain, descending: false, nulls_first: false }
    }

    /// Appends the value's rank. No rank is a prefix of another, so the ranks of several keys can be joined.
    #[inline(always)]
    pub fn encode(self, value: Option<Scalar<'_>>, out: &mut Vec<u8>) {
        let (null_class, value_class) = if self.nulls_first { (0, 2) } else { (2, 0) };
        match value {
            None => out.push(null_class),
            Some(Scalar::Word(word::NAN)) if self.domain == Domain::Float => out.push(1),
            Some(Scalar::Word(word)) => {
                out.push(value_class);
                out.extend_from_slice(&self.word_rank(word).to_be_bytes());
            }
            Some(Scalar::Bytes(bytes)) => {
                out.push(value_class);
                let start = out.len();
                if bytes.contains(&0) {
                    out.extend(bytes.iter().flat_map(|&byte| [byte, 1].into_iter().take(1 + usize::from(byte == 0))));
                } else {
                    out.extend_from_slice(bytes);
                }
                out.extend_from_slice(&[0, 0]);
                if self.descending {
                    out[start..].iter_mut().for_each(|byte| *byte = !*byte);
                }
            }
        }
    }

    /// A rank cut to one word: a lower one is better, and equal ones settle nothing.
    #[inline]
    pub fn coarse_rank(self, value: Option<Scalar<'_>>) -> u64 {
        match value {
            None => self.coarse_null(),
            Some(Scalar::Word(word)) => self.coarse_word(word),
            Some(Scalar::Bytes(bytes)) => {
                let mut head = [0; 8];
                head.iter_mut().zip(bytes).for_each(|(head, &byte)| *head = byte);
                u64::from_be_bytes(head) ^ self.flip()
            }
        }
    }

    /// Takes the first key off a rank that [`Self::encode`] wrote.
    pub fn take_key(self, encoded: &mut &[u8]) -> RankedKey {
        if encoded.split_off_first() != Some(&if self.nulls_first { 2 } else { 0 }) {
            return RankedKey::Coarse(self.coarse_null());
        }
        if self.domain != Domain::Bytes {
            let word = encoded.split_off(..size_of::<u64>()).and_then(<[u8]>::first_chunk);
            return RankedKey::Coarse(word.map_or(u64::MAX, |rank| u64::from_be_bytes(*rank)));
        }
        let mut next = || encoded.split_off_first().map(|byte| byte ^ self.flip() as u8);
        // A zero is followed by 1 if it is a byte of the value, and by 0 if it ends it.
        RankedKey::Bytes(std::iter::from_fn(|| next().filter(|&byte| byte != 0 || next() == Some(1))).collect())
    }

    /// `Less` if the value ranks better than the key, and `Greater` if worse. See [`Self::is_exact`] for `Equal`.
    #[inline]
    pub fn compare(self, value: Option<Scalar<'_>>, key: &RankedKey) -> Ordering {
        match (value, key) {
            (_, RankedKey::Coarse(rank)) => self.coarse_rank(value).cmp(rank),
            (Some(Scalar::Bytes(bytes)), RankedKey::Bytes(other)) if self.descending => other[..].cmp(bytes),
            (Some(Scalar::Bytes(bytes)), RankedKey::Bytes(other)) => bytes.cmp(other),
            _ if self.nulls_first => Ordering::Less,
            _ => Ordering::Greater,
        }
    }

    /// Whether the values that compare as equal to the key all tie. NULL, NaN and the last word share a coarse rank.
    pub fn is_exact(self, key: &RankedKey) -> bool {
        match key {
            RankedKey::Coarse(rank) => self.domain != Domain::Bytes && *rank != self.coarse_null(),
            RankedKey::Bytes(_) => true,
        }
    }

    /// As [`Self::coarse_rank`], for a word.
    #[inline]
    pub fn coarse_word(self, word: u64) -> u64 {
        if self.domain == Domain::Float && word == word::NAN { self.coarse_null() } else { self.word_rank(word) }
    }

    /// A range that holds every word whose coarse rank is at most `limit`, and few others.
    pub fn words_up_to(self, limit: u64) -> RangeInclusive<u64> {
        match self.descending {
            // The word of -0 is one below that of 0, with which it ties.
            true if self.domain == Domain::Float && !limit == word::from_f64(0.0) => !limit - 1..=u64::MAX,
            true => !limit..=u64::MAX,
            false if self.domain == Domain::Float && self.nulls_first => 0..=word::NAN,
            false => 0..=limit,
        }
    }

    #[inline]
    fn coarse_null(self) -> u64 {
        if self.nulls_first { 0 } else { u64::MAX }
    }

    #[inline]
    fn word_rank(self, word: u64) -> u64 {
        self.flip() ^ if self.domain == Domain::Float { word::without_negative_zero(word) } else { word }
    }

    #[inline]
    fn flip(self) -> u64 {
        if self.descending { u64::MAX } else { 0 }
    }

    /// No row of the span ranks better than this.
    #[inline]
    pub fn best<'a>(self, summary: &Summary<'a>) -> Option<Scalar<'a>> {
        let number = summary.range.map(|(min, max)| if self.descending { max } else { min });
        let nan = (summary.nans > 0).then_some(Scalar::Word(word::NAN));
        match self.nulls_first {
            true if summary.nulls > 0 => None,
            true => nan.or(number),
            false => number.or(nan),
        }
    }

    /// No row of the span ranks worse than this.
    #[inline]
    pub fn worst<'a>(self, summary: &Summary<'a>) -> Option<Scalar<'a>> {
        Self { descending: !self.descending, nulls_first: !self.nulls_first, ..self }.best(summary)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn assert_ranked(order: Order, values: &[Option<Scalar<'_>>]) {
        let rank = |&value| {
            let mut bytes = Vec::new();
            order.encode(value, &mut bytes);
            bytes
        };
        assert!(values.iter().map(rank).is_sorted_by(|a, b| a < b && !b.starts_with(a)), "{order:?}");
        for (value, position) in values.iter().zip(0..) {
            let two_keys = [rank(value), vec![7]].concat();
            let mut rest = &two_keys[..];
            let key = order.take_key(&mut rest);
            assert_eq!(rest, [7]);
            for (&other, other_position) in values.iter().zip(0..) {
                let found = order.compare(other, &key);
                assert!(found == Ord::cmp(&other_position, &position) || (found.is_eq() && !order.is_exact(&key)));
            }
        }
        assert!(values.iter().map(|&value| order.coarse_rank(value)).is_sorted(), "{order:?}");
    }

    #[test]
    fn nan_and_then_null_come_last_in_both_directions() {
        let float = |value| Some(Scalar::Word(word::from_f64(value)));
        let (low, high, nan) = (float(f64::NEG_INFINITY), float(f64::INFINITY), float(f64::NAN));
        let order = |descending, nulls_first| Order { domain: Domain::Float, descending, nulls_first };
        assert_ranked(order(false, false), &[low, high, nan, None]);
        assert_ranked(order(true, false), &[high, low, nan, None]);
        assert_ranked(order(true, true), &[None, nan, high, low]);
    }

    #[test]
    fn strings_rank_by_their_bytes_with_zeros_included() {
        let mut values = [&b""[..], b"\0", b"\0\0", b"\0\x01", b"a", b"a\0", b"ab"].map(|s| Some(Scalar::Bytes(s)));
        assert_ranked(Order::ascending(Domain::Bytes), &values);
        values.reverse();
        assert_ranked(Order { descending: true, ..Order::ascending(Domain::Bytes) }, &values);
    }
}
