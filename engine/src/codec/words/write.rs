//! Choosing a list's encoding, and writing it.

use grainlog_index::{put_varint, word};

use super::{
    CONSTANT, DECIMAL, DICTIONARY, NEAR_SIGNED_ZERO, NEAR_ZERO, PLAIN, POWERS_OF_TEN, RISING, WANDERING, decimal_word,
};
use crate::codec::packed;
use crate::vector;
use crate::zigzag::zigzag;

const GAPS_SAMPLED: usize = 64;

pub(crate) fn encode(words: &[u64], is_float: bool, out: &mut Vec<u8>) {
    let (base, max) = ends(words);
    if base >= max {
        return put_head(CONSTANT, max, out);
    }
    if is_float && let Some((digits, integers)) = as_decimals(words) {
        out.extend([DECIMAL, digits]);
        return encode(&integers, false, out);
    }
    let step = common_step(words, base);
    let scaled: Vec<u64> = match step {
        1 => words.iter().map(|word| word - base).collect(),
        _ => {
            let divisor = Divisor::new(step);
            words.iter().map(|word| divisor.quotient(word - base)).collect()
        }
    };
    let is_rising = scaled.is_sorted();
    let gap = |(&value, &previous): (&u64, &u64)| match is_rising {
        true => value - previous,
        false => zigzag(value.wrapping_sub(previous) as i64),
    };
    // Most lists are in no order at all, which a few of their gaps show.
    let widths = |values: &mut dyn Iterator<Item = u64>| values.take(GAPS_SAMPLED).map(packed::bits_in).sum::<u32>();
    let sampled_gaps = widths(&mut scaled[1..].iter().zip(&scaled).map(gap));
    let mut gaps = Vec::new();
    if is_rising
        || sampled_gaps < widths(&mut scaled.iter().rev().step_by(scaled.len().div_ceil(GAPS_SAMPLED)).copied()) * 7 / 8
    {
        gaps.push(gap((&scaled[0], &0)));
        gaps.extend(scaled[1..].iter().zip(&scaled).map(gap));
    }

    let (plain, by_gaps) = (packed::choose(&scaled), packed::choose(&gaps));
    // Gaps can be read only from the start, so they must save an eighth to be worth it.
    let gaps_bits = if gaps.is_empty() { usize::MAX } else { by_gaps.bits + by_gaps.bits / 8 };
    let mut header = |encoding: u8| {
        put_head(encoding, base, out);
        put_varint(out, step);
    };
    if let Some((distinct, positions)) = dictionary(&scaled, plain.bits.min(gaps_bits)) {
        header(DICTIONARY);
        put_varint(out, distinct.len() as u64);
        packed::encode(&distinct, packed::choose(&distinct), out);
        packed::encode(&positions, packed::choose(&positions), out);
    } else if gaps_bits < plain.bits {
        header(if is_rising { RISING } else { WANDERING });
        packed::encode(&gaps, by_gaps, out);
    } else {
        header(PLAIN);
        packed::encode(&scaled, plain, out);
    }
}

/// Plain, with no search for anything smaller: for bytes that are soon deleted.
pub(crate) fn encode_quickly(words: &[u64], out: &mut Vec<u8>) {
    let (base, _) = ends(words);
    put_head(PLAIN, base, out);
    put_varint(out, 1);
    packed::encode_unpatched(&words.iter().map(|word| word - base).collect::<Vec<_>>(), out);
}

/// Small numbers with no header, of which any one can be read at once. [`super::Words::parse_numbers`] reads them.
pub(crate) fn encode_numbers(numbers: &[u64], out: &mut Vec<u8>) {
    packed::encode_unpatched(numbers, out);
}

/// As [`encode_numbers`], with the few large ones patched. Reading one alone then takes a search.
pub(crate) fn encode_skewed_numbers(numbers: &[u64], out: &mut Vec<u8>) {
    packed::encode(numbers, packed::choose(numbers), out);
}

/// A rare key's list is often shorter than a whole word.
fn put_head(encoding: u8, base: u64, out: &mut Vec<u8>) {
    const MAX_SHORT: u64 = 1 << 28;
    let forms = [(NEAR_ZERO, base), (NEAR_SIGNED_ZERO, zigzag(word::to_i64(base)))];
    match forms.into_iter().find(|&(_, number)| number < MAX_SHORT) {
        Some((flag, number)) => {
            out.push(encoding | flag);
            put_varint(out, number);
        }
        None => {
            out.push(encoding);
            out.extend(base.to_le_bytes());
        }
    }
}

