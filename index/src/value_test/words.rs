//! Every numeric test, as the set of words that pass it.

use std::cmp::Ordering;
use std::ops::Range;

use crate::{Comparison, Domain, Literal, Verdict, word};

/// Inclusive ranges, sorted, that neither overlap nor touch.
pub(crate) struct WordSet {
    ranges: Vec<(u64, u64)>,
    /// It came from `=` or IN.
    is_list: bool,
}

impl WordSet {
    /// `None` if the literal is not a number.
    pub(crate) fn compared(comparison: Comparison, literal: &Literal, domain: Domain) -> Option<Self> {
        let all = numbers(domain);
        let passing = equal_words(literal, domain)?.map(|equal| match comparison {
            Comparison::Less => all.start..equal.start,
            Comparison::LessOrEqual => all.start..equal.end,
            Comparison::Greater => equal.end..all.end,
            Comparison::GreaterOrEqual => equal.start..all.end,
            Comparison::Equal | Comparison::NotEqual => equal,
        });
        Some(Self::from_ranges(passing.into_iter().collect(), false))
    }

    pub(crate) fn members(literals: &[Literal], domain: Domain) -> Option<Self> {
        let ranges = literals.iter().map(|literal| equal_words(literal, domain)).collect::<Option<Vec<_>>>()?;
        Some(Self::from_ranges(ranges.into_iter().flatten().collect(), true))
    }

    fn from_ranges(mut ranges: Vec<Range<i128>>, is_list: bool) -> Self {
        ranges.retain(|range| !range.is_empty());
        ranges.sort_unstable_by_key(|range| range.start);
        ranges.dedup_by(|next, kept| {
            let touches = next.start <= kept.end;
            if touches {
                kept.end = kept.end.max(next.end);
            }
            touches
        });
        Self { ranges: ranges.into_iter().map(|range| (range.start as u64, (range.end - 1) as u64)).collect(), is_list }
    }

    pub(crate) fn is_list(&self) -> bool {
        self.is_list
    }

    #[inline]
    pub(crate) fn contains(&self, word: u64) -> bool {
        self.on_range(word, word) == Verdict::Qualified
    }

    #[inline]
    pub(crate) fn on_range(&self, min: u64, max: u64) -> Verdict {
        match self.ranges.get(self.ranges.partition_point(|&(_, high)| high < min)) {
            Some(&(low, high)) if low <= min && max <= high => Verdict::Qualified,
            Some(&(low, _)) if low <= max => Verdict::Ambivalent,
            _ => Verdict::Disqualified,
        }
    }

    /// The one range, if that is all the set holds: a test with no search.
    pub(crate) fn single_range(&self) -> Option<(u64, u64)> {
        (self.ranges.len() == 1).then(|| self.ranges[0])
    }

    /// Every word, unless there are more than `limit`.
    pub(crate) fn list(&self, limit: usize) -> Option<impl Iterator<Item = u64>> {
        let count: u128 = self.ranges.iter().map(|&(low, high)| u128::from(high - low) + 1).sum();
        (count <= limit as u128).then(|| self.ranges.iter().flat_map(|&(low, high)| low..=high))
    }
}

/// The words of all numbers, which leaves out NaN. Ends are `i128` so that one can lie past the last word.
fn numbers(domain: Domain) -> Range<i128> {
    match domain {
        Domain::Float => float_word(f64::NEG_INFINITY)..float_word(f64::INFINITY) + 1,
        _ => 0..1 << 64,
    }
}

fn float_word(value: f64) -> i128 {
    word::from_f64(value).into()
}

/// The words whose value equals the literal. If none does, the range is empty and sits where the literal would sort.
/// The outer `None` is for a literal that is not a number, and the inner one for NaN, which sorts nowhere.
fn equal_words(literal: &Literal, domain: Domain) -> Option<Option<Range<i128>>> {
    let floats = |value: f64| match value == 0.0 {
        true => float_word(-0.0)..float_word(0.0) + 1,
        false => float_word(value)..float_word(value) + 1,
    };
    let integers = |first: i128, last: i128| {
        let word_of_zero = if domain == Domain::Signed { 1 << 63 } else { 0 };
        let clamped = |value: i128, plus: i128| value.saturating_add(word_of_zero + plus).clamp(0, 1 << 64);
        clamped(first, 0)..clamped(last, 1)
    };
    Some(Some(match (literal, domain) {
        (Literal::Bytes(_), _) | (_, Domain::Bytes) => return None,
        (Literal::Float(value), _) if value.is_nan() => return Some(None),
        (&Literal::Float(value), Domain::Float) => floats(value),
        (&Literal::Int(value), Domain::Float) => {
            let nearest = floats(value as f64);
            match (value as f64 as i128).cmp(&value) {
                Ordering::Equal => nearest,
                Ordering::Less => nearest.end..nearest.end,
                Ordering::Greater => nearest.start..nearest.start,
            }
        }
        (&Literal::Float(value), _) => integers(value.ceil() as i128, value.floor() as i128),
        (&Literal::Int(value), _) => integers(value, value),
    }))
}

#[cfg(test)]
mod tests {
    use super::*;
    use Comparison::*;

    #[test]
    fn integers_compare_with_any_number_by_value() {
        let passing = |comparison, literal| {
            let set = WordSet::compared(comparison, &literal, Domain::Signed).unwrap();
            [i64::MIN, -1, 404, 405, i64::MAX].map(|value| u8::from(set.contains(word::from_i64(value))))
        };
        assert_eq!(passing(Less, Literal::Float(404.5)), [1, 1, 1, 0, 0]);
        assert_eq!(passing(GreaterOrEqual, Literal::Float(-1.5)), [0, 1, 1, 1, 1]);
        assert_eq!(passing(Equal, Literal::Float(404.5)), [0; 5]);
        assert_eq!(passing(Equal, Literal::Float(2f64.powi(63))), [0; 5]);
        assert_eq!(passing(Less, Literal::Int(u64::MAX.into())), [1; 5]);
        assert_eq!(passing(Greater, Literal::Float(f64::NEG_INFINITY)), [1; 5]);
        assert_eq!(passing(LessOrEqual, Literal::Float(f64::NAN)), [0; 5]);
    }

    #[test]
    fn floats_keep_nan_out_and_the_zeros_together() {
        let passing = |comparison, literal| {
            let set = WordSet::compared(comparison, &literal, Domain::Float).unwrap();
            [-1.0, -0.0, 0.0, 2f64.powi(53), f64::INFINITY, f64::NAN].map(|x| u8::from(set.contains(word::from_f64(x))))
        };
        assert_eq!(passing(Equal, Literal::Int(0)), [0, 1, 1, 0, 0, 0]);
        assert_eq!(passing(Greater, Literal::Float(-0.0)), [0, 0, 0, 1, 1, 0]);
        assert_eq!(passing(Equal, Literal::Int((1 << 53) + 1)), [0; 6]);
        assert_eq!(passing(Less, Literal::Int((1 << 53) + 1)), [1, 1, 1, 1, 0, 0]);
    }
}