/// The least and the greatest.
fn ends(words: &[u64]) -> (u64, u64) {
    vector::widely(
        #[inline(always)]
        || words.iter().fold((u64::MAX, 0), |(min, max), &word| (min.min(word), max.max(word))),
    )
}

/// The greatest common divisor of the words' distances from `base`: 1,000 for microseconds kept as nanoseconds.
fn common_step(words: &[u64], base: u64) -> u64 {
    let (mut step, mut divisor) = (0, None::<Divisor>);
    for word in words {
        let mut other = word - base;
        if other == 0 || divisor.is_some_and(|divisor| divisor.divides(other)) {
            continue;
        }
        while other != 0 {
            (step, other) = (other, step % other);
        }
        if step == 1 {
            break;
        }
        divisor = Some(Divisor::new(step));
    }
    step
}

/// Exact division as a multiplication, by the inverse modulo 2^64 of the divisor's odd part.
#[derive(Clone, Copy)]
struct Divisor {
    inverse: u64,
    twos: u32,
    max_quotient: u64,
}

impl Divisor {
    fn new(divisor: u64) -> Self {
        let twos = divisor.trailing_zeros();
        let odd = divisor >> twos;
        // An odd number is its own inverse to 3 bits, and each step of Newton's method doubles that.
        let inverse = (0..5).fold(odd, |inverse, _| inverse.wrapping_mul(2u64.wrapping_sub(odd.wrapping_mul(inverse))));
        Self { inverse, twos, max_quotient: u64::MAX / divisor }
    }

    /// For a value that is not a multiple, the result is above every true quotient.
    fn quotient(self, value: u64) -> u64 {
        value.wrapping_mul(self.inverse).rotate_right(self.twos)
    }

    fn divides(self, value: u64) -> bool {
        self.quotient(value) <= self.max_quotient
    }
}

/// Floats that were written with a few decimals, as the integers that give each back bit for bit.
fn as_decimals(words: &[u64]) -> Option<(u8, Vec<u64>)> {
    POWERS_OF_TEN.iter().zip(0..).find_map(|(&power, digits)| {
        let integers = words.iter().map(|&float| {
            let scaled = word::to_f64(float) * power;
            let integer = (scaled + 0.5f64.copysign(scaled)) as i64;
            (decimal_word(integer, power) == float).then(|| word::from_i64(integer))
        });
        Some((digits, integers.collect::<Option<_>>()?))
    })
}

/// The distinct values and each value's position among them, if together they take well under `bits_to_beat`.
fn dictionary(values: &[u64], bits_to_beat: usize) -> Option<(Vec<u64>, Vec<u64>)> {
    const EMPTY: u32 = u32::MAX;
    const HOPELESS_DISTINCT: usize = 96;
    let value_bits = values.iter().fold(1, |all, value| all | value).ilog2() as usize + 1;
    let pays = |count: usize| {
        let bits = count * value_bits + values.len() * count.next_power_of_two().ilog2() as usize;
        count <= values.len() / 2 && bits + bits / 16 < bits_to_beat
    };
    if !pays(2) {
        return None;
    }
    let mut slots = vec![EMPTY; values.len().next_power_of_two() * 2];
    let shift = u64::BITS - slots.len().ilog2();
    let (mut distinct, mut positions) = (Vec::new(), Vec::with_capacity(values.len()));
    for &value in values {
        let mut slot = (value.wrapping_mul(0x9e37_79b9_7f4a_7c15) >> shift) as usize;
        while slots[slot] != EMPTY && distinct[slots[slot] as usize] != value {
            slot = (slot + 1) & (slots.len() - 1);
        }
        if slots[slot] == EMPTY {
            slots[slot] = distinct.len() as u32;
            distinct.push(value);
            // A list that starts with next to no repeats will not have enough of them later.
            let is_hopeless = distinct.len() == HOPELESS_DISTINCT && positions.len() < HOPELESS_DISTINCT + 2;
            (pays(distinct.len()) && !is_hopeless).then_some(())?;
        }
        positions.push(slots[slot].into());
    }
    Some((distinct, positions))
}
